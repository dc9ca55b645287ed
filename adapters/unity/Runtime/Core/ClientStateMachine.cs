using System;
using System.Collections.Generic;

namespace GoalieSdk
{
    /// <summary>
    /// The session rules of the protocol: what to start, send and resend, and what each reply
    /// acknowledges. Time is an argument. Callers lock this object.
    /// </summary>
    internal sealed class ClientStateMachine
    {
        const int MaxEventsPerRound = 16; // the server processes no more of one session in a batch
        const int InitialWindow = 16; // grows by 1 with each reply, so that short-lived connections make progress
        const int MaxEarlyStartBytes = 1024; // a larger start waits for the frame limit in the welcome
        const double WarningIntervalS = 60;

        readonly SessionTable sessions = new();
        readonly Queue<ClientSession> startQueue = new(), sendQueue = new(); // empty while disconnected
        readonly Queue<ClientSession> removedSessions = new();
        readonly ResendBufferPool bufferPool;
        readonly Transport transport;
        readonly Action<Severity, string> log;
        readonly Random random;
        readonly int maxUnanswered;
        int unansweredStartCount, unansweredEventCount, window;
        double nextWarningTime;
        bool isConnected;

        public ClientStateMachine(ClientOptions options, Transport transport, Action<Severity, string> log, Random random)
        {
            (this.transport, this.log, this.random) = (transport, log, random);
            maxUnanswered = Math.Max(1, options.MaxUnanswered);
            bufferPool = new ResendBufferPool(options, log);
        }

        public long DroppedCount => bufferPool.DroppedCount;

        public bool HasPending => sessions.HasPending;

        bool CanSend => unansweredStartCount + unansweredEventCount < Math.Min(window, maxUnanswered);

        /// <summary>Returns <paramref name="session"/>, or the open session with the same id after updating its flags.</summary>
        /// <exception cref="ArgumentException">The open session has a different player.</exception>
        public ClientSession StartSession(ClientSession session)
        {
            ClientSession existing = sessions.GetLatest(session.Id);
            if (existing == null || existing.Handle.HasEnded)
            {
                sessions.Add(session);
                if (existing == null) RestartSession(session);
                return session;
            }
            bool hasChanged = existing.StartMessage.UpdateFlags(session.StartMessage);
            if (hasChanged && existing.Phase != Phase.Waiting) RestartSession(existing);
            return existing;
        }

        /// <summary>Buffers an event under the next index. A null <paramref name="prefix"/> only uses up the index.</summary>
        public void AddEvent(ClientSession session, EventKind kind, byte[] prefix, double? t)
        {
            long index = session.NextIndex++;
            if (prefix == null || session.Phase == Phase.Removed) return;
            BufferedEvent evicted = bufferPool.Add(new BufferedEvent { Session = session, Kind = kind, Index = index, GameTime = t, Prefix = prefix });
            if (evicted?.Kind == EventKind.End) RemoveSession(evicted.Session);
            ScheduleSend(session);
        }

        /// <summary>Restarts every session if the connection has opened or closed since the last call.</summary>
        public void SyncConnectionState()
        {
            if (isConnected == transport.IsOpen) return;
            (isConnected, window) = (transport.IsOpen, InitialWindow);
            startQueue.Clear();
            sendQueue.Clear();
            foreach (ClientSession session in sessions.CurrentSessions)
            {
                session.IsInSendQueue = false;
                session.Backoff.RetryTime = 0;
                RestartSession(session);
            }
        }

        /// <summary>Sends the due <c>start</c> messages, then events round-robin, until the window is full.</summary>
        public void SendMessages(double now)
        {
            for (int remaining = startQueue.Count; remaining > 0 && CanSend; remaining--)
            {
                ClientSession session = startQueue.Dequeue();
                if (session.Phase == Phase.Waiting) SendStart(session, now);
            }
            while (sendQueue.Count > 0 && CanSend)
            {
                ClientSession session = sendQueue.Dequeue();
                session.IsInSendQueue = false;
                if (session.Phase == Phase.Active) SendEvents(session);
                ScheduleSend(session);
            }
        }

        /// <summary>Applies a reply. Returns the session whose callbacks it may raise, or null.</summary>
        public GoalieSession HandleReply(Reply reply, double now)
        {
            if (window < maxUnanswered) window++;
            if (reply.GetString("session") is not string id || sessions.GetCurrent(id) is not ClientSession session) return null;
            switch (reply.Type)
            {
                case "started" when session.Phase == Phase.Starting && reply.GetNumber("next_seq") is double nextSeq:
                    session.StartMessage.Arm = reply.GetArm() ?? session.StartMessage.Arm;
                    HandleStarted(session, (long)nextSeq);
                    break;
                case "intent" or "struggle":
                    session.HasReceivedUpdate |= session.HasStarted;
                    break;
                case "prediction" or "ack":
                    HandleAnswer(session, reply.Seq);
                    break;
                case "error" when !reply.IsTokenExpiry:
                    HandleError(session, reply, now);
                    break;
            }
            return session.HasStarted ? session.Handle : null;
        }

        /// <summary>Dequeues a removed session whose intent and struggle are still to be ended. Returns null if there is none.</summary>
        public GoalieSession TakeRemovedSession() => removedSessions.Count > 0 ? removedSessions.Dequeue().Handle : null;

