from pathlib import Path

import polars as pl
import pytest

from goalie_sdk.corpus import Source
from goalie_sdk.training import train
from tests.support.training_logs import generate_log

LOG = generate_log().with_columns(hp=pl.int_range(pl.len()) * 37 % 100)


@pytest.fixture
def old_path(tmp_path):
    return tmp_path / "old.onnx"


@pytest.fixture
def new_path(tmp_path):
    return tmp_path / "new.onnx"


def test_train_like_reproduces_the_model(old_path, new_path):
    log = LOG.rename({"session": "visit", "action": "verb"})
    mapping = {
        "session": "visit",
        "action": "verb",
        "skip_when": {"verb": "a3"},
        "ignore": ["a4"],
        "renames": {"goal": {"g0": "g1"}},
    }
    options = {"recognizer": "ffnn", "hidden": 8, "epochs": 1, "seed": 5, "precision": 0.7}
    train(Source.of(log, mapping=mapping), old_path, categorical=["hp"], lead=2, **options)
    info = train(log, new_path, like=old_path)
    assert (info.vocabulary.goals, info.vocabulary.actions) == (
        ("g1", "g2", "g3"),
        ("a0", "a1", "a2"),
    )
    assert new_path.read_bytes() == old_path.read_bytes()


def test_train_like_prefers_given_options(old_path, new_path):
    source = Source.of(LOG, properties=["location", "hp"], mapping={"bins": {"hp": [30]}})
    train(source, old_path, recognizer="ffnn", hidden=8, epochs=1, precision=0.7)
    info = train(LOG, new_path, like=old_path, recognizer="majority", numeric=["hp"], seed=3)
    assert (info.recognizer, info.settings["seed"], info.settings["precision"]) == (
        "majority",
        3,
        0.7,
    )
    assert "hidden" not in info.settings
    assert info.settings["binned"] == ["hp"]


@pytest.mark.parametrize(
    ("renames", "expected_goals"),
    [
        ({"g1": "g2"}, ("g2", "g3")),
        ({"g2": "g0"}, ("g1", "g3")),
        ({"g1": "g0"}, ("g0", "g2", "g3")),
    ],
)
def test_train_like_chains_renames(renames, expected_goals, old_path, new_path):
    source = Source.of(LOG, mapping={"renames": {"goal": {"g0": "g1"}}})
    train(source, old_path, recognizer="majority")
    info = train(Source.of(LOG, mapping={"renames": {"goal": renames}}), new_path, like=old_path)
    assert info.vocabulary.goals == expected_goals


def test_train_like_keeps_explicit_bins(old_path, new_path):
    train(Source.of(LOG, mapping={"bins": {"hp": [30]}}), old_path, recognizer="majority")
    assert train(LOG, new_path, like=old_path).vocabulary.props["hp"] == ("<30", ">=30")


def test_train_like_computes_quantile_bins_again(old_path, new_path):
    train(LOG, old_path, recognizer="majority", properties=["hp"])
    info = train(LOG.with_columns(pl.col("hp") * 10), new_path, like=old_path)
    assert max(info.vocabulary.rules.bins["hp"]) > 900


def test_skipped_players_are_not_stored_and_train_like_warns(old_path, new_path, caplog):
    source = Source.of(LOG, mapping={"skip_when": {"session": "s003"}})
    train(source, old_path, recognizer="majority")
    assert b"s003" not in old_path.read_bytes()
    train(LOG, new_path, like=old_path)
    assert "`skip_when` on `session` is not inherited" in caplog.text


def test_train_like_accepts_format_1(new_path):
    old_path = Path(__file__).parents[1] / "formats" / "1" / "model.onnx"
    info = train(LOG, new_path, like=old_path, recognizer="majority")
    assert (info.format, list(info.vocabulary.props)) == (2, ["location"])


def test_train_like_inherits_the_names_of_arms(old_path, new_path):
    log = LOG.with_columns(arm=pl.lit("B"))
    source = Source.of(log, mapping={"renames": {"arm": {"B": "control"}}})
    train(source, old_path, recognizer="majority")
    train(log, new_path, like=old_path)
    assert new_path.read_bytes() == old_path.read_bytes()


def test_train_like_parses_the_separators_of_a_binned_prop(old_path, new_path):
    log = LOG.with_columns(
        hp=pl.when(pl.col("hp") < 50).then(pl.lit("5")).otherwise(pl.lit("2 500"))
    )
    train(Source.of(log, mapping={"bins": {"hp": [30]}}), old_path, recognizer="majority")
    assert train(log, new_path, like=old_path).vocabulary.props["hp"] == ("<30", ">=30")
