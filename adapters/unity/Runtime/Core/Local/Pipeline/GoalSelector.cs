using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;

namespace GoalieSdk.Local.Pipeline
{
    /// <summary>Turns a model's probabilities into one session's predictions: candidates, ties, likely goals and names.</summary>
    internal sealed class GoalSelector
    {
        public const int NoGoal = -1;
        const float Epsilon = 1e-30f; // so that a candidate with a probability of 0 outranks the masked goals
        const double DefaultTotalProbability = 0.9;

        /// <summary>Each goal's name as the game last offered it, which differs from the model's if it is renamed.</summary>
        public readonly string[] OfferedNames;

        /// <summary>The last action's probabilities, restricted to the candidates.</summary>
        public readonly float[] Scores;

        readonly Model model;
        readonly string sessionId;
        bool[] isCandidate; // null if every goal is one
        float unknownPrior;
        ulong[] tieBreakHashes;

        public GoalSelector(Model model, string sessionId)
        {
            (this.model, this.sessionId) = (model, sessionId);
            (OfferedNames, Scores) = ((string[])model.Info.Goals.Clone(), new float[model.Info.Goals.Length]);
        }

        public bool IsCandidate(int goal) => isCandidate == null || isCandidate[goal];

        /// <summary>Returns a goal's offered name, or null for <see cref="NoGoal"/>.</summary>
        public string GetName(int goal) => goal == NoGoal ? null : OfferedNames[goal];

        /// <param name="candidates">The names that the game uses, or null for all goals.</param>
        public void SetCandidates(IEnumerable<string> candidates)
        {
            isCandidate = candidates == null ? null : new bool[Scores.Length];
            var unknownNames = new HashSet<string>();
            foreach (string candidate in candidates ?? Array.Empty<string>())
            {
                int goal = model.FindGoalIndex(candidate);
                if (goal == NoGoal)
                {
                    unknownNames.Add(model.Info.Rules.RenameGoal(candidate));
                    continue;
                }
                if (!isCandidate[goal] || candidate == model.Info.Goals[goal]) OfferedNames[goal] = candidate;
                isCandidate[goal] = true;
            }
            unknownPrior = (float)unknownNames.Count / (unknownNames.Count + Scores.Length);
        }

        /// <summary>Fills <see cref="Scores"/> from the model's last step. Returns <see cref="NoGoal"/> if one is NaN or none is positive.</summary>
        public int SelectTopGoal()
        {
            model.Probabilities.CopyTo(Scores, 0);
            if (isCandidate != null) RestrictScores();
            int topGoal = 0;
            for (int goal = 0; goal < Scores.Length; goal++)
            {
                if (float.IsNaN(Scores[goal])) return NoGoal;
                if (Scores[goal] > Scores[topGoal]) topGoal = goal;
            }
            if (Scores[topGoal] <= 0) return NoGoal;
            for (int goal = topGoal + 1; goal < Scores.Length; goal++)
            {
                if (Scores[goal] == Scores[topGoal] && GetTieBreakHash(goal) < GetTieBreakHash(topGoal)) topGoal = goal;
            }
            return topGoal;
        }

        public Dictionary<string, double> BuildDistribution()
        {
            var distribution = new Dictionary<string, double>(Scores.Length);
            for (int goal = 0; goal < Scores.Length; goal++) distribution[OfferedNames[goal]] = Scores[goal];
            return distribution;
        }

        /// <summary>Lists the top goal, then those at or above the model's threshold, or without one, as many as sum to 0.9.</summary>
        public List<string> SelectLikelyGoals(int topGoal)
        {
            var likelyGoals = new List<string>();
            if (topGoal == NoGoal) return likelyGoals;
            double total = 0;
            foreach (int goal in Enumerable.Range(0, Scores.Length).OrderBy(goal => goal == topGoal ? float.NegativeInfinity : -Scores[goal]))
            {
                bool isLikely = model.Info.LikelyGoalsThreshold is double threshold ? Scores[goal] >= threshold : total < DefaultTotalProbability;
                if (goal != topGoal && !(isLikely && Scores[goal] > 0)) break;
                likelyGoals.Add(OfferedNames[goal]);
                total += Scores[goal];
            }
            return likelyGoals;
        }

        void RestrictScores()
        {
            float total = 0;
            for (int goal = 0; goal < Scores.Length; goal++) total += Scores[goal] = (Scores[goal] + Epsilon) * (isCandidate[goal] ? 1 : 0);
            total = unknownPrior > 0 ? 1 / (1 - unknownPrior) : Math.Max(total, Epsilon);
            for (int goal = 0; goal < Scores.Length; goal++) Scores[goal] /= total;
        }

        ulong GetTieBreakHash(int goal) => (tieBreakHashes ??= Array.ConvertAll(model.Info.Goals, ComputeTieBreakHash))[goal];

        ulong ComputeTieBreakHash(string goal) => Hashes.ComputeBlake2b(Encoding.UTF8.GetBytes($"{sessionId}\0{goal}"));
    }
}
