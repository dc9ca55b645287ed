from statistics import fmean

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalie_sdk import metrics

RISKS = st.lists(st.sampled_from([0.0, 0.12, 0.15, 0.5, 0.97, 1.0]), min_size=1, max_size=12)


def count_risks(risks, is_quit):
    return metrics.count_quit_risks(pl.DataFrame({"quit_risk": risks, "quit": is_quit}))


@given(RISKS, RISKS)
def test_auc_of_merged_counts_matches_pairwise_definition(quit_risks, other_risks):
    parts = [count_risks(quit_risks, True), count_risks(other_risks, False)]
    scores = metrics.compute_quit_risk_scores(metrics.merge_quit_risk_counts(parts))
    expected = fmean((a > b) + (a == b) / 2 for a in quit_risks for b in other_risks)
    assert scores.auc == pytest.approx(expected)


def test_quit_risk_scores_exclude_censored_actions_and_invalid_risks():
    risks = [0.25] * 4 + [0.95, 0.9, None, float("nan"), 7.0]
    is_quit = [True, False, False, False, False, None, True, True, True]
    scores = metrics.compute_quit_risk_scores(count_risks(risks, is_quit))
    assert (scores.actions, scores.base_rate) == (5, 0.2)
    assert scores.expected_calibration_error == pytest.approx(0.95 / 5)


def test_auc_without_quit_actions_is_none():
    assert metrics.compute_quit_risk_scores(count_risks([0.1, 0.2], False)).auc is None
