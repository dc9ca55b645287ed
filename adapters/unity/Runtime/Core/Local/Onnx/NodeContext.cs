using System;
using System.Collections.Generic;
using System.Linq;

namespace GoalieSdk.Local.Onnx
{
    /// <summary>A node's inputs and attributes, as an operator reads them while it plans its kernels.</summary>
    internal sealed class NodeContext
    {
        public readonly ExecutionPlan Plan;
        public readonly Tensor[] Inputs;
        readonly OnnxNode node;
        readonly HashSet<string> unreadAttributes;

        public NodeContext(OnnxNode node, Tensor[] inputs, ExecutionPlan plan)
        {
            (this.node, Inputs, Plan) = (node, inputs, plan);
            unreadAttributes = new HashSet<string>(node.Attributes.Keys);
        }

        public int OutputCount => node.Outputs.Count;

        public void RequireInputCount(int minCount, int maxCount) =>
            Require(Inputs.Length >= minCount && Inputs.Length <= maxCount, $"{minCount} to {maxCount} inputs");

        public void Require(bool condition, string expectation)
        {
            if (!condition)
                throw ModelException.Unsupported($"the operator {node.Operator} on shapes {string.Join<Tensor>(", ", Inputs.Take(4))} (expected {expectation})");
        }

        public long ReadAttribute(string name, long defaultValue)
        {
            if (!node.Attributes.TryGetValue(name, out long? value)) return defaultValue;
            unreadAttributes.Remove(name);
            return value ?? throw ModelException.Damaged($"the attribute {name} of {node.Operator} is not an integer");
        }

        /// <summary>Refuses the node if it has an attribute that its operator did not read.</summary>
        public void RequireNoUnreadAttributes()
        {
            if (unreadAttributes.Count > 0) throw ModelException.Unsupported($"the attribute {unreadAttributes.First()} of {node.Operator}");
        }

        /// <summary>Returns an axis of the first input as a non-negative number.</summary>
        public int NormalizeAxis(long axis)
        {
            int rank = Inputs[0].Rank;
            Require(axis >= -rank && axis < rank, $"an axis below {rank}, got {axis}");
            return (int)(axis < 0 ? axis + rank : axis);
        }

        public long[] GetConstantIntegers(int inputIndex)
        {
            Require(Inputs[inputIndex].IsConstant, $"a constant as input {inputIndex}");
            return Array.ConvertAll(Inputs[inputIndex].Data, value => (long)value);
        }

        /// <summary>Returns <paramref name="tensor"/> repeated to <paramref name="shape"/>, by the rules of numpy.</summary>
        public Tensor Broadcast(Tensor tensor, int[] shape)
        {
            int padding = shape.Length - tensor.Rank;
            Require(padding >= 0 && tensor.Shape.Select((size, axis) => size == 1 || size == shape[axis + padding]).All(fits => fits), "shapes that broadcast");
            tensor = tensor.WithShape(Enumerable.Repeat(1, padding).Concat(tensor.Shape).ToArray());
            for (int axis = shape.Length - 1; axis >= 0; axis--)
            {
                if (tensor.Shape[axis] != shape[axis]) tensor = RepeatAxis(tensor, axis, shape[axis]);
            }
            return tensor;
        }

        Tensor RepeatAxis(Tensor input, int axis, int repeatCount)
        {
            Tensor output = Plan.Allocate(input.Shape.Select((size, index) => index == axis ? repeatCount : size), input.Type);
            var (x, y, innerSize) = (input.Data, output.Data, input.GetInnerSize(axis));
            return Plan.AddKernel(output, new[] { input }, (long)x.Length + y.Length, () => Kernels.Repeat(x, y, innerSize, repeatCount));
        }
    }
}
