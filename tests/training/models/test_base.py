import numpy as np
import polars as pl
import pytest

from goalie_sdk.recognizers.onnx_model import Model
from goalie_sdk.training.dataset import UNSCORED, build_dataset
from goalie_sdk.training.models import FAMILIES
from tests.support.training_logs import fit_model, generate_log, load_via_csv, predict_stepwise

PROPS = ["hp", "food"]


def generate_irregular_log():
    """Return long sessions with unseen names and goals, missing values and consecutive goals."""
    row_index = pl.int_range(pl.len())
    return generate_log(players=2, goals=5, sequences=60, seed=1).with_columns(
        action=pl.when(row_index % 17 == 0).then(pl.lit("new")).otherwise("action"),
        location=pl.when(row_index % 13 != 0).then("location"),
        time=pl.when(row_index % 7 != 0).then("time"),
        goal=pl.when(row_index % 50 == 0).then(pl.lit("g1")).otherwise("goal"),
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_export_run_stepwise_matches_predict_on_whole_sessions(name, tmp_path):
    model, path = fit_model(name, generate_log(), tmp_path)
    log = generate_irregular_log()
    dataset = build_dataset(load_via_csv(log, tmp_path), model.vocabulary)
    is_scored = dataset.targets[~dataset.is_achieved] != UNSCORED
    assert np.bincount(dataset.session_ids).min() > 512  # longer than any window or chunk
    actual = predict_stepwise(path, log)[is_scored]
    np.testing.assert_allclose(actual, model.predict(dataset), atol=2e-4)


def generate_health_log(players, seed=0):
    """Return a log with `heal` below 30 hp. A player with little food quits."""
    rng, rows = np.random.default_rng(seed), []
    for player in range(players):
        for sequence in range(rng.integers(4), -1, -1):
            hp, food = rng.uniform(5, 70), rng.uniform(0, 1) + 2 * bool(sequence)
            row = {"session": f"s{player:03}", "action": "walk", "goal": None}
            rows += [row | {"hp": hp + rng.normal(), "food": food} for _ in range(6)]
            if sequence:
                rows.append(row | {"goal": "heal" if hp < 30 else "fight"})
    return pl.DataFrame(rows, infer_schema_length=None)


@pytest.mark.parametrize("name", ["auto", "stream"])
def test_numeric_props_and_quit_risk_are_learned_and_exported(name, tmp_path):
    model, path = fit_model(name, generate_health_log(120), tmp_path, properties=PROPS, epochs=20)
    row_index = pl.int_range(pl.len())
    log = generate_health_log(5, seed=1).with_columns(
        hp=pl.when(row_index % 11 == 0).then(1e30).when(row_index % 7 != 0).then("hp")
    )
    dataset = build_dataset(load_via_csv(log, tmp_path, PROPS), model.vocabulary)
    actual, is_action = predict_stepwise(path, log), ~dataset.is_achieved
    is_scored = dataset.targets[is_action] != UNSCORED
    np.testing.assert_allclose(actual[is_scored, :2], model.predict(dataset), atol=2e-4)
    np.testing.assert_allclose(
        actual[:, 2], model.predict_quit_risks(dataset)[is_action], atol=2e-4
    )

    probes = pl.DataFrame(
        {"session": [*"123"], "action": "walk", "hp": [-500, 100, 50], "food": [2.5, 2.5, 0.5]}
    )
    scores = predict_stepwise(path, probes.with_columns(goal=None))
    assert [model.vocabulary.goals[index] for index in scores[:2, :2].argmax(1)] == [
        "heal",
        "fight",
    ]
    assert scores[1, 2] < 0.2 < 0.8 < scores[2, 2]


@pytest.mark.parametrize("name", ["auto", "stream"])
def test_few_quits_give_no_quit_risk_output(name, tmp_path):
    _, path = fit_model(name, generate_health_log(10), tmp_path, properties=PROPS, epochs=1)
    assert not Model(path, device="cpu").has_quit_risk


@pytest.mark.parametrize("name", FAMILIES)
def test_goals_achieved_together_are_all_credited(name, tmp_path):
    rows = [("a", None)] * 5 + [("a", "A"), ("a", "B")] + [("c", None)] * 5 + [("c", "C")]
    log = pl.DataFrame(
        {"session": str(player), "action": action, "goal": goal}
        for player in range(60)
        for action, goal in rows
    )
    _, path = fit_model(name, log, tmp_path, epochs=20)
    assert predict_stepwise(path, log.head(5))[-1, :2].min() > 0.25
