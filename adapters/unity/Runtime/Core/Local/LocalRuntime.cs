using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using GoalieSdk.Local;
using GoalieSdk.Local.Pipeline;
using GoalieSdk.Local.Upload;

namespace GoalieSdk
{
    /// <summary>
    /// Runs a model file inside the game, for any number of sessions. The model runs during each logging
    /// call. Call <see cref="Update"/> once a frame to raise the callbacks and <see cref="Close"/> at the
    /// end, from one thread; in Unity, the package does both for <c>GoalieBehaviour.LocalRuntime</c>.
    /// </summary>
    public sealed class LocalRuntime : SessionHost
    {
        readonly Dictionary<string, LocalSession> openSessions = new();
        readonly CallbackQueue callbacks;
        readonly Model model;
        readonly IUploader uploader;
        readonly double? holdout;
        readonly string experiment;
        bool hasLoggedModelFailure;

        /// <summary>Loads a model. If that fails, it logs one error, sets <see cref="Error"/>, and sessions get no predictions.</summary>
        /// <param name="modelBytes">The content of an <c>.onnx</c> file from <c>goalie train</c>.</param>
        public LocalRuntime(byte[] modelBytes, LocalOptions options = null) : base(options ??= new LocalOptions())
        {
            callbacks = new CallbackQueue(options.MaxTotalHistory, EnqueueLog);
            try
            {
                model = new Model(modelBytes ?? Array.Empty<byte>());
            }
            catch (Exception error)
            {
                string reason = error is ModelException ? error.Message : $"caused an unexpected {error.GetType().Name}: {error.Message.TrimEnd('.')}";
                EnqueueLog(Severity.Error, Error = $"The model {reason}. The game gets no predictions.");
            }
            experiment = string.IsNullOrEmpty(options.Experiment) ? LocalOptions.DefaultExperiment : options.Experiment;
            if (options.Holdout is null or (>= 0 and <= 1)) holdout = options.Holdout;
            else EnqueueLog(Severity.Error, $"Holdout must be between 0 and 1, got {options.Holdout}. No experiment is run.");
            if (!string.IsNullOrWhiteSpace(options.Url))
                uploader = (IUploader)DiskUploader.Open(options, EnqueueLog) ?? new MemoryUploader(new GoalieClient(options));
            FlushLog();
        }

        /// <summary>The reason that the model failed to load, or null.</summary>
        public string Error { get; }

        /// <summary>The goals that the model can predict.</summary>
        public IReadOnlyList<string> Goals => Array.AsReadOnly(model?.Info.Goals ?? Array.Empty<string>());

        /// <summary>Whether the recording server is connected.</summary>
        public bool IsConnected => uploader?.Client.IsConnected ?? false;

        /// <summary>Whether any callback is waiting for <see cref="Update"/>, or any event for the recording server.</summary>
        public bool HasPending => callbacks.Count > 0 || (uploader?.Client.HasPending ?? false);

        /// <summary>The number of events that were evicted before the recording server had them.</summary>
        public long Dropped => uploader?.DroppedCount ?? 0;

        internal override object SyncRoot => openSessions;

        /// <summary>Whether the bytes are an ONNX file with GOALIE metadata, as opposed to another tool's model.</summary>
        public static bool HasModelMetadata(byte[] bytes) => Model.HasMetadata(bytes ?? Array.Empty<byte>());

        /// <summary>
        /// Opens a session, as <see cref="GoalieClient.Start"/> does. With <paramref name="savedState"/>, it continues
        /// a saved one: the saved values replace <paramref name="achieved"/> and are the defaults of
        /// <paramref name="player"/>, <paramref name="candidates"/>, <paramref name="context"/> and <paramref name="arm"/>.
        /// </summary>
        /// <param name="savedState">The result of <see cref="GoalieSession.Save"/>; see <see cref="GoalieSession.Restored"/>.</param>
        public GoalieSession Start(
            string session = null, string player = null, IEnumerable<string> candidates = null,
            bool distribution = false, bool record = true, Props context = null, IEnumerable<string> achieved = null,
            bool details = false, Arm? arm = null, byte[] savedState = null)
        {
            return StartSession(session, player, handle =>
            {
                var savedStream = new MemoryStream(savedState ?? Array.Empty<byte>());
                SessionProgress saved = SessionProgress.Read(savedStream), progress = saved ?? new SessionProgress();
                if (saved == null) progress.AddAchieved(achieved?.ToArray());
                if (progress.SessionId != handle.Id) (progress.SessionId, progress.NextSeq) = (handle.Id, 0);
                if (context != null) progress.Context = SessionProgress.CopyProps(context);
                (progress.Player, progress.AssignedArm) = (player ?? progress.Player, arm ?? progress.AssignedArm);
                progress.Candidates = candidates?.ToArray() ?? progress.Candidates;
                handle.State.StartMessage = new StartMessage
                {
                    FixedFields = progress.EncodeStart(progress.Player),
                    Player = progress.Player,
                    Distribution = distribution,
                    Details = details,
                    Record = record,
                    Arm = progress.AssignedArm ?? AssignArm(progress.Player ?? handle.Id),
                };
                lock (SyncRoot)
                {
                    bool isNew = !openSessions.TryGetValue(handle.Id, out LocalSession local);
                    if (isNew) local = new LocalSession(handle, model);
                    else RepeatStart(local, handle.State.StartMessage);
                    if (isNew || saved != null) LoadSession(local, progress, saved == null ? null : savedStream);
                    if (savedState != null && saved == null) ReportRestoreResult(local.Handle, RestoreResult.Failed);
                    if (isNew) AddSession(local);
                    return local.Handle;
                }
            });
        }

