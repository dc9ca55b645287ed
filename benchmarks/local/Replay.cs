using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using GoalieSdk;

/// <summary>Usage: Replay.exe (vectors | time) DIRECTORY. The directory has one conformance vector; see benchmarks/local/__main__.py.</summary>
static class Replay
{
    const int PassCount = 3;

    static void Main(string[] args)
    {
        Console.SetOut(new StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true });
        if (args[0] == "vectors") VectorRunner.Run(args[1]);
        else PrintCost(args[1]);
    }

    /// <summary>Times whole passes, which update the runtime after every event. The first pass also compiles the code.</summary>
    static void PrintCost(string directory)
    {
        Reply vector = ScriptedGame.ParseJson(File.ReadAllText(Path.Combine(directory, "vectors.jsonl")));
        var runtime = new LocalRuntime(File.ReadAllBytes(Path.Combine(directory, vector.GetString("model"))));
        var getAllocatedBytes = (Func<long>)typeof(GC).GetMethod("GetAllocatedBytesForCurrentThread").CreateDelegate(typeof(Func<long>));
        var calls = ScriptedGame.GetObjects(vector["game"])
            .Select(call => (call, Action: call.GetString("action"), Props: ScriptedGame.BuildProps(call["props"]), Time: call.GetNumber("t")))
            .ToArray();
        var (passes, actionCount) = (new List<(double Microseconds, double Bytes)>(), calls.Count(call => call.Action != null));
        for (int pass = 0; pass < PassCount; pass++)
        {
            GoalieSession session = null;
            var (stopwatch, startBytes) = (Stopwatch.StartNew(), getAllocatedBytes());
            foreach (var (call, action, props, t) in calls)
            {
                if (action != null) session.Action(action, props, t);
                else if (call.Type != "start") ScriptedGame.LogEvent(session, call);
                else
                {
                    session?.End();
                    session = runtime.Start(
                        candidates: call.GetStrings("candidates"), context: ScriptedGame.BuildProps(call["context"]), achieved: call.GetStrings("achieved"));
                    session.OnPrediction += _ => { };
                }
                runtime.Update();
            }
            passes.Add((stopwatch.Elapsed.TotalMilliseconds * 1000 / actionCount, (double)(getAllocatedBytes() - startBytes) / actionCount));
        }
        ScriptedGame.PrintFields(("us_per_action", passes.Min(pass => pass.Microseconds)), ("bytes_per_action", passes.Last().Bytes));
    }
}
