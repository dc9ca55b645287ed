using System.IO;

namespace GoalieSdk.Local.Pipeline
{
    /// <summary>The thresholds of <c>goalie_sdk.intents.StrugglePolicy</c>, with its defaults.</summary>
    internal sealed class StrugglePolicy
    {
        public readonly double Enter, Leave, Smoothing;

        public StrugglePolicy(JsonObject policy) =>
            (Enter, Leave, Smoothing) = (policy.GetNumber("enter") ?? 0.8, policy.GetNumber("leave") ?? 0.5, policy.GetNumber("smoothing") ?? 0.7);
    }

    /// <summary>One session's struggle state, from a moving average of its quit risk.</summary>
    internal sealed class StruggleTracker
    {
        readonly StrugglePolicy policy;
        double support;

        /// <param name="policy">With null, the player never struggles.</param>
        public StruggleTracker(StrugglePolicy policy) => this.policy = policy;

        public bool IsStruggling { get; private set; }

        public void Reset() => (support, IsStruggling) = (0, false);

        public void Update(double quitRisk)
        {
            if (policy == null) return;
            support = quitRisk + policy.Smoothing * (support - quitRisk);
            IsStruggling = support >= (IsStruggling ? policy.Leave : policy.Enter);
        }

        public void WriteState(BinaryWriter writer)
        {
            writer.Write(IsStruggling);
            writer.Write(support);
        }

        public void ReadState(BinaryReader reader) => (IsStruggling, support) = (reader.ReadBoolean(), reader.ReadDouble());
    }
}
