import polars as pl
import pytest
from typer.testing import CliRunner

from goalie_sdk.cli import app
from goalie_sdk.errors import GoalieError, Refused
from goalie_sdk.evaluation import score
from tests.support.evaluation_logs import build_log
from tests.support.recognizers import write_fake_model
from tests.support.servers import ServerProcess


def run_replay(*arguments, **env):
    return CliRunner().invoke(
        app, ["replay", *map(str, arguments)], env=env, catch_exceptions=False
    )


def test_replay_to_file_writes_predictions_and_lists_unseen_names(tmp_path):
    table = build_log().with_columns(pl.col("action").replace("go_lab", "[bold]dance"))
    table.write_csv(source := tmp_path / "log.csv")
    model, out = write_fake_model(tmp_path / "fake.onnx"), tmp_path / "out.csv"
    output = run_replay(source, "--model", model, "--out", out).stdout
    assert f"{pl.read_csv(out)['prediction'].count()} predictions in 8 sessions" in output
    assert f"[bold]dance ({(table['action'] == '[bold]dance').sum()})" in output


def test_replay_to_server_scores_same_as_offline(tmp_path):
    build_log().write_csv(source := tmp_path / "log.csv")
    model, token = write_fake_model(tmp_path / "fake.onnx"), {"GOALIE_TOKEN": "t" * 32}
    with ServerProcess("--model", model, "--record", tmp_path / "served", env=token) as server:
        with pytest.raises(Refused, match="GOALIE_TOKEN"):
            run_replay(source, "--to", server.url)
        assert (
            f"Played {build_log().height} events"
            in run_replay(source, "--to", server.url, **token).stdout
        )
        assert "already had" in run_replay(source, "--to", server.url, "--speed", 2, **token).stdout
    # Likely goals are recorded only for a session that starts with `details`.
    expected = score(source, model).to_dict() | {"likely_goals": None}
    assert score(tmp_path / "served").to_dict() == expected


@pytest.mark.parametrize(
    "flags", ["", "--model m", "--model m --out o --speed 2", "--to ws://127.0.0.1:1 --out o"]
)
def test_replay_with_incompatible_flags_raises(flags):
    with pytest.raises(GoalieError, match="Give either"):
        run_replay("log.csv", *flags.split())
