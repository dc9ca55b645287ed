using System;
using System.Collections.Concurrent;
using System.Threading;
using GoalieSdk;

/// <summary>
/// A game loop on a real socket. The first line of input holds the options. Each later one is a step
/// of {game, until: "acknowledged" or "logged", pause_s, close_s}, answered by a report.
/// </summary>
static class LiveRunner
{
    public static void Run(string url)
    {
        var game = new ScriptedGame(ScriptedGame.ParseJson(Console.ReadLine()), new ClientOptions { Url = url });
        GoalieClient client = game.Client;
        var lines = new BlockingCollection<string>();
        new Thread(() =>
        {
            while (Console.ReadLine() is string line) lines.Add(line);
            lines.CompleteAdding();
        }).Start();
        for (; !lines.IsCompleted; client.Update())
        {
            if (!lines.TryTake(out string line, 2)) continue;
            Reply step = ScriptedGame.ParseJson(line);
            foreach (Reply call in ScriptedGame.GetObjects(step["game"])) game.ApplyCall(call);
            if (step.GetString("until") == "acknowledged") Program.RunUntil(() => !client.HasPending, client.Update);
            if (step.GetString("until") == "logged") Program.RunUntil(() => game.HasLogged, client.Update);
            Thread.Sleep(TimeSpan.FromSeconds(step.GetNumber("pause_s") ?? 0));
            bool? delivered = step.GetNumber("close_s") is double timeout ? client.Close(timeout) : null;
            game.PrintReport(("delivered", delivered));
        }
        client.Close(0);
    }
}
