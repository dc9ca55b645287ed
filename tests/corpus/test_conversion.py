import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from goalie_sdk import SyncRuntime, corpus
from goalie_sdk.corpus.conversion import build_starts, encode_row_values
from goalie_sdk.encoding import Encoder, Vocabulary, normalize_prop_value
from goalie_sdk.events import Abandoned, Achieved, Action, End, Start
from goalie_sdk.recording.records import Record
from tests.support.corpus_samples import (
    WORLD,
    achieved_record,
    action_record,
    gap_record,
    write_file,
    write_recording,
)
from tests.support.recognizers import FakeRecognizer


def test_iter_sessions_returns_the_recorded_messages(tmp_path):
    sessions = {
        "a": [Record("start", -1, goals=("x",))],
        "b": [
            Record("start", -1, world=WORLD),
            action_record(0, props={"at": "lab"}, label="x", args=("key",)),
            gap_record(1),
            Record("candidates", 2, goals=("x", "y")),
            Record("ignored", 3, name="move"),
            achieved_record(4, "x"),
            Record("end", 5),
        ],
        "c": [action_record(0, props={"hp": "3"})],
    }
    loaded = corpus.load(write_recording(tmp_path / "a.goalie", sessions))
    actual_sessions = list(corpus.iter_sessions(loaded, batch_rows=2))
    assert [session.start for session in actual_sessions] == [
        Start("a", "ann", ("x",)),
        Start("b", "ann", world=WORLD),
        Start("c", "ann"),
    ]
    for session, (name, records) in zip(actual_sessions, sessions.items(), strict=True):
        assert session.events == [event for record in records if (event := record.to_event(name))]


def test_iter_sessions_renumbers_a_log_from_zero(tmp_path):
    loaded = corpus.load(write_file(tmp_path, "session,seq,action,goal\ns,10,a,\ns,30,,x\n"))
    (session,) = corpus.iter_sessions(loaded)
    assert session.events == [Action("s", 0, "a"), Achieved("s", 1, "x")]


def test_iter_sessions_restores_context_earlier_goals_abandonment_and_completion(tmp_path):
    with SyncRuntime(FakeRecognizer(), record=tmp_path) as runtime:
        session = runtime.start("s", context={"class": "mage"}, achieved=["lab"], arm="control")
        session.abandoned("cave", t=2)
        session.end(finished=True)
    (session,) = corpus.iter_sessions(corpus.load(tmp_path))
    assert session.start == Start(
        "s", "s", context={"class": "mage"}, achieved=("lab",), arm="control"
    )
    assert session.events == [Abandoned("s", 0, "cave", 2), End("s", 1, finished=True)]


def test_build_starts_does_not_take_an_actions_props_as_context(tmp_path):
    loaded = corpus.load(write_file(tmp_path, "session,action,location\ns,a,lab\n"))
    assert build_starts(loaded.events[:1]) == [Start("s", "s")]


@given(
    st.lists(
        st.none()
        | st.booleans()
        | st.floats()
        | st.integers(-(2**63), 2**63 - 1)
        | st.text("0123456789+-.eE_ ,xd\u0663", max_size=6)
        | st.sampled_from(["nan", "-inf", "Infinity", "1e999", "1e39", "TRUE", "n/a", "1e-999"])
    )
)
@settings(max_examples=100, derandomize=True, deadline=None)
def test_encode_row_values_equals_the_live_encoding(values):
    encoder = Encoder(Vocabulary((), {}, (), numeric=("hp", "missing")))
    events = [Action("s", 0, "a", {"hp": value}) for value in values]
    cells = pl.Series("props.hp", list(map(normalize_prop_value, values)), pl.String)
    rows = cells.to_frame().with_columns(kind=pl.lit("action"))
    actual = encode_row_values(rows, encoder)
    np.testing.assert_array_equal(actual, encoder.encode_values(events), strict=True)
    assert not np.isinf(actual).any()
