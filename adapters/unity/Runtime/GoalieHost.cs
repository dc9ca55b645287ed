using System;
using System.Collections.Generic;
using System.IO;
using System.Threading;
using UnityEngine;

namespace GoalieSdk
{
    /// <summary>Owns the client or the runtime across scenes, and updates it once a frame, after the game's scripts.</summary>
    [AddComponentMenu("")]
    [DefaultExecutionOrder(10_000)]
    internal sealed class GoalieHost : MonoBehaviour
    {
        sealed class PlayerSessionEntry
        {
            public string Player, PublishedGoal;
            public bool IsStrugglePublished;
            public GoalieSession Session;
        }

        const string QueueDirectoryName = "goalie-queue";

        static GoalieHost instance;

        readonly List<PlayerSessionEntry> entries = new();
        [NonSerialized] GoalieModel model;
        [NonSerialized] bool isQuitting;
        [NonSerialized] double frameTime;

        internal static List<GoalieBehaviour> Listeners { get; } = new();

        /// <summary>Null only in a host that was created before scripts were recompiled in Play mode.</summary>
        internal SessionHost SessionHost { get; private set; }

        // With domain reload off, static state would otherwise persist into the next Play.
        [RuntimeInitializeOnLoadMethod(RuntimeInitializeLoadType.SubsystemRegistration)]
        static void ResetStaticState()
        {
            instance = null;
            Listeners.Clear();
            GoalieBehaviour.Token = null;
        }

        internal static GoalieHost GetOrCreate(GoalieBehaviour component)
        {
            // `is`, not `==`: a host destroyed at quit is still returned, so late logging creates no object.
            if (instance is not null) return instance;
            var hostObject = new GameObject("GOALIE");
            DontDestroyOnLoad(hostObject);
            instance = hostObject.AddComponent<GoalieHost>();
            instance.CreateSessionHost(component);
            return instance;
        }

        /// <summary>The open session of this component's player, or null.</summary>
        internal static GoalieSession FindSession(GoalieBehaviour component)
        {
            if (instance is null) return null;
            foreach (PlayerSessionEntry entry in instance.entries)
            {
                if (entry.Player == GetPlayer(component) && !entry.Session.HasEnded) return entry.Session;
            }
            return null;
        }

        internal void WarnIfModelIsUnused(GoalieBehaviour component)
        {
            if (component.model != null && component.model != model)
                WriteLog(Severity.Warning, "A component's Model is ignored, because an earlier component started the game with another one or none.");
        }

        /// <param name="savedState">It is ignored without a model.</param>
        internal GoalieSession StartSession(GoalieBehaviour component, byte[] savedState = null)
        {
            string player = GetPlayer(component), playerId = player == "" ? null : player;
            var entry = new PlayerSessionEntry
            {
                Player = player,
                Session = SessionHost is LocalRuntime runtime
                    ? runtime.Start(
                        player: playerId, distribution: component.distribution, record: component.record, context: component.Context,
                        achieved: component.PreviouslyAchieved, details: component.details, arm: component.AssignedArm, savedState: savedState)
                    : ((GoalieClient)SessionHost).Start(
                        player: playerId, distribution: component.distribution, record: component.record, context: component.Context,
                        achieved: component.PreviouslyAchieved, details: component.details, arm: component.AssignedArm),
            };
            entry.Session.OnPrediction += prediction =>
                NotifyListeners(player, listener => listener.onPrediction.Invoke(prediction.Goal, (float)prediction.Confidence));
            entry.Session.OnIntent += _ => PublishIntent(entry);
            entry.Session.OnStruggle += _ => PublishStruggle(entry);
            entries.Add(entry);
            return entry.Session;
        }

        // An ended session's intent is released immediately, so that its late answers do not affect the next session.
        static void PublishIntent(PlayerSessionEntry entry)
        {
            string previousGoal = entry.PublishedGoal, goal = entry.Session.HasEnded ? null : entry.Session.Intent;
            entry.PublishedGoal = goal;
            if (previousGoal != null) NotifyListeners(entry.Player, listener => listener.onReleased.Invoke(previousGoal));
            if (goal != null) NotifyListeners(entry.Player, listener => listener.onCommitted.Invoke(goal));
        }

        static void PublishStruggle(PlayerSessionEntry entry)
        {
            bool isStruggling = entry.Session.Struggling && !entry.Session.HasEnded;
            if (isStruggling == entry.IsStrugglePublished) return;
            entry.IsStrugglePublished = isStruggling;
            NotifyListeners(entry.Player, listener => listener.onStruggle.Invoke(isStruggling));
        }

        static string GetPlayer(GoalieBehaviour component) => component.player ?? "";

        static void NotifyListeners(string player, Action<GoalieBehaviour> notify)
        {
            // Iterate over a copy, since a callback may disable a listener.
            foreach (GoalieBehaviour listener in Listeners.ToArray())
            {
                try
                {
                    if (GetPlayer(listener) == player && Listeners.Contains(listener)) notify(listener);
                }
                catch (Exception error)
                {
                    Debug.LogException(error, listener);
                }
            }
        }

        void CreateSessionHost(GoalieBehaviour component)
        {
            Thread mainThread = Thread.CurrentThread;
            (model, frameTime) = (component.model, Time.timeAsDouble);
            var options = new LocalOptions
            {
                Url = model == null && string.IsNullOrWhiteSpace(component.url) ? ClientOptions.DefaultUrl : component.url,
                Token = () => GoalieBehaviour.Token?.Invoke(),
                // Unity's clock throws on any other thread.
                Clock = () => Thread.CurrentThread == mainThread ? Time.timeAsDouble : Volatile.Read(ref frameTime),
                Log = WriteLog,
                Holdout = component.holdout == 0 ? null : component.holdout,
                Experiment = component.experiment,
                QueueDirectory = component.queueOnDisk ? Path.Combine(Application.persistentDataPath, QueueDirectoryName) : null,
            };
            SessionHost = model == null ? new GoalieClient(options) : new LocalRuntime(model.Bytes, options);
        }

        static void WriteLog(Severity severity, string message)
        {
            if (severity == Severity.Error) Debug.LogError("GOALIE: " + message);
            else if (severity == Severity.Warning) Debug.LogWarning("GOALIE: " + message);
            else Debug.Log("GOALIE: " + message);
        }

        void LateUpdate()
        {
            Volatile.Write(ref frameTime, Time.timeAsDouble);
            for (int i = entries.Count - 1; i >= 0; i--)
            {
                PlayerSessionEntry entry = entries[i];
                if (!entry.Session.HasEnded) continue;
                entries.RemoveAt(i);
                PublishIntent(entry);
                PublishStruggle(entry);
            }
            if (SessionHost == null) Destroy(gameObject);
            else SessionHost.Update();
        }

        // A mobile OS may terminate a paused game without calling OnApplicationQuit.
        void OnApplicationPause(bool isPaused)
        {
            if (isPaused) SessionHost?.Update();
        }

        void OnApplicationQuit() => isQuitting = true;

        // Runs after every script's OnApplicationQuit, and before scripts are recompiled.
        void OnDisable()
        {
            foreach (PlayerSessionEntry entry in entries) entry.Session.End();
            SessionHost?.Dispose();
            if (!isQuitting && ReferenceEquals(instance, this)) instance = null;
        }
    }
}
