using System;
using System.Collections.Generic;
using System.Linq;

namespace GoalieSdk
{
    /// <summary>
    /// One player's play-through. Any thread may log events, and logging never blocks on the network or
    /// throws: an invalid event is reported to <see cref="ClientOptions.Log"/> and recorded as a gap.
    /// Callbacks run on the thread that updates the client or runtime, which in Unity is the main thread.
    /// </summary>
    public sealed class GoalieSession
    {
        readonly SessionHost host;
        volatile bool hasEnded;
        bool hasLoggedEventAfterEnd;

        internal GoalieSession(SessionHost host, string id)
        {
            (this.host, Id) = (host, id);
            State = new ClientSession(this);
            Callbacks = new SessionCallbacks(error => host.WriteLog(Severity.Error, $"A callback of session '{id}' threw an exception: {error}"));
        }

        /// <summary>Raised with the prediction for an action, at most once per action.</summary>
        public event Action<Prediction> OnPrediction
        {
            add => Callbacks.OnPrediction += value;
            remove => Callbacks.OnPrediction -= value;
        }

        /// <summary>Raised when <see cref="Intent"/> changes. A goal is released before another is committed.</summary>
        public event Action<Intent> OnIntent
        {
            add => Callbacks.OnIntent += value;
            remove => Callbacks.OnIntent -= value;
        }

        /// <summary>Raised when <see cref="Struggling"/> changes.</summary>
        public event Action<Struggle> OnStruggle
        {
            add => Callbacks.OnStruggle += value;
            remove => Callbacks.OnStruggle -= value;
        }

        public string Id { get; }

        /// <summary>The committed goal, or null if there is none.</summary>
        public string Intent => Callbacks.Intent;

        /// <summary>Whether the player's quit risk is steadily high.</summary>
        public bool Struggling => Callbacks.IsStruggling;

        /// <summary>The experiment arm. Null if there is no experiment, or until the server has assigned one.</summary>
        public Arm? Arm => State.StartMessage?.Arm;

        /// <summary>Whether <see cref="End(bool)"/> has been called.</summary>
        public bool HasEnded => hasEnded;

        /// <summary>How much of the <c>savedState</c> of <c>LocalRuntime.Start</c> was used. Null if there was none.</summary>
        public RestoreResult? Restored { get; internal set; }

        internal ClientSession State { get; }

        /// <summary>Its <c>LocalSession</c>, if any. The type is not named, so that this directory compiles without <c>Local</c>.</summary>
        internal object LocalState { get; set; }

        internal SessionCallbacks Callbacks { get; }

        /// <summary>Logs an action of the player.</summary>
        /// <param name="t">Game time in seconds; <see cref="ClientOptions.Clock"/> by default.</param>
        /// <param name="label">The goal that the player is known to pursue. It is recorded, and never read by a model.</param>
        /// <param name="args">The objects that the action was applied to, for planning recognizers.</param>
        public void Action(string action, Props props = null, double? t = null, string label = null, IEnumerable<string> args = null) =>
            AddEvent(new GameEvent { Type = GameEventType.Action, Name = action, Props = props, Time = t, Label = label, Names = args });

        /// <summary>Logs that the player achieved a goal.</summary>
        public void Achieved(string goal, double? t = null) =>
            AddEvent(new GameEvent { Type = GameEventType.Achieved, Name = goal, Time = t });

        /// <summary>Logs that the player gave up or failed a goal.</summary>
        public void Abandoned(string goal, double? t = null) =>
            AddEvent(new GameEvent { Type = GameEventType.Abandoned, Name = goal, Time = t });

        /// <summary>Restricts later predictions to these goals; null allows all.</summary>
        public void Candidates(IEnumerable<string> goals) =>
            AddEvent(new GameEvent { Type = GameEventType.Candidates, Names = goals });

        /// <summary>Ends the session. Pending events are still delivered.</summary>
        public void End() => End(finished: false);

        /// <summary>Ends the session.</summary>
        /// <param name="finished">Whether the player completed the game, so that the session does not count as a quit.</param>
        public void End(bool finished) => AddEvent(new GameEvent { Type = GameEventType.End, IsFinished = finished });

        /// <summary>
        /// Returns the session's state after the events so far, for the <c>savedState</c> of <c>LocalRuntime.Start</c>.
        /// On a <see cref="GoalieClient"/>, it logs an error and returns null.
        /// </summary>
        public byte[] Save() => host.SaveSession(this);

        /// <param name="prefix">The encoded event, or null if it is invalid.</param>
        internal void AddEncodedEvent(in GameEvent gameEvent, byte[] prefix)
        {
            bool isEnd = gameEvent.Type == GameEventType.End;
            lock (host.SyncRoot)
            {
                if (!hasEnded)
                {
                    hasEnded = isEnd;
                    host.AddEvent(this, gameEvent, prefix);
                    return;
                }
                if (hasLoggedEventAfterEnd || isEnd) return;
                hasLoggedEventAfterEnd = true;
            }
            host.WriteLog(Severity.Error, $"Session '{Id}' has ended, so its events are ignored. Start a new session.");
        }

        void AddEvent(GameEvent gameEvent)
        {
            if (host.IsClosed) return;
            byte[] prefix = null;
            try
            {
                if (gameEvent.IsTimed) gameEvent.Time ??= host.Options.Clock?.Invoke();
                if (gameEvent.Type == GameEventType.Candidates) gameEvent.Names = gameEvent.Names?.ToArray(); // a query is evaluated once
                prefix = MessageEncoder.Current.EncodeEvent(gameEvent, validateOnly: !host.NeedsEncodedEvents);
            }
            catch (Exception error)
            {
                host.WriteLog(Severity.Error, $"An event of session '{Id}' is discarded: {error.Message}.");
            }
            AddEncodedEvent(gameEvent, prefix);
        }
    }
}
