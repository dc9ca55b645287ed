using System;
using System.IO;
using System.Linq;
using GoalieSdk.Local.Pipeline;
using GoalieSdk.Local.Upload;

namespace GoalieSdk.Local
{
    /// <summary>A session's state in a <see cref="LocalRuntime"/>, which holds its lock for every call.</summary>
    internal sealed class LocalSession
    {
        public readonly GoalieSession Handle;
        readonly Model model;
        SessionProgress progress;
        PipelineSession pipeline;

        /// <param name="model">Null if it failed to load.</param>
        public LocalSession(GoalieSession handle, Model model) => (Handle, this.model) = (handle, model);

        /// <summary>Receives the session's events for recording; null if they are not recorded.</summary>
        public IEventSink Sink { get; set; }

        public long NextSeq => progress?.NextSeq ?? 0;

        public string Intent => pipeline?.Intent;

        public bool IsStruggling => pipeline?.IsStruggling ?? false;

        /// <summary>Continues from the model's saved state if it is valid, otherwise from the achieved goals.</summary>
        /// <param name="modelState">The payload of a saved state's second record, or null.</param>
        /// <returns>Whether <paramref name="modelState"/> was used.</returns>
        public bool Load(SessionProgress newProgress, BinaryReader modelState)
        {
            newProgress.NextSeq = progress?.NextSeq ?? newProgress.NextSeq;
            progress = newProgress;
            if (model == null) return false;
            bool isRestored = modelState != null && TryRestorePipeline(modelState);
            if (!isRestored)
            {
                pipeline = new PipelineSession(model, Handle.Id, progress.Context);
                foreach (string goal in progress.Achieved) pipeline.Step(new GameEvent { Type = GameEventType.Achieved, Name = goal }, -1, null);
            }
            pipeline.SetCandidates(progress.Candidates);
            return isRestored;
        }

        /// <summary>Numbers, records and applies an event. A null <paramref name="prefix"/> marks an invalid one, which only uses up its <c>seq</c>.</summary>
        /// <exception cref="ModelException">The graph failed.</exception>
        public Prediction? AddEvent(in GameEvent gameEvent, byte[] prefix)
        {
            long seq = progress.NextSeq++;
            Sink?.AddEvent(gameEvent, seq, prefix);
            if (prefix == null) return null;
            if (gameEvent.Type == GameEventType.Achieved) progress.AddAchieved(gameEvent.Name);
            if (gameEvent.Type == GameEventType.Candidates) progress.Candidates = gameEvent.Names?.ToArray();
            return pipeline?.Step(gameEvent, seq, Handle.State.StartMessage);
        }

        public byte[] Save() => progress.Encode().Concat(pipeline == null ? Array.Empty<byte>() : ChecksummedRecord.Encode(pipeline.WriteState)).ToArray();

        bool TryRestorePipeline(BinaryReader modelState)
        {
            pipeline = new PipelineSession(model, Handle.Id, progress.Context);
            try
            {
                return pipeline.TryReadState(modelState);
            }
            catch (Exception error) when (error is IOException or FormatException)
            {
                return false;
            }
        }
    }
}
