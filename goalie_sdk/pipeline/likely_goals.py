"""Selection of each action's `likely_goals`: a short list that contains the true goal."""

import numpy as np
from numpy.typing import NDArray

from goalie_sdk.pipeline.batch import NO_GOAL, GoalIndices

_DEFAULT_TOTAL_PROBABILITY = 0.9


def select_likely_goals(
    scores: NDArray[np.float32], top_goals: GoalIndices, threshold: float | None
) -> tuple[GoalIndices, NDArray[np.intp]]:
    """Return the likely goals of all rows in one array, and the number that each row has.

    A row lists its top goal, and then the other goals by descending score and ascending index:
    those with a score of at least `threshold`, or with None, as many as bring the total to 0.9.
    A goal with a score of 0 is never listed, and a row without a top goal lists none.

    >>> scores = np.array([[0.3, 0.05, 0.65], [0.0, 0.0, 0.0], [0.5, 0.5, 0.0]], np.float32)
    >>> goals, counts = select_likely_goals(scores, np.array([2, NO_GOAL, 1]), 0.2)
    >>> goals.tolist(), counts.tolist()
    ([2, 0, 1, 0], [2, 0, 2])
    """
    top_scores = scores[np.arange(len(scores)), top_goals].astype(np.float64)
    has_top_goal = (top_goals != NO_GOAL) & (top_scores > 0)
    if threshold is None:
        may_list_more = top_scores < _DEFAULT_TOTAL_PROBABILITY
    else:
        may_list_more = (scores >= np.float64(threshold)).sum(1) > 1
    (rows,) = (has_top_goal & may_list_more).nonzero()  # sorting is slow, and most rows need none
    ranked_goals, is_likely = _rank_goals(scores.take(rows, 0), top_goals[rows], threshold)
    counts = has_top_goal.astype(np.intp)
    counts[rows] = is_likely.sum(1)
    goals = top_goals.repeat(counts)
    goals[may_list_more.repeat(counts)] = ranked_goals[is_likely]
    return goals, counts


def _rank_goals(
    scores: NDArray[np.float32], top_goals: GoalIndices, threshold: float | None
) -> tuple[GoalIndices, NDArray[np.bool_]]:
    """Return each row's goals in list order, and whether each of them is listed."""
    rows, sort_keys = np.arange(len(scores)), -scores
    sort_keys[rows, top_goals] = -np.inf
    order = sort_keys.argsort(1, kind="stable")
    sorted_scores = scores.take(order + rows[:, None] * scores.shape[1]).astype(np.float64)
    is_likely = sorted_scores > 0
    if threshold is None:
        is_likely[:, 1:] &= sorted_scores[:, :-1].cumsum(1) < _DEFAULT_TOTAL_PROBABILITY
    else:
        is_likely &= sorted_scores >= threshold
    return order, is_likely
