"""What the engine passes to the recorder, and the row view of what is stored."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from goalie_sdk.events import (
    Abandoned,
    Achieved,
    Action,
    Arm,
    Candidates,
    End,
    Event,
    Message,
    Start,
    World,
)

START_SEQ = -1

StoredProps = dict[str, str | int | float | bool | None] | None
RecordKind = Literal[
    "start", "action", "ignored", "achieved", "abandoned", "candidates", "end", "gap", "forced"
]


class Record(msgspec.Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """An event and its prediction. Format 1 stores an array of the fields up to `world`.

    Attributes:
        seq: -1 for `start`; the last missing event for `gap`; the latest event for `forced`.
        name: The action, the achieved, abandoned or forced goal, or the reason for a gap.
        props: An action's props, or the context of a `start`.
        model: The id of the model that made the prediction.
        intent: The model's committed goal after this action.
        goals: The candidates, for `start` and `candidates`.
        missing: The number of events in a gap.
        world, achieved, details, arm, experiment, holdout: See `RecordedStart`.
        quit_risk, struggle, likely_goals: See `RecordBatch`.
    """

    kind: RecordKind
    seq: int
    t: float | None = None
    name: str | None = None
    props: StoredProps = None
    prediction: str | None = None
    confidence: float | None = None
    model: str | None = None
    intent: str | None = None
    label: str | None = None
    args: tuple[str, ...] | None = None
    goals: tuple[str, ...] | None = None
    missing: int = 0
    world: World | None = None
    achieved: tuple[str, ...] | None = None
    details: bool = False
    arm: Arm | None = None
    experiment: str | None = None
    holdout: float | None = None
    finished: bool = False
    quit_risk: float | None = None
    struggle: bool | None = None
    likely_goals: tuple[str, ...] | None = None

    def to_start(self, session: str) -> RecordedStart:
        """Return the event of a `start` record."""
        return RecordedStart(
            session, candidates=self.goals, world=self.world, context=self.props,
            achieved=self.achieved, details=self.details,
            arm=self.arm, experiment=self.experiment, holdout=self.holdout,
        )  # fmt: skip

    def to_event(self, session: str) -> Event | None:
        """Return the stored event, or None for a `start`, `gap` or `forced` record."""
        match self.kind:
            case "action" | "ignored":
                name = self.name or ""
                return Action(session, self.seq, name, self.props, self.t, self.label, self.args)
            case "achieved":
                return Achieved(session, self.seq, self.name or "", self.t)
            case "abandoned":
                return Abandoned(session, self.seq, self.name or "", self.t)
            case "candidates":
                return Candidates(session, self.seq, self.goals)
            case "end":
                return End(session, self.seq, finished=self.finished)
        return None


class Chunk(NamedTuple):
    """Consecutive records of one session. `written` is the Unix time of the last one's commit."""

    session: str
    player: str
    written: float
    records: list[Record]


class RecordedStart(Start, frozen=True, tag="start"):
    """A session's first `start`, without the player, and its assignment in an experiment.

    Attributes:
        arm: The arm that the game set or that the server assigned.
        holdout: The configured fraction of control players, if the server assigned `arm`.
    """

    experiment: str | None = None
    holdout: float | None = None


class Gap(Message, frozen=True):
    """The `missing` events up to and including `seq` are not recorded."""

    session: str
    seq: int
    reason: str
    missing: int


class Forced(Message, frozen=True):
    """An operator forced the intent `goal` after event `seq`. None releases the intent."""

    session: str
    seq: int
    goal: str | None


type RecordedEvent = RecordedStart | Event | Gap | Forced


class RecordBatch(msgspec.Struct):
    """The events of one commit, as the game sent them. Each list has one item per event.

    The outputs of an event that is not an action are ignored.

    Attributes:
        confidences: None for an action without a prediction.
        intents: The model's committed goal after the action.
        models: The id of the model that stepped the event. An action with a model and no
            confidence is recorded as `ignored`.
        quit_risks, struggles, likely_goals: These lists may be shorter than `events`; the missing
            items are None. `struggles` has the state after the action.
    """

    events: list[RecordedEvent] = []
    predictions: list[str | None] = []
    confidences: list[float | None] = []
    intents: list[str | None] = []
    models: list[str | None] = []
    quit_risks: list[float | None] = []
    struggles: list[bool | None] = []
    likely_goals: list[Sequence[str] | None] = []

    def append_event(
        self,
        event: RecordedEvent,
        prediction: str | None = None,
        confidence: float | None = None,
        intent: str | None = None,
        model: str | None = None,
    ) -> None:
        """Append one event and its outputs."""
        self.events.append(event)
        self.predictions.append(prediction)
        self.confidences.append(confidence)
        self.intents.append(intent)
        self.models.append(model)

    def extend_events(
        self,
        events: Sequence[RecordedEvent],
        predictions: Sequence[str | None],
        confidences: Sequence[float | None],
        intents: Sequence[str | None],
        models: Sequence[str | None],
        quit_risks: Sequence[float | None] = (),
        struggles: Sequence[bool | None] = (),
        likely_goals: Sequence[Sequence[str] | None] = (),
    ) -> None:
        """Append `events` and their outputs. The last three may be empty."""
        if quit_risks or struggles or likely_goals:
            extend_at(self.quit_risks, len(self.events), quit_risks)
            extend_at(self.struggles, len(self.events), struggles)
            extend_at(self.likely_goals, len(self.events), likely_goals)
        self.events += events
        self.predictions += predictions
        self.confidences += confidences
        self.intents += intents
        self.models += models


def extend_at(items: list[Any], index: int, new_items: Sequence[Any]) -> None:
    """Append `new_items`, if there are any, after padding `items` with None up to `index`."""
    if new_items:
        items += [None] * (index - len(items))
        items += new_items


def build_record(event: RecordedEvent) -> Record:
    """Return the record of `event`, without a model's outputs."""
    match event:
        case Action():
            fields = (event.seq, event.t, event.action, event.props)
            return Record("action", *fields, label=event.label, args=event.args)
        case Achieved():
            return Record("achieved", event.seq, event.t, event.goal)
        case Abandoned():
            return Record("abandoned", event.seq, event.t, event.goal)
        case RecordedStart():
            return Record(
                "start", START_SEQ, goals=event.candidates, world=event.world, props=event.context,
                achieved=event.achieved, details=event.details,
                arm=event.arm, experiment=event.experiment, holdout=event.holdout,
            )  # fmt: skip
        case End():
            return Record("end", event.seq, finished=event.finished)
        case Candidates():
            return Record("candidates", event.seq, goals=event.goals)
        case Gap():
            return Record("gap", event.seq, name=event.reason, missing=event.missing)
        case Forced():
            return Record("forced", event.seq, name=event.goal)
