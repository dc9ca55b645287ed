"""Sends recorded sessions to a live server."""

import asyncio
import heapq
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, pairwise
from ssl import SSLContext
from typing import TYPE_CHECKING, Unpack

from msgspec import structs

from goalie_sdk.client.sessions import ClientSession
from goalie_sdk.client.state_machine import ClientStateMachine
from goalie_sdk.client.transport import DEFAULT_URL, Token, Transport
from goalie_sdk.errors import DataError, GoalieError, Refused
from goalie_sdk.events import Ack, Action, End, Event, Prediction, Props, Start
from goalie_sdk.protocol import Error

if TYPE_CHECKING:
    from goalie_sdk.corpus import Options, SourceLike

_MAX_CONCURRENT_SESSIONS = 512
_MAX_LOADED_EVENTS = 500_000
_PROGRESS_TIMEOUT_S = 75.0  # longer than a server keeps the sessions of a closed connection
_logger = logging.getLogger(__name__)
_logger.addHandler(logging.NullHandler())  # `play` raises the errors that it cannot recover from


@dataclass(slots=True)
class Played:
    """The result of `play`.

    Attributes:
        events: The number of events that the server accepted in this run.
        already_there: The number of events that the server already had, which were not sent.
        predictions: The number of predictions received.
    """

    sessions: int = 0
    events: int = 0
    already_there: int = 0
    predictions: int = 0
    seconds: float = 0.0


def play(
    source: "SourceLike",  # noqa: UP037 (`inspect.signature` would evaluate it)
    url: str = DEFAULT_URL,
    *,
    speed: float | None = None,
    token: Token = None,
    tls: SSLContext | None = None,
    progress: Callable[[float], None] | None = None,
    **options: Unpack["Options"],  # noqa: UP037
) -> Played:
    """Send a source's sessions to a server, up to 512 concurrently, and wait for every answer.

    Events keep their `seq`, so a second run sends only the events that the server lacks. It
    blocks: from async code, call it through `asyncio.to_thread`.

    Args:
        speed: Divides the recorded intervals between a session's events. None sends with no delay.
        token, tls: As for `Client`.
        progress: Called with the acknowledged fraction of the events read so far.
        options: The reading options of `corpus.load`.

    Raises:
        GoalieError: The server is unreachable, rejects events or stops answering.
    """
    from goalie_sdk import corpus
    from goalie_sdk.corpus.readers.inputs import expand_inputs
    from goalie_sdk.corpus.source import log_source_warnings

    if speed is not None and not speed > 0:
        raise GoalieError(f"speed must be above 0, got {speed}. Omit it to send with no delay.")
    source = corpus.Source.of(source, **options)
    row_count = 0

    def read_sessions() -> Iterator[tuple[Start, list[Event]]]:
        nonlocal row_count
        # The scheduler starts this generator after the `welcome`, which lists the model's props.
        welcome = scheduler.state_machine.welcome
        model_props = welcome.props if welcome else None
        has_logs = not all(item.is_recording for item in expand_inputs(source.inputs))
        properties = model_props if has_logs and source.properties is None else None
        for part in corpus.Source.of(source, properties=properties).parts():
            row_count += part.events.height
            log_source_warnings(part)
            for start, events in corpus.iter_sessions(part):
                yield start, [_remove_context(event, start.context) for event in events]

    def report_progress(acknowledged_count: int) -> None:
        if progress and row_count:
            progress(acknowledged_count / row_count)

    scheduler = PlaybackScheduler(read_sessions(), url, token=token, tls=tls, speed=speed)
    result = asyncio.run(scheduler.run(report_progress))
    if not result.sessions:
        raise DataError(f"{source} contains no session to play.")
    return result


def _remove_context(event: Event, context: Props | None) -> Event:
    """Omit the props that the server fills in, with which an action could exceed `MAX_PROPS`."""
    if not (context and isinstance(event, Action) and event.props):
        return event
    props = {name: value for name, value in event.props.items() if context.get(name) != value}
    return structs.replace(event, props=props or None)


