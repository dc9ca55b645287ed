using System;

namespace GoalieSdk
{
    /// <summary>A session's state on the current connection. In <c>Waiting</c>, its <c>start</c> has yet to be sent.</summary>
    internal enum Phase { Waiting, Starting, Active, Removed }

    /// <summary>The protocol state of one session. Event indices count from 0; an event's <c>seq</c> is its index plus <see cref="SeqOffset"/>.</summary>
    internal sealed class ClientSession
    {
        public readonly ResendBuffer ResendBuffer = new();
        public readonly GoalieSession Handle;
        public StartMessage StartMessage;
        public Phase Phase;
        public Backoff Backoff;

        /// <summary>The encoded <c>session</c> field of its messages.</summary>
        public byte[] SessionField;

        /// <summary>The <c>seq</c> of event 0; null until the first <c>started</c>.</summary>
        public long? SeqOffset;

        public long NextIndex;

        /// <summary>The number of events sent since the last <c>started</c> and not yet answered.</summary>
        public int UnansweredCount;

        public bool IsInSendQueue;

        /// <summary>Whether any <c>intent</c> or <c>struggle</c> has arrived, after which each <c>start</c> requests a snapshot.</summary>
        public bool HasReceivedUpdate;

        public ClientSession(GoalieSession handle) => Handle = handle;

        public string Id => Handle.Id;

        public bool HasStarted => SeqOffset.HasValue;

        public long LastAcknowledgedSeq => SeqOffset.Value + ResendBuffer.FirstUnacknowledgedIndex - 1;

        /// <summary>It follows the buffered events, since a server never receives the invalid or evicted ones.</summary>
        public long? SnapshotSeq => !HasReceivedUpdate ? null : ResendBuffer.Count == 0 ? 0 : SeqOffset + ResendBuffer.LastIndex + 1;

        /// <summary>Whether any event is unsent or unanswered.</summary>
        public bool HasPending => Phase == Phase.Active
            ? UnansweredCount > 0 || ResendBuffer.FirstUnsent != null
            : ResendBuffer.FirstUnacknowledgedIndex < NextIndex;
    }

    /// <summary>A session's <c>start</c> message. A repeated <c>Start</c> call can change its flags, and the server its arm.</summary>
    internal sealed class StartMessage
    {
        /// <summary>The result of <see cref="MessageEncoder.EncodeStart"/>.</summary>
        public byte[] FixedFields;

        public string Player;
        public bool Distribution, Details, Record;
        public Arm? Arm;

        /// <summary>Whether a local model answers the session, so that the server's holdout must not assign it an arm.</summary>
        public bool Local;

        /// <summary>Takes the flags of a repeated start; recording can only be turned off. Returns whether one changed.</summary>
        /// <exception cref="ArgumentException">The two messages name different players.</exception>
        public bool UpdateFlags(StartMessage repeated)
        {
            if (Player != null && repeated.Player != null && Player != repeated.Player) throw new ArgumentException($"it is open for player '{Player}'");
            var flags = (repeated.Distribution, repeated.Details, Record && repeated.Record);
            if (flags == (Distribution, Details, Record)) return false;
            (Distribution, Details, Record) = flags;
            return true;
        }
    }
}
