using System;
using System.Collections.Generic;

namespace GoalieSdk
{
    /// <summary>
    /// Validates the game's arguments against the protocol's limits and encodes them as JSON. Each
    /// <c>Encode</c> method returns a message prefix, which is an unclosed JSON object, or throws
    /// <see cref="ArgumentException"/>.
    /// </summary>
    internal sealed class MessageEncoder
    {
        const int MaxNameChars = 256, MaxValueChars = 1024, MaxProps = 64, MaxArgs = 16;
        public const int MaxCandidates = 4096;
        const int MaxObjects = 2000, MaxFacts = 20_000;
        const double MaxSeconds = 1e18;

        public static readonly byte[] PingMessage = new JsonWriter().WriteRaw("{\"type\":\"ping\"").ToArray();

        [ThreadStatic] static MessageEncoder current;
        readonly JsonWriter json = new();

        /// <summary>The calling thread's encoder.</summary>
        public static MessageEncoder Current => current ??= new MessageEncoder();

        public byte[] EncodeHello(string token)
        {
            BeginMessage("{\"type\":\"hello\"");
            if (!string.IsNullOrEmpty(token)) WriteString(",\"token\":", token, "token", short.MaxValue);
            return json.ToArray();
        }

        /// <summary>Encodes only the <c>session</c> field, which the transport appends to each prefix.</summary>
        public byte[] EncodeSessionField(string id)
        {
            BeginMessage("");
            WriteName(",\"session\":", id, "session");
            return json.ToArray();
        }

        /// <summary>Encodes the fields of <c>start</c> that do not change during a session.</summary>
        public byte[] EncodeStart(string player, IEnumerable<string> candidates, PlanningWorld world, Props context, IEnumerable<string> achieved)
        {
            BeginMessage("{\"type\":\"start\"");
            if (player != null) WriteName(",\"player\":", player, "player");
            if (candidates != null) WriteNames(",\"candidates\":", candidates, "candidate", MaxCandidates);
            if (world != null) WriteWorld(world);
            WriteProps(",\"context\":", context);
            if (achieved != null) WriteNames(",\"achieved\":", achieved, "achieved goal", MaxCandidates);
            return json.ToArray();
        }

        /// <summary>Appends the fields of <c>start</c> that can change to the result of <see cref="EncodeStart"/>.</summary>
        public byte[] CompleteStart(StartMessage start, long? snapshotSeq)
        {
            json.Length = 0;
            json.WriteRaw(start.FixedFields);
            if (start.Distribution) json.WriteRaw(",\"distribution\":true");
            if (start.Details) json.WriteRaw(",\"details\":true");
            if (!start.Record) json.WriteRaw(",\"record\":false");
            if (start.Local) json.WriteRaw(",\"local\":true");
            if (start.Arm.HasValue) json.WriteRaw(start.Arm == Arm.Control ? ",\"arm\":\"control\"" : ",\"arm\":\"treatment\"");
            if (snapshotSeq.HasValue) json.WriteRaw(",\"snapshot_seq\":").WriteNumber(snapshotSeq.Value);
            return json.ToArray();
        }

        /// <summary>Encodes an event without its time. With <paramref name="validateOnly"/>, it allocates nothing and returns an empty array.</summary>
        public byte[] EncodeEvent(in GameEvent gameEvent, bool validateOnly)
        {
            if (gameEvent.Time is double t && !(Math.Abs(t) <= MaxSeconds)) throw new ArgumentException($"t must be a finite number of seconds, got {t}");
            switch (gameEvent.Type)
            {
                case GameEventType.Action:
                    BeginMessage("{\"type\":\"action\"");
                    WriteName(",\"action\":", gameEvent.Name, "action");
                    WriteProps(",\"props\":", gameEvent.Props, validateOnly);
                    if (gameEvent.Label != null) WriteName(",\"label\":", gameEvent.Label, "label");
                    if (gameEvent.Names != null) WriteNames(",\"args\":", gameEvent.Names, "argument", MaxArgs);
                    break;
                case GameEventType.Achieved or GameEventType.Abandoned:
                    BeginMessage(gameEvent.Type == GameEventType.Achieved ? "{\"type\":\"achieved\"" : "{\"type\":\"abandoned\"");
                    WriteName(",\"goal\":", gameEvent.Name, "goal");
                    break;
                case GameEventType.Candidates:
                    BeginMessage("{\"type\":\"candidates\",\"goals\":");
                    if (gameEvent.Names == null) json.WriteRaw("null");
                    else WriteNames("", gameEvent.Names, "candidate", MaxCandidates);
                    break;
                case GameEventType.End:
                    BeginMessage(gameEvent.IsFinished ? "{\"type\":\"end\",\"finished\":true" : "{\"type\":\"end\"");
                    break;
            }
            return validateOnly ? Array.Empty<byte>() : json.ToArray();
        }

