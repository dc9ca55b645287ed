"""The contract suite: the properties that serving, replay and scoring require of a recognizer.

`check` needs no test framework. It does not measure accuracy.
"""

import dataclasses
import math
import random
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from msgspec.structs import replace

from goalie_sdk import corpus
from goalie_sdk.corpus.table import is_model_action
from goalie_sdk.errors import DataError, ModelError
from goalie_sdk.events import Achieved, Action, Start
from goalie_sdk.recognizers.base import Recognizer, Scores, State
from goalie_sdk.recognizers.loader import ModelSource, load_recognizer
from goalie_sdk.recognizers.onnx_model import Model

_SESSION_COUNT, _MAX_EVENTS_PER_SESSION = 6, 120
_TOLERANCE = 1e-4
_UNSEEN_NAME = "never seen: 雪"

type _InputEvent = Action | Achieved


class _TestSession(NamedTuple):
    start: Start
    events: Sequence[_InputEvent]


class _ContractViolationError(Exception):
    """The recognizer violated a rule."""


def check(
    model: ModelSource, source: corpus.SourceLike = None, *, device: str = "cpu"
) -> list[str]:
    """Check a recognizer against every rule, and return the rules' descriptions.

    Args:
        model: A `Recognizer` or the path of a model file.
        source: Test data, of which the first 6 sessions are used. By default, sessions are
            generated: from the vocabulary for a model file, and from arbitrary names for a class.

    Raises:
        ModelError: The message lists each violated rule and the violation.
    """
    recognizer = load_recognizer(model, device=device)
    if source is None:
        sessions = _generate_sessions(recognizer)
    else:
        sessions = _load_sessions(recognizer, source)
    violations: list[tuple[str, Exception]] = []
    for index, (rule, check_rule) in enumerate(_RULES.items()):
        try:
            check_rule(recognizer, sessions)
        except Exception as error:  # any exception from the recognizer is a violation
            violations.append((rule, error))
            if index < _PREREQUISITE_RULE_COUNT:
                break
    if violations:
        lines = [
            f"- {rule}: {error if isinstance(error, _ContractViolationError) else repr(error)}"
            for rule, error in violations
        ]
        heading = "The recognizer violates its contract."
        raise ModelError("\n".join([heading, *lines])) from violations[0][1]
    return list(_RULES)


def _check_id_and_goals(recognizer: Recognizer, sessions: list[_TestSession]) -> None:
    recognizer_id = getattr(recognizer, "id", None)
    _assert_true(
        isinstance(recognizer_id, str) and recognizer_id,
        f"`id` must be a non-empty string, got {recognizer_id!r}.",
    )
    for session in sessions:
        goals = recognizer.get_session_goals(session.start)
        are_strings = not isinstance(goals, str) and all(isinstance(goal, str) for goal in goals)
        _assert_true(
            are_strings and 0 < len(goals) == len(set(goals)),
            f"`goals` must be a non-empty sequence of distinct strings, got {goals!r}.",
        )


def _check_step(recognizer: Recognizer, sessions: list[_TestSession]) -> None:
    _run_sessions(recognizer, sessions)


def _check_determinism(recognizer: Recognizer, sessions: list[_TestSession]) -> None:
    _assert_close(_run_sessions(recognizer, sessions), _run_sessions(recognizer, sessions))


def _check_batch_independence(recognizer: Recognizer, sessions: list[_TestSession]) -> None:
    unbatched = np.concatenate([_run_sessions(recognizer, [session]) for session in sessions])
    _assert_close(unbatched, _run_sessions(recognizer, sessions))


