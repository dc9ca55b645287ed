namespace GoalieSdk.Local.Upload
{
    /// <summary>Delivers the events of local sessions to a server, whose predictions are ignored.</summary>
    internal interface IUploader
    {
        /// <summary>The connection. Updating it makes the upload progress.</summary>
        GoalieClient Client { get; }

        /// <summary>The number of events that were lost before a server had them.</summary>
        long DroppedCount { get; }

        IEventSink OpenSink(string sessionId, StartMessage start, long firstSeq);

        /// <summary>Returns whether the server answered every event within the timeout.</summary>
        bool Close(double timeoutS);
    }

    /// <summary>Receives one session's events, in order.</summary>
    internal interface IEventSink
    {
        /// <param name="prefix">The encoded message, or null for an invalid event, which is recorded as a gap.</param>
        void AddEvent(in GameEvent gameEvent, long seq, byte[] prefix);

        /// <summary>Stops recording the session without ending it.</summary>
        void Close();
    }
}
