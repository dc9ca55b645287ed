import hashlib

import polars as pl
import pytest

from goalie_sdk.corpus import export
from goalie_sdk.errors import GoalieError
from goalie_sdk.evaluation import score
from goalie_sdk.recognizers.model_file import TrainingSummary
from goalie_sdk.recognizers.onnx_model import Model
from goalie_sdk.training import train
from tests.support.recognizers import write_fake_model
from tests.support.training_logs import generate_log

LOG = generate_log()
OTHER_PLAYERS = generate_log(seed=1).with_columns(session="other " + pl.col("session"))


def get_trained_players(source, model):
    warnings = score(source, model, detail=False, jobs=1).warnings
    prefix = "The model was trained on "
    return [text.removeprefix(prefix).split(",")[0] for text in warnings if text.startswith(prefix)]


def train_model(log, directory):
    train(log, path := directory / "model.onnx", recognizer="majority")
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train_model(LOG, tmp_path_factory.mktemp("overlap"))


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (LOG, ["these players"]),
        (LOG.filter(session="s003"), ["these players"]),
        (pl.concat([LOG.filter(session="s003"), OTHER_PLAYERS]), ["some of these players"]),
        (OTHER_PLAYERS, []),
    ],
)
def test_score_warns_about_training_players(model, log, expected):
    assert get_trained_players(log, model) == expected


def test_score_recognizes_an_export_of_the_training_data(model, tmp_path):
    export.export(LOG.filter(session="s003"), path := tmp_path / "export.csv")
    assert get_trained_players(path, model) == ["these players"]


def test_ids_alone_do_not_reveal_training_players(model):
    assert not Model(model).info.training.player_marks
    assert get_trained_players(generate_log(seed=1), model) == []


def test_later_sessions_are_recognized_only_with_the_training_key(tmp_path, monkeypatch):
    monkeypatch.delenv("GOALIE_TRAINING_KEY")
    monkeypatch.setenv("HOME", str(tmp_path))
    player = "player " + pl.col("session")
    model = train_model(LOG.with_columns(player=player), tmp_path)
    later_log = generate_log(seed=1).with_columns(player=player, session="2" + pl.col("session"))
    assert get_trained_players(later_log, model) == ["these players"]
    assert get_trained_players(OTHER_PLAYERS.with_columns(player=player), model) == []

    later_model = train_model(later_log, tmp_path / "later")
    marks, later_marks = (Model(path).info.training.keyed_marks for path in (model, later_model))
    assert set(marks).isdisjoint(later_marks)

    key_path = tmp_path / ".goalie" / "training-key"
    assert key_path.stat().st_mode & 0o777 == 0o600
    key = key_path.read_text()
    assert key.encode() not in model.read_bytes()
    key_path.unlink()
    assert get_trained_players(later_log, model) == []
    monkeypatch.setenv("GOALIE_TRAINING_KEY", "x" * 32)
    assert get_trained_players(later_log, model) == []
    monkeypatch.setenv("GOALIE_TRAINING_KEY", key)
    assert get_trained_players(later_log, model) == ["these players"]


def test_train_rejects_a_short_training_key_before_reading_the_source(tmp_path, monkeypatch):
    monkeypatch.setenv("GOALIE_TRAINING_KEY", "secret")
    with pytest.raises(GoalieError, match="at least 32 characters"):
        train_model(tmp_path / "missing.csv", tmp_path)


def test_guessable_sessions_are_recognized_only_as_a_whole(tmp_path):
    log = generate_log(players=30, sequences=1, actions=2).drop("time")
    model = train_model(log, tmp_path)
    assert len(Model(model).info.training.session_marks) == 1
    assert get_trained_players(log, model) == ["these players"]
    assert get_trained_players(log.filter(session="s003"), model) == []


def test_score_warns_about_the_players_of_a_format_1_model(tmp_path):
    marks = (hashlib.blake2b(b"s001", digest_size=6).hexdigest(),)
    model = write_fake_model(tmp_path / "fake.onnx", training=TrainingSummary(player_marks=marks))
    assert get_trained_players(LOG, model) == ["some of these players"]
    assert get_trained_players(OTHER_PLAYERS, model) == []
