import numpy as np
import onnx
import polars as pl

from goalie_sdk import SyncRuntime
from goalie_sdk.evaluation import score
from goalie_sdk.training import train
from tests.support.training_logs import fit_model, generate_log


def train_and_score(build_log, directory, epochs=10, **options):
    """Train on `build_log(seed=0)`, and score on `build_log(seed=1)`."""
    train(build_log(seed=0), path := directory / "model.onnx", epochs=epochs, **options)
    return score(build_log(seed=1), path, jobs=1)


def test_auto_learns_that_a_goal_is_not_achieved_twice(tmp_path):
    def build_log(seed):
        rng = np.random.default_rng(seed)
        return pl.DataFrame(
            {"session": str(player), "action": "act", "goal": goal}
            for player in range(100)
            for achieved_goal in rng.permutation([*"ABC"])
            for goal in (None, None, None, None, str(achieved_goal))
        )

    assert train_and_score(build_log, tmp_path).accuracy_rate > 0.55  # the optimum is 11/18


def test_auto_without_signal_is_calibrated_and_rarely_commits(tmp_path):
    scorecard = train_and_score(lambda seed: generate_log(60, signal=0, seed=seed), tmp_path)
    assert scorecard.accuracy_rate < 0.33
    assert scorecard.expected_calibration_error < 0.07
    assert scorecard.intents is None or scorecard.intents.coverage < 0.01


def test_auto_learns_from_thousands_of_rare_action_names(tmp_path):
    def build_log(seed):
        actions = np.random.default_rng(seed).integers(2000, size=8000)
        columns = {"session": np.arange(8000), "action": actions, "label": actions % 3}
        return pl.DataFrame(columns).cast(pl.String)

    assert train_and_score(build_log, tmp_path, epochs=2).accuracy_rate > 0.9


def test_auto_learns_the_direction_of_a_numeric_prop(tmp_path):
    def build_log(seed):
        rng = np.random.default_rng(seed)
        return pl.DataFrame(
            {"session": str(player), "action": "walk", "x": start + speed * step, "label": label}
            for player, start in enumerate(rng.uniform(-1e4, 1e4, 80))
            for speed, label in [[(-0.5, "west"), (0.5, "east")][player % 2]]
            for step in range(10)
        )

    # The first of ten actions has no direction yet.
    assert train_and_score(build_log, tmp_path, properties=["x"]).accuracy_rate > 0.92


def test_auto_learns_from_goals_achieved_before_the_session(tmp_path):
    rng = np.random.default_rng(0)
    log = pl.DataFrame(
        {"session": str(player), "action": "act", "goal": goal}
        for player in range(100)
        for achieved_goal in rng.permutation([*"ABC"])
        for goal in (None, None, str(achieved_goal))
    )
    train(log, path := tmp_path / "model.onnx", epochs=30)
    with SyncRuntime(path) as runtime:
        for goal in "ABC":
            session = runtime.start(goal, achieved=sorted({*"ABC"} - {goal}))
            assert session.action("act").goal == goal


def test_export_fits_webgpu(tmp_path):
    _, path = fit_model("auto", generate_log(), tmp_path)
    graph = onnx.load(path).graph
    assert len(graph.output) <= 4  # the probabilities, and at most three states
    assert max(len(node.output) for node in graph.node) < 8  # the limit of buffers per shader
