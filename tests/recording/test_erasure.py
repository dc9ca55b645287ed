import math
import random
import re
import sqlite3
import subprocess
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from goalie_sdk import erase, export
from goalie_sdk.errors import DataError
from goalie_sdk.events import Start
from goalie_sdk.recording import codec, journal
from goalie_sdk.recording.database import list_recording_files
from goalie_sdk.recording.discovery import find_files
from goalie_sdk.recording.editing import FileEditor
from goalie_sdk.recording.erasure import Eraser, expire
from goalie_sdk.recording.reader import RecordingReader
from goalie_sdk.recording.recorder import Recorder
from tests.support.recordings import iter_chunks
from tests.support.runtime_harness import create_peer, get_reply_kinds, make_action, make_start
from tests.support.servers import read_recorded_sessions


@pytest.fixture
def set_clock(monkeypatch):
    """`set_clock(now)` makes `time.time` return `now`."""
    return lambda now: monkeypatch.setattr(time, "time", lambda: now)


@pytest.fixture(autouse=True)
def disable_compression(monkeypatch):
    """Store text as it is, so that a search of the raw bytes finds every remaining copy."""

    class PlainCompressor(SimpleNamespace):
        FLUSH_BLOCK = None

        def compress(self, data, mode):
            return data

        def flush(self):
            return b""

    plain_codec = SimpleNamespace(ZstdCompressor=PlainCompressor, decompress=bytes)
    monkeypatch.setattr(codec, "zstd", plain_codec)
    monkeypatch.setattr(journal, "_MIN_COMPRESSED_BYTES", math.inf)


def create_eraser(directory, **options):
    return Eraser(find_files([directory]), FileEditor(pause_s=0, **options))


def read_raw_bytes(directory):
    # A subprocess reads them: closing a file in this process would drop its SQLite locks.
    return subprocess.run(["cat", *directory.iterdir()], capture_output=True, check=True).stdout


def count_used_pages(directory):
    query = "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count"
    with closing(sqlite3.connect(list_recording_files(directory)[0])) as db:
        return db.execute(query).fetchone()[0]


@pytest.mark.parametrize("seed", range(1))
def test_erase_removes_all_bytes_of_player_while_server_writes(tmp_path, seed):
    rng = random.Random(seed)
    peer = create_peer(recognizer=None, recorder=Recorder(tmp_path, segment_bytes=5000))
    next_seqs = {f"<{index:02}>": 0 for index in range(60)}  # by a marker that is unique per player
    owners = ((f"session{marker}", f"player{marker}") for marker in next_seqs)
    peer.send_messages(*(make_start(session, player=player) for session, player in owners))
    remaining_markers = rng.sample(sorted(next_seqs), len(next_seqs))
    for _ in range(40):
        for _ in range(40):
            actions = []
            for marker in rng.choices(list(next_seqs), k=rng.randint(1, 9)):
                session, props = f"session{marker}", {marker: marker * rng.choice([1, 5, 60])}
                actions.append(make_action(next_seqs[marker], session=session, props=props))
                next_seqs[marker] += 1
            assert set(get_reply_kinds(peer.send_messages(*actions))) == {"ack"}
        erased_marker = remaining_markers.pop()
        assert erased_marker.encode() in read_raw_bytes(tmp_path)
        assert create_eraser(tmp_path).erase_player([f"player{erased_marker}"]) == 1
        assert erased_marker.encode() not in read_raw_bytes(tmp_path)
    actual = {
        session: {record.seq for record in records}
        for session, records in read_recorded_sessions(tmp_path).items()
    }
    expected = {f"session{marker}": set(range(next_seqs[marker])) for marker in remaining_markers}
    assert actual == expected


def test_erased_session_is_not_recorded_again_by_any_server_of_directory(tmp_path):
    messages = [make_start(player="Annabel"), make_action(0, props={"text": "whisper"})]
    peer = create_peer(tmp_path)
    peer.send_messages(*messages)
    erase(tmp_path, player="Annabel")
    replies = create_peer(tmp_path).send_messages(*messages)
    assert get_reply_kinds(replies) == ["started", "prediction"]
    replies = peer.send_messages(make_action(1, props={"text": "whisper"}))
    assert get_reply_kinds(replies) == ["prediction"]
    assert b"whisper" not in read_raw_bytes(tmp_path)
    peer.send_messages(make_start("next", player="Annabel"), make_action(0, session="next"))
    assert read_recorded_sessions(tmp_path).keys() == {"next"}


def test_erase_writes_tombstones_to_every_directory(tmp_path):
    messages = [make_start(player="ann"), make_action(0)]
    first_peer, second_peer = create_peer(tmp_path / "first"), create_peer(tmp_path / "second")
    first_peer.send_messages(*messages)
    assert erase(tmp_path / "first", tmp_path / "second", player="ann") == 1
    second_peer.send_messages(*messages)
    assert read_recorded_sessions(tmp_path / "second") == {}


