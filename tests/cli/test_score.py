import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from goalie_sdk.cli import app
from goalie_sdk.errors import DeviceError, GoalieError
from goalie_sdk.evaluation import score
from tests.support.evaluation_logs import build_log
from tests.support.recognizers import write_fake_model


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_log(prediction=0.8, theirs=0.4).write_csv("log.csv")
    return tmp_path


def run_goalie(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def test_score_json_prints_only_json_on_stdout(directory):
    model = write_fake_model(directory / "fake.onnx")
    result = run_goalie(
        "score log.csv --model fake.onnx --penalty 3 --early 2 --json --report r.html"
    )
    expected = score("log.csv", model, penalty=3, early=2).to_dict()
    assert json.loads(result.stdout) == json.loads(json.dumps(expected))
    assert "runs on" in result.stderr and "Wrote r.html" in result.stderr
    page = (directory / "r.html").read_text()
    assert "<h1>fake.onnx on log.csv</h1>" in page and str(directory) not in page


def test_score_with_several_columns_compares_them():
    document = json.loads(run_goalie("score log.csv --predictions theirs,prediction --json").stdout)
    assert list(document["recognizers"]) == ["theirs", "prediction"]
    assert (
        "Recommended: prediction"
        in run_goalie("score log.csv --predictions theirs,prediction").stdout
    )


def test_score_without_model_imports_no_inference_report_or_worker_dependency():
    command = [sys.executable, "-X", "importtime", "-m", "goalie_sdk", "score", "log.csv"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "polars" in imported and "Accuracy rate" in result.stdout
    assert not imported & {"onnxruntime", "plotly", "jinja2", "loky", "distributed", "torch"}


@pytest.mark.parametrize(
    ("flags", "pattern"),
    [
        ("--report log.csv", "should end in .html"),
        ("--rename goals:a=b", "no column `goals`"),
        ("--timeline s001", "add --report"),
        ("--report r.html --timeline typo", "no scored session"),
        ("--predictions nobody", "no column `nobody`"),
        ("--model absent.onnx", "Cannot read the model"),
        ("--penalty -1", "0 or more"),
        ("--jobs 0", "1 or more"),
    ],
)
def test_score_with_invalid_flag_raises_and_changes_no_file(directory, flags, pattern):
    original_content = (directory / "log.csv").read_bytes()
    with pytest.raises(GoalieError, match=pattern):
        run_goalie(f"score log.csv {flags}")
    assert [path.read_bytes() for path in directory.iterdir()] == [original_content]


def test_score_passes_device_to_model(directory):
    write_fake_model(directory / "fake.onnx")
    with pytest.raises(DeviceError, match="Unknown device"):
        run_goalie("score log.csv --model fake.onnx --device abacus")


def test_score_with_several_models_scores_each_under_a_distinct_name(directory):
    for name in ("old", "new"):
        (directory / name).mkdir()
        write_fake_model(directory / name / "m.onnx")
    model = write_fake_model(directory / "other.onnx")
    result = run_goalie(
        "score log.csv --model old/m.onnx --model new/m.onnx --model other.onnx --json "
        "--lead 1 --intent enter=0.5 --intent smoothing=0 --by location --report r.html"
    )
    cards = json.loads(result.stdout)["recognizers"]
    assert list(cards) == ["old/m.onnx", "new/m.onnx", "other.onnx"]
    expected = score("log.csv", model, lead=1, by="location", intent={"enter": 0.5, "smoothing": 0})
    assert cards["other.onnx"] == json.loads(json.dumps(expected.to_dict()))
    assert expected.intents != score("log.csv", model, lead=1).intents
