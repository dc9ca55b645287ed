using System;
using System.Collections.Generic;
using System.Linq;

namespace GoalieSdk.Local.Onnx
{
    /// <summary>The buffers and kernels of one graph. It enforces the size limits before each allocation.</summary>
    internal sealed class ExecutionPlan
    {
        const int MaxRank = 8;
        const long BaseElementLimit = 1 << 22, MaxElementLimit = 1 << 28, OperationsPerElement = 16;

        readonly List<Action> kernels = new();
        readonly long elementLimit;
        long elementCount, operationCount;

        /// <param name="fileByteCount">The limits grow with it, so that a small file cannot demand much memory or time.</param>
        public ExecutionPlan(int fileByteCount) => elementLimit = Math.Min(BaseElementLimit + fileByteCount, MaxElementLimit);

        /// <summary>Returns the number of elements of a shape, after checking that it is valid and within the limit.</summary>
        public int CountElements(IReadOnlyList<long> shape)
        {
            if (shape.Count > MaxRank) throw ModelException.Unsupported($"a tensor of rank {shape.Count}");
            long nonzeroProduct = 1;
            foreach (long size in shape)
            {
                if (size < 0) throw ModelException.Unsupported("a tensor with a variable or negative size");
                if (size > elementLimit || (nonzeroProduct *= Math.Max(size, 1)) > elementLimit)
                    throw ModelException.Unsupported($"a tensor of shape ({string.Join(", ", shape)}), above {elementLimit} elements");
            }
            return shape.Contains(0) ? 0 : (int)nonzeroProduct;
        }

        public Tensor Allocate(IReadOnlyList<long> shape, ElementType type)
        {
            if (type is not (ElementType.Float or ElementType.Int32 or ElementType.Int64 or ElementType.Bool))
                throw ModelException.Unsupported($"the element type {(int)type}");
            int count = CountElements(shape);
            if ((elementCount += count) > elementLimit) throw ModelException.Unsupported($"more than {elementLimit} tensor elements");
            return new Tensor(shape.Select(size => (int)size).ToArray(), new float[count], type);
        }

        public Tensor Allocate(IEnumerable<int> shape, ElementType type) => Allocate(shape.Select(size => (long)size).ToArray(), type);

        /// <summary>Schedules the kernel that computes <paramref name="output"/>, or runs it once if its inputs are constant.</summary>
        /// <param name="cost">The number of its loop iterations.</param>
        public Tensor AddKernel(Tensor output, IEnumerable<Tensor> inputs, long cost, Action kernel)
        {
            long operationLimit = OperationsPerElement * elementLimit;
            if ((operationCount += cost) > operationLimit) throw ModelException.Unsupported($"more than {operationLimit} operations per event");
            output.IsConstant = inputs.All(input => input.IsConstant);
            if (output.IsConstant) kernel();
            else kernels.Add(kernel);
            return output;
        }

        public Action[] GetKernels() => kernels.ToArray();
    }
}
