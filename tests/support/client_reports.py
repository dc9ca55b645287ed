"""Assertions on the JSON reports that the C#, GDScript and JavaScript test programs print."""

import json

import msgspec

from goalie_sdk.events import Intent
from tests.support.client_transcripts import assert_messages_match
from tests.support.fault_injection import assert_recorded_exactly_once


def assert_step_matches(step, report, step_label, *, bare_messages=False):
    """Apply the checks of a transcript's `step` to `report`.

    Args:
        bare_messages: Whether a frame may be a single message instead of a list.
    """
    frames = [json.loads(frame) for frame in report["frames"]]
    assert bare_messages or all(isinstance(frame, list) for frame in frames), step_label
    sent = [
        message for frame in frames for message in (frame if isinstance(frame, list) else [frame])
    ]
    assert_messages_match(sent, step.get("sent", []), step_label)
    assert_messages_match(report["callbacks"], step.get("callbacks", []), step_label)
    expected_asks = step.get("asks", [])
    assert report["asks"] in (expected_asks, [expected_asks]), step_label
    assert step.get("log", 0) in ("any", len(report["log"])), (step_label, report["log"])
    assert step.get("frames", len(frames)) == len(frames), step_label
    assert step.get("dropped", report["dropped"]) == report["dropped"], step_label
    for session_id, expected_state in step.get("sessions", {}).items():
        assert_messages_match([report["sessions"][session_id]], [expected_state], step_label)
    max_frame_bytes = step.get("max_frame_bytes", 1 << 20)
    assert all(len(frame.encode()) <= max_frame_bytes for frame in report["frames"]), step_label


def assert_delivered_exactly_once(callbacks, recording_directories, session_ids):
    """Check the recordings, predictions and intents of a game that sent `ACTION_BATCHES`."""
    intents = msgspec.convert(callbacks["intents"], list[Intent])
    assert_recorded_exactly_once(recording_directories, session_ids, intents)
    for session_id in session_ids:
        seqs = [
            prediction["seq"]
            for prediction in callbacks["predictions"]
            if prediction["session"] == session_id
        ]
        assert seqs and seqs == sorted(set(seqs))
