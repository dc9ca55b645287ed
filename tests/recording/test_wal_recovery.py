import random
import subprocess
import tempfile

import pytest

import goalie_sdk as goalie
from goalie_sdk.recording.database import PAGE_BYTES, list_recording_files
from goalie_sdk.recording.recorder import Recorder
from tests.support.bit_flips import read_stored_records
from tests.support.runtime_harness import create_peer, make_action, make_start

FRAME_BYTES, HEADER_BYTES = 24 + PAGE_BYTES, 32
RECORD_COUNT = 42


@pytest.fixture
def path(tmp_path):
    """The file that `kill -9` would leave: all its records are in the WAL."""
    peer = create_peer(tmp_path / "live")
    peer.send_messages(
        make_start(player="Annabel"), make_start("other", player="bob", candidates=["lab"])
    )
    for seq in range(RECORD_COUNT - 2):
        peer.send_messages(make_action(seq))
    (live_path,) = list_recording_files(tmp_path / "live")
    (directory := tmp_path / "killed").mkdir()
    # A subprocess copies them: closing a file in this process would drop its SQLite locks.
    subprocess.run(["cp", live_path, f"{live_path}-wal", directory], check=True)
    return directory / live_path.name


@pytest.fixture
def wal_path(path):
    return path.with_suffix(".goalie-wal")


def flip_bit(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


def test_bit_flip_before_the_last_frame_is_counted_and_later_commits_load(path, wal_path):
    expected, damaged_count = read_stored_records(path)
    assert (expected.total(), damaged_count) == (RECORD_COUNT, 0)
    last_frame_offset = wal_path.stat().st_size - FRAME_BYTES
    header_offsets = [*range(3, HEADER_BYTES + 24, 4), last_frame_offset - FRAME_BYTES + 16]
    loaded_counts = []
    for offset in header_offsets + random.Random(0).sample(range(last_frame_offset), 20):
        flip_bit(wal_path, offset)
        actual, damaged_count = read_stored_records(path)
        flip_bit(wal_path, offset)
        assert damaged_count and actual <= expected, offset
        loaded_counts.append(actual.total())
    assert loaded_counts.count(RECORD_COUNT) > 25


@pytest.mark.parametrize("is_overwrite", [False, True])
def test_torn_last_frame_is_no_damage(path, wal_path, is_overwrite):
    wal_path.write_bytes(wal_path.read_bytes()[:-1000] + b"\xff" * 1000 * is_overwrite)
    records, damaged_count = read_stored_records(path)
    assert (records.total(), damaged_count) == (RECORD_COUNT - 1, 0)


def test_damaged_wal_survives_a_restart_and_is_erasable(path, wal_path, caplog):
    flip_bit(wal_path, HEADER_BYTES + 20 * FRAME_BYTES + 100)
    recorder = Recorder(path.parent)
    recorder.open_session(goalie.events.Start("s"))
    recorder.close()
    loaded = goalie.load(path.parent)
    assert (loaded.events["action"].count(), loaded.left_out.damaged) == (RECORD_COUNT - 2, 1)
    assert f"{path} is damaged" in caplog.text
    assert goalie.erase(path.parent, player="Annabel") == 1
    assert not any(b"Annabel" in item.read_bytes() for item in path.parent.iterdir())
    loaded = goalie.load(path.parent)
    assert (loaded.players, loaded.left_out.damaged) == (["bob"], 0)


def test_session_resumes_after_the_damage_and_leaves_no_copy(path, wal_path, tmp_path, monkeypatch):
    flip_bit(wal_path, HEADER_BYTES + 20 * FRAME_BYTES + 100)
    (temporary_directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    recorder = Recorder(path.parent)
    history = recorder.open_session(goalie.events.Start("s"))
    seqs = [event.seq for event in recorder.iter_events(history)]
    assert (history.next_seq, seqs) == (RECORD_COUNT - 2, list(range(RECORD_COUNT - 2)))
    assert not list(temporary_directory.iterdir())
    recorder.close()
