using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using GoalieSdk;
using UnityEngine;
using static Program;

/// <summary>The component with the feature model of tests/support/local_models.py, and the importer.</summary>
static class ModelSceneTests
{
    static readonly List<string> callbacks = new();

    public static void PrintImports(string directory)
    {
        string[] paths = Directory.GetFiles(directory).OrderBy(path => path, StringComparer.Ordinal).ToArray();
        string[] importedNames = paths.Where(path => FakeEditor.ImportAsset(path) is GoalieModel).Select(Path.GetFileName).ToArray();
        ScriptedGame.PrintFields(("imported", importedNames), ("log", FakeEngine.Log));
    }

    public static void Run(string modelPath, string url, string dataDirectory)
    {
        var model = (GoalieModel)FakeEditor.ImportAsset(modelPath);
        FakeEngine.PersistentDataPath = dataDirectory;
        byte[] savedState = PlayAndSave(model);
        Assert(!Directory.Exists(dataDirectory), "nothing is stored without a URL");
        RestoreAndAbandon(model, savedState);
        PlayInControlArm(model);
        Assert(FakeEngine.Log.Count == 0, "nothing is logged");
        PlayWithBadModel();
        PlayWithUrl(model, url);
    }

    static GoalieBehaviour EnterPlayMode(GoalieModel model)
    {
        FakeEngine.EnterPlayMode();
        callbacks.Clear();
        var goalie = new GameObject("Scene").AddComponent<GoalieBehaviour>();
        goalie.model = model;
        goalie.onCommitted.AddListener(goal => callbacks.Add($"+{goal}"));
        goalie.onReleased.AddListener(goal => callbacks.Add($"-{goal}"));
        goalie.onStruggle.AddListener(isStruggling => callbacks.Add($"struggle {isStruggling}"));
        return goalie;
    }

    static void PlayActions(GoalieBehaviour goalie)
    {
        for (int i = 0; i < 20; i++) goalie.Action("go_cave");
        FakeEngine.RunFrame();
    }

    static byte[] PlayAndSave(GoalieModel model)
    {
        GoalieBehaviour goalie = EnterPlayMode(model);
        (goalie.queueOnDisk, goalie.details, goalie.Context) = (true, true, new Props { ["danger"] = 50 });
        Prediction last = default;
        goalie.Session.OnPrediction += prediction => last = prediction;
        PlayActions(goalie);
        Assert(callbacks.OrderBy(name => name.Length).SequenceEqual(new[] { "+cave", "struggle True" }), "the model answers in the same frame");
        Assert(goalie.Struggling && last.QuitRisk > 0.9 && last.LikelyGoals[0] == "cave", "the context and details apply");
        Assert(goalie.Client == null && goalie.LocalRuntime.Error == null, "there is a runtime and no client");
        byte[] savedState = goalie.Save();
        FakeEngine.Quit();
        return savedState;
    }

    static void RestoreAndAbandon(GoalieModel model, byte[] savedState)
    {
        GoalieBehaviour goalie = EnterPlayMode(model);
        Assert(goalie.Restore(savedState) == RestoreResult.Exact, "the state is restored");
        FakeEngine.RunFrame();
        goalie.Restore(savedState);
        FakeEngine.RunFrame();
        goalie.Abandoned("cave");
        FakeEngine.RunFrame();
        goalie.End(finished: true);
        FakeEngine.RunFrame();
        string[] expected = { "+cave", "struggle True", "-cave", "struggle False" };
        Assert(callbacks.SequenceEqual(expected.Concat(expected)), $"each restore shows the saved hint, got {string.Join(", ", callbacks)}");
        FakeEngine.Quit();
    }

    static void PlayInControlArm(GoalieModel model)
    {
        GoalieBehaviour goalie = EnterPlayMode(model);
        goalie.holdout = 1;
        PlayActions(goalie);
        Assert(goalie.Session.Arm == Arm.Control && callbacks.Count == 0, "a control player gets no callbacks");
        goalie.End();
        goalie.AssignedArm = Arm.Treatment;
        PlayActions(goalie);
        Assert(goalie.Intent == "cave", "the game's arm overrides the holdout");
        FakeEngine.Quit();
    }

    static void PlayWithBadModel()
    {
        PlayActions(EnterPlayMode(GoalieModel.Create(new byte[] { 1, 2, 3 })));
        Assert(FakeEngine.Log.Single().Contains("is damaged") && callbacks.Count == 0, "a bad model gives one error and no callbacks");
        FakeEngine.Log.Clear();
        FakeEngine.Quit();
    }

    static void PlayWithUrl(GoalieModel model, string url)
    {
        GoalieBehaviour goalie = EnterPlayMode(model);
        (goalie.url, goalie.queueOnDisk) = (url, true);
        goalie.Action("go_cave");
        goalie.Action("go_lab");
        string sessionId = goalie.Session.Id;
        goalie.End();
        string[] GetQueueFiles() => Directory.GetFiles(FakeEngine.PersistentDataPath, "*.goaliequeue", SearchOption.AllDirectories);
        Assert(GetQueueFiles().Length == 1, "the events are on disk");
        RunUntil(() => !goalie.LocalRuntime.HasPending, FakeEngine.RunFrame);
        Assert(GetQueueFiles().Length == 0 && FakeEngine.Log.Count == 0, "the uploaded file is deleted");
        FakeEngine.Quit();
        ScriptedGame.PrintFields(("session", sessionId));
    }
}
