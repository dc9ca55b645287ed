using System;
using System.Collections.Generic;
using UnityEngine;
using UnityEngine.Events;

namespace GoalieSdk
{
    /// <summary>
    /// One player's session, with a model in the game or with <c>goalie serve</c>. Add one to each scene that
    /// logs or reacts: the session outlives it, and components with the same player share a session. The
    /// first component that is used sets the model, the URL, the holdout and the queue for the whole game.
    /// Use it on the main thread; other threads may log through <see cref="Session"/> once they have it.
    /// </summary>
    [AddComponentMenu("GOALIE/Goalie")]
    public sealed class GoalieBehaviour : MonoBehaviour
    {
        [Tooltip("An .onnx file from `goalie train`, to run inside the game. With none, the server answers.")]
        public GoalieModel model;

        [Tooltip("The server's ws:// or wss:// URL. With a model, the server only records, and an empty URL sends nothing. "
            + "With no model, an empty URL means " + ClientOptions.DefaultUrl + ".")]
        public string url = "";

        [Tooltip("With a model and a URL: keep events on disk until the server has them, even across restarts.")]
        public bool queueOnDisk;

        [Tooltip("With a model: the fraction of players who get no callbacks, to measure the effect of adapting. 0 for no experiment.")]
        public double holdout;

        [Tooltip("The experiment's name. Another name selects other players for the holdout.")]
        public string experiment = LocalOptions.DefaultExperiment;

        [Tooltip("The player id. If it is empty, each session counts as a separate player.")]
        public string player = "";

        [Tooltip("Whether the server may record the session.")]
        public bool record = true;

        [Tooltip("Whether each prediction includes every goal's probability.")]
        public bool distribution;

        [Tooltip("Whether each prediction includes the likely goals and the quit risk. Read them in Session.OnPrediction.")]
        public bool details;

        [Tooltip("The predictions of this goal are stable: show the hint.")]
        public UnityEvent<string> onCommitted = new();

        [Tooltip("The player achieved or abandoned this goal: hide the hint.")]
        public UnityEvent<string> onReleased = new();

        [Tooltip("The most probable goal and its probability, after each action. It can change with every action.")]
        public UnityEvent<string, float> onPrediction = new();

        [Tooltip("True when the player's quit risk becomes steadily high: offer help. False when that ends.")]
        public UnityEvent<bool> onStruggle = new();

        /// <summary>
        /// Returns the token; called before each connection. It is not an Inspector field, because the
        /// scene would include the secret in every build.
        /// </summary>
        public static Func<string> Token { get; set; }

        /// <summary>Props that hold for the whole session. Set it before the session starts.</summary>
        public Props Context { get; set; }

        /// <summary>The goals that the player achieved in earlier sessions, in order. Set it before the session starts.</summary>
        public IEnumerable<string> PreviouslyAchieved { get; set; }

        /// <summary>The experiment arm, if the game assigns it. Set it before the session starts; <c>Session.Arm</c> is the arm in effect.</summary>
        public Arm? AssignedArm { get; set; }

        /// <summary>The game's only client, or null if it has a model. Use it to start additional sessions.</summary>
        public GoalieClient Client => GoalieHost.GetOrCreate(this).SessionHost as GoalieClient;

        /// <summary>The game's only runtime, or null if it has no model. Use it to start additional sessions.</summary>
        public LocalRuntime LocalRuntime => GoalieHost.GetOrCreate(this).SessionHost as LocalRuntime;

        /// <summary>This player's session. After it has ended, the next use starts another.</summary>
        public GoalieSession Session => GoalieHost.FindSession(this) ?? GoalieHost.GetOrCreate(this).StartSession(this);

        /// <summary>The committed goal, or null if there is none.</summary>
        public string Intent => GoalieHost.FindSession(this)?.Intent;

        /// <summary>Whether the player's quit risk is steadily high.</summary>
        public bool Struggling => GoalieHost.FindSession(this)?.Struggling ?? false;

        /// <summary>Logs an action of the player. A UnityEvent can call this overload.</summary>
        public void Action(string action) => Session.Action(action);

        /// <summary>Logs an action of the player, with props such as its location.</summary>
        public void Action(string action, Props props) => Session.Action(action, props);

        /// <summary>Logs that the player achieved a goal.</summary>
        public void Achieved(string goal) => Session.Achieved(goal);

        /// <summary>Logs that the player gave up or failed a goal.</summary>
        public void Abandoned(string goal) => Session.Abandoned(goal);

        /// <summary>Restricts later predictions to these goals; null allows all.</summary>
        public void Candidates(IEnumerable<string> goals) => Session.Candidates(goals);

        /// <summary>Ends the session. Quitting the game also ends it.</summary>
        public void End() => End(finished: false);

        /// <summary>Ends the session. Pass true if the player completed the game, so that it does not count as a quit.</summary>
        public void End(bool finished) => GoalieHost.FindSession(this)?.End(finished);

        /// <summary>With a model, returns the session's state for a save game.</summary>
        public byte[] Save() => Session.Save();

        /// <summary>With a model, ends the session and starts one that continues from the result of <see cref="Save"/>.</summary>
        /// <returns>How much of <paramref name="savedState"/> was used.</returns>
        public RestoreResult Restore(byte[] savedState)
        {
            End();
            return GoalieHost.GetOrCreate(this).StartSession(this, savedState).Restored ?? RestoreResult.Failed;
        }

        void OnEnable() => GoalieHost.Listeners.Add(this);

        // The host is created in Start, so that any script's Awake can still set the fields.
        void Start() => GoalieHost.GetOrCreate(this).WarnIfModelIsUnused(this);

        void OnDisable() => GoalieHost.Listeners.Remove(this);
    }
}
