using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace GoalieSdk.Local.Pipeline
{
    /// <summary>The port of <c>goalie_sdk.pipeline</c> for one session: recognize, mask candidates, select a goal, track intent and struggle.</summary>
    internal sealed class PipelineSession
    {
        readonly Model model;
        readonly Props context;
        readonly GoalSelector selector;
        readonly IntentTracker intentTracker;
        readonly StruggleTracker struggleTracker;
        readonly float[] recurrentState;
        double lastTime = double.NaN;

        public PipelineSession(Model model, string sessionId, Props context)
        {
            (this.model, this.context, recurrentState) = (model, context, new float[model.StateSize]);
            selector = new GoalSelector(model, sessionId);
            (intentTracker, struggleTracker) = (new IntentTracker(model.Info.IntentPolicy), new StruggleTracker(model.Info.StrugglePolicy));
        }

        /// <summary>The committed goal as the game knows it, or null.</summary>
        public string Intent { get; private set; }

        public bool IsStruggling => struggleTracker.IsStruggling;

        /// <summary>Applies an event. Returns null unless it is an action that the model reads.</summary>
        /// <param name="start">Selects the optional fields of the prediction.</param>
        /// <exception cref="ModelException">The graph failed. The session is unchanged.</exception>
        public Prediction? Step(in GameEvent gameEvent, long seq, StartMessage start)
        {
            double t = gameEvent.Time ?? double.NaN;
            Prediction? prediction = null;
            switch (gameEvent.Type)
            {
                case GameEventType.Action when !model.Info.Rules.IsIgnored(gameEvent.Name):
                    model.Encoder.EncodeAction(gameEvent.Name, gameEvent.Props, context);
                    StepModel(t);
                    prediction = Predict(seq, t, start);
                    break;
                case GameEventType.Achieved:
                    model.Encoder.EncodeAchieved(gameEvent.Name);
                    StepModel(t);
                    ResetTrackers();
                    break;
                case GameEventType.Abandoned:
                    model.Encoder.EncodeAbandoned();
                    StepModel(t);
                    if (model.FindGoalIndex(gameEvent.Name) == intentTracker.LeadingGoal) intentTracker.Reset();
                    break;
                case GameEventType.Candidates:
                    SetCandidates(gameEvent.Names);
                    break;
                case GameEventType.End:
                    ResetTrackers();
                    break;
            }
            // An event changes the intent at most once, so a goal whose offered name changes is released first.
            string committedGoal = selector.GetName(intentTracker.CommittedGoal);
            if (committedGoal != Intent) Intent = Intent == null ? committedGoal : null;
            return prediction;
        }

        public void SetCandidates(IEnumerable<string> candidates)
        {
            selector.SetCandidates(candidates);
            if (intentTracker.CommittedGoal == GoalSelector.NoGoal || selector.IsCandidate(intentTracker.CommittedGoal)) return;
            intentTracker.Reset();
            Intent = null;
        }

        /// <summary>Writes everything that depends on the model, starting with the model's digest.</summary>
        public void WriteState(BinaryWriter writer)
        {
            writer.Write(model.Digest);
            writer.Write(lastTime);
            writer.Write(Intent ?? "");
            intentTracker.WriteState(writer);
            struggleTracker.WriteState(writer);
            foreach (string name in selector.OfferedNames) writer.Write(name);
            foreach (float value in recurrentState) writer.Write(value);
        }

        /// <summary>Reads the output of <see cref="WriteState"/>. Returns false, with no change, if another model wrote it.</summary>
        /// <exception cref="IOException">The state is damaged. The session must be discarded.</exception>
        public bool TryReadState(BinaryReader reader)
        {
            if (!reader.ReadBytes(model.Digest.Length).SequenceEqual(model.Digest)) return false;
            lastTime = reader.ReadDouble();
            Intent = reader.ReadString() is { Length: > 0 } intent ? intent : null;
            intentTracker.ReadState(reader);
            struggleTracker.ReadState(reader);
            for (int goal = 0; goal < selector.OfferedNames.Length; goal++) selector.OfferedNames[goal] = reader.ReadString();
            for (int index = 0; index < recurrentState.Length; index++) recurrentState[index] = reader.ReadSingle();
            int leadingGoal = intentTracker.LeadingGoal;
            if (leadingGoal < GoalSelector.NoGoal || leadingGoal >= selector.Scores.Length) throw new IOException($"The goal index {leadingGoal} is out of range.");
            return true;
        }

        void StepModel(double t)
        {
            model.Step(recurrentState, t - lastTime);
            if (!double.IsNaN(t)) lastTime = t;
        }

        Prediction Predict(long seq, double t, StartMessage start)
        {
            int goal = selector.SelectTopGoal();
            double confidence = goal == GoalSelector.NoGoal ? 0 : selector.Scores[goal];
            intentTracker.Update(goal, confidence, t);
            if (model.QuitRisk is double quitRisk) struggleTracker.Update(quitRisk);
            return new Prediction(
                seq, selector.GetName(goal), confidence, start.Distribution ? selector.BuildDistribution() : null,
                start.Details ? selector.SelectLikelyGoals(goal) : null, start.Details ? model.QuitRisk : null);
        }

        void ResetTrackers()
        {
            intentTracker.Reset();
            struggleTracker.Reset();
        }
    }
}
