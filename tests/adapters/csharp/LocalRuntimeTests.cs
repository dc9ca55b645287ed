using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading;
using GoalieSdk;
using static Program;

/// <summary>What the conformance vectors cannot express. The model is the feature model of tests/support/local_models.py.</summary>
static class LocalRuntimeTests
{
    static readonly List<string> log = new();
    static byte[] modelBytes;

    public static void Run(string modelPath)
    {
        modelBytes = File.ReadAllBytes(modelPath);
        Action[] tests =
        {
            TestActionAllocatesNothing, TestSingleAndLongPropsEqualTheirText, TestInvalidEventUsesUpItsSeq, TestCallbackMayLogAndClose,
            TestFullCallbackQueueKeepsLatestIntent, TestThreadsDoNotAffectEachOther, TestRepeatedStartReturnsOpenSession,
            TestDamagedSaveIsDetected, TestRestoreIntoOpenSessionRewindsIt, TestSaveWithoutModelKeepsAchievedGoals, TestNoUrlOpensNoSocketOrFile,
        };
        foreach (Action test in tests)
        {
            log.Clear();
            test();
        }
        ScriptedGame.PrintFields(("passed", tests.Length));
    }

    static LocalRuntime CreateRuntime(LocalOptions options = null)
    {
        options ??= new LocalOptions();
        options.Log = (severity, message) => log.Add($"{severity}: {message}");
        return new LocalRuntime(modelBytes, options);
    }

    static double GetConfidence(LocalRuntime runtime, GoalieSession session, Props props = null)
    {
        runtime.Update();
        double confidence = double.NaN;
        session.OnPrediction += prediction => confidence = prediction.Confidence;
        session.Action("look", props);
        runtime.Update();
        return confidence;
    }

    static void RepeatAction(GoalieSession session, string action, int count)
    {
        for (int i = 0; i < count; i++) session.Action(action);
    }

    static void TestActionAllocatesNothing()
    {
        LocalRuntime runtime = CreateRuntime();
        GoalieSession session = runtime.Start(candidates: new[] { "cave", "lab" }, context: new Props { ["level"] = 0.1f });
        var (props, predictionCount, allocatedBytes) = (new Props(), 0, 0L);
        session.OnPrediction += _ => predictionCount++;
        for (int round = 0; round < 2; round++) // the first round fills the caches
        {
            long startBytes = GetAllocatedBytes();
            for (int i = 0; i < 100; i++)
            {
                (props["location"], props["hp"], props["danger"]) = ("beach", i % 3, round + i / 7.0);
                session.Action("go_cave", props, t: i);
                runtime.Update();
            }
            allocatedBytes = GetAllocatedBytes() - startBytes;
        }
        Assert(predictionCount == 200 && allocatedBytes == 0, $"actions allocate nothing, got {allocatedBytes} bytes");
    }

    static void TestSingleAndLongPropsEqualTheirText()
    {
        LocalRuntime runtime = CreateRuntime();
        double Predict(PropValue level) => GetConfidence(runtime, runtime.Start(), new Props { ["level"] = level });
        Assert(Predict(0.1f) == Predict("0.1") && Predict(0.1f) != Predict("unseen"), "0.1f is 0.1");
        const long LargeInteger = (1L << 53) + 1;
        byte[] savedState = runtime.Start(context: new Props { ["level"] = LargeInteger }).Save();
        Assert(Predict(LargeInteger) != Predict("unseen") && GetConfidence(runtime, runtime.Start(savedState: savedState)) == Predict(LargeInteger), "a long is exact");
    }

    static void TestInvalidEventUsesUpItsSeq()
    {
        LocalRuntime runtime = CreateRuntime();
        GoalieSession session = runtime.Start();
        var seqs = new List<long>();
        session.OnPrediction += prediction => seqs.Add(prediction.Seq);
        session.Action(null);
        session.Action("look", t: double.NaN);
        session.Action("look", new Props { ["hp"] = double.PositiveInfinity });
        session.Candidates(new[] { "cave", null });
        session.Action("look");
        runtime.Start(session: "").Action("look");
        runtime.Close();
        Assert(seqs.SequenceEqual(new[] { 4L }) && log.Count == 5, "each invalid call is logged and skipped");
    }

    static void TestCallbackMayLogAndClose()
    {
        LocalRuntime runtime = CreateRuntime();
        GoalieSession session = runtime.Start();
        int predictionCount = 0;
        session.OnPrediction += _ => session.Action("look");
        session.OnPrediction += _ => throw new InvalidOperationException("a game's bug");
        session.OnPrediction += _ => predictionCount++;
        session.Action("look");
        Assert(predictionCount == 0 && runtime.HasPending, "callbacks wait for Update");
        runtime.Update();
        Assert(predictionCount == 1 && log.Single().Contains("a game's bug"), "an update raises only the earlier callbacks");
        session.OnPrediction += _ => runtime.Close();
        runtime.Update();
        runtime.Close();
        Assert(predictionCount == 3, "Close raises the earlier callbacks, and later events are ignored");
    }

