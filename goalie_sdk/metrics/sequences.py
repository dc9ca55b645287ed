"""Reduces scored actions to a few counts per sequence, from which the metrics are computed.

Each metric is a ratio of two sums over those rows, so the rows of separate partitions can be
concatenated, and the sums can be grouped by goal or by player.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goalie_sdk.errors import DataError

COUNT_COLUMNS = ("correct", "final_run", "predicted", "switches")

type Floats = NDArray[np.float64]
type Term = tuple[str, NDArray[Any], NDArray[Any]]  # metric name, numerators, denominators


def is_true_goal(actions: pl.DataFrame, column: str) -> pl.Expr:
    """Whether `column` is an action's `truth`, or one of its `truths` if `actions` has those."""
    is_true = pl.col(column).eq_missing(pl.col("truth"))
    if "truths" not in actions:
        return is_true
    return is_true | pl.col("truths").list.contains(pl.col(column)).fill_null(False)


def summarize_sequences(actions: pl.DataFrame, extra_columns: Sequence[str] = ()) -> pl.DataFrame:
    """Reduce scored actions to one row per sequence.

    Args:
        actions: In event order, with the columns `sequence`, `truth`, `prediction` and
            optionally `intent` and `truths`. A null prediction is wrong.
        extra_columns: Columns to copy from each sequence's first action.

    Returns:
        `extra_columns`, `goal`, the count `actions`, and four counts of predictions: `correct`,
        `final_run` (the length of the final run of correct ones), `predicted` (non-null ones) and
        `switches`. The same four with the prefix `intent_` count intents. With `truths`, also
        `goals`: every goal that was achieved together with `goal`, itself included.
    """
    is_first = pl.col("sequence").ne_missing(pl.col("sequence").shift())
    starts = np.flatnonzero(actions.select(is_first).to_series().to_numpy())
    lengths = np.diff(starts, append=actions.height)
    counts = {"actions": lengths}
    for prefix, column in (("", "prediction"), ("intent_", "intent")):
        names = [prefix + name for name in COUNT_COLUMNS]
        if column not in actions or actions[column].null_count() == actions.height:
            counts |= dict.fromkeys(names, np.zeros_like(lengths))
            continue
        value, previous = pl.col(column), pl.col(column).shift()
        flags = actions.select(
            is_correct=is_true_goal(actions, column),
            is_predicted=value.is_not_null(),
            is_switch=~is_first & previous.is_not_null() & value.ne_missing(previous),
        )
        correct, predicted, switches = (
            np.add.reduceat(flag.to_numpy(), starts, dtype=np.int32) for flag in flags
        )
        # The index after each wrong row, else 0. A sequence's maximum starts its final run.
        is_wrong = ~flags["is_correct"].to_numpy()
        index_after_error = np.arange(1, actions.height + 1, dtype=np.int32) * is_wrong
        run_starts = np.maximum(np.maximum.reduceat(index_after_error, starts), starts)
        final_run = starts + lengths - run_starts
        counts |= dict(zip(names, (correct, final_run, predicted, switches), strict=True))
    goal_columns = {"goal": "truth"} | ({"goals": "truths"} if "truths" in actions else {})
    first_rows = actions.select(*extra_columns, **goal_columns)[starts]
    return first_rows.hstack(pl.DataFrame(counts).cast(pl.Int32))


def explode_goals(table: pl.DataFrame, goal: str = "goal", goals: str = "goals") -> pl.DataFrame:
    """Repeat each row for every item of its list `goals`, if it has one, as the value of `goal`."""
    if goals not in table:
        return table
    return table.explode(goals).with_columns(pl.coalesce(goals, goal).alias(goal)).drop(goals)


def with_constant_prediction(sequences: pl.DataFrame, goal: str) -> pl.DataFrame:
    """Return `sequences` with the `correct` and `final_run` counts of always predicting `goal`."""
    is_correct = pl.col("goal") == goal
    if "goals" in sequences:
        is_correct |= pl.col("goals").list.contains(goal).fill_null(False)
    correct = pl.col("actions") * is_correct
    return sequences.with_columns(correct=correct, final_run=correct)


def sum_terms_by_group(
    terms: Iterable[Term], group_indices: NDArray[Any], group_count: int = 0
) -> Floats:
    """Sum numerators and denominators by each sequence's group, to shape (2, terms, groups)."""
    sums = [
        [np.bincount(group_indices, values, group_count) for values in (numerators, denominators)]
        for _, numerators, denominators in terms
    ]
    return np.array(sums, np.float64).swapaxes(0, 1)


def divide(numerator: float, denominator: float) -> float | None:
    """Return the ratio, or None if `denominator` is 0."""
    return float(numerator) / float(denominator) if denominator else None


def compute_ratios(terms: Iterable[Term]) -> dict[str, Any]:
    """Return each term's value by name."""
    return {
        name: divide(numerators.sum(), denominators.sum())
        for name, numerators, denominators in terms
    }


def check_not_empty(sequences: pl.DataFrame) -> None:
    """Raise `DataError` if `sequences` is empty, so that no metric is defined."""
    if sequences.is_empty():
        raise DataError("There is nothing to score: no action has a known goal.")
