using System;

namespace GoalieSdk
{
    /// <summary>A client's settings. The defaults suit a game with <c>goalie serve</c> on the same machine.</summary>
    public class ClientOptions
    {
        public const string DefaultUrl = "ws://127.0.0.1:8765";

        /// <summary>The server's ws:// or wss:// URL. The client appends the endpoint path.</summary>
        public string Url = DefaultUrl;

        /// <summary>Returns the token. Called before each connection, since player tokens expire. It must not block.</summary>
        public Func<string> Token;

        /// <summary>Game time in seconds, for events logged with no <c>t</c>. Called on the logging thread.</summary>
        public Func<double> Clock;

        /// <summary>Receives errors and warnings, since no method of the client throws.</summary>
        public Action<Severity, string> Log = (severity, message) => Console.Error.WriteLine($"GOALIE {severity}: {message}");

        /// <summary>The maximum number of events in one session's resend buffer. The oldest actions are evicted first.</summary>
        public int MaxHistory = 10_000;

        /// <summary>The maximum number of buffered events over all sessions, including ended ones with pending events.</summary>
        public int MaxTotalHistory = 100_000;

        /// <summary>The maximum number of messages sent and not yet answered. Later events stay in the resend buffer.</summary>
        public int MaxUnanswered = 512;

        /// <summary>The maximum number of replies handled in one update, so that a backlog cannot stall a frame.</summary>
        public int MaxRepliesPerUpdate = 256;

        /// <summary>Starts a connection attempt. Replace it on a platform that has a different socket API.</summary>
#if UNITY_WEBGL && !UNITY_EDITOR
        public Func<Uri, ISocket> Connect = address => new BrowserSocket(address);
#else
        public Func<Uri, ISocket> Connect = address => new ThreadedSocket(address);
#endif

        internal ClientOptions Clone() => (ClientOptions)MemberwiseClone();
    }
}
