// Fakes of the parts of Unity's scripting API that the package and the example use, with
// enough behaviour for FakeEngine.cs to run them. They are written from the API's documentation.
using System;
using System.Collections.Generic;

namespace UnityEngine
{
    public class Object
    {
        internal bool isDestroyed;

        public static void DontDestroyOnLoad(Object target) => ((GameObject)target).survivesScenes = true;
        public static void Destroy(Object obj) => FakeEngine.Destroy((GameObject)obj);
        public static bool operator ==(Object x, Object y) => ReferenceEquals(NullIfDestroyed(x), NullIfDestroyed(y));
        public static bool operator !=(Object x, Object y) => !(x == y);
        public override bool Equals(object other) => this == other as Object;
        public override int GetHashCode() => base.GetHashCode();
        static Object NullIfDestroyed(Object x) => x is { isDestroyed: false } ? x : null;
    }

    public sealed class GameObject : Object
    {
        internal bool survivesScenes;

        public GameObject(string name) => FakeEngine.Objects.Add(this);
        public T AddComponent<T>() where T : Component => FakeEngine.AddScript<T>(this);
    }

    public class Component : Object
    {
        public GameObject gameObject { get; internal set; }
        public T GetComponent<T>() => (T)(object)FakeEngine.Scripts.Find(script => script is T && script.gameObject == gameObject);
    }

    public class MonoBehaviour : Component { }

    public class ScriptableObject : Object
    {
        public static T CreateInstance<T>() where T : ScriptableObject => Activator.CreateInstance<T>();
    }

    public static class Resources
    {
        public static T Load<T>(string path) where T : Object => FakeEngine.Resources.TryGetValue(path, out Object asset) ? asset as T : null;
    }

    public static class Application
    {
        public static string persistentDataPath => FakeEngine.PersistentDataPath;
        public static bool runInBackground { get; set; }
    }

    public static class Time
    {
        public static double timeAsDouble => FakeEngine.IsMainThread ? FakeEngine.Time : throw new InvalidOperationException("not the main thread");
        public static float deltaTime => FakeEngine.FrameS;
    }

    public static class Debug
    {
        public static void Log(object message) { }
        public static void LogWarning(object message) => FakeEngine.Log.Add(message.ToString());
        public static void LogError(object message) => FakeEngine.Log.Add(message.ToString());
        public static void LogException(Exception exception, Object context) => FakeEngine.Log.Add(exception.Message);
    }

    public static class Screen
    {
        public static int width => 1280;
        public static int height => 720;
    }

    public struct Vector2
    {
        public float x, y;

        public Vector2(float x, float y) => (this.x, this.y) = (x, y);
        public static bool operator ==(Vector2 a, Vector2 b) => (a.x, a.y) == (b.x, b.y);
        public static bool operator !=(Vector2 a, Vector2 b) => !(a == b);
        public override bool Equals(object other) => other is Vector2 vector && this == vector;
        public override int GetHashCode() => (x, y).GetHashCode();

        public static Vector2 MoveTowards(Vector2 current, Vector2 target, float maxDistanceDelta)
        {
            float dx = target.x - current.x, dy = target.y - current.y;
            float fraction = maxDistanceDelta / (float)Math.Sqrt(dx * dx + dy * dy);
            return fraction >= 1 ? target : new Vector2(current.x + fraction * dx, current.y + fraction * dy);
        }
    }

    public struct Rect
    {
        readonly float x, y, width, height;

        public Rect(float x, float y, float width, float height) => (this.x, this.y, this.width, this.height) = (x, y, width, height);
        public Vector2 center => new(x + width / 2, y + height / 2);
        public bool Contains(Vector2 point) => point.x >= x && point.x < x + width && point.y >= y && point.y < y + height;
    }

    public static class GUI
    {
        public static bool enabled { get; set; } = true;
        public static void Label(Rect position, string text) => FakeEngine.Labels.Add(text);
        public static void Box(Rect position, string text) => FakeEngine.Labels.Add(text);

        public static bool Button(Rect position, string text)
        {
            if (!enabled) return false;
            FakeEngine.Buttons[text] = position;
            if (FakeEngine.GuiClickPosition is not Vector2 click || !position.Contains(click)) return false;
            FakeEngine.GuiClickPosition = null;
            return true;
        }
    }

    public enum RuntimeInitializeLoadType { SubsystemRegistration }

    public class RuntimeInitializeOnLoadMethodAttribute : Attribute
    {
        public RuntimeInitializeOnLoadMethodAttribute(RuntimeInitializeLoadType loadType) { }
    }

    public sealed class AddComponentMenu : Attribute
    {
        public AddComponentMenu(string menuName) { }
    }

    public class DefaultExecutionOrder : Attribute
    {
        public DefaultExecutionOrder(int order) { }
    }

    public sealed class RequireComponent : Attribute
    {
        public RequireComponent(Type requiredComponent) { }
    }

    public sealed class SerializeField : Attribute { }

    public sealed class HideInInspector : Attribute { }

    public sealed class PreferBinarySerialization : Attribute { }

    public class TooltipAttribute : Attribute
    {
        public TooltipAttribute(string tooltip) { }
    }
}

namespace UnityEngine.Events
{
    public delegate void UnityAction<T0>(T0 arg0);
    public delegate void UnityAction<T0, T1>(T0 arg0, T1 arg1);

    public class UnityEvent<T0>
    {
        readonly List<UnityAction<T0>> listeners = new();

        public void AddListener(UnityAction<T0> call) => listeners.Add(call);
        public void Invoke(T0 arg0) => listeners.ForEach(call => call(arg0));
    }

    public class UnityEvent<T0, T1>
    {
        readonly List<UnityAction<T0, T1>> listeners = new();

        public void AddListener(UnityAction<T0, T1> call) => listeners.Add(call);
        public void Invoke(T0 arg0, T1 arg1) => listeners.ForEach(call => call(arg0, arg1));
    }
}

#if ENABLE_INPUT_SYSTEM
namespace UnityEngine.InputSystem
{
    public class Pointer
    {
        public static Pointer current { get; } = new();
        public Controls.ButtonControl press { get; } = new();
        public Controls.Vector2Control position { get; } = new();
    }
}

namespace UnityEngine.InputSystem.Controls
{
    public class ButtonControl
    {
        public bool wasPressedThisFrame => FakeEngine.ClickPosition.HasValue;
    }

    public class Vector2Control
    {
        public Vector2 ReadValue() => FakeEngine.ClickPosition ?? default;
    }
}
#endif
