"""formats/<version>/ has sample files of every released format, which must always load."""

import hmac
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest
from msgspec import msgpack

import goalie_sdk as goalie
from goalie_sdk.recording.database import create_writer_lock
from goalie_sdk.recording.discovery import find_files
from goalie_sdk.recording.erasure import Eraser
from goalie_sdk.recording.reader import RecordingReader, Shard
from tests.support.recordings import iter_chunks

SAMPLES = Path(__file__).with_name("formats")


def copy_samples(version, directory):
    return shutil.copytree(SAMPLES / version, directory / version)


@pytest.fixture
def format_1_directory(tmp_path):
    return copy_samples("1", tmp_path)


@pytest.fixture(params=["1", "2"])
def directory(request, tmp_path):
    """Each format's `recording.goalie` has the same two sessions, one of them in the journal."""
    return copy_samples(request.param, tmp_path)


def test_load_recording_returns_all_records(directory):
    events = goalie.load(directory / "recording.goalie").events
    assert events["session"].unique().sort().to_list() == ["filed", "journalled"]
    columns = ("kind", "time", "action", "props.location", "goal", "prediction", "candidates")
    assert events.select(columns).rows() == 2 * [
        ("start", None, None, None, None, None, ["lab", "cave"]),
        ("action", 1.5, "go_lab", "3", None, "lab", None),
        ("ignored", None, "idle", None, None, None, None),
        ("action", None, "go_lab", None, None, "lab", None),
        ("achieved", 9.0, None, None, "lab", None, None),
        ("candidates", None, None, None, None, None, None),
        ("gap", None, None, None, None, None, None),
        ("action", None, "go_cave", None, None, "cave", None),
        ("end", None, None, None, None, None, None),
    ]


def test_load_format_1_compressed_rows_returns_all_records(format_1_directory):
    events = goalie.load(format_1_directory / "compressed").events
    assert events.select("session", "seq", "time").rows() == [
        (session, seq, seq / 2) for session in ("filed", "journalled") for seq in range(60)
    ]


@pytest.mark.parametrize("session", ["filed", "journalled"])
def test_runtime_with_format_1_model_resumes_session(directory, session):
    with goalie.SyncRuntime(SAMPLES / "1" / "model.onnx", record=directory) as runtime:
        prediction = runtime.start(session).action("go_cave")
    assert (prediction.seq, prediction.goal) == (8, "cave")
    assert prediction.confidence == pytest.approx(0.9094, abs=1e-4)


def test_erase_removes_the_player(directory):
    (player,) = goalie.load(directory / "recording.goalie").players
    assert goalie.erase(directory / "recording.goalie", player=player) == 2
    assert not list(iter_chunks(RecordingReader(directory / "recording.goalie")))
    assert b"journalled" not in (directory / "recording.goalie").read_bytes()


def test_later_passes_return_the_same_records_until_an_erasure(directory):
    reader = RecordingReader(directory / "recording.goalie")
    chunks = sorted(iter_chunks(reader))
    assert (
        sorted(item for index in range(3) for item in iter_chunks(reader, Shard(index, 3)))
        == chunks
    )
    goalie.erase(reader.path, player=chunks[0].player)
    assert not list(iter_chunks(reader))


def test_expire_removes_the_older_session_and_keeps_the_other_unchanged(directory):
    path = directory / "recording.goalie"
    *_, kept = chunks = list(iter_chunks(RecordingReader(path)))
    assert chunks[0].written < kept.written
    assert Eraser(find_files([path])).expire_sessions(kept.written) == 1
    assert list(iter_chunks(RecordingReader(path))) == [kept]
    assert b"filed" not in path.read_bytes()


def test_interrupted_rewrite_leaves_format_1_file_unchanged(format_1_directory, monkeypatch):
    path = format_1_directory / "recording.goalie"
    expected = list(iter_chunks(RecordingReader(path)))
    monkeypatch.setattr(Path, "replace", Mock(side_effect=OSError("power failure")))
    with pytest.raises(goalie.GoalieError, match="power failure"):
        goalie.erase(format_1_directory, player=expected[0].player)
    assert list(iter_chunks(RecordingReader(path))) == expected


@pytest.mark.parametrize("assignment", ["session = 'filee'", "last_seq = last_seq + 1"])
def test_format_1_row_that_contradicts_its_index_columns_is_counted(format_1_directory, assignment):
    path = format_1_directory / "recording.goalie"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"UPDATE chunks SET {assignment}")
    loaded = goalie.load(path)
    assert (set(loaded.events["session"]), loaded.left_out.damaged) == ({"journalled"}, 1)


def test_format_1_journal_row_with_an_altered_player_is_counted(format_1_directory):
    path = format_1_directory / "recording.goalie"
    owners, records = msgpack.encode([["journalled"], ["altered"]]), msgpack.encode([["action", 8]])
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("INSERT INTO journal VALUES (NULL, 0, ?, ?)", (owners, records))
    loaded = goalie.load(path)
    assert set(loaded.events["session"]) == {"filed"} and loaded.left_out.conflicting


def test_erase_fails_naming_a_format_1_file_that_a_server_writes(format_1_directory):
    path = format_1_directory / "recording.goalie"
    (player,) = goalie.load(path).players
    with create_writer_lock(path), pytest.raises(goalie.GoalieError) as raised:
        goalie.erase(path, player=player)
    assert f"{path} has format 1" in str(raised.value) and "Stop that server" in str(raised.value)
    assert goalie.erase(path, player=player) == 2


def test_format_1_tombstone_keeps_a_resend_out(tmp_path):
    with closing(sqlite3.connect(tmp_path / "erased-sessions.sqlite")) as db, db:
        db.execute("CREATE TABLE secret AS SELECT x'00' AS key")
        db.execute(
            "CREATE TABLE erased AS SELECT ? AS mark", (hmac.digest(b"\0", b"s", "sha256")[:16],)
        )
    with goalie.SyncRuntime(record=tmp_path) as runtime:
        for session in "st":
            runtime.start(session, player="ann").action("walk")
    assert goalie.load(tmp_path).events["session"].to_list() == ["t"]


@pytest.mark.parametrize("blob", [b"\xc1", msgpack.encode([["action", 0, None, "walk", {1: 2}]])])
def test_damaged_format_1_row_is_counted_and_the_other_rows_load(format_1_directory, blob):
    path = format_1_directory / "recording.goalie"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE chunks SET records = ?", (blob,))
    loaded = goalie.load(path)
    assert (set(loaded.events["session"]), loaded.left_out.damaged) == ({"journalled"}, 1)
