using System;
using System.Collections.Generic;

namespace GoalieSdk.Local.Onnx
{
    /// <summary>The values of <c>TensorProto.DataType</c> that the evaluator supports.</summary>
    internal enum ElementType { Float = 1, Int32 = 6, Int64 = 7, Bool = 9 }

    internal sealed class OnnxNode
    {
        public readonly List<string> Inputs = new(), Outputs = new();

        /// <summary>The value of each attribute, or null for one that is not an integer.</summary>
        public readonly Dictionary<string, long?> Attributes = new();

        public string Operator = "";
    }

    /// <summary>A graph input or an initializer. <see cref="Shape"/> is unvalidated, with -1 for a symbolic size.</summary>
    internal sealed class OnnxValue
    {
        public readonly List<long> Shape = new();
        public string Name = "";
        public ElementType Type;

        /// <summary>An initializer's little-endian elements, as a range of the file.</summary>
        public ArraySegment<byte> RawData;
    }

    /// <summary>
    /// The parts of an ONNX <c>ModelProto</c> that the evaluator reads. The case labels are the field
    /// numbers of onnx.proto. No allocation depends on a size that the file declares.
    /// </summary>
    internal sealed class OnnxFile
    {
        public readonly Dictionary<string, string> Metadata = new();
        public readonly List<OnnxNode> Nodes = new();
        public readonly List<OnnxValue> Inputs = new(), Initializers = new();
        public readonly List<string> OutputNames = new();

        /// <exception cref="ModelException">The bytes are not valid protobuf.</exception>
        public OnnxFile(byte[] bytes)
        {
            ByteCount = bytes.Length;
            for (var reader = new ProtobufReader(bytes, 0, bytes.Length); reader.TryReadField();)
            {
                switch (reader.FieldNumber)
                {
                    case 7: ReadGraph(reader.GetMessage()); break;
                    case 8: ReadOpset(reader.GetMessage()); break;
                    case 14: ReadMetadataEntry(reader.GetMessage()); break;
                }
            }
        }

        public int ByteCount { get; }

        /// <summary>The version of the standard operator set, or 0 if the file has none.</summary>
        public long Opset { get; private set; }

        void ReadGraph(ProtobufReader reader)
        {
            while (reader.TryReadField())
            {
                switch (reader.FieldNumber)
                {
                    case 1: Nodes.Add(ReadNode(reader.GetMessage())); break;
                    case 5: Initializers.Add(ReadInitializer(reader.GetMessage())); break;
                    case 11: Inputs.Add(ReadValueInfo(reader.GetMessage())); break;
                    case 12: OutputNames.Add(ReadValueInfo(reader.GetMessage()).Name); break;
                }
            }
        }

        void ReadOpset(ProtobufReader reader)
        {
            var (domain, version) = ("", 0L);
            while (reader.TryReadField())
            {
                if (reader.FieldNumber == 1) domain = reader.GetString();
                if (reader.FieldNumber == 2) version = reader.GetInteger();
            }
            if (IsStandardDomain(domain)) Opset = version;
        }

        void ReadMetadataEntry(ProtobufReader reader)
        {
            var (key, value) = ("", "");
            while (reader.TryReadField())
            {
                if (reader.FieldNumber == 1) key = reader.GetString();
                if (reader.FieldNumber == 2) value = reader.GetString();
            }
            Metadata[key] = value;
        }

        static bool IsStandardDomain(string domain) => domain is "" or "ai.onnx";

        static OnnxNode ReadNode(ProtobufReader reader)
        {
            var (node, domain) = (new OnnxNode(), "");
            while (reader.TryReadField())
            {
                switch (reader.FieldNumber)
                {
                    case 1: node.Inputs.Add(reader.GetString()); break;
                    case 2: node.Outputs.Add(reader.GetString()); break;
                    case 4: node.Operator = reader.GetString(); break;
                    case 5: ReadAttribute(reader.GetMessage(), node); break;
                    case 7: domain = reader.GetString(); break;
                }
            }
            if (!IsStandardDomain(domain)) node.Operator = $"{domain}.{node.Operator}";
            return node;
        }

        static void ReadAttribute(ProtobufReader reader, OnnxNode node)
        {
            var (name, value) = ("", (long?)null);
            while (reader.TryReadField())
            {
                if (reader.FieldNumber == 1) name = reader.GetString();
                if (reader.FieldNumber == 3) value = reader.GetInteger();
            }
            node.Attributes[name] = value;
        }

        static OnnxValue ReadInitializer(ProtobufReader reader)
        {
            var initializer = new OnnxValue();
            while (reader.TryReadField())
            {
                switch (reader.FieldNumber)
                {
                    case 1: reader.AppendIntegers(initializer.Shape); break;
                    case 2: initializer.Type = (ElementType)reader.GetInteger(); break;
                    case 8: initializer.Name = reader.GetString(); break;
                    case 9: initializer.RawData = reader.GetBytes(); break;
                }
            }
            return initializer;
        }

        static OnnxValue ReadValueInfo(ProtobufReader reader)
        {
            var value = new OnnxValue();
            for (ProtobufReader tensorType = reader.FindMessage(2).FindMessage(1); tensorType.TryReadField();)
            {
                if (tensorType.FieldNumber == 1) value.Type = (ElementType)tensorType.GetInteger();
                if (tensorType.FieldNumber == 2) ReadShape(tensorType.GetMessage(), value.Shape);
            }
            while (reader.TryReadField())
            {
                if (reader.FieldNumber == 1) value.Name = reader.GetString();
            }
            return value;
        }

        static void ReadShape(ProtobufReader reader, List<long> shape)
        {
            while (reader.TryReadField())
            {
                ProtobufReader dimension = reader.GetMessage();
                shape.Add(dimension.TryReadField() && dimension.FieldNumber == 1 ? dimension.GetInteger() : -1);
            }
        }
    }
}
