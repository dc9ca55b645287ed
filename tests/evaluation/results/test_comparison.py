import pytest

from goalie_sdk.evaluation import Comparison, LearningPoint
from tests.support.evaluation_logs import accumulate_log, build_marked_log


def compare_logs(learning_curve=(), **sessions):
    accumulators = {
        name: accumulate_log(build_marked_log(*marks)) for name, marks in sessions.items()
    }
    return Comparison.from_accumulators(accumulators, learning_curve=learning_curve)


def test_comparison_detects_lead_despite_overlapping_intervals():
    behind = [" ".join(["-" * k + "+" * (20 - k)] * 3) for k in range(1, 13)]
    result = compare_logs(behind=behind, ahead=[marks.replace("-+", "++") for marks in behind])
    ahead, behind = (result.recognizers[name].intervals for name in ("ahead", "behind"))
    assert ahead["accuracy_rate"][0] < behind["accuracy_rate"][1]
    difference = result.differences["behind"]["accuracy_rate"]
    assert difference.clear and difference.interval == pytest.approx((0.05, 0.05))
    assert (result.recommended, result.disagreement) == ("ahead", None)
    assert result.verdict == "ahead is clearly ahead of behind."


def test_comparison_with_conflicting_metrics_follows_rule_and_reports_disagreement():
    result = compare_logs(accurate=["+++- +++- ++++"] * 3, steady=["--++ --++ --++"] * 3)
    assert result.recommended == "steady"
    assert result.best["accuracy_rate"] == ["accurate"]
    assert "accurate is best on accuracy rate" in result.disagreement


def test_verdict_with_insignificant_lead_mentions_chance():
    result = compare_logs(a=["++ ++", "-+ -+", "++ ++"], b=["-+ -+", "++ ++", "-+ ++"])
    assert "could be chance" in result.verdict


def test_recommendation_on_tie_uses_accuracy():
    assert compare_logs(a=["--+ +"], b=["+-+ +"]).recommended == "b"


def test_verdict_reports_winner_no_better_than_majority():
    assert "no better than" in compare_logs(a=["-+ --"], b=["-- --"]).verdict


def test_comparison_of_different_sequences_warns():
    result = compare_logs(a=["++", "+", "-"], b=["+++", "+"])
    assert "b and a were not scored on the same" in result.warnings[0]


@pytest.mark.parametrize(
    ("final_accuracy", "expected"), [(0.7, "probably help"), (0.602, "add little")]
)
def test_learning_verdict_uses_last_doubling(final_accuracy, expected):
    curve = [
        LearningPoint("a", n, rate, 1) for n, rate in ((40, final_accuracy), (10, 0.3), (20, 0.6))
    ]
    assert expected in compare_logs(curve, a=["++ +"]).learning_verdict


def test_to_dict_keys_scorecards_by_name():
    result = compare_logs(a=["++ +"], b=["-+ +"]).to_dict()
    assert result["recognizers"]["b"]["accuracy_rate"] == 2 / 3
    assert result["differences"]["b"]["accuracy_rate"]["value"] == pytest.approx(1 / 3)
