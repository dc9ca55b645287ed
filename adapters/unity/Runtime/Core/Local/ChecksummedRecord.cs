using System;
using System.IO;

namespace GoalieSdk.Local
{
    /// <summary>The framing of saved states and queue files: a payload's length, its CRC-32 (both little-endian uint32), and the payload.</summary>
    internal static class ChecksummedRecord
    {
        const int HeaderBytes = 8;

        public static byte[] Encode(Action<BinaryWriter> writePayload)
        {
            byte[] payload = Serialize(writePayload);
            return Serialize(writer =>
            {
                writer.Write(payload.Length);
                writer.Write(Hashes.ComputeCrc32(payload));
                writer.Write(payload);
            });
        }

        /// <summary>Returns a reader of the next payload, or null if the stream has ended or the record is truncated or damaged.</summary>
        public static BinaryReader ReadNext(Stream stream)
        {
            long maxLength = stream.Length - stream.Position - HeaderBytes;
            if (maxLength < 0) return null;
            var reader = new BinaryReader(stream);
            var (length, crc) = (reader.ReadInt32(), reader.ReadUInt32());
            if (length <= 0 || length > maxLength) return null;
            byte[] payload = reader.ReadBytes(length);
            return Hashes.ComputeCrc32(payload) == crc ? new BinaryReader(new MemoryStream(payload)) : null;
        }

        public static byte[] ReadRemainingBytes(this BinaryReader payload) =>
            payload.ReadBytes((int)(payload.BaseStream.Length - payload.BaseStream.Position));

        static byte[] Serialize(Action<BinaryWriter> write)
        {
            var stream = new MemoryStream();
            write(new BinaryWriter(stream));
            return stream.ToArray();
        }
    }
}
