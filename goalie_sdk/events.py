"""Events and their replies. Each class is also its wire schema, so the types carry the limits."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

MAX_NAME_CHARS = 256
MAX_VALUE_CHARS = 1024
MAX_PROPS = 64
MAX_CANDIDATES = 4096
MAX_ARGS = 16
MAX_OBJECTS = 2000
MAX_FACTS = 20_000

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
Seq = Annotated[int, Meta(ge=0, lt=2**53)]
Seconds = Annotated[float, Meta(ge=-1e18, le=1e18)]  # the bounds also reject NaN
Goals = Annotated[tuple[Name, ...], Meta(max_length=MAX_CANDIDATES)]
PropValue = (
    Annotated[str, Meta(max_length=MAX_VALUE_CHARS)]
    | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
    | float
    | bool
    | None
)
Props = Annotated[dict[Name, PropValue], Meta(max_length=MAX_PROPS)]
Args = Annotated[tuple[Name, ...], Meta(max_length=MAX_ARGS)]
Facts = Annotated[tuple[Name, ...], Meta(max_length=MAX_FACTS)]
Arm = Literal["treatment", "control"]


class World(Struct, frozen=True, gc=False):
    """A session's planning problem, for recognizers that use a PDDL domain.

    Attributes:
        objects: Maps each object's name to its type.
        facts: The initial state. A fact is written like "at hero village".
        goals: Maps each candidate goal's name to the facts that it requires.
    """

    objects: Annotated[dict[Name, Name], Meta(max_length=MAX_OBJECTS)]
    facts: Facts
    goals: Annotated[dict[Name, Facts], Meta(min_length=1, max_length=MAX_CANDIDATES)]


class Message(Struct, frozen=True, gc=False, omit_defaults=True, tag_field="type", tag=str.lower):
    """The base class of wire messages. The `type` field is the lowercase class name."""


class Start(Message, frozen=True):
    """Opens or resumes a session.

    Attributes:
        player: The player's id; defaults to the session id.
        candidates: The initial candidate goals; None for all.
        distribution: Whether each prediction includes every goal's probability.
        record: False excludes the session from the recording.
        context: Props that hold for the whole session. An action's own value takes precedence.
        achieved: The goals that the player achieved before this session, in order.
        details: Whether each prediction includes `likely_goals` and `quit_risk`.
        arm: The experiment arm, if the game assigns it. Otherwise the holdout does.
        snapshot_seq: Requests a `Snapshot` once all events with a lower `seq` are applied.
        local: The game runs the model itself and ignores replies, so the holdout assigns no arm.
    """

    session: Name
    player: Name | None = None
    candidates: Goals | None = None
    distribution: bool = False
    record: bool = True
    world: World | None = None
    context: Props | None = None
    achieved: Goals | None = None
    details: bool = False
    arm: Arm | None = None
    snapshot_seq: Seq | None = None
    local: bool = False


class Action(Message, frozen=True):
    """A player action at game time `t`. `label` is the true goal; it is never a model input."""

    session: Name
    seq: Seq
    action: Name
    props: Props | None = None
    t: Seconds | None = None
    label: Name | None = None
    args: Args | None = None


class Achieved(Message, frozen=True):
    """An achieved goal. It labels the preceding actions and is an input for later predictions."""

    session: Name
    seq: Seq
    goal: Name
    t: Seconds | None = None


class Abandoned(Message, frozen=True):
    """The player gave up or failed `goal`. The preceding actions get no label."""

    session: Name
    seq: Seq
    goal: Name
    t: Seconds | None = None


class Candidates(Message, frozen=True):
    """Sets the candidate goals for subsequent actions; None for all."""

    session: Name
    seq: Seq
    goals: Goals | None
    t: ClassVar[None] = None


class End(Message, frozen=True):
    """Ends the session. `finished` means that the player completed the game and did not quit."""

    session: Name
    seq: Seq
    finished: bool = False
    t: ClassVar[None] = None


Event = Action | Achieved | Abandoned | Candidates | End


class Prediction(Message, frozen=True):
    """The reply to an action. `goal` is None if no candidate is among the model's goals.

    Attributes:
        distribution: With `Start.distribution`, every goal's probability.
        likely_goals: With `Start.details`, a short list that contains the true goal, best first.
        quit_risk: With `Start.details`, the probability that the session ends before another goal
            is achieved; None if the model has no such output.
    """

    session: str
    seq: int
    goal: str | None
    confidence: float
    distribution: dict[str, float] | None = None
    likely_goals: list[str] | None = None
    quit_risk: float | None = None


class Ack(Message, frozen=True):
    """The reply to an event that gets no prediction."""

    session: str
    seq: int


class Intent(Message, frozen=True):
    """The intent policy committed to `goal`, or released it, at event `seq`."""

    session: str
    seq: int
    state: Literal["committed", "released"]
    goal: str
    forced: bool = False


class Struggle(Message, frozen=True):
    """The player started or stopped struggling at event `seq`, according to `quit_risk`."""

    session: str
    seq: int
    state: Literal["started", "ended"]


class Snapshot(Message, frozen=True):
    """A session's intent and struggle state after event `seq`. It replaces the client's."""

    session: str
    seq: int
    intent: str | None = None
    forced: bool = False
    struggling: bool = False
