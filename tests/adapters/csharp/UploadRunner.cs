using System;
using System.Collections.Generic;
using System.IO;
using GoalieSdk;

/// <summary>
/// A game with a model and a URL. The first line of input has the options. Each later one has <c>game</c> calls,
/// and optionally <c>wait</c>: "idle" until nothing is pending, "close", or a number of updates. It is answered by one report.
/// </summary>
static class UploadRunner
{
    public static void Run(string modelPath)
    {
        var (sessions, callbacks, log) = (new Dictionary<string, GoalieSession>(), new List<object>(), new List<object>());
        Reply settings = ScriptedGame.ParseJson(Console.ReadLine());
        var options = new LocalOptions { Url = settings.GetString("url"), QueueDirectory = settings.GetString("queue"), Holdout = settings.GetNumber("holdout") };
        options.MaxQueueBytes = (long?)settings.GetNumber("max_queue_bytes") ?? options.MaxQueueBytes;
        options.Log = (severity, message) => log.AddRange(severity == Severity.Info ? new object[0] : new object[] { message });
        using var runtime = new LocalRuntime(File.ReadAllBytes(modelPath), options);
        while (Console.ReadLine() is string line)
        {
            Reply step = ScriptedGame.ParseJson(line);
            foreach (Reply call in ScriptedGame.GetObjects(step["game"]))
            {
                string id = call.GetString("session");
                if (call.Type != "start") ScriptedGame.LogEvent(sessions[id], call);
                else ScriptedGame.RecordCallbacks(sessions[id] = runtime.Start(id, call.GetString("player"), record: call["record"] is not false), callbacks);
            }
            double remainingUpdates = step.GetNumber("wait") ?? 1;
            Program.RunUntil(() => step.GetString("wait") == "idle" ? !runtime.HasPending : --remainingUpdates <= 0, runtime.Update);
            bool? isDelivered = step.GetString("wait") == "close" ? runtime.Close(timeoutS: 60) : null;
            ScriptedGame.PrintFields(("callbacks", callbacks), ("log", log), ("dropped", runtime.Dropped), ("delivered", isDelivered));
            callbacks.Clear();
            log.Clear();
        }
    }
}
