"""`Client`: the sessions of an asyncio game, served by a remote server."""

import asyncio
import logging
import math
import time
import weakref
from collections import deque
from contextlib import suppress
from functools import partial
from ssl import SSLContext
from typing import Self, Unpack

from goalie_sdk.client.sessions import ClientSession
from goalie_sdk.client.state_machine import MAX_HISTORY, MAX_TOTAL_HISTORY, ClientStateMachine
from goalie_sdk.client.transport import DEFAULT_URL, Token, Transport
from goalie_sdk.errors import GoalieError, Refused
from goalie_sdk.events import Ack, Event, Prediction, Start
from goalie_sdk.protocol import Error, Welcome
from goalie_sdk.session import PredictionFuture, Session, StartOptions, build_start_message

_logger = logging.getLogger("goalie_sdk.client")


class _SessionFutures:
    """The `SessionListener` that resolves one session's futures.

    Attributes:
        start_future: The future that `Client.start` awaits.
        event_futures: The unresolved futures of the events, with their `seq`, oldest first.
        has_timed_out: Whether a future timed out after the last answer. While it is set, new
            futures resolve to None immediately.
    """

    start_future: PredictionFuture

    def __init__(self) -> None:
        self.event_futures: deque[tuple[int, PredictionFuture]] = deque()
        self.has_timed_out = False

    def handle_started(self, next_seq: int) -> None:
        self.has_timed_out = False
        self.event_futures = deque((seq + next_seq, future) for seq, future in self.event_futures)
        _resolve_future(self.start_future, None)

    def handle_answer(self, answer: Prediction | Ack | Error) -> None:
        self.has_timed_out = False
        futures = self.event_futures
        if isinstance(answer, Error):  # the client may reject it before earlier ones are answered
            for seq, future in futures:
                if seq == answer.seq:
                    _resolve_future(future, answer)
            return
        while futures and futures[0][0] <= answer.seq:
            seq, future = futures.popleft()
            _resolve_future(future, answer if seq == answer.seq else None)

    def handle_removal(self, error: Error | None) -> None:
        _resolve_future(self.start_future, error)
        while self.event_futures:
            _, future = self.event_futures.popleft()
            _resolve_future(future, error)


def _resolve_future(future: PredictionFuture, answer: Prediction | Ack | Error | None) -> None:
    if future.done():
        return
    if isinstance(answer, Error):
        future.set_exception(Refused(answer.code, answer.message))
        future.exception()  # marks it as retrieved, since the state machine has already logged it
    else:
        future.set_result(answer if isinstance(answer, Prediction) else None)


