"""Held-out predictions as tables of actions, and samples of them that a tracker can process.

A *segment* ends at an `achieved` or `abandoned` event, or at the end of its session.
"""

import math

import numpy as np
import polars as pl

from goalie_sdk import metrics
from goalie_sdk.corpus.table import get_sample_mask
from goalie_sdk.pipeline.batch import ACTION, EventBatch
from goalie_sdk.training.dataset import UNSCORED, Dataset, FloatArray, IntArray
from goalie_sdk.training.models.base import ValidationResult

SAMPLE_SIZE = 80_000


def build_goal_table(validation: ValidationResult) -> pl.DataFrame:
    """Return the input of `metrics.summarize_sequences`, with goal indices for names.

    It also has the columns `segment`, `player`, `confidence` and `is_correct`.
    """
    dataset, probabilities = validation.dataset, validation.probabilities
    rows = dataset.scored_rows
    actions = _build_action_table(dataset, rows).with_columns(
        sequence=dataset.sequence_ids[rows],
        truth=dataset.targets[rows].astype(np.int64),
        prediction=probabilities.argmax(1),
        confidence=probabilities.max(1),
    )
    if dataset.extra_targets.shape[1]:
        truths = dataset.target_sets[rows].astype(np.int64)
        actions = actions.with_columns(truths=pl.Series(truths).arr.to_list())
    return actions.with_columns(is_correct=metrics.is_true_goal(actions, "prediction"))


def build_quit_table(dataset: Dataset, quit_risks: FloatArray) -> pl.DataFrame:
    """Return the columns `segment`, `player`, `quit_risk` and `quit` of the uncensored actions."""
    rows = np.flatnonzero(dataset.quit_targets != UNSCORED)
    return _build_action_table(dataset, rows).with_columns(
        quit_risk=quit_risks[rows], quit=dataset.quit_targets[rows] == 1
    )


def _build_action_table(dataset: Dataset, rows: IntArray) -> pl.DataFrame:
    segments = (dataset.is_session_start | dataset.is_achieved).cumsum()
    return pl.DataFrame({"segment": segments[rows], "player": dataset.player_ids[rows]})


def sample_segments(actions: pl.DataFrame, sample_size: int) -> tuple[pl.DataFrame, EventBatch]:
    """Return whole segments with about `sample_size` rows, and a batch with a slot for each."""
    period = math.ceil(actions.height / sample_size)
    is_sampled = get_sample_mask(period, pl.col("segment").rle_id())
    sample = actions.filter(is_sampled).head(2 * sample_size)
    slots = sample["segment"].rle_id().to_numpy().astype(np.intp)
    kinds, times = np.full(len(slots), ACTION, np.int8), np.full(len(slots), np.nan)
    return sample, EventBatch(slots, kinds, times)
