namespace GoalieSdk.Local.Upload
{
    /// <summary>Uploads through the client's resend buffer, so events that are pending at exit are lost.</summary>
    internal sealed class MemoryUploader : IUploader
    {
        public MemoryUploader(GoalieClient client) => Client = client;

        public GoalieClient Client { get; }

        public long DroppedCount => Client.Dropped;

        public IEventSink OpenSink(string sessionId, StartMessage start, long firstSeq) => new Sink(Client.StartUpload(sessionId, start));

        public bool Close(double timeoutS) => Client.Close(timeoutS);

        sealed class Sink : IEventSink
        {
            readonly GoalieSession session;

            public Sink(GoalieSession session) => this.session = session;

            public void AddEvent(in GameEvent gameEvent, long seq, byte[] prefix) => session.AddEncodedEvent(gameEvent, prefix);

            public void Close() { }
        }
    }
}
