import polars as pl
import pytest
from msgspec import structs

from goalie_sdk import SyncRuntime
from goalie_sdk.corpus import ExclusionCounts
from goalie_sdk.evaluation.inspection import inspect
from goalie_sdk.evaluation.inspection_results import GoalCounts, UnseenValues
from tests.support.corpus_samples import CLEAN_CSV, create_limited_source, write_file
from tests.support.recognizers import GOALS, write_fake_model


@pytest.fixture
def noisy_log(tmp_path):
    """A log with a per-frame action, repeated rows, and a `quest` column that leaks the goal."""
    rows = []
    for index in range(30):
        session, quest = f"s{index}", index % 3
        rows += [f"{session},{frame / 60},move,lab,{quest},\n" for frame in range(20)]
        rows += [f"{session},1,talk,lab,{quest},\n"] * 2 + [f"{session},2,,,,{GOALS[quest]}\n"]
    return write_file(tmp_path, "session,time,action,location,quest,goal\n" + "".join(rows))


def test_inspect_counts_log(tmp_path):
    result = inspect(write_file(tmp_path, CLEAN_CSV))
    assert (result.players, result.sessions, result.actions, result.achieved) == (2, 3, 4, 2)
    assert result.goals == {"NA": GoalCounts(1, 1, 1), "None": GoalCounts(1, 2, 1)}
    assert (result.properties, result.unused_columns) == ({"location": 2}, ["hp"])
    assert (result.left_out, result.predicted_actions) == (ExclusionCounts(unlabelled=1), 3)
    assert (result.rare_goals, result.unseen) == (["NA", "None"], None)


def test_inspect_reports_floods_repeats_and_leaks_in_unused_columns(noisy_log):
    result = inspect(noisy_log)
    assert (result.floods, result.repeated_rows) == ({"move": 20 / 22}, 30)
    assert [leak.column for leak in result.giveaways] == ["quest"]
    assert len(result.warnings) == 3
    assert """--ignore move (in Python, mapping={'ignore': ['move']})""" in result.warnings[0]


def test_inspect_with_ignore_list_skips_flood_and_reports_unmatched_name(noisy_log):
    result = inspect(noisy_log, mapping={"ignore": ["move", "mvoe"]})
    assert result.floods == {}
    assert [warning[:6] for warning in result.warnings if "ignored" in warning] == ["`mvoe`"]


def test_inspect_of_partitioned_source_matches_single_part(noisy_log):
    source = create_limited_source(noisy_log, chunk_bytes=5000, memory_bytes=80_000)
    assert len(list(source.parts())) > 1
    first_part_fields = {"giveaways": [], "warnings": []}
    expected = structs.replace(inspect(noisy_log), **first_part_fields)
    assert structs.replace(inspect(source), **first_part_fields) == expected


def test_inspect_with_model_counts_unseen_names(tmp_path):
    model = write_fake_model(tmp_path / "m.onnx")
    text = "session,action,location,goal\ns,go_lab,,\ns,swim,,\ns,swim,,\ns,fly,,\ns,,,lab\n"
    unseen = inspect(write_file(tmp_path, text), model=model).unseen
    assert unseen["action"] == UnseenValues(0.75, {"swim": 2, "fly": 1})
    assert unseen["goal"] == UnseenValues(0.0, {})
    assert inspect(model).to_dict()["goals"] == GOALS


@pytest.mark.parametrize(("goal", "expected"), [("lab", False), ("laboratory", True)])
def test_inspect_advises_retraining_for_an_unknown_goal(tmp_path, goal, expected):
    log = write_file(tmp_path, f"session,action,location,goal\ns,go_lab,,\ns,,,{goal}\n")
    warnings = inspect(log, model=write_fake_model(tmp_path / "m.onnx")).warnings
    assert any("--rename goal:OLD=NEW" in warning for warning in warnings) == expected


def test_inspect_does_not_count_an_empty_list_of_earlier_goals(tmp_path):
    with SyncRuntime(record=tmp_path) as runtime:
        for achieved in ([], ["lab"]):
            runtime.start(achieved=achieved).action("walk")
    assert inspect(tmp_path).lifecycle.with_achieved == 1


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"action": ["a"]}, "nothing to train on"),
        (
            {"action": ["a", "b"], "goal": "x"},
            "--column label=goal (in Python, mapping={'label': 'goal'})",
        ),
        (
            {"action": ["a", "b", "c"], "goal": ["NA", "NA", "x"]},
            "If that means no goal, add --blank NA (in Python, mapping={'blank': ['NA']})",
        ),
        ({"action": ["a", "b"], "label": "x", "prediction": "X"}, "such as 'X'"),
        ({"action": ["caf\u00e9", "cafe\u0301"], "label": "x"}, "Use one Unicode form"),
        (
            {"session": ["long"] * 1000 + ["s", "t"], "action": "a", "label": "x"},
            "`long` has 1,000 events",
        ),
    ],
)
def test_inspect_warns_about_likely_mistake(columns, expected):
    assert expected in " ".join(inspect(pl.DataFrame({"session": "s"} | columns)).warnings)
