using System;
using System.Collections.Generic;
using System.Linq;

namespace GoalieSdk.Local.Onnx
{
    /// <summary>The operators that <c>goalie train</c> writes. Each validates its node, allocates its outputs and adds its kernels to the plan.</summary>
    internal static class Operators
    {
        public static readonly IReadOnlyDictionary<string, Func<NodeContext, Tensor[]>> ByName = new Dictionary<string, Func<NodeContext, Tensor[]>>
        {
            ["Add"] = node => PlanBinary(node, Kernels.Add),
            ["Cast"] = PlanCast,
            ["Concat"] = PlanConcat,
            ["Div"] = PlanDiv,
            ["Equal"] = node => PlanBinary(node, Kernels.Equal, ElementType.Bool),
            ["Flatten"] = PlanFlatten,
            ["Gather"] = PlanGather,
            ["Gemm"] = PlanGemm,
            ["Greater"] = node => PlanBinary(node, Kernels.Greater, ElementType.Bool),
            ["Less"] = node => PlanBinary(node, (a, b, y) => Kernels.Greater(b, a, y), ElementType.Bool),
            ["Max"] = node => PlanBinary(node, Kernels.Max),
            ["Min"] = node => PlanBinary(node, Kernels.Min),
            ["Mul"] = node => PlanBinary(node, Kernels.Multiply),
            ["ReduceMax"] = node => PlanReduction(node, Kernels.ReduceMax),
            ["ReduceSum"] = node => PlanReduction(node, Kernels.ReduceSum),
            ["Relu"] = node => PlanUnary(node, Kernels.Relu),
            ["ScatterElements"] = PlanScatter,
            ["Sigmoid"] = node => PlanUnary(node, Kernels.Sigmoid),
            ["Softmax"] = PlanSoftmax,
            ["Split"] = PlanSplit,
            ["Sub"] = node => PlanBinary(node, Kernels.Subtract),
            ["Tanh"] = node => PlanUnary(node, Kernels.Tanh),
            ["Where"] = PlanWhere,
        };

        static Tensor[] PlanUnary(NodeContext node, Action<float[], float[]> kernel, ElementType? outputType = null)
        {
            node.RequireInputCount(1, 1);
            Tensor input = node.Inputs[0], output = node.Plan.Allocate(input.Shape, outputType ?? input.Type);
            var (x, y) = (input.Data, output.Data);
            return AddKernel(node, output, y.Length, () => kernel(x, y));
        }

        static Tensor[] PlanBinary(NodeContext node, Action<float[], float[], float[]> kernel, ElementType? outputType = null)
        {
            Tensor[] inputs = BroadcastInputs(node, 2);
            Tensor output = node.Plan.Allocate(inputs[0].Shape, outputType ?? inputs[0].Type);
            var (a, b, y) = (inputs[0].Data, inputs[1].Data, output.Data);
            return AddKernel(node, output, y.Length, () => kernel(a, b, y));
        }

        static Tensor[] PlanDiv(NodeContext node)
        {
            node.Require(node.Inputs.All(input => input.Type == ElementType.Float), "float inputs");
            return PlanBinary(node, Kernels.Divide);
        }

        static Tensor[] PlanCast(NodeContext node)
        {
            var type = (ElementType)node.ReadAttribute("to", 0);
            return type switch
            {
                ElementType.Float => PlanUnary(node, (x, y) => Array.Copy(x, y, y.Length), type),
                ElementType.Bool => PlanUnary(node, Kernels.IsNonzero, type),
                _ => PlanUnary(node, Kernels.Truncate, type),
            };
        }

        static Tensor[] PlanWhere(NodeContext node)
        {
            Tensor[] inputs = BroadcastInputs(node, 3);
            Tensor output = node.Plan.Allocate(inputs[1].Shape, inputs[1].Type);
            var (condition, a, b, y) = (inputs[0].Data, inputs[1].Data, inputs[2].Data, output.Data);
            return AddKernel(node, output, y.Length, () => Kernels.Where(condition, a, b, y));
        }

        static Tensor[] PlanGemm(NodeContext node)
        {
            node.RequireInputCount(2, 3);
            Tensor a = node.Inputs[0], b = node.Inputs[1];
            node.Require(a.Rank == 2 && b.Rank == 2 && a.Shape[1] == b.Shape[0], "(M, K) and (K, N)");
            Tensor output = node.Plan.Allocate(new[] { a.Shape[0], b.Shape[1] }, a.Type);
            Tensor bias = node.Inputs.Length == 3 ? node.Broadcast(node.Inputs[2], output.Shape) : node.Plan.Allocate(output.Shape, a.Type);
            var product = new MatrixProduct(a.Shape[0], a.Shape[1], b.Shape[1]);
            long cost = (a.Shape[0] + 1L) * (a.Shape[1] + 1L) * (b.Shape[1] + 1L);
            return AddKernel(node, output, cost, () => product.MultiplyAdd(a.Data, b.Data, bias.Data, output.Data));
        }

        static Tensor[] PlanSoftmax(NodeContext node)
        {
            node.RequireInputCount(1, 1);
            Tensor input = node.Inputs[0];
            int axis = node.NormalizeAxis(node.ReadAttribute("axis", -1));
            node.Require(axis == input.Rank - 1, "the last axis");
            return PlanUnary(node, (x, y) => Kernels.Softmax(x, y, input.Shape[axis]));
        }

