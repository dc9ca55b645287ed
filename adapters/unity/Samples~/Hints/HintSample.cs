using UnityEngine;

namespace GoalieSdk.Samples
{
    /// <summary>
    /// Add this to an empty object, drag the demo's island.onnx onto the Model field and press Play.
    /// Click read, dig and dive five times each, and the hint names <c>find_treasure</c>.
    /// </summary>
    [RequireComponent(typeof(GoalieBehaviour))]
    public sealed class HintSample : MonoBehaviour
    {
        const float Margin = 8, RowHeight = 28, ButtonWidth = 160, HintWidth = 400;

        static readonly (string Action, string Location)[] Actions =
        {
            ("read", "ruins"), ("dig", "beach"), ("dive", "lagoon"),
            ("chop", "forest"), ("gather", "beach"), ("trade", "village"),
        };

        readonly GuiButtons buttons = new();
        GoalieBehaviour goalie;
        string hint = "";

        void Awake()
        {
            goalie = GetComponent<GoalieBehaviour>();
            goalie.onCommitted.AddListener(goal => hint = $"Hint: you seem to be after {goal}.");
            goalie.onReleased.AddListener(_ => hint = "");
        }

        void Update() => buttons.ReadPointer();

        void OnGUI()
        {
            int row = 0;
            foreach (var (action, location) in Actions)
            {
                if (buttons.DrawButton(GetRowBounds(row++, ButtonWidth), $"{action} ({location})"))
                    goalie.Action(action, new Props { ["location"] = location, ["narrative_state"] = "ashore" });
            }
            GUI.Label(GetRowBounds(row, HintWidth), hint);
        }

        static Rect GetRowBounds(int row, float width) => new(Margin, Margin + row * (RowHeight + Margin), width, RowHeight);
    }
}
