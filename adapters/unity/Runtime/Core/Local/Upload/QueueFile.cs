using System.Collections.Generic;
using System.IO;

namespace GoalieSdk.Local.Upload
{
    /// <summary>
    /// Consecutive events of one session, as <see cref="ChecksummedRecord"/>s:
    /// <list type="number">
    /// <item>The seq offset, an int64: -1 until it is overwritten, once, before the first event is sent.</item>
    /// <item>The header: format version, session id, first seq, arm, details flag and <c>start</c> message.</item>
    /// <item>Each event: its type, seq, time (NaN for none) and message.</item>
    /// </list>
    /// An event is always sent with its seq plus the offset, so a server recognizes a resend after any restart.
    /// </summary>
    internal sealed class QueueFile
    {
        const byte FormatVersion = 1;
        const long UnknownOffset = -1;

        readonly string path;
        FileStream appendStream;
        long readPosition;

        QueueFile(string path) => this.path = path;

        public string SessionId { get; private set; }

        public StartMessage Start { get; private set; }

        /// <summary>The seq that follows the session's previous file.</summary>
        public long FirstSeq { get; private set; }

        /// <summary>The number of earlier events that the server has under this session id, from other runs of the game.</summary>
        public long? SeqOffset { get; private set; }

        public long ByteCount { get; private set; }

        /// <summary>Whether events may still be appended.</summary>
        public bool IsOpen => appendStream != null;

        public bool HasUnreadEvents => readPosition < ByteCount;

        public static byte[] EncodeHeader(string sessionId, StartMessage start, long firstSeq) => ChecksummedRecord.Encode(writer =>
        {
            writer.Write(FormatVersion);
            writer.Write(sessionId);
            writer.Write(firstSeq);
            writer.Write((sbyte)((int?)start.Arm ?? -1));
            writer.Write(start.Details);
            writer.Write(start.FixedFields);
        });

        public static byte[] EncodeEvent(GameEventType type, long seq, double? t, byte[] prefix) => ChecksummedRecord.Encode(writer =>
        {
            writer.Write((byte)type);
            writer.Write(seq);
            writer.Write(t ?? double.NaN);
            writer.Write(prefix);
        });

        /// <summary>Creates a file that is open for appending.</summary>
        public static QueueFile Create(string path, byte[] header)
        {
            using (var stream = new BinaryWriter(OpenStream(path, FileMode.CreateNew)))
            {
                stream.Write(EncodeOffset(UnknownOffset));
                stream.Write(header);
            }
            QueueFile file = Load(path) ?? throw new IOException($"{path} does not contain what was written.");
            file.appendStream = OpenStream(path, FileMode.Open);
            file.appendStream.Position = file.ByteCount;
            return file;
        }

        /// <summary>Reads a file's header. Returns null if it is damaged or has another format.</summary>
        public static QueueFile Load(string path)
        {
            using FileStream stream = OpenStream(path, FileMode.Open);
            BinaryReader offsetRecord = ChecksummedRecord.ReadNext(stream), header = ChecksummedRecord.ReadNext(stream);
            if (offsetRecord == null || header?.ReadByte() != FormatVersion) return null;
            long offset = offsetRecord.ReadInt64();
            return new QueueFile(path)
            {
                SeqOffset = offset == UnknownOffset ? null : offset,
                SessionId = header.ReadString(),
                FirstSeq = header.ReadInt64(),
                Start = new StartMessage
                {
                    Arm = header.ReadSByte() is >= 0 and var arm ? (Arm)arm : null,
                    Details = header.ReadBoolean(),
                    FixedFields = header.ReadRemainingBytes(),
                },
                readPosition = stream.Position,
                ByteCount = stream.Length,
            };
        }

        /// <summary>Passes a record to the operating system, so that it survives the end of this process.</summary>
        public void Append(byte[] record)
        {
            appendStream.Write(record, 0, record.Length);
            appendStream.Flush();
            ByteCount += record.Length;
        }

        /// <summary>Stores the offset durably: if it were lost after events were sent, they would be recorded twice.</summary>
        public void WriteSeqOffset(long offset)
        {
            using FileStream stream = OpenStream(path, FileMode.Open);
            new BinaryWriter(stream).Write(EncodeOffset(offset));
            stream.Flush(flushToDisk: true);
            SeqOffset = offset;
        }

        /// <summary>Returns the events since the last call, up to the first truncated or damaged record.</summary>
        public List<(GameEvent Event, long Seq, byte[] Prefix)> ReadEvents(out bool isDamaged)
        {
            var events = new List<(GameEvent, long, byte[])>();
            using FileStream stream = OpenStream(path, FileMode.Open);
            for (stream.Position = readPosition; ChecksummedRecord.ReadNext(stream) is BinaryReader record; readPosition = stream.Position)
            {
                var (type, seq, t) = ((GameEventType)record.ReadByte(), record.ReadInt64(), record.ReadDouble());
                events.Add((new GameEvent { Type = type, Time = double.IsNaN(t) ? null : t }, seq, record.ReadRemainingBytes()));
            }
            (isDamaged, readPosition) = (HasUnreadEvents, ByteCount);
            return events;
        }

        public void Close()
        {
            appendStream?.Dispose();
            appendStream = null;
        }

        public void Delete() => File.Delete(path);

        static byte[] EncodeOffset(long offset) => ChecksummedRecord.Encode(writer => writer.Write(offset));

        // A buffer size of 1 disables buffering, so that closing a stream cannot fail on a full disk.
        static FileStream OpenStream(string path, FileMode mode) => new(path, mode, FileAccess.ReadWrite, FileShare.ReadWrite, bufferSize: 1);
    }
}
