"""The conformance transcripts, run against `ClientStateMachine`."""

import json
import logging
import math
from contextlib import suppress
from functools import partial

import msgspec
import pytest

from goalie_sdk.client.sessions import ClientSession
from goalie_sdk.client.state_machine import ClientStateMachine
from goalie_sdk.errors import Refused
from goalie_sdk.events import Prediction
from goalie_sdk.session import Session, build_start_message
from tests.support.client_transcripts import TRANSCRIPTS, assert_messages_match


class RecordingListener:
    """Starts a session, and appends its predictions, intents and struggles to `callbacks`."""

    def __init__(self, state_machine, start_message, callbacks):
        self.callbacks = callbacks
        client_session = ClientSession(start_message, self)
        self.session = Session(client_session.id, partial(state_machine.add_event, client_session))
        self.session.on_intent = self.session.on_struggle = callbacks.append
        self.session.arm = start_message.arm
        client_session.get_handle = lambda: self.session
        state_machine.start_session(client_session)

    def handle_started(self, next_seq):
        pass

    def handle_answer(self, answer):
        if isinstance(answer, Prediction):
            self.callbacks.append(answer)

    def handle_removal(self, error):
        pass


class TranscriptRunner:
    """Applies a transcript's steps. `callbacks`, `frames` and `commands` are the last step's."""

    def __init__(self, tokens=(), **options):
        self.state_machine = ClientStateMachine(**options)
        self.tokens, self.now = iter(tokens), 0.0
        self.sessions, self.callbacks, self.frames, self.commands = {}, [], [], []

    def apply_step(self, step):
        for outputs in (self.callbacks, self.frames, self.commands):
            outputs.clear()
        for call in step.get("game", ()):
            self.apply_call(**call)
        if "server" in step:
            self.state_machine.handle_frame(msgspec.msgpack.encode(step["server"]), self.now)
        if step.get("link") == "open":
            self.state_machine.handle_open(next(self.tokens, None), self.now)
        if step.get("link") == "drop":
            self.state_machine.handle_disconnect("Connection reset", self.now)
        whole_seconds, remainder_s = divmod(step.get("wait", 0), 1)
        for _ in range(int(whole_seconds)):
            self.advance_time(1)
        self.advance_time(remainder_s + step.get("pause", 0))

    def apply_call(self, type, session, **fields):
        if type == "start":
            self.start_session(build_start_message(session, fields))
            return
        if fields.get("t") == "NaN":
            fields["t"] = math.nan
        arguments = [fields.pop("action")] if type == "action" else []
        getattr(self.sessions[session], type)(*arguments, **fields)

    def start_session(self, start_message):
        with suppress(Refused):
            if not self.state_machine.update_open_session(start_message):
                listener = RecordingListener(self.state_machine, start_message, self.callbacks)
                self.sessions[start_message.session] = listener.session

    def advance_time(self, seconds):
        self.now += seconds
        while command := self.state_machine.tick(self.now):
            self.commands.append(command)
        self.frames += self.state_machine.take_frames()

    def get_sent_messages(self):
        messages = []
        for frame in map(msgspec.msgpack.decode, self.frames):
            messages += frame if isinstance(frame, list) else [frame]
        return messages


@pytest.mark.parametrize("path", TRANSCRIPTS, ids=lambda path: path.stem)
def test_state_machine_matches_transcript(path, caplog):
    transcript = json.loads(path.read_text("utf-8"))
    runner = TranscriptRunner(**transcript["options"])
    for index, step in enumerate(transcript["steps"]):
        caplog.clear()
        runner.apply_step(step)
        assert_messages_match(runner.get_sent_messages(), step.get("sent", []), index)
        callbacks = msgspec.to_builtins(runner.callbacks)
        assert_messages_match(callbacks, step.get("callbacks", []), index)
        assert runner.commands in (step.get("asks", []), [step.get("asks")]), index
        for session_id, expected_state in step.get("sessions", {}).items():
            assert_messages_match([vars(runner.sessions[session_id])], [expected_state], index)
        warning_count = sum(record.levelno >= logging.WARNING for record in caplog.records)
        assert step.get("log", 0) in ("any", warning_count), index
        dropped_count = runner.state_machine.buffer_pool.dropped_count
        assert step.get("dropped", dropped_count) == dropped_count, index
        assert step.get("frames", len(runner.frames)) == len(runner.frames), index
        assert all(len(frame) <= step.get("max_frame_bytes", math.inf) for frame in runner.frames)
