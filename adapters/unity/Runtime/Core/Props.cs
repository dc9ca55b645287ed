using System.Collections;
using System.Collections.Generic;
using System.Globalization;

namespace GoalieSdk
{
    /// <summary>
    /// An action's props or a session's context, such as <c>new Props { ["location"] = "lab", ["keys"] = 2 }</c>.
    /// Logging copies them, so one instance can be reused for every call.
    /// </summary>
    public sealed class Props : IEnumerable<KeyValuePair<string, PropValue>>
    {
        internal readonly List<KeyValuePair<string, PropValue>> Items = new();

        public PropValue this[string name]
        {
            set
            {
                var item = new KeyValuePair<string, PropValue>(name, value);
                int index = 0;
                while (index < Items.Count && Items[index].Key != name) index++;
                if (index < Items.Count) Items[index] = item;
                else Items.Add(item);
            }
        }

        public void Add(string name, PropValue value) => this[name] = value;

        public void Clear() => Items.Clear();

        public IEnumerator<KeyValuePair<string, PropValue>> GetEnumerator() => Items.GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
    }

    internal enum PropKind { String, Integer, Single, Double, Boolean }

    /// <summary>A string, a number or a boolean. A null string means that the prop is absent.</summary>
    public readonly struct PropValue
    {
        internal readonly PropKind Kind;
        internal readonly string StringValue;
        internal readonly double FloatValue;
        internal readonly long IntegerValue;

        PropValue(PropKind kind, string stringValue = null, long integerValue = 0, double floatValue = 0) =>
            (Kind, StringValue, IntegerValue, FloatValue) = (kind, stringValue, integerValue, floatValue);

        public static implicit operator PropValue(string value) => new(PropKind.String, value);
        public static implicit operator PropValue(char value) => value.ToString();
        public static implicit operator PropValue(long value) => new(PropKind.Integer, integerValue: value);
        public static implicit operator PropValue(float value) => new(PropKind.Single, floatValue: value);
        public static implicit operator PropValue(double value) => new(PropKind.Double, floatValue: value);
        public static implicit operator PropValue(bool value) => new(PropKind.Boolean, value ? "true" : "false");

        /// <summary>Formats the value in the invariant culture: 0.1f is "0.1".</summary>
        public override string ToString() => Kind switch
        {
            PropKind.Integer => IntegerValue.ToString(CultureInfo.InvariantCulture),
            PropKind.Single => ((float)FloatValue).ToString("R", CultureInfo.InvariantCulture),
            PropKind.Double => FloatValue.ToString("R", CultureInfo.InvariantCulture),
            _ => StringValue ?? "",
        };
    }
}
