using System.Collections.Generic;
using System.IO;
using System.Linq;
using GoalieSdk;

/// <summary>Runs the local runtime's conformance vectors, and prints one report for each; see adapters/conformance/README.md.</summary>
sealed class VectorRunner
{
    readonly Dictionary<string, GoalieSession> sessions = new();
    readonly List<object> callbacks = new(), log = new();
    readonly Dictionary<string, string> arms = new();
    readonly List<string> restored = new();
    readonly string directory;
    readonly LocalOptions options;
    LocalRuntime runtime;

    VectorRunner(string directory, Reply vector)
    {
        this.directory = directory;
        options = new LocalOptions
        {
            Holdout = vector.GetNumber("holdout"),
            Experiment = vector.GetString("experiment"),
            Log = (severity, message) => log.AddRange(severity == Severity.Info ? new object[0] : new object[] { message }),
        };
        LoadModel(vector.GetString("model"));
    }

    public static void Run(string directory)
    {
        foreach (Reply vector in File.ReadLines(Path.Combine(directory, "vectors.jsonl")).Select(ScriptedGame.ParseJson))
        {
            var runner = new VectorRunner(directory, vector);
            foreach (Reply call in ScriptedGame.GetObjects(vector["game"])) runner.ApplyCall(call);
            runner.runtime.Close();
            ScriptedGame.PrintFields(("callbacks", runner.callbacks), ("arms", runner.arms), ("restored", runner.restored), ("log", runner.log));
        }
    }

    void LoadModel(string fileName) => runtime = new LocalRuntime(File.ReadAllBytes(Path.Combine(directory, fileName)), options);

    void ApplyCall(Reply call)
    {
        if (call.Type == "start") Start(call, savedState: null);
        else if (call.Type == "restore")
        {
            byte[] savedState = sessions[call.GetString("from")].Save();
            runtime.Close();
            LoadModel(call.GetString("model"));
            Start(call, savedState);
        }
        else ScriptedGame.LogEvent(sessions[call.GetString("session")], call);
    }

    void Start(Reply call, byte[] savedState)
    {
        GoalieSession session = runtime.Start(
            call.GetString("session"), call.GetString("player"), call.GetStrings("candidates"), call.GetBoolean("distribution"),
            context: call["context"] == null ? null : ScriptedGame.BuildProps(call["context"]), achieved: call.GetStrings("achieved"),
            details: call.GetBoolean("details"), arm: call.GetArm(), savedState: savedState);
        (sessions[session.Id], arms[session.Id]) = (session, session.Arm?.ToString().ToLowerInvariant());
        if (savedState != null)
        {
            restored.Add(session.Restored switch { RestoreResult.Exact => "exact", RestoreResult.FromAchievedGoals => "from_achieved_goals", _ => "failed" });
            runtime.Update(); // raises the restored intent and struggle, which the vectors do not list
        }
        ScriptedGame.RecordCallbacks(session, callbacks);
    }
}
