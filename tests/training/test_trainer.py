import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch

from goalie_sdk import SyncRuntime
from goalie_sdk.errors import GoalieError
from goalie_sdk.evaluation import score
from goalie_sdk.recognizers.onnx_model import Model
from goalie_sdk.training import train
from tests.support.training_logs import generate_log, predict_stepwise

RECOGNIZERS = ["lstm", "stream", "auto"]


@pytest.fixture
def model_path(tmp_path):
    return tmp_path / "model.onnx"


def compute_accuracy(model_path, log):
    return score(log, model_path, detail=False, jobs=1).accuracy_rate


@pytest.mark.parametrize("name", RECOGNIZERS)
def test_trained_model_stays_accurate_with_missing_and_unseen_values(name, model_path):
    train(generate_log(players=40), model_path, recognizer=name, hidden=32, epochs=10)
    log = generate_log(seed=1)
    sparse_location = pl.when(pl.int_range(pl.len()) % 5 != 0).then("location")
    assert compute_accuracy(model_path, log) > 0.75
    assert compute_accuracy(model_path, log.drop("time")) > 0.75
    assert compute_accuracy(model_path, log.with_columns(action=pl.lit("new"))) > 0.7
    assert compute_accuracy(model_path, log.with_columns(sparse_location)) > 0.7


@pytest.mark.parametrize("name", RECOGNIZERS)
def test_train_is_deterministic_per_seed_and_restores_torch_state(name, model_path):
    torch_state, models = (torch.get_rng_state().tolist(), torch.get_num_threads()), []
    for seed in (0, 0, 1):
        train(generate_log(), model_path, recognizer=name, epochs=1, seed=seed, precision=None)
        models.append(Model(model_path))
    assert models[0].id == models[1].id
    assert models[0].info.training.held_out != models[2].info.training.held_out
    assert (torch.get_rng_state().tolist(), torch.get_num_threads()) == torch_state


@pytest.mark.parametrize("name", RECOGNIZERS)
def test_train_accepts_two_sequences_of_one_action(name, model_path):
    log = pl.DataFrame({"session": "s", "action": [*"a-b-"], "goal": [None, "X", None, "Y"]})
    assert train(log, model_path, recognizer=name, epochs=2).training.actions == 2
    assert Model(model_path).goals == ("X", "Y")


def test_stream_with_many_action_names_gives_a_small_file(model_path):
    log = generate_log(players=100).with_columns(action=pl.int_range(pl.len()).cast(pl.String))
    log = pl.concat([log, log.with_columns(session=pl.col("session") + "-copy")])
    info = train(log, model_path, recognizer="stream", hidden=200, epochs=1)
    assert len(info.vocabulary.actions) > 5000
    assert model_path.stat().st_size < 2e6


def test_interrupted_train_keeps_the_existing_file(model_path):
    def raise_interrupt(fraction):
        raise KeyboardInterrupt

    model_path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        train(generate_log(), model_path, progress=raise_interrupt)
    assert [path.read_text() for path in model_path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recognizer": "gru"}, "Choose one of .*stream"),
        ({"hidden": 0}, "`hidden` must be an integer"),
        ({"layers": 2}, "`auto` has no setting `layers`"),
        ({"precision": 90}, "such as 0.9"),
        ({"seed": -1}, "`seed` must be"),
    ],
)
def test_train_with_invalid_option_names_it(options, message, model_path):
    with pytest.raises(GoalieError, match=message):
        train(generate_log(), model_path, **options)


@pytest.mark.parametrize("name", RECOGNIZERS)
def test_model_trained_without_times_ignores_them(name, model_path):
    train(generate_log().drop("time"), model_path, recognizer=name, epochs=1)
    log = generate_log(players=1)
    expected = predict_stepwise(model_path, log.drop("time"))
    assert (predict_stepwise(model_path, log) == expected).all()


@pytest.mark.parametrize("package", ["torch", "onnx"])
def test_import_without_the_extra_advises_installing_from_the_checkout(package):
    script = f"import sys; sys.modules[{package!r}] = None; import goalie_sdk.training"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    error_line = result.stderr.splitlines()[-1]
    assert "MissingExtraError: Training needs the `train` extra" in error_line
    assert '".[train]"' in error_line
    assert "goalie-sdk[" not in error_line


@pytest.mark.parametrize("name", ["mln", "auto"])
def test_model_extrapolates_a_numeric_prop(name, model_path):
    rng, rows = np.random.default_rng(0), []
    for session in range(100):
        goal, low = [("heal", 1), ("fight", 30)][session % 2]
        rows += [(str(session), "walk", None, round(hp, 1)) for hp in rng.uniform(low, low + 29, 5)]
        rows.append((str(session), None, goal, None))
    log = pl.DataFrame(rows, ["session", "action", "goal", "hp"], orient="row")
    train(log, model_path, recognizer=name, properties=["hp"], epochs=30, precision=None)
    with SyncRuntime(model_path) as runtime:
        goals = [runtime.start(str(hp)).action("walk", hp=hp).goal for hp in (-5, 12.34, 100)]
    assert goals == ["heal", "heal", "fight"]
