"""Restores recognizer state by stepping a session's past events again."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, repeat

from goalie_sdk.events import Candidates, Event, Start
from goalie_sdk.pipeline.pipeline import Pipeline, build_prior_events
from goalie_sdk.runtime.failures import report_failure
from goalie_sdk.runtime.intent_publisher import IntentPublisher
from goalie_sdk.runtime.live_session import LiveSession


class Rebuild:
    """A session's new state in `pipeline`, while it catches up with the session's history.

    Attributes:
        remaining_events: It reads the recording, so consume it only on the engine's thread.
        publisher: Follows the intent and the struggle state of the replayed events.
    """

    def __init__(self, pipeline: Pipeline, start: Start, history: Iterator[Event]) -> None:
        self.pipeline = pipeline
        self.pipeline_session = pipeline.allocate_session(start)
        self.remaining_events = chain(build_prior_events(start), history)
        self.publisher = IntentPublisher(start.session)

    def transfer_state(self, session: LiveSession) -> None:
        """Replace the recognizer state of `session`, once `remaining_events` is replayed."""
        if session.last_candidates:
            replay_history(self.pipeline, {self: [session.last_candidates]})
        session.move_to(self.pipeline, self.pipeline_session)


def replay_history(pipeline: Pipeline, slices: Mapping[Rebuild, Sequence[Event]]) -> None:
    """Step each rebuild through a slice of its events.

    If the recognizer raises for a slice, only its `candidates` events are applied. Other slices
    are not affected.
    """
    try:
        _step_slices(pipeline, slices)
    except Exception as error:
        for rebuild, events in slices.items():
            if len(slices) > 1:
                replay_history(pipeline, {rebuild: events})
            else:
                report_failure(error)
                candidates_events = [event for event in events if isinstance(event, Candidates)]
                _step_slices(pipeline, {rebuild: candidates_events})


def _step_slices(pipeline: Pipeline, slices: Mapping[Rebuild, Sequence[Event]]) -> None:
    rebuilds = [rebuild for rebuild, events in slices.items() for _ in events]
    events = list(chain.from_iterable(slices.values()))
    result = pipeline.step([rebuild.pipeline_session for rebuild in rebuilds], events)
    states = result.offered_intents, result.struggles or repeat(False)
    for rebuild, event, goal, is_struggling in zip(rebuilds, events, *states, strict=False):
        rebuild.publisher.publish_changes(goal, is_struggling, event.seq)
