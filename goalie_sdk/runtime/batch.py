"""The events of one engine iteration, and the replies and records that they produce."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import astuple

from goalie_sdk.events import Ack, Candidates, End, Event, Prediction
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.pipeline.replies import StepResult
from goalie_sdk.protocol import Error, Reply
from goalie_sdk.recording.records import RecordBatch, extend_at
from goalie_sdk.runtime.live_session import LiveSession
from goalie_sdk.runtime.peer import Peer

type EventReply = Prediction | Ack | Error


class EventResults(Struct, frozen=True, gc=False):
    """An executor's results, with one item per event. See `StepResult` and `RecordBatch`.

    The last three fields may be empty instead.
    """

    replies: Sequence[EventReply]
    goals: Sequence[str | None]
    confidences: Sequence[float | None]
    intents: Sequence[str | None]
    offered_intents: Sequence[str | None]
    models: Sequence[str | None]
    quit_risks: Sequence[float | None] = ()
    struggles: Sequence[bool | None] = ()
    likely_goals: Sequence[Sequence[str] | None] = ()

    @classmethod
    def from_step(cls, pipeline: Pipeline, result: StepResult) -> Self:
        """Return the results of the events that `pipeline` stepped."""
        models = [pipeline.recognizer.id] * len(result.replies)
        return cls(
            result.replies, result.goals, result.confidences, result.intents,
            result.offered_intents, models,
            result.quit_risks, result.struggles, result.likely_goals,
        )  # fmt: skip

    @classmethod
    def from_replies(cls, replies: Sequence[EventReply]) -> Self:
        """Return the results of events that no model stepped."""
        nulls = [None] * len(replies)
        return cls(replies, nulls, nulls, nulls, nulls, nulls)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join `parts`, in order."""
        columns: list[list[Any]] = [[] for _ in cls.__struct_fields__]
        for part in parts:
            offset = len(columns[0])
            for column, items in zip(columns, astuple(part), strict=True):
                extend_at(column, offset, items)
        for column in filter(None, columns):
            column.extend([None] * (len(columns[0]) - len(column)))
        return cls(*columns)

    def select_rows(self, rows: Sequence[int]) -> Self:
        """Return the results at the indices `rows`."""
        return type(self)(*(column and [column[row] for row in rows] for column in astuple(self)))


NO_RESULTS = EventResults.from_replies(())


class Batch:
    """The work of one `Engine.process_batch` call.

    Attributes:
        start_time: The `time.monotonic()` at which the batch was created.
        events, sessions: The admitted events, and the session of each.
        records: The events and outputs to commit before any reply is sent.
        applied_count: The number of events that `apply_results` applied.
        ended_sessions: The sessions whose `end` event `apply_results` applied.
    """

    __slots__ = (
        "_direct_replies", "_error_counts", "applied_count", "ended_sessions", "events",
        "records", "sessions", "start_time",
    )  # fmt: skip

    def __init__(self, start_time: float, error_counts: Counter[str]) -> None:
        """Each error reply is counted in `error_counts`, by code."""
        self.start_time, self._error_counts = start_time, error_counts
        self.events: list[Event] = []
        self.sessions: list[LiveSession] = []
        self.records = RecordBatch()
        self.applied_count = 0
        self.ended_sessions: list[LiveSession] = []
        # Keyed by the index of the event whose reply they precede.
        self._direct_replies: dict[int, list[tuple[Peer, Reply]]] = {}

    def add_event(self, session: LiveSession, event: Event) -> None:
        """Add an event for the executor. Its reply goes to `session.peer`."""
        self.events.append(event)
        self.sessions.append(session)

    def add_reply(self, peer: Peer, reply: Reply) -> None:
        """Queue a reply that needs no inference, after the replies to the events added so far."""
        self._direct_replies.setdefault(len(self.events), []).append((peer, reply))
        if isinstance(reply, Error):
            self._error_counts[reply.code] += 1

    def take_events(self) -> dict[LiveSession, list[Event]]:
        """Remove the events and return them by session, to be answered in a later batch."""
        events_by_session = defaultdict(list)
        for session, event in zip(self.sessions, self.events, strict=True):
            events_by_session[session].append(event)
        self.events, self.sessions = [], []
        self.apply_results(NO_RESULTS)  # delivers the direct replies, whose indices no longer apply
        return events_by_session

    def apply_results(self, results: EventResults) -> None:
        """Move all replies to their outboxes, record the applied events and advance their sessions.

        Args:
            results: One row for each of `events`.
        """
        now, direct_replies, events = self.start_time, self._direct_replies, self.events
        replies, model_goals, has_errors = results.replies, results.offered_intents, False
        struggles = results.struggles
        reply: Any
        for index, session in enumerate(self.sessions):
            if index in direct_replies:
                self._deliver_direct_replies(index)
            if type(reply := replies[index]) is Prediction:
                if session.converts_predictions:
                    reply = session.convert_prediction(reply)
            elif isinstance(reply, Error):
                session.peer.outbox.append(reply)
                self._error_counts[reply.code] += 1
                session.window.require_resend()
                has_errors = True
                continue
            else:
                self._apply_acknowledged_event(session, events[index])
            session.peer.outbox.append(reply)
            window, publisher = session.window, session.intents
            window.first_pending_seq, session.last_active_time = window.next_seq, now
            is_struggling = struggles[index] is True if struggles else False
            if (
                model_goals[index] != publisher.published_goal
                or is_struggling is not publisher.is_struggling
                or publisher.snapshot_seq is not None
            ):
                updates = publisher.publish_changes(model_goals[index], is_struggling, reply.seq)
                session.peer.outbox.extend(updates)
        while direct_replies:
            self._deliver_direct_replies(min(direct_replies))
        if has_errors:
            rows = [row for row, reply in enumerate(replies) if not isinstance(reply, Error)]
            events, results = [events[row] for row in rows], results.select_rows(rows)
        self.records.extend_events(
            events, results.goals, results.confidences, results.intents, results.models,
            results.quit_risks, results.struggles, results.likely_goals,
        )  # fmt: skip
        self.applied_count += len(events)

    def _deliver_direct_replies(self, index: int) -> None:
        for peer, reply in self._direct_replies.pop(index):
            peer.outbox.append(reply)

    def _apply_acknowledged_event(self, session: LiveSession, event: Event) -> None:
        """Update `session` for an event that gets no prediction."""
        if session.intents.forced_goal:
            session.intents.expire_forced_goal(event)
        if isinstance(event, Candidates):
            session.last_candidates = event
        elif isinstance(event, End):
            self.ended_sessions.append(session)
