"""The code path from events to replies: recognize, mask candidates, select, update intents.

Replay calls `Pipeline.step_batch` with a table's columns. Serving and embedding call
`Pipeline.step`, which converts events to a batch and its output to replies. Neither does I/O or
reads a clock.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goalie_sdk.encoding import ABSENT, UnseenNames
from goalie_sdk.events import Abandoned, Achieved, Action, Candidates, End, Event, Start
from goalie_sdk.intents import Policy
from goalie_sdk.pipeline.batch import (
    ABANDONED,
    ACHIEVED,
    ACTION,
    CANDIDATES,
    END,
    IGNORED,
    NO_GOAL,
    BatchOutput,
    CandidateMask,
    Columns,
    EventBatch,
)
from goalie_sdk.pipeline.intent_tracker import IntentTracker
from goalie_sdk.pipeline.pipeline_session import GoalTable, PipelineSession
from goalie_sdk.pipeline.replies import StepResult, build_step_result
from goalie_sdk.pipeline.selection import CandidateMasks, select_top_goals
from goalie_sdk.pipeline.state_store import StateStore
from goalie_sdk.pipeline.struggle_tracker import StruggleTracker
from goalie_sdk.recognizers.base import IndexRecognizer, Recognizer

_UNPREDICTED_KINDS = {
    Action: IGNORED, Achieved: ACHIEVED, Abandoned: ABANDONED, Candidates: CANDIDATES, End: END,
}  # fmt: skip


def build_prior_events(start: Start) -> list[Event]:
    """Return the events that precede a session's own: one for each of `start.achieved`."""
    return [Achieved(start.session, -1, goal) for goal in start.achieved or ()]


