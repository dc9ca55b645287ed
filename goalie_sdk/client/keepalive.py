"""Decides when to connect, when to ping and when a connection has timed out. No I/O, no clock."""

import math
import random
from typing import Literal

_INITIAL_BACKOFF_S = 0.25
_MAX_BACKOFF_S = 10.0
_PING_INTERVAL_S = 15.0
_PONG_TIMEOUT_S = 30.0
_PAUSE_THRESHOLD_S = 5.0  # a longer interval between ticks means that the game was paused


def compute_backoff_s(failure_count: int) -> float:
    """Return the exponential delay after `failure_count` failures, with up to 50 % jitter."""
    delay_s = min(_INITIAL_BACKOFF_S * 2.0 ** min(failure_count, 16), _MAX_BACKOFF_S)
    return delay_s * random.uniform(0.5, 1)


class Keepalive:
    """The connection's state and timers.

    Attributes:
        now: The time of the last tick or activity.
        failure_count: The number of consecutive connections with no answer to an event or ping.
        next_connect_time: When the next attempt is due, while `state` is "disconnected".
    """

    def __init__(self) -> None:
        self.state: Literal["disconnected", "connecting", "open"] = "disconnected"
        self.now = -math.inf
        self.failure_count = 0
        self.next_connect_time = -math.inf
        self._last_activity_time = -math.inf
        self._ping_time: float | None = None

    def record_activity(self, now: float) -> None:
        """Restart the ping interval, because the connection opened or a frame arrived."""
        self.state = "open"
        self.now = self._last_activity_time = now
        self._ping_time = None

    def record_progress(self) -> None:
        """Reset `failure_count`, because the server answered an event or a ping."""
        self.failure_count = 0

    def record_disconnect(self, now: float) -> None:
        """Schedule the next attempt, because the connection closed or failed to open."""
        self.state = "disconnected"
        self.next_connect_time = now + compute_backoff_s(self.failure_count)
        self.failure_count += 1

    def reconnect_immediately(self) -> None:
        """Record that the client closes a working connection, which is no failure."""
        self.state = "disconnected"
        self.reset_backoff()

    def reset_backoff(self) -> None:
        """Make the next connection attempt due immediately."""
        self.next_connect_time = -math.inf
        self.failure_count = 0

    def tick(self, now: float) -> Literal["connect", "ping", "close"] | None:
        """Return the command that is due at `now`. Call it at least once a second."""
        was_paused = now - self.now > _PAUSE_THRESHOLD_S
        self.now = now
        if self.state == "disconnected" and now >= self.next_connect_time:
            self.state = "connecting"
            return "connect"
        if self.state != "open" or now - self._last_activity_time < _PING_INTERVAL_S:
            return None
        if self._ping_time is None:
            self._ping_time = now
            return "ping"
        if was_paused:
            self._ping_time = now
        return "close" if now - self._ping_time >= _PONG_TIMEOUT_S else None
