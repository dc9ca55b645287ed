"""Per-action predictions of individual sessions, for the report's timeline chart."""

from collections.abc import Collection, Iterable
from typing import Any

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from goalie_sdk import metrics
from goalie_sdk.corpus import Corpus

type Distributions = dict[tuple[str, int], dict[str, float]]  # goal probabilities by (session, seq)
DEFAULT_TIMELINE_COUNT = 6
_MAX_ACTIONS = 2000
_MIN_PROBABILITY = 0.02


class Cause(Struct, frozen=True):
    """An action or a prop without which a committed goal's probability falls by `effect`.

    Attributes:
        index: The action's index in the timeline; None for a prop.
    """

    name: str
    index: int | None
    effect: float


class Commitment(Struct, frozen=True):
    """The action at `index` in a timeline, after which the intent became `goal`.

    Attributes:
        causes: Strongest first. None if the commitment is not explained.
    """

    index: int
    goal: str
    causes: list[Cause] | None = None


class Timeline(Struct, frozen=True):
    """The first 2,000 actions of one session, as parallel lists.

    Attributes:
        session: The id if the caller asked for this session; in a scorecard, otherwise a number.
        actions: The number of actions in the whole session.
        sequences: The number of sequences in the listed actions.
        truth: Of goals that were achieved together, the predicted one, or else the first. None
            for an action that is not scored.
        is_intent_correct: None for an action that has no intent or is not scored.
        probabilities: For each action, the goals with a probability of at least 2%. A prediction
            that was read from a source gives only the top goal, at 1 if it has no confidence.
        quit_risk, struggle: Empty if the session has no such output.
        events: The session's rows, until `explain_timelines` has replayed them.
    """

    session: str
    arm: str | None
    actions: int
    sequences: int
    action: list[str]
    truth: list[str | None]
    intent: list[str | None]
    is_intent_correct: list[bool | None]
    probabilities: list[dict[str, float]]
    quit_risk: list[float | None]
    struggle: list[bool | None]
    commitments: list[Commitment]
    events: pl.DataFrame | None = None


def select_typical_sessions(corpus: Corpus) -> list[str]:
    """Return the sessions closest to the median length, regardless of their predictions."""
    distance = (pl.col("len").cast(pl.Int64) - pl.col("len").median()).abs()
    scored_actions = corpus.labelled["session", "sequence"].drop_nulls()
    lengths = scored_actions.group_by("session").len().sort(distance, "session")
    return lengths["session"].head(DEFAULT_TIMELINE_COUNT).to_list()


def build_timelines(
    corpus: Corpus, sessions: Collection[str], distributions: Distributions, *, keep_events: bool
) -> tuple[Timeline, ...]:
    """Build a timeline for each of `sessions` that has scored actions in `corpus`."""
    if not sessions:
        return ()
    groups = corpus.labelled.filter(pl.col("session").is_in(list(sessions))).partition_by("session")
    return tuple(
        _build_timeline(events, distributions, keep_events)
        for events in groups
        if events["sequence"].count()
    )


def anonymize_timelines(timelines: Iterable[Timeline]) -> tuple[Timeline, ...]:
    """Replace each session id with a number."""
    return tuple(
        replace(timeline, session=f"Example {number}")
        for number, timeline in enumerate(timelines, 1)
    )


def _build_timeline(
    events: pl.DataFrame, distributions: Distributions, keep_events: bool
) -> Timeline:
    session, actions = events["session"][0], events.filter(kind="action")
    head = actions.head(_MAX_ACTIONS)
    predictions = head.select("seq", "prediction", pl.col("confidence").fill_nan(None).fill_null(1))
    probabilities = []
    for seq, prediction, confidence in predictions.iter_rows():
        top_goal = {} if prediction is None else {prediction: confidence}
        distribution = distributions.get((session, seq), top_goal)
        probabilities.append(
            {goal: round(p, 3) for goal, p in distribution.items() if p >= _MIN_PROBABILITY}
        )
    truth = pl.when(metrics.is_true_goal(head, "prediction")).then("prediction").otherwise("truth")
    is_intent_scored = pl.col("intent").is_not_null() & pl.col("sequence").is_not_null()
    columns = head.select(
        truth=pl.when(pl.col("sequence").is_not_null()).then(truth),
        is_intent_correct=pl.when(is_intent_scored).then(metrics.is_true_goal(head, "intent")),
    )
    return Timeline(
        session=session,
        arm=events["arm"][0] if "arm" in events else None,
        actions=actions.height,
        sequences=max(head["sequence"].drop_nulls().n_unique(), 1),
        action=head["action"].to_list(),
        truth=columns["truth"].to_list(),
        intent=head["intent"].to_list(),
        is_intent_correct=columns["is_intent_correct"].to_list(),
        probabilities=probabilities,
        quit_risk=[risk and round(risk, 3) for risk in _get_optional_values(head, "quit_risk")],
        struggle=_get_optional_values(head, "struggle"),
        commitments=_find_commitments(events),
        events=events if keep_events else None,
    )


def _get_optional_values(actions: pl.DataFrame, column: str) -> list[Any]:
    return actions[column].to_list() if column in actions and actions[column].count() else []


def _find_commitments(events: pl.DataFrame) -> list[Commitment]:
    commitments, active_goal, index = [], None, 0
    for kind, goal, intent in events["kind", "goal", "intent"].iter_rows():
        if kind == "action":
            if intent not in (None, active_goal) and index < _MAX_ACTIONS:
                commitments.append(Commitment(index, intent))
            active_goal, index = intent, index + 1
        elif kind == "achieved" or (kind == "abandoned" and goal == active_goal):
            active_goal = None
    return commitments