    static void TestFullCallbackQueueKeepsLatestIntent()
    {
        LocalRuntime runtime = CreateRuntime(new LocalOptions { MaxTotalHistory = 3 });
        GoalieSession session = runtime.Start();
        int predictionCount = 0;
        session.OnPrediction += _ => predictionCount++;
        RepeatAction(session, "go_lab", 30);
        runtime.Update();
        Assert(predictionCount == 3 && session.Intent == "lab" && log.Count == 1, "only old predictions are dropped, with one warning");
    }

    static void TestThreadsDoNotAffectEachOther()
    {
        LocalRuntime runtime = CreateRuntime();
        string[] actions = { "go_cave", "go_lab", "go_tower" };
        GoalieSession[] sessions = Array.ConvertAll(actions, _ => runtime.Start());
        Thread[] threads = actions.Select((action, index) => new Thread(() => RepeatAction(sessions[index], action, 2000))).ToArray();
        Array.ForEach(threads, thread => thread.Start());
        RunUntil(() => threads.All(thread => !thread.IsAlive), runtime.Update);
        foreach (var (action, session) in actions.Zip(sessions, ValueTuple.Create))
        {
            GoalieSession alone = runtime.Start();
            RepeatAction(alone, action, 2000);
            Assert(GetConfidence(runtime, session) == GetConfidence(runtime, alone), "a session answers as it does alone");
        }
    }

    static void TestRepeatedStartReturnsOpenSession()
    {
        LocalRuntime runtime = CreateRuntime();
        GoalieSession session = runtime.Start("s", player: "ann");
        Prediction last = default;
        session.OnPrediction += prediction => last = prediction;
        Assert(runtime.Start("s", details: true) == session && runtime.Start("s", player: "bob") != session && log.Count == 1, "only its player may repeat it");
        session.Action("look");
        session.End();
        runtime.Update();
        Assert(last.LikelyGoals != null && runtime.Start("s") != session, "the flags are updated, and an ended id is free");
    }

    static void TestDamagedSaveIsDetected()
    {
        LocalRuntime runtime = CreateRuntime();
        GoalieSession session = runtime.Start(achieved: new[] { "lab" });
        session.Achieved("tower");
        RepeatAction(session, "go_cave", 3);
        byte[] savedState = session.Save();
        var expectedConfidences = new Dictionary<RestoreResult?, double>
        {
            [RestoreResult.FromAchievedGoals] = GetConfidence(runtime, runtime.Start(achieved: new[] { "lab", "tower" })),
            [RestoreResult.Failed] = GetConfidence(runtime, runtime.Start(achieved: new[] { "cave" })),
        };
        var results = new HashSet<RestoreResult?>();
        for (int offset = 0; offset < savedState.Length; offset++)
        {
            byte[] flipped = (byte[])savedState.Clone();
            flipped[offset] ^= (byte)(1 << (offset % 8));
            foreach (byte[] damaged in new[] { flipped, savedState.Take(offset).ToArray() })
            {
                GoalieSession restored = runtime.Start(achieved: new[] { "cave" }, savedState: damaged);
                results.Add(restored.Restored);
                Assert(GetConfidence(runtime, restored) == expectedConfidences[restored.Restored], $"damage at byte {offset} is detected");
            }
        }
        Assert(results.Count == 2 && log.Count == 2 * savedState.Length, "both records are checked, and each failure is logged");
    }

    static void TestRestoreIntoOpenSessionRewindsIt()
    {
        LocalRuntime runtime = CreateRuntime();
        GoalieSession session = runtime.Start("s");
        RepeatAction(session, "go_cave", 20);
        byte[] savedState = session.Save();
        session.Achieved("cave");
        RepeatAction(session, "go_lab", 20);
        runtime.Update();
        Assert(session.Intent == "lab" && runtime.Start("s", savedState: savedState) == session, "the session stays open");
        Assert(GetConfidence(runtime, session) == GetConfidence(runtime, runtime.Start(savedState: savedState)) && session.Intent == "cave", "it has the saved state");
    }

    static void TestSaveWithoutModelKeepsAchievedGoals()
    {
        GoalieSession session = new LocalRuntime(null, new LocalOptions { Log = null }).Start();
        session.Achieved("lab");
        LocalRuntime runtime = CreateRuntime();
        GoalieSession restored = runtime.Start(savedState: session.Save());
        Assert(GetConfidence(runtime, restored) == GetConfidence(runtime, runtime.Start(achieved: new[] { "lab" })), "the goals survive a bad model");
    }

    static void TestNoUrlOpensNoSocketOrFile()
    {
        var (directory, connectionCount) = (Path.Combine(Environment.CurrentDirectory, "unused-queue"), 0);
        LocalRuntime runtime = CreateRuntime(new LocalOptions { QueueDirectory = directory, Connect = _ => { connectionCount++; return null; } });
        GetConfidence(runtime, runtime.Start());
        Assert(runtime.Close() && connectionCount == 0 && !Directory.Exists(directory) && log.Count == 0, "nothing is stored or sent");
    }
}
