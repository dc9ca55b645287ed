import random
from collections import defaultdict

import pytest

from goalie_sdk import erase
from goalie_sdk.recording import segment
from goalie_sdk.recording.database import list_recording_files
from goalie_sdk.recording.reader import RecordingReader, Shard
from goalie_sdk.recording.recorder import Recorder
from tests.support.recordings import iter_chunks
from tests.support.runtime_harness import create_peer, make_action, make_start
from tests.support.servers import read_recorded_sessions

SESSION_IDS = [f"s{index}" for index in range(20)]
EXPECTED_SEQS = {session_id: set(range(-1, 30)) for session_id in SESSION_IDS}


@pytest.fixture
def peer(tmp_path):
    """A peer of a running engine. Each session has 30 actions; the last are not yet compacted."""
    peer = create_peer(recorder=Recorder(tmp_path, segment_bytes=5000))
    peer.send_messages(*(make_start(session_id, player="ann") for session_id in SESSION_IDS))
    send_actions(peer, range(30))
    return peer


@pytest.fixture
def path(peer, tmp_path):
    return list_recording_files(tmp_path)[0]


def send_actions(peer, seqs):
    for seq in seqs:
        peer.send_messages(*(make_action(seq, session=session_id) for session_id in SESSION_IDS))


def read_seqs(reader, shard):
    seqs = defaultdict(set)
    for chunk in iter_chunks(reader, shard):
        seqs[chunk.session].update(record.seq for record in chunk.records)
    return seqs


def test_iter_blocks_compaction_between_shards_loses_no_record(peer, path):
    reader = RecordingReader(path)
    first = read_seqs(reader, Shard(0, 2))
    send_actions(peer, range(30, 60))
    second = read_seqs(reader, Shard(1, 2))
    assert len(first) + len(second) == len(SESSION_IDS) > max(len(first), len(second))
    assert first | second == EXPECTED_SEQS


def test_iter_blocks_erasure_between_shards_returns_no_erased_record(path):
    reader = RecordingReader(path)
    assert read_seqs(reader, Shard(0, 2))
    erase(path.parent, player="ann")
    assert not read_seqs(reader, Shard(1, 2))


def test_each_record_is_read_once_at_every_stage_of_compaction(tmp_path, monkeypatch):
    monkeypatch.setattr(segment, "BLOCK_RECORDS", 20)
    peer = create_peer(recorder=Recorder(tmp_path, segment_bytes=5000))
    peer.send_messages(*map(make_start, SESSION_IDS))
    for seq in range(40):
        send_actions(peer, [seq])
        sessions = read_recorded_sessions(tmp_path)
        actual = {name: [record.seq for record in records] for name, records in sessions.items()}
        assert actual == {name: list(range(seq + 1)) for name in SESSION_IDS}


def test_large_records_are_stored_in_smaller_blocks(tmp_path):
    peer, rng = create_peer(tmp_path, None), random.Random(0)
    for session_id in SESSION_IDS:
        peer.send_messages(make_start(session_id))
        for seq in range(10):
            props = {f"p{index}": rng.randbytes(500).hex() for index in range(20)}
            peer.send_messages(make_action(seq, session=session_id, props=props))
    peer.engine.close()
    blocks = RecordingReader(list_recording_files(tmp_path)[0]).iter_blocks()
    record_counts = [block.record_count for block in blocks]
    assert sum(record_counts) == 220
    assert max(record_counts) < 80  # 20 kB each
