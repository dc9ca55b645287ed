using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using GoalieSdk.Local.Onnx;

namespace GoalieSdk.Local.Pipeline
{
    /// <summary>A loaded and validated model file. Its buffers hold one step at a time, so callers serialize their use of it.</summary>
    internal sealed class Model
    {
        const string InfoKey = "goalie", DigestKey = "goalie_sha256";
        const double UnknownElapsedS = -1, MaxElapsedS = 1e9, SumTolerance = 1e-3;
        static readonly string PlaceholderDigest = new('0', 64);

        public readonly ModelInfo Info;
        public readonly EventEncoder Encoder;
        public readonly IEvaluator Evaluator;

        /// <summary>The SHA-256 of the file.</summary>
        public readonly byte[] Digest;

        /// <summary>The last step's probability of each goal.</summary>
        public readonly float[] Probabilities;

        readonly Dictionary<string, int> goalIndices = new();
        readonly float[] indicesInput, elapsedInput, valuesInput, quitRiskOutput; // null if the graph lacks one
        readonly (float[] Input, float[] Output)[] states; // in the order of their names

        /// <exception cref="ModelException">The file is damaged, newer than this package, or unsupported.</exception>
        public Model(byte[] bytes)
        {
            var file = new OnnxFile(bytes);
            Info = ReadInfo(file);
            if (file.Metadata.TryGetValue(DigestKey, out string expectedDigest) && expectedDigest != PlaceholderDigest) VerifyDigest(bytes, expectedDigest);
            (Digest, Encoder, Evaluator) = (Hashes.ComputeSha256(bytes), new EventEncoder(Info), new GraphEvaluator(file));
            foreach (string goal in Info.Goals) goalIndices.Add(goal, goalIndices.Count);

            IReadOnlyDictionary<string, float[]> inputs = Evaluator.Inputs, outputs = Evaluator.Outputs;
            indicesInput = GetBuffer(inputs, "indices", Encoder.Indices.Length);
            Probabilities = GetBuffer(outputs, "probabilities", Info.Goals.Length);
            if (inputs.ContainsKey("elapsed")) elapsedInput = GetBuffer(inputs, "elapsed", 1);
            if (inputs.ContainsKey("values") && Encoder.Values.Length > 0) valuesInput = GetBuffer(inputs, "values", Encoder.Values.Length);
            if (outputs.ContainsKey("quit_risk")) quitRiskOutput = GetBuffer(outputs, "quit_risk", 1);
            states = inputs
                .Where(input => input.Key is not ("indices" or "elapsed") && input.Value != valuesInput)
                .OrderBy(input => input.Key, StringComparer.Ordinal)
                .Select(input => (input.Value, GetBuffer(outputs, $"next_{input.Key}", input.Value.Length)))
                .ToArray();
            StateSize = states.Sum(state => state.Input.Length);
            ValidateOutputs();
        }

        /// <summary>The number of floats in a session's recurrent state.</summary>
        public int StateSize { get; }

        /// <summary>The last step's quit risk, or null if the model has no such output.</summary>
        public double? QuitRisk => quitRiskOutput?[0];

        public static bool HasMetadata(byte[] bytes)
        {
            try
            {
                return new OnnxFile(bytes).Metadata.ContainsKey(InfoKey);
            }
            catch (ModelException)
            {
                return false;
            }
        }

        /// <summary>Returns the index of a goal as the game names it, or <see cref="GoalSelector.NoGoal"/>.</summary>
        public int FindGoalIndex(string goal) => goalIndices.TryGetValue(Info.Rules.RenameGoal(goal), out int index) ? index : GoalSelector.NoGoal;

        /// <summary>Advances <paramref name="state"/> by the event in <see cref="Encoder"/>. If it throws, the state is unchanged.</summary>
        /// <param name="elapsedS">The time since the session's last timed event, or NaN.</param>
        public void Step(float[] state, double elapsedS)
        {
            Encoder.Indices.CopyTo(indicesInput, 0);
            if (valuesInput != null) Encoder.Values.CopyTo(valuesInput, 0);
            if (elapsedInput != null) elapsedInput[0] = (float)(double.IsNaN(elapsedS) ? UnknownElapsedS : Math.Min(Math.Max(elapsedS, 0), MaxElapsedS));
            int offset = 0;
            foreach (var (input, _) in states)
            {
                Array.Copy(state, offset, input, 0, input.Length);
                offset += input.Length;
            }
            Evaluator.Run();
            offset = 0;
            foreach (var (_, output) in states)
            {
                output.CopyTo(state, offset);
                offset += output.Length;
            }
        }

        static ModelInfo ReadInfo(OnnxFile file)
        {
            if (!file.Metadata.TryGetValue(InfoKey, out string json))
                throw new ModelException("is truncated or has no GOALIE metadata. Create a model with `goalie train`");
            try
            {
                return new ModelInfo(json);
            }
            catch (FormatException error)
            {
                throw new ModelException($"has damaged metadata: {error.Message}");
            }
        }

        /// <summary>The digest covers the file with its own last occurrence replaced by zeros.</summary>
        static void VerifyDigest(byte[] bytes, string expectedDigest)
        {
            byte[] digestText = Encoding.UTF8.GetBytes(expectedDigest), unsealedBytes = (byte[])bytes.Clone();
            int offset = digestText.Length == PlaceholderDigest.Length ? bytes.Length - digestText.Length : -1;
            while (offset >= 0 && !(bytes[offset] == digestText[0] && new ArraySegment<byte>(bytes, offset, digestText.Length).SequenceEqual(digestText))) offset--;
            if (offset >= 0) Encoding.UTF8.GetBytes(PlaceholderDigest).CopyTo(unsealedBytes, offset);
            if (string.Concat(Hashes.ComputeSha256(unsealedBytes).Select(value => value.ToString("x2"))) != expectedDigest)
                throw new ModelException($"is damaged: its SHA-256 does not match `{DigestKey}`");
        }

        static float[] GetBuffer(IReadOnlyDictionary<string, float[]> buffers, string name, int expectedLength)
        {
            if (!buffers.TryGetValue(name, out float[] buffer)) throw CreateSignatureError($"`{name}` is missing");
            return buffer.Length == expectedLength ? buffer : throw CreateSignatureError($"`{name}` has {buffer.Length} elements, expected {expectedLength}");
        }

        static ModelException CreateSignatureError(string reason) => new($"does not follow the step signature: {reason}");

        /// <summary>Runs the highest indices, and then a row of absent inputs.</summary>
        void ValidateOutputs()
        {
            Encoder.EncodeMaxIndices();
            Step(new float[StateSize], double.NaN);
            Encoder.Clear();
            Step(new float[StateSize], double.NaN);
            if (!(Probabilities.Min() >= 0 && Math.Abs(Probabilities.Sum() - 1) < SumTolerance))
                throw CreateSignatureError("`probabilities` must be non-negative and sum to 1");
            if (QuitRisk is not (null or (>= 0 and <= 1))) throw CreateSignatureError("`quit_risk` must be between 0 and 1");
        }
    }
}