class _SessionPlayback:
    """Sends one session's events at their scheduled times, and is its `SessionListener`."""

    def __init__(self, scheduler: PlaybackScheduler, start: Start, events: list[Event]) -> None:
        self.session = ClientSession(start, self, shift_seqs=False)
        self._scheduler, self._events = scheduler, events
        self._next_index = 0
        self._first_new_seq = self._existing_count = 0  # the server had the events before these
        self._last_game_time: float | None = None

    def send_due_events(self, due_time: float) -> None:
        """Send the events that are due at `due_time`, and schedule the next one."""
        scheduler = self._scheduler
        while self._next_index < len(self._events):
            event = self._events[self._next_index]
            game_time = getattr(event, "t", None)
            if game_time is not None and self._next_index >= self._existing_count:
                previous_time, self._last_game_time = self._last_game_time, game_time
                interval_s = 0.0 if previous_time is None else game_time - previous_time
                if (delay_s := interval_s / scheduler.speed) > 0:
                    scheduler.schedule_playback(self, due_time + delay_s)
                    return
            self._next_index += 1
            scheduler.state_machine.add_event(self.session, event)
        scheduler.state_machine.close_session(self.session)

    def handle_started(self, next_seq: int) -> None:
        self._first_new_seq = next_seq
        self._existing_count = sum(event.seq < next_seq for event in self._events)
        self._scheduler.acknowledged_count += self._existing_count
        self._scheduler.schedule_playback(self, time.monotonic())

    def handle_answer(self, answer: Prediction | Ack | Error) -> None:
        scheduler = self._scheduler
        scheduler.has_progressed = True
        scheduler.acknowledged_count += answer.seq is not None and answer.seq >= self._first_new_seq
        scheduler.result.predictions += isinstance(answer, Prediction)
        if isinstance(answer, Error):
            scheduler.record_rejection(answer, event_count=1)

    def handle_removal(self, error: Error | None) -> None:
        scheduler = self._scheduler
        new_event_count = len(self._events) - self._existing_count
        scheduler.loaded_event_count -= len(self._events)
        scheduler.result.already_there += self._existing_count
        scheduler.result.events += new_event_count
        if error:
            scheduler.record_rejection(error, event_count=new_event_count)
        self._events = []


