"""Context, arms, forced intents and optional outputs, from the recorder to a resume or a reader."""

import time

import polars as pl
import pytest
from msgspec import structs

from goalie_sdk.corpus.readers.options import Projection
from goalie_sdk.corpus.readers.recordings import RecordingReadOptions, read_recording_batches
from goalie_sdk.encoding import normalize_prop_value
from goalie_sdk.events import Abandoned, Achieved, Action, End, Start
from goalie_sdk.recording.database import list_recording_files
from goalie_sdk.recording.reader import ALL_SESSIONS, RecordingReader
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.recording.records import Forced, RecordBatch

START = Start("s", context={"class": "mage", "level": 1.5}, achieved=("key",), details=True)


def write_events(recorder, *events):
    batch = RecordBatch()
    for event in events:
        batch.append_event(event)
    recorder.write_batch(batch)


def read_events(directory):
    reader = RecordingReader(list_recording_files(directory)[0])
    options = RecordingReadOptions(None, None, Projection.DEFAULT)
    return pl.concat(
        batch.events for batch in read_recording_batches(reader, ALL_SESSIONS, options)
    )


@pytest.fixture
def recorder(tmp_path):
    recorder = Recorder(tmp_path)
    yield recorder
    recorder.close()


@pytest.mark.parametrize("is_compacted", [False, True])
def test_start_fields_and_events_are_restored_on_resume(recorder, tmp_path, is_compacted):
    history = recorder.open_session(START)
    history.start = structs.replace(history.start, arm="control", experiment="e", holdout=0.25)
    events = [Action("s", 0, "walk", {"hp": 0.5}), Abandoned("s", 1, "lab", 2.0), End("s", 2, True)]
    write_events(recorder, history.start, *events)
    if is_compacted:
        recorder.close()
    other_recorder = Recorder(tmp_path)
    resumed = other_recorder.open_session(Start("s", context={"class": "thief"}))
    other_recorder.load_start(resumed)
    assert resumed.start == history.start
    assert list(other_recorder.iter_events(resumed)) == events
    other_recorder.close()


def test_read_forced_events_returns_last_forced_intent_and_later_goal_events(recorder):
    history = recorder.open_session(START)
    write_events(recorder, history.start, Achieved("s", 0, "key"))
    assert recorder.read_forced_events(history) == []
    for goal in ("lab", None, "cave"):
        write_events(recorder, Forced("s", 0, goal))
        assert recorder.read_forced_events(history) == [Forced("s", 0, goal)]
        recorder.close_files()
    write_events(recorder, Action("s", 1, "walk"), Abandoned("s", 2, "lab"))
    assert recorder.read_forced_events(history) == [
        Forced("s", 0, "cave"),
        Abandoned("s", 2, "lab"),
    ]


def test_optional_outputs_stay_aligned_with_their_actions(recorder, tmp_path):
    history, batch = recorder.open_session(START), RecordBatch()
    recorder.open_session(Start("unrecorded", record=False))
    write_events(recorder, structs.replace(history.start, arm="control", holdout=0.5))
    batch.append_event(Action("s", 0, "walk"))
    events = [Action("unrecorded", 0, "dig"), Action("s", 1, "dig"), End("s", 2, True)]
    outputs = (["lab"] * 3, [0.5] * 3, [None] * 3, ["model"] * 3)
    batch.extend_events(events, *outputs, [0.1, 0.2, 0.3], [False, True, True], [None, ["lab"], []])
    recorder.write_batch(batch)
    names = ("props.class", "achieved", "arm", "holdout", "quit_risk", "struggle", "likely_goals")
    assert read_events(tmp_path).select(*names, "finished").rows() == [
        ("mage", '["key"]', "control", 0.5, None, None, None, None),
        (None,) * 8,
        (None, None, None, None, 0.2, True, '["lab"]', None),
        (*(None,) * 7, True),
    ]


def test_numeric_props_are_read_as_their_normalized_strings(recorder, tmp_path):
    values = [
        0.1,
        -2.5e-5,
        1e-4,
        1 / 3,
        300,
        300.0,
        7,
        10**15 + 0.5,
        2**53 - 1,
        "high",
        None,
        1e-300,
    ]
    recorder.open_session(START)
    actions = (Action("s", seq, "walk", {"hp": value}) for seq, value in enumerate(values))
    write_events(recorder, *actions)
    assert read_events(tmp_path)["props.hp"].to_list() == list(map(normalize_prop_value, values))


def test_last_write_time_is_that_of_the_last_commit(recorder, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    write_events(recorder, recorder.open_session(START).start)
    (path,) = list_recording_files(tmp_path)
    assert RecordingReader(path).last_write_time == 1e9
    recorder.close()
    assert RecordingReader(path).last_write_time == 1e9
