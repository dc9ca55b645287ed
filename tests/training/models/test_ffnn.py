from collections import defaultdict

import numpy as np
import polars as pl
import torch

from goalie_sdk.corpus import load
from goalie_sdk.evaluation import score
from goalie_sdk.training import train
from goalie_sdk.training.dataset import build_dataset
from goalie_sdk.training.models.ffnn import Ffnn
from tests.support.training_logs import encode_log, fit_model, generate_log, predict_stepwise


def test_ffnn_is_more_accurate_than_any_single_action_predictor(tmp_path):
    path = tmp_path / "model.onnx"
    train(generate_log(players=30, signal=0.4), path, recognizer="ffnn", epochs=20, precision=None)
    scorecard = score(generate_log(players=100, signal=0.4, seed=1), path, detail=False, jobs=1)
    assert scorecard.accuracy_rate > 0.59  # the latest location alone gives 0.55


def test_ffnn_reads_exactly_five_actions(tmp_path):
    path = tmp_path / "model.onnx"
    train(generate_log(), path, recognizer="ffnn", layers=3, epochs=2, precision=None)

    def predict_after(first_action):
        log = pl.DataFrame({"session": "s", "action": [first_action, *["a2"] * 6], "goal": None})
        return predict_stepwise(path, log)

    assert (predict_after("a0") != predict_after("a1")).any(1).tolist() == [True] * 5 + [False] * 2


def test_pretraining_lowers_the_reconstruction_loss_of_every_layer():
    losses_by_layer = defaultdict(list)

    class LossRecordingFfnn(Ffnn):
        def _iter_reconstruction_losses(self, layer, *args):
            for loss in super()._iter_reconstruction_losses(layer, *args):
                losses_by_layer[layer].append(loss.item())
                yield loss

    vocabulary, dataset = encode_log(generate_log())
    torch.manual_seed(0)
    model = LossRecordingFfnn(vocabulary, {**Ffnn.defaults, "layers": 3, "epochs": 15})
    model.prepare_training(dataset, np.random.default_rng(0))
    assert list(losses_by_layer) == [0, 1, 2]
    assert all(np.mean(losses[-5:]) < 0.95 * losses[0] for losses in losses_by_layer.values())


def test_rare_names_are_learned_and_exported(tmp_path):
    training_log, options = generate_log(players=30, signal=0.4), {"common_name_count": 3}
    model, path = fit_model("ffnn", training_log, tmp_path, constructor_options=options, epochs=20)
    log = generate_log(players=100, signal=0.4, seed=1)
    dataset = build_dataset(load(log), model.vocabulary)
    np.testing.assert_allclose(predict_stepwise(path, log), model.predict(dataset), atol=2e-4)
    assert score(log, path, detail=False, jobs=1).accuracy_rate > 0.59
