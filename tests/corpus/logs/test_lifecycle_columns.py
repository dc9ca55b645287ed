"""The optional columns and conditions: arms, context, abandoned goals and the ends of sessions."""

import os
import stat

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from goalie_sdk import corpus, export, inspect
from goalie_sdk.corpus import ExclusionCounts
from goalie_sdk.evaluation.lifecycle import Lifecycle
from goalie_sdk.recording.records import Record
from tests.support.corpus_samples import (
    achieved_record,
    action_record,
    get_event_rows,
    get_load_error,
    write_file,
    write_recording,
)

STUDIO_LOG = """\
session,event,quest,arm,likely_goals,quit_risk,struggle
a,walk,,Control,x|y,0.25,FALSE
a,quest_failed,x,,,,
a,dig,,,y,0.5,True
a,quest_done,y,,,,
a,credits,,,,,
b,walk,, TREATMENT,,1,1
"""
STUDIO_MAPPING = {
    "action": "event",
    "goal": "quest",
    "goal_when": {"event": "quest_done"},
    "abandoned_when": {"event": "quest_failed"},
    "finished_when": {"event": "credits"},
}
NATIVE_LOG = """\
session,seq,action,goal,class,hp,arm,goalie_achieved,goalie_finished,goalie_event
a,,,,mage,9,control,"[""w""]",,start
a,0,walk,,,5,,,,action
a,1,,x,,,,,,achieved
a,2,,y,,,,,,achieved
a,3,walk,,,,,,,action
a,4,,,,,,,true,end
b,0,walk,,,,treatment,,,action
b,1,,,,,,,,end
c,0,walk,,,,,,,action
"""


def list_quits(loaded):
    return loaded.quit_labels.filter(loaded.events["kind"] == "action").to_list()


def test_studio_log_has_arms_abandoned_goals_and_a_finished_session(tmp_path):
    loaded = corpus.load(write_file(tmp_path, STUDIO_LOG), mapping=STUDIO_MAPPING)
    assert get_event_rows(loaded, "goal", "arm", "likely_goals", "quit_risk", "struggle") == [
        ("action", None, "control", ["x", "y"], 0.25, False),
        ("abandoned", "x", "control", None, None, None),
        ("action", None, "control", ["y"], 0.5, True),
        ("achieved", "y", "control", None, None, None),
        ("action", None, "control", None, None, None),
        ("end", None, "control", None, None, None),
        ("action", None, "treatment", None, 1.0, True),
    ]
    assert loaded.left_out == ExclusionCounts(abandoned=1, unlabelled=2)
    assert list_quits(loaded) == [False, False, False, True]


def test_context_fills_only_the_props_that_an_action_lacks(tmp_path):
    loaded = corpus.load(write_file(tmp_path, NATIVE_LOG))
    rows = loaded.events.filter(session="a", kind="action")["props.class", "props.hp"].rows()
    assert rows == [("mage", "5"), ("mage", "9")]
    assert loaded.events["achieved"][0].to_list() == ["w"]
    assert list_quits(loaded) == [False, False, True, None]


def test_inspect_counts_how_goals_and_sessions_end(tmp_path):
    result = inspect(write_file(tmp_path, NATIVE_LOG))
    assert result.lifecycle == Lifecycle(
        simultaneous=1, finished=1, quit=1, running=1, with_context=1, with_achieved=1
    )
    assert (result.arms, list(result.goals)) == ({"control": 1, "treatment": 1}, ["x", "y"])
    assert (result.sequences, result.scored_actions) == (1, 1)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl.gz", "out.parquet"])
@pytest.mark.parametrize(("text", "mapping"), [(STUDIO_LOG, STUDIO_MAPPING), (NATIVE_LOG, None)])
def test_export_round_trips_every_optional_column(tmp_path, name, text, mapping):
    expected = corpus.load(path := write_file(tmp_path, text), mapping=mapping)
    for source in (corpus.Source.of(path, mapping=mapping), expected):
        export(source, tmp_path / name)
        actual = corpus.load(tmp_path / name)
        assert_frame_equal(actual.labelled, expected.labelled)
        assert (list_quits(actual), actual.left_out) == (list_quits(expected), expected.left_out)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_export_is_readable_only_by_its_owner(tmp_path, name):
    export(write_file(tmp_path, NATIVE_LOG), tmp_path / name)
    assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600


def test_recorded_session_is_running_only_if_it_was_recently_active(tmp_path):
    records = [action_record(0), achieved_record(1, "x"), action_record(2)]
    write_recording(tmp_path / "play/a.goalie", {"closed": records}, written=1.8e9)
    sessions = {"ended": [*records, Record("end", 3)], "open": records}
    write_recording(tmp_path / "play/b.goalie", sessions, written=1.8e9 + 3600)
    export(tmp_path / "play", tmp_path / "out.csv")
    for path in (tmp_path / "play", tmp_path / "out.csv"):
        assert list_quits(corpus.load(path)) == [False, True, False, True, False, None]


@pytest.mark.parametrize(("start_time", "expected"), [(0, [True, True]), (1.8e9, [True, None])])
def test_log_session_is_running_only_by_a_wall_clock(start_time, expected):
    rows = {"session": ["a", "b"], "action": "walk", "time": [start_time, start_time + 3600]}
    assert list_quits(corpus.load(pl.DataFrame(rows))) == expected


def test_unknown_arm_needs_a_rename_unless_the_column_is_a_prop(tmp_path):
    path = write_file(tmp_path, "session,action,arm\na,walk,A\nb,walk,B\n")
    assert "row 2" in (message := get_load_error(path)) and "'A' is not `treatment`" in message
    loaded = corpus.load(path, mapping={"renames": {"arm": {"A": "control", "B": "treatment"}}})
    assert (loaded.events["arm"].to_list(), loaded.properties) == (["control", "treatment"], ())
    assert corpus.load(path, properties=["arm"]).events["props.arm"].to_list() == ["A", "B"]
    assert "arm" not in corpus.load(path, mapping={"arm": ""}).events


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("arm", ("control", "treatment"), "is in both arms"),
        ("quit_risk", ("0.5", "50"), "'50' is not a number from 0 to 1"),
        ("struggle", ("no", "maybe"), "'maybe' is not true or false"),
    ],
)
def test_invalid_optional_cell_is_an_error(column, cells, expected):
    rows = pl.DataFrame({"session": "a", "action": "walk", column: cells})
    assert expected in get_load_error(rows)


def test_handwritten_log_may_have_goalie_event_without_seq(tmp_path):
    text = "session,action,goal,goalie_event\na,walk,,\na,,x,abandoned\na,dig,,\na,,y,\na,,,end\n"
    loaded = corpus.load(write_file(tmp_path, text))
    kinds = ["action", "abandoned", "action", "achieved", "end"]
    assert get_event_rows(loaded, "seq") == [(kind, seq) for seq, kind in enumerate(kinds)]


def test_intent_and_experiment_are_read_beside_an_arm():
    rows = {"session": ["a"], "action": "walk", "intent": "x", "experiment": "hints"}
    assert "experiment" not in corpus.load(pl.DataFrame(rows)).events
    loaded = corpus.load(pl.DataFrame(rows | {"arm": "control"}))
    assert get_event_rows(loaded, "intent", "experiment") == [("action", "x", "hints")]
