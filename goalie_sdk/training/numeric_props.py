"""Decides from a prop's values whether it is a quantity or a category.

Text and fractions are easy. Integers may be counts and positions, or ids; `_is_integer_quantity`
separates them by their spacing, their changes within a session, and their relation to the goal.
"""

import re

import numpy as np
import polars as pl

from goalie_sdk.corpus.conversion import parse_numbers
from goalie_sdk.training.anonymity import compute_player_weights

_ID_NAME = re.compile(r"(?i:(^|[^a-z])id)$|[a-z](Id|ID)$|^(location|narrative_state)$")
_LEADING_ZERO = r"^[+-]?0[0-9]"
_NOISE_FRACTION = 0.01  # of the cells
_MAX_TEXT_FRACTION = 0.1
_MAX_MARKERS = 3  # distinct texts, such as "n/a" and "none"
_FEW_VALUES = 12
_MIN_NOVEL_FRACTION = 0.2
_MIN_DENSITY = 0.4
_MIN_ID_MAGNITUDE = 1e6
_MAX_OFFSET_RATIO = 4
_MIN_COUNTER_ROWS = 50
_MIN_CHANGES = 20
_MIN_ORDER_TEST_VALUES = 6
_MIN_Z_SCORE = 4
_MAX_NEIGHBOR_CORRELATION = 0.2

_number, _weight = pl.col("number"), pl.col("weight")


