using System.Collections.Generic;

namespace GoalieSdk
{
    /// <summary>The values are stored in queue files.</summary>
    internal enum GameEventType { Action, Achieved, Abandoned, Candidates, End }

    /// <summary>The arguments of one logging call. They belong to the game, so they are valid only during the call.</summary>
    internal struct GameEvent
    {
        public GameEventType Type;

        /// <summary>The action or the goal.</summary>
        public string Name;

        /// <summary>An action's arguments, or the candidate goals.</summary>
        public IEnumerable<string> Names;

        public Props Props;
        public string Label;
        public double? Time;
        public bool IsFinished;

        public readonly bool IsTimed => Type is GameEventType.Action or GameEventType.Achieved or GameEventType.Abandoned;

        public readonly EventKind Kind => Type switch
        {
            GameEventType.Action => EventKind.Action,
            GameEventType.End => EventKind.End,
            _ => EventKind.Goal,
        };
    }
}
