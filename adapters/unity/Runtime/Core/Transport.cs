using System;

namespace GoalieSdk
{
    /// <summary>
    /// Maintains one connection to the server: connection attempts, the hello exchange, pings and
    /// framing. Time is an argument. Only the thread that updates the client uses it.
    /// </summary>
    internal sealed class Transport
    {
        const int ProtocolVersion = 1;
        const string EndpointPath = "/v1/json";
        const int TargetFrameBytes = 64 << 10;

        readonly ClientOptions options;
        readonly Action<Severity, string> log;
        readonly Keepalive keepalive;
        readonly Uri endpointUrl;
        readonly JsonWriter frame = new(), message = new();
        ISocket socket, lastSocket;
        JsonReader frameReader;
        byte[] helloMessage;
        bool isUnauthorized, hasProtocolMismatch;

        public Transport(ClientOptions options, Action<Severity, string> log, Random random)
        {
            (this.options, this.log) = (options, log);
            keepalive = new Keepalive(random);
            endpointUrl = BuildEndpointUrl(options.Url);
            IsUnreachable = endpointUrl == null;
            if (IsUnreachable)
                log(Severity.Error, $"Url must be a ws:// or wss:// URL such as {ClientOptions.DefaultUrl}. No events will be sent.");
        }

        /// <summary>Whether messages can be sent.</summary>
        public bool IsOpen => keepalive.State == ConnectionState.Open;

        /// <summary>Whether this connection has received its <c>welcome</c>, which sets <see cref="MaxFrameBytes"/>.</summary>
        public bool HasWelcome { get; private set; }

        /// <summary>Whether the last attempt failed before it opened, or had the wrong token or protocol version.</summary>
        public bool IsUnreachable { get; private set; }

        /// <summary>Whether the last socket still has running tasks.</summary>
        public bool IsBusy => lastSocket?.IsBusy ?? false;

        public int MaxFrameBytes { get; private set; } = 1 << 20;

        /// <summary>Connects, sends <c>hello</c>, pings or times out, whichever is due.</summary>
        public void Update(double now)
        {
            if (endpointUrl == null) return;
            if (keepalive.State == ConnectionState.Connecting && socket.HasOpened)
            {
                keepalive.State = ConnectionState.Open;
                keepalive.RecordActivity(now);
                TrySendMessage(helloMessage);
            }
            switch (keepalive.Tick(now))
            {
                case KeepaliveCommand.Connect:
                    Connect(now);
                    break;
                case KeepaliveCommand.Ping:
                    TrySendMessage(MessageEncoder.PingMessage);
                    break;
                case KeepaliveCommand.Close:
                    HandleDisconnect($"no reply for {Keepalive.PingIntervalS + Keepalive.PongTimeoutS} s", now);
                    break;
            }
        }

        /// <summary>Reads the next reply. A closed socket is detected here, after its remaining frames are read.</summary>
        public bool TryReceiveReply(double now, out Reply reply)
        {
            reply = default;
            while (socket != null)
            {
                try
                {
                    if (frameReader != null && frameReader.TryReadItem(out object json))
                    {
                        reply = new Reply(json);
                        HandleConnectionReply(reply, now);
                        return true;
                    }
                    frameReader = null;
                    string failure = socket.Failure; // read first, so that no frame before the failure is missed
                    if (socket.Receive() is not string text)
                    {
                        if (failure != null) HandleDisconnect(failure, now);
                        return false;
                    }
                    frameReader = new JsonReader(text);
                    keepalive.RecordActivity(now);
                }
                catch (FormatException)
                {
                    HandleDisconnect("the reply is not a GOALIE protocol frame", now);
                }
            }
            return false;
        }

        /// <summary>Appends a message to the current frame. Returns false if it exceeds <see cref="MaxFrameBytes"/>.</summary>
        /// <param name="prefix">An unclosed JSON object from <see cref="MessageEncoder"/>.</param>
        public bool TrySendMessage(byte[] prefix, byte[] sessionField = null, long? seq = null, double? t = null)
        {
            message.Length = 0;
            message.WriteRaw(prefix);
            if (sessionField != null) message.WriteRaw(sessionField);
            if (seq.HasValue) message.WriteRaw(",\"seq\":").WriteNumber(seq.Value);
            if (t.HasValue) message.WriteRaw(",\"t\":").WriteNumber(t.Value);
            message.WriteRaw("}");
            int byteCount = message.Length + 2; // with the separator before it and the closing bracket
            if (byteCount > MaxFrameBytes) return false;
            if (frame.Length + byteCount > Math.Min(TargetFrameBytes, MaxFrameBytes)) Flush();
            frame.WriteRaw(frame.Length == 0 ? "[" : ",").WriteRaw(message);
            return true;
        }