def test_erase_removes_context_and_numeric_props(tmp_path):
    peer = create_peer(tmp_path)
    for player, weight in (("ann", 1 / 3), ("bob", 1 / 7)):
        context = {"email": f"{player}@example.com", "weight": weight}
        peer.send_messages(make_start(f"<{weight}>", player=player, context=context))
    assert erase(tmp_path, player="ann") == 1
    assert b"ann@" not in read_raw_bytes(tmp_path)
    (chunk,) = iter_chunks(RecordingReader(list_recording_files(tmp_path)[0]))
    assert chunk.records[0].props == context


def test_erase_reports_busy_and_damaged_files_and_processes_the_others(tmp_path):
    create_peer(tmp_path).send_messages(make_start(player="Annabel"), make_action(0))
    with closing(iter_chunks(RecordingReader(list_recording_files(tmp_path)[0]))) as chunks:
        next(chunks)
        (eraser := create_eraser(tmp_path, reader_timeout_s=0)).erase_player(["Annabel"])
        with pytest.raises(DataError, match="still reading"):
            eraser.raise_errors()
    (tmp_path / "0.goalie").write_bytes(b"invalid" * 999 + b"\x28\xb5\x2f\xfd")
    with pytest.raises(DataError, match=r"0\.goalie is damaged.*Restore or delete"):
        erase(tmp_path, player="Annabel")
    assert b"Annabel" not in read_raw_bytes(tmp_path)


def test_expire_removes_only_sessions_without_recent_writes(tmp_path, set_clock):
    peer = create_peer(tmp_path)
    set_clock(1e9)
    peer.send_messages(make_start("finished"), make_action(0, session="finished"))
    peer.send_messages(make_start(), make_action(0))
    set_clock(1e9 + 1000)
    peer.send_messages(make_action(1))
    assert expire(tmp_path, older_than_s=500) == 1
    peer.send_messages(make_action(2))
    sessions = read_recorded_sessions(tmp_path)
    assert {session: len(records) for session, records in sessions.items()} == {"s": 3}
    assert b"finished" not in read_raw_bytes(tmp_path)


def test_expire_keeps_history_of_active_session_and_frees_other_rows(tmp_path, set_clock):
    peer = create_peer(tmp_path, None)
    peer.send_messages(make_start(player="Annabel"))
    for day in range(6):
        set_clock(1e9 + day)
        peer.send_messages(make_action(day), *(make_start(f"{day}-{i}") for i in range(50)))
        assert create_eraser(tmp_path).expire_sessions(1e9 + day - 0.5) == (50 if day else 0)
        assert count_used_pages(tmp_path) < 30
    assert sorted(record.seq for record in read_recorded_sessions(tmp_path)["s"]) == list(range(6))
    peer.engine.close()
    assert create_peer(tmp_path).send_messages(make_start(player="Annabel"))[0]["next_seq"] == 6
    assert erase(tmp_path, player="Annabel") == 1
    assert b"Annabel" not in read_raw_bytes(tmp_path)


def test_expire_preserves_order_of_forced_intents(tmp_path, set_clock):
    recorder = Recorder(tmp_path)
    peer = create_peer(recorder=recorder)
    set_clock(0)
    peer.send_messages(make_start("idle"), make_start(), *map(make_action, range(5)))
    for now, goal in ((0, "moon"), (60, "cave")):
        set_clock(now)
        peer.engine.force_intent("s", goal)
        erase(tmp_path, player="nobody")  # compacts the journal into a run with last_seq 4
    set_clock(120)
    peer.send_messages(make_action(5))
    assert expire(tmp_path, older_than_s=100) == 1
    events = recorder.iter_events(recorder.open_session(Start("s")))
    assert [event.seq for event in events] == list(range(6))
    export(tmp_path, tmp_path / "all.csv")
    forced_goals = re.findall(r"(moon|cave),,forced", (tmp_path / "all.csv").read_text())
    assert forced_goals == ["moon", "cave"]


def test_expire_frees_rows_without_leaving_stale_copies(tmp_path, set_clock):
    peer, now = create_peer(tmp_path, None), 1e9
    for age_s in range(2000, 0, -1):
        set_clock(now - age_s)
        session = f"<{age_s}>"
        action = make_action(0, session=session, props={"text": session * (age_s % 30)})
        peer.send_messages(make_start(session), action)
    for max_age_s in range(1400, 400, -50):
        assert create_eraser(tmp_path).expire_sessions(now - max_age_s - 0.5)
        assert max(map(int, re.findall(rb"<(\d+)>", read_raw_bytes(tmp_path)))) == max_age_s


def test_expire_keeps_session_that_continued_in_another_file(tmp_path, set_clock):
    first_peer, second_peer = create_peer(tmp_path), create_peer(tmp_path)
    set_clock(0)
    first_peer.send_messages(make_start(), make_action(0))
    set_clock(1000)
    second_peer.send_messages(make_start(), make_action(1))
    assert expire(tmp_path, older_than_s=500) == 0
    set_clock(2000)
    assert expire(tmp_path, older_than_s=500) == 1
    assert read_recorded_sessions(tmp_path) == {}
