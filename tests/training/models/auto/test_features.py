import numpy as np
import polars as pl
import pytest

from goalie_sdk.training.models.auto.features import FeatureExtractor
from tests.support.training_logs import encode_log


def extract_blocks(log, *, fold_per_player=False, **options):
    """Return each feature block for the scored rows of `log`."""
    vocabulary, dataset = encode_log(log)
    extractor = FeatureExtractor(vocabulary, dataset, **options)
    folds = dataset.player_ids if fold_per_player else None
    rows = dataset.scored_rows
    quantized_blocks = extractor.fit(dataset, rows, folds)
    blocks = {name: np.full(block.shape, np.nan) for name, block in quantized_blocks.items()}
    for positions, batch in extractor.iter_features(dataset, rows, folds):
        for name, features in batch.items():
            blocks[name][positions] = features
    for name, block in blocks.items():
        np.testing.assert_allclose(block, quantized_blocks[name] / 255, atol=0.5001 / 255)
    return blocks


def test_features_match_their_definitions():
    goals = [None, None, "X", None, "Y", None, "Y"]
    log = pl.DataFrame({"session": [*"1111122"], "action": [*"ab-c-c-"], "goal": goals})
    blocks = extract_blocks(log)
    assert blocks["current"].tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1]]
    assert blocks["seen"].tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1], [0, 0, 1]]
    assert blocks["recent"][1] == pytest.approx([0.9, 1, 0])
    assert blocks["recent"][2].tolist() == [0, 0, 1]  # an achieved goal resets this block
    assert blocks["age"][2] == pytest.approx([1, 3 / 4, 1 / 4], abs=1e-3)
    assert blocks["goals"][:, :2].tolist() == [[0, 0], [0, 0], [1, 0], [0, 0]]


def test_rare_names_are_pooled_by_their_goal_in_the_other_folds():
    log = pl.DataFrame({"session": [*"1112223"], "action": [*"aabaabc"], "label": [*"XXXXXXY"]})
    current = extract_blocks(log, max_names=1)["current"]
    assert current[[0, 2, 6]].tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0]]
    current = extract_blocks(log, max_names=1, fold_per_player=True)["current"]
    assert current[[2, 6]].tolist() == [[0, 0, 1], [0, 0, 0]]
