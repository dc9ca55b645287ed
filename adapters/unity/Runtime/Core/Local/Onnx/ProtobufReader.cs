using System;
using System.Collections.Generic;
using System.Text;

namespace GoalieSdk.Local.Onnx
{
    /// <summary>Iterates over the fields of one protobuf message. Each length is checked against the enclosing message.</summary>
    internal struct ProtobufReader
    {
        const int Varint = 0, Fixed64 = 1, LengthDelimited = 2, Fixed32 = 5;

        readonly byte[] bytes;
        readonly int end;
        int position, valueStart, wireType;
        long varintValue;

        public ProtobufReader(byte[] bytes, int start, int end) : this() => (this.bytes, position, this.end) = (bytes, start, end);

        public long FieldNumber { get; private set; }

        /// <summary>Moves to the next field. Returns false at the end of the message.</summary>
        public bool TryReadField()
        {
            if (position == end) return false;
            long tag = ReadVarint();
            (FieldNumber, wireType) = (tag >> 3, (int)(tag & 7));
            if (wireType == Varint) varintValue = ReadVarint();
            long length = wireType switch
            {
                Varint => 0,
                Fixed64 => 8,
                LengthDelimited => ReadVarint(),
                Fixed32 => 4,
                _ => throw CreateError($"wire type {wireType} is invalid"),
            };
            if (length < 0 || length > end - position) throw CreateError($"a field of {length} bytes exceeds the {end - position} that remain");
            valueStart = position;
            position += (int)length;
            return true;
        }

        public long GetInteger() => wireType == Varint ? varintValue : throw CreateWireTypeError();

        public string GetString() => Encoding.UTF8.GetString(bytes, GetBytes().Offset, position - valueStart);

        public ArraySegment<byte> GetBytes() =>
            wireType == LengthDelimited ? new ArraySegment<byte>(bytes, valueStart, position - valueStart) : throw CreateWireTypeError();

        public ProtobufReader GetMessage() => new(bytes, GetBytes().Offset, position);

        /// <summary>Returns a reader of the first nested message with this number, which is empty if there is none.</summary>
        public ProtobufReader FindMessage(int fieldNumber)
        {
            for (ProtobufReader reader = this; reader.TryReadField();)
            {
                if (reader.FieldNumber == fieldNumber) return reader.GetMessage();
            }
            return default;
        }

        /// <summary>Appends the values of a repeated integer field, packed or not.</summary>
        public void AppendIntegers(List<long> values)
        {
            if (wireType == Varint) values.Add(varintValue);
            else for (ProtobufReader packed = GetMessage(); packed.position < packed.end;) values.Add(packed.ReadVarint());
        }

        long ReadVarint()
        {
            long value = 0;
            for (int shift = 0; shift < 64 && position < end; shift += 7)
            {
                byte next = bytes[position++];
                value |= (long)(next & 0x7F) << shift;
                if (next < 0x80) return value;
            }
            throw CreateError("an integer is truncated");
        }

        ModelException CreateWireTypeError() => CreateError($"field {FieldNumber} has the unexpected wire type {wireType}");

        ModelException CreateError(string reason) => ModelException.Damaged($"{reason} at byte {position}");
    }
}