class PlaybackScheduler:
    """Runs the sessions of one `play` call on one connection.

    Args:
        progress_timeout_s: `run` fails after waiting this long for the server with no progress.

    Attributes:
        loaded_event_count: The number of events in memory.
        acknowledged_count: The number of events that the server has answered or already had.
        has_progressed: Whether a session was loaded, scheduled or answered since `run` checked.
    """

    def __init__(
        self,
        sessions: Iterator[tuple[Start, list[Event]]],
        url: str,
        *,
        token: Token = None,
        tls: SSLContext | None = None,
        speed: float | None = None,
        progress_timeout_s: float = _PROGRESS_TIMEOUT_S,
    ) -> None:
        self.speed = speed or math.inf
        self.state_machine = ClientStateMachine(
            max_history=sys.maxsize, max_total_history=sys.maxsize, logger=_logger
        )
        self.result = Played()
        self.loaded_event_count = self.acknowledged_count = 0
        self.has_progressed = False
        self._sessions, self._progress_timeout_s = sessions, progress_timeout_s
        self._transport = Transport(url, token, tls, self.state_machine, self._handle_update)
        self._update_event = asyncio.Event()
        self._due_heap: list[tuple[float, int, _SessionPlayback]] = []
        self._tie_breaker = count()
        self._first_rejection: Error | None = None
        self._rejected_count = self._acknowledged_count_at_reconnect = 0

    def schedule_playback(self, playback: _SessionPlayback, due_time: float) -> None:
        """Call `playback.send_due_events` at `due_time`, on the monotonic clock."""
        self.has_progressed = True
        heapq.heappush(self._due_heap, (due_time, next(self._tie_breaker), playback))

    def record_rejection(self, error: Error, *, event_count: int) -> None:
        """Count rejected events, which `run` reports after it has sent the others."""
        self._first_rejection = self._first_rejection or error
        self._rejected_count += event_count

    async def run(self, on_progress: Callable[[int], None]) -> Played:
        """Send all sessions. `on_progress` receives `acknowledged_count` after each update."""
        start_time = last_progress_time = time.monotonic()
        self._transport.schedule_update()
        try:
            while True:
                await self._update_event.wait()
                self._update_event.clear()
                self._raise_fatal_error()
                self._reconnect_if_server_full()
                on_progress(self.acknowledged_count)
                if self.state_machine.welcome:
                    self._load_sessions()
                    if not self.state_machine.sessions:
                        break
                if self.has_progressed or not self._is_waiting_for_server():
                    self.has_progressed, last_progress_time = False, time.monotonic()
                elif time.monotonic() - last_progress_time > self._progress_timeout_s:
                    raise self._build_timeout_error()
        finally:
            await self._transport.close()
        if error := self._first_rejection:
            raise Refused(
                error.code,
                f"The server rejected {self._rejected_count:,} of the events and has the others. "
                f"The first error was in session {error.session!r}: {error.message}",
            )
        self.result.seconds = time.monotonic() - start_time
        return self.result

    def _handle_update(self, now: float) -> float:
        self._update_event.set()
        while self._due_heap and self._due_heap[0][0] <= now:
            due_time, _, playback = heapq.heappop(self._due_heap)
            playback.send_due_events(due_time)
        return self._due_heap[0][0] if self._due_heap else math.inf

    def _load_sessions(self) -> None:
        """Start sessions until a limit is reached or the source is exhausted."""
        while (
            len(self.state_machine.sessions) < _MAX_CONCURRENT_SESSIONS
            and self.loaded_event_count < _MAX_LOADED_EVENTS
            and (session := next(self._sessions, None))
        ):
            start, events = session
            self.result.sessions += 1
            self.loaded_event_count += len(events)
            self.has_progressed = True
            # A session that was resumed after an `end` needs another `start` at that point.
            resume_indices = (i for i, event in enumerate(events[:-1], 1) if type(event) is End)
            for first, stop in pairwise([0, *resume_indices, len(events)]):
                playback = _SessionPlayback(self, start, events[first:stop])
                self.state_machine.start_session(playback.session)
            self._transport.schedule_update()

    def _is_waiting_for_server(self) -> bool:
        sessions = self.state_machine.sessions
        return not sessions or any(
            session.pending_count or not session.has_started for session in sessions
        )

    def _raise_fatal_error(self) -> None:
        error, reason = self.state_machine.last_error, self.state_machine.disconnect_reason
        if error and error.code == "unauthorized":
            raise Refused(error.code, f"{error.message}: set GOALIE_TOKEN to the server's token")
        if reason and not self.state_machine.welcome:
            raise GoalieError(f"{reason}.")
        if error and error.code == "recording_failed":
            raise GoalieError("The server's recording failed, so events were lost. See its log.")

    def _reconnect_if_server_full(self) -> None:
        """Reconnect, since a server evicts sessions with no `end` sooner after a disconnect."""
        error = self.state_machine.last_error
        if (
            error
            and error.code == "too_many_sessions"
            and self.acknowledged_count > self._acknowledged_count_at_reconnect
            and self.state_machine.keepalive.state == "open"
        ):
            self._acknowledged_count_at_reconnect = self.acknowledged_count
            self.state_machine.last_error = None
            self._transport.reconnect("The server has reached its session limit")

    def _build_timeout_error(self) -> GoalieError:
        error = self.state_machine.last_error
        reason = self.state_machine.disconnect_reason or (error and error.message)
        return GoalieError(
            f"No progress for {self._progress_timeout_s:g} s: {reason or 'no reply'}. "
            "Run it again to resume from the last acknowledged event."
        )
