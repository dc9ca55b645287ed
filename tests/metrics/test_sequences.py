import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict

from goalie_sdk import metrics
from goalie_sdk.errors import DataError, GoalieError
from tests.support.evaluation_logs import compute_reference_intent_scores, compute_reference_scores


@st.composite
def draw_sequence(draw):
    """Draw (goal, predictions, intents), with the intents independent of the predictions."""
    length = draw(st.integers(1, 9))
    names = st.lists(st.sampled_from(["a", "b", "c", None]), min_size=length, max_size=length)
    return draw(st.sampled_from("abc")), draw(names), draw(names)


SEQUENCES = st.lists(draw_sequence(), min_size=1, max_size=8)


def summarize_triples(*sequences):
    """Summarize (goal, predictions, intents) triples."""
    rows = [
        (index, goal, prediction, intent)
        for index, (goal, predictions, intents) in enumerate(sequences)
        for prediction, intent in zip(predictions, intents, strict=True)
    ]
    schema = {"sequence": int, "truth": str, "prediction": str, "intent": str}
    return metrics.summarize_sequences(pl.DataFrame(rows, schema, orient="row"))


def summarize_pairs(*sequences):
    """Summarize (goal, predictions) pairs, with no intents."""
    return summarize_triples(*((goal, names, [None] * len(names)) for goal, names in sequences))


@pytest.mark.parametrize(
    ("predictions", "point", "standardized_point"), [("aaa", 1 / 3, 5 / 6), ("abb", 0.5, 0.5)]
)
def test_scores_match_goalie_paper_example(predictions, point, standardized_point):
    scores = metrics.compute_scores(summarize_pairs(("a", "aaa"), ("b", predictions)))
    assert scores.convergence_point == pytest.approx(point)
    assert scores.standardized_convergence_point == pytest.approx(standardized_point)


def test_scores_match_serina_example():
    scores = metrics.compute_scores(summarize_pairs(("a", "abaa")))
    assert (scores.ranked_first, scores.convergence) == (3 / 4, 2 / 4)


@given(SEQUENCES, st.floats(0, 50), st.integers(0, 11))
def test_scores_match_reference_overall_and_by_goal(sequences, penalty, early):
    table = summarize_triples(*sequences)
    pairs = [(goal, predictions) for goal, predictions, _ in sequences]
    scores = metrics.compute_scores(table, penalty=penalty, early=early)
    assert asdict(scores) == pytest.approx(compute_reference_scores(pairs, penalty, early))
    scores_by_goal = metrics.compute_scores_by_goal(table, penalty=penalty, early=early)
    assert scores_by_goal.keys() == {goal for goal, _ in pairs}
    for goal, scores in scores_by_goal.items():
        goal_pairs = [pair for pair in pairs if pair[0] == goal]
        assert asdict(scores) == pytest.approx(compute_reference_scores(goal_pairs, penalty, early))


@given(SEQUENCES, st.integers(1, 4))
def test_intent_scores_match_reference(sequences, lead):
    scores = metrics.compute_intent_scores(summarize_triples(*sequences), lead=lead)
    assert asdict(scores) == pytest.approx(compute_reference_intent_scores(sequences, lead))


def test_called_in_time_by_default_excludes_intents_of_last_two_actions():
    table = summarize_triples(*(("a", "aaa", [None] * k + ["a"] * (3 - k)) for k in range(4)))
    assert metrics.compute_intent_scores(table).called_in_time == 1 / 4
    assert metrics.compute_intent_scores(table, lead=1).called_in_time == 3 / 4


@pytest.mark.parametrize("lead", [0, -1, 1.5])
def test_intent_scores_with_invalid_lead_raise(lead):
    with pytest.raises(GoalieError, match="1 or more"):
        metrics.compute_intent_scores(summarize_pairs(("a", "a")), lead=lead)


def test_intent_scores_read_intents_except_for_top1_switches():
    table = summarize_triples(("a", "ababa", [None, "b", "a", "a", "a"]), ("b", "bbb", [None] * 3))
    assert metrics.compute_intent_scores(table) == metrics.IntentScores(
        precision=3 / 4,
        coverage=4 / 8,
        called_in_time=1 / 2,
        called_in_time_long=1,
        lead_actions=3,
        switches_per_100=100 * 1 / 8,
        top1_switches_per_100=100 * 4 / 8,
    )


@given(SEQUENCES)
def test_with_constant_prediction_matches_scoring_that_prediction(sequences):
    table = metrics.with_constant_prediction(summarize_triples(*sequences), "b")
    pairs = [(goal, "b" * len(predictions)) for goal, predictions, _ in sequences]
    assert asdict(metrics.compute_scores(table)) == pytest.approx(compute_reference_scores(pairs))


def test_scores_with_huge_penalty_and_early_do_not_overflow():
    table = summarize_pairs(("a", "aa"), ("a", "ab"))
    scores = metrics.compute_scores(table, penalty=10**12, early=10**12)
    assert scores.n_early_convergence_rate == 0.5
    assert scores.standardized_convergence_point == pytest.approx(10**12 / 4)


def test_scores_of_empty_table_raise():
    with pytest.raises(DataError, match="nothing to score"):
        metrics.compute_scores(summarize_pairs())


@pytest.mark.parametrize("settings", [{"penalty": -1}, {"penalty": np.nan}, {"early": -1}])
def test_scores_with_invalid_settings_raise(settings):
    with pytest.raises(GoalieError, match="0 or more"):
        metrics.compute_scores(summarize_pairs(("a", "a")), **settings)


def test_calibration_error_weights_bins_by_action_count():
    confidence = np.array([0.25] * 4 + [0.95, np.nan])
    is_correct = np.array([True, False, False, False, False, True])
    bins = metrics.compute_calibration_bins(confidence, is_correct)
    assert metrics.compute_calibration_error(bins) == pytest.approx(0.95 / 5)
    assert metrics.compute_calibration_error(0 * bins) is None
