"""The intent and struggle policies: smoothing and hysteresis that stabilize predictions.

`pipeline` applies them.
"""

from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from goalie_sdk.errors import GoalieError

_Fraction = Annotated[float, Meta(ge=0, le=1)]


class Policy(Struct, frozen=True):
    """The thresholds for committing to a goal and releasing it.

    Attributes:
        enter: The leading goal is committed when its support is at least this.
        leave: The committed goal is released when its support is below this.
        smoothing: The weight of the previous support in the moving average; 0 disables smoothing.
        hold_actions: The minimum number of actions between a commit and its release.
        hold_s: The minimum game time between a commit and its release, if both events have `t`.
        enter_by_goal: The thresholds that replace `enter` for some goals, by the model's name.
    """

    enter: _Fraction = 0.85
    leave: _Fraction = 0.4
    smoothing: Annotated[float, Meta(ge=0, lt=1)] = 0.5
    hold_actions: Annotated[int, Meta(ge=0)] = 2
    hold_s: Annotated[float, Meta(ge=0)] = 0.0
    enter_by_goal: dict[str, _Fraction] = {}

    def __post_init__(self) -> None:
        _validate_hysteresis(min([self.enter, *self.enter_by_goal.values()]), self.leave)

    def get_enter(self, goal: str) -> float:
        """Return the support at which `goal` is committed."""
        return self.enter_by_goal.get(goal, self.enter)


class StrugglePolicy(Struct, frozen=True):
    """The thresholds that turn `quit_risk` into the `started` and `ended` states of a struggle.

    The support is a moving average that starts at 0. Each action sets it to
    `smoothing * support + (1 - smoothing) * quit_risk`. An `achieved` event resets it to 0 and
    ends the struggle, as does the end of the session.

    Attributes:
        enter: A struggle starts when the support is at least this.
        leave: A struggle ends when the support is below this.
        smoothing: The weight of the previous support in the moving average; 0 disables smoothing.
    """

    enter: _Fraction = 0.8
    leave: _Fraction = 0.5
    smoothing: Annotated[float, Meta(ge=0, lt=1)] = 0.7

    def __post_init__(self) -> None:
        _validate_hysteresis(self.enter, self.leave)


def _validate_hysteresis(enter: float, leave: float) -> None:
    if leave > enter:
        raise ValueError(f"leave ({leave}) must not be above enter ({enter})")


type PolicySource = Policy | Mapping[str, object]

_UNCONSTRAINED_POLICY = Policy(enter=1.0, leave=0.0)  # no single override can conflict with it


class PolicyOverrides:
    """The fields that replace those of each recognizer's `policy`: all of them for a `Policy`.

    An override of `enter` applies to every goal. A lower one also lowers `leave` by the same
    amount, but not below its default, so that a tuned policy keeps its hysteresis:

    >>> tuned = Policy(enter=0.9, leave=0.8, enter_by_goal={"cave": 0.95})
    >>> policy = PolicyOverrides({"enter": "0.7"}).apply_to(tuned)
    >>> policy.get_enter("cave"), round(policy.leave, 2)
    (0.7, 0.6)
    """

    def __init__(self, source: PolicySource | None = None) -> None:
        """Raise `GoalieError` if `source` has an unknown field or an invalid value."""
        if isinstance(source, Policy):
            source = msgspec.structs.asdict(source)
        elif source is not None and not isinstance(source, Mapping):
            raise GoalieError(
                f"policy must be a Policy or a mapping of its fields, got {type(source).__name__}."
            )
        self._fields = dict(source or {})
        for name in self._fields:
            if name not in Policy.__struct_fields__:
                field_names = ", ".join(Policy.__struct_fields__)
                raise GoalieError(
                    f"The intent policy is not valid: `{name}` is not one of {field_names}."
                )
        self.apply_to(_UNCONSTRAINED_POLICY)

    def apply_to(self, policy: Policy) -> Policy:
        """Return `policy` with the overrides, or raise `GoalieError` if the result is invalid."""
        if not self._fields:
            return policy
        try:
            # `enc_hook` converts NumPy scalars; `strict=False` parses the CLI's strings.
            overrides = msgspec.to_builtins(self._fields, enc_hook=float)
            unconstrained = msgspec.structs.asdict(_UNCONSTRAINED_POLICY)
            parsed = msgspec.convert(unconstrained | overrides, Policy, strict=False)
            fields = {name: getattr(parsed, name) for name in overrides}
            return msgspec.structs.replace(policy, **self._adjust_fields(policy, parsed) | fields)
        except (msgspec.ValidationError, TypeError, ValueError) as error:
            raise GoalieError(f"The intent policy is not valid: {error}.") from error

    def _adjust_fields(self, policy: Policy, overrides: Policy) -> dict[str, object]:
        """Return new values for the fields of `policy` that depend on an overridden field."""
        if "enter" not in self._fields:
            thresholds = policy.enter_by_goal.items()
            return {"enter_by_goal": {goal: max(p, overrides.leave) for goal, p in thresholds}}
        leave = policy.leave
        if overrides.enter < policy.enter:
            leave = max(leave - (policy.enter - overrides.enter), min(leave, Policy().leave))
        return {"enter_by_goal": {}, "leave": leave}
