using System;

namespace GoalieSdk.Local.Onnx
{
    /// <summary>The loops of the operators. <c>y</c> is the output, and element-wise inputs are already broadcast to its length.</summary>
    internal static class Kernels
    {
        public static void Add(float[] a, float[] b, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = a[i] + b[i];
        }

        public static void Subtract(float[] a, float[] b, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = a[i] - b[i];
        }

        public static void Multiply(float[] a, float[] b, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = a[i] * b[i];
        }

        public static void Divide(float[] a, float[] b, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = a[i] / b[i];
        }

        public static void Max(float[] a, float[] b, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = Math.Max(a[i], b[i]);
        }

        public static void Min(float[] a, float[] b, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = Math.Min(a[i], b[i]);
        }

        public static void Equal(float[] a, float[] b, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = a[i] == b[i] ? 1 : 0;
        }

        public static void Greater(float[] a, float[] b, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = a[i] > b[i] ? 1 : 0;
        }

        public static void Where(float[] condition, float[] a, float[] b, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = condition[i] != 0 ? a[i] : b[i];
        }

        public static void IsNonzero(float[] x, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = x[i] != 0 ? 1 : 0;
        }

        public static void Truncate(float[] x, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = (long)x[i];
        }

        public static void Relu(float[] x, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = Math.Max(x[i], 0);
        }

        public static void Sigmoid(float[] x, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = 1 / (1 + (float)Math.Exp(-x[i]));
        }

        // Several times faster than Math.Tanh, with an absolute error of about 1e-7.
        public static void Tanh(float[] x, float[] y)
        {
            for (int i = 0; i < y.Length; i++) y[i] = 1 - 2 / (1 + (float)Math.Exp(2 * x[i]));
        }

        public static void Softmax(float[] x, float[] y, int width)
        {
            for (int start = 0; start < y.Length; start += width)
            {
                float max = float.NegativeInfinity, sum = 0;
                for (int i = start; i < start + width; i++) max = Math.Max(max, x[i]);
                for (int i = start; i < start + width; i++) sum += y[i] = (float)Math.Exp(x[i] - max);
                for (int i = start; i < start + width; i++) y[i] /= sum;
            }
        }

        public static void ReduceSum(float[] x, float[] y, int axisSize, int innerSize)
        {
            Array.Clear(y, 0, y.Length);
            for (int start = 0, source = 0; start < y.Length; start += innerSize)
            {
                for (int index = 0; index < axisSize; index++)
                {
                    for (int i = start; i < start + innerSize; i++) y[i] += x[source++];
                }
            }
        }

        public static void ReduceMax(float[] x, float[] y, int axisSize, int innerSize)
        {
            for (int i = 0; i < y.Length; i++) y[i] = float.NegativeInfinity;
            for (int start = 0, source = 0; start < y.Length; start += innerSize)
            {
                for (int index = 0; index < axisSize; index++)
                {
                    for (int i = start; i < start + innerSize; i++) y[i] = Math.Max(y[i], x[source++]);
                }
            }
        }

        public static void Gather(float[] table, float[] indices, float[] y, int axisSize, int innerSize)
        {
            for (int target = 0, start = 0; target < y.Length; start += axisSize * innerSize)
            {
                foreach (float index in indices)
                {
                    Array.Copy(table, start + ResolveIndex(index, axisSize) * innerSize, y, target, innerSize);
                    target += innerSize;
                }
            }
        }

        /// <summary><c>ScatterElements</c> along the last axis of a single row.</summary>
        public static void Scatter(float[] x, float[] indices, float[] updates, float[] y)
        {
            Array.Copy(x, y, y.Length);
            for (int i = 0; i < indices.Length; i++) y[ResolveIndex(indices[i], y.Length)] = updates[i];
        }

        public static void Concat(float[][] parts, int[] widths, float[] y, int rowCount)
        {
            for (int row = 0, target = 0; row < rowCount; row++)
            {
                for (int part = 0; part < parts.Length; target += widths[part++]) Array.Copy(parts[part], row * widths[part], y, target, widths[part]);
            }
        }

        /// <summary>Copies <paramref name="width"/> columns, from <paramref name="offset"/>, of each row of <paramref name="x"/>.</summary>
        public static void Slice(float[] x, float[] y, int inputWidth, int offset, int width)
        {
            for (int target = 0; target < y.Length; target += width, offset += inputWidth) Array.Copy(x, offset, y, target, width);
        }

        /// <summary>Writes each run of <paramref name="innerSize"/> elements <paramref name="repeatCount"/> times.</summary>
        public static void Repeat(float[] x, float[] y, int innerSize, int repeatCount)
        {
            for (int start = 0, target = 0; target < y.Length; start += innerSize)
            {
                for (int i = 0; i < innerSize; i++)
                {
                    float value = x[start + i];
                    for (int repeat = 0; repeat < repeatCount; repeat++) y[target + repeat * innerSize + i] = value;
                }
                target += innerSize * repeatCount;
            }
        }

        static int ResolveIndex(float value, int axisSize)
        {
            if (!(value >= -axisSize && value < axisSize)) throw new ModelException($"computes the index {value} for an axis of size {axisSize}");
            int index = (int)value;
            return index < 0 ? index + axisSize : index;
        }
    }
}
