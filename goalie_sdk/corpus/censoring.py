"""Finds the sessions that may have continued after their source ends, so are no evidence of a quit.

A session with an `end` event is over. For any other, the first available evidence decides: an
export's `IS_RUNNING`, the time at which it was last recorded, or its wall-clock times. Without
those it is over, unless it is in a native log whose other sessions have `end` events.
"""

from dataclasses import dataclass

import polars as pl

from goalie_sdk.corpus.readers.batch import (
    HAS_NATIVE_SEQ,
    IS_RUNNING,
    MIN_UNIX_TIME_S,
    WRITE_TIME,
)

_IDLE_TIMEOUT_S = 600  # a session that was idle for longer when the source ends is over


@dataclass
class SourceEnd:
    """The latest times of a source.

    Attributes:
        write_time: The last commit to its recordings.
        event_time: The latest `time` in its logs.
        has_end_events: Whether one of its native logs has an `end` event.
    """

    write_time: float
    event_time: float = 0.0
    has_end_events: bool = False

    def add_events(self, events: pl.DataFrame) -> None:
        """Update the attributes from one batch."""
        if WRITE_TIME in events:  # the `time` of a recording is a game's clock
            return
        if "time" in events:
            last_time = events.select(pl.col("time").max()).item()
            self.event_time = max(self.event_time, last_time or 0.0)
        if events[HAS_NATIVE_SEQ].any():
            self.has_end_events |= (events["kind"] == "end").any()

    def find_running_sessions(self, events: pl.DataFrame) -> frozenset[str]:
        """Return the sessions of `events`, which holds all their rows, that may be running."""
        evidence = []
        if WRITE_TIME in events:
            evidence.append(pl.col(WRITE_TIME).max() > self.write_time - _IDLE_TIMEOUT_S)
        if IS_RUNNING in events:
            evidence.insert(0, pl.col(IS_RUNNING).min())
        if "time" in events and self.event_time >= MIN_UNIX_TIME_S:
            last_time = pl.col("time").max()
            is_recent = last_time > self.event_time - _IDLE_TIMEOUT_S
            evidence.append(pl.when(last_time >= MIN_UNIX_TIME_S).then(is_recent))
        if self.has_end_events:
            evidence.append(pl.col(HAS_NATIVE_SEQ).all())
        if not evidence:
            return frozenset()
        is_end = pl.col("kind") == "end"
        if "finished" in events:
            is_end |= pl.col("finished")
        is_running = pl.coalesce(evidence) & ~is_end.any()
        sessions = events.group_by("session").agg(is_running=is_running)
        return frozenset(sessions.filter("is_running")["session"])