        /// <summary>Raises the callbacks of all earlier events, and sends events to the recording server. It never blocks.</summary>
        public override void Update()
        {
            if (IsClosed) return;
            callbacks.RaiseCallbacks();
            uploader?.Client.Update();
            FlushLog();
        }

        /// <summary>Raises the callbacks of all earlier events, and waits up to <paramref name="timeoutS"/> for the recording server.</summary>
        /// <returns>Whether the server, if there is one, answered every event.</returns>
        public override bool Close(double timeoutS = 1)
        {
            lock (SyncRoot) IsClosed = true;
            callbacks.RaiseCallbacks();
            bool isDelivered = uploader?.Close(timeoutS) ?? true;
            FlushLog();
            return isDelivered;
        }

        internal override bool NeedsEncodedEvents => uploader != null;

        internal override void AddEvent(GoalieSession session, in GameEvent gameEvent, byte[] prefix)
        {
            if (IsClosed || session.LocalState is not LocalSession local) return;
            long seq = local.NextSeq;
            Prediction? prediction = null;
            try
            {
                prediction = local.AddEvent(gameEvent, prefix);
            }
            catch (ModelException error)
            {
                if (!hasLoggedModelFailure) EnqueueLog(Severity.Error, $"Event {seq} of session '{session.Id}' gets no prediction: the model {error.Message}.");
                hasLoggedModelFailure = true;
            }
            callbacks.Enqueue(local, seq, prediction);
            if (gameEvent.Type == GameEventType.End) openSessions.Remove(session.Id);
        }

        internal override byte[] SaveSession(GoalieSession session)
        {
            lock (SyncRoot) return (session.LocalState as LocalSession)?.Save();
        }

        /// <summary>The rule of <c>goalie_sdk.holdout</c>, so that a player has the same arm here and on a server.</summary>
        Arm? AssignArm(string player)
        {
            if (holdout == null) return null;
            byte[] digest = Hashes.ComputeSha256(Encoding.UTF8.GetBytes($"{experiment}\0{player}"));
            double fraction = digest.Take(4).Reverse().Aggregate(0.0, (lowerDigits, digit) => (digit + lowerDigits) / 256);
            return fraction < holdout ? Arm.Control : Arm.Treatment;
        }

        void AddSession(LocalSession local)
        {
            GoalieSession handle = local.Handle;
            (openSessions[handle.Id], handle.LocalState) = (local, local);
            if (handle.State.StartMessage.Record && !IsClosed) local.Sink = uploader?.OpenSink(handle.Id, handle.State.StartMessage, local.NextSeq);
        }

        static void RepeatStart(LocalSession local, StartMessage repeated)
        {
            local.Handle.State.StartMessage.UpdateFlags(repeated);
            if (repeated.Record) return;
            local.Sink?.Close();
            local.Sink = null;
        }

        /// <param name="savedStream">A saved state, positioned after its first record; null for a new session.</param>
        void LoadSession(LocalSession local, SessionProgress progress, Stream savedStream)
        {
            bool isExact = local.Load(progress, savedStream == null ? null : ChecksummedRecord.ReadNext(savedStream));
            if (savedStream == null) return;
            ReportRestoreResult(local.Handle, isExact ? RestoreResult.Exact : RestoreResult.FromAchievedGoals);
            callbacks.Enqueue(local, local.NextSeq - 1, prediction: null);
        }

        void ReportRestoreResult(GoalieSession session, RestoreResult result)
        {
            session.Restored = result;
            if (result == RestoreResult.Failed)
                EnqueueLog(Severity.Warning, $"The saved state of session '{session.Id}' is damaged or has a newer format, so it is ignored.");
            else if (result == RestoreResult.FromAchievedGoals)
                EnqueueLog(Severity.Info, $"The saved state of session '{session.Id}' is of another model or damaged, so it continues from its achieved goals.");
        }
    }
}
