import math

import numpy as np
import polars as pl
import pytest

from goalie_sdk import GoalieError, explain, load, train
from goalie_sdk.evaluation import predict
from tests.support.recognizers import FakeRecognizer, write_fake_model


def build_log(script):
    rows = [{"goal": word[1:]} if word[0] == "!" else {"action": word} for word in script.split()]
    return pl.DataFrame(rows).with_columns(session=pl.lit("s"), location=pl.lit("beach"))


def compute_probability(evidence):
    return math.exp(evidence) / (math.exp(evidence) + 2)


def test_effects_equal_replays_without_each_action():
    actions = ["go_lab", "go_cave", "wait", "go_cave", "go_tower", "go_cave"]
    result = explain(build_log(" ".join(actions)), FakeRecognizer(), "s", 5, window=4)
    assert result.goal == "cave"
    assert sorted(item.seq for item in result.contributions) == [2, 3, 4, 5]
    for item in result.contributions:
        if item.seq < 5:  # without the last action, the top goal differs
            script = " ".join(actions[: item.seq] + actions[item.seq + 1 :])
            confidence = predict(load(build_log(script)), FakeRecognizer()).events["confidence"][-1]
            assert item.effect == pytest.approx(result.confidence - confidence, abs=1e-6)
    assert [item.action for item in result.contributions] == [
        "go_cave", "go_cave", "wait", "go_tower",
    ]  # fmt: skip


def test_the_only_action_of_a_sequence_is_compared_with_equal_probabilities():
    result = explain(build_log("go_cave go_cave !cave go_cave"), FakeRecognizer(), "s", 3)
    effects = [item.effect for item in result.contributions]
    assert effects == pytest.approx([compute_probability(2) - 1 / 3, 0, 0], abs=1e-6)


def test_ignored_actions_are_no_contributions(tmp_path):
    model = write_fake_model(tmp_path / "m.onnx", ignore=("idle",))
    log = build_log("go_cave idle wait")
    assert [item.seq for item in explain(log, model, "s", 2).contributions] == [0, 2]
    with pytest.raises(GoalieError, match="nearest one has seq 0"):
        explain(log, model, "s", 1)


def test_names_an_unknown_session():
    with pytest.raises(GoalieError, match="has no session 'other'"):
        explain(build_log("wait"), FakeRecognizer(), "other", 0)


def test_the_action_and_prop_that_settle_the_goal_rank_first(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for index in range(200):
        goal, key_position = ("cave", "lab")[index % 2], rng.integers(1, 4)
        for position in range(6):
            row = {"action": rng.choice(["walk", "jump"]), "weather": rng.choice(["rain", "sun"])}
            if position == key_position:
                row |= {"action": "take", "item": f"{goal}_key"}
            rows.append({"session": f"s{index}"} | row)
        rows.append({"session": f"s{index}", "goal": goal})
    log = pl.DataFrame(rows, infer_schema_length=None)
    train(log, tmp_path / "m.onnx", properties=["weather", "item"])
    for session, goal in {"s0": "cave", "s1": "lab"}.items():
        result = explain(log, tmp_path / "m.onnx", session, 5)
        assert (result.goal, result.contributions[0].action) == (goal, "take")
        assert (result.props[0].prop, result.props[0].value) == ("item", f"{goal}_key")


def test_session_of_an_outlier_player_is_explained():
    rows = [(f"s{player}", "go_cave", "cave") for player in range(12) for _ in range(5)]
    rows += [("outlier", "go_lab", "junk")] * 1000
    log = pl.DataFrame(rows, ["session", "action", "label"], orient="row")
    assert list(load(log).outliers) == ["outlier"]
    assert explain(log, FakeRecognizer(), "outlier", 0).goal == "lab"
