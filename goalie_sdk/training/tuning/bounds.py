"""A lower confidence bound on a precision whose actions are correlated within players."""

import math

import numpy as np

from goalie_sdk.evaluation.results.bootstrap import MIN_PLAYERS
from goalie_sdk.training.dataset import IntArray

_Z = 1.28  # the normal quantile of a one-sided 90% bound
_MIN_CLUSTERS = 3
_MAX_LENGTH_QUANTILE = 0.995  # so that one idle session does not prevent every intent


def compute_precision_bound(
    correct_counts: IntArray, counts: IntArray, player_ids: IntArray, *, extra_errors: float = 0
) -> float:
    """Return a 90% lower bound on `correct_counts.sum() / counts.sum()` for new players.

    It is Wilson's bound at an effective sample size. That size follows from the jackknife variance
    over players, which is large if one player decides the result. It is at most Kish's effective
    number of sequences, so that a few long sequences count as few, even if all are correct. With
    fewer than `MIN_PLAYERS` players, the jackknife is over sequences.

    The same 1,000 correct actions, as 100 sequences and as 4:

    >>> counts = np.full(100, 10), np.full(4, 250)
    >>> [round(compute_precision_bound(c, c, np.arange(len(c))), 2) for c in counts]
    [0.98, 0.62]

    Args:
        correct_counts, counts, player_ids: One item per sequence.
        extra_errors: Wrong actions to add, for errors that are too rare to be in the sample.
    """
    corrects, totals = _sum_by_cluster(correct_counts, counts, player_ids)
    if (degrees_of_freedom := len(totals) - 1) < 1:
        return 0.0
    precision = corrects.sum() / totals.sum()
    leave_one_out = (corrects.sum() - corrects) / (totals.sum() - totals)
    size = totals.sum() ** 2 / np.square(counts, dtype=np.float64).sum()
    if variance := degrees_of_freedom * leave_one_out.var():
        size = min(size, precision * (1 - precision) / variance)
    precision = corrects.sum() / (totals.sum() + extra_errors)
    t = _Z * (1 + (_Z**2 + 1) / (4 * degrees_of_freedom))  # approximates Student's t quantile
    margin = t * math.sqrt(precision * (1 - precision) / size + (t / (2 * size)) ** 2)
    return float((precision + t**2 / (2 * size) - margin) / (1 + t**2 / size))


def compute_leave_one_out_precision(
    correct_counts: IntArray, counts: IntArray, player_ids: IntArray, *, extra_errors: float = 0
) -> float:
    """Return the lowest precision that remains if any one player is left out.

    Unlike `compute_precision_bound`, whose arguments it has, it adds no margin for a small sample.

    >>> correct_counts, counts = np.array([100, 4, 4, 4, 4]), np.array([100, 5, 5, 5, 5])
    >>> compute_leave_one_out_precision(correct_counts, counts, np.arange(5))
    0.8
    """
    corrects, totals = _sum_by_cluster(correct_counts, counts, player_ids)
    if len(totals) < _MIN_CLUSTERS:
        return 0.0
    return float(((corrects.sum() - corrects) / (totals.sum() - totals + extra_errors)).min())


def estimate_unseen_errors(lengths: IntArray) -> float:
    """Return the `extra_errors` that stand for one long wrong commitment, given sequence lengths.

    A policy that rarely commits can look precise only because the sample has no such commitment.
    The result is the amount by which an action's sequence is longer than the mean sequence.

    >>> [round(estimate_unseen_errors(np.array(100 * pair))) for pair in ([20, 20], [2, 38])]
    [0, 16]
    """
    lengths = np.minimum(lengths, np.quantile(lengths, _MAX_LENGTH_QUANTILE, method="lower"))
    return float(lengths.var() / lengths.mean())


def _sum_by_cluster(
    correct_counts: IntArray, counts: IntArray, player_ids: IntArray
) -> tuple[np.ndarray, np.ndarray]:
    """Sum both counts by player, or by sequence if players are few. Omit a total count of 0."""
    has_enough_players = np.count_nonzero(np.bincount(player_ids)) >= MIN_PLAYERS
    clusters = player_ids if has_enough_players else np.arange(len(counts))
    totals = np.bincount(clusters, counts)
    return np.bincount(clusters, correct_counts)[totals > 0], totals[totals > 0]
