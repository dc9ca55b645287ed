using System.Collections.Generic;

namespace GoalieSdk
{
    /// <summary>One message from the server. A field that is absent or of another type reads as null.</summary>
    internal readonly struct Reply
    {
        readonly Dictionary<string, object> fields;

        public Reply(object json) => fields = json as Dictionary<string, object>;

        public string Type => GetString("type");

        public long? Seq => (long?)GetNumber("seq");

        /// <summary>Whether this is the refusal of a <c>start</c> because the connection's token has expired.</summary>
        public bool IsTokenExpiry => GetString("code") == "unauthorized" && GetBoolean("retry");

        public object this[string name] => fields != null && fields.TryGetValue(name, out object value) ? value : null;

        /// <summary>Formats an <c>error</c> or a <c>notice</c> for the log.</summary>
        public string FormatError() => $"{GetString("message")} ({GetString("code")})";

        public string GetString(string name) => this[name] as string;

        public double? GetNumber(string name) => this[name] as double?;

        public bool GetBoolean(string name) => this[name] is true;

        public Arm? GetArm() => ParseArm(GetString("arm"));

        public static Arm? ParseArm(string name) => name switch
        {
            "treatment" => Arm.Treatment,
            "control" => Arm.Control,
            _ => null,
        };

        public List<string> GetStrings(string name) => (this[name] as List<object>)?.ConvertAll(item => item as string);

        public Dictionary<string, double> GetNumberMap(string name)
        {
            if (this[name] is not Dictionary<string, object> values) return null;
            var numbers = new Dictionary<string, double>(values.Count);
            foreach (var value in values) numbers[value.Key] = value.Value as double? ?? 0;
            return numbers;
        }
    }
}
