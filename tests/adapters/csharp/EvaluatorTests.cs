using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using GoalieSdk;
using GoalieSdk.Local;
using GoalieSdk.Local.Onnx;
using static Program;

/// <summary>The ONNX reader and the evaluator.</summary>
static class EvaluatorTests
{
    const long MaxAllocatedBytes = 64 << 20; // for one load; the evaluator's limit for a small file is 16 MB of tensors

    public static void PrintOperators() => ScriptedGame.PrintFields(("operators", Operators.ByName.Keys));

    /// <summary>For each line of input, a graph in Base64 and its inputs, prints its outputs or its error.</summary>
    public static void EvaluateGraphs()
    {
        while (Console.ReadLine() is string line)
        {
            Reply request = ScriptedGame.ParseJson(line);
            try
            {
                var evaluator = new GraphEvaluator(new OnnxFile(Convert.FromBase64String(request.GetString("graph"))));
                foreach (var input in evaluator.Inputs) ((List<object>)request[input.Key]).ConvertAll(value => (float)(double)value).CopyTo(input.Value);
                evaluator.Run();
                long startBytes = GetAllocatedBytes();
                evaluator.Run();
                Assert(GetAllocatedBytes() == startBytes, "a run allocates nothing");
                ScriptedGame.PrintFields(("outputs", evaluator.Outputs));
            }
            catch (ModelException error)
            {
                ScriptedGame.PrintFields(("error", error.Message));
            }
        }
    }

    /// <summary>Plays with seeded mutations of a model file. Prints how many loaded, and the distinct errors of the others.</summary>
    public static void FuzzModel(string path, int mutationCount)
    {
        var (original, errors, loadedCount) = (File.ReadAllBytes(path), new HashSet<string>(), 0);
        for (int seed = 0; seed < mutationCount; seed++)
        {
            byte[] bytes = Mutate(original, new Random(seed));
            var (log, predictionCount, startBytes) = (new List<string>(), 0, GetAllocatedBytes());
            var runtime = new LocalRuntime(bytes, new LocalOptions { Log = (_, message) => log.Add(message) });
            Assert(GetAllocatedBytes() - startBytes < MaxAllocatedBytes, $"seed {seed} allocates a bounded amount");
            GoalieSession session = runtime.Start(distribution: true, details: true);
            session.OnPrediction += _ => predictionCount++;
            session.Action("go_cave", new Props { ["location"] = "beach", ["hp"] = 3, ["danger"] = 2.5 }, t: 1);
            session.Achieved("cave");
            runtime.Close();
            if (runtime.Error == null) loadedCount++;
            else errors.Add(runtime.Error);
            Assert(runtime.Error == null || (log.Count == 1 && predictionCount == 0), $"seed {seed} gives one error and no prediction");
        }
        ScriptedGame.PrintFields(("loaded", loadedCount), ("errors", errors));
    }

    static byte[] Mutate(byte[] original, Random random)
    {
        byte[] hugeVarint = { 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x01 };
        var bytes = new List<byte>(original);
        int offset = random.Next(bytes.Count), length = random.Next(1, Math.Min(16, bytes.Count - offset) + 1);
        switch (random.Next(8))
        {
            case 0: bytes.RemoveRange(offset, bytes.Count - offset); break;
            case 1: bytes.RemoveRange(offset, length); break;
            case 2: bytes.InsertRange(offset, hugeVarint.Skip(random.Next(hugeVarint.Length))); break;
            case 3: original.Skip(random.Next(original.Length)).Take(length).Select((value, index) => bytes[offset + index] = value).ToList(); break;
            case 4: bytes[offset] = (byte)random.Next(256); break;
            case 5: bytes[offset] = (byte)random.Next(8); break;
            default: bytes[offset] ^= (byte)(1 << random.Next(8)); break;
        }
        return bytes.ToArray();
    }
}
