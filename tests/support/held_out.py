"""Synthetic held-out predictions, for the tests of tuning."""

import numpy as np

from goalie_sdk.training.dataset import UNSCORED, Dataset
from goalie_sdk.training.models.base import ValidationResult

GOALS = ("a", "b", "c", "d")


def build_dataset(lengths, targets, players):
    """Return a session for each sequence. A target of `UNSCORED` makes the session a quit."""
    sequence_ids = np.arange(len(lengths)).repeat(lengths)
    row_count, row_targets = len(sequence_ids), np.asarray(targets)[sequence_ids]
    return Dataset(
        indices=np.zeros((row_count, 2), np.int64),
        elapsed=np.zeros(row_count),
        values=np.zeros((row_count, 0)),
        is_session_start=np.diff(sequence_ids, prepend=-1) > 0,
        targets=row_targets,
        extra_targets=np.zeros((row_count, 0), np.int64),
        quit_targets=(row_targets == UNSCORED).astype(np.int64),
        sequence_ids=sequence_ids,
        player_ids=np.asarray(players)[sequence_ids],
        candidate_rows=np.zeros(row_count, np.int64),
    )


def simulate_calibrated(seed, evidence=0.5, players=200):
    """Return calibrated predictions whose confidence rises within each sequence of 6 actions."""
    rng, count = np.random.default_rng(seed), 5 * players
    targets = rng.integers(len(GOALS), size=count)
    noise = rng.normal(size=(count, 6, len(GOALS)))
    increments = evidence * np.eye(len(GOALS))[targets, None] + np.sqrt(evidence) * noise
    odds = np.exp(increments.cumsum(1)).reshape(-1, len(GOALS))
    dataset = build_dataset([6] * count, targets, np.arange(count) // 5)
    return ValidationResult(dataset, odds / odds.sum(1, keepdims=True))


def build_constant(sequences):
    """Return predictions for (player, length, true goal, predicted goal, confidence) tuples."""
    players, lengths, targets, predictions, confidences = map(
        np.array, zip(*sequences, strict=True)
    )
    is_top, confidences = np.eye(len(GOALS))[predictions], confidences[:, None]
    probabilities = np.where(is_top, confidences, (1 - confidences) / (len(GOALS) - 1))
    dataset = build_dataset(lengths, targets, players)
    return ValidationResult(dataset, probabilities.repeat(lengths, 0))
