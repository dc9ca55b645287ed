"""The coverage and size of the `likely_goals` lists, from counts that can be added.

>>> actions = pl.DataFrame({"truth": ["a", "b", "b"], "likely_goals": [["c", "a"], ["c"], None]})
>>> compute_likely_goals_scores(count_likely_goals(actions))
LikelyGoalsScores(coverage=0.5, mean_size=1.5, actions=2)
"""

import numpy as np
import polars as pl
from msgspec import Struct

from goalie_sdk.metrics.sequences import Floats


class LikelyGoalsScores(Struct, frozen=True):
    """The scores of the `likely_goals` lists.

    Attributes:
        coverage: The fraction of the lists that contain a true goal.
        mean_size: The mean number of goals in a list.
        actions: The number of scored actions that have a list.
    """

    coverage: float
    mean_size: float
    actions: int


def count_likely_goals(actions: pl.DataFrame) -> Floats:
    """Count the lists of scored `actions`, those that contain a true goal, and their items."""
    if "likely_goals" not in actions:
        return np.zeros(3)
    goals = pl.col("likely_goals")
    is_covered = goals.list.contains(pl.col("truth"))
    if "truths" in actions:
        is_covered |= goals.list.set_intersection("truths").list.len() > 0
    counts = actions.select(
        lists=goals.count(), covered=is_covered.sum(), items=goals.list.len().cast(pl.Int64).sum()
    )
    return np.array(counts.row(0), np.float64)


def compute_likely_goals_scores(counts: Floats) -> LikelyGoalsScores | None:
    """Compute the scores from the result of `count_likely_goals`; None if there is no list."""
    list_count, covered_count, item_count = counts.tolist()
    if not list_count:
        return None
    return LikelyGoalsScores(covered_count / list_count, item_count / list_count, int(list_count))
