import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from goalie_sdk.demo import island
from goalie_sdk.demo.playtest import EXPERIMENT_PLAYER_COUNT, PLAYER_COUNT, run_demo
from goalie_sdk.errors import GoalieError
from goalie_sdk.evaluation import score
from goalie_sdk.evaluation.experiment import outcomes
from goalie_sdk.runtime.embedded import SyncRuntime

MAIN_WITHOUT_TORCH = (
    "import sys; sys.modules['torch'] = sys.modules['onnx'] = None;"
    "from goalie_sdk.cli import main; main()"
)
CONFLICT_MESSAGE = "not written by the demo"


class DemoRun(NamedTuple):
    directory: Path
    stdout: str


@pytest.fixture(scope="module")
def demo_run(tmp_path_factory):
    """Run `goalie demo` with environment variables that are meant for another server."""
    working_directory = tmp_path_factory.mktemp("demo")
    env = os.environ | {
        "GOALIE_TOKEN": "short",
        "GOALIE_PLAYER_KEY_FILE": str(working_directory / "absent"),
        "GOALIE_PSEUDONYM_KEY_FILE": str(working_directory / "absent"),
    }
    command = [sys.executable, "-c", MAIN_WITHOUT_TORCH, "demo"]
    result = subprocess.run(command, cwd=working_directory, env=env, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return DemoRun(working_directory / "goalie-demo", result.stdout)


@pytest.fixture
def output_directory(demo_run, tmp_path):
    """A copy of the output of `demo_run`."""
    return shutil.copytree(demo_run.directory, tmp_path / "output")


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_demo_prints_scores_the_simulation_note_and_next_steps(demo_run):
    for fragment in ("Accuracy rate", "Struggle", "Quit rate", "simulated", "goalie serve --model"):
        assert fragment in demo_run.stdout
    assert len(demo_run.stdout.splitlines()) < 40
    assert "These players are simulated" in (demo_run.directory / "report.html").read_text("utf-8")


def test_experiment_shows_a_clear_effect_and_states_that_it_is_simulated(demo_run):
    result = outcomes(demo_run.directory / "experiment")
    assert sum(arm.players for arm in result.arms.values()) == EXPERIMENT_PLAYER_COUNT
    assert (result.expected_holdout, result.from_first_help, result.warnings) == (0.5, True, [])
    goals, quits = result.effects["goals_achieved"], result.effects["quit_rate"]
    assert goals.interval[0] > 0 > quits.interval[1]
    assert f"{goals.value:+.2f}" in demo_run.stdout
    for text in (demo_run.stdout, (demo_run.directory / "experiment.html").read_text("utf-8")):
        assert "simulated, and so is their response to hints" in text


def test_demo_recording_scores_equal_offline_scores(demo_run):
    live = score(demo_run.directory / "recordings", detail=False)
    corpus = island.build_corpus(PLAYER_COUNT)
    offline = score(corpus, demo_run.directory / "island.onnx", detail=False, jobs=1)
    assert (live.actions, live.missing_predictions) == (offline.actions, 0)
    assert live.accuracy_rate == pytest.approx(offline.accuracy_rate, abs=1e-3)
    assert 3 * live.majority.accuracy_rate < live.accuracy_rate < live.convergence_rate < 0.95


def test_second_run_replaces_its_output_and_keeps_other_files(output_directory):
    (output_directory / "notes.txt").write_text("user content")
    score(output_directory / "recordings", detail=False)
    result = run_demo(output_directory, player_count=3, experiment_player_count=10)
    assert result.scorecard.players == 3
    assert score(output_directory / "recordings", detail=False).players == 3
    assert outcomes(output_directory / "experiment") == result.outcomes
    assert (output_directory / "notes.txt").read_text() == "user content"


@pytest.mark.parametrize(
    "name",
    ["island.onnx", "report.html", "recordings/log.csv", "experiment.html", "experiment/log.csv"],
)
def test_conflicting_user_file_raises_before_anything_is_written(output_directory, name):
    (output_directory / name).write_text("user content")
    expected_files = read_all_files(output_directory)
    with pytest.raises(GoalieError, match=CONFLICT_MESSAGE):
        run_demo(output_directory)
    assert read_all_files(output_directory) == expected_files


@pytest.mark.parametrize("has_demo_output", [True, False])
def test_user_recording_in_the_output_directory_raises(output_directory, has_demo_output):
    if not has_demo_output:
        shutil.rmtree(output_directory)
    with SyncRuntime(record=output_directory / "recordings") as runtime:
        runtime.start("real").action("jump")
        with pytest.raises(GoalieError, match=CONFLICT_MESSAGE):
            run_demo(output_directory)
    with pytest.raises(GoalieError, match=CONFLICT_MESSAGE):
        run_demo(output_directory)


def test_output_directory_that_is_a_file_raises_with_a_hint_per_interface(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(GoalieError, match=r"is a file.*`output_directory`") as error:
        run_demo(tmp_path / "file")
    assert "--out" not in str(error.value)
    assert "--out" in error.value.format_for_cli()