class Pipeline:
    """Runs one recognizer for many sessions, and owns their state."""

    def __init__(self, recognizer: Recognizer, policy: Policy | None = None) -> None:
        self.recognizer, self.policy = recognizer, policy or recognizer.policy
        self._state_store, self._intent_tracker = StateStore(recognizer), IntentTracker(self.policy)
        self._candidates = CandidateMasks(zero_means_impossible=recognizer.zero_means_impossible)
        self._sessions: dict[int, PipelineSession] = {}  # by slot
        self._encoder = recognizer.encoder if isinstance(recognizer, IndexRecognizer) else None
        self._input_kinds = bytes([ACTION, ACHIEVED] + [ABANDONED] * bool(self._encoder))
        self._has_quit_risk, struggle_policy = recognizer.has_quit_risk, recognizer.struggle_policy
        self._struggle_tracker = StruggleTracker(struggle_policy) if struggle_policy else None
        self._has_contexts = False  # true once any session has had one
        self._reports_unseen_names = (
            type(recognizer).find_unseen_names is not Recognizer.find_unseen_names
        )
        self._ignored_actions = recognizer.rules.get_ignored_actions()
        self._goal_table, self._max_goal_count, self._capacity = GoalTable(()), 1, 0

    def open_session(self, start: Start) -> PipelineSession:
        """Return a new session, to pass to `step` and finally to `close_session`."""
        session = self.allocate_session(start)
        if events := build_prior_events(start):
            try:
                self.step([session] * len(events), events)
            except BaseException:
                self.close_session(session)
                raise
        return session

    def allocate_session(self, start: Start) -> PipelineSession:
        """Like `open_session`, but the caller steps `build_prior_events(start)`."""
        goals = self.recognizer.get_session_goals(start)
        if goals is not self._goal_table.goals:
            self._goal_table = GoalTable(goals)
        session = PipelineSession(start, self._state_store.allocate_slot(start), self._goal_table)
        self._register_session(session)
        self._candidates.set_mask(
            session.slot, self.build_candidate_mask(session, start.candidates)
        )
        if "goal" in self.recognizer.rules.renames:
            session.update_offered_names(start.candidates, self.recognizer.rules)
        self._has_contexts |= bool(start.context)
        return session

    def fork_session(self, session: PipelineSession) -> PipelineSession:
        """Return a new session with the recognizer state and the candidates of `session`.

        It has no intent and no struggle.
        """
        fork = copy(session)
        fork.slot = self._state_store.copy_slot(session.slot)
        self._register_session(fork)
        self._candidates.set_mask(fork.slot, self._candidates.get_mask(session.slot))
        return fork

    def _register_session(self, session: PipelineSession) -> None:
        """Grow the slot-indexed arrays for `session`, and reset its intent and struggle."""
        slot, capacity = session.slot, self._state_store.capacity
        if capacity > self._capacity or len(session.goals) > self._max_goal_count:
            self._capacity = capacity
            self._max_goal_count = max(self._max_goal_count, len(session.goals))
            self._candidates.grow_to(capacity, self._max_goal_count)
            self._intent_tracker.grow_to(capacity)
        self._sessions[slot], self._intent_tracker.goal_names[slot] = session, session.goals
        self._intent_tracker.reset_slot(slot)
        if self._struggle_tracker:
            self._struggle_tracker.grow_to(capacity)
            self._struggle_tracker.reset_slot(slot)

    def close_session(self, session: PipelineSession) -> None:
        """Release the session's slot for reuse, unless the session is not open in this pipeline."""
        if self._sessions.get(session.slot) is session:
            del self._sessions[session.slot]
            self._state_store.release_slot(session.slot)

    def get_intent(self, session: PipelineSession) -> str | None:
        """Return the session's committed goal, or None."""
        return session.goal_names[self._intent_tracker.committed_goals[session.slot]]

    def is_struggling(self, session: PipelineSession) -> bool:
        """Return the session's struggle state; False if the recognizer has no struggle policy."""
        return bool(self._struggle_tracker and self._struggle_tracker.is_struggling[session.slot])

    def build_candidate_mask(
        self, session: PipelineSession, goals: Sequence[str] | None
    ) -> CandidateMask | None:
        """Return a value for `EventBatch.candidate_masks`."""
        if goals is None:
            return None
        names = set(map(self.recognizer.rules.rename_goal, goals))
        return CandidateMask.from_names(names, session.goal_indices, self._max_goal_count)

    def find_goal_index(self, session: PipelineSession, goal: str) -> int:
        """Return a value for `EventBatch.abandoned_goals`."""
        return session.goal_indices.get(self.recognizer.rules.rename_goal(goal), NO_GOAL)

    def step_batch(self, batch: EventBatch) -> BatchOutput:
        """Apply the events of `batch`. If the recognizer raises, no session changes."""
        scores, quit_risks, struggles = self._step_recognizer(batch), None, None
        if self._has_quit_risk:
            scores, quit_risks = scores[:, :-1], scores[:, -1]
            if self._struggle_tracker:
                struggles = self._struggle_tracker.update_struggles(batch, quit_risks)
        scores = self._candidates.restrict_scores(batch, scores)
        goals, confidences = select_top_goals(batch, scores, self._sessions)
        intents = self._intent_tracker.update_intents(batch, goals, confidences)
        return BatchOutput(scores, goals, confidences, intents, quit_risks, struggles)

    def _step_recognizer(self, batch: EventBatch) -> NDArray[np.float32]:
        """Return each row's scores and any quit risk; zeros where the recognizer reads no input."""
        step_sessions = self._state_store.step_sessions
        column_count = self._max_goal_count + self._has_quit_risk
        if not batch.kinds.tobytes().strip(self._input_kinds):  # it reads every row
            return step_sessions(batch.slots, batch.inputs, column_count)
        rows = np.flatnonzero(batch.kinds <= max(self._input_kinds))
        scores = np.zeros((len(batch.slots), column_count), np.float32)
        inputs = [column.take(rows, 0) for column in batch.inputs]
        scores[rows] = step_sessions(batch.slots[rows], inputs, column_count)
        return scores

    def find_unseen_names(self, batch: EventBatch, events: Sequence[Any]) -> UnseenNames:
        """Return the names that the recognizer does not know. `events` has one item per row."""
        if self._encoder:
            return self._encoder.find_unseen_names(events, batch.inputs[0])
        if not self._reports_unseen_names:
            return []
        (rows,) = (batch.kinds <= ACHIEVED).nonzero()
        if not len(rows):
            return []
        state = self._state_store.read_state(batch.slots[rows])
        return list(self.recognizer.find_unseen_names([events[i] for i in rows.tolist()], state))

    def step(self, sessions: Sequence[PipelineSession], events: Sequence[Event]) -> StepResult:
        """Apply `events[i]` to `sessions[i]`, as `step_batch` does."""
        if self._has_contexts:
            events = list(map(PipelineSession.merge_context, sessions, events, strict=True))
        ignored_actions = self._ignored_actions
        ack_rows = [
            row
            for row, event in enumerate(events)
            if type(event) is not Action or event.action in ignored_actions
        ]
        batch = self._encode_batch(sessions, events, ack_rows)
        unseen_names = self.find_unseen_names(batch, events)
        output = self.step_batch(batch)
        return build_step_result(self.recognizer, sessions, events, ack_rows, output, unseen_names)

    def _encode_batch(
        self, sessions: Sequence[PipelineSession], events: Sequence[Event], ack_rows: list[int]
    ) -> EventBatch:
        """Convert events to arrays. `ack_rows` are the events that get no prediction."""
        slots = np.fromiter([session.slot for session in sessions], np.intp, len(sessions))
        times = np.fromiter([event.t for event in events], np.float64, len(events))
        kinds = np.zeros(len(events), np.int8)  # 0 is `ACTION`
        masks, abandoned_goals = {}, {}
        inputs: Columns
        if self._encoder:
            indices = self._encoder.encode_events(events)
            inputs = [indices, times[:, None], self._encoder.encode_values(events)]
        else:
            inputs = [np.fromiter(events, object)]
        for row in ack_rows:
            event = events[row]
            kinds[row] = _UNPREDICTED_KINDS[type(event)]
            if isinstance(event, Candidates):
                masks[row] = self.build_candidate_mask(sessions[row], event.goals)
            elif isinstance(event, Abandoned):
                abandoned_goals[row] = self.find_goal_index(sessions[row], event.goal)
            elif isinstance(event, Action) and self._encoder:
                inputs[0][row] = ABSENT  # an ignored action's names do not count as unseen
        return EventBatch(slots, kinds, times, inputs, masks, abandoned_goals)
