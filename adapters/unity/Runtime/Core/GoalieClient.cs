using System;
using System.Collections.Generic;
using System.Diagnostics;

namespace GoalieSdk
{
    /// <summary>
    /// Any number of sessions on one connection to <c>goalie serve</c>, which reconnects automatically.
    /// In Unity, the package updates and closes <c>GoalieBehaviour.Client</c>. Elsewhere, call
    /// <see cref="Update()"/> once a frame and <see cref="Close"/> at the end, from one thread.
    /// </summary>
    public sealed class GoalieClient : SessionHost
    {
        const double SocketShutdownTimeoutS = 0.5;

        readonly Transport transport;
        readonly Stopwatch uptime = Stopwatch.StartNew();

        public GoalieClient(ClientOptions options = null) : base(options ??= new ClientOptions())
        {
            var random = new Random(Guid.NewGuid().GetHashCode());
            transport = new Transport(options, EnqueueLog, random);
            StateMachine = new ClientStateMachine(options, transport, EnqueueLog, random);
        }

        public bool IsConnected => transport.IsOpen;

        /// <summary>Whether any event is unsent or unanswered.</summary>
        public bool HasPending
        {
            get
            {
                if (EventSource?.HasPending ?? false) return true;
                lock (StateMachine) return StateMachine.HasPending;
            }
        }

        /// <summary>The number of events evicted from a full resend buffer before any server answered them.</summary>
        public long Dropped
        {
            get { lock (StateMachine) return StateMachine.DroppedCount; }
        }

        internal ClientStateMachine StateMachine { get; }

        internal IEventSource EventSource { get; set; }

        internal override object SyncRoot => StateMachine;

        double Now => uptime.Elapsed.TotalSeconds;

        /// <summary>
        /// Opens a session. If an argument is invalid, it logs an error and returns a session that ignores
        /// its events. If the id is already open, it returns that session with the new
        /// <paramref name="distribution"/> and <paramref name="details"/>, and turns recording off if
        /// <paramref name="record"/> is false.
        /// </summary>
        /// <param name="session">The session id, unique by default. An id that the server knows is resumed.</param>
        /// <param name="player">The player id; the session id by default.</param>
        /// <param name="candidates">The goals that are possible initially; all by default.</param>
        /// <param name="distribution">Whether each prediction includes every goal's probability.</param>
        /// <param name="record">False excludes the session from the recording.</param>
        /// <param name="world">The initial state, for planning recognizers.</param>
        /// <param name="context">Props that hold for the whole session.</param>
        /// <param name="achieved">The goals that the player achieved before this session, in order.</param>
        /// <param name="details">Whether each prediction includes the likely goals and the quit risk.</param>
        /// <param name="arm">The experiment arm, if the game assigns it. Otherwise the server's holdout does.</param>
        public GoalieSession Start(
            string session = null, string player = null, IEnumerable<string> candidates = null,
            bool distribution = false, bool record = true, PlanningWorld world = null,
            Props context = null, IEnumerable<string> achieved = null, bool details = false, Arm? arm = null)
        {
            return StartSession(session, player, handle => OpenSession(handle, new StartMessage
            {
                FixedFields = MessageEncoder.Current.EncodeStart(player, candidates, world, context, achieved),
                Player = player,
                Distribution = distribution,
                Details = details,
                Record = record,
                Arm = arm,
            }));
        }

        /// <summary>Raises the callbacks for received replies and sends buffered events. It never blocks.</summary>
        public override void Update() => Update(Now);

        /// <summary>
        /// Sends the pending events and disconnects, raising no more callbacks. It waits up to
        /// <paramref name="timeoutS"/> for answers unless the server is unreachable, then up to 0.5 s
        /// for the socket's tasks to stop. In a browser it does not wait.
        /// </summary>
        /// <returns>Whether every event was answered.</returns>
        public override bool Close(double timeoutS = 1)
        {
            if (IsClosed) return !HasPending;
            IsClosed = true;
            if (HasPending)
            {
                transport.ResetBackoff();
                ExchangeMessages(Now);
            }
            WaitWhile(() => HasPending && !transport.IsUnreachable, timeoutS, () => ExchangeMessages(Now));
            transport.CloseSocket();
            // Mono can abort a process that exits while its thread pool is running a task.
            WaitWhile(() => transport.IsBusy, SocketShutdownTimeoutS);
            bool isDelivered = !HasPending;
            if (!isDelivered && EventSource == null) WriteLog(Severity.Warning, "Closed before the server had answered every event.");
            return isDelivered;
        }

        internal void Update(double now)
        {
            if (!IsClosed) ExchangeMessages(now);
        }

        /// <summary>Opens a session that the server only records, because a local model answers it.</summary>
        internal GoalieSession StartUpload(string id, StartMessage start) => StartSession(id, start.Player, handle =>
            OpenSession(handle, new StartMessage { FixedFields = start.FixedFields, Details = start.Details, Record = true, Arm = start.Arm, Local = true }));

        /// <summary>Removes a session without ending it.</summary>
        internal void StopUpload(GoalieSession session)
        {
            lock (StateMachine)
            {
                if (session.State.Phase != Phase.Removed) StateMachine.RemoveSession(session.State);
            }
        }

        internal override void AddEvent(GoalieSession session, in GameEvent gameEvent, byte[] prefix) =>
            StateMachine.AddEvent(session.State, gameEvent.Kind, prefix, gameEvent.Time);

        internal override byte[] SaveSession(GoalieSession session)
        {
            WriteLog(Severity.Error, $"Session '{session.Id}' cannot be saved, because its state is on the server. Only a LocalRuntime saves sessions.");
            return null;
        }

        GoalieSession OpenSession(GoalieSession handle, StartMessage start)
        {
            handle.State.StartMessage = start;
            lock (StateMachine) return StateMachine.StartSession(handle.State).Handle;
        }

        void WaitWhile(Func<bool> condition, double timeoutS, Action poll = null)
        {
#if !UNITY_WEBGL || UNITY_EDITOR
            double deadline = Now + timeoutS;
            while (condition() && Now < deadline)
            {
                System.Threading.Thread.Sleep(1);
                poll?.Invoke();
            }
#endif
        }

        void ExchangeMessages(double now)
        {
            bool wasClosed = IsClosed;
            DispatchReplies(now);
            ReleaseRemovedSessions();
            if (IsClosed != wasClosed) return; // a callback called Close
            transport.Update(now);
            EventSource?.SupplyEvents();
            lock (StateMachine)
            {
                StateMachine.SyncConnectionState();
                StateMachine.SendMessages(now);
            }
            transport.Flush();
            FlushLog();
        }

        void DispatchReplies(double now)
        {
            int maxReplies = Math.Max(1, Options.MaxRepliesPerUpdate);
            for (int count = 0; count < maxReplies && transport.TryReceiveReply(now, out Reply reply); count++)
            {
                GoalieSession session;
                lock (StateMachine) session = StateMachine.HandleReply(reply, now);
                if (!IsClosed) session?.Callbacks.HandleReply(reply);
            }
        }

        void ReleaseRemovedSessions()
        {
            while (true)
            {
                GoalieSession session;
                lock (StateMachine) session = StateMachine.TakeRemovedSession();
                if (session == null) return;
                if (!IsClosed) session.Callbacks.Reset(session.State.LastAcknowledgedSeq);
            }
        }
    }
}
