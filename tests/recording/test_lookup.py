import pytest

from goalie_sdk.recording.database import list_recording_files
from goalie_sdk.recording.privacy import compute_pseudonym
from goalie_sdk.recording.reader import RecordingReader
from goalie_sdk.recording.recorder import Recorder
from tests.support.recordings import iter_chunks
from tests.support.runtime_harness import create_peer, get_predictions, make_action, make_start
from tests.support.servers import read_recorded_sessions


@pytest.mark.parametrize("segment_bytes", [500, 1 << 20])
def test_session_resumes_on_any_server_of_the_directory(tmp_path, segment_bytes):
    peers = [
        create_peer(recorder=Recorder(tmp_path, segment_bytes=segment_bytes), idle_session_s=1e-9)
        for _ in range(3)
    ]
    reference_peer, candidates = create_peer(), ["lab", "cave"]
    reference_peer.send_messages(make_start(candidates=candidates))
    for seq in range(40):
        peer, action = peers[seq // 2 % 3], make_action(seq, "go_lab" if seq % 3 else "go_cave")
        start = make_start(candidates=["cave"] if seq else candidates)
        started, *replies = peer.send_messages(start, action)
        expected = get_predictions(reference_peer.send_messages(action))
        assert (started["next_seq"], get_predictions(replies)) == (seq, expected)
        peer.engine.evict_idle_sessions()
    assert sorted(record.seq for record in read_recorded_sessions(tmp_path)["s"]) == list(range(40))


def test_session_in_another_file_is_forbidden_to_another_player(tmp_path):
    first_peer, second_peer = create_peer(tmp_path), create_peer(tmp_path)
    first_peer.send_messages(make_start(player="ann"))
    assert second_peer.send_messages(make_start(player="bob"))[0]["code"] == "forbidden"


def test_session_resumes_under_pseudonym_after_pseudonyms_are_enabled(tmp_path):
    create_peer(tmp_path).send_messages(make_start(player="ann"), make_action(0))
    peer = create_peer(tmp_path, pseudonym_key="key")
    assert peer.send_messages(make_start(player="bob"))[0]["code"] == "forbidden"
    assert peer.send_messages(make_start(player="ann"), make_action(1))[0]["next_seq"] == 1
    readers = map(RecordingReader, list_recording_files(tmp_path))
    actual = {chunk.records[-1].seq: chunk.player for r in readers for chunk in iter_chunks(r)}
    assert actual == {0: "ann", 1: compute_pseudonym("ann", "key")}
