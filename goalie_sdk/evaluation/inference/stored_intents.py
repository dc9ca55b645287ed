"""Recomputes the intents of stored predictions under another policy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goalie_sdk.corpus import Corpus
from goalie_sdk.corpus.table import find_run_starts, is_model_action
from goalie_sdk.errors import DataError, Hint
from goalie_sdk.evaluation.inference.batches import encode_kinds
from goalie_sdk.intents import Policy
from goalie_sdk.pipeline.batch import (
    ABANDONED,
    ACTION,
    CANDIDATES,
    IGNORED,
    NO_GOAL,
    CandidateMask,
    EventBatch,
)
from goalie_sdk.pipeline.intent_tracker import IntentTracker


def recompute_intents(corpus: Corpus, policy: Policy) -> Corpus:
    """Return `corpus` with the intents that `policy` gives for `prediction` and `confidence`.

    Raises:
        DataError: A prediction has no confidence.
    """
    events, rules = corpus.events, corpus.rules
    _check_confidences(events)
    goals = events["prediction"].drop_nulls().unique().sort().to_list()
    predictions = events["prediction"].cast(pl.Enum(goals)).to_physical().cast(pl.Int64)
    kinds = encode_kinds(events)
    is_input = events.select(is_model_action(rules)).to_series().to_numpy()
    kinds[(kinds == ACTION) & ~is_input] = IGNORED

    # The game's names and the model's names are equal after the renames.
    renamed_goals = [rules.rename_goal(goal) for goal in goals]
    goal_indices = {goal: index for index, goal in enumerate(renamed_goals)}
    masks = {
        row: None
        if names is None
        else CandidateMask(np.isin(renamed_goals, [*map(rules.rename_goal, names)]))
        for row, names in _iter_cells(events["candidates"], kinds == CANDIDATES)
    }
    abandoned_goals = {
        row: goal_indices.get(rules.rename_goal(name), NO_GOAL)
        for row, name in _iter_cells(events["goal"], kinds == ABANDONED)
    }
    is_session_start = find_run_starts(events["session"])
    slots, times = is_session_start.cumsum() - 1, events["time"].to_numpy()
    batch = EventBatch(slots, kinds, times, (), masks, abandoned_goals)

    tracker = IntentTracker(policy, int(is_session_start.sum()), goals=goals)
    confidences = events["confidence"].fill_null(0).fill_nan(0).to_numpy()
    intents = tracker.update_intents(batch, predictions.fill_null(NO_GOAL).to_numpy(), confidences)
    names = pl.Series([*goals, None], dtype=pl.String)  # `NO_GOAL` selects the null
    intent = names.gather(np.where(is_input, intents, NO_GOAL))
    return replace(corpus, events=events.with_columns(intent=intent))


def _iter_cells(column: pl.Series, mask: NDArray[np.bool_]) -> Iterator[tuple[int, Any]]:
    return zip(np.flatnonzero(mask).tolist(), column.filter(mask).to_list(), strict=True)


def _check_confidences(events: pl.DataFrame) -> None:
    if (events["prediction"].is_not_null() & events["confidence"].is_null()).any():
        raise DataError(
            "An intent policy needs the `confidence` of each prediction, but some have none.",
            hint=Hint(
                python="Add that column, or score a model with `model=`.",
                cli="Add that column, or score a model with --model.",
            ),
        )
