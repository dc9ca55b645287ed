"""Tunes `likely_goals_threshold` by split conformal prediction."""

import numpy as np

from goalie_sdk import metrics
from goalie_sdk.training.dataset import UNSCORED, FloatArray
from goalie_sdk.training.models.base import ValidationResult

_MIN_THRESHOLD = 1e-6
# The quantile is a held-out probability, which may recur in play with a different rounding error.
_ROUNDING_MARGIN = 1e-4


def tune_likely_goals_threshold(validation: ValidationResult, coverage: float) -> float:
    """Return the highest threshold whose lists hold a true goal for `coverage` of new actions.

    The finite-sample correction counts sequences, because the actions of one are not independent.
    """
    dataset = validation.dataset
    sequence_count = len(np.unique(dataset.sequence_ids[dataset.scored_rows]))
    error_rate = max(1 - coverage * (sequence_count + 1) / sequence_count, 0)
    threshold = np.quantile(_compute_max_thresholds(validation), error_rate, method="lower")
    return max(float(threshold) * (1 - _ROUNDING_MARGIN), _MIN_THRESHOLD)


def score_likely_goals(validation: ValidationResult, threshold: float) -> metrics.LikelyGoalsScores:
    """Return the scores of the lists that `threshold` gives."""
    sizes = np.maximum((validation.probabilities >= threshold).sum(1), 1)
    coverage = np.mean(_compute_max_thresholds(validation) >= threshold)
    return metrics.LikelyGoalsScores(float(coverage), float(sizes.mean()), len(sizes))


def _compute_max_thresholds(validation: ValidationResult) -> FloatArray:
    """Return the highest threshold at which each action's list holds a true goal.

    That is 1 if the top goal is true, since every list holds the top goal.
    """
    dataset, probabilities = validation.dataset, validation.probabilities
    targets = dataset.target_sets[dataset.scored_rows]
    true_probabilities = np.take_along_axis(probabilities, targets, 1) * (targets != UNSCORED)
    is_top_true = (targets == probabilities.argmax(1, keepdims=True)).any(1)
    return np.where(is_top_true, 1, true_probabilities.max(1))
