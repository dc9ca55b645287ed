"""An `Engine` driven synchronously by tests, with messages and replies as wire-format dicts."""

import time

import msgspec
import pytest

from goalie_sdk.protocol import validate_message
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.runtime.engine import Engine
from goalie_sdk.runtime.limits import Limits
from goalie_sdk.runtime.peer import Peer
from tests.support.recognizers import FakeRecognizer
from tests.support.servers import read_recorded_sessions

_open_engines = []


class SlowRecognizer(FakeRecognizer):
    slow = True


class ReversedGoalsRecognizer(FakeRecognizer):
    id = "reversed"
    goals = FakeRecognizer.goals[::-1]


def make_slow(recognizer):
    """Return a subclass of `recognizer` that runs on the threaded executor."""
    return type(f"Slow{recognizer.__name__}", (recognizer,), {"slow": True})


with_both_executors = pytest.mark.parametrize(
    "recognizer", [FakeRecognizer, SlowRecognizer], ids=["inline", "threaded"]
)


def make_start(session="s", **fields):
    return {"type": "start", "session": session, **fields}


def make_action(seq, action="go_lab", session="s", **fields):
    return {"type": "action", "session": session, "seq": seq, "action": action, **fields}


def make_achieved(seq, goal="lab", session="s"):
    return {"type": "achieved", "session": session, "seq": seq, "goal": goal}


def make_abandoned(seq, goal="lab", session="s"):
    return {"type": "abandoned", "session": session, "seq": seq, "goal": goal}


def make_candidates(seq, goals, session="s"):
    return {"type": "candidates", "session": session, "seq": seq, "goals": goals}


def make_end(seq, session="s"):
    return {"type": "end", "session": session, "seq": seq}


def get_reply_kinds(replies):
    """Return each reply's error code, intent state or type."""
    return [reply.get("code") or reply.get("state") or reply["type"] for reply in replies]


def get_predictions(replies):
    return [reply for reply in replies if reply["type"] == "prediction"]


def summarize_records(directory, session="s"):
    return [(r.kind, r.seq, r.missing) for r in read_recorded_sessions(directory)[session]]


class FakePeer(Peer):
    """A peer that collects the engine's replies in `replies`."""

    def __init__(self, engine, player=None):
        super().__init__()
        self.engine, self.player, self.replies = engine, player, []

    def flush(self):
        self.replies += msgspec.to_builtins(self.outbox)
        self.outbox.clear()
        return bool(self.inbox)

    def enqueue_messages(self, *messages):
        """Add `messages` to the inbox without running the engine."""
        self.inbox.extend(map(validate_message, messages))

    def send_messages(self, *messages):
        """Run the engine until it is idle; return and clear the collected replies."""
        self.enqueue_messages(*messages)
        run_until_idle(self.engine, [self])
        replies, self.replies = self.replies, []
        return replies


def run_until_idle(engine, peers):
    """Process batches until no peer has input and the engine has no rebuild or job left."""
    while engine.process_batch(peers) or engine.is_rebuilding or engine.has_running_jobs:
        if engine.has_running_jobs:
            time.sleep(0)  # releases the GIL to the worker threads


def create_peer(
    recording_directory=None,
    recognizer=FakeRecognizer,
    *,
    pseudonym_key=None,
    recorder=None,
    holdout=None,
    **limits,
):
    """Return a `FakePeer` of a new engine, which `close_engines` closes after the test.

    `recognizer` is a factory or None. `recorder` replaces the one built from `recording_directory`.
    """
    recorder = recorder or Recorder(recording_directory, pseudonym_key=pseudonym_key)
    engine = Engine(recorder, Limits(**limits), holdout=holdout)
    _open_engines.append(engine)
    if recognizer:
        engine.set_recognizer(recognizer())
    return FakePeer(engine)


@pytest.fixture(autouse=True)
def close_engines():
    """Close every engine that `create_peer` made during the test."""
    yield
    while _open_engines:
        _open_engines.pop().close()
