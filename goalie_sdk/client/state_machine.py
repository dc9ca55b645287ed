"""The client's side of the protocol, with no socket and no clock. adapters/conformance tests it."""

import logging
import math
from collections.abc import Iterator
from typing import Literal

from msgspec import structs

from goalie_sdk.client.frames import decode_replies, find_protocol_mismatch
from goalie_sdk.client.keepalive import Keepalive, compute_backoff_s
from goalie_sdk.client.resend_buffer import ResendBufferPool
from goalie_sdk.client.sender import Sender
from goalie_sdk.client.sessions import ClientSession, Phase, SessionTable
from goalie_sdk.errors import Refused
from goalie_sdk.events import Ack, End, Event, Prediction, Start
from goalie_sdk.protocol import Error, Notice, Pong, Reply, SessionUpdate, Started, Welcome

MAX_HISTORY = 10_000
MAX_TOTAL_HISTORY = 100_000
_WARNING_INTERVAL_S = 60.0
_logger = logging.getLogger("goalie_sdk.client")


class ClientStateMachine:
    """Consumes the game's events and the server's frames, and produces the frames to send.

    Attributes:
        welcome: The last accepted `welcome`, from any connection or `model_changed` notice.
        disconnect_reason: The last connection failure; None again after the next `welcome`.
        last_error: The server's last error or `recording_failed` notice.
    """

    def __init__(
        self,
        *,
        max_history: int = MAX_HISTORY,
        max_total_history: int = MAX_TOTAL_HISTORY,
        max_unanswered: int = 2048,
        logger: logging.Logger = _logger,
    ) -> None:
        self.sessions = SessionTable()
        self.buffer_pool = ResendBufferPool(max_history, max_total_history)
        self.keepalive = Keepalive()
        self.welcome: Welcome | None = None
        self.disconnect_reason: str | None = None
        self.last_error: Error | Notice | None = None
        self._logger = logger
        self._sender = Sender(max_unanswered, self._handle_error)
        self._has_protocol_mismatch = self._must_close_socket = False
        self._removal_candidates: dict[ClientSession, None] = {}
        self._removed_sessions: list[ClientSession] = []
        self._retry_times: dict[ClientSession, float] = {}
        self._next_retry_time = math.inf
        self._warning_times: dict[str, float] = {}

    # Calls from the game

    def start_session(self, session: ClientSession) -> None:
        """Add `session`. Its `start` is sent once no earlier session has its id."""
        self.sessions.add(session)
        if self.sessions.get_current(session.id) is session:
            self._restart_session(session)

    def update_open_session(self, start: Start) -> ClientSession | None:
        """Apply a repeated `start` and return its session, or return None if that id is not open.

        `distribution` and `details` take the new values, `record` can only be turned off, and the
        other fields do not change.

        Raises:
            Refused: The open session has a different `player`.
        """
        session = self.sessions.get_latest(start.session)
        if session is None or session.is_closed:
            return None
        previous = session.start_message
        if start.player and previous.player and start.player != previous.player:
            message = (
                f"Cannot start session {session.id!r} for player {start.player!r}: "
                f"it is open for player {previous.player!r}"
            )
            self._logger.error("%s", message)
            raise Refused("forbidden", message)
        session.start_message = structs.replace(
            previous,
            distribution=start.distribution,
            details=start.details,
            record=previous.record and start.record,
        )
        if session.start_message != previous and session.phase is not Phase.WAITING:
            self._restart_session(session)
        return session

    def add_event(self, session: ClientSession, event: Event | Error) -> Error | None:
        """Buffer `event` for sending, or return the error that prevents it."""
        if session.is_closed or session.phase is Phase.REMOVED:
            message = f"Session {session.id!r} has ended or was aborted"
            self.warn_throttled("session_closed", f"{message}, so its events are ignored")
            return Error("unknown_session", message)
        if isinstance(event, Error):
            self._logger.error("An event of session %r is discarded: %s", session.id, event.message)
            return event
        session.is_closed = type(event) is End
        pool = self.buffer_pool
        previous_dropped_count = pool.dropped_count
        if evicted_from := pool.add(session.resend_buffer, event):
            self._remove_if_finished(self.sessions.get_owner(evicted_from))
        if pool.dropped_count > previous_dropped_count:
            self.warn_throttled(
                "buffer_full",
                f"The resend buffer is full (max_history={pool.max_history}, max_total_history="
                f"{pool.max_total_history}), so unacknowledged events are dropped",
            )
        if session.phase is Phase.ACTIVE:
            self._sender.add_session(session)
        return None

    def close_session(self, session: ClientSession) -> None:
        """Accept no more events for `session`, and remove it once the server has all of them."""
        session.is_closed = True
        self._remove_if_finished(session)

    def warn_throttled(self, key: str, message: str) -> None:
        """Log a warning, at most once a minute for each `key`."""
        now = self.keepalive.now
        if key not in self._warning_times or now - self._warning_times[key] >= _WARNING_INTERVAL_S:
            self._warning_times[key] = now
            self._logger.warning("%s", message)

    # Calls from the transport

    def handle_open(self, token: str | None, now: float) -> None:
        """Queue `hello` and every session's `start` for a new connection."""
        self.keepalive.record_activity(now)
        self._sender.handle_open(token)
        for session in self.sessions:
            if self.sessions.get_current(session.id) is session:
                self._restart_session(session)

    def handle_disconnect(self, reason: str, now: float) -> None:
        """Schedule a reconnect. Only the first `reason` of an outage is logged."""
        if self._must_close_socket:  # this disconnect is already recorded
            return
        self.keepalive.record_disconnect(now)
        if self.disconnect_reason is None:
            self._logger.warning("%s. Events are buffered while the client reconnects.", reason)
        self.disconnect_reason = reason

    def handle_frame(self, frame: bytes, now: float) -> None:
        """Apply a server frame. Raises `msgspec.DecodeError` if it is malformed."""
        if self._must_close_socket:
            return
        if not self._sender.has_welcome and (mismatch := find_protocol_mismatch(frame)):
            self._reject_server(mismatch, now)
            return
        replies = decode_replies(frame)
        self.keepalive.record_activity(now)
        self._sender.reply_count += len(replies)
        for reply in replies:
            self._handle_reply(reply)
        while self._removal_candidates:  # last, because an intent may follow the answer to `end`
            session, _ = self._removal_candidates.popitem()
            self._remove_if_finished(session)

    def tick(self, now: float) -> Literal["connect", "close"] | None:
        """Run the timers and return a command for the transport. Call it by `next_tick_time`."""
        while self._removed_sessions:
            self._removed_sessions.pop().reset_handle()
        if now >= self._next_retry_time:
            for session, retry_time in list(self._retry_times.items()):
                if retry_time <= now:
                    self._restart_session(session)
            self._next_retry_time = min(self._retry_times.values(), default=math.inf)
        if self._must_close_socket:
            self._must_close_socket = False
            return "close"
        command = self.keepalive.tick(now)
        if command == "ping":
            self._sender.queue_ping()
            return None
        if command == "close":
            self.handle_disconnect("The GOALIE server did not answer a ping", now)
        return command

    @property
    def next_tick_time(self) -> float:
        """The latest time for the next call of `tick`."""
        keepalive = self.keepalive
        is_disconnected = keepalive.state == "disconnected"
        connect_time = keepalive.next_connect_time if is_disconnected else math.inf
        return min(keepalive.now + 1, connect_time, self._next_retry_time)

    def take_frames(self) -> Iterator[bytes]:
        """Yield the frames to send now, and mark their messages as sent."""
        if self.keepalive.state == "open":
            yield from self._sender.take_frames()

    # Replies

    def _handle_reply(self, reply: Reply) -> None:
        if isinstance(reply, Prediction | Ack):
            self._handle_answer(reply)
        elif isinstance(reply, SessionUpdate):
            if (session := self.sessions.get_current(reply.session)) and session.has_started:
                session.handle_update(reply)
        elif isinstance(reply, Started):
            self._handle_started(reply)
        elif isinstance(reply, Error):
            self._sender.unanswered_count -= reply.session is not None
            self._handle_error(reply)
        elif isinstance(reply, Pong):
            self.keepalive.record_progress()
        elif isinstance(reply, Welcome):
            self._handle_welcome(reply)
        else:
            self._logger.warning("Notice from the GOALIE server: %s", _format_error(reply))
            if reply.code == "recording_failed":
                self.last_error = reply
            self.welcome = reply.welcome or self.welcome

    def _handle_welcome(self, welcome: Welcome) -> None:
        if self.disconnect_reason:
            self._logger.info("Reconnected to the GOALIE server")
        self.welcome, self.disconnect_reason = welcome, None
        self._has_protocol_mismatch = False
        self._sender.handle_welcome(welcome)
        for session in self.sessions:
            if session.phase is Phase.START_PENDING:
                self._sender.add_session(session)

    def _reject_server(self, reason: str, now: float) -> None:
        """Disconnect after a protocol mismatch, which is logged even during another outage."""
        if not self._has_protocol_mismatch:
            self._logger.error("%s.", reason)
        self._has_protocol_mismatch = self._must_close_socket = True
        self.disconnect_reason = reason
        self.keepalive.record_disconnect(now)

    def _handle_started(self, started: Started) -> None:
        self._sender.unanswered_count -= 1
        session = self.sessions.get_current(started.session)
        if session and session.phase is Phase.STARTING:
            self._sender.add_session(session)
            session.handle_started(started)
            if session.is_closed:
                self._removal_candidates[session] = None

    def _handle_answer(self, answer: Prediction | Ack) -> None:
        self._sender.unanswered_count -= 1
        self.keepalive.record_progress()
        if (session := self.sessions.get_current(answer.session)) and session.has_started:
            session.retry_count = 0
            session.handle_answer(answer)
            if session.is_closed:
                self._removal_candidates[session] = None

    def _handle_error(self, error: Error) -> None:
        if error.code == "unauthorized" and error.retry:  # the connection's token has expired
            self._must_close_socket = True
            self.keepalive.reconnect_immediately()
            return
        self.last_error = error
        if error.session is None:
            self.warn_throttled(error.code, f"Error from the GOALIE server: {_format_error(error)}")
        elif (session := self.sessions.get_current(error.session)) is None:
            return
        elif error.retry or error.code == "unknown_session":
            # Errors arrive in order, so one for an event is stale between `start` and `started`.
            if session.phase is (Phase.STARTING if error.seq is None else Phase.ACTIVE):
                self._retry_session(session, error)
        elif error.seq is None or error.code == "forbidden":
            self._logger.error("Session %r is aborted: %s", session.id, _format_error(error))
            self._remove_session(session, error)
        else:
            self._logger.error(
                "Event %d of session %r is discarded: %s", error.seq, session.id, error.message
            )
            self.buffer_pool.discard(session.resend_buffer, error.seq)
            session.listener.handle_answer(error)
            self._remove_if_finished(session)

    # Session lifecycle

    def _retry_session(self, session: ClientSession, error: Error) -> None:
        """Restart `session`: after a backoff if `error.retry` is set, otherwise immediately."""
        if not error.retry:
            self._restart_session(session)
            return
        self.warn_throttled(error.code, f"{_format_error(error)}. The client will retry.")
        retry_time = self.keepalive.now + compute_backoff_s(session.retry_count)
        self._retry_times[session] = retry_time
        self._next_retry_time = min(self._next_retry_time, retry_time)
        session.phase = Phase.WAITING
        session.retry_count += 1

    def _restart_session(self, session: ClientSession) -> None:
        self._retry_times.pop(session, None)
        session.phase = Phase.START_PENDING
        self._sender.add_session(session)

    def _remove_if_finished(self, session: ClientSession) -> None:
        if session.is_closed and not session.pending_count:
            self._remove_session(session)

    def _remove_session(self, session: ClientSession, error: Error | None = None) -> None:
        if session.phase is Phase.REMOVED:
            return
        was_current = self.sessions.get_current(session.id) is session
        session.phase = Phase.REMOVED
        self.sessions.remove(session)
        self.buffer_pool.clear(session.resend_buffer)
        self._sender.remove_session(session)
        self._retry_times.pop(session, None)
        if session.has_started:
            self._removed_sessions.append(session)
        if was_current and (successor := self.sessions.get_current(session.id)):
            self._restart_session(successor)
        session.listener.handle_removal(error)


def _format_error(error: Error | Notice) -> str:
    return f"{error.message} ({error.code})"
