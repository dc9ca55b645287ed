"""Tunes the intent `Policy` for a target precision."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from goalie_sdk import metrics
from goalie_sdk.intents import Policy
from goalie_sdk.pipeline.batch import NO_GOAL
from goalie_sdk.pipeline.intent_tracker import IntentTracker
from goalie_sdk.training.tuning.bounds import (
    compute_leave_one_out_precision,
    compute_precision_bound,
    estimate_unseen_errors,
)
from goalie_sdk.training.tuning.held_out import SAMPLE_SIZE, sample_segments

_MIN_ENTER = 0.6
_ENTER_GRID = (*np.arange(_MIN_ENTER, 0.79, 0.025), *np.arange(0.8, 0.999, 0.015))
# (smoothing, enter - leave), from the most responsive to the most stable.
_HYSTERESIS_GRID = ((0.0, 0.05), (0.0, 0.15), (0.4, 0.2), (0.7, 0.3), (0.85, 0.4))
_MIN_GAP = 0.025  # between `leave` and the threshold of a single goal
_MIN_SWITCH_REDUCTION = 4  # the ratio of top-1 prediction switches to intent switches
_SWITCH_COST = 3  # in actions with a correct intent
_OVERCONFIDENCE_PRIOR_SEQUENCES = 50
_MIN_LOG_RATIO = 0.1
_MAX_SMALL_SAMPLE_SEQUENCES = 400
_SILENT_POLICY = Policy(enter=1.0)  # commits only a certain goal, such as the only candidate


class _Trial(NamedTuple):
    """A policy, its utility, and the highest target precision for which it qualifies."""

    policy: Policy
    utility: float
    supported_precision: float


class PolicyTuner:
    """Evaluates policies on about `sample_size` of `actions`, a result of `build_goal_table`."""

    def __init__(
        self,
        actions: pl.DataFrame,
        goals: Sequence[str],
        *,
        lead: int = metrics.DEFAULT_LEAD,
        sample_size: int = SAMPLE_SIZE,
    ) -> None:
        self._goals, self._lead = goals, lead
        confident_actions = actions.filter(pl.col("confidence") >= _MIN_ENTER)
        log_ratio = confident_actions.select(_compute_log_odds_ratio()).item()
        self._overconfidence = float(np.exp(log_ratio or 0))
        self._goal_overconfidences = _estimate_overconfidences(confident_actions, goals)
        self._is_small_sample = actions["sequence"].n_unique() <= _MAX_SMALL_SAMPLE_SEQUENCES
        self._sample, self._batch = sample_segments(actions, sample_size)
        self._predictions = self._sample["prediction"].to_numpy()
        self._confidences = self._sample["confidence"].to_numpy()
        sequences = metrics.summarize_sequences(self._sample)
        self._top1_switches = sequences["switches"]
        self._extra_errors = estimate_unseen_errors(sequences["actions"].to_numpy())

    def summarize_intents(self, policy: Policy) -> pl.DataFrame:
        """Return the sample's sequences, with the counts that the intent metrics need."""
        tracker = IntentTracker(policy, self._batch.slots[-1] + 1, goals=self._goals)
        intents = tracker.update_intents(self._batch, self._predictions, self._confidences)
        intent = pl.Series(intents, dtype=pl.Int64).replace(NO_GOAL, None)
        actions = self._sample.drop("prediction").with_columns(intent=intent)
        sequences = metrics.summarize_sequences(actions, extra_columns=["player"])
        return sequences.with_columns(self._top1_switches)

    def evaluate_policy(self, policy: Policy) -> metrics.IntentScores:
        """Return the intent scores that `policy` achieves on the sample."""
        return metrics.compute_intent_scores(self.summarize_intents(policy), lead=self._lead)

    def tune_policy(self, precision: float) -> Policy:
        """Return the most useful stable policy that the sample supports at `precision`.

        Utility is the fraction of actions with a correct intent plus `called_in_time`, less a cost
        for each switch. The candidates for a higher `precision` are a subset of those for a lower.
        """
        trials = [trial for trial in self._trials if trial.supported_precision >= precision]
        return max(trials, key=lambda trial: trial.utility).policy if trials else _SILENT_POLICY

    @cached_property
    def _trials(self) -> list[_Trial]:
        return [trial for item in _HYSTERESIS_GRID for trial in self._iter_stable_trials(*item)]

    def _iter_stable_trials(self, smoothing: float, gap: float) -> Iterator[_Trial]:
        for enter in _ENTER_GRID:
            policy = self._build_policy(enter, smoothing, gap)
            sequences = self.summarize_intents(policy)
            scores = metrics.compute_intent_scores(sequences, lead=self._lead)
            if scores.precision is None:
                return
            if _MIN_SWITCH_REDUCTION * scores.switches_per_100 <= scores.top1_switches_per_100:
                utility = scores.coverage * scores.precision + scores.called_in_time
                utility -= _SWITCH_COST * scores.switches_per_100 / 100
                yield _Trial(policy, utility, self._compute_supported_precision(policy, sequences))

    def _compute_supported_precision(self, policy: Policy, sequences: pl.DataFrame) -> float:
        """Return the highest target for which `policy` qualifies: a lower bound on its precision.

        A small sample bounds no policy closely. There the model's confidence is further evidence,
        so a target also qualifies if the measured precision reaches it, and so does `policy.enter`
        after a correction for the model's overconfidence.
        """
        columns = [*map(np.asarray, sequences["intent_correct", "intent_predicted", "player"])]
        bound = compute_precision_bound(*columns, extra_errors=self._extra_errors)
        if not self._is_small_sample:
            return bound
        measured = compute_leave_one_out_precision(*columns, extra_errors=self._extra_errors)
        calibrated_enter = _multiply_odds(policy.enter, min(1 / self._overconfidence, 1))
        return max(bound, min(round(calibrated_enter, 3), measured))

    def _build_policy(self, enter: float, smoothing: float, gap: float) -> Policy:
        """Multiply the odds of `enter` for each goal by that goal's overconfidence."""
        enter, leave = round(float(enter), 3), round(float(enter) - gap, 3)
        min_enter = max(leave + _MIN_GAP, _MIN_ENTER)
        enter_by_goal = {
            goal: round(max(_multiply_odds(enter, ratio), min_enter), 3)
            for goal, ratio in self._goal_overconfidences.items()
        }
        return Policy(enter, leave, smoothing, enter_by_goal=enter_by_goal)


def _estimate_overconfidences(actions: pl.DataFrame, goals: Sequence[str]) -> dict[str, float]:
    """Return the odds ratio of confidence to accuracy, for the goals where it is clearly not 1.

    The ratio shrinks toward 1 for a goal with few sequences.
    """
    sequence_count = pl.col("sequence").n_unique()
    weight = sequence_count / (sequence_count + _OVERCONFIDENCE_PRIOR_SEQUENCES)
    log_ratio, groups = weight * _compute_log_odds_ratio(), actions.group_by("prediction")
    return {
        goals[index]: float(np.exp(value))
        for index, value in groups.agg(log_ratio.round(3)).sort("prediction").iter_rows()
        if abs(value) >= _MIN_LOG_RATIO
    }


def _compute_log_odds_ratio() -> pl.Expr:
    """Return the log odds of the mean confidence, minus those of the accuracy."""

    def compute_log_odds(column: str) -> pl.Expr:
        probability = pl.col(column).cast(pl.Float64).mean().clip(0.02, 0.98)
        return (probability / (1 - probability)).log()

    return compute_log_odds("confidence") - compute_log_odds("is_correct")


def _multiply_odds(probability: float, ratio: float) -> float:
    return probability * ratio / (probability * ratio + 1 - probability)
