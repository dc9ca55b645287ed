import pytest

from goalie_sdk.intents import Policy
from goalie_sdk.training.tuning.held_out import build_goal_table
from goalie_sdk.training.tuning.intent_policy import PolicyTuner
from tests.support.held_out import GOALS, build_constant, simulate_calibrated


def build_tuner(validation, **options):
    return PolicyTuner(build_goal_table(validation), GOALS, **options)


def tune_coverage(sequences):
    tuner = build_tuner(build_constant(sequences))
    return tuner.evaluate_policy(tuner.tune_policy(0.9)).coverage


@pytest.fixture(scope="module")
def policies():
    tuner = build_tuner(simulate_calibrated(0))
    return {precision: tuner.tune_policy(precision) for precision in (0.8, 0.95)}


def test_tuned_policy_on_other_players_stays_precise_and_stable(policies):
    for precision, policy in policies.items():
        scores = build_tuner(simulate_calibrated(1)).evaluate_policy(policy)
        assert scores.precision > precision - 0.03
        assert 3 * scores.switches_per_100 < scores.top1_switches_per_100


def test_lower_target_precision_gives_higher_coverage(policies):
    tuner = build_tuner(simulate_calibrated(1))
    loose, strict = (tuner.evaluate_policy(policy).coverage for policy in policies.values())
    assert loose > strict > 0.05


def test_sample_of_alternating_goals_contains_both_goals():
    validation = build_constant([(index, 1, index % 2, 0, 1.0) for index in range(400)])
    tuner = build_tuner(validation, sample_size=200)
    assert tuner.evaluate_policy(Policy()).precision == pytest.approx(0.5, abs=0.05)


def test_policy_tuned_on_uninformative_predictions_never_commits():
    tuner = build_tuner(simulate_calibrated(0, evidence=1e-4))
    assert tuner.evaluate_policy(tuner.tune_policy(0.9)).coverage == 0


def test_same_precision_is_rejected_if_errors_are_few_and_long():
    correct = [(index % 20, 5, 0, 0, 0.999) for index in range(560)]
    short_errors = [(index % 20, 5, 1, 0, 0.999) for index in range(40)]
    long_errors = [(player, 100, 1, 0, 0.999) for player in range(2)]
    assert tune_coverage(correct + short_errors) == 1
    assert tune_coverage(correct + long_errors) == 0


def test_short_correct_commitments_that_one_wrong_sequence_would_outweigh_are_rejected():
    confident = [(index % 20, 2, 0, 0, 0.99) for index in range(100)]
    uncertain = [(index % 20, 80, index % 2, 0, 0.5) for index in range(100)]
    assert tune_coverage(confident + uncertain) == 0
    assert tune_coverage(10 * confident + uncertain) == 0.2


def test_one_keen_player_does_not_hide_errors_of_other_players():
    keen = [(0, 5, 0, 0, 0.999)] * 1000
    others = [(1 + index // 10, 5, index % 2, 0, 0.999) for index in range(80)]
    assert tune_coverage(keen + others) == 0


@pytest.mark.parametrize("player_count", [1, 2, 4])
def test_accurate_model_with_few_players_and_sequences_commits(player_count):
    assert tune_coverage([(index % player_count, 5, 0, 0, 0.97) for index in range(8)]) == 1


def build_playtest(*groups):
    """Return a tuner for 10 players, given (sequence count, error count, confidence) groups."""
    sequences = [
        (index % 10, 5, int(index < error_count), 0, confidence)
        for count, error_count, confidence in groups
        for index in range(count)
    ]
    return build_tuner(build_constant(sequences))


def test_small_playtest_commits_its_few_confident_predictions():
    tuner = build_playtest((8, 0, 0.97), (92, 45, 0.5))
    assert tuner.evaluate_policy(tuner.tune_policy(0.9)).coverage == 0.08


@pytest.mark.parametrize(
    "groups",
    [
        pytest.param([(8, 1, 0.97), (92, 45, 0.5)], id="measured precision below target"),
        pytest.param([(8, 0, 0.85), (92, 45, 0.5)], id="confidence below target"),
        pytest.param([(8, 0, 0.92), (92, 45, 0.85)], id="overconfident model"),
        pytest.param([(2, 0, 0.97), (98, 45, 0.5)], id="two players"),
    ],
)
def test_small_playtest_without_evidence_for_target_never_commits(groups):
    tuner = build_playtest(*groups)
    assert tuner.evaluate_policy(tuner.tune_policy(0.9)).coverage == 0


def test_coverage_of_small_playtest_never_rises_with_target_precision():
    tuner = build_playtest((10, 0, 0.96), (2, 1, 0.92), (18, 9, 0.5))
    policies = map(tuner.tune_policy, (0.6, 0.7, 0.8, 0.9, 0.95))
    coverages = [tuner.evaluate_policy(policy).coverage for policy in policies]
    assert coverages == sorted(coverages, reverse=True)
    assert coverages[3] == pytest.approx(1 / 3)


def test_small_playtests_reach_target_precision_on_other_players():
    test_tuner = build_tuner(simulate_calibrated(100))
    for seed in range(4):
        policy = build_tuner(simulate_calibrated(seed, players=20)).tune_policy(0.8)
        scores = test_tuner.evaluate_policy(policy)
        assert scores.precision > 0.77
        assert scores.coverage > 0.1


def test_overconfident_goal_gets_higher_threshold_and_other_goal_commits():
    reliable = [(index % 20, 5, 0, 0, 0.9) for index in range(200)]
    overconfident = [(index % 20, 5, 1 + index // 100, 1, 0.95) for index in range(200)]
    tuner = build_tuner(build_constant(reliable + overconfident))
    policy = tuner.tune_policy(0.9)
    assert policy.get_enter("a") <= 0.9 < 0.95 < policy.get_enter("b")
    assert tuner.evaluate_policy(policy).coverage == 0.5
