"""The expected calibration error, from counts that can be added across partitions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from goalie_sdk.metrics.sequences import Floats

CALIBRATION_BINS = 10


def compute_calibration_bins(
    confidence: NDArray[Any], correct_counts: NDArray[Any], action_counts: Floats | None = None
) -> Floats:
    """Return three rows of ten confidence bins: action count, confidence sum, correct count.

    A confidence that is NaN or outside [0, 1] is excluded.

    Args:
        correct_counts: The number of correct actions at each `confidence`; may be Boolean.
        action_counts: The number of actions at each `confidence`; by default 1.
    """
    is_valid = (confidence >= 0) & (confidence <= 1)
    confidence = confidence[is_valid]
    counts = None if action_counts is None else action_counts[is_valid]
    confidence_sums = confidence if counts is None else confidence * counts
    bin_indices = np.minimum((confidence * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    sums = [
        np.bincount(bin_indices, weights, CALIBRATION_BINS)
        for weights in (counts, confidence_sums, correct_counts[is_valid])
    ]
    return np.array(sums, np.float64)


def compute_calibration_error(bins: Floats) -> float | None:
    """Return the mean of |confidence - accuracy| over the bins, weighted by action count.

    >>> confidence, is_correct = np.array([0.75, 0.75, 1, 1]), np.array([True, False, True, True])
    >>> compute_calibration_error(compute_calibration_bins(confidence, is_correct))
    0.125
    """
    action_counts, confidence_sums, correct_counts = bins
    if not action_counts.any():
        return None
    return float(np.abs(confidence_sums - correct_counts).sum() / action_counts.sum())
