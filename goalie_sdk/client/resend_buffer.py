"""The events that a client stores for resending, and their eviction at the size limits."""

from bisect import bisect_left
from collections import OrderedDict
from enum import IntEnum
from operator import attrgetter

from msgspec import structs

from goalie_sdk.events import Abandoned, Achieved, Action, Candidates, End, Event


class EventKind(IntEnum):
    """The kinds of event, in eviction order."""

    ACTION = 0
    GOAL = 1
    END = 2


_EVENT_KINDS: dict[type[Event], EventKind] = {
    Action: EventKind.ACTION,
    Achieved: EventKind.GOAL,
    Abandoned: EventKind.GOAL,
    Candidates: EventKind.GOAL,
    End: EventKind.END,
}
_GOAL_TYPES = (Achieved, Abandoned, Candidates)
_get_seq = attrgetter("seq")


class ResendBuffer:
    """One session's events in `seq` order, possibly with gaps. Add and remove through the pool.

    Attributes:
        first_unacknowledged_seq: Every event below this `seq` has been answered, by the current
            server or an earlier one.
        goal_count: The number of `Achieved`, `Abandoned` and `Candidates` events.
        seq_offset: The total that `shift_seqs` has added to each event's `seq`.
    """

    __slots__ = ("_scan_index", "events", "first_unacknowledged_seq", "goal_count", "seq_offset")

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.first_unacknowledged_seq = self.goal_count = self.seq_offset = 0
        self._scan_index = 0  # no event below this index is an action

    def add(self, event: Event) -> None:
        """Append an event whose `seq` is above all others."""
        self.events.append(event)
        self.goal_count += type(event) in _GOAL_TYPES

    def remove(self, seq: int) -> Event | None:
        """Remove and return the event with this `seq`, or return None if there is none."""
        index = bisect_left(self.events, seq, key=_get_seq)
        if index == len(self.events) or self.events[index].seq != seq:
            return None
        event = self.events.pop(index)
        self._scan_index -= index < self._scan_index
        self.goal_count -= type(event) in _GOAL_TYPES
        return event

    def clear(self) -> None:
        """Remove all events."""
        self.events = []
        self.goal_count = self._scan_index = 0

    def get_events_from(self, seq: int, limit: int) -> list[Event]:
        """Return the first `limit` events whose `seq` is at least `seq`."""
        index = bisect_left(self.events, seq, key=_get_seq)
        return self.events[index : index + limit]

    def count_events_from(self, seq: int) -> int:
        """Count the events whose `seq` is at least `seq`."""
        return len(self.events) - bisect_left(self.events, seq, key=_get_seq)

    def get_oldest_action(self) -> Action | None:
        """Return the action with the lowest `seq`, in amortized constant time."""
        while self._scan_index < len(self.events):
            if isinstance(event := self.events[self._scan_index], Action):
                return event
            self._scan_index += 1
        return None

    def shift_seqs(self, offset: int) -> None:
        """Add `offset` to every event's `seq`."""
        self.events = [structs.replace(event, seq=event.seq + offset) for event in self.events]
        self.seq_offset += offset


# A buffer, and an event's `seq` minus `seq_offset`, which `shift_seqs` does not change.
type _EventKey = tuple[ResendBuffer, int]


class ResendBufferPool:
    """Enforces `max_history` on each resend buffer and `max_total_history` on all together.

    Attributes:
        event_count: The number of events in all buffers.
        dropped_count: The number of unacknowledged events that were evicted.
    """

    def __init__(self, max_history: int, max_total_history: int) -> None:
        self.max_history, self.max_total_history = max_history, max_total_history
        self.event_count = self.dropped_count = 0
        # One FIFO for each kind. OrderedDict also removes any key in constant time.
        self._queues = [OrderedDict[_EventKey, None]() for _ in EventKind]

    def add(self, buffer: ResendBuffer, event: Event) -> ResendBuffer | None:
        """Buffer `event`. If that exceeds a limit, evict one event and return its buffer."""
        buffer.add(event)
        self._queues[_EVENT_KINDS[type(event)]][_get_key(buffer, event)] = None
        self.event_count += 1
        if len(buffer.events) > self.max_history:
            action = buffer.get_oldest_action()
            # A goal event is selected only if no action precedes it, so it is the first event.
            key = _select_eviction(
                None if action is None else _get_key(buffer, action),
                _get_key(buffer, buffer.events[0]),
                buffer.goal_count,
                self.max_history,
            )
        elif self.event_count > self.max_total_history:
            oldest_action, oldest_goal, oldest_end = (next(iter(q), None) for q in self._queues)
            goal_count = len(self._queues[EventKind.GOAL])
            key = _select_eviction(oldest_action, oldest_goal, goal_count, self.max_total_history)
            key = key or oldest_end
        else:
            return None
        assert key is not None
        return self._evict(key)

    def discard(self, buffer: ResendBuffer, seq: int) -> None:
        """Remove the event with this `seq`, if it is buffered, without counting it as dropped."""
        if (event := buffer.remove(seq)) is not None:
            self._dequeue(buffer, event)

    def clear(self, buffer: ResendBuffer) -> None:
        """Remove all events of `buffer`, without counting them as dropped."""
        for event in buffer.events:
            self._dequeue(buffer, event)
        buffer.clear()

    def _evict(self, key: _EventKey) -> ResendBuffer:
        buffer, index = key
        self.dropped_count += not _is_acknowledged(key)
        self.discard(buffer, index + buffer.seq_offset)
        return buffer

    def _dequeue(self, buffer: ResendBuffer, event: Event) -> None:
        del self._queues[_EVENT_KINDS[type(event)]][_get_key(buffer, event)]
        self.event_count -= 1


def _get_key(buffer: ResendBuffer, event: Event) -> _EventKey:
    return buffer, event.seq - buffer.seq_offset


def _is_acknowledged(key: _EventKey) -> bool:
    buffer, index = key
    return index + buffer.seq_offset < buffer.first_unacknowledged_seq


def _select_eviction(
    oldest_action: _EventKey | None, oldest_goal: _EventKey | None, goal_count: int, limit: int
) -> _EventKey | None:
    """Prefer the action, unless it is unacknowledged and goal events fill over half of `limit`.

    Without that exception, acknowledged goal events would fill a long session's buffer, and each
    new action would be evicted before it is sent.
    """
    if oldest_action is None or oldest_goal is None:
        return oldest_action or oldest_goal
    if goal_count > limit // 2 and _is_acknowledged(oldest_goal):
        return oldest_action if _is_acknowledged(oldest_action) else oldest_goal
    return oldest_action
