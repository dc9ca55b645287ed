using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using GoalieSdk;

/// <summary>Makes the calls in a transcript's "game" list, and records the client's callbacks and log.</summary>
sealed class ScriptedGame
{
    public readonly GoalieClient Client;
    readonly Dictionary<string, GoalieSession> sessions = new();
    readonly List<object> callbacks = new(), log = new();

    public ScriptedGame(Reply settings, ClientOptions options)
    {
        var tokens = new Queue<string>(GetStrings(settings["tokens"]) ?? new string[0]);
        options.Token = () => tokens.Count > 1 ? tokens.Dequeue() : tokens.FirstOrDefault();
        options.MaxHistory = (int?)settings.GetNumber("max_history") ?? options.MaxHistory;
        options.MaxTotalHistory = (int?)settings.GetNumber("max_total_history") ?? options.MaxTotalHistory;
        options.MaxUnanswered = (int?)settings.GetNumber("max_unanswered") ?? options.MaxUnanswered;
        options.Log = (severity, message) =>
        {
            if (severity != Severity.Info) log.Add(message);
        };
        Client = new GoalieClient(options);
    }

    public bool HasLogged => log.Count > 0;

    public static Reply ParseJson(string json)
    {
        new JsonReader($"[{json}]").TryReadItem(out object value);
        return new Reply(value);
    }

    public static IEnumerable<Reply> GetObjects(object list) => (list as List<object> ?? new()).Select(item => new Reply(item));

    public static void PrintFields(params (string, object)[] fields) => Console.WriteLine(ToJson(BuildObject(fields)));

    public static string ToJson(object value)
    {
        var json = new JsonWriter();
        WriteJson(json, value);
        return Encoding.UTF8.GetString(json.ToArray());
    }

    /// <summary>Prints the sessions' state, and the callbacks and log messages since the last report.</summary>
    public void PrintReport(params (string, object)[] extraFields)
    {
        var states = sessions.ToDictionary(pair => pair.Key, pair => BuildObject(
            ("arm", pair.Value.Arm?.ToString().ToLowerInvariant()), ("intent", pair.Value.Intent), ("struggling", pair.Value.Struggling)));
        PrintFields(extraFields.Append(("callbacks", callbacks)).Append(("log", log)).Append(("dropped", Client.Dropped)).Append(("sessions", states)).ToArray());
        callbacks.Clear();
        log.Clear();
    }

    public void ApplyCall(Reply call)
    {
        string id = call.GetString("session");
        if (call.Type == "start") Start(id, call);
        else LogEvent(sessions[id], call);
    }

    public static void LogEvent(GoalieSession session, Reply call)
    {
        double? t = call.GetString("t") == "NaN" ? double.NaN : call.GetNumber("t");
        switch (call.Type)
        {
            case "action": session.Action(call.GetString("action"), BuildProps(call["props"]), t, call.GetString("label"), GetStrings(call["args"])); break;
            case "achieved": session.Achieved(call.GetString("goal"), t); break;
            case "abandoned": session.Abandoned(call.GetString("goal"), t); break;
            case "candidates": session.Candidates(GetStrings(call["goals"])); break;
            case "end": session.End(call.GetBoolean("finished")); break;
            default: throw new ArgumentException(call.Type);
        }
    }

    void Start(string id, Reply call)
    {
        GoalieSession session = Client.Start(
            id, call.GetString("player"), GetStrings(call["candidates"]), call.GetBoolean("distribution"), call["record"] is not false, BuildWorld(call["world"]),
            BuildProps(call["context"]), GetStrings(call["achieved"]), call.GetBoolean("details"), call.GetArm());
        if (sessions.TryGetValue(id, out GoalieSession previous) && previous == session) return;
        sessions[id] = session;
        RecordCallbacks(session, callbacks);
    }

    public static void RecordCallbacks(GoalieSession session, List<object> callbacks)
    {
        string id = session.Id;
        session.OnPrediction += p => callbacks.Add(BuildObject(
            ("type", "prediction"), ("session", id), ("seq", p.Seq), ("goal", p.Goal), ("confidence", p.Confidence), ("distribution", p.Distribution),
            ("likely_goals", p.LikelyGoals), ("quit_risk", p.QuitRisk)));
        session.OnStruggle += s => callbacks.Add(BuildObject(
            ("type", "struggle"), ("session", id), ("seq", s.Seq), ("state", s.State.ToString().ToLowerInvariant())));
        session.OnIntent += i => callbacks.Add(BuildObject(
            ("type", "intent"), ("session", id), ("seq", i.Seq), ("goal", i.Goal), ("state", i.State.ToString().ToLowerInvariant()), ("forced", i.Forced)));
    }

    public static Props BuildProps(object json)
    {
        var props = new Props();
        foreach (var prop in json as Dictionary<string, object> ?? new())
            props[prop.Key] = prop.Value is double number ? number : prop.Value is bool flag ? flag : (PropValue)(string)prop.Value;
        return props;
    }

    static PlanningWorld BuildWorld(object json)
    {
        if (json is not Dictionary<string, object> fields) return null;
        var world = new PlanningWorld();
        foreach (var worldObject in (Dictionary<string, object>)fields["objects"]) world.Objects[worldObject.Key] = (string)worldObject.Value;
        foreach (var goal in (Dictionary<string, object>)fields["goals"]) world.Goals[goal.Key] = GetStrings(goal.Value);
        world.Facts.AddRange(GetStrings(fields["facts"]));
        return world;
    }

    public static string[] GetStrings(object list) => (list as List<object>)?.Cast<string>().ToArray();

    static Dictionary<string, object> BuildObject(params (string, object)[] fields) => fields.ToDictionary(f => f.Item1, f => f.Item2);

    static void WriteJson(JsonWriter json, object value)
    {
        switch (value)
        {
            case null: json.WriteRaw("null"); break;
            case bool flag: json.WriteRaw(flag ? "true" : "false"); break;
            case string text: json.WriteString(text); break;
            case IDictionary fields:
                json.WriteRaw("{");
                foreach (DictionaryEntry field in fields)
                {
                    json.WriteSeparator().WriteString((string)field.Key);
                    WriteJson(json.WriteRaw(":"), field.Value);
                }
                json.WriteRaw("}");
                break;
            case IEnumerable items:
                json.WriteRaw("[");
                foreach (object item in items) WriteJson(json.WriteSeparator(), item);
                json.WriteRaw("]");
                break;
            default: json.WriteNumber(Convert.ToDouble(value)); break;
        }
    }
}
