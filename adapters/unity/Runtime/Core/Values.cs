using System.Collections.Generic;

namespace GoalieSdk
{
    /// <summary>The recognizer's answer to one action.</summary>
    public readonly struct Prediction
    {
        /// <summary>The action's sequence number in its session.</summary>
        public long Seq { get; }

        /// <summary>The most probable goal; null when the model knows none of the candidates.</summary>
        public string Goal { get; }

        public double Confidence { get; }

        /// <summary>Every goal's probability if the session was started with <c>distribution</c>, otherwise null.</summary>
        public IReadOnlyDictionary<string, double> Distribution { get; }

        /// <summary>With <c>details</c>, a short list that contains the true goal, best first; otherwise null.</summary>
        public IReadOnlyList<string> LikelyGoals { get; }

        /// <summary>
        /// With <c>details</c>, the probability that the session ends before another goal is achieved.
        /// Null otherwise, or if the model has no such output.
        /// </summary>
        public double? QuitRisk { get; }

        public Prediction(
            long seq, string goal, double confidence, IReadOnlyDictionary<string, double> distribution = null,
            IReadOnlyList<string> likelyGoals = null, double? quitRisk = null) =>
            (Seq, Goal, Confidence, Distribution, LikelyGoals, QuitRisk) = (seq, goal, confidence, distribution, likelyGoals, quitRisk);
    }

    public enum IntentState { Committed, Released }

    /// <summary>A goal was committed because its predictions were stable, or was released.</summary>
    public readonly struct Intent
    {
        /// <summary>The sequence number of the event that caused it.</summary>
        public long Seq { get; }

        public IntentState State { get; }

        public string Goal { get; }

        /// <summary>Whether a designer set it from the monitor page.</summary>
        public bool Forced { get; }

        public Intent(long seq, IntentState state, string goal, bool forced = false) =>
            (Seq, State, Goal, Forced) = (seq, state, goal, forced);
    }

    public enum StruggleState { Started, Ended }

    /// <summary>The player's quit risk became steadily high, or ceased to be.</summary>
    public readonly struct Struggle
    {
        /// <summary>The sequence number of the event that caused it.</summary>
        public long Seq { get; }

        public StruggleState State { get; }

        public Struggle(long seq, StruggleState state) => (Seq, State) = (seq, state);
    }

    /// <summary>A session's group in an experiment. A control session raises no callbacks.</summary>
    public enum Arm { Treatment, Control }

    /// <summary>How much of a saved state a session continues from.</summary>
    public enum RestoreResult
    {
        /// <summary>All of it: the session answers as if it had not been interrupted.</summary>
        Exact,

        /// <summary>Its achieved goals, candidates and context, because the rest is of another model or damaged.</summary>
        FromAchievedGoals,

        /// <summary>None, because it is damaged or has a newer format.</summary>
        Failed,
    }

    /// <summary>A session's objects, initial state and goals, for planning recognizers.</summary>
    public sealed class PlanningWorld
    {
        /// <summary>Each object's type, by its name.</summary>
        public Dictionary<string, string> Objects { get; } = new();

        /// <summary>The facts that are true initially, such as "at hero village".</summary>
        public List<string> Facts { get; } = new();

        /// <summary>The facts that each candidate goal requires, by the goal's name.</summary>
        public Dictionary<string, string[]> Goals { get; } = new();
    }

    public enum Severity { Info, Warning, Error }
}
