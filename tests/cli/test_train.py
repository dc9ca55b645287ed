import subprocess
import sys

import polars as pl
from typer.testing import CliRunner

from goalie_sdk.cli import app
from goalie_sdk.recognizers.onnx_model import Model
from tests.support.training_logs import generate_log


def run_train(table, directory, *options):
    table.write_csv(log := directory / "log.csv")
    arguments = ["train", str(log), "--out", str(directory / "m.onnx"), "--epochs", "10", *options]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result.output, Model(directory / "m.onnx").info


def test_train_defaults_to_auto_and_reports_excluded_props(tmp_path):
    table = generate_log(players=20).with_columns(id=pl.int_range(pl.len()))
    output, info = run_train(table, tmp_path, "--properties", "location,id", "--precision", "0.8")
    assert (info.recognizer, info.settings["precision"]) == ("auto", 0.8)
    assert "20 players" in output
    assert "Excluded      'id'" in output
    assert "of goals called 3 actions ahead" in output and "coverage by --precision" in output


def test_train_reports_unreachable_precision(tmp_path):
    output, _ = run_train(generate_log(signal=0), tmp_path, "--recognizer", "stream")
    assert "no policy reliably reached 90% precision" in output


def test_train_without_torch_advises_installing_from_checkout(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from goalie_sdk.cli import main; main()"
    command = [sys.executable, "-c", script, "train", "log.csv", "--out", "m.onnx"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert 'pip install ".[train]"' in result.stderr
    assert "Traceback" not in result.stderr


def test_train_names_numeric_props_and_inherits_options(tmp_path):
    table = generate_log().with_columns(hp=pl.int_range(pl.len()) % 7, room=pl.lit(3))
    options = "--recognizer", "mln", "--numeric", "hp", "--categorical", "room", "--lead", "2"
    output, info = run_train(table, tmp_path, *options)
    assert "Categorical   'action', 'location', 'room'\n  Numeric       'hp'" in output
    old_path = (tmp_path / "m.onnx").rename(tmp_path / "old.onnx")
    assert info.settings["lead"] == 2
    assert run_train(table, tmp_path, "--like", str(old_path))[1] == info
