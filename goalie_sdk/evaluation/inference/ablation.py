"""Finds the actions and props that made a prediction, by replaying without each of them.

It uses only the `Pipeline`, so it works for any recognizer.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, zip_longest
from typing import Any

import msgspec
import polars as pl
from msgspec import Struct
from msgspec.structs import astuple, replace

from goalie_sdk.corpus import Corpus, iter_sessions
from goalie_sdk.evaluation.results.display import format_repr, render_html_table
from goalie_sdk.events import Abandoned, Achieved, Action, Event, Prediction, PropValue
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.pipeline.pipeline_session import PipelineSession
from goalie_sdk.recognizers.base import Recognizer

_MAX_BATCH_EVENTS = 4096
_BLANK_ACTION = "(unknown)"


class Contribution(Struct, frozen=True):
    """An action. `effect` is the fall in the goal's probability when it is removed."""

    seq: int
    action: str
    effect: float


class PropContribution(Struct, frozen=True):
    """A prop and its last value. `effect` is the fall when no recent action has the prop."""

    prop: str
    value: PropValue
    effect: float


class Explanation(Struct, frozen=True):
    """Why `goal` had the probability `confidence` at the action `seq`.

    Attributes:
        goal: None if the action got no prediction; then both lists are empty.
        contributions, props: Sorted by descending `effect`. A negative one opposed the goal.
    """

    seq: int
    goal: str | None
    confidence: float
    contributions: list[Contribution]
    props: list[PropContribution]

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `goalie explain --json` prints."""
        document: dict[str, Any] = msgspec.to_builtins(self)
        return document

    def __repr__(self) -> str:
        strongest = [item.action for item in self.contributions[:3]]
        return format_repr(self, goal=self.goal, confidence=self.confidence, strongest=strongest)

    def _repr_html_(self) -> str:
        rows = map(astuple, self.contributions)
        return render_html_table(f"Evidence for {self.goal}", ("Seq", "Action", "Effect"), rows)


def iter_explanations(
    recognizer: Recognizer, corpus: Corpus, seqs: Iterable[int], window: int
) -> Iterator[Explanation]:
    """Explain the prediction at each of `seqs` by the last `window` actions up to it.

    The session's history is replayed once, and each variant continues from a copy of its state.

    Args:
        corpus: One session, after `prediction.apply_rules`.
        seqs: Ascending `seq` values of actions that `recognizer` reads.
    """
    ((start, events),) = iter_sessions(Corpus(corpus.events.filter(pl.col("kind") != "ignored")))
    action_indices = [index for index, event in enumerate(events) if isinstance(event, Action)]
    positions = {events[index].seq: position for position, index in enumerate(action_indices)}
    # The context is in each action's props, from which a variant can remove it.
    pipeline = Pipeline(recognizer)
    base = pipeline.open_session(replace(start, context=None, arm=None, distribution=True))
    applied_count = 0
    for seq in seqs:
        window_start = action_indices[max(positions[seq] - window + 1, 0)]
        for batch in batched(events[applied_count:window_start], _MAX_BATCH_EVENTS, strict=False):
            pipeline.step([base] * len(batch), batch)
        applied_count = window_start
        recent_events = events[window_start : action_indices[positions[seq]] + 1]
        yield _explain_last_action(pipeline, base, recent_events)


def _explain_last_action(
    pipeline: Pipeline, base: PipelineSession, events: list[Event]
) -> Explanation:
    """`base` has the state from before `events`, whose last one is an action."""
    actions = [event for event in events if isinstance(event, Action)]
    prop_values = {name: value for a in actions for name, value in (a.props or {}).items()}
    if pipeline.recognizer.props is not None:
        prop_values = {n: v for n, v in prop_values.items() if n in pipeline.recognizer.props}
    without_action = [[event for event in events if event is not action] for action in actions]
    without_prop = [[_remove_prop(event, name) for event in events] for name in prop_values]
    prediction, *variants = _predict_variants(pipeline, base, [events, *without_action])
    with_blank = [*events[:-1], replace(actions[-1], action=_BLANK_ACTION, props=None, args=None)]
    try:
        baseline, *prop_variants = _predict_variants(pipeline, base, [with_blank, *without_prop])
        variants += prop_variants
    except Exception:  # a custom recognizer may require its props, or known actions
        baseline, prop_values = None, {}
    assert prediction and prediction.distribution is not None
    if (goal := prediction.goal) is None:
        return Explanation(prediction.seq, None, 0.0, [], [])

    # Without its only action, a sequence has no prediction. The prediction for an action that
    # carries no information replaces it, so that a goal's base rate is not taken for an effect.
    prior = 1 / sum(probability > 0 for probability in prediction.distribution.values())
    if baseline and baseline.distribution:
        prior = baseline.distribution.get(goal, 0)
    effects = [
        prediction.confidence - ((variant.distribution or {}).get(goal, 0) if variant else prior)
        for variant in variants
    ]
    contributions = [
        Contribution(action.seq, action.action, effect)
        for action, effect in zip(actions, effects[: len(actions)], strict=True)
    ]
    props = [
        PropContribution(name, value, effect)
        for (name, value), effect in zip(prop_values.items(), effects[len(actions) :], strict=True)
    ]
    contributions.sort(key=lambda item: (-item.effect, -item.seq))
    props.sort(key=lambda item: -item.effect)
    return Explanation(prediction.seq, goal, prediction.confidence, contributions, props)


def _remove_prop(event: Event, prop: str) -> Event:
    if not (isinstance(event, Action) and event.props):
        return event
    return replace(event, props={name: v for name, v in event.props.items() if name != prop})


def _predict_variants(
    pipeline: Pipeline, base: PipelineSession, variants: Sequence[Sequence[Event]]
) -> list[Prediction | None]:
    """Continue `base` with each variant, and return the last prediction of its last sequence."""
    sessions = [pipeline.fork_session(base) for _ in variants]
    predictions: list[Prediction | None] = [None] * len(variants)
    for wave in zip_longest(*variants):
        events = {index: event for index, event in enumerate(wave) if event is not None}
        replies = pipeline.step([sessions[index] for index in events], [*events.values()]).replies
        for (index, event), reply in zip(events.items(), replies, strict=True):
            if isinstance(reply, Prediction):
                predictions[index] = reply
            elif isinstance(event, Achieved | Abandoned):
                predictions[index] = None
    for session in sessions:
        pipeline.close_session(session)
    return predictions
