"""The protocol state of each of a client's sessions, and their lookup by id."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Any, Protocol

from msgspec import structs

from goalie_sdk.client.resend_buffer import ResendBuffer
from goalie_sdk.events import Ack, Prediction, Snapshot, Start
from goalie_sdk.protocol import Error, SessionUpdate, Started
from goalie_sdk.session import Session


class SessionListener(Protocol):
    """Receives the state machine's callbacks for one session."""

    def handle_started(self, next_seq: int) -> None:
        """Handle the session's first `started`."""

    def handle_answer(self, answer: Prediction | Ack | Error) -> None:
        """Handle an event's rejection, or its first answer, which acknowledges earlier events."""

    def handle_removal(self, error: Error | None) -> None:
        """Handle the session's removal from the client. `error` is set if it was aborted."""


class Phase(Enum):
    """A session's state on the current connection."""

    WAITING = auto()  # in backoff, or queued behind an ended session with the same id
    START_PENDING = auto()  # its `start` is to be sent
    STARTING = auto()  # its `start` is unanswered
    ACTIVE = auto()
    REMOVED = auto()


class ClientSession:
    """The protocol state of one session.

    Attributes:
        get_handle: Returns the game's `Session`, or None if the game holds none.
        shift_seqs: Whether the first `started` shifts the events to follow those that the server
            already has.
        has_started: Whether any `started` has arrived.
        is_closed: Whether the game will add no more events.
        next_send_seq: The lowest `seq` that is still to be sent on this connection.
        server_next_seq: The current server has every event below this `seq`.
        retry_count: The number of consecutive errors with `retry`.
    """

    def __init__(
        self, start_message: Start, listener: SessionListener, *, shift_seqs: bool = True
    ) -> None:
        self.id = start_message.session
        self.start_message, self.listener, self.shift_seqs = start_message, listener, shift_seqs
        self.resend_buffer = ResendBuffer()
        self.phase = Phase.WAITING
        self.has_started = self.is_closed = False
        self.next_send_seq = self.server_next_seq = self.retry_count = 0
        self.get_handle: Callable[[], Session[Any] | None] = lambda: None
        self._has_received_update = False
        self._update_seq = -1

    @property
    def pending_count(self) -> int:
        """The number of buffered events that the current server has not answered."""
        return self.resend_buffer.count_events_from(self.server_next_seq)

    def build_start_message(self) -> Start:
        """Return the `start` to send now. After any intent or struggle, it requests a snapshot.

        That follows the buffered events, since a server never receives invalid or evicted ones.
        """
        if not self._has_received_update:
            return self.start_message
        events = self.resend_buffer.events
        return structs.replace(self.start_message, snapshot_seq=events[-1].seq + 1 if events else 0)

    def handle_started(self, started: Started) -> None:
        """Become active, keep the server's `arm`, and continue sending from its `next_seq`."""
        self.phase = Phase.ACTIVE
        self.next_send_seq = self.server_next_seq = next_seq = started.next_seq
        if started.arm:
            self.start_message = structs.replace(self.start_message, arm=started.arm)
        handle = self.get_handle()
        if handle:
            handle.arm = self.start_message.arm
        if not self.has_started:
            self.has_started = True
            if next_seq and self.shift_seqs:
                self.resend_buffer.shift_seqs(next_seq)
            if handle:
                handle.next_seq += next_seq
            self.listener.handle_started(next_seq)
        self.handle_answer(Ack(self.id, next_seq - 1))  # the real answer may have been lost

    def handle_answer(self, answer: Prediction | Ack) -> None:
        """Acknowledge the events up to `answer.seq`. The listener gets no `seq` twice."""
        self.server_next_seq = answer.seq + 1
        if answer.seq >= self.resend_buffer.first_unacknowledged_seq:
            self.resend_buffer.first_unacknowledged_seq = answer.seq + 1
            self.listener.handle_answer(answer)

    def handle_update(self, update: SessionUpdate) -> None:
        """Pass `update` to the game's handle."""
        self._has_received_update = True
        self._update_seq = max(self._update_seq, update.seq)
        if handle := self.get_handle():
            handle.handle_update(update)

    def reset_handle(self) -> None:
        """End a removed session's intent and struggle, since the server's messages may be lost."""
        seq = max(self.resend_buffer.first_unacknowledged_seq - 1, self._update_seq + 1)
        self.handle_update(Snapshot(self.id, seq))


class SessionTable:
    """A client's sessions, iterated oldest first.

    A session that reuses the id of an ended session with pending events is queued behind it.
    """

    def __init__(self) -> None:
        self._by_buffer: dict[ResendBuffer, ClientSession] = {}
        self._by_id: dict[str, list[ClientSession]] = {}

    def __iter__(self) -> Iterator[ClientSession]:
        return iter(self._by_buffer.values())

    def __len__(self) -> int:
        return len(self._by_buffer)

    def get_current(self, session_id: str) -> ClientSession | None:
        """Return the session that the server's replies with `session_id` refer to."""
        queue = self._by_id.get(session_id)
        return queue[0] if queue else None

    def get_latest(self, session_id: str) -> ClientSession | None:
        """Return the session that the game started last with `session_id`."""
        queue = self._by_id.get(session_id)
        return queue[-1] if queue else None

    def get_owner(self, buffer: ResendBuffer) -> ClientSession:
        """Return the session whose resend buffer is `buffer`."""
        return self._by_buffer[buffer]

    def add(self, session: ClientSession) -> None:
        """Add `session` behind any others with its id."""
        self._by_buffer[session.resend_buffer] = session
        self._by_id.setdefault(session.id, []).append(session)

    def remove(self, session: ClientSession) -> None:
        """Remove `session`. The next one with its id, if any, becomes current."""
        del self._by_buffer[session.resend_buffer]
        queue = self._by_id[session.id]
        queue.remove(session)
        if not queue:
            del self._by_id[session.id]
