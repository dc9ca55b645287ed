"""The resources of an embedded runtime in one process, and their repair after an interrupt."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec import structs

from goalie_sdk.errors import GoalieError, Refused
from goalie_sdk.events import Event, Prediction, Start
from goalie_sdk.locking import call_with_lock
from goalie_sdk.protocol import Error, Reply
from goalie_sdk.runtime.embedded_peer import EmbeddedPeer, SessionMessage
from goalie_sdk.runtime.engine import Engine
from goalie_sdk.runtime.live_session import LiveSession
from goalie_sdk.runtime.scheduler import BatchScheduler
from goalie_sdk.session import PredictionFuture, Session

CLOSED_REASON = "The runtime is closed."
_JOB_POLL_INTERVAL_S = 0.001


class _LockingScheduler(BatchScheduler):
    """Holds `lock` during a batch, so that another thread cannot fork in the middle of it."""

    def __init__(self, engine: Engine, lock: threading.RLock) -> None:
        super().__init__(engine)
        self._lock = lock

    def _run_batch(self) -> None:
        call_with_lock(self._lock, super()._run_batch)


class EmbeddedEngine:
    """An engine and its one peer. It does not reference its runtime, whose finalizer closes it.

    Attributes:
        lock: Callers hold it, except for `close`.
        scheduler: Runs the batches on the loop of the last asynchronous call, if any.
        closed_reason: Once it is set, calls raise a `GoalieError` with this message.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine, self.peer = engine, EmbeddedPeer(engine.registry)
        self._peers = (self.peer,)
        self._starts_to_resend: dict[str, Start] = {}  # kept if the repair is interrupted too
        self._unfinished_swap: Callable[[], None] | None = None
        self.lock = threading.RLock()
        self.scheduler: BatchScheduler | None = None
        self.closed_reason: str | None = None

    @property
    def has_pending_work(self) -> bool:
        """Whether a message has no reply yet, or a session is being rebuilt."""
        return bool(self.peer.callbacks or self.engine.is_rebuilding)

    @property
    def running_loop(self) -> asyncio.AbstractEventLoop | None:
        """The loop of `scheduler`, while it runs."""
        return self.scheduler.loop if self.scheduler and self.scheduler.loop.is_running() else None

    def prepare_call(self) -> None:
        """Raise if the engine is closed. Repair it if an earlier call was interrupted."""
        if self.closed_reason:
            raise GoalieError(self.closed_reason)
        if self.peer.interrupted_ids:
            self._repair_interrupted_sessions()
        if self._unfinished_swap:
            self._run_swap(self._unfinished_swap, self.process_pending)

    def swap_recognizer(self, swap: Callable[[], None], rebuild: Callable[[], object]) -> None:
        """Call `swap`, which sets the recognizer, and then `rebuild`, which processes batches.

        If either is interrupted, the next call repeats the swap and rebuilds every session.
        """
        self.prepare_call()
        self._run_swap(swap, rebuild)

    def _run_swap(self, swap: Callable[[], None], rebuild: Callable[[], object]) -> None:
        try:
            self._unfinished_swap = swap
            swap()
            rebuild()
        except GoalieError:
            self._unfinished_swap = None
            raise
        except BaseException:
            self.peer.interrupted_ids.add(None)
            raise
        self._unfinished_swap = None

    def send_blocking(self, message: SessionMessage, callback: Callable[[Reply], None]) -> None:
        """Process batches until `callback` has received the reply and no rebuild is left."""
        self.prepare_call()
        try:
            self._enqueue_message(message, callback)
            self.process_pending()
        except BaseException:
            self.peer.interrupted_ids.add(message.session)
            raise

    def send_event_blocking(self, event: Event | Error) -> Prediction | None:
        """Process `event`, and return its prediction."""
        if self.closed_reason or self.peer.interrupted_ids or self._unfinished_swap:
            self.prepare_call()
        replies: list[Reply] = []
        try:
            self._enqueue_message(event, replies.append)
            while not replies:
                self.engine.process_batch(self._peers)
        except BaseException:
            self.peer.interrupted_ids.add(event.session)
            raise
        if isinstance(result := self._convert_event_reply(replies[0]), Refused):
            raise result
        return result

    def send_async(
        self, message: SessionMessage, convert_reply: Callable[[Reply], Any]
    ) -> asyncio.Future[Any]:
        """Return a future of `convert_reply(reply)`. If that is a `Refused`, it is raised."""
        loop = asyncio.get_running_loop()
        future = loop.create_future()

        def resolve_future(reply: Reply) -> None:
            result = convert_reply(reply)
            if future.done() or loop.is_closed():
                return
            if isinstance(result, Refused):
                future.set_exception(result)
            else:
                future.set_result(result)

        self.prepare_call()
        try:
            self._enqueue_message(message, resolve_future)
            self.schedule_batch()
        except BaseException:
            self.peer.interrupted_ids.add(message.session)
            raise
        return future

    def send_event_async(self, event: Event | Error) -> PredictionFuture:
        """Add `event` to the next batch, and return a future of its prediction."""
        return self.send_async(event, self._convert_event_reply)

    def schedule_batch(self) -> BatchScheduler:
        """Schedule a batch on the running loop, which may differ from that of the last call."""
        if not (self.scheduler and self.scheduler.loop is asyncio.get_running_loop()):
            self.scheduler = _LockingScheduler(self.engine, self.lock)
        self.scheduler.schedule_batch(self.peer)
        return self.scheduler

    def process_pending(self) -> None:
        """Process batches on this thread, with no loop, until no input, rebuild or job is left."""
        self.stop_scheduler()
        engine = self.engine
        while self.peer.inbox or engine.is_rebuilding or engine.has_running_jobs:
            engine.process_batch(self._peers)
            if engine.has_running_jobs:
                time.sleep(_JOB_POLL_INTERVAL_S)

    def stop_scheduler(self) -> None:
        """Run no more batches on the loop, until the next `schedule_batch`."""
        if self.scheduler:
            self.scheduler.close()
            self.scheduler, self.engine.on_job_done = None, lambda: None

    def close(self) -> None:
        """Answer the pending messages and close the recording. Later calls do nothing."""
        with self.lock:
            if self.closed_reason:
                return
            try:
                if self.peer.interrupted_ids:
                    self.engine.recorder.close_files()
                elif self.scheduler:
                    self.process_pending()
            finally:
                self.closed_reason = CLOSED_REASON
                self.stop_scheduler()
                self.engine.close()

    def _enqueue_message(self, message: SessionMessage, callback: Callable[[Reply], None]) -> None:
        self.peer.inbox.append(message)
        self.peer.callbacks.setdefault(message.session, deque()).append(callback)

    def _convert_event_reply(self, reply: Reply) -> Prediction | Refused | None:
        if isinstance(reply, Prediction):
            return reply
        if not isinstance(reply, Error):
            return None
        if reply.retry and (session := self.engine.registry.sessions.get(reply.session or "")):
            session.window.awaits_resend = False  # there is no resend: the event becomes a gap
        return Refused(reply.code, reply.message)

    def _repair_interrupted_sessions(self) -> None:
        """Discard what an exception at an arbitrary instruction may have left half updated.

        Committed rows are the only state that is certain, so the recorder reopens its file and each
        affected session resumes from it. An unrecorded session keeps its recognizer state.
        """
        peer, registry, recorder = self.peer, self.engine.registry, self.engine.recorder
        self.stop_scheduler()
        peer.abort_pending()
        recorder.close_files()
        for session in list(registry.sessions.values()):
            session_id = session.start.session
            if session_id not in peer.interrupted_ids and not session.is_suspended:
                continue
            handle = peer.handles.get(session_id)
            is_recorded = session.history.memory_buffers is None and not recorder.failure
            if handle and not (is_recorded or session.is_suspended):
                _reset_session(session, handle)
                continue
            if handle:
                start = structs.replace(session.start, snapshot_seq=handle.snapshot_seq)
                self._starts_to_resend[session_id] = start
            registry.remove_session(session)
        peer.abort_pending()  # `remove_session` returns deferred messages to the inbox
        for start in self._starts_to_resend.values():
            self._enqueue_message(start, lambda reply: None)
        self._starts_to_resend.clear()
        peer.interrupted_ids.clear()


def _reset_session(session: LiveSession, handle: Session[Any]) -> None:
    """Make the session accept any later event, and report its state if the game's differs."""
    session.window.reset_to(session.window.first_pending_seq)
    session.window.awaits_resend = False
    session.intents.published_goal, session.intents.is_struggling = handle.intent, handle.struggling