def is_quantity(prop: str, cells: pl.DataFrame, min_players: int) -> bool:
    """Return whether a model should read `prop` as a number.

    Args:
        cells: The actions that have the prop, in order, with the columns `value`, `player`,
            `session`, `sequence` and `truth`.
        min_players: A value that fewer players produced is not typical of the prop.
    """
    value = pl.col("value")
    cells = cells.with_columns(
        number=parse_numbers(value), weight=compute_player_weights(pl.col("player"))
    )
    numbers = cells.drop_nulls("number")
    # The player with the most text is ignored, so that one player's junk decides nothing.
    texts = cells.filter(_number.is_null())
    if min_players > 1 and not texts.is_empty():
        texts = texts.filter(pl.col("player") != pl.col("player").mode().min())
    number_count = numbers["number"].n_unique()
    if number_count <= 2 or _is_common(numbers, value.str.contains(_LEADING_ZERO), min_players):
        return False
    has_few_markers = texts["value"].n_unique() <= min(_MAX_MARKERS, number_count // 4)
    if texts["weight"].sum() > _MAX_TEXT_FRACTION and not has_few_markers:
        return False
    if _is_common(numbers, _number != _number.floor(), min_players):
        return True
    return not _ID_NAME.search(prop) and _is_integer_quantity(numbers, min_players)


def _is_integer_quantity(cells: pl.DataFrame, min_players: int) -> bool:
    if _is_counter(cells):
        return False
    if _has_novel_values(cells):  # as categories, its values would be unseen in live play
        low, median, high = np.quantile(cells["number"].to_numpy(), [0.01, 0.5, 0.99])
        is_id_range = abs(median) >= _MIN_ID_MAGNITUDE or low > _MAX_OFFSET_RATIO * (high - low)
        return not is_id_range or _changes_gradually(cells, must_reverse=True)
    shared_cells = cells.filter(pl.col("player").n_unique().over("number") >= min_players)
    if shared_cells["number"].n_unique() > 2:
        cells = shared_cells
    if _is_dense_from_zero(cells):
        return _changes_gradually(cells, must_reverse=False) or not _is_unordered(cells)
    return cells["number"].n_unique() > _FEW_VALUES and _changes_gradually(cells, must_reverse=True)


def _is_counter(cells: pl.DataFrame) -> bool:
    """Whether it is a row number or a timestamp: unique, and increasing within each session."""
    is_increasing = (_number.diff().over("session") > 0).all()
    is_counter: bool = cells.select(is_increasing & _number.is_unique().all()).item()
    return is_counter and cells.height > _MIN_COUNTER_ROWS


def _has_novel_values(cells: pl.DataFrame) -> bool:
    """Whether values often occur in only one run of actions, so that new ones would keep coming."""
    runs = cells.filter(_number.ne_missing(_number.shift().over("session")))
    runs = runs.with_columns(weight=compute_player_weights(pl.col("player")))
    is_novel = _number.is_unique()
    return (
        runs["number"].n_unique() > _FEW_VALUES
        and _compute_fraction(runs, is_novel) >= _MIN_NOVEL_FRACTION
    )


def _is_dense_from_zero(cells: pl.DataFrame) -> bool:
    """Whether the lower values fill their range from 0, in steps of 1 or of a round number."""
    values = np.unique(cells["number"].to_numpy()).astype(np.int64)
    lower_values = values[np.abs(values) <= np.quantile(np.abs(values), 0.75, method="higher")]
    step = np.gcd.reduce(lower_values, initial=100)
    capacity = (max(lower_values[-1], 0) - min(lower_values[0], 0)) // step + 1
    return bool(len(lower_values) >= _MIN_DENSITY * capacity)


def _changes_gradually(cells: pl.DataFrame, *, must_reverse: bool) -> bool:
    """Whether it mostly changes to one of the nearest values.

    Args:
        must_reverse: Require both rises and falls, which the ids of consecutive quests lack.
    """
    steps = cells.select(_number.rank("dense").cast(pl.Int64).diff().over("session")).to_series()
    changes = steps.filter(steps != 0).to_numpy()
    small_changes = changes[np.abs(changes) <= max(cells["number"].n_unique() // 10, 1)]
    return bool(
        len(changes) >= _MIN_CHANGES
        and len(small_changes) >= 0.6 * len(changes)
        and (not must_reverse or _NOISE_FRACTION < (small_changes > 0).mean() < 1 - _NOISE_FRACTION)
    )


def _is_unordered(cells: pl.DataFrame) -> bool:
    """Whether each value predicts the goal, but says nothing about the goals of adjacent values.

    The goal frequencies of each value are measured twice, on disjoint sequences. Noise cancels in
    the product of the two measurements.
    """
    pairs = cells.drop_nulls("truth").unique(["sequence", "number"], maintain_order=True)
    if pairs["number"].n_unique() < _MIN_ORDER_TEST_VALUES:
        return False
    halves, value_indices, goal_indices = (
        pairs.select(
            pl.int_range(pl.len()).over("number") % 2, pl.col("number", "truth").rank("dense") - 1
        )
        .to_numpy()
        .T
    )
    counts = np.zeros((2, value_indices.max() + 1, goal_indices.max() + 1), np.float32)
    np.add.at(counts, (halves, value_indices, goal_indices), 1)
    value_counts, goal_priors = counts.sum(2, keepdims=True), counts.sum((0, 1)) / pairs.height
    first, second = (counts - value_counts * goal_priors) / np.sqrt(value_counts.clip(1))
    same_value_product = (first * second).sum()
    neighbor_product = (first[1:] * second[:-1] + first[:-1] * second[1:]).sum() / 2
    noise = np.sqrt(len(first) * np.square(goal_priors).sum())
    is_predictive = same_value_product > _MIN_Z_SCORE * noise
    return bool(is_predictive and neighbor_product < _MAX_NEIGHBOR_CORRELATION * same_value_product)


def _is_common(cells: pl.DataFrame, condition: pl.Expr, min_players: int) -> bool:
    player_count = cells.filter(condition)["player"].n_unique()
    return player_count >= min_players and _compute_fraction(cells, condition) > _NOISE_FRACTION


def _compute_fraction(cells: pl.DataFrame, condition: pl.Expr) -> float:
    """Return the weighted fraction of `cells` that satisfy `condition`."""
    return float(cells.select(_weight.filter(condition).sum() / _weight.sum()).item())
