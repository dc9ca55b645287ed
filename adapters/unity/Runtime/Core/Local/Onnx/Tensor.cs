namespace GoalieSdk.Local.Onnx
{
    /// <summary>A value of the graph, in row-major order. Integers and booleans are stored as floats, which is exact up to 2^24.</summary>
    internal sealed class Tensor
    {
        public readonly int[] Shape;
        public readonly float[] Data;
        public readonly ElementType Type;

        /// <summary>Whether <see cref="Data"/> is final at load, because it depends on no graph input.</summary>
        public bool IsConstant;

        public Tensor(int[] shape, float[] data, ElementType type) => (Shape, Data, Type) = (shape, data, type);

        public int Rank => Shape.Length;

        /// <summary>Returns the product of the sizes of the axes before <paramref name="axis"/>.</summary>
        public int GetOuterSize(int axis) => MultiplySizes(0, axis);

        /// <summary>Returns the product of the sizes of the axes after <paramref name="axis"/>.</summary>
        public int GetInnerSize(int axis) => MultiplySizes(axis + 1, Rank);

        /// <summary>Returns a tensor that shares <see cref="Data"/>.</summary>
        public Tensor WithShape(int[] shape) => new(shape, Data, Type) { IsConstant = IsConstant };

        public override string ToString() => $"({string.Join(", ", Shape)})";

        int MultiplySizes(int startAxis, int endAxis)
        {
            int product = 1;
            for (int axis = startAxis; axis < endAxis; axis++) product *= Shape[axis];
            return product;
        }
    }
}
