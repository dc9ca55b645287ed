"""Per-session recording state, including the in-memory history of an unrecorded session."""

import time
from collections import deque
from itertools import chain
from operator import attrgetter

from msgspec import msgpack

from goalie_sdk.events import Start
from goalie_sdk.recording.records import Record, RecordedStart

_MAX_BUFFERED_RECORDS = 100  # per buffer
_MAX_BUFFERED_RECORD_BYTES = 4096
_decode_record = msgpack.Decoder(Record).decode


class SessionHistory:
    """The destination of one session's records: the recording, or bounded in-memory buffers.

    Attributes:
        player: The player's name in the recording.
        sent_player: The player that the `start` named, if any.
        connect_time, open_time: The Unix times at which the connection and the session were opened.
        exists_in_recording: Whether the recording contained the session when it was opened.
        next_seq: The `seq` after the last recorded event when the session was opened.
        start: The recorded fields of the session's first `start`, which exclude the player.
        memory_buffers: None if the session is recorded. Otherwise its latest encoded records:
            one buffer for actions and one for the other kinds.
    """

    __slots__ = (
        "connect_time",
        "exists_in_recording",
        "memory_buffers",
        "next_seq",
        "open_time",
        "player",
        "sent_player",
        "session",
        "start",
    )

    def __init__(self, start: Start, player: str, connect_time: float = 0.0) -> None:
        self.session, self.player, self.sent_player = start.session, player, start.player
        self.connect_time, self.open_time = connect_time, time.time()
        self.start = RecordedStart(
            start.session, candidates=start.candidates, world=start.world, context=start.context,
            achieved=start.achieved, details=start.details, arm=start.arm,
        )  # fmt: skip
        self.next_seq, self.exists_in_recording = 0, False
        self.memory_buffers: tuple[deque[bytes], deque[bytes]] | None = None

    def stop_recording(self) -> None:
        """Send the session's subsequent records to `memory_buffers`."""
        if self.memory_buffers is None:
            self.memory_buffers = (
                deque(maxlen=_MAX_BUFFERED_RECORDS),
                deque(maxlen=_MAX_BUFFERED_RECORDS),
            )

    def buffer_record(self, record: Record) -> None:
        """Append `record` to `memory_buffers`, unless it exceeds `_MAX_BUFFERED_RECORD_BYTES`."""
        assert self.memory_buffers
        if len(encoded := msgpack.encode(record)) <= _MAX_BUFFERED_RECORD_BYTES:
            self.memory_buffers[record.kind != "action"].append(encoded)

    def read_buffered_records(self, after_seq: int) -> list[Record]:
        """Return the buffered records with `seq > after_seq`, in order."""
        assert self.memory_buffers
        records = map(_decode_record, chain(*self.memory_buffers))
        later_records = [record for record in records if record.seq > after_seq]
        return sorted(later_records, key=attrgetter("seq"))
