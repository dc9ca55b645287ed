import numpy as np
import pytest

from goalie_sdk.evaluation.experiment.effects import Effect, estimate_effect


def estimate_mean_effect(treatment, control):
    values = np.array([*treatment, *control], float)
    is_treated = np.arange(len(values)) < len(treatment)
    return estimate_effect(values, np.ones(len(values)), is_treated, len(values))


def test_interval_matches_the_t_interval_on_normal_data():
    rng = np.random.default_rng(0)
    treatment, control = rng.normal(5, 1, 300), rng.normal(4, 1, 300)
    margin = 1.964 * np.sqrt((treatment.var(ddof=1) + control.var(ddof=1)) / 300)
    effect = estimate_mean_effect(treatment, control)
    assert effect.value == pytest.approx(treatment.mean() - control.mean())
    assert effect.interval == pytest.approx(
        (effect.value - margin, effect.value + margin), abs=0.02
    )
    assert effect.clear
    assert effect.more_players_needed is None


def test_few_results_are_clear_without_an_effect_on_skewed_players_in_uneven_arms():
    rng = np.random.default_rng(0)
    samples = rng.lognormal(0, 1.5, (300, 60))
    clear_count = sum(estimate_mean_effect(row[:50], row[50:]).clear for row in samples)
    assert 6 <= clear_count <= 24  # Welch's t-test gives about 50


def test_one_player_with_most_sequences_does_not_make_a_rate_clear():
    numerators, denominators = np.array([900.0] + [5] * 19), np.array([1000.0] + [10] * 19)
    effect = estimate_effect(numerators, denominators, np.arange(20) < 10, 20)
    assert effect.value > 0.3
    assert not effect.clear


def test_the_advised_number_of_players_makes_the_same_difference_clear():
    treatment, control = [1, 2, 3, 4, 5] * 4, [1, 2, 3, 4, 4] * 4
    effect = estimate_mean_effect(treatment, control)
    assert not effect.clear
    factor = 1 + effect.more_players_needed // 40
    assert estimate_mean_effect(treatment * factor, control * factor).clear
    assert not estimate_mean_effect(treatment * (factor // 3), control * (factor // 3)).clear


@pytest.mark.parametrize("player_count", [1, 2])
def test_too_few_players_give_no_interval(player_count):
    assert estimate_mean_effect([9] * player_count, [1] * player_count) == Effect(9, 1, 8)


def test_constant_arms():
    assert estimate_mean_effect([1] * 20, [0] * 20).clear
    assert estimate_mean_effect([0] * 20, [0] * 20) == Effect(0, 0, 0, (0, 0))


def test_an_arm_without_data_gives_no_difference():
    effect = estimate_effect(np.array([1.0, 0]), np.array([2.0, 0]), np.array([True, False]), 2)
    assert effect == Effect(treatment=0.5)


def test_interval_of_a_rate_is_clipped_to_the_possible_differences():
    arguments = np.array([1.0] * 11 + [0] * 8 + [1]), np.ones(20), np.arange(20) < 12, 20
    low, high = estimate_effect(*arguments).interval
    assert high > 1
    assert estimate_effect(*arguments, is_rate=True).interval == (low, 1)
