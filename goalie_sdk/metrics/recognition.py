"""The seven recognition metrics.

GOALIE is from Min et al., "A Generalized Multidimensional Evaluation Framework for Player Goal
Recognition", AIIDE 2016. In its example, a recognizer is correct on all of one sequence of three
actions and on none of another:

>>> from goalie_sdk.metrics import summarize_sequences
>>> actions = pl.DataFrame(
...     {"sequence": [0, 0, 0, 1, 1, 1], "truth": list("aaabbb"), "prediction": list("aaaaaa")}
... )
>>> scores = compute_scores(summarize_sequences(actions))
>>> round(scores.convergence_point, 3), round(scores.standardized_convergence_point, 3)
(0.333, 0.833)
"""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec import Struct

from goalie_sdk.errors import GoalieError
from goalie_sdk.metrics.sequences import Term, check_not_empty, compute_ratios, explode_goals

METRICS = (
    "accuracy_rate",
    "convergence_rate",
    "convergence_point",
    "standardized_convergence_point",
    "n_early_convergence_rate",
    "ranked_first",
    "convergence",
)
LOWER_IS_BETTER = frozenset({"convergence_point", "standardized_convergence_point"})


class Scores(Struct, frozen=True):
    """The seven metrics as fractions, and the numbers of scored actions and sequences.

    A sequence of n actions *converged* if its last prediction is correct; k is then the 1-based
    position where its final run of correct predictions starts.

    Attributes:
        accuracy_rate: Correct predictions divided by scored actions.
        convergence_rate: The fraction of sequences that converged.
        convergence_point: The mean k/n of the converged sequences; None if there are none.
        standardized_convergence_point: The mean k/n of all; k is n + penalty if not converged.
        n_early_convergence_rate: The fraction whose last N + 1 predictions are all correct.
        ranked_first: The mean over sequences of the fraction of correct predictions.
        convergence: The mean (n - k + 1)/n, which is 0 for a sequence that did not converge.
    """

    accuracy_rate: float
    convergence_rate: float
    convergence_point: float | None
    standardized_convergence_point: float
    n_early_convergence_rate: float
    ranked_first: float
    convergence: float
    actions: int
    sequences: int


def validate_settings(penalty: float, early: int) -> None:
    """Raise `GoalieError` if the metrics are undefined for `penalty` or `early`."""
    if not 0 <= penalty < math.inf:
        raise GoalieError(f"penalty must be a finite number of actions, 0 or more, got {penalty}.")
    if early < 0:
        raise GoalieError(f"early (N of N-early convergence) must be 0 or more, got {early}.")


def iter_metric_terms(
    sequences: pl.DataFrame, penalty: float = 1, early: int = 1
) -> Iterator[Term]:
    """Yield every sequence's numerator and denominator for each of `METRICS`, in that order."""
    validate_settings(penalty, early)
    n, correct, final_run = (
        sequences[name].to_numpy() for name in ("actions", "correct", "final_run")
    )
    converged, ones, k = final_run > 0, np.ones_like(n), n - final_run + 1
    yield "accuracy_rate", correct, n
    yield "convergence_rate", converged, ones
    yield "convergence_point", converged * k / n, converged
    yield "standardized_convergence_point", np.where(converged, k, n + float(penalty)) / n, ones
    yield "n_early_convergence_rate", (final_run > early) | (final_run == n), ones
    yield "ranked_first", correct / n, ones
    yield "convergence", final_run / n, ones


def compute_scores(sequences: pl.DataFrame, *, penalty: float = 1, early: int = 1) -> Scores:
    """Compute the seven metrics from the rows of `summarize_sequences`.

    Raises:
        DataError: `sequences` is empty, so no metric is defined.
    """
    check_not_empty(sequences)
    ratios = compute_ratios(iter_metric_terms(sequences, penalty, early))
    return Scores(**ratios, actions=int(sequences["actions"].sum()), sequences=sequences.height)


def compute_scores_by_goal(
    sequences: pl.DataFrame, *, penalty: float = 1, early: int = 1
) -> dict[str, Scores]:
    """Apply `compute_scores` to each true goal's sequences, most frequent goal first.

    A sequence counts for each of the goals that were achieved together at its end.
    """
    counts = explode_goals(sequences).select("goal", "actions", "correct", "final_run")
    groups = counts.partition_by("goal", as_dict=True)
    ordered = sorted(groups.items(), key=lambda item: (-item[1].height, item[0]))
    return {goal: compute_scores(rows, penalty=penalty, early=early) for (goal,), rows in ordered}
