using System;
using System.Collections.Generic;

namespace GoalieSdk.Local.Pipeline
{
    /// <summary>Converts one event at a time to a model's <c>indices</c> and <c>values</c>; see docs/model-file.md.</summary>
    internal sealed class EventEncoder
    {
        const int Absent = 0, Unseen = 1, FirstName = 2;

        /// <summary>The last encoded event: its action, each categorical prop and its goal.</summary>
        public readonly float[] Indices;

        /// <summary>The last encoded event's numeric props, with NaN for a missing one.</summary>
        public readonly float[] Values;

        readonly Column actionColumn, goalColumn;
        readonly Dictionary<string, (int Index, Column Column)> propColumns = new();
        readonly Dictionary<string, int> numericIndices = new();

        public EventEncoder(ModelInfo info)
        {
            Rules rules = info.Rules;
            actionColumn = new Column(info.Actions, action => rules.Rename("action", action.StringValue));
            goalColumn = new Column(info.Goals, goal => rules.RenameGoal(goal.StringValue));
            foreach (var (name, values) in info.Props)
                propColumns.Add(name, (1 + propColumns.Count, new Column(values, value => rules.TransformProp(name, value))));
            for (int index = 0; index < info.NumericProps.Length; index++) numericIndices[info.NumericProps[index]] = index;
            (Indices, Values) = (new float[info.Props.Length + 2], new float[info.NumericProps.Length]);
        }

        public void EncodeAction(string action, Props props, Props context)
        {
            Clear();
            Indices[0] = actionColumn.GetIndex(action);
            EncodeProps(context);
            EncodeProps(props);
        }

        public void EncodeAchieved(string goal)
        {
            Clear();
            Indices[Indices.Length - 1] = goalColumn.GetIndex(goal);
        }

        public void EncodeAbandoned()
        {
            Clear();
            Indices[Indices.Length - 1] = Unseen;
        }

        /// <summary>Encodes the highest index of each column, to check that the graph accepts them.</summary>
        public void EncodeMaxIndices()
        {
            Clear();
            (Indices[0], Indices[Indices.Length - 1]) = (actionColumn.MaxIndex, goalColumn.MaxIndex);
            foreach (var (index, column) in propColumns.Values) Indices[index] = column.MaxIndex;
        }

        public void Clear()
        {
            for (int index = 0; index < Indices.Length; index++) Indices[index] = Absent;
            for (int index = 0; index < Values.Length; index++) Values[index] = float.NaN;
        }

        void EncodeProps(Props props)
        {
            if (props == null) return;
            foreach (KeyValuePair<string, PropValue> prop in props.Items)
            {
                if (PropText.IsAbsent(prop.Value)) continue;
                if (propColumns.TryGetValue(prop.Key, out var categorical)) Indices[categorical.Index] = categorical.Column.GetIndex(prop.Value);
                if (numericIndices.TryGetValue(prop.Key, out int index)) Values[index] = PropText.ParseQuantity(prop.Value);
            }
        }

        /// <summary>One column's vocabulary, with a bounded cache so that a repeated value is not normalized again.</summary>
        sealed class Column
        {
            const int MaxCachedAliases = 1000, MaxCachedChars = 256;

            readonly Dictionary<string, int> indices = new();
            readonly Dictionary<(int Kind, string Text, long Integer, double Float), int> cache = new();
            readonly Func<PropValue, string> normalize;

            public Column(string[] names, Func<PropValue, string> normalize)
            {
                (this.normalize, MaxIndex) = (normalize, FirstName + names.Length - 1);
                for (int index = 0; index < names.Length; index++) indices[names[index]] = FirstName + index;
            }

            public int MaxIndex { get; }

            public int GetIndex(PropValue value)
            {
                var key = ((int)value.Kind, value.StringValue, value.IntegerValue, value.FloatValue);
                if (cache.TryGetValue(key, out int index)) return index;
                if (!indices.TryGetValue(normalize(value), out index)) index = Unseen;
                if (cache.Count >= indices.Count + MaxCachedAliases) cache.Clear();
                if (!(value.StringValue?.Length > MaxCachedChars)) cache[key] = index;
                return index;
            }
        }
    }
}