class Client:
    """A connection to `goalie serve` that reconnects automatically, with the API of `Runtime`.

    Args:
        url: The server's ws:// or wss:// URL, without the endpoint path.
        token: A string, or a function (it may be async) that is called before each connection.
            The default is the environment variable GOALIE_TOKEN.
        tls: The context for a wss:// server whose certificate the system does not trust.
        timeout_s: The time after which an awaited call returns None. The event stays buffered.
        close_timeout_s: The maximum time that `close` spends on delivering pending events.
        max_history: The maximum number of events in one session's resend buffer.
        max_total_history: The maximum number of buffered events over all sessions.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        token: Token = None,
        tls: SSLContext | None = None,
        timeout_s: float = 5.0,
        close_timeout_s: float = 5.0,
        max_history: int = MAX_HISTORY,
        max_total_history: int = MAX_TOTAL_HISTORY,
    ) -> None:
        if min(max_history, max_total_history) < 1:
            raise GoalieError(
                "max_history and max_total_history must be at least 1, got "
                f"max_history={max_history}, max_total_history={max_total_history}."
            )
        self._state_machine = ClientStateMachine(
            max_history=max_history, max_total_history=max_total_history
        )
        self._transport = Transport(url, token, tls, self._state_machine, self._handle_update)
        self._timeout_s, self._close_timeout_s = timeout_s, close_timeout_s
        self._deadlines: deque[tuple[float, PredictionFuture, _SessionFutures]] = deque()
        self._unreferenced_sessions: deque[ClientSession] = deque()
        self._update_event = asyncio.Event()

    @property
    def connected(self) -> bool:
        """Whether the connection is open and the server has sent its `welcome`."""
        return self.welcome is not None and not self._is_disconnected

    @property
    def welcome(self) -> Welcome | None:
        """The server's last `welcome`, with its model, goals and limits. A swap updates it."""
        return self._state_machine.welcome

    @property
    def pending(self) -> int:
        """The number of buffered events that the server has not answered."""
        return sum(session.pending_count for session in self._state_machine.sessions)

    @property
    def dropped(self) -> int:
        """The number of events evicted from a resend buffer before any server answered them."""
        return self._state_machine.buffer_pool.dropped_count

    async def start(
        self, session: str | None = None, **options: Unpack[StartOptions]
    ) -> Session[PredictionFuture]:
        """Open a session, or resume one that the server has. It also works while disconnected.

        If `session` is already open on this client, it returns the same `Session`.
        """
        start_message = build_start_message(session, options)
        if self._transport.is_closed:
            raise GoalieError("Cannot start a session: the client is closed.")
        self._transport.schedule_update()
        if handle := self._update_open_session(start_message):
            return handle
        futures = _SessionFutures()
        client_session = ClientSession(start_message, futures)
        handle = Session(client_session.id, partial(self._send_event, client_session, futures))
        handle.arm = start_message.arm
        client_session.get_handle = weakref.ref(handle)
        futures.start_future = self._create_future(futures)
        weakref.finalize(handle, self._unreferenced_sessions.append, client_session)
        self._state_machine.start_session(client_session)
        await futures.start_future
        return handle

    async def close(self) -> None:
        """Deliver pending events for up to `close_timeout_s`, then disconnect.

        Afterwards, `pending` is the number of undelivered events.
        """
        if self._transport.is_closed:
            return
        try:
            self._state_machine.keepalive.reset_backoff()
            self._transport.schedule_update()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._close_timeout_s):
                    while any(session.pending_count for session in self._state_machine.sessions):
                        self._update_event.clear()
                        await self._update_event.wait()
        finally:
            if pending_count := self.pending:
                _logger.warning("Closed with %d unanswered events", pending_count)
            try:
                await self._transport.close()
            finally:
                self._handle_update(math.inf)

    async def __aenter__(self) -> Self:
        self._transport.schedule_update()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def _is_disconnected(self) -> bool:
        return self._transport.is_closed or self._state_machine.disconnect_reason is not None

    def _update_open_session(self, start_message: Start) -> Session[PredictionFuture] | None:
        """Apply a repeated `start`, and return the game's handle if the session is still open."""
        self._close_unreferenced_sessions()
        session = self._state_machine.update_open_session(start_message)
        return session.get_handle() if session else None

    def _send_event(
        self, session: ClientSession, futures: _SessionFutures, event: Event | Error
    ) -> PredictionFuture:
        if self._transport.is_closed:
            message = "The client is closed, so events are ignored"
            self._state_machine.warn_throttled("client_closed", message)
            return self._create_future(futures)
        if error := self._state_machine.add_event(session, event):
            future: PredictionFuture = asyncio.get_running_loop().create_future()
            _resolve_future(future, error)
        else:
            future = self._create_future(futures)
            if not future.done():
                assert event.seq is not None
                futures.event_futures.append((event.seq, future))
        self._transport.schedule_update()
        return future

    def _create_future(self, futures: _SessionFutures) -> PredictionFuture:
        """Return a future with a deadline, or one resolved to None if no answer is expected."""
        future: PredictionFuture = asyncio.get_running_loop().create_future()
        if futures.has_timed_out or self._is_disconnected:
            future.set_result(None)
        else:
            self._deadlines.append((time.monotonic() + self._timeout_s, future, futures))
        return future

    def _close_unreferenced_sessions(self) -> None:
        while self._unreferenced_sessions:
            self._state_machine.close_session(self._unreferenced_sessions.popleft())

    def _handle_update(self, now: float) -> float:
        """Resolve expired futures to None, or all if disconnected. Return the next deadline."""
        self._close_unreferenced_sessions()
        self._update_event.set()
        is_disconnected = self._is_disconnected
        while self._deadlines:
            deadline, future, futures = self._deadlines[0]
            if not future.done():
                if not is_disconnected and deadline > now:
                    return deadline
                futures.has_timed_out = not is_disconnected
                future.set_result(None)
            self._deadlines.popleft()
        return math.inf
