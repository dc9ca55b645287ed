using System;
using System.Collections.Generic;
using System.IO;
using System.Text;

namespace GoalieSdk.Local
{
    /// <summary>
    /// What a session needs to continue under any model. A saved state is two <see cref="ChecksummedRecord"/>s:
    /// this one, which is a version byte and a JSON <c>start</c> message, and then the model's state.
    /// </summary>
    internal sealed class SessionProgress
    {
        const byte FormatVersion = 1;

        public readonly List<string> Achieved = new();
        public string SessionId, Player;
        public string[] Candidates;
        public Props Context;

        /// <summary>The arm if the game assigned it. The holdout's arm is not saved, so that an experiment can end.</summary>
        public Arm? AssignedArm;

        public long NextSeq;

        /// <summary>Returns null if the record is damaged or has another format.</summary>
        public static SessionProgress Read(Stream savedState)
        {
            BinaryReader payload = ChecksummedRecord.ReadNext(savedState);
            if (payload?.ReadByte() != FormatVersion) return null;
            try
            {
                JsonObject start = JsonObject.Parse(Encoding.UTF8.GetString(payload.ReadRemainingBytes()));
                var progress = new SessionProgress
                {
                    SessionId = start.GetString("session"),
                    Player = start.GetString("player"),
                    Candidates = start.GetList<string>("candidates"),
                    Context = ReadProps(start.GetObject("context")),
                    AssignedArm = Reply.ParseArm(start.GetString("arm")),
                    NextSeq = (long)(start.GetNumber("seq") ?? 0),
                };
                progress.AddAchieved(start.GetList<string>("achieved"));
                return progress;
            }
            catch (FormatException)
            {
                return null;
            }
        }

        /// <summary>Copies props. An integer that a JSON number cannot hold exactly becomes a string, which is the same value to a model.</summary>
        public static Props CopyProps(Props props)
        {
            const long MaxExactInteger = 1L << 53;
            var copy = new Props();
            foreach (KeyValuePair<string, PropValue> prop in props.Items)
                copy[prop.Key] = prop.Value.IntegerValue is > MaxExactInteger or < -MaxExactInteger ? prop.Value.ToString() : prop.Value;
            return copy;
        }

        /// <summary>Appends goals, and keeps as many of the latest as a <c>start</c> message may have.</summary>
        public void AddAchieved(params string[] goals)
        {
            Achieved.AddRange(goals ?? Array.Empty<string>());
            Achieved.RemoveRange(0, Math.Max(0, Achieved.Count - MessageEncoder.MaxCandidates));
        }

        /// <exception cref="ArgumentException">A field exceeds the protocol's limits.</exception>
        public byte[] EncodeStart(string player) =>
            MessageEncoder.Current.EncodeStart(player, Candidates, world: null, Context, Achieved.Count > 0 ? Achieved : null);

        public byte[] Encode()
        {
            // The first session's id is its player id by default, which keeps the holdout's arm and links the recorded sessions.
            var start = new StartMessage { FixedFields = EncodeStart(Player ?? SessionId), Record = true, Arm = AssignedArm };
            JsonWriter json = new JsonWriter().WriteRaw(MessageEncoder.Current.CompleteStart(start, snapshotSeq: null));
            json.WriteRaw(MessageEncoder.Current.EncodeSessionField(SessionId)).WriteRaw(",\"seq\":").WriteNumber(NextSeq).WriteRaw("}");
            return ChecksummedRecord.Encode(writer =>
            {
                writer.Write(FormatVersion);
                writer.Write(json.ToArray());
            });
        }

        static Props ReadProps(JsonObject json)
        {
            var props = new Props();
            foreach (string name in json.Names)
            {
                props[name] = json[name] switch
                {
                    double number => number,
                    bool flag => flag,
                    _ => (PropValue)json.GetString(name),
                };
            }
            return props;
        }
    }
}