        void SendStart(ClientSession session, double now)
        {
            byte[] prefix = MessageEncoder.Current.CompleteStart(session.StartMessage, session.SnapshotSeq);
            bool needsFrameLimit = !transport.HasWelcome && prefix.Length + session.SessionField.Length > MaxEarlyStartBytes;
            if (now < session.Backoff.RetryTime || needsFrameLimit) startQueue.Enqueue(session);
            else if (transport.TrySendMessage(prefix, session.SessionField)) SetPhase(session, Phase.Starting);
            else AbortSession(session, $"its start message exceeds max_frame_bytes={transport.MaxFrameBytes}");
        }

        void SendEvents(ClientSession session)
        {
            ResendBuffer buffer = session.ResendBuffer;
            for (int count = 0; count < MaxEventsPerRound && CanSend && buffer.FirstUnsent is BufferedEvent next; count++)
            {
                buffer.MarkSent(next);
                long? seq = session.SeqOffset + next.Index;
                if (transport.TrySendMessage(next.Prefix, session.SessionField, seq, next.GameTime)) AddUnansweredCount(session, 1);
                else log(Severity.Error, $"Event {seq} of session '{session.Id}' is discarded: it exceeds max_frame_bytes={transport.MaxFrameBytes}.");
            }
        }

        void HandleStarted(ClientSession session, long nextSeq)
        {
            session.SeqOffset ??= nextSeq;
            long nextIndex = nextSeq - session.SeqOffset.Value;
            SetPhase(session, Phase.Active);
            session.ResendBuffer.SetSendPosition(nextIndex);
            AcknowledgeEventsBefore(session, nextIndex);
            ScheduleSend(session);
        }

        void HandleAnswer(ClientSession session, long? seq)
        {
            // After a repeated start, answers to the events in flight arrive while the session is not active.
            if (!session.HasStarted || seq == null) return;
            if (session.UnansweredCount > 0) AddUnansweredCount(session, -1);
            if (session.Phase == Phase.Active) session.Backoff = default;
            transport.RecordProgress();
            AcknowledgeEventsBefore(session, seq.Value - session.SeqOffset.Value + 1);
        }

        void HandleError(ClientSession session, Reply error, double now)
        {
            string code = error.GetString("code");
            bool isStartError = error.Seq == null;
            // Errors arrive in order, so one for an event is stale between `start` and `started`.
            if (session.Phase != (isStartError ? Phase.Starting : Phase.Active)) return;
            if (error.GetBoolean("retry"))
            {
                LogRateLimitedWarning($"Session '{session.Id}' will be retried: {error.FormatError()}", now);
                session.Backoff.RecordFailure(now, random);
                RestartSession(session);
            }
            else if (code == "unknown_session") RestartSession(session);
            else if (code == "forbidden" || isStartError) AbortSession(session, error.FormatError());
            else
            {
                log(Severity.Error, $"Event {error.Seq} of session '{session.Id}' was rejected: {error.FormatError()}");
                HandleAnswer(session, error.Seq);
            }
        }

        void LogRateLimitedWarning(string message, double now)
        {
            if (now < nextWarningTime) return;
            nextWarningTime = now + WarningIntervalS;
            log(Severity.Warning, message);
        }

        void AcknowledgeEventsBefore(ClientSession session, long index)
        {
            ResendBuffer buffer = session.ResendBuffer;
            buffer.FirstUnacknowledgedIndex = Math.Max(buffer.FirstUnacknowledgedIndex, index);
            if (buffer.GetOldest(EventKind.End)?.Index < index) RemoveSession(session);
        }

        void RestartSession(ClientSession session)
        {
            SetPhase(session, Phase.Waiting);
            if (isConnected) startQueue.Enqueue(session);
        }

        void AbortSession(ClientSession session, string reason)
        {
            log(Severity.Error, $"Session '{session.Id}' is aborted: {reason}");
            RemoveSession(session);
        }

        public void RemoveSession(ClientSession session)
        {
            bool wasCurrent = sessions.GetCurrent(session.Id) == session;
            SetPhase(session, Phase.Removed);
            bufferPool.Clear(session.ResendBuffer);
            if (session.HasStarted) removedSessions.Enqueue(session);
            sessions.Remove(session);
            if (wasCurrent && sessions.GetCurrent(session.Id) is ClientSession successor) RestartSession(successor);
        }

        /// <summary>Changes the phase. The session's unanswered messages no longer count towards the window.</summary>
        void SetPhase(ClientSession session, Phase phase)
        {
            if (session.Phase == Phase.Starting) unansweredStartCount--;
            if (phase == Phase.Starting) unansweredStartCount++;
            AddUnansweredCount(session, -session.UnansweredCount);
            session.Phase = phase;
        }

        void AddUnansweredCount(ClientSession session, int delta)
        {
            session.UnansweredCount += delta;
            unansweredEventCount += delta;
        }

        void ScheduleSend(ClientSession session)
        {
            if (session.IsInSendQueue || session.Phase != Phase.Active || session.ResendBuffer.FirstUnsent == null) return;
            session.IsInSendQueue = true;
            sendQueue.Enqueue(session);
        }
    }
}
