import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

import goalie_sdk as goalie
from goalie_sdk.recording import segment
from goalie_sdk.recording.database import list_recording_files
from goalie_sdk.recording.reader import RecordingReader
from goalie_sdk.recording.recorder import Recorder
from tests.support.recordings import iter_chunks
from tests.support.runtime_harness import create_peer, get_reply_kinds, make_action, make_start
from tests.support.servers import read_recorded_sessions, wait_until


def test_session_resumes_at_every_stage_of_compaction(tmp_path, monkeypatch):
    monkeypatch.setattr(segment, "BLOCK_RECORDS", 5)
    recorder = Recorder(tmp_path, segment_bytes=3000)
    evicting_peer = create_peer(recorder=recorder, idle_session_s=1e-9)
    reference_peer = create_peer()
    session_ids = [f"s{index}" for index in range(7)]
    reference_peer.send_messages(*map(make_start, session_ids))
    for seq in range(40):
        for session_id in session_ids:
            action = make_action(seq, "go_lab" if seq % 3 else "go_cave", session_id)
            evicting_peer.engine.evict_idle_sessions()
            started, *replies = evicting_peer.send_messages(make_start(session_id), action)
            assert (started["next_seq"], replies) == (seq, reference_peer.send_messages(action))
    with closing(sqlite3.connect(list_recording_files(tmp_path)[0])) as db:
        assert db.execute("SELECT count(*) FROM journal").fetchone()[0] < 100
    assert {record.seq for record in read_recorded_sessions(tmp_path)["s3"]} == set(range(40))


def test_session_with_damaged_history_continues_without_it(tmp_path, caplog):
    first_peer = create_peer(tmp_path)
    first_peer.send_messages(make_start(), *map(make_action, range(50)))
    first_peer.engine.close()
    second_peer = create_peer(tmp_path)
    with closing(sqlite3.connect(list_recording_files(tmp_path)[0])) as db, db:
        (blob,) = db.execute("SELECT data FROM blocks").fetchone()
        db.execute("UPDATE blocks SET data = ?", (blob[:-20] + bytes(9) + blob[-11:],))
    replies = second_peer.send_messages(make_start(), make_action(50))
    assert get_reply_kinds(replies) == ["started", "prediction"]
    assert "Cannot read a session's history" in caplog.text


def test_servers_in_one_directory_write_separate_owner_only_files(tmp_path):
    directory = tmp_path / "recordings"
    peers = {"a": create_peer(directory), "b": create_peer(directory)}
    for session_id, peer in peers.items():
        peer.send_messages(make_start(session_id), make_action(0, session=session_id))
    assert read_recorded_sessions(directory).keys() == {"a", "b"}
    assert len(list_recording_files(directory)) == 2
    for path in [directory, *directory.iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


@pytest.mark.parametrize("first_failure", range(4))
def test_write_failure_is_logged_and_recorded_as_gap_while_predictions_continue(
    tmp_path, caplog, first_failure
):
    recorder = Recorder(tmp_path, retry_interval_s=0)
    peer, replies = create_peer(recorder=recorder), []
    for index, message in enumerate([make_start(candidates=["lab"]), *map(make_action, range(5))]):
        should_fail = index in (first_failure, first_failure + 1)
        recorder._lookup.writer.file.db.execute(f"PRAGMA query_only = {should_fail}")
        replies += peer.send_messages(message)
        assert bool(recorder.failure) == should_fail
    assert get_reply_kinds(replies).count("prediction") == 5
    assert "Recording failed" in caplog.text
    records = read_recorded_sessions(tmp_path)["s"]
    lost_count = 2 if first_failure else 1  # message 0 is the `start`, which is written later
    gaps = [(record.seq, record.missing) for record in records if record.kind == "gap"]
    assert gaps == [(first_failure, lost_count)]
    assert (recorder.lost_event_count, len(records)) == (lost_count, 6 - lost_count)
    (chunk,) = iter_chunks(RecordingReader(list_recording_files(tmp_path)[0]))
    assert chunk.records[0].goals == ("lab",)


def test_unrecorded_session_and_pseudonymized_player_are_absent_from_files(tmp_path):
    peer = create_peer(tmp_path, pseudonym_key="key")
    peer.send_messages(make_start("hidden", record=False), make_action(0, session="hidden"))
    peer.send_messages(make_start(player="Annabel"), make_action(0))
    content = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"go_lab" in content
    assert b"hidden" not in content
    assert b"Annabel" not in content


@pytest.mark.parametrize("pattern", ["*.goalie", "*.goalie-wal", "*.goalie-shm", None])
def test_recording_continues_in_new_file_after_deletion(tmp_path, caplog, pattern):
    peer = create_peer(directory := tmp_path / "recordings")
    peer.send_messages(make_start(candidates=["lab"]), make_action(0))
    recorder = peer.engine.recorder
    old_writer = recorder._lookup.writer
    if pattern:
        next(directory.glob(pattern)).unlink()
    else:
        shutil.rmtree(directory)
    peer.send_messages(make_action(1))  # committed before the deletion is noticed
    wait_until(lambda: old_writer.needs_new_file)
    peer.send_messages(make_action(2))
    assert (recorder.failure, recorder.lost_event_count) == (None, 0)
    assert "Recording continues in" in caplog.text
    assert set(list_recording_files(directory)) - {old_writer.path}
    events = goalie.load(directory).events
    seqs = set(events.filter(kind="action")["seq"])
    assert seqs >= ({0, 1, 2} if pattern and "-" in pattern else {1, 2})
    assert events["candidates"][0].to_list() == ["lab"]


def test_close_files_releases_the_file_and_the_next_write_reopens_it(tmp_path):
    peer = create_peer(tmp_path)
    peer.send_messages(make_start(player="ann"), make_start("erased"), make_action(0))
    peer.engine.recorder.close_files()
    assert not list(tmp_path.glob("*-wal"))
    goalie.erase(tmp_path, player="erased")
    peer.send_messages(make_action(1), make_action(0, session="erased"))
    sessions = read_recorded_sessions(tmp_path)
    assert {name: len(records) for name, records in sessions.items()} == {"s": 2}
    assert len(list_recording_files(tmp_path)) == 1
