using System.Linq;
using GoalieSdk;
using UnityEngine;

namespace UnityBridge
{
    /// <summary>
    /// Draws the map, the walking castaway and the hint. It uses only IMGUI, so the scene works
    /// with any render pipeline and any Active Input Handling setting.
    /// </summary>
    [RequireComponent(typeof(GoalieBehaviour))]
    public sealed class IslandView : MonoBehaviour
    {
        const float WalkSpeed = 0.6f; // map widths per second
        const float PanelWidth = 240, RowHeight = 28;

        [Tooltip("Run Resources/island.onnx inside the game if the Goalie component has no Model. Clear it to let the server answer.")]
        public bool useIslandModel = true;

        [Tooltip("Let a simulated player play.")]
        public bool autopilot;

        [Tooltip("The interval in seconds between the simulated player's actions.")]
        public float paceSeconds = 0.5f;

        readonly GuiButtons buttons = new();
        Castaway castaway;
        HintDirector director;
        Autopilot pilot;
        Vector2 position;
        double nextStepTime;

        Vector2 Destination => new(castaway.Location.X, castaway.Location.Y);

        void Awake()
        {
            // The scene cannot refer to the model by id, because Unity assigns that id at import.
            var goalie = GetComponent<GoalieBehaviour>();
            if (goalie.model == null && useIslandModel) goalie.model = Resources.Load<GoalieModel>("island");
        }

        void Start()
        {
            // Otherwise the game would stop while a designer is on the monitor page.
            Application.runInBackground = true;
            GoalieSession session = GetComponent<GoalieBehaviour>().Session;
            castaway = new Castaway(session);
            director = new HintDirector(castaway, session);
            pilot = new Autopilot(castaway, System.Environment.TickCount);
            position = Destination;
        }

        void Update()
        {
            buttons.ReadPointer();
            position = Vector2.MoveTowards(position, Destination, WalkSpeed * Time.deltaTime);
            if (!autopilot || position != Destination || Time.timeAsDouble < nextStepTime) return;
            pilot.Step();
            nextStepTime = Time.timeAsDouble + paceSeconds;
        }

        void OnGUI()
        {
            foreach (Location location in Island.Locations.Values)
            {
                GUI.enabled = position == Destination && castaway.Location.Neighbors.Contains(location.Name);
                if (buttons.DrawButton(GetMapBounds(location.X, location.Y, 0), location.Name)) castaway.WalkTo(location.Name);
            }
            GUI.enabled = position == Destination;
            int row = 0;
            foreach (string activity in castaway.Activities)
            {
                if (buttons.DrawButton(GetPanelBounds(row++), activity)) castaway.PerformActivity(activity);
            }
            GUI.enabled = true;
            if (buttons.DrawButton(GetPanelBounds(row++), autopilot ? "Stop autopilot" : "Start autopilot")) autopilot = !autopilot;
            foreach (Quest quest in castaway.OpenQuests) GUI.Label(GetPanelBounds(row++), $"Open quest: {quest.Name}");
            GUI.Box(GetMapBounds(position.x, position.y, -RowHeight), "You");
            string banner = castaway.HasWon ? "Every quest is done." : director.Hint;
            if (banner != null) GUI.Box(new Rect(PanelWidth, 8, Screen.width - PanelWidth - 8, RowHeight), banner);
        }

        static Rect GetPanelBounds(int row) => new(8, 8 + row * (RowHeight + 4), PanelWidth - 16, RowHeight);

        static Rect GetMapBounds(float x, float y, float offsetY) =>
            new(PanelWidth + x * (Screen.width - PanelWidth) - 40, 2 * RowHeight + y * (Screen.height - 3 * RowHeight) + offsetY, 80, RowHeight);
    }
}
