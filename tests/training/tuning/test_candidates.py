import numpy as np
import polars as pl
import pytest

from goalie_sdk import score, train
from goalie_sdk.corpus import load
from goalie_sdk.training.dataset import build_dataset
from goalie_sdk.training.models.base import ValidationResult
from goalie_sdk.training.tuning.candidates import restrict_to_candidates
from goalie_sdk.training.vocabulary import build_vocabulary
from tests.support.training_logs import generate_log


def test_each_action_gets_the_candidates_of_its_time():
    rows = [
        ("s", "go", None, "a|b"),
        ("s", "go", None, None),
        ("s", "go", None, "a|new"),
        ("s", None, "a", None),
        ("s", "go", None, "*"),
        ("s", None, "b", None),
        ("s", "go", None, "c"),
        ("s", None, "c", None),
        ("t", "go", None, None),
        ("t", None, "c", None),
    ]
    corpus = load(pl.DataFrame(rows, ["session", "action", "goal", "candidates"], orient="row"))
    vocabulary, _ = build_vocabulary(corpus)
    unmasked = [0.1, 0.3, 0.6]
    validation = ValidationResult(build_dataset(corpus, vocabulary), np.tile(unmasked, (6, 1)))
    result = restrict_to_candidates(validation, corpus, ("a", "b", "c"))
    expected = [[0.25, 0.75, 0], [0.25, 0.75, 0], [0.075, 0, 0], unmasked, [0, 0, 1], unmasked]
    assert result.probabilities == pytest.approx(np.array(expected))


def test_validation_scores_agree_with_replay_under_candidates(tmp_path):
    only_true_goal = pl.when(pl.col("goal").is_null()).then(pl.col("goal").backward_fill())
    log = generate_log().with_columns(candidates=only_true_goal)
    held_out = train(log, tmp_path / "model.onnx", recognizer="majority").training.held_out
    card = score(log, tmp_path / "model.onnx", detail=False, jobs=1)
    assert held_out["accuracy_rate"] == card.accuracy_rate == 1
    assert held_out["likely_goals_mean_size"] == card.likely_goals.mean_size == 1
