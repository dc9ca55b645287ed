"""Rebuilds sessions' state from their history, one slice between each two live batches.

A resumed session is suspended until its rebuild is complete. After a model swap, the old model
keeps answering a session until the new one has caught up with it.
"""

from collections import OrderedDict
from itertools import islice

from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.runtime.executors.history_replay import Rebuild, replay_history
from goalie_sdk.runtime.failures import report_failure
from goalie_sdk.runtime.live_session import LiveSession
from goalie_sdk.runtime.sequence_window import MAX_EVENTS_PER_BATCH

_SESSIONS_PER_SLICE = 32
_EVENTS_PER_SLICE = MAX_EVENTS_PER_BATCH + 2  # per session: more than it can add, so it catches up


class RebuildQueue:
    """Moves sessions into one pipeline.

    Attributes:
        rebuilds: The queued sessions in order, each with its progress, or None if not begun.
    """

    def __init__(self, pipeline: Pipeline, recorder: Recorder) -> None:
        self._pipeline, self._recorder = pipeline, recorder
        self.rebuilds: OrderedDict[LiveSession, Rebuild | None] = OrderedDict()

    def add_session(self, session: LiveSession) -> None:
        """Queue `session`: at the front if it is suspended, since its messages are waiting."""
        self.rebuilds[session] = None
        self.rebuilds.move_to_end(session, last=not session.is_suspended)

    def discard_session(self, session: LiveSession) -> None:
        """Cancel the rebuild of `session`, if it is queued."""
        if rebuild := self.rebuilds.pop(session, None):
            self._pipeline.close_session(rebuild.pipeline_session)

    def replay_slice(self) -> list[LiveSession]:
        """Advance the first rebuilds, and return the sessions to remove.

        Those are the ones that the recognizer failed to open, or that no client waits for.
        """
        active: dict[LiveSession, Rebuild] = {}
        removed_sessions = []
        for session, rebuild in list(islice(self.rebuilds.items(), _SESSIONS_PER_SLICE)):
            try:
                active[session] = self.rebuilds[session] = rebuild or self._begin_rebuild(session)
            except Exception as error:
                report_failure(error)
                removed_sessions.append(session)
        slices = {
            rebuild: list(islice(rebuild.remaining_events, _EVENTS_PER_SLICE))
            for rebuild in active.values()
        }
        replay_history(self._pipeline, slices)
        for session, rebuild in active.items():
            if len(slices[rebuild]) < _EVENTS_PER_SLICE:
                self._finish_rebuild(session, rebuild)
            elif session.is_suspended and not session.has_connected_peer:
                session.resume_processing(discard_messages=True)
                removed_sessions.append(session)
        return removed_sessions

    def cancel_rebuilds(self) -> list[LiveSession]:
        """Empty the queue, and return the sessions to remove: those with no other state."""
        suspended_sessions = [session for session in self.rebuilds if session.is_suspended]
        for session in suspended_sessions:
            session.resume_processing(discard_messages=True)
        for session in list(self.rebuilds):
            self.discard_session(session)
        return suspended_sessions

    def _begin_rebuild(self, session: LiveSession) -> Rebuild:
        return Rebuild(self._pipeline, session.start, self._recorder.iter_events(session.history))

    def _finish_rebuild(self, session: LiveSession, rebuild: Rebuild) -> None:
        del self.rebuilds[session]
        rebuild.transfer_state(session)
        if session.is_suspended:
            session.intents.restore_replayed(rebuild.publisher)
            session.peer.outbox.extend(session.intents.restate_updates(session.window.next_seq))
            session.resume_processing()
