"""A corpus as arrays: the encoded events that a served model would receive, and their targets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goalie_sdk.corpus.conversion import encode_row_values, encode_rows
from goalie_sdk.corpus.table import KIND, Corpus, find_run_starts, is_model_action
from goalie_sdk.encoding import (
    ABSENT,
    FIRST_NAME,
    UNKNOWN_ELAPSED,
    UNSEEN,
    Encoder,
    Vocabulary,
    compute_elapsed_seconds,
)

UNSCORED = -1
_MAX_TARGETS = 16  # per row; it bounds the width of `extra_targets`
_MIN_SEGMENT_COUNT = 100  # segments that lose a prop independently
_SEQUENCE_GROUP_COUNT = 40  # groups of consecutive sequences, where players are too few to split

type IntArray = NDArray[np.integer[Any]]
type FloatArray = NDArray[np.floating[Any]]
type BoolArray = NDArray[np.bool_]


@dataclass(frozen=True)
class Dataset:
    """Whole sessions, with one row per event that the model reads.

    Attributes:
        indices: The encoder's output, with shape (rows, columns).
        elapsed: The result of `compute_elapsed_seconds` for each row.
        values: The numeric props, with shape (rows, `Vocabulary.numeric`); NaN if missing.
        is_session_start: Whether a row is the first of its session.
        targets: The index of the true goal in `Vocabulary.goals`, or `UNSCORED`.
        extra_targets: The other goals that were achieved together with the target, with shape
            (rows, usually 0), padded with `UNSCORED`.
        quit_targets: 1 if the session ends unfinished before another goal, 0 if not, or `UNSCORED`.
        sequence_ids: Equal for the scored rows of one sequence and the unscored rows after them.
        player_ids: Equal for the rows of one player.
        candidate_rows: The index of the row of `Corpus.labelled` that set each row's candidates.
    """

    indices: IntArray
    elapsed: FloatArray
    values: FloatArray
    is_session_start: BoolArray
    targets: IntArray
    extra_targets: IntArray
    quit_targets: IntArray
    sequence_ids: IntArray
    player_ids: IntArray
    candidate_rows: IntArray

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def scored_rows(self) -> IntArray:
        """The indices of the rows that have a target."""
        return np.flatnonzero(self.targets != UNSCORED)

    @cached_property
    def target_sets(self) -> IntArray:
        """Every true goal of each row: `targets`, then the columns of `extra_targets`."""
        return np.column_stack([self.targets, self.extra_targets])

    @cached_property
    def is_achieved(self) -> BoolArray:
        """Whether each row is an `achieved` or `abandoned` event."""
        return np.asarray(self.indices[:, -1] != ABSENT)

    @cached_property
    def session_ids(self) -> IntArray:
        """The session of each row, numbered from 0."""
        return np.asarray(self.is_session_start.cumsum() - 1)

    @property
    def session_count(self) -> int:
        return int(self.session_ids[-1]) + 1

    @cached_property
    def session_start_rows(self) -> IntArray:
        """For each row, the index of the first row of its session."""
        return find_last_true_indices(self.is_session_start)

    def compute_tick_s(self) -> float | None:
        """Return the median positive interval between events, or None if events have no times."""
        intervals = self.elapsed[self.elapsed > 0]
        return float(np.median(intervals)) if len(intervals) else None

    def compute_duration_weights(self) -> FloatArray:
        """Return row weights proportional to the square root of the time until the next event.

        A prediction is current until the next event, and a game may read it at any moment. The
        square root is a compromise between weighting by action and by game time. The mean weight
        of the scored rows is 1.
        """
        durations = np.append(self.elapsed[1:], np.float64(UNKNOWN_ELAPSED))
        ticks = durations / (self.compute_tick_s() or 1.0)
        weights = np.where(ticks < 0, 1, ticks.clip(0.1, 10) ** 0.5)
        return np.asarray(weights / weights[self.scored_rows].mean(), np.float32)

    def select_targets(self, mask: BoolArray) -> Self:
        """Return a copy with targets only in `mask`; each session ends at its last target."""
        masked = replace(
            self,
            targets=np.where(mask, self.targets, UNSCORED),
            extra_targets=np.where(mask[:, None], self.extra_targets, UNSCORED),
            quit_targets=np.where(mask, self.quit_targets, UNSCORED),
        )
        rows = np.flatnonzero((masked.targets != UNSCORED) | (masked.quit_targets != UNSCORED))
        last_target_rows = np.full(self.session_count, -1)
        last_target_rows[self.session_ids[rows]] = rows
        is_required = np.arange(len(self)) <= last_target_rows[self.session_ids]
        return type(self)(*(getattr(masked, field.name)[is_required] for field in fields(self)))

    def assign_folds(
        self, fold_count: int, rng: np.random.Generator, *, min_players: int = 3
    ) -> IntArray:
        """Assign the players at random to at most `fold_count` folds; return each row's fold.

        With fewer than `min_players` players, groups of consecutive sequences are assigned instead.
        """
        group_ids = self.player_ids
        if len(np.unique(group_ids[self.scored_rows])) < min_players:
            group_ids = self.sequence_ids * _SEQUENCE_GROUP_COUNT // (self.sequence_ids.max() + 1)
        shuffled_groups = rng.permutation(np.unique(group_ids[self.scored_rows]))
        # A group without a scored row may have quit targets, so it also gets a fold that exists.
        fold_by_group = np.arange(group_ids.max() + 1) % min(fold_count, len(shuffled_groups))
        fold_by_group[shuffled_groups] = np.arange(len(shuffled_groups)) % fold_count
        return fold_by_group[group_ids]

    def sample_validation_mask(self, rng: np.random.Generator) -> BoolArray:
        """Select the rows of about 10 % of the players, or of the sequences if players are few."""
        return np.asarray(self.assign_folds(10, rng, min_players=8) == 0)

    def split_validation(self, rng: np.random.Generator) -> tuple[Self, Self]:
        """Return a training set of about 90 % and a validation set of the rest."""
        validation_mask = self.sample_validation_mask(rng)
        return self.select_targets(~validation_mask), self.select_targets(validation_mask)

    def augment_with_missing_values(self, rng: np.random.Generator) -> Self:
        """Return a copy with the unknown names and missing values that occur in live play.

        Names become `UNSEEN`, rare names with a higher probability, and props become `ABSENT`.
        Some sessions lose one prop, or their times, in every row. A session that is a large part
        of the data is treated as several, so that a small playtest does not lose much of a prop.
        """
        indices = self.indices.copy()
        positions = np.arange(len(self)) - self.session_start_rows
        segment_ids = (positions % math.ceil(len(self) / _MIN_SEGMENT_COUNT) == 0).cumsum() - 1

        def sample_sessions(probability: float) -> BoolArray:
            return np.asarray(rng.random(segment_ids[-1] + 1)[segment_ids] < probability)

        for column_index, column in enumerate(indices.T):
            unseen_probability = 0.005 + 0.25 / (0.25 + np.bincount(column)[column])
            samples = rng.random(len(self), np.float32)
            column[(samples < unseen_probability) & (column != ABSENT)] = UNSEEN
            is_prop_column = 0 < column_index < indices.shape[1] - 1
            if is_prop_column:
                column[(samples > 0.995) | sample_sessions(0.02)] = ABSENT
        elapsed = np.where(sample_sessions(0.1), UNKNOWN_ELAPSED, self.elapsed)
        values = self.values.copy()
        for column in values.T:
            column[(rng.random(len(self), np.float32) > 0.995) | sample_sessions(0.02)] = np.nan
        return replace(self, indices=indices, elapsed=elapsed, values=values)


def find_last_true_indices(mask: BoolArray) -> IntArray:
    """For each element, return the index of the last True at or before it; 0 if there is none.

    >>> find_last_true_indices(np.array([True, False, False, True, False])).tolist()
    [0, 0, 0, 3, 3]
    """
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), 0))


def build_dataset(corpus: Corpus, vocabulary: Vocabulary) -> Dataset:
    """Encode `corpus`. An action whose goal is not in `vocabulary` is `UNSCORED`."""
    session = pl.col("session")
    rows = select_input_rows(corpus).with_columns(
        is_session_start=(session != session.shift()).fill_null(True),
        previous_time=pl.col("time").forward_fill().shift().over("session"),
        sequence=(pl.col("sequence").rank("dense") - 1).forward_fill().fill_null(0),
        player=pl.col("player").rank("dense"),
    )
    elapsed, _ = compute_elapsed_seconds(rows["time"].to_numpy(), rows["previous_time"].to_numpy())
    target_sets = _encode_target_sets(rows, vocabulary.goals)
    encoder = Encoder(vocabulary)
    return Dataset(
        indices=encode_rows(rows, encoder),
        elapsed=elapsed,
        values=encode_row_values(rows, encoder),
        is_session_start=rows["is_session_start"].to_numpy(),
        targets=target_sets[:, 0].copy(),
        extra_targets=target_sets[:, 1:],
        quit_targets=rows["quit"].cast(pl.Int64).fill_null(UNSCORED).to_numpy(),
        sequence_ids=rows["sequence"].to_numpy().astype(np.int64),
        player_ids=rows["player"].to_numpy().astype(np.int64),
        candidate_rows=rows["candidate_row"].to_numpy(),
    )


def build_goal_one_hot(vocabulary: Vocabulary) -> FloatArray:
    """Return a one-hot row for each index of the goal column; zeros for `ABSENT` and `UNSEEN`."""
    return np.eye(vocabulary.column_sizes[-1], len(vocabulary.goals), -FIRST_NAME, np.float32)


def select_input_rows(corpus: Corpus) -> pl.DataFrame:
    """Return the rows of `corpus.labelled` that a model steps through.

    They gain the columns `quit` and `candidate_row`. As in `Pipeline.open_session`, each goal of a
    `start` row becomes an `achieved` row.
    """
    rows, kind = corpus.labelled, pl.col("kind")
    sets_candidates = find_run_starts(rows["session"]) | (rows["kind"] == "candidates").to_numpy()
    rows = rows.with_columns(
        quit=corpus.quit_labels, candidate_row=find_last_true_indices(sets_candidates)
    )
    if "achieved" in rows:
        has_goals = (kind == "start") & (pl.col("achieved").list.len() > 0)
        rows = rows.with_columns(
            goal=pl.when(has_goals).then("achieved").otherwise(pl.concat_list("goal")),
            kind=pl.when(has_goals).then(pl.lit("achieved", KIND)).otherwise(kind),
            time=pl.when(kind != "start").then("time"),
        )
        rows = rows.drop("achieved").explode("goal")
    return rows.filter(is_model_action(corpus.rules) | kind.is_in(["achieved", "abandoned"]))


def _encode_target_sets(rows: pl.DataFrame, goals: Sequence[str]) -> IntArray:
    """Return the indices of each row's true goals that are in `goals`, padded with `UNSCORED`."""
    goal_indices = {goal: index for index, goal in enumerate(goals)}
    truths = pl.col("truths") if "truths" in rows else pl.concat_list("truth")
    goal_index = pl.element().replace_strict(goal_indices, default=None, return_dtype=pl.Int64)
    targets = rows.select(truths.list.eval(goal_index).list.drop_nulls()).to_series()
    column_count = min(np.max(targets.list.len().fill_null(0).to_numpy(), initial=1), _MAX_TARGETS)
    columns = (targets.list.get(index, null_on_oob=True) for index in range(column_count))
    return np.column_stack([column.fill_null(UNSCORED).to_numpy() for column in columns])
