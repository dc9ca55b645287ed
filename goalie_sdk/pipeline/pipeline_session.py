"""The names that belong to a pipeline's slot. Everything numeric is in slot-indexed arrays."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs

from goalie_sdk.encoding import Rules, normalize_prop_value
from goalie_sdk.events import Action, Event, Start
from goalie_sdk.recognizers.base import Scores


class GoalTable:
    """Converts between goal names and indices. Sessions with the same goals share one.

    Attributes:
        names: The goals in score order, and then None, which `NO_GOAL` indexes.
    """

    __slots__ = ("goals", "indices", "names")

    def __init__(self, goals: Sequence[str]) -> None:
        self.goals, self.names = goals, (*goals, None)
        self.indices = {goal: index for index, goal in enumerate(goals)}


class PipelineSession:
    """A session that is open in one pipeline.

    Attributes:
        slot: The session's row in the state arrays.
        goals: The session's goal names, in score order.
        goal_names, goal_indices: See `GoalTable`.
        offered_names: `goal_names`, with each renamed goal as the game last offered it.
        include_distribution, include_details: The optional fields of its predictions.
        has_custom_replies: Whether any of the previous three affects its replies.
    """

    __slots__ = (
        "context", "goal_indices", "goal_names", "goals", "has_custom_replies", "include_details",
        "include_distribution", "offered_names", "session_id", "slot",
    )  # fmt: skip

    def __init__(self, start: Start, slot: int, table: GoalTable) -> None:
        self.session_id, self.context = start.session, start.context
        self.slot, self.goals, self.goal_indices = slot, table.goals, table.indices
        self.goal_names = self.offered_names = table.names
        self.set_reply_options(start)

    def set_reply_options(self, start: Start) -> None:
        """Adopt the options of `start`. A control session's details are needed for recording."""
        self.include_distribution = start.distribution
        self.include_details = start.details or start.arm == "control"
        has_offered_names = self.offered_names is not self.goal_names
        self.has_custom_replies = start.distribution or self.include_details or has_offered_names

    def update_offered_names(self, candidates: Sequence[str] | None, rules: Rules) -> None:
        """Name each goal as `candidates` does: by its own name if present, else by the first."""
        offered_names: dict[str, str] = {}
        for candidate in candidates or ():
            if (goal := rules.rename_goal(candidate)) == candidate or goal not in offered_names:
                offered_names[goal] = candidate
        names = (*map(offered_names.get, self.goals, self.offered_names, strict=False), None)
        if names != self.offered_names:
            self.offered_names, self.has_custom_replies = names, True

    def merge_context(self, event: Event) -> Event:
        """Return `event` with the context's value for each prop that an action leaves absent."""
        if not (self.context and isinstance(event, Action)):
            return event
        props = dict(event.props or ())
        for name, value in self.context.items():
            if normalize_prop_value(props.get(name)) is None:
                props[name] = value
        return structs.replace(event, props=props)

    def build_distribution(self, scores: Scores) -> dict[str, float]:
        """Map each goal's offered name to its probability in one row of scores."""
        names: Any = self.offered_names[:-1]
        return dict(zip(names, scores.tolist(), strict=False))
