using System;
#if NETCOREAPP
using System.Numerics;
#endif

namespace GoalieSdk.Local.Onnx
{
    /// <summary>
    /// Computes <c>y = a b + bias</c> as a weighted sum of the rows of <c>b</c>. It skips the zeros of
    /// <c>a</c>, which are most elements of one-hot features and of ReLU outputs.
    /// </summary>
    internal sealed class MatrixProduct
    {
        const int GroupSize = 4; // the rows of b that are added in one pass over y

        readonly int rowCount, innerSize, columnCount;
        readonly float[] factors = new float[GroupSize];
        readonly int[] offsets = new int[GroupSize];

        public MatrixProduct(int rowCount, int innerSize, int columnCount) =>
            (this.rowCount, this.innerSize, this.columnCount) = (rowCount, innerSize, columnCount);

        public void MultiplyAdd(float[] a, float[] b, float[] bias, float[] y)
        {
            Array.Copy(bias, y, y.Length);
            for (int row = 0; row < rowCount; row++)
            {
                int count = 0;
                for (int k = 0; k < innerSize; k++)
                {
                    float factor = factors[count] = a[row * innerSize + k];
                    offsets[count] = k * columnCount;
                    if (factor == 0 || ++count < GroupSize) continue;
                    AddGroup(b, y, row * columnCount);
                    count = 0;
                }
                if (count == 0) continue;
                for (; count < GroupSize; count++) (factors[count], offsets[count]) = (0, offsets[0]);
                AddGroup(b, y, row * columnCount);
            }
        }

        void AddGroup(float[] b, float[] y, int start)
        {
            float f0 = factors[0], f1 = factors[1], f2 = factors[2], f3 = factors[3];
            int o0 = offsets[0] - start, o1 = offsets[1] - start, o2 = offsets[2] - start, o3 = offsets[3] - start;
            int i = start, end = start + columnCount;
#if NETCOREAPP
            if (Vector.IsHardwareAccelerated)
            {
                Vector<float> v0 = new(f0), v1 = new(f1), v2 = new(f2), v3 = new(f3);
                for (; i <= end - Vector<float>.Count; i += Vector<float>.Count)
                {
                    Vector<float> sum = v0 * new Vector<float>(b, o0 + i) + v1 * new Vector<float>(b, o1 + i)
                        + (v2 * new Vector<float>(b, o2 + i) + v3 * new Vector<float>(b, o3 + i));
                    (new Vector<float>(y, i) + sum).CopyTo(y, i);
                }
            }
#endif
            for (; i < end; i++) y[i] += f0 * b[o0 + i] + f1 * b[o1 + i] + (f2 * b[o2 + i] + f3 * b[o3 + i]);
        }
    }
}
