using System;
using System.Collections.Generic;
using System.Linq;

namespace GoalieSdk.Local.Pipeline
{
    /// <summary>The fields of a model's <c>goalie</c> metadata entry that inference reads; see docs/model-file.md.</summary>
    internal sealed class ModelInfo
    {
        const int MaxFormat = 2;

        public readonly string[] Actions, Goals, NumericProps;

        /// <summary>The values of each categorical prop, in column order.</summary>
        public readonly (string Name, string[] Values)[] Props;

        public readonly Rules Rules;
        public readonly IntentPolicy IntentPolicy;

        /// <summary>Null if the model reports no struggle.</summary>
        public readonly StrugglePolicy StrugglePolicy;

        public readonly double? LikelyGoalsThreshold;

        /// <exception cref="ModelException">The format is newer, or the model is a planning network.</exception>
        /// <exception cref="FormatException">The JSON is invalid, or a field has the wrong type.</exception>
        public ModelInfo(string json)
        {
            JsonObject info = JsonObject.Parse(json);
            double format = info.GetNumber("format") ?? throw new FormatException("`format` is missing");
            if (format > MaxFormat) throw new ModelException($"has format {format}, but this package reads formats 1 to {MaxFormat}. Update the package");
            if (!string.IsNullOrEmpty(info.GetString("domain"))) throw new ModelException("is a planning network, which only `goalie serve` can run");

            JsonObject vocabulary = info.GetObject("vocabulary"), props = vocabulary.GetObject("props");
            Actions = vocabulary.GetList<string>("actions") ?? Array.Empty<string>();
            Goals = vocabulary.GetList<string>("goals") ?? Array.Empty<string>();
            NumericProps = vocabulary.GetList<string>("numeric") ?? Array.Empty<string>();
            Props = props.Names.Select(name => (name, props.GetList<string>(name) ?? Array.Empty<string>())).ToArray();
            if (Goals.Length == 0 || Goals.Distinct().Count() < Goals.Length) throw new FormatException("`vocabulary.goals` is empty or has a duplicate name");
            Rules = new Rules(vocabulary.GetObject("rules"));
            IntentPolicy = new IntentPolicy(info.GetObject("policy"), Goals);
            if (info["struggle_policy"] != null) StrugglePolicy = new StrugglePolicy(info.GetObject("struggle_policy"));
            LikelyGoalsThreshold = info.GetNumber("likely_goals_threshold");
        }
    }

    /// <summary>The renames, bins and ignored actions that apply before the vocabulary lookup.</summary>
    internal sealed class Rules
    {
        readonly Dictionary<(string Column, string Name), string> renames = new();
        readonly Dictionary<string, double[]> binEdges = new();
        readonly HashSet<string> ignoredActions;

        public Rules(JsonObject rules)
        {
            JsonObject renamesByColumn = rules.GetObject("renames"), bins = rules.GetObject("bins");
            foreach (string column in renamesByColumn.Names)
            {
                JsonObject columnRenames = renamesByColumn.GetObject(column);
                foreach (string name in columnRenames.Names) renames[(column, name)] = columnRenames.GetString(name) ?? name;
            }
            foreach (string prop in bins.Names)
            {
                if (bins.GetList<double>(prop) is { Length: > 0 } edges) binEdges[prop] = edges;
            }
            ignoredActions = new HashSet<string>(rules.GetList<string>("ignore") ?? Array.Empty<string>());
        }

        public string Rename(string column, string name) => renames.TryGetValue((column, name), out string newName) ? newName : name;

        public string RenameGoal(string goal) => Rename("goal", goal);

        public bool IsIgnored(string action) => ignoredActions.Contains(action) || ignoredActions.Contains(Rename("action", action));

        /// <summary>Normalizes, renames and bins a prop value that is not absent.</summary>
        public string TransformProp(string prop, PropValue value)
        {
            string text = Rename(prop, PropText.Normalize(value));
            if (!binEdges.TryGetValue(prop, out double[] edges)) return text;
            double number = PropText.ParsePythonFloat(text);
            if (double.IsNaN(number)) return text;
            int index = edges.Count(edge => edge <= number);
            if (index == 0) return $"<{PropText.Normalize(edges[0])}";
            string lowerEdge = PropText.Normalize(edges[index - 1]);
            return index == edges.Length ? $">={lowerEdge}" : $"{lowerEdge}..{PropText.Normalize(edges[index])}";
        }
    }
}
