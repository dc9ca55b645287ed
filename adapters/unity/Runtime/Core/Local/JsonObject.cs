using System;
using System.Collections.Generic;

namespace GoalieSdk.Local
{
    /// <summary>A JSON object from a file. An absent field reads as null, and one of the wrong type throws <see cref="FormatException"/>.</summary>
    internal sealed class JsonObject
    {
        readonly Dictionary<string, object> fields;

        JsonObject(Dictionary<string, object> fields) => this.fields = fields ?? new Dictionary<string, object>();

        /// <summary>The field names, in the order of the text.</summary>
        public IEnumerable<string> Names => fields.Keys;

        public object this[string name] => fields.TryGetValue(name, out object value) ? value : null;

        public static JsonObject Parse(string json)
        {
            new JsonReader($"[{json}]").TryReadItem(out object value);
            return new JsonObject(Cast<Dictionary<string, object>>(value, "the top level"));
        }

        public string GetString(string name) => GetOptional<string>(name);

        public double? GetNumber(string name) => GetOptional<double?>(name);

        /// <summary>Returns an empty object if the field is absent.</summary>
        public JsonObject GetObject(string name) => new(GetOptional<Dictionary<string, object>>(name));

        public T[] GetList<T>(string name) => GetOptional<List<object>>(name)?.ConvertAll(item => Cast<T>(item, $"an item of `{name}`")).ToArray();

        T GetOptional<T>(string name) => this[name] is object value ? Cast<T>(value, $"`{name}`") : default;

        static T Cast<T>(object value, string description) => value is T typed ? typed : throw new FormatException($"{description} has the wrong type");
    }
}
