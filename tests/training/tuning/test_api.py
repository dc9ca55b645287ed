from dataclasses import replace

import numpy as np
import pytest

from goalie_sdk.intents import Policy
from goalie_sdk.pipeline.likely_goals import select_likely_goals
from goalie_sdk.training.dataset import UNSCORED
from goalie_sdk.training.models.base import ValidationResult
from goalie_sdk.training.tuning import tune_policies
from tests.support.held_out import GOALS, build_constant, build_dataset, simulate_calibrated


def tune_struggle(quit_count, signal):
    """Tune on 300 sessions, whose quit risk is higher by `signal` if they end in a quit."""
    targets = np.where(np.arange(300) < quit_count, UNSCORED, 0)
    dataset = build_dataset([20] * 300, targets, np.arange(300))
    noise = np.random.default_rng(0).normal(0.3, 0.15, len(dataset))
    risks = (noise + signal * dataset.quit_targets).clip(0, 1)
    probabilities = np.full((len(dataset.scored_rows), len(GOALS)), 1 / len(GOALS))
    return tune_policies(ValidationResult(dataset, probabilities, risks), GOALS, precision=None)


@pytest.mark.parametrize("precision", [0.8, 0.9])
def test_likely_goals_of_other_players_hold_truth_at_requested_rate(precision):
    tuning = tune_policies(simulate_calibrated(0), GOALS, precision=precision)
    dataset, probabilities, _ = simulate_calibrated(1, players=1000)
    threshold = tuning.likely_goals_threshold
    goals, counts = select_likely_goals(probabilities, probabilities.argmax(1), threshold)
    coverage = (goals == dataset.targets.repeat(counts)).sum() / len(counts)
    assert coverage == pytest.approx(precision, abs=0.02)
    assert tuning.held_out["likely_goals_mean_size"] == pytest.approx(counts.mean(), abs=0.05)


def test_likely_goals_threshold_is_below_recurring_probability_despite_rounding():
    validation = build_constant([(index, 5, index % 2, 0, 0.7) for index in range(50)])
    threshold = tune_policies(validation, GOALS, precision=0.9).likely_goals_threshold
    assert 0.099 < threshold < 0.1 - 1e-6


def test_reported_coverage_equals_that_of_training_at_that_precision():
    validation = simulate_calibrated(0)
    strict, loose = (tune_policies(validation, GOALS, precision=p).held_out for p in (0.9, 0.7))
    assert strict["intent_coverage_at_0.7"] == loose["intent_coverage"] > strict["intent_coverage"]
    assert strict["intent_precision_low"] < strict["intent_precision"]
    assert strict["intent_precision"] < strict["intent_precision_high"]


def test_prediction_of_any_goal_achieved_together_is_correct():
    validation = build_constant([(index, 5, 0, 1, 0.95) for index in range(50)])
    dataset = replace(validation.dataset, extra_targets=np.full((250, 1), 1))
    held_out = tune_policies(validation._replace(dataset=dataset), GOALS, precision=0.9).held_out
    assert held_out["accuracy_rate"] == held_out["intent_precision"] == 1
    assert held_out["likely_goals_mean_size"] == held_out["likely_goals_coverage"] == 1


def test_struggle_policy_with_informative_risk_finds_most_quit_actions():
    tuning = tune_struggle(quit_count=75, signal=0.3)
    assert tuning.held_out["struggle_precision"] > 0.9
    assert tuning.held_out["struggle_recall"] > 0.6
    assert tuning.policy == Policy()


@pytest.mark.parametrize(("quit_count", "signal"), [(75, 0), (3, 0.6), (12, 0.05), (0, 0.6)])
def test_struggle_policy_with_uninformative_risk_or_few_quits_is_none(quit_count, signal):
    assert tune_struggle(quit_count, signal).struggle_policy is None