def _check_unusual_input(recognizer: Recognizer, sessions: list[_TestSession]) -> None:
    rng = random.Random(0)

    def perturb_event(event: _InputEvent) -> _InputEvent:
        t = rng.choice([event.t, None, 0.0, -1e9, 1e12])
        if isinstance(event, Achieved) or rng.random() < 0.1:
            goal = rng.choice([_UNSEEN_NAME, *recognizer.goals[:1]])
            return Achieved(event.session, event.seq, goal, t)
        value = rng.choice([_UNSEEN_NAME, "", None, 3, 0.5, True, 1e300, -1e300, math.nan])
        props = rng.choice([None, {_UNSEEN_NAME: value}, dict.fromkeys(event.props or (), value)])
        return replace(event, action=rng.choice([event.action, _UNSEEN_NAME]), props=props, t=t)

    _run_sessions(recognizer, _map_events(sessions, perturb_event))


def _check_label_independence(recognizer: Recognizer, sessions: list[_TestSession]) -> None:
    def add_label(event: _InputEvent) -> _InputEvent:
        goals = recognizer.goals or [_UNSEEN_NAME]
        label = goals[event.seq % len(goals)]
        return replace(event, label=label) if isinstance(event, Action) else event

    labelled = _map_events(sessions, add_label)
    _assert_close(_run_sessions(recognizer, sessions), _run_sessions(recognizer, labelled))


def _check_time_shift_invariance(recognizer: Recognizer, sessions: list[_TestSession]) -> None:
    # Both sets of times are exact in float64, so their differences are bit-identical.
    game_time = _map_events(sessions, lambda event: replace(event, t=event.seq**2 / 64))
    unix_time = _map_events(sessions, lambda event: replace(event, t=event.seq**2 / 64 + 1.7e9))
    _assert_close(_run_sessions(recognizer, game_time), _run_sessions(recognizer, unix_time))


_PREREQUISITE_RULE_COUNT = 3  # if one of the first rules is violated, the others cannot be checked
_RULES: dict[str, Callable[[Recognizer, list[_TestSession]], None]] = {
    "It has an id and distinct goals": _check_id_and_goals,
    "A step returns probabilities and a new state of the same shape": _check_step,
    "The same events give the same probabilities": _check_determinism,
    "Batching does not change the probabilities": _check_batch_independence,
    "It accepts unseen names, absent props and extreme times": _check_unusual_input,
    "Labels are never read": _check_label_independence,
    "Time is read only as differences": _check_time_shift_invariance,
}


def _run_sessions(recognizer: Recognizer, sessions: list[_TestSession]) -> Scores:
    """Step `sessions` in random batches, and return all probabilities, flattened by session."""
    rng = random.Random(0)
    states = [list(map(np.array, recognizer.start(session.start))) for session in sessions]
    signatures = [[(array.shape, array.dtype) for array in state] for state in states]
    _assert_true(
        signatures.count(signatures[0]) == len(signatures),
        "`start` returned different shapes or dtypes for different sessions.",
    )
    outputs: list[list[Scores]] = [[] for _ in sessions]
    while unfinished := [
        index for index, session in enumerate(sessions) if len(outputs[index]) < len(session.events)
    ]:
        batch = rng.sample(unfinished, rng.randint(1, len(unfinished)))
        events = [sessions[index].events[len(outputs[index])] for index in batch]
        batch_states = [states[index] for index in batch]
        state = [np.stack(arrays) for arrays in zip(*batch_states, strict=True)]
        scores, new_state = _step_and_validate(recognizer, events, state)
        for row, (index, event) in enumerate(zip(batch, events, strict=True)):
            states[index] = [array[row, ...].copy() for array in new_state]
            goal_count = len(recognizer.get_session_goals(sessions[index].start))
            outputs[index].append(_extract_probabilities(scores[row], goal_count, event))
    return np.concatenate([scores for session_outputs in outputs for scores in session_outputs])


