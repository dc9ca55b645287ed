"""Decides which of a client's messages to send next, within the connection's window."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence

from goalie_sdk.client.frames import ARRAY_HEADER_BYTES, build_frames, encode_message
from goalie_sdk.client.sessions import ClientSession, Phase
from goalie_sdk.events import Event, Start
from goalie_sdk.protocol import Error, Hello, Ping, Welcome

_MAX_EVENTS_PER_ROUND = 16  # the server processes no more of one session in a batch
_INITIAL_WINDOW = 16  # grows by 1 with each reply, so that short-lived connections make progress
_MAX_EARLY_START_BYTES = 1024  # a larger `start` waits for the frame limit in `welcome`


class Sender:
    """Builds the frames of the current connection.

    Args:
        on_oversized: Called with the error for a message that exceeds the server's frame limit.

    Attributes:
        unanswered_count: The number of `start` messages and events that await a reply.
        reply_count: The number of replies on this connection.
        has_welcome: Whether this connection has received its `welcome`.
    """

    def __init__(self, max_unanswered: int, on_oversized: Callable[[Error], None]) -> None:
        self.unanswered_count = self.reply_count = 0
        self.has_welcome = False
        self._max_unanswered, self._on_oversized = max_unanswered, on_oversized
        self._max_frame_bytes = 1 << 20
        self._control_messages: list[Hello | Ping] = []
        self._queue: OrderedDict[ClientSession, None] = OrderedDict()

    def handle_open(self, token: str | None) -> None:
        """Reset the window for a new connection, and queue its `hello`."""
        self._control_messages = [Hello(token)]
        self.unanswered_count = self.reply_count = 0
        self.has_welcome = False

    def handle_welcome(self, welcome: Welcome) -> None:
        """Adopt the server's frame limit."""
        self.has_welcome = True
        self._max_frame_bytes = int(welcome.limits.get("max_frame_bytes", self._max_frame_bytes))

    def queue_ping(self) -> None:
        """Send a `ping` before any further event."""
        self._control_messages.append(Ping())

    def add_session(self, session: ClientSession) -> None:
        """Queue a session that may have a message to send."""
        self._queue[session] = None

    def remove_session(self, session: ClientSession) -> None:
        """Dequeue `session`, if it is queued."""
        self._queue.pop(session, None)

    def take_frames(self) -> Iterator[bytes]:
        """Yield the frames to send now, and mark their messages as sent."""
        while self._control_messages:
            yield encode_message(self._control_messages.pop(0))
        yield from build_frames(self._take_encoded_messages(), self._max_frame_bytes)

    def _take_encoded_messages(self) -> Iterator[bytes]:
        """Fill the window round-robin, so that one session's long resend delays no other."""
        max_message_bytes = self._max_frame_bytes - ARRAY_HEADER_BYTES
        window = min(_INITIAL_WINDOW + self.reply_count, self._max_unanswered)
        while self._queue and self.unanswered_count < window:
            session, _ = self._queue.popitem(last=False)
            limit = min(window - self.unanswered_count, _MAX_EVENTS_PER_ROUND)
            for message in self._take_messages(session, limit):
                encoded = encode_message(message)
                if len(encoded) <= max_message_bytes:
                    self.unanswered_count += 1
                    yield encoded
                else:
                    reason = (
                        f"The message has {len(encoded)} bytes, above the server's limit of "
                        f"{max_message_bytes}"
                    )
                    seq = None if isinstance(message, Start) else message.seq
                    self._on_oversized(Error("invalid_message", reason, session.id, seq))

    def _take_messages(self, session: ClientSession, limit: int) -> Sequence[Start | Event]:
        if session.phase is Phase.START_PENDING:
            start = session.build_start_message()
            if not self.has_welcome and len(encode_message(start)) > _MAX_EARLY_START_BYTES:
                return []
            session.phase = Phase.STARTING
            return [start]
        if session.phase is not Phase.ACTIVE:
            return []
        buffer = session.resend_buffer
        if events := buffer.get_events_from(session.next_send_seq, limit):
            session.next_send_seq = events[-1].seq + 1
            if events[-1] is not buffer.events[-1]:
                self._queue[session] = None
        return events
