"""The executor for a `slow` recognizer, which must block neither the loop nor other sessions.

Each session has its own pipeline and at most one task, during which it is suspended. A task is a
generator that runs on the engine's thread, and yields each job that it submits to a worker. After a
model swap, a session is rebuilt by the task of its next event.
"""

import time
from collections import deque
from collections.abc import Callable, Collection, Generator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from itertools import islice
from typing import Any

from goalie_sdk.events import Event
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.runtime.batch import NO_RESULTS, Batch, EventResults
from goalie_sdk.runtime.executors.base import StepObserver
from goalie_sdk.runtime.executors.history_replay import Rebuild, replay_history
from goalie_sdk.runtime.failures import build_event_errors
from goalie_sdk.runtime.live_session import LiveSession

_THREADS_PER_POOL = 4
_REBUILD_THREADS = 2  # fewer, because they compete with live events for the GIL
_SLICE_DURATION_S = 0.02
_MAX_SLICE_EVENTS = 256

type _Task[Result] = Generator[Future[Any], None, Result]


class ThreadedExecutor:
    """An `Executor` that runs the recognizer on thread pools.

    Args:
        on_session_opened: Called in `execute_batch` when the task of `open_session` has finished,
            with the exception that it raised, if any.
        on_job_done: Called on the worker thread when a job has finished.
    """

    is_rebuilding = False

    def __init__(
        self,
        recorder: Recorder,
        *,
        on_step: StepObserver,
        on_session_opened: Callable[[LiveSession, BaseException | None, Batch], None],
        on_job_done: Callable[[], object],
    ) -> None:
        self._recorder, self._on_step = recorder, on_step
        self._on_session_opened, self._on_job_done = on_session_opened, on_job_done
        self.pipeline: Pipeline | None = None  # a template: it holds no session
        # Live events never queue behind an opening session, and neither queues behind a rebuild.
        self._step_pool = ThreadPoolExecutor(_THREADS_PER_POOL, "goalie-worker")
        self._open_pool = ThreadPoolExecutor(_THREADS_PER_POOL, "goalie-opener")
        self._rebuild_pool = ThreadPoolExecutor(_REBUILD_THREADS, "goalie-rebuilder")
        self._tasks: dict[LiveSession, tuple[_Task[EventResults], list[Event]]] = {}
        self._ready_sessions: deque[LiveSession] = deque()  # whose task can continue
        self._is_cancelled = False

    @property
    def has_running_jobs(self) -> bool:
        return bool(self._tasks)

    def set_pipeline(self, pipeline: Pipeline, sessions: Collection[LiveSession]) -> None:
        self.pipeline = pipeline

    def open_session(self, session: LiveSession) -> bool:
        self._create_task(session, self._restore_session(session), [])
        return False

    def close_session(self, session: LiveSession) -> None:
        if not self._tasks.pop(session, None):  # otherwise a worker may be using the state
            session.release_state()

    def execute_batch(self, batch: Batch) -> EventResults:
        for session, events in batch.take_events().items():
            self._create_task(session, self._step_events(session, events), events)
        sessions = [self._ready_sessions.popleft() for _ in range(len(self._ready_sessions))]
        return EventResults.concatenate(
            [self._advance_task(session, batch) for session in sessions if session in self._tasks]
        )

    def advance_rebuilds(self) -> Sequence[LiveSession]:
        return ()

    def cancel_rebuilds(self) -> None:
        self._is_cancelled = True
        self._rebuild_pool.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        self._on_job_done = lambda: None
        for pool in (self._step_pool, self._open_pool, self._rebuild_pool):
            pool.shutdown(wait=False, cancel_futures=True)

    def _create_task(
        self, session: LiveSession, task: _Task[EventResults], events: list[Event]
    ) -> None:
        session.suspend_processing()
        self._tasks[session] = task, events
        self._ready_sessions.append(session)

    def _advance_task(self, session: LiveSession, batch: Batch) -> EventResults:
        """Run the task up to its next job. If it has finished, add its events to `batch`."""
        task, events = self._tasks[session]
        error: Exception | None = None
        try:
            job = next(task)
        except StopIteration as stop:
            results: EventResults = stop.value
        except Exception as task_error:
            error = task_error
        else:
            job.add_done_callback(lambda _: self._handle_job_done(session))
            return NO_RESULTS
        del self._tasks[session]
        session.resume_processing(discard_messages=isinstance(error, CancelledError))
        if not events:
            self._on_session_opened(session, error, batch)
            return NO_RESULTS
        for event in events:
            batch.add_event(session, event)
        return EventResults.from_replies(build_event_errors(events, error)) if error else results

    def _handle_job_done(self, session: LiveSession) -> None:
        self._ready_sessions.append(session)
        self._on_job_done()

    def _restore_session(self, session: LiveSession) -> _Task[EventResults]:
        rebuild = yield from self._rebuild_state(session)
        session.intents.restore_replayed(rebuild.publisher)
        return NO_RESULTS

    def _step_events(self, session: LiveSession, events: list[Event]) -> _Task[EventResults]:
        assert self.pipeline
        if session.pipeline is None or (
            session.pipeline.recognizer is not self.pipeline.recognizer
            and session.can_move_to(self.pipeline)
        ):
            yield from self._rebuild_state(session)
        pipeline, pipeline_session = session.pipeline, session.pipeline_session
        assert pipeline
        assert pipeline_session
        job = self._step_pool.submit(pipeline.step, [pipeline_session] * len(events), events)
        yield job
        self._on_step(events, pipeline, result := job.result())
        return EventResults.from_step(pipeline, result)

    def _rebuild_state(self, session: LiveSession) -> _Task[Rebuild]:
        """Replay the history in short jobs, so that rebuilds take turns and can be cancelled."""
        assert self.pipeline
        pool = self._rebuild_pool if session.window.first_pending_seq else self._open_pool
        if self._is_cancelled and pool is self._rebuild_pool:
            raise CancelledError
        pipeline = Pipeline(self.pipeline.recognizer, self.pipeline.policy)
        history = self._recorder.iter_events(session.history)
        yield (open_job := pool.submit(Rebuild, pipeline, session.start, history))
        rebuild, has_replayed = open_job.result(), False
        events = deque(islice(rebuild.remaining_events, _MAX_SLICE_EVENTS))
        while events:
            if self._is_cancelled or (has_replayed and not session.has_connected_peer):
                raise CancelledError
            yield (replay_job := pool.submit(_replay_slice, rebuild, events))
            replay_job.result()
            events.extend(islice(rebuild.remaining_events, _MAX_SLICE_EVENTS - len(events)))
            has_replayed = True
        rebuild.transfer_state(session)
        return rebuild


def _replay_slice(rebuild: Rebuild, events: deque[Event]) -> None:
    """Replay and remove the first of `events`, for about `_SLICE_DURATION_S`."""
    deadline = time.monotonic() + _SLICE_DURATION_S
    while events:
        replay_history(rebuild.pipeline, {rebuild: [events.popleft()]})
        if time.monotonic() > deadline:
            break
