using System;
using System.Collections.Generic;

namespace GoalieSdk.Local.Upload
{
    /// <summary>
    /// Writes every event to a <see cref="DiskQueue"/>, and uploads the files through the ordinary protocol.
    /// The files of one session id are uploaded one at a time, oldest first. Each is deleted once the server has answered it.
    /// </summary>
    internal sealed class DiskUploader : IUploader, IEventSource
    {
        const int MaxClosedFileUploads = 8; // bounds the memory and the number of sessions on the server

        readonly DiskQueue queue;
        readonly Action<Severity, string> log;
        readonly List<(QueueFile File, GoalieSession Session)> uploads = new();
        readonly HashSet<string> deferredSessionIds = new(); // their upload failed, and is retried by the next run

        DiskUploader(DiskQueue queue, LocalOptions options, Action<Severity, string> log)
        {
            (this.queue, this.log) = (queue, log);
            ClientOptions clientOptions = options.Clone();
            clientOptions.MaxHistory = clientOptions.MaxTotalHistory = int.MaxValue; // the size of the files bounds the resend buffer
            Client = new GoalieClient(clientOptions) { EventSource = this };
        }

        public GoalieClient Client { get; }

        public long DroppedCount
        {
            get { lock (queue) return queue.DroppedCount; }
        }

        public bool HasPending
        {
            get
            {
                lock (queue)
                {
                    foreach (QueueFile file in queue.Files)
                    {
                        if ((file.HasUnreadEvents || !file.IsOpen) && !deferredSessionIds.Contains(file.SessionId)) return true;
                    }
                    return false;
                }
            }
        }

        /// <summary>Returns null if there is no <see cref="LocalOptions.QueueDirectory"/>, or it cannot be used.</summary>
        public static DiskUploader Open(LocalOptions options, Action<Severity, string> log)
        {
            if (string.IsNullOrEmpty(options.QueueDirectory)) return null;
            try
            {
                return new DiskUploader(new DiskQueue(options.QueueDirectory, options.MaxQueueBytes, log), options, log);
            }
            catch (Exception error) when (DiskQueue.IsFileError(error) || error is ArgumentException or NotSupportedException)
            {
                log(Severity.Warning, $"Cannot use QueueDirectory={options.QueueDirectory}, so events are buffered in memory only: {error.Message}");
                return null;
            }
        }

        public IEventSink OpenSink(string sessionId, StartMessage start, long firstSeq) => new Sink(queue, sessionId, start, firstSeq);

        public bool Close(double timeoutS)
        {
            lock (queue)
            {
                foreach (QueueFile file in queue.Files) file.Close();
                queue.HasChanged = true;
            }
            bool isDelivered = Client.Close(timeoutS);
            queue.Dispose();
            return isDelivered && deferredSessionIds.Count == 0;
        }

        public void SupplyEvents()
        {
            lock (queue)
            {
                for (int index = uploads.Count - 1; index >= 0; index--)
                {
                    var (file, session) = uploads[index];
                    if (!TryFinishUpload(file, session.State)) continue;
                    Client.StopUpload(session);
                    uploads.RemoveAt(index);
                    queue.PinnedFiles.Remove(file);
                    queue.HasChanged = true;
                }
                if (queue.HasChanged && Client.IsConnected) StartUploads();
            }
        }

        void StartUploads()
        {
            queue.HasChanged = false;
            var busySessionIds = new HashSet<string>(deferredSessionIds);
            int closedFileCount = 0;
            foreach (QueueFile file in queue.Files)
            {
                if (!busySessionIds.Add(file.SessionId) || (!file.IsOpen && ++closedFileCount > MaxClosedFileUploads)) continue;
                if (queue.PinnedFiles.Add(file)) uploads.Add((file, Client.StartUpload(file.SessionId, file.Start)));
            }
        }

        /// <summary>Advances one upload. Returns true if the file was uploaded and deleted, or is deferred.</summary>
        bool TryFinishUpload(QueueFile file, ClientSession session)
        {
            try
            {
                if (session.Phase == Phase.Active && file.HasUnreadEvents) SupplyFileEvents(file, session);
                bool isUploaded = !file.IsOpen && !file.HasUnreadEvents && !session.HasPending;
                if (isUploaded) queue.DeleteFile(file);
                if (isUploaded || session.Phase != Phase.Removed) return isUploaded;
            }
            catch (Exception error) when (DiskQueue.IsFileError(error))
            {
                log(Severity.Warning, $"Cannot upload the queued events of session '{file.SessionId}': {error.Message}");
            }
            deferredSessionIds.Add(file.SessionId);
            return true;
        }

        void SupplyFileEvents(QueueFile file, ClientSession session)
        {
            long serverNextSeq = session.LastAcknowledgedSeq + 1;
            if (file.SeqOffset == null) file.WriteSeqOffset(Math.Max(0, serverNextSeq - file.FirstSeq));
            (session.SeqOffset, session.ResendBuffer.FirstUnacknowledgedIndex) = (file.SeqOffset, serverNextSeq - file.SeqOffset.Value);
            var events = file.ReadEvents(out bool isDamaged);
            foreach (var (gameEvent, seq, prefix) in events)
            {
                if (seq < session.ResendBuffer.FirstUnacknowledgedIndex) continue;
                session.NextIndex = seq;
                session.Handle.AddEncodedEvent(gameEvent, prefix);
            }
            if (isDamaged) log(Severity.Warning, $"A queue file of session '{file.SessionId}' is truncated or damaged. Its events from there on are lost.");
        }

        sealed class Sink : IEventSink
        {
            readonly DiskQueue queue;
            readonly string sessionId;
            readonly StartMessage start;
            QueueFile file;
            long nextSeq; // after the last stored event

            public Sink(DiskQueue queue, string sessionId, StartMessage start, long firstSeq) =>
                (this.queue, this.sessionId, this.start, nextSeq) = (queue, sessionId, start, firstSeq);

            public void AddEvent(in GameEvent gameEvent, long seq, byte[] prefix)
            {
                if (prefix == null) return;
                byte[] header = file == null ? QueueFile.EncodeHeader(sessionId, start, nextSeq) : null;
                byte[] record = QueueFile.EncodeEvent(gameEvent.Type, seq, gameEvent.Time, prefix);
                lock (queue)
                {
                    if (queue.TryAppend(ref file, header, record)) nextSeq = seq + 1;
                }
                if (gameEvent.Type == GameEventType.End) Close();
            }

            public void Close()
            {
                lock (queue) queue.CloseFile(ref file);
            }
        }
    }
}
