using System;
using System.Collections.Concurrent;

namespace GoalieSdk
{
    /// <summary>What <see cref="GoalieClient"/> and <c>LocalRuntime</c> have in common: each opens sessions and answers their events.</summary>
    public abstract class SessionHost : IDisposable
    {
        // Log messages are queued, so that ClientOptions.Log never runs under a lock.
        readonly ConcurrentQueue<(Severity Severity, string Message)> logQueue = new();
        volatile bool isClosed;

        private protected SessionHost(ClientOptions options) => Options = options;

        internal ClientOptions Options { get; }

        internal bool IsClosed
        {
            get => isClosed;
            private protected set => isClosed = value;
        }

        /// <summary>The lock that orders the events of all sessions.</summary>
        internal abstract object SyncRoot { get; }

        /// <summary>False if events only need to be validated.</summary>
        internal virtual bool NeedsEncodedEvents => true;

        /// <summary>Raises the sessions' callbacks. Call it once a frame.</summary>
        public abstract void Update();

        /// <summary>Waits up to <paramref name="timeoutS"/> for a server to answer the pending events, and returns whether it did.</summary>
        public abstract bool Close(double timeoutS = 1);

        public void Dispose() => Close();

        /// <summary>Called under <see cref="SyncRoot"/>. <paramref name="prefix"/> is the encoded event, or null if it is invalid.</summary>
        internal abstract void AddEvent(GoalieSession session, in GameEvent gameEvent, byte[] prefix);

        internal abstract byte[] SaveSession(GoalieSession session);

        internal void WriteLog(Severity severity, string message)
        {
            try
            {
                Options.Log?.Invoke(severity, message);
            }
            catch (Exception)
            {
                // An exception from the log function cannot be logged, and must not reach the game.
            }
        }

        private protected void EnqueueLog(Severity severity, string message) => logQueue.Enqueue((severity, message));

        private protected void FlushLog()
        {
            while (logQueue.TryDequeue(out var entry)) WriteLog(entry.Severity, entry.Message);
        }

        /// <summary>Returns the result of <paramref name="open"/> for a new session. If that throws, logs it and returns a session that ignores its events.</summary>
        private protected GoalieSession StartSession(string id, string player, Func<GoalieSession, GoalieSession> open)
        {
            var handle = new GoalieSession(this, id ?? Guid.NewGuid().ToString("N"));
            try
            {
                handle.State.SessionField = MessageEncoder.Current.EncodeSessionField(handle.Id);
                return open(handle);
            }
            catch (Exception error)
            {
                handle.State.Phase = Phase.Removed;
                string playerClause = player == null ? "" : $" for player '{player}'";
                WriteLog(Severity.Error, $"Cannot start session '{handle.Id}'{playerClause}: {error.Message}.");
                return handle;
            }
        }
    }
}
