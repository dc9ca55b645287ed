"""A game's handle for one session, shared by the embedded runtimes and the remote client."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict
from uuid import uuid4

from goalie_sdk.callbacks import run_callback
from goalie_sdk.errors import Refused
from goalie_sdk.events import (
    Abandoned,
    Achieved,
    Action,
    Arm,
    Candidates,
    End,
    Event,
    Intent,
    Prediction,
    Snapshot,
    Start,
    Struggle,
    World,
)
from goalie_sdk.locking import call_with_lock
from goalie_sdk.protocol import Error, SessionUpdate, validate_message

PredictionFuture = asyncio.Future[Prediction | None]


class StartOptions(TypedDict, total=False):
    """The keyword arguments of every `start` method. See `events.Start`."""

    player: str | None
    candidates: Iterable[str] | None
    distribution: bool
    record: bool
    world: World | Mapping[str, Any] | None
    context: Mapping[str, Any] | None
    achieved: Iterable[str] | None
    details: bool
    arm: Arm | None


def build_start_message(session: str | None, options: StartOptions) -> Start:
    """Return a validated `Start`, or raise `Refused`. If `session` is None, generate an id."""
    if unknown_options := options.keys() - StartOptions.__optional_keys__:
        raise TypeError(f"start() got an unexpected keyword argument {min(unknown_options)!r}")
    session_id = uuid4().hex if session is None else session
    context = options.get("context")
    converted_options = {
        "candidates": _convert_goals(options.get("candidates")),
        "achieved": _convert_goals(options.get("achieved")),
        "context": dict(context) if isinstance(context, Mapping) else context,
    }
    message = validate_message(
        {**options, **converted_options, "type": "start", "session": session_id}
    )
    if isinstance(message, Error):
        raise Refused(message.code, message.message)
    assert isinstance(message, Start)
    return message


def _convert_goals(goals: Iterable[str] | None) -> object:
    """Convert `goals` to a list. A string is left unchanged, so that validation rejects it."""
    return goals if goals is None or isinstance(goals, str) else list(goals)


class Session[ReplyT]:
    """One player's session, as returned by `start` of a `Runtime`, `SyncRuntime` or `Client`.

    Each event method returns the event's `Prediction`, or None if it has none: directly for a
    `SyncRuntime`, otherwise as a future that the game may await or ignore. An invalid event raises
    `Refused` and is recorded as a gap; the session continues.

    Attributes:
        id: The session's id.
        next_seq: The `seq` of the next event.
        intent: The committed goal, or None.
        struggling: Whether the player is struggling.
        arm: "treatment" or "control"; None if the session is in no experiment.
        on_intent, on_struggle: Called with each `Intent`, and with each `Struggle`. The coroutine
            of an `async def` callback runs as a task.
    """

    def __init__(
        self,
        id: str,
        send: Callable[[Event | Error], ReplyT],
        lock: threading.RLock | None = None,
        *,
        owner: object = None,
    ) -> None:
        self.id, self._send, self._lock = id, send, lock or threading.RLock()
        self._owner = owner  # a runtime closes itself when nothing references it
        self.next_seq = 0
        self.intent: str | None = None
        self.struggling = False
        self.arm: Arm | None = None
        self.on_intent: Callable[[Intent], object] | None = None
        self.on_struggle: Callable[[Struggle], object] | None = None
        self._last_intent_seq = self._last_struggle_seq = -1
        self._has_received_update = False

    @property
    def snapshot_seq(self) -> int | None:
        """The value of `Start.snapshot_seq` with which to resume this session."""
        return self.next_seq if self._has_received_update else None

    def action(
        self,
        action: str,
        /,
        props: Mapping[str, Any] | None = None,
        *,
        t: float | None = None,
        label: str | None = None,
        args: Sequence[str] | None = None,
        **extra_props: Any,
    ) -> ReplyT:
        """Send an action at game time `t`, as in `action("talk", location="lab")`."""
        if not props:
            props = extra_props
        elif isinstance(props, (dict, Mapping)):  # the `dict` check is much faster
            props = {**props, **extra_props}
        return call_with_lock(self._lock, self._send_event, Action, action, props, t, label, args)

    def achieved(self, goal: str, *, t: float | None = None) -> ReplyT:
        """Report that the player achieved `goal`."""
        return call_with_lock(self._lock, self._send_event, Achieved, goal, t)

    def abandoned(self, goal: str, *, t: float | None = None) -> ReplyT:
        """Report that the player gave up or failed `goal`."""
        return call_with_lock(self._lock, self._send_event, Abandoned, goal, t)

    def candidates(self, goals: Iterable[str] | None) -> ReplyT:
        """Set the candidate goals for subsequent actions; None for all."""
        return call_with_lock(self._lock, self._send_event, Candidates, _convert_goals(goals))

    def end(self, *, finished: bool = False) -> ReplyT:
        """End the session. Pass `finished=True` if the player completed the game."""
        return call_with_lock(self._lock, self._send_event, End, finished)

    def _send_event(self, event_type: Callable[..., Event], *fields: object) -> ReplyT:
        message = event_type(self.id, self.next_seq, *fields)
        self.next_seq += 1
        event: Any = validate_message(message)
        return self._send(event)

    def handle_update(self, update: SessionUpdate) -> None:
        """Update `intent` and `struggling`, and call their callbacks. A duplicate is ignored."""
        self._has_received_update = True
        # Each `seq` is stored last, so that an update that is sent again after an interrupt counts.
        match update:
            case Intent(seq=seq) if seq > self._last_intent_seq or update.forced:
                goal = update.goal if update.state == "committed" else None
                self._set_intent(goal, seq, forced=update.forced)
                self._last_intent_seq = max(self._last_intent_seq, seq)
            case Struggle(seq=seq) if seq > self._last_struggle_seq:
                self._set_struggling(update.state == "started", seq)
                self._last_struggle_seq = max(self._last_struggle_seq, seq)
            case Snapshot(seq=seq):
                self._set_intent(update.intent, seq, forced=update.forced)
                self._set_struggling(update.struggling, seq)
                self._last_intent_seq = self._last_struggle_seq = seq

    def _set_intent(self, goal: str | None, seq: int, *, forced: bool) -> None:
        if goal == (previous_goal := self.intent):
            return
        if previous_goal is not None:
            self.intent = None
            release = Intent(self.id, seq, "released", previous_goal, forced)
            run_callback("on_intent", self.on_intent, release)
        if goal is not None:
            self.intent = goal
            commitment = Intent(self.id, seq, "committed", goal, forced)
            run_callback("on_intent", self.on_intent, commitment)

    def _set_struggling(self, struggling: bool, seq: int) -> None:
        if struggling != self.struggling:
            self.struggling = struggling
            struggle = Struggle(self.id, seq, "started" if struggling else "ended")
            run_callback("on_struggle", self.on_struggle, struggle)
