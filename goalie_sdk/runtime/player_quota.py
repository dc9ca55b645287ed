"""Limits on events and bytes that count per player, across that player's connections.

They apply only with a player token. Any other peer is trusted, and names its players itself.
"""

import heapq

from msgspec import msgpack

from goalie_sdk.events import Start
from goalie_sdk.protocol import IncomingMessage
from goalie_sdk.runtime.limits import Limits

_RECORD_OVERHEAD_BYTES = 32  # for what is stored with a message, such as its prediction
_EVENTS_PER_START = 10  # a `start` searches the recording
_REPLAYED_EVENTS_PER_EVENT = 4
_encode_message = msgpack.Encoder().encode


class PlayerQuota:
    """One player's two token buckets, each stored as the time at which it is full again.

    A charge always succeeds and may overdraw a bucket, so no message is too large to be accepted.
    All times are `time.monotonic()` values.
    """

    __slots__ = ("_bytes_full_time", "_events_full_time", "_limits")

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._events_full_time = self._bytes_full_time = 0.0

    @property
    def full_time(self) -> float:
        """The time from which this quota equals a new one."""
        return max(self._events_full_time, self._bytes_full_time)

    def is_exhausted(self, now: float) -> bool:
        """Return whether either bucket is empty."""
        limits = self._limits
        used_events = (self._events_full_time - now) * limits.player_events_per_s
        used_bytes = (self._bytes_full_time - now) * limits.player_bytes_per_s
        return used_events >= limits.burst_events or used_bytes >= limits.player_burst_bytes

    def charge_message(self, message: IncomingMessage, now: float) -> None:
        """Charge for a message that is stored. Refused and repeated messages are free."""
        size_bytes = len(_encode_message(message)) + _RECORD_OVERHEAD_BYTES
        refill_s = size_bytes / self._limits.player_bytes_per_s
        self._bytes_full_time = max(self._bytes_full_time, now) + refill_s
        self._charge_events(1, now)

    def charge_opening(self, start: Start, history_length: int, now: float) -> None:
        """Charge for opening a session, and for replaying `start.achieved` and its history.

        A replay costs at most half of the burst, so that a very long session continues at once.
        """
        replay_cost = (history_length + len(start.achieved or ())) // _REPLAYED_EVENTS_PER_EVENT
        replay_cost = min(replay_cost, self._limits.burst_events // 2)
        self._charge_events(_EVENTS_PER_START - 1 + replay_cost, now)
        self.charge_message(start, now)

    def _charge_events(self, event_count: int, now: float) -> None:
        refill_s = event_count / self._limits.player_events_per_s
        self._events_full_time = max(self._events_full_time, now) + refill_s


class PlayerQuotas(dict[str, PlayerQuota]):
    """The quotas by player. `quotas[player]` creates a missing one."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def __missing__(self, player: str) -> PlayerQuota:
        quota = self[player] = PlayerQuota(self._limits)
        return quota

    def evict_quotas(self, now: float) -> None:
        """Remove the full quotas. Of the others, keep the `max_sessions` that are most used."""
        used_items = [item for item in self.items() if item[1].full_time > now]
        if len(used_items) > (max_count := self._limits.max_sessions):
            used_items = heapq.nlargest(max_count, used_items, lambda item: item[1].full_time)
        self.clear()
        self.update(used_items)
