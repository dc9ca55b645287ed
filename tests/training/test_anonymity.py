import numpy as np
import pytest

from goalie_sdk.training.anonymity import compute_quantile_edges

PLAYERS = np.arange(2000) % 20


def test_compute_quantile_edges_gives_bins_of_equal_frequency_and_ignores_nan():
    values = np.random.default_rng(0).lognormal(size=2000)
    edges = compute_quantile_edges(np.append(values, np.nan), np.append(PLAYERS, 0), 8)
    assert np.bincount(np.searchsorted(edges, values)) == pytest.approx([250] * 8, abs=15)
    assert not set(edges) & set(values)


def test_compute_quantile_edges_separates_few_values():
    values = np.random.default_rng(0).choice([0, 1, 2, 3], 2000, p=[0.94, 0.02, 0.02, 0.02])
    assert compute_quantile_edges(values, PLAYERS, 8) == (1, 2, 3)


def test_compute_quantile_edges_splits_the_values_beside_a_frequent_one():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(2000) < 0.9, 0, rng.random(2000))
    assert len(compute_quantile_edges(values, PLAYERS, 8)) >= 5


def test_compute_quantile_edges_is_not_dominated_by_one_player():
    values = np.append(np.linspace(0, 100, 2000), np.linspace(1e6, 2e6, 50_000))
    edges = compute_quantile_edges(values, np.append(PLAYERS, [99] * 50_000), 8)
    assert len(edges) >= 5
    assert max(edges) <= 100


def test_compute_quantile_edges_contains_no_value_of_a_single_player():
    ages = np.arange(10.0, 50, 2)
    assert compute_quantile_edges(ages[PLAYERS], PLAYERS, 32) == (15, 23, 29, 35, 43)


@pytest.mark.parametrize("values", [[np.nan] * 2000, [7.0] * 2000])
def test_compute_quantile_edges_without_two_values_is_empty(values):
    assert compute_quantile_edges(np.array(values), PLAYERS, 8) == ()
