"""A sequential reference model of one session of the engine, and the recognizer that it mirrors.

The model handles one message at a time by the rules of docs/protocol.md. It has no batches,
threads or cached state: every prediction is computed from the session's whole event list.
"""

from dataclasses import dataclass, field

import numpy as np
import pytest

from goalie_sdk.intents import Policy
from goalie_sdk.recognizers.base import Recognizer

GOALS = ("cave", "lab", "tower")
FAILING_ACTION = "crash"


def update_checksum(checksum, action):
    """Fold in an action, which is the name of a goal, or None for an achieved goal."""
    return (31 * checksum + (*GOALS, None).index(action) + 1) % 997


def compute_confidence(checksum):
    return 0.9 + checksum / 20_000


class ChecksumRecognizer(Recognizer):
    """Predicts `GOALS[index of the action + goal_offset]`.

    Its confidence encodes a checksum of the session's events, so a lost, repeated or reordered
    event changes every later prediction. It raises on `FAILING_ACTION`.
    """

    id = "checksum"
    goals = GOALS
    policy = Policy(smoothing=0, hold_actions=0)

    def __init__(self, *, slow, goal_offset):
        self.slow, self.goal_offset = slow, goal_offset

    def get_goal(self, action):
        return GOALS[(GOALS.index(action) + self.goal_offset) % len(GOALS)]

    def start(self, context):
        return [np.zeros(1, np.int64)]

    def step(self, events, state):
        checksums, scores = state[0].copy(), np.zeros((len(events), len(GOALS)))
        for index, event in enumerate(events):
            action = getattr(event, "action", None)
            checksums[index] = update_checksum(checksums[index, 0], action)
            if action:
                goal_index = GOALS.index(self.get_goal(action))
                scores[index, goal_index] = compute_confidence(checksums[index, 0])
        return scores, [checksums]


def summarize_reply(reply):
    """Reduce a wire-format reply to the tuple that `SessionModel` predicts."""
    match reply["type"]:
        case "prediction":
            return "prediction", reply["seq"], reply["goal"], reply["confidence"]
        case "intent":
            return reply["state"], reply["seq"], reply["goal"]
        case "snapshot":
            return "snapshot", reply["seq"], reply.get("intent"), reply.get("forced", False)
        case "started":
            return "started", reply["next_seq"]
        case _:
            return reply.get("code", "ack"), reply.get("seq")


@dataclass
class SessionModel:
    """The expected state of one session. `events` holds the messages that were applied."""

    name: str
    player: str | None = None
    peer: object = None
    events: list = field(default_factory=list)
    next_seq: int = 0
    is_open: bool = False
    awaits_resend: bool = False
    published_goal: str | None = None
    forced_goal: str | None = None
    last_intent: tuple | None = None
    is_control: bool = False
    snapshot_seq: int | None = None
    forced_release_seq: int | None = None
    last_forced_intent: tuple | None = None  # the last commitment, or the release that ended it

    def handle_message(self, peer, message, recognizer):
        """Apply `message` and return the expected summaries of its replies."""
        seq = message.get("seq")
        is_forbidden = peer.player is not None and self.player not in (None, peer.player)
        if self.is_open and is_forbidden:
            return [("forbidden", seq)]
        if message["type"] == "start":
            if not self.is_open and (peer.is_throttled or is_forbidden):
                return [("rate_limited" if peer.is_throttled else "forbidden", None)]
            self.snapshot_seq = message.get("snapshot_seq")
            return self._handle_start(peer, recognizer) + self._take_snapshot()
        is_invalid = message.get("action") == ""
        if not self.is_open:
            return [("invalid_message" if is_invalid else "unknown_session", seq)]

        self.peer = peer
        if seq < self.next_seq:
            return [("invalid_message" if is_invalid else "ack", seq)]
        is_out_of_order = self.awaits_resend and seq > self.next_seq
        self.awaits_resend = (
            peer.is_throttled or is_out_of_order or message.get("action") == FAILING_ACTION
        )
        if self.awaits_resend:
            return [("rate_limited" if peer.is_throttled else "unavailable", seq)]
        self.next_seq = seq + 1
        if is_invalid:
            return [("invalid_message", seq), *self._take_snapshot()]
        return self._apply_event(message, recognizer) + self._take_snapshot()

    def force_intent(self, goal):
        seq, self.forced_goal = self.next_seq - 1, goal
        if not (goal or self.published_goal):
            return []
        intent = self._publish_goal(goal, seq)
        self.last_forced_intent, self.forced_release_seq = (intent, None) if goal else (None, seq)
        return [intent]

    def _take_snapshot(self):
        if self.snapshot_seq is None or self.next_seq < self.snapshot_seq:
            return []
        self.snapshot_seq = None
        return [("snapshot", self.next_seq - 1, self.published_goal, bool(self.forced_goal))]

    def _handle_start(self, peer, recognizer):
        if not self.is_open:
            self.is_open = True
            self.player = self.player or peer.player or self.name
            _, self.published_goal, last_intent = self._replay_events(recognizer)
            self.last_intent = last_intent or self.last_forced_intent
            if self.is_control:
                self.published_goal = self.last_intent = None
            elif self.forced_goal:
                self.published_goal, self.last_intent = self.forced_goal, self.last_forced_intent
            elif self.published_goal and self.forced_release_seq == self.next_seq - 1:
                self._publish_goal(None, self.forced_release_seq)
        self.peer, self.awaits_resend = peer, False
        return [("started", self.next_seq), *filter(None, [self.last_intent])]

    def _apply_event(self, event, recognizer):
        self.events.append(event)
        checksum, committed_goal, _ = self._replay_events(recognizer)
        if event["type"] == "action" and not self.is_control:
            confidence = pytest.approx(compute_confidence(checksum), abs=1e-6)
            goal = recognizer.get_goal(event["action"])
            replies = [("prediction", event["seq"], goal, confidence)]
        else:
            self.is_open, replies = event["type"] != "end", [("ack", event["seq"])]
            keeps_forced_goal = event["type"] == "abandoned" and event["goal"] != self.forced_goal
            if self.forced_goal and not keeps_forced_goal:
                self.last_forced_intent = "released", event["seq"], self.forced_goal
                self.forced_goal = None
        if committed_goal != self.published_goal and not (self.forced_goal or self.is_control):
            goal = None if self.published_goal else committed_goal
            replies.append(self._publish_goal(goal, event["seq"]))
        return replies

    def _publish_goal(self, goal, seq):
        self.last_intent = ("committed" if goal else "released", seq, goal or self.published_goal)
        self.published_goal = goal
        return self.last_intent

    def _replay_events(self, recognizer):
        """Return the checksum, the committed goal and the last intent after `events`."""
        checksum, committed_goal, last_intent = 0, None, None
        for event in self.events:
            action = event.get("action")
            if event["type"] == "abandoned" and event["goal"] != committed_goal:
                continue
            if event["type"] in ("action", "achieved"):
                checksum = update_checksum(checksum, action)
            goal = action and recognizer.get_goal(action)
            if committed_goal and goal != committed_goal:
                committed_goal, last_intent = None, ("released", event["seq"], committed_goal)
            elif goal and not committed_goal:
                committed_goal, last_intent = goal, ("committed", event["seq"], goal)
        return checksum, committed_goal, last_intent
