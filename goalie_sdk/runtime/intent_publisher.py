"""Decides which intent, struggle and snapshot messages a session's game receives."""

from collections.abc import Sequence
from typing import Self

from goalie_sdk.events import Abandoned, Achieved, End, Event, Intent, Snapshot, Struggle
from goalie_sdk.protocol import SessionUpdate
from goalie_sdk.recording.records import Forced


class IntentPublisher:
    """Brings the state that the game knows into line with the model's, or with a forced goal.

    The two differ after an event changes the model's state, after a model swap, and after a
    forced intent ends.

    Attributes:
        published_goal, is_struggling: The state according to the messages sent to the game.
        forced_goal: The goal that an operator has forced. It suppresses the model's intents.
        snapshot_seq: The `Start.snapshot_seq` that has not been answered yet, if any.
    """

    __slots__ = (
        "_forced_release_seq", "_is_control", "_last_intent", "_last_struggle", "_session_id",
        "forced_goal", "is_struggling", "published_goal", "snapshot_seq",
    )  # fmt: skip

    def __init__(self, session_id: str, *, is_control: bool = False) -> None:
        """With `is_control`, nothing that the model reports is published."""
        self._session_id, self._is_control = session_id, is_control
        self.published_goal: str | None = None
        self.forced_goal: str | None = None
        self.is_struggling = False
        self.snapshot_seq: int | None = None
        self._last_intent: Intent | None = None
        self._last_struggle: Struggle | None = None
        self._forced_release_seq: int | None = None

    def publish_changes(
        self, model_goal: str | None, is_struggling: bool, seq: int
    ) -> list[SessionUpdate]:
        """Return the messages that follow the reply to event `seq`, given the model's state.

        An event changes the intent at most once, so a change between two goals takes two calls:
        a release, then a commitment.
        """
        updates: list[SessionUpdate] = []
        if not self._is_control:
            if model_goal != self.published_goal and self.forced_goal is None:
                updates.append(self._publish_goal(None if self.published_goal else model_goal, seq))
            if is_struggling != self.is_struggling:
                struggle = Struggle(self._session_id, seq, "started" if is_struggling else "ended")
                self.is_struggling, self._last_struggle = is_struggling, struggle
                updates.append(struggle)
        return updates + self.publish_snapshot(seq + 1)

    def publish_snapshot(self, next_seq: int) -> list[SessionUpdate]:
        """Return the requested snapshot, if it is due once the events below `next_seq` are."""
        if self.snapshot_seq is None or next_seq < self.snapshot_seq:
            return []
        self.snapshot_seq = None
        state = self.published_goal, self.forced_goal is not None, self.is_struggling
        return [Snapshot(self._session_id, next_seq - 1, *state)]

    def restate_updates(self, next_seq: int) -> list[SessionUpdate]:
        """Return the messages that follow `started`."""
        updates = (self._last_intent, self._last_struggle, *self.publish_snapshot(next_seq))
        return [update for update in updates if update]

    def force_goal(self, goal: str | None, seq: int) -> Intent | None:
        """Force `goal`, or release the intent if it is None. Return the intent to send, if any."""
        self.forced_goal = goal
        return self._publish_goal(goal, seq, forced=True) if goal or self.published_goal else None

    def expire_forced_goal(self, event: Event) -> None:
        """Stop forcing a goal if `event` achieves any goal, abandons it or ends the session."""
        is_abandoned = isinstance(event, Abandoned) and event.goal == self.forced_goal
        if is_abandoned or isinstance(event, Achieved | End):
            self.forced_goal = None

    def restore_forced(self, events: Sequence[Forced | Event], next_seq: int) -> None:
        """Adopt a resumed session's last `Forced` and its later events as already published."""
        for event in events:
            if isinstance(event, Forced):
                self.force_goal(event.goal, event.seq)
                is_current_release = event.goal is None and event.seq == next_seq - 1
                self._forced_release_seq = event.seq if is_current_release else None
            else:
                self.expire_forced_goal(event)
                if self.published_goal and not self.forced_goal:
                    self._publish_goal(None, event.seq)

    def restore_replayed(self, replayed: Self) -> None:
        """Adopt the state of `replayed`, which followed the session's history, as published."""
        if self._is_control:
            return
        self.is_struggling, self._last_struggle = replayed.is_struggling, replayed._last_struggle
        if self.forced_goal is None and replayed._last_intent:
            self.published_goal, self._last_intent = replayed.published_goal, replayed._last_intent
            if self._forced_release_seq is not None:
                self.force_goal(None, self._forced_release_seq)

    def _publish_goal(self, goal: str | None, seq: int, *, forced: bool = False) -> Intent:
        if goal is None:
            intent = Intent(self._session_id, seq, "released", self.published_goal or "", forced)
        else:
            intent = Intent(self._session_id, seq, "committed", goal, forced)
        self.published_goal, self._last_intent = goal, intent
        return intent