        public void Flush()
        {
            if (frame.Length > 0) socket.Send(frame.WriteRaw("]").ToArray());
            frame.Length = 0;
        }

        /// <summary>Ends an outage, because the server answered an event or a ping.</summary>
        public void RecordProgress()
        {
            if (keepalive.FailureCount > 0) log(Severity.Info, $"Connected to {endpointUrl.Authority}.");
            keepalive.RecordProgress();
            isUnauthorized = false;
        }

        /// <summary>Skips the delay before the next connection attempt.</summary>
        public void ResetBackoff()
        {
            keepalive.ResetBackoff();
            IsUnreachable = endpointUrl == null;
        }

        public void CloseSocket()
        {
            socket?.Dispose();
            (socket, frameReader) = (null, null);
            keepalive.State = ConnectionState.Disconnected;
            HasWelcome = false;
            frame.Length = 0;
        }

        /// <summary>Appends <see cref="EndpointPath"/> if it is missing. Returns null if the URL is invalid.</summary>
        static Uri BuildEndpointUrl(string serverUrl)
        {
            if (!Uri.TryCreate(serverUrl?.Trim(), UriKind.Absolute, out Uri url) || url.Scheme is not ("ws" or "wss")) return null;
            string path = url.AbsolutePath.TrimEnd('/');
            if (!path.EndsWith(EndpointPath, StringComparison.Ordinal)) path += EndpointPath;
            return new UriBuilder(url) { Path = path }.Uri;
        }

        void Connect(double now)
        {
            keepalive.RecordActivity(now);
            try
            {
                helloMessage = MessageEncoder.Current.EncodeHello(options.Token?.Invoke());
                socket = lastSocket = options.Connect(endpointUrl);
                if (socket != null) keepalive.State = ConnectionState.Connecting;
            }
            catch (Exception error)
            {
                HandleDisconnect($"{error.GetType().Name}: {error.Message}", now);
            }
        }

        void HandleConnectionReply(Reply reply, double now)
        {
            switch (reply.Type)
            {
                case "welcome":
                    HandleWelcome(reply, now);
                    break;
                case "pong":
                    RecordProgress();
                    break;
                case "notice":
                    log(Severity.Warning, reply.FormatError());
                    break;
                case "error" when reply.IsTokenExpiry:
                    CloseSocket(); // not a failure, so the next update connects with a new token
                    break;
                case "error" when reply.GetString("code") == "unauthorized":
                    if (!isUnauthorized) log(Severity.Error, $"{endpointUrl.Authority} rejected the token: {reply.FormatError()}");
                    isUnauthorized = true;
                    break;
                case "error" when reply.GetString("session") == null:
                    log(Severity.Error, reply.FormatError());
                    break;
            }
        }

        void HandleWelcome(Reply welcome, double now)
        {
            if (welcome.GetNumber("protocol") == ProtocolVersion)
            {
                double frameLimit = new Reply(welcome["limits"]).GetNumber("max_frame_bytes") ?? MaxFrameBytes;
                MaxFrameBytes = (int)Math.Min(frameLimit, int.MaxValue);
                (HasWelcome, hasProtocolMismatch) = (true, false);
                return;
            }
            string reason = $"The GOALIE server uses protocol version {welcome["protocol"]}, but this client supports only "
                + $"version {ProtocolVersion}. Install the client and the server from the same goalie-sdk release.";
            if (!hasProtocolMismatch) log(Severity.Error, reason);
            hasProtocolMismatch = true;
            HandleDisconnect(reason, now);
        }

        void HandleDisconnect(string reason, double now)
        {
            bool isRejected = isUnauthorized || hasProtocolMismatch; // already logged as an error
            if (keepalive.FailureCount == 0 && !isRejected)
                log(Severity.Warning, $"No connection to {endpointUrl.Authority}: {reason.TrimEnd('.')}. "
                    + "Events are buffered until `goalie serve` is reachable.");
            IsUnreachable = !IsOpen || isRejected;
            CloseSocket();
            keepalive.RecordDisconnect(now);
        }
    }
}
