"""The `goalie` entry point, in a subprocess: `--version`, errors, imports and output encodings."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.recognizers import write_fake_model
from tests.support.training_logs import generate_log

REPOSITORY = Path(__file__).parents[2]
NAME = "钥匙é🔑"
NAME_IN_CP1252 = r"\u94a5\u5319é\U0001f511"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["session,action,location,goal,prediction"]
    rows += [f"s,{NAME},beach,,{NAME}", f"s,,,{NAME},", "s,go_lab,beach,,lab", "s,,,lab,"]
    Path("log.csv").write_text("\n".join(rows), "utf-8")


def run_goalie(command, *, encoding="utf-8", python_flags=(), returncode=0):
    result = subprocess.run(
        [sys.executable, *python_flags, "-m", "goalie_sdk", *command.split()],
        env=os.environ | {"PYTHONIOENCODING": encoding, "COLUMNS": "120"},
        capture_output=True,
        encoding=encoding,
    )
    assert result.returncode == returncode and "Traceback" not in result.stderr, result.stderr
    return result


def test_version_prints_project_version():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
    assert run_goalie("--version").stdout == f"goalie {project['version']}\n"


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_version_and_help_import_no_heavy_dependency(flag):
    log = run_goalie(flag, python_flags=["-X", "importtime"]).stderr
    modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in modules
    assert not modules & {"numpy", "polars", "onnxruntime", "torch"}


def test_error_prints_command_line_form_of_hint():
    Path("log.csv").write_text("session,action,label\ns,walk,lab\n")
    message = run_goalie("score log.csv", returncode=1).stderr
    assert message.startswith("error: ") and "--model" in message and "model=" not in message


def test_score_under_cp1252_escapes_names_and_keeps_columns_aligned():
    lines = run_goalie("score log.csv", encoding="cp1252").stdout.splitlines()
    assert any(line.startswith("Accuracy rate") and "100.0%" in line for line in lines)
    escaped_row, ascii_row = (
        next(line for line in lines if line.startswith(goal)) for goal in (NAME_IN_CP1252, "lab")
    )
    assert len(escaped_row) == len(ascii_row)


@pytest.mark.parametrize(
    "command",
    [
        "inspect log.csv",
        "replay log.csv --model m.onnx --out out.csv",
        f"export log.csv --out {NAME}.csv",
    ],
)
def test_command_under_cp1252_escapes_names(command):
    write_fake_model(Path("m.onnx"))
    assert NAME_IN_CP1252 in run_goalie(command, encoding="cp1252").stdout


def test_error_under_cp1252_escapes_names():
    assert NAME_IN_CP1252 in run_goalie(f"score {NAME}.csv", encoding="cp1252", returncode=1).stderr


@pytest.mark.parametrize("command", ["score", "inspect"])
def test_json_under_cp1252_is_lossless(command):
    output = run_goalie(f"{command} log.csv --json", encoding="cp1252").stdout
    assert output.isascii()
    assert json.loads(output)["goals"].keys() == {NAME, "lab"}


def test_suggested_mapping_under_cp1252_is_lossless_toml():
    Path("log.csv").write_text("run,event\u3000name\nr,walk\n", "utf-8")
    output = run_goalie("inspect log.csv", encoding="cp1252", returncode=1).stdout
    assert output.isascii()
    assert tomllib.loads(output) == {"session": "run", "action": "event\u3000name"}


def test_memory_error_exits_with_one_line(tmp_path):
    script = (
        "import goalie_sdk.cli, goalie_sdk.corpus\n"
        "goalie_sdk.corpus.Source.of = lambda *args, **options: bytearray(1 << 60)\n"
        "goalie_sdk.cli.main()"
    )
    command = [sys.executable, "-c", script, "score", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("error: Out of memory.")


def test_train_prints_nothing_to_standard_error(tmp_path):
    generate_log().write_csv(log := tmp_path / "log.csv")
    result = run_goalie(f"train {log} --out {tmp_path / 'm.onnx'} --recognizer stream --epochs 1")
    assert result.stderr == ""
