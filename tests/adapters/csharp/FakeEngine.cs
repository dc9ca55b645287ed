using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Threading;
using UnityEngine;

/// <summary>Calls the scripts' event functions in Unity's documented order, with domain reload off.</summary>
static class FakeEngine
{
    public const float FrameS = 0.25f;
    const BindingFlags NonPublicMembers = BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;

    public static readonly List<GameObject> Objects = new();
    public static readonly List<Component> Scripts = new();
    public static readonly List<string> Log = new(), Labels = new();

    /// <summary>The enabled buttons of the last frame, by text.</summary>
    public static readonly Dictionary<string, Rect> Buttons = new();

    /// <summary>This frame's click in screen coordinates, whose y axis points up.</summary>
    public static Vector2? ClickPosition;

    /// <summary>The same click as an IMGUI event, until a button consumes it.</summary>
    public static Vector2? GuiClickPosition;

    public static readonly Dictionary<string, UnityEngine.Object> Resources = new();
    public static string PersistentDataPath = "";
    public static double Time;
    static readonly List<Component> unstartedScripts = new();
    static Thread mainThread;

    /// <summary>Unity's context runs work only between frames, so waiting for such work at quit would deadlock.</summary>
    sealed class MainThreadContext : SynchronizationContext
    {
        public override void Post(SendOrPostCallback work, object state) => Log.Add("work was posted to the main thread");
    }

    public static bool IsMainThread => Thread.CurrentThread == mainThread;

    public static void EnterPlayMode()
    {
        (mainThread, Time) = (Thread.CurrentThread, 0);
        SynchronizationContext.SetSynchronizationContext(new MainThreadContext());
        foreach (MethodInfo method in typeof(FakeEngine).Assembly.GetTypes().SelectMany(type => type.GetMethods(NonPublicMembers)))
        {
            if (method.IsDefined(typeof(RuntimeInitializeOnLoadMethodAttribute))) method.Invoke(null, null);
        }
    }

    public static T AddScript<T>(GameObject gameObject) where T : Component
    {
        var script = Activator.CreateInstance<T>();
        script.gameObject = gameObject;
        Scripts.Add(script);
        unstartedScripts.Add(script);
        SendMessages(new[] { script }, "Awake", "OnEnable");
        return script;
    }

    public static void RunFrame()
    {
        Time += FrameS;
        Labels.Clear();
        Buttons.Clear();
        Component[] starting = unstartedScripts.ToArray();
        unstartedScripts.Clear();
        SendMessages(starting, "Start");
        SendMessages(Scripts, "Update", "LateUpdate", "OnGUI", "OnGUI"); // the layout and repaint passes
        ClickPosition = GuiClickPosition = null;
    }

    /// <summary>Runs frames until the button is enabled, then one frame with a click on its center.</summary>
    public static void ClickButton(string text)
    {
        for (int frameCount = 0; frameCount == 0 || !Buttons.ContainsKey(text); frameCount++)
        {
            if (frameCount == 100) throw new InvalidOperationException($"No enabled button has the text '{text}'");
            RunFrame();
        }
        Vector2 center = Buttons[text].center;
        ClickPosition = new Vector2(center.x, Screen.height - center.y);
#if ENABLE_LEGACY_INPUT_MANAGER
        GuiClickPosition = center;
#endif
        RunFrame();
    }

    public static void Destroy(GameObject gameObject)
    {
        var scripts = Scripts.FindAll(script => script.gameObject == gameObject);
        SendMessages(scripts, "OnDisable", "OnDestroy");
        Scripts.RemoveAll(scripts.Contains);
        Objects.Remove(gameObject);
        scripts.ForEach(script => script.isDestroyed = true);
        gameObject.isDestroyed = true;
    }

    public static void UnloadScene() => Objects.FindAll(gameObject => !gameObject.survivesScenes).ForEach(Destroy);

    public static void Quit()
    {
        SendMessages(Scripts, "OnApplicationQuit");
        Objects.ToList().ForEach(Destroy);
    }

    static void SendMessages(IEnumerable<Component> scripts, params string[] messages)
    {
        foreach (string message in messages)
        {
            foreach (Component script in scripts.Where(script => !script.isDestroyed).ToArray())
                script.GetType().GetMethod(message, NonPublicMembers)?.Invoke(script, null);
        }
    }
}
