using System;
using System.IO;
using static GoalieSdk.Local.Pipeline.GoalSelector;

namespace GoalieSdk.Local.Pipeline
{
    /// <summary>The thresholds of <c>goalie_sdk.intents.Policy</c>, with its defaults.</summary>
    internal sealed class IntentPolicy
    {
        public readonly double Leave, Smoothing, HoldActions, HoldS;

        /// <summary>The commit threshold of each goal, by index.</summary>
        public readonly double[] Enter;

        public IntentPolicy(JsonObject policy, string[] goals)
        {
            Enter = Array.ConvertAll(goals, goal => policy.GetObject("enter_by_goal").GetNumber(goal) ?? policy.GetNumber("enter") ?? 0.85);
            (Leave, Smoothing) = (policy.GetNumber("leave") ?? 0.4, policy.GetNumber("smoothing") ?? 0.5);
            (HoldActions, HoldS) = (policy.GetNumber("hold_actions") ?? 2, policy.GetNumber("hold_s") ?? 0);
        }
    }

    /// <summary>One session's intent: a leading goal, and the moving average of its probability.</summary>
    internal sealed class IntentTracker
    {
        readonly IntentPolicy policy;
        bool isCommitted;
        double support, commitTime, actionCount; // the count is since the commit

        public IntentTracker(IntentPolicy policy) => this.policy = policy;

        /// <summary>It is fixed while it is committed.</summary>
        public int LeadingGoal { get; private set; } = NoGoal;

        public int CommittedGoal => isCommitted ? LeadingGoal : NoGoal;

        /// <summary>Releases the intent regardless of the hold limits, and discards its support.</summary>
        public void Reset() => (LeadingGoal, isCommitted) = (NoGoal, false);

        /// <summary>Applies an action's top goal and its probability. <paramref name="t"/> is NaN if the action has no time.</summary>
        public void Update(int goal, double probability, double t)
        {
            if (goal != LeadingGoal && !isCommitted)
            {
                // The new leading goal's earlier support was at most 1 - support.
                support = LeadingGoal == NoGoal ? probability : Math.Min(probability, 1 - support);
                LeadingGoal = goal;
            }
            else if (goal != LeadingGoal) probability = Math.Min(probability, 1 - probability); // the most that the committed goal can have
            support = probability + policy.Smoothing * (support - probability);

            if (isCommitted)
            {
                bool isHeld = ++actionCount < policy.HoldActions || (t - commitTime >= 0 && t - commitTime < policy.HoldS);
                isCommitted = isHeld || support >= policy.Leave;
            }
            else if (goal != NoGoal && support >= policy.Enter[goal]) (isCommitted, actionCount, commitTime) = (true, 0, t);
        }

        public void WriteState(BinaryWriter writer)
        {
            writer.Write(LeadingGoal);
            writer.Write(isCommitted);
            writer.Write(support);
            writer.Write(commitTime);
            writer.Write(actionCount);
        }

        public void ReadState(BinaryReader reader) => (LeadingGoal, isCommitted, support, commitTime, actionCount) =
            (reader.ReadInt32(), reader.ReadBoolean(), reader.ReadDouble(), reader.ReadDouble(), reader.ReadDouble());
    }
}