def _step_and_validate(
    recognizer: Recognizer, events: list[_InputEvent], state: State
) -> tuple[Scores, State]:
    original_bytes = [array.tobytes() for array in state]
    scores, new_state = recognizer.step(events, state)
    _assert_true(
        original_bytes == [array.tobytes() for array in state],
        "`step` modified its `state` argument.",
    )
    scores = np.asarray(scores)
    _assert_true(
        scores.ndim == 2 and len(scores) == len(events),
        f"`step` returned scores of shape {scores.shape} for {len(events)} events.",
    )
    expected, actual = _describe_arrays(state), _describe_arrays(new_state)
    _assert_true(actual == expected, f"`step` returned a state of {actual}, expected {expected}.")
    return scores, new_state


def _describe_arrays(arrays: State) -> list[str]:
    return [f"{array.dtype}{list(array.shape)}" for array in arrays]


def _extract_probabilities(scores: Scores, goal_count: int, event: _InputEvent) -> Scores:
    """Validate one row of scores, and return it without padding; empty for an achieved goal."""
    if len(scores) < goal_count or scores[goal_count:].any():
        raise _ContractViolationError(f"expected {goal_count} scores, then zeros, got {scores}.")
    if isinstance(event, Achieved):
        return scores[:0]
    if not (scores.min() >= 0 and abs(scores.sum() - 1) < 1e-3):
        raise _ContractViolationError(
            f"scores must be non-negative and sum to 1, got {scores} for {event}."
        )
    return scores[:goal_count].copy()


def _assert_close(first: Scores, second: Scores) -> None:
    difference = np.abs(first - second).max(initial=0)
    _assert_true(
        difference <= _TOLERANCE,
        f"a probability differs by {difference:.2g}; the tolerance is {_TOLERANCE}.",
    )


def _assert_true(condition: object, message: str) -> None:
    if not condition:
        raise _ContractViolationError(message)


def _map_events(
    sessions: Iterable[_TestSession], transform: Callable[[_InputEvent], _InputEvent]
) -> list[_TestSession]:
    return [_TestSession(start, list(map(transform, events))) for start, events in sessions]


def _load_sessions(recognizer: Recognizer, source: corpus.SourceLike) -> list[_TestSession]:
    """Return the first sessions of `source` that have events for `recognizer` to read."""
    part = next(corpus.Source.of(source).for_model(recognizer.props, recognizer.rules).parts())
    is_input = is_model_action(recognizer.rules) | pl.col("kind").is_in(["start", "achieved"])
    part = dataclasses.replace(part, events=part.events.filter(is_input))
    non_empty = (session for session in corpus.iter_sessions(part) if session.events)
    sessions = [
        _TestSession(start, cast(list[_InputEvent], events[:_MAX_EVENTS_PER_SESSION]))
        for start, events in islice(non_empty, _SESSION_COUNT)
    ]
    if not sessions:
        raise DataError("`source` has no event that the recognizer reads.")
    return sessions


def _generate_sessions(recognizer: Recognizer) -> list[_TestSession]:
    rng, sessions = random.Random(0), []
    actions: Sequence[str] = ("walk", "talk", "take")
    prop_values: dict[str, tuple[str, ...]] = {"location": ("here", "there")}
    if isinstance(recognizer, Model):
        vocabulary = recognizer.info.vocabulary
        actions = vocabulary.actions
        prop_values = vocabulary.props | dict.fromkeys(vocabulary.numeric, ("-3", "0", "2.5", "40"))

    def choose_name(names: Sequence[str] | None) -> str:
        return rng.choice(names or [_UNSEEN_NAME])

    for session_id in map(str, range(_SESSION_COUNT)):
        events: list[_InputEvent] = []
        for seq in range(rng.randint(_MAX_EVENTS_PER_SESSION // 2, _MAX_EVENTS_PER_SESSION)):
            t = seq + rng.random()
            if rng.random() < 0.1:
                goal = choose_name(getattr(recognizer, "goals", None))
                events.append(Achieved(session_id, seq, goal, t))
            else:
                props = {prop: choose_name(values) for prop, values in prop_values.items()}
                events.append(Action(session_id, seq, choose_name(actions), dict(props), t))
        sessions.append(_TestSession(Start(session_id), events))
    return sessions
