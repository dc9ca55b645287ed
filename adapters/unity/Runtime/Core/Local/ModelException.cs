using System;

namespace GoalieSdk.Local
{
    /// <summary>A model is damaged, newer than this package or unsupported. The message completes "The model ...".</summary>
    internal sealed class ModelException : Exception
    {
        public ModelException(string message) : base(message) { }

        public static ModelException Damaged(string reason) => new($"is damaged or not an ONNX model: {reason}");

        public static ModelException Unsupported(string feature) =>
            new($"uses {feature}, which LocalRuntime does not support. Update the package, or serve the model with `goalie serve`");
    }
}
