using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using GoalieSdk;
using GoalieSdk.Samples;
using UnityBridge;
using UnityEngine;
using static Program;

/// <summary>The Unity-facing scripts, on FakeEngine and against a real server.</summary>
static class SceneTests
{
    /// <summary>Runs two play modes, each with a scene change. The server has the test model.</summary>
    public static void RunSceneChanges(string url)
    {
        foreach (string player in new[] { "first", "second" })
        {
            FakeEngine.EnterPlayMode();
            var callbacks = new List<string>();
            GoalieBehaviour AddGoalie(string scene, string playerId)
            {
                var component = new GameObject(scene).AddComponent<GoalieBehaviour>();
                (component.url, component.player) = (url, playerId);
                component.onCommitted.AddListener(goal => callbacks.Add(FakeEngine.IsMainThread ? $"{scene} +{goal}" : "another thread"));
                component.onReleased.AddListener(goal => callbacks.Add($"{scene} -{goal}"));
                return component;
            }

            AddGoalie("failing", player).onPrediction.AddListener((_, _) => throw new Exception("listener error"));
            AddGoalie("partner", "partner");
            GoalieBehaviour goalie = AddGoalie("beach", player);
            GoalieSession session = goalie.Session;
            for (int i = 0; i < 6; i++) goalie.Action("go_cave");
            RunUntil(() => !goalie.Client.HasPending, FakeEngine.RunFrame);
            Assert(goalie.Intent == "cave" && FakeEngine.Log.Count(line => line == "listener error") == 6, "the intent arrives despite the listener's exception");
            FakeEngine.Log.Clear();

            FakeEngine.UnloadScene();
            goalie = AddGoalie("cave", player);
            Assert(goalie.Session == session && goalie.Intent == "cave", "the session outlives its scene");
            goalie.Achieved("cave");
            var worker = new Thread(() =>
            {
                for (int i = 0; i < 6; i++) session.Action("go_lab");
            });
            worker.Start();
            worker.Join();
            RunUntil(() => goalie.Intent == "lab", FakeEngine.RunFrame);
            goalie.End();
            FakeEngine.RunFrame();
            goalie.Action("final", new Props { ["location"] = "lab" });
            string lastSessionId = goalie.Session.Id;

            FakeEngine.Quit();
            goalie.Action("from OnDestroy");
            Assert(FakeEngine.Objects.Count == 0, "late logging leaves no object behind");
            ScriptedGame.PrintFields(("callbacks", callbacks), ("log", FakeEngine.Log), ("sessions", new[] { session.Id, lastSessionId }));
        }
    }

    /// <summary>Clicks through the package's sample, then runs the example's scene on autopilot.</summary>
    /// <param name="modelPath">The model to run inside the game; empty for none.</param>
    public static void RunSampleAndExample(string url, string modelPath)
    {
        GoalieModel model = modelPath == "" ? null : (GoalieModel)FakeEditor.ImportAsset(modelPath);
        FakeEngine.Resources["island"] = model;
        LoadScene<HintSample>(url, model);
        foreach (string button in new[] { "read (ruins)", "dig (beach)", "dive (lagoon)" })
        {
            for (int i = 0; i < 5; i++) FakeEngine.ClickButton(button);
        }
        PrintHint("Hint");
        LoadScene<IslandView>(url, model: null);
        foreach (string button in new[] { "village", "talk", "Start autopilot" }) FakeEngine.ClickButton(button);
        PrintHint("To ");
    }

    static void LoadScene<T>(string url, GoalieModel model) where T : Component
    {
        FakeEngine.EnterPlayMode();
        var sceneObject = new GameObject("Scene");
        var goalie = sceneObject.AddComponent<GoalieBehaviour>();
        (goalie.url, goalie.model) = (url, model);
        sceneObject.AddComponent<T>();
    }

    static void PrintHint(string prefix)
    {
        GoalieBehaviour goalie = FakeEngine.Scripts.OfType<GoalieBehaviour>().Single();
        GoalieClient client = goalie.Client;
        string FindHint() => FakeEngine.Labels.Find(text => text.StartsWith(prefix, StringComparison.Ordinal));
        RunUntil(() => FindHint() != null, () =>
        {
            if (client != null) RunUntil(() => !client.HasPending, client.Update);
            FakeEngine.RunFrame();
        });
        ScriptedGame.PrintFields(("session", goalie.Session.Id), ("hint", FindHint()), ("log", FakeEngine.Log));
        FakeEngine.Quit();
    }
}
