using System;
using System.Globalization;
using System.IO;
using System.Text;

/// <summary>Usage: Tests.exe CULTURE SCENARIO ARGS... Each line of output is one JSON document.</summary>
static class Program
{
    static void Main(string[] args)
    {
        CultureInfo.DefaultThreadCurrentCulture = CultureInfo.CurrentCulture = new CultureInfo(args[0]);
        Assert(args[0] != "de-DE" || 1.5.ToString() == "1,5", "the culture is applied");
        Assert(args[0] != "tr-TR" || "I".ToLower() == "\u0131", "the culture is applied");
        Console.SetIn(new StreamReader(Console.OpenStandardInput(), Encoding.UTF8));
        Console.SetOut(new StreamWriter(Console.OpenStandardOutput(), new UTF8Encoding(false)) { AutoFlush = true });
        switch (args[1])
        {
            case "transcripts": TranscriptRunner.Run(); break;
            case "live": LiveRunner.Run(args[2]); break;
            case "client": ClientTests.Run(args[2]); break;
            case "scenes": SceneTests.RunSceneChanges(args[2]); break;
            case "view": SceneTests.RunSampleAndExample(args[2], args[3]); break;
            case "island": HeadlessIsland.Run(args[2], int.Parse(args[3])); break;
            case "vectors": VectorRunner.Run(args[2]); break;
            case "evaluate": EvaluatorTests.EvaluateGraphs(); break;
            case "operators": EvaluatorTests.PrintOperators(); break;
            case "fuzz": EvaluatorTests.FuzzModel(args[2], int.Parse(args[3])); break;
            case "local": LocalRuntimeTests.Run(args[2]); break;
            case "upload": UploadRunner.Run(args[2]); break;
            case "model-scene": ModelSceneTests.Run(args[2], args[3], args[4]); break;
            case "import": ModelSceneTests.PrintImports(args[2]); break;
            default: throw new ArgumentException(args[1]);
        }
    }

    public static void Assert(bool condition, string expectation)
    {
        if (!condition) throw new Exception($"Expected that {expectation}");
    }

    /// <summary>The bytes that this thread has allocated. .NET Standard 2.0 lacks the method, but both runtimes have it.</summary>
    public static readonly Func<long> GetAllocatedBytes =
        (Func<long>)typeof(GC).GetMethod("GetAllocatedBytesForCurrentThread").CreateDelegate(typeof(Func<long>));

    public static void RunUntil(Func<bool> condition, Action runFrame)
    {
        var stopwatch = System.Diagnostics.Stopwatch.StartNew();
        for (runFrame(); !condition(); runFrame())
        {
            Assert(stopwatch.Elapsed.TotalSeconds < 60, "the condition is true within 60 s");
            System.Threading.Thread.Sleep(1);
        }
    }
}
