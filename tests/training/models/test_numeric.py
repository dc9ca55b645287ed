import numpy as np
import pytest

from goalie_sdk.training.models.numeric import PiecewiseLinearEncoder

PLAYER_IDS = np.arange(1000) % 10


def encode_values(training_values, values):
    encoder = PiecewiseLinearEncoder(np.float32(training_values)[:, None], PLAYER_IDS, [8])
    return encoder.encode(np.float32(values)[:, None])


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_encoding_increases_within_the_training_range_and_saturates_beyond_it(scale):
    sums = encode_values(scale * np.arange(1000), scale * np.arange(50, 1000, 50)).sum(1)
    assert (np.diff(sums) > 0).all()
    lowest, highest = encode_values(scale * np.arange(1000), [-1e15, 2e15])
    assert (lowest == 0).all()
    assert (highest == 1).all()


def test_two_close_values_get_distinct_features():
    assert encode_values(1000 + np.arange(1000) // 500, [1000, 1001]).tolist() == [[0], [1]]


def test_one_players_extreme_value_does_not_change_the_encoding():
    values = np.arange(1000.0)
    encodings = [
        encode_values([low, *values[1:-1], high], values) for low, high in [(-7, 2e3), (-9e6, 9e6)]
    ]
    np.testing.assert_array_equal(*encodings)


@pytest.mark.parametrize("value", [3, np.nan])
def test_constant_quantity_has_no_features(value):
    assert encode_values([value] * 1000, [1]).shape == (1, 0)
