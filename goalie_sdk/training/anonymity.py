"""Limits on what a model file may take from the data of few players.

A model file is shipped inside games, so it contains only names and numbers that several players
produced. This also stops one player's junk from enlarging the vocabulary.
"""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

_SMALL_PLAYTEST_PLAYERS = 10
_MAX_WEIGHT_RATIO = 4  # of one player's total weight to the median player's
_CAP_ITERATIONS = 10


def get_min_players(player_count: int) -> int:
    """Return how many of `player_count` players must produce a name for a model to contain it.

    >>> [get_min_players(player_count) for player_count in (1, 2, 9, 10, 5000)]
    [1, 2, 2, 3, 3]
    """
    return 3 if player_count >= _SMALL_PLAYTEST_PLAYERS else min(player_count, 2)


def compute_player_weights(player: pl.Expr) -> pl.Expr:
    """Return row weights that sum to 1, with which no player counts far more than the median."""
    row_count = pl.len().over(player)
    max_row_count = _MAX_WEIGHT_RATIO * row_count.filter(player.is_first_distinct()).median()
    weight = (max_row_count / row_count).clip(upper_bound=1)
    return weight / weight.sum()


def compute_quantile_edges(
    values: NDArray[np.floating], player_ids: NDArray[np.integer], bin_count: int
) -> tuple[float, ...]:
    """Return the ascending edges of at most `bin_count` bins of about equal frequency.

    An edge is a value that `get_min_players` players share, or lies between two values. It is
    rounded, and has the values of that many players on either side. NaN is ignored.

    >>> compute_quantile_edges(np.arange(100) * 1.2345, np.arange(100) % 5, 4)
    (30.0, 61.0, 92.0)
    """
    cells = pl.DataFrame({"value": values.astype(np.float64), "player": player_ids}).drop_nans()
    if cells.is_empty():
        return ()
    min_players, value = get_min_players(len(np.unique(player_ids))), pl.col("value")
    distinct = (
        cells.with_columns(weight=compute_player_weights(pl.col("player")))
        .group_by("value")
        .agg(pl.col("weight").sum(), players=pl.col("player").n_unique())
        .sort("value")
    )
    midpoint = (value + value.shift()) / 2
    edge = pl.when(pl.col("players") >= min_players).then(value).otherwise(midpoint)
    edges = distinct.select(edge).to_series().to_numpy()
    bin_count = min(bin_count, int(distinct["players"].sum()) // min_players)
    if len(edges) > bin_count:
        edges = edges[_find_quantile_indices(distinct["weight"].to_numpy(), bin_count)]

    ranges = cells.group_by("player").agg(low=value.min(), high=value.max())
    index = min(min_players, ranges.height) - 1
    low, high = ranges["low"].sort()[index], ranges["high"].sort(descending=True)[index]
    return _round_edges([edge for edge in edges.tolist() if low < edge <= high], low)


def _find_quantile_indices(weights: NDArray[np.floating], bin_count: int) -> NDArray[np.intp]:
    """Return the first index of each bin after the first."""
    for _ in range(_CAP_ITERATIONS):  # a frequent value, such as 0, fills only one bin
        weights = weights.clip(max=weights.sum() / max(bin_count, 1))
    # Rounding removes the noise of a parallel sum, which would break ties at random.
    centers = ((weights.cumsum() - weights / 2) / weights.sum()).round(9)
    return np.searchsorted(centers[:-1], np.arange(1, bin_count) / max(bin_count, 1))


def _round_edges(edges: list[float], low: float) -> tuple[float, ...]:
    """Round each edge to two significant digits of its distance to the nearest other edge.

    A single edge uses its distance to `low`, which is below it, or to 0 if that is nearer.
    """
    edges = sorted(set(edges))
    gaps = np.diff(edges).tolist() or [min(abs(edge) or 1, edge - low) for edge in edges]
    rounded_edges = {
        round(edge, 1 - math.floor(math.log10(min(gaps[max(index - 1, 0) : index + 1]))))
        for index, edge in enumerate(edges)
    }
    return tuple(sorted(rounded_edges))
