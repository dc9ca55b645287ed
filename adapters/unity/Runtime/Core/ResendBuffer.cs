using System;
using System.Collections.Generic;

namespace GoalieSdk
{
    /// <summary>The kinds of event, in eviction order. <c>Goal</c> is <c>achieved</c>, <c>abandoned</c> or <c>candidates</c>.</summary>
    internal enum EventKind { Action, Goal, End }

    internal sealed class BufferedEvent
    {
        public ClientSession Session;
        public EventKind Kind;
        public long Index;
        public double? GameTime;

        /// <summary>The message as an unclosed JSON object, without <c>session</c>, <c>seq</c> and <c>t</c>.</summary>
        public byte[] Prefix;

        /// <summary>The session's next event of this kind.</summary>
        public BufferedEvent Next;

        /// <summary>Its node in the pool's queue for this kind.</summary>
        public LinkedListNode<BufferedEvent> PoolNode;

        public bool IsAcknowledged => Index < Session.ResendBuffer.FirstUnacknowledgedIndex;
    }

    /// <summary>
    /// One session's events, stored for resending, and its send position. There is one queue for each
    /// kind, so that adding, evicting and sending take constant time.
    /// </summary>
    internal sealed class ResendBuffer
    {
        struct EventQueue
        {
            public BufferedEvent Oldest, Newest, FirstUnsent;
            public int Count;
        }

        readonly EventQueue[] queues = new EventQueue[3];

        /// <summary>Every event below this index has been answered, by the current server or an earlier one.</summary>
        public long FirstUnacknowledgedIndex;

        public int Count => queues[0].Count + queues[1].Count + queues[2].Count;

        public int GoalCount => queues[(int)EventKind.Goal].Count;

        /// <summary>The index of the newest event, or -1 if there is none.</summary>
        public long LastIndex => Math.Max(queues[0].Newest?.Index ?? -1, Math.Max(queues[1].Newest?.Index ?? -1, queues[2].Newest?.Index ?? -1));

        /// <summary>The next event to send, or null.</summary>
        public BufferedEvent FirstUnsent
        {
            get
            {
                BufferedEvent first = null;
                foreach (EventQueue queue in queues)
                {
                    BufferedEvent candidate = queue.FirstUnsent;
                    if (candidate != null && (first == null || candidate.Index < first.Index)) first = candidate;
                }
                return first;
            }
        }

        public BufferedEvent GetOldest(EventKind kind) => queues[(int)kind].Oldest;

        public void Add(BufferedEvent newEvent)
        {
            ref EventQueue queue = ref queues[(int)newEvent.Kind];
            if (queue.Count++ == 0) queue.Oldest = newEvent;
            else queue.Newest.Next = newEvent;
            queue.Newest = newEvent;
            queue.FirstUnsent ??= newEvent;
        }

        public void RemoveOldest(EventKind kind)
        {
            ref EventQueue queue = ref queues[(int)kind];
            BufferedEvent oldest = queue.Oldest;
            if (queue.FirstUnsent == oldest) queue.FirstUnsent = oldest.Next;
            queue.Oldest = oldest.Next;
            if (--queue.Count == 0) queue.Newest = null;
            oldest.Next = null; // otherwise one stale reference would keep every later event alive
        }

        public void MarkSent(BufferedEvent sentEvent) => queues[(int)sentEvent.Kind].FirstUnsent = sentEvent.Next;

        /// <summary>Marks the events below <paramref name="index"/> as sent, and the others as unsent.</summary>
        public void SetSendPosition(long index)
        {
            for (int kind = 0; kind < queues.Length; kind++)
            {
                BufferedEvent first = queues[kind].Oldest;
                while (first != null && first.Index < index) first = first.Next;
                queues[kind].FirstUnsent = first;
            }
        }
    }
}
