using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace GoalieSdk.Local.Onnx
{
    /// <summary>Runs an ONNX graph in managed code. Shapes, buffers and constant subgraphs are all computed at load.</summary>
    internal sealed class GraphEvaluator : IEvaluator
    {
        const int MinOpset = 13; // earlier versions define Softmax and Split differently

        readonly Action[] kernels;

        /// <exception cref="ModelException">The graph is invalid, too large, or uses an unsupported operator.</exception>
        public GraphEvaluator(OnnxFile file)
        {
            string[] unsupported = file.Nodes.Select(node => node.Operator).Where(name => !Operators.ByName.ContainsKey(name)).Distinct().ToArray();
            if (unsupported.Length > 0) throw ModelException.Unsupported($"the operator {string.Join(", ", unsupported.Take(10))}");
            if (file.Opset < MinOpset) throw ModelException.Unsupported($"operator set {file.Opset}, below {MinOpset}");

            var (plan, tensors, inputs) = (new ExecutionPlan(file.ByteCount), new Dictionary<string, Tensor>(), new Dictionary<string, float[]>());
            Tensor GetTensor(string name) =>
                tensors.TryGetValue(name, out Tensor tensor) ? tensor : throw ModelException.Damaged($"the value '{name}' is undefined");

            foreach (OnnxValue initializer in file.Initializers) tensors[initializer.Name] = DecodeInitializer(initializer, plan);
            foreach (OnnxValue input in file.Inputs.Where(input => !tensors.ContainsKey(input.Name)))
            {
                tensors[input.Name] = plan.Allocate(input.Shape.Select((size, axis) => axis == 0 ? 1 : size).ToArray(), input.Type);
                inputs[input.Name] = tensors[input.Name].Data;
            }
            foreach (OnnxNode node in file.Nodes)
            {
                var context = new NodeContext(node, node.Inputs.Select(GetTensor).ToArray(), plan);
                Tensor[] results = Operators.ByName[node.Operator](context);
                context.Require(results.Length == node.Outputs.Count, $"{results.Length} outputs");
                context.RequireNoUnreadAttributes();
                for (int index = 0; index < results.Length; index++) tensors[node.Outputs[index]] = results[index];
            }
            Inputs = inputs;
            Outputs = file.OutputNames.Distinct().ToDictionary(name => name, name => GetTensor(name).Data);
            kernels = plan.GetKernels();
        }

        public IReadOnlyDictionary<string, float[]> Inputs { get; }

        public IReadOnlyDictionary<string, float[]> Outputs { get; }

        public void Run()
        {
            foreach (Action kernel in kernels) kernel();
        }

        static Tensor DecodeInitializer(OnnxValue initializer, ExecutionPlan plan)
        {
            int elementBytes = initializer.Type switch
            {
                ElementType.Bool => 1,
                ElementType.Float or ElementType.Int32 => 4,
                ElementType.Int64 => 8,
                _ => throw ModelException.Unsupported($"the element type {(int)initializer.Type}"),
            };
            ArraySegment<byte> bytes = initializer.RawData;
            long expectedByteCount = (long)elementBytes * plan.CountElements(initializer.Shape);
            if (bytes.Count != expectedByteCount)
                throw ModelException.Damaged($"the initializer '{initializer.Name}' has {bytes.Count} bytes of raw_data, expected {expectedByteCount}");
            Tensor tensor = plan.Allocate(initializer.Shape, initializer.Type);
            var reader = new BinaryReader(new MemoryStream(bytes.Array ?? Array.Empty<byte>(), bytes.Offset, bytes.Count));
            for (int index = 0; index < tensor.Data.Length; index++)
            {
                tensor.Data[index] = initializer.Type switch
                {
                    ElementType.Float => reader.ReadSingle(),
                    ElementType.Int32 => reader.ReadInt32(),
                    ElementType.Int64 => reader.ReadInt64(),
                    _ => reader.ReadByte(),
                };
            }
            tensor.IsConstant = true;
            return tensor;
        }
    }
}
