"""The results of `inspect`."""

from typing import Any

from msgspec import Struct, structs, to_builtins

from goalie_sdk.corpus import ExclusionCounts
from goalie_sdk.evaluation.leakage import TargetLeak
from goalie_sdk.evaluation.lifecycle import Lifecycle
from goalie_sdk.evaluation.results import display
from goalie_sdk.recognizers.model_file import ModelInfo

_REPR_FIELDS = ("players", "sessions", "actions", "sequences", "scored_actions")


class GoalCounts(Struct, frozen=True):
    """The size of one goal's scored data."""

    sequences: int
    actions: int
    players: int


class UnseenValues(Struct, frozen=True):
    """The fraction of a column's values outside a model's vocabulary, and the ten most frequent."""

    share: float
    names: dict[str, int]


class Inspection(Struct, frozen=True):
    """The summary of a source. The attributes are the JSON keys.

    Attributes:
        actions: The number of actions. `scored_actions` of them have a known goal, and
            `predicted_actions` of those have a prediction.
        goals: Most frequent first. A sequence with several goals counts for each.
        arms: The number of players in each arm of an experiment.
        outliers: The reason for each player whose actions or props are left out.
        properties: The number of distinct values of each prop that a model would read.
        repeated_rows: The number of actions equal to the previous one, including the time.
        rare_goals: The goals with fewer than five sequences.
        floods: For each action name that occurs in long or rapid runs, its fraction of all actions.
        giveaways: The columns with target leakage.
        unseen: By column; None if no model was passed.
    """

    files: list[str]
    players: int
    sessions: int
    actions: int
    achieved: int
    sequences: int
    scored_actions: int
    predicted_actions: int
    goals: dict[str, GoalCounts]
    lifecycle: Lifecycle
    arms: dict[str, int]
    outliers: dict[str, str]
    action_names: int
    properties: dict[str, int]
    unused_columns: list[str]
    left_out: ExclusionCounts
    repeated_rows: int
    rare_goals: list[str]
    floods: dict[str, float]
    giveaways: list[TargetLeak]
    unseen: dict[str, UnseenValues] | None
    warnings: list[str]

    def __repr__(self) -> str:
        fields = {name: getattr(self, name) for name in _REPR_FIELDS}
        return display.format_repr(self, **fields, goals=len(self.goals))

    def _repr_html_(self) -> str:
        caption = ", ".join(f"{name}: {getattr(self, name):,}" for name in _REPR_FIELDS)
        rows = ((goal, *structs.astuple(counts)) for goal, counts in self.goals.items())
        table = display.render_html_table(caption, ["goal", *GoalCounts.__struct_fields__], rows)
        return table + display.render_paragraphs(self.warnings)

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `goalie inspect --json` prints."""
        return dict(to_builtins(self))


class ModelInspection(Struct, frozen=True):
    """The id, size and metadata of a model file."""

    id: str
    size_bytes: int
    info: ModelInfo

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `goalie inspect --json` prints."""
        info = to_builtins(self.info)
        for name in ("player_marks", "session_marks", "keyed_marks"):
            del info["training"][name]
        vocabulary = info.pop("vocabulary")
        return {"id": self.id, "size_bytes": self.size_bytes, **info, **vocabulary}
