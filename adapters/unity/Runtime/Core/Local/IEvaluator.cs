using System.Collections.Generic;

namespace GoalieSdk.Local
{
    /// <summary>
    /// Evaluates a model's graph for a batch of one. Each input and output is a flat buffer that
    /// keeps its identity, with integers stored as floats.
    /// </summary>
    internal interface IEvaluator
    {
        IReadOnlyDictionary<string, float[]> Inputs { get; }

        IReadOnlyDictionary<string, float[]> Outputs { get; }

        /// <summary>Computes <see cref="Outputs"/> from <see cref="Inputs"/>, without allocating.</summary>
        /// <exception cref="ModelException">The graph computed an index that is out of range.</exception>
        void Run();
    }
}
