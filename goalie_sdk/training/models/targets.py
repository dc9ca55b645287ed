"""Training targets that several families share: goals achieved together, and quitting."""

import numpy as np

from goalie_sdk.training.dataset import UNSCORED, Dataset, IntArray

MIN_QUIT_SESSIONS = 20
QUIT_LOSS_WEIGHT = 0.5  # relative to the goal loss, in a network that learns both


def sample_targets(target_sets: IntArray, rng: np.random.Generator) -> IntArray:
    """Draw one goal from each set on the last axis, so that goals achieved together share the loss.

    An empty set gives `UNSCORED`.
    """
    sizes = (target_sets != UNSCORED).sum(-1, keepdims=True)
    return np.take_along_axis(target_sets, rng.integers(sizes.clip(1)), -1)[..., 0]


def can_learn_quit_risk(dataset: Dataset) -> bool:
    """Return whether each of the two quit targets occurs in `MIN_QUIT_SESSIONS` sessions."""
    return all(
        len(np.unique(dataset.session_ids[dataset.quit_targets == target])) >= MIN_QUIT_SESSIONS
        for target in (0, 1)
    )