        void BeginMessage(string rawJson)
        {
            json.Length = 0;
            json.WriteRaw(rawJson);
        }

        void WriteProps(string rawPrefix, Props props, bool validateOnly = false)
        {
            if (props == null || props.Items.Count == 0) return;
            ValidateCount(props.Items.Count, MaxProps, "prop");
            json.WriteRaw(rawPrefix).WriteRaw("{");
            foreach (var prop in props.Items) WriteProp(prop.Key, prop.Value, validateOnly);
            json.WriteRaw("}");
        }

        void WriteProp(string name, PropValue value, bool validateOnly)
        {
            WriteKey(name, "prop name");
            if (double.IsNaN(value.FloatValue) || double.IsInfinity(value.FloatValue))
                throw new ArgumentException($"prop '{name}' must be finite, got {value}");
            if (value.Kind != PropKind.String) json.WriteRaw(validateOnly ? "" : value.ToString());
            else if (value.StringValue == null) json.WriteRaw("null");
            else WriteString("", value.StringValue, "prop value", MaxValueChars);
        }

        void WriteWorld(PlanningWorld world)
        {
            ValidateCount(world.Objects.Count, MaxObjects, "object");
            json.WriteRaw(",\"world\":{\"objects\":{");
            foreach (var worldObject in world.Objects)
            {
                WriteKey(worldObject.Key, "object name");
                WriteName("", worldObject.Value, "object type");
            }
            WriteNames("},\"facts\":", world.Facts, "fact", MaxFacts);
            json.WriteRaw(",\"goals\":{");
            foreach (var goal in world.Goals)
            {
                WriteKey(goal.Key, "goal");
                WriteNames("", goal.Value ?? Array.Empty<string>(), "fact", MaxFacts);
            }
            json.WriteRaw("}}");
        }

        void WriteKey(string name, string description)
        {
            json.WriteSeparator();
            WriteName("", name, description);
            json.WriteRaw(":");
        }

        void WriteNames(string rawPrefix, IEnumerable<string> names, string description, int maxCount)
        {
            json.WriteRaw(rawPrefix).WriteRaw("[");
            int count = 0;
            foreach (string name in names)
            {
                ValidateCount(++count, maxCount, description);
                json.WriteSeparator();
                WriteName("", name, description);
            }
            json.WriteRaw("]");
        }

        void WriteName(string rawPrefix, string name, string description)
        {
            if (string.IsNullOrEmpty(name)) throw new ArgumentException($"{description} must not be null or empty");
            WriteString(rawPrefix, name, description, MaxNameChars);
        }

        void WriteString(string rawPrefix, string text, string description, int maxChars)
        {
            // A code point takes at most two UTF-16 units, so a longer string is rejected without encoding it.
            int charCount = text.Length > 2 * maxChars ? text.Length : json.WriteRaw(rawPrefix).WriteString(text);
            if (charCount < 0) throw new ArgumentException($"{description} must be valid Unicode");
            if (charCount > maxChars) throw new ArgumentException($"{description} must have at most {maxChars} characters, got {charCount}");
        }

        static void ValidateCount(int count, int maxCount, string description)
        {
            if (count > maxCount) throw new ArgumentException($"the {description} count must be at most {maxCount}");
        }
    }
}