        static Tensor[] PlanReduction(NodeContext node, Action<float[], float[], int, int> kernel)
        {
            node.RequireInputCount(2, 2);
            int[] axes = node.GetConstantIntegers(1).Select(node.NormalizeAxis).Distinct().OrderByDescending(axis => axis).ToArray();
            node.Require(axes.Length > 0, "at least one axis");
            int[] reducedAxis = node.ReadAttribute("keepdims", 1) != 0 ? new[] { 1 } : Array.Empty<int>();
            Tensor ReduceAxis(Tensor input, int axis)
            {
                Tensor output = node.Plan.Allocate(ReplaceAxis(input, axis, reducedAxis), input.Type);
                var (axisSize, innerSize) = (input.Shape[axis], input.GetInnerSize(axis));
                return AddKernel(node, output, input.Data.Length + output.Data.Length, () => kernel(input.Data, output.Data, axisSize, innerSize))[0];
            }
            return new[] { axes.Aggregate(node.Inputs[0], ReduceAxis) };
        }

        static Tensor[] PlanGather(NodeContext node)
        {
            node.RequireInputCount(2, 2);
            var (table, indices, axis) = (node.Inputs[0], node.Inputs[1], node.NormalizeAxis(node.ReadAttribute("axis", 0)));
            Tensor output = node.Plan.Allocate(ReplaceAxis(table, axis, indices.Shape), table.Type);
            var (axisSize, innerSize) = (table.Shape[axis], table.GetInnerSize(axis));
            return AddKernel(node, output, output.Data.Length, () => Kernels.Gather(table.Data, indices.Data, output.Data, axisSize, innerSize));
        }

        static Tensor[] PlanScatter(NodeContext node)
        {
            node.RequireInputCount(3, 3);
            var (input, indices, updates) = (node.Inputs[0], node.Inputs[1], node.Inputs[2]);
            int axis = node.NormalizeAxis(node.ReadAttribute("axis", 0));
            node.Require(input.Shape[axis] == input.Data.Length && indices.Shape.SequenceEqual(updates.Shape), "one row, and one update per index");
            Tensor output = node.Plan.Allocate(input.Shape, input.Type);
            return AddKernel(node, output, output.Data.Length + indices.Data.Length, () => Kernels.Scatter(input.Data, indices.Data, updates.Data, output.Data));
        }

        static Tensor[] PlanConcat(NodeContext node)
        {
            node.RequireInputCount(1, int.MaxValue);
            var (first, axis) = (node.Inputs[0], node.NormalizeAxis(node.ReadAttribute("axis", 0)));
            node.Require(node.Inputs.All(input => input.Rank == first.Rank && ReplaceAxis(input, axis, 0).SequenceEqual(ReplaceAxis(first, axis, 0))), "equal sizes on the other axes");
            long axisSize = node.Inputs.Sum(input => (long)input.Shape[axis]);
            Tensor output = node.Plan.Allocate(first.Shape.Select((size, index) => index == axis ? axisSize : size).ToArray(), first.Type);
            int rowCount = first.GetOuterSize(axis);
            float[][] parts = Array.ConvertAll(node.Inputs, input => input.Data);
            int[] widths = Array.ConvertAll(node.Inputs, input => input.GetInnerSize(axis - 1));
            return AddKernel(node, output, output.Data.Length + (long)rowCount * parts.Length, () => Kernels.Concat(parts, widths, output.Data, rowCount));
        }

        static Tensor[] PlanSplit(NodeContext node)
        {
            node.RequireInputCount(2, 2);
            var (input, axis) = (node.Inputs[0], node.NormalizeAxis(node.ReadAttribute("axis", 0)));
            node.Require(node.Inputs[1].Data.Length == node.OutputCount, "one size per output");
            long[] sizes = node.GetConstantIntegers(1);
            node.Require(sizes.All(size => size >= 0 && size <= input.Shape[axis]) && sizes.Sum() == input.Shape[axis], "sizes that sum to the axis");
            var (outputs, inputWidth, nextOffset) = (new Tensor[sizes.Length], input.GetInnerSize(axis - 1), 0);
            for (int index = 0; index < sizes.Length; index++)
            {
                Tensor output = outputs[index] = node.Plan.Allocate(ReplaceAxis(input, axis, (int)sizes[index]), input.Type);
                var (offset, width) = (nextOffset, output.GetInnerSize(axis - 1));
                AddKernel(node, output, output.Data.Length, () => Kernels.Slice(input.Data, output.Data, inputWidth, offset, width));
                nextOffset += width;
            }
            return outputs;
        }

        static Tensor[] PlanFlatten(NodeContext node)
        {
            node.RequireInputCount(1, 1);
            var (input, axis) = (node.Inputs[0], node.NormalizeAxis(node.ReadAttribute("axis", 1)));
            return new[] { input.WithShape(new[] { input.GetOuterSize(axis), input.GetInnerSize(axis - 1) }) };
        }

        static Tensor[] BroadcastInputs(NodeContext node, int inputCount)
        {
            node.RequireInputCount(inputCount, inputCount);
            int[] shape = Enumerable.Repeat(1, node.Inputs.Max(input => input.Rank)).ToArray();
            foreach (Tensor input in node.Inputs)
            {
                for (int axis = 0; axis < input.Rank; axis++)
                {
                    if (input.Shape[axis] != 1) shape[shape.Length - input.Rank + axis] = input.Shape[axis];
                }
            }
            return Array.ConvertAll(node.Inputs, input => node.Broadcast(input, shape));
        }

        static IEnumerable<int> ReplaceAxis(Tensor tensor, int axis, params int[] sizes) =>
            tensor.Shape.Take(axis).Concat(sizes).Concat(tensor.Shape.Skip(axis + 1));

        static Tensor[] AddKernel(NodeContext node, Tensor output, long cost, Action kernel) =>
            new[] { node.Plan.AddKernel(output, node.Inputs, cost, kernel) };
    }
}
