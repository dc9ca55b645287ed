"""The executor that steps all sessions of a batch together, on the engine's thread."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

from goalie_sdk.events import Ack, Event
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.runtime.batch import NO_RESULTS, Batch, EventResults
from goalie_sdk.runtime.executors.base import StepObserver
from goalie_sdk.runtime.executors.rebuild_queue import RebuildQueue
from goalie_sdk.runtime.failures import build_event_errors
from goalie_sdk.runtime.live_session import LiveSession


class InlineExecutor:
    """An `Executor` whose sessions share one pipeline. With none, it acknowledges every event."""

    has_running_jobs = False

    def __init__(self, recorder: Recorder, on_step: StepObserver) -> None:
        self._recorder, self._on_step = recorder, on_step
        self.pipeline: Pipeline | None = None
        self._queue: RebuildQueue | None = None
        self._may_mix_pipelines = False  # true after a swap with open sessions
        self._is_cancelled = False

    @property
    def is_rebuilding(self) -> bool:
        return bool(self._queue and self._queue.rebuilds)

    def set_pipeline(self, pipeline: Pipeline, sessions: Collection[LiveSession]) -> None:
        self.pipeline, self._may_mix_pipelines = pipeline, bool(sessions)
        self._queue = RebuildQueue(pipeline, self._recorder)
        for session in sessions:
            if session.can_move_to(pipeline):
                self._queue.add_session(session)

    def open_session(self, session: LiveSession) -> bool:
        if self._queue and (session.window.next_seq or session.start.achieved):
            session.suspend_processing()
            self._queue.add_session(session)
        elif self.pipeline:
            session.move_to(self.pipeline, self.pipeline.open_session(session.start))
        return True

    def close_session(self, session: LiveSession) -> None:
        if self._queue:
            self._queue.discard_session(session)
        session.release_state()

    def execute_batch(self, batch: Batch) -> EventResults:
        return self._step_sessions(batch.sessions, batch.events) if batch.events else NO_RESULTS

    def advance_rebuilds(self) -> Sequence[LiveSession]:
        if not (self._queue and self._queue.rebuilds):
            return ()
        return self._queue.cancel_rebuilds() if self._is_cancelled else self._queue.replay_slice()

    def cancel_rebuilds(self) -> None:
        self._is_cancelled = True

    def close(self) -> None:
        pass

    def _step_sessions(self, sessions: list[LiveSession], events: list[Event]) -> EventResults:
        """Step the events in one call per pipeline. If that raises, retry each session alone."""
        if self._may_mix_pipelines and len({session.pipeline for session in sessions}) > 1:
            return self._step_groups(sessions, events, [session.pipeline for session in sessions])
        if (pipeline := sessions[0].pipeline) is None:
            self._on_step(events, None, None)
            return EventResults.from_replies([Ack(event.session, event.seq) for event in events])
        pipeline_sessions: list[Any] = [session.pipeline_session for session in sessions]
        try:
            result = pipeline.step(pipeline_sessions, events)
        except Exception as error:
            if len(set(sessions)) == 1:
                return EventResults.from_replies(build_event_errors(events, error))
        else:
            self._on_step(events, pipeline, result)
            return EventResults.from_step(pipeline, result)
        return self._step_groups(sessions, events, sessions)

    def _step_groups(
        self, sessions: list[LiveSession], events: list[Event], group_keys: Sequence[object]
    ) -> EventResults:
        """Step the events with equal `group_keys` together, and merge the results in order."""
        indices_by_key = defaultdict(list)
        for index, key in enumerate(group_keys):
            indices_by_key[key].append(index)
        groups = indices_by_key.values()
        results = EventResults.concatenate(
            [
                self._step_sessions([sessions[i] for i in indices], [events[i] for i in indices])
                for indices in groups
            ]
        )
        event_indices = list(chain.from_iterable(groups))
        return results.select_rows(sorted(range(len(events)), key=event_indices.__getitem__))
