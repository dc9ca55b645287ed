"""One iteration of live play: admit, execute, commit, reply. It needs no event loop."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence

from goalie_sdk.encoding import UnseenCounter
from goalie_sdk.errors import GoalieError, Refused
from goalie_sdk.events import Event
from goalie_sdk.holdout import Holdout
from goalie_sdk.intents import PolicyOverrides
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.pipeline.replies import StepResult
from goalie_sdk.recognizers.base import Recognizer
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.recording.records import Forced, RecordBatch
from goalie_sdk.runtime.admission import admit_messages
from goalie_sdk.runtime.batch import Batch
from goalie_sdk.runtime.executors.base import StepObserver
from goalie_sdk.runtime.executors.inline import InlineExecutor
from goalie_sdk.runtime.executors.threaded import ThreadedExecutor
from goalie_sdk.runtime.limits import Limits
from goalie_sdk.runtime.peer import MAX_DEFERRED_MESSAGES, Peer
from goalie_sdk.runtime.registry import SessionRegistry
from goalie_sdk.runtime.sequence_window import MAX_EVENTS_PER_BATCH

_TARGET_BATCH_MESSAGES = 2048  # divided equally among the peers that have input
_MAX_PEER_QUOTA = 256


class Engine:
    """Serves the sessions of any number of peers. With no recognizer, it only records them.

    Attributes:
        event_count: The number of events applied.
        batch_count: The number of batches that held an event.
        error_counts: The number of error replies, by code.
        unseen_counts: By column, the names in live events that the current recognizer was not
            trained on. Replayed history is not counted.
        observer: If set, it is called after each step of live events.
        on_job_done: Called on a worker thread when `process_batch` has results to collect.
    """

    def __init__(
        self,
        recorder: Recorder,
        limits: Limits,
        *,
        policy_overrides: PolicyOverrides | None = None,
        holdout: Holdout | None = None,
        use_threads: bool = True,
    ) -> None:
        """With `use_threads=False`, a `slow` recognizer also runs on the calling thread."""
        self.recorder, self._limits, self._use_threads = recorder, limits, use_threads
        self._policy_overrides = policy_overrides or PolicyOverrides()
        self._is_closed = False
        executor = InlineExecutor(recorder, self._observe_step)
        self.registry = SessionRegistry(recorder, limits, executor, holdout or Holdout())
        self.event_count = self.batch_count = 0
        self.error_counts: Counter[str] = Counter()
        self.unseen_counts: defaultdict[str, UnseenCounter] = defaultdict(UnseenCounter)
        self.observer: StepObserver | None = None
        self.on_job_done: Callable[[], object] = lambda: None

    @property
    def recognizer(self) -> Recognizer | None:
        """The recognizer of new sessions."""
        pipeline = self.registry.executor.pipeline
        return pipeline.recognizer if pipeline else None

    @property
    def is_rebuilding(self) -> bool:
        """Whether `process_batch` has history to replay, even if no message arrives."""
        return self.registry.executor.is_rebuilding

    @property
    def has_running_jobs(self) -> bool:
        """Whether worker threads hold work whose results have not been collected."""
        return self.registry.executor.has_running_jobs

    def set_recognizer(self, recognizer: Recognizer) -> None:
        """Serve with `recognizer`. Each open session moves to it once its history is replayed."""
        registry, previous = self.registry, self.recognizer
        if self._use_threads and previous and recognizer.slow != previous.slow:
            raise GoalieError(
                f"Swapping a recognizer with slow={previous.slow} for one with "
                f"slow={recognizer.slow} needs a restart."
            )
        pipeline = Pipeline(recognizer, self._policy_overrides.apply_to(recognizer.policy))
        if self._use_threads and recognizer.slow and previous is None:
            registry.executor = ThreadedExecutor(
                self.recorder,
                on_step=self._observe_step,
                on_session_opened=registry.confirm_start,
                on_job_done=lambda: self.on_job_done(),
            )
        registry.executor.set_pipeline(pipeline, registry.sessions.values())
        self.recorder.goal_renames |= recognizer.rules.renames.get("goal", {})
        self.unseen_counts.clear()

    def process_batch(self, peers: Collection[Peer]) -> list[Peer]:
        """Process up to an equal quota of each peer's messages. Return the peers that have more."""
        batch = Batch(time.monotonic(), self.error_counts)
        try:
            return self._run_stages(peers, batch)
        except BaseException:  # KeyboardInterrupt in an embedded call, or a bug
            for session in batch.sessions:
                session.window.reset_to(session.window.first_pending_seq)
            for peer in peers:
                peer.abort_pending()
            raise

    def _run_stages(self, peers: Collection[Peer], batch: Batch) -> list[Peer]:
        registry = self.registry
        equal_quota = _TARGET_BATCH_MESSAGES // (len(peers) or 1)
        quota = max(MAX_EVENTS_PER_BATCH, min(_MAX_PEER_QUOTA, equal_quota))
        admit_messages(registry, peers, quota, batch)

        batch.apply_results(registry.executor.execute_batch(batch))
        self.event_count += batch.applied_count
        self.batch_count += bool(batch.events)
        if batch.records.events:
            self.recorder.write_batch(batch.records)

        for session in batch.ended_sessions:
            registry.remove_session(session)
        for session in registry.executor.advance_rebuilds():
            registry.remove_session(session)
        if registry.woken_peers:
            peers = {*peers, *registry.woken_peers}
            registry.woken_peers.clear()
        return [
            peer for peer in peers if peer.flush() and peer.deferred_count < MAX_DEFERRED_MESSAGES
        ]

    def _observe_step(
        self, events: Sequence[Event], pipeline: Pipeline | None, result: StepResult | None
    ) -> None:
        if result and result.unseen_names and pipeline and pipeline.recognizer is self.recognizer:
            for column, name in result.unseen_names:
                self.unseen_counts[column].add_name(name)
        if self.observer:
            self.observer(events, pipeline, result)

    def force_intent(self, session_id: str, goal: str | None) -> None:
        """Commit a session to `goal`, as docs/protocol.md describes. None releases its intent."""
        if (session := self.registry.sessions.get(session_id)) is None:
            raise Refused("unknown_session", "The session is not open")
        if session.start.arm == "control":
            raise Refused("forbidden", "The session is in the control arm, which gets no intent")
        if session.is_suspended and session.pipeline is None:
            raise Refused("unavailable", "The session is still being opened")
        if goal and (state := session.pipeline_session) and goal in state.goal_indices:
            goal = state.offered_names[state.goal_indices[goal]]
        self.registry.forced_ids.add(session_id)
        last_seq = session.window.first_pending_seq - 1
        if intent := session.intents.force_goal(goal, last_seq):
            records = RecordBatch()
            records.append_event(Forced(session_id, last_seq, goal))
            self.recorder.write_batch(records)
            session.peer.outbox.append(intent)
            session.peer.flush()

    def evict_idle_sessions(self) -> None:
        """Remove the sessions past `idle_session_s`, or `abandoned_session_s` if disconnected."""
        now, limits = time.monotonic(), self._limits
        for session in list(self.registry.sessions.values()):
            peer = session.peer
            timeout_s = (
                limits.abandoned_session_s if peer.is_disconnected else limits.idle_session_s
            )
            is_idle = now - session.last_active_time > timeout_s
            if is_idle and not (peer.inbox or session.is_suspended):
                self.registry.remove_session(session)
        self.registry.player_quotas.evict_quotas(now)

    def cancel_rebuilds(self) -> None:
        """Replay no more history, before a shutdown. Clients resend the messages that waited."""
        self.registry.executor.cancel_rebuilds()

    def close(self) -> None:
        """Stop the executor and close the recording. Later calls do nothing."""
        if not self._is_closed:
            self._is_closed = True
            self.registry.executor.close()
            self.recorder.close()
