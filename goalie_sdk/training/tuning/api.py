"""`tune_policies`: every threshold of a model file, and the validation scores that it stores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from goalie_sdk import metrics
from goalie_sdk.evaluation.results.bootstrap import (
    bootstrap_metrics,
    compute_clipped_intervals,
)
from goalie_sdk.intents import Policy, StrugglePolicy
from goalie_sdk.training.models.base import ValidationResult
from goalie_sdk.training.tuning.held_out import build_goal_table, build_quit_table
from goalie_sdk.training.tuning.intent_policy import PolicyTuner
from goalie_sdk.training.tuning.likely_goals import score_likely_goals, tune_likely_goals_threshold
from goalie_sdk.training.tuning.struggle_policy import StruggleTuner

type HeldOutScores = dict[str, float | None]

_DEFAULT_PRECISION = 0.9
_REPORTED_PRECISIONS = (0.6, 0.7, 0.8, 0.9, 0.95)


class TuningResult(NamedTuple):
    """The tuned fields of `ModelInfo`, and `TrainingSummary.held_out`."""

    policy: Policy
    likely_goals_threshold: float
    struggle_policy: StrugglePolicy | None
    held_out: HeldOutScores


def tune_policies(
    validation: ValidationResult,
    goals: Sequence[str],
    *,
    precision: float | None,
    lead: int = metrics.DEFAULT_LEAD,
) -> TuningResult:
    """Choose the thresholds of intents, likely goals and struggles.

    Args:
        goals: The names of the columns of `validation.probabilities`.
        precision: The target for intents, and for the coverage of likely goals. None keeps the
            default `Policy`, and the target of likely goals is then 0.9.
        lead: The number of actions before its goal by which an intent is in time.
    """
    actions = build_goal_table(validation)
    held_out = _score_predictions(actions)

    tuner = PolicyTuner(actions, goals, lead=lead)
    policy = Policy() if precision is None else tuner.tune_policy(precision)
    held_out |= _score_intents(tuner.summarize_intents(policy), lead)
    if precision is not None:
        for target in _REPORTED_PRECISIONS:
            scores = tuner.evaluate_policy(tuner.tune_policy(target))
            held_out[f"intent_coverage_at_{target}"] = scores.coverage

    threshold = tune_likely_goals_threshold(validation, precision or _DEFAULT_PRECISION)
    likely_goals = score_likely_goals(validation, threshold)
    held_out["likely_goals_coverage"] = likely_goals.coverage
    held_out["likely_goals_mean_size"] = likely_goals.mean_size

    struggle_policy, quit_scores = _tune_struggle(validation)
    return TuningResult(policy, threshold, struggle_policy, held_out | quit_scores)


def _score_predictions(actions: pl.DataFrame) -> HeldOutScores:
    scores = metrics.compute_scores(metrics.summarize_sequences(actions))
    confidence, is_correct = map(np.asarray, actions["confidence", "is_correct"])
    bins = metrics.compute_calibration_bins(confidence, is_correct)
    return {
        "actions": scores.actions,
        "players": actions["player"].n_unique(),
        "accuracy_rate": scores.accuracy_rate,
        "standardized_convergence_point": scores.standardized_convergence_point,
        "expected_calibration_error": metrics.compute_calibration_error(bins),
    }


def _score_intents(sequences: pl.DataFrame, lead: int) -> HeldOutScores:
    scores = metrics.compute_intent_scores(sequences, lead=lead)
    (samples,) = bootstrap_metrics([sequences], lead=lead)
    intervals = compute_clipped_intervals(samples, metrics.METRICS + metrics.INTENT_METRICS)
    low, high = intervals["precision"] or (None, None)
    return {
        "intent_precision": scores.precision,
        "intent_precision_low": low,
        "intent_precision_high": high,
        "intent_coverage": scores.coverage,
        "called_in_time": scores.called_in_time,
    }


def _tune_struggle(validation: ValidationResult) -> tuple[StrugglePolicy | None, HeldOutScores]:
    if validation.quit_risks is None:
        return None, {}
    actions = build_quit_table(validation.dataset, validation.quit_risks)
    risk_scores = metrics.compute_quit_risk_scores(metrics.count_quit_risks(actions))
    held_out: HeldOutScores = {"quit_risk_auc": risk_scores.auc if risk_scores else None}
    if held_out["quit_risk_auc"] is None:
        return None, held_out
    tuner = StruggleTuner(actions)
    if policy := tuner.tune_policy():
        scores = tuner.evaluate_policy(policy)
        held_out |= {"struggle_precision": scores.precision, "struggle_recall": scores.recall}
    return policy, held_out
