"""Tunes the `StrugglePolicy`."""

from itertools import product

import numpy as np
import polars as pl

from goalie_sdk import metrics
from goalie_sdk.intents import StrugglePolicy
from goalie_sdk.pipeline.struggle_tracker import StruggleTracker
from goalie_sdk.training.dataset import BoolArray
from goalie_sdk.training.tuning.bounds import compute_precision_bound
from goalie_sdk.training.tuning.held_out import SAMPLE_SIZE, sample_segments

_SMOOTHING_GRID = (0.5, 0.75, 0.9)
_ENTER_QUANTILES = (0.2, 0.35, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.88, 0.91, 0.94, 0.96, 0.98, 0.99)
_LEAVE_RATIO = 0.8
_BETA = 0.5  # of the F-score: precision matters more than recall
_SWITCH_COST = 3  # in quit actions
_MIN_QUITS = 5
_MIN_RECALL = 0.1
_MIN_PRECISION = 0.3
_MIN_GAIN = 0.05  # of the precision bound over the base rate


class StruggleTuner:
    """Evaluates policies on about `sample_size` of `actions`, a result of `build_quit_table`."""

    def __init__(self, actions: pl.DataFrame, *, sample_size: int = SAMPLE_SIZE) -> None:
        self._sample, self._batch = sample_segments(actions, sample_size)
        self._risks = self._sample["quit_risk"].to_numpy()
        self._is_quit = self._sample["quit"].to_numpy()
        self._is_segment_start = np.diff(self._batch.slots, prepend=-1) > 0
        self._players = self._sample["player"].to_numpy()[self._is_segment_start]

    def evaluate_policy(self, policy: StrugglePolicy) -> metrics.StruggleScores:
        """Return the scores that `policy` achieves on the sample."""
        actions = self._sample.with_columns(struggle=self._track_struggles(policy))
        scores = metrics.compute_struggle_scores(metrics.count_struggles(actions))
        assert scores  # the sample is not empty
        return scores

    def tune_policy(self) -> StrugglePolicy | None:
        """Return the policy with the best F-score, computed from a lower bound on its precision.

        Returns None if too few sessions end in a quit, or no policy is precise enough to act on.
        """
        if self._is_quit[self._is_segment_start].sum() < _MIN_QUITS:
            return None
        thresholds = np.unique(np.quantile(self._risks, _ENTER_QUANTILES)).tolist()
        policies = [
            StrugglePolicy(round(enter, 3), round(_LEAVE_RATIO * enter, 3), smoothing)
            for smoothing, enter in product(_SMOOTHING_GRID, thresholds)
        ]
        utilities = [self._compute_utility(policy) for policy in policies]
        return policies[np.argmax(utilities)] if max(utilities) > 0 else None

    def _track_struggles(self, policy: StrugglePolicy) -> BoolArray:
        tracker = StruggleTracker(policy, len(self._players))
        return np.array(tracker.update_struggles(self._batch, self._risks))

    def _compute_utility(self, policy: StrugglePolicy) -> float:
        is_struggling, slots = self._track_struggles(policy), self._batch.slots
        counts, correct_counts = (
            np.bincount(slots[mask], minlength=len(self._players))
            for mask in (is_struggling, is_struggling & self._is_quit)
        )
        precision = compute_precision_bound(correct_counts, counts, self._players)
        recall = correct_counts.sum() / self._is_quit.sum()
        min_precision = max(self._is_quit.mean() + _MIN_GAIN, _MIN_PRECISION)
        if recall < _MIN_RECALL or precision < min_precision:
            return 0.0
        is_switch = is_struggling[:-1] & ~is_struggling[1:] & ~self._is_segment_start[1:]
        f_score = (1 + _BETA**2) * precision * recall / (_BETA**2 * precision + recall)
        return float(f_score - _SWITCH_COST * is_switch.sum() / self._is_quit.sum())
