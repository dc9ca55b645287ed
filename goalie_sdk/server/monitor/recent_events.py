"""The latest events and the latest prediction of a session that the monitor displays."""

from collections import deque
from typing import NamedTuple

import numpy as np

from goalie_sdk.events import Abandoned, Achieved, Action, Event, Prediction
from goalie_sdk.pipeline.batch import NO_GOAL
from goalie_sdk.pipeline.likely_goals import select_likely_goals
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.pipeline.replies import StepResult
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.recording.records import START_SEQ, Record
from goalie_sdk.runtime.live_session import LiveSession

_MAX_EVENTS = 5
_MAX_LOADED_RECORDS = 50  # some are `candidates` events or gaps, which are not displayed

type DisplayedEvent = Action | Achieved | Abandoned


class LatestPrediction(NamedTuple):
    """The model's outputs for an action, whether or not the game asked for them."""

    probabilities: dict[str, float]
    likely_goals: list[str]
    quit_risk: float | None


class RecentEvents:
    """Follows one session. `events` has its latest ones, oldest first."""

    def __init__(self) -> None:
        self.events: deque[DisplayedEvent] = deque(maxlen=_MAX_EVENTS)
        self._last_step: tuple[Pipeline, StepResult, int] | None = None
        self._last_record: Record | None = None
        self._is_loaded = self._is_prediction_observed = False

    def add_event(
        self, event: Event, pipeline: Pipeline | None, result: StepResult | None, index: int
    ) -> None:
        """Add a live event, whose outputs are at `index` in `result`."""
        if isinstance(event, Action | Achieved | Abandoned):
            self.events.append(event)
        if pipeline and result and isinstance(result.replies[index], Prediction):
            self._last_step, self._is_prediction_observed = (pipeline, result, index), True
        elif not isinstance(event, Action):
            self._last_step, self._is_prediction_observed = None, True

    def load_history(self, session: LiveSession, recorder: Recorder) -> None:
        """On the first call, read the events from before the monitor followed `session`."""
        is_loaded, self._is_loaded = self._is_loaded, True
        end_seq = self.events[0].seq if self.events else session.window.first_pending_seq
        if is_loaded or not end_seq or len(self.events) == _MAX_EVENTS:
            return
        after_seq = max(end_seq - _MAX_LOADED_RECORDS, START_SEQ)
        earlier_events = []
        for record in recorder.iter_records(session.history, after_seq):
            event = record.to_event(session.start.session)
            if record.seq < end_seq and isinstance(event, Action | Achieved | Abandoned):
                earlier_events.append(event)
            if record.kind != "ignored":
                self._last_record = record
        self.events = deque([*earlier_events, *self.events], _MAX_EVENTS)

    def build_prediction(self, session: LiveSession) -> LatestPrediction | None:
        """Return None unless the session's last event has a prediction from its current model.

        A prediction from before the monitor followed the session has only what was recorded.
        """
        if not (session.pipeline and session.pipeline_session):
            return None
        if not self._is_prediction_observed:
            record, model_id = self._last_record, session.pipeline.recognizer.id
            if not (record and record.prediction and record.model == model_id):
                return None
            likely_goals = list(record.likely_goals or ())
            probabilities = {record.prediction: record.confidence or 0}
            return LatestPrediction(probabilities, likely_goals, record.quit_risk)
        if not self._last_step or self._last_step[0] is not session.pipeline:
            return None
        pipeline, result, index = self._last_step
        goals, scores = session.pipeline_session.goals, result.scores[index]
        top_goal = session.pipeline_session.goal_indices.get(result.goals[index] or "", NO_GOAL)
        likely_indices, _ = select_likely_goals(
            scores[None], np.array([top_goal]), pipeline.recognizer.likely_goals_threshold
        )
        return LatestPrediction(
            dict(zip(goals, scores.tolist(), strict=False)),
            [goals[goal] for goal in likely_indices.tolist()],
            result.quit_risks[index] if result.quit_risks else None,
        )
