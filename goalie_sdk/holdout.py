"""Assigns players to the arms of an experiment, identically on every server."""

import hashlib
from numbers import Real

from goalie_sdk.errors import GoalieError
from goalie_sdk.events import MAX_NAME_CHARS, Arm

_DEFAULT_EXPERIMENT = "default"


class Holdout:
    """The `holdout=` and `experiment=` arguments of `Server`, `Runtime` and `SyncRuntime`.

    >>> holdout = Holdout(0.5, "hints")
    >>> [holdout.assign_arm(player) for player in ("ann", "bob")]
    ['control', 'treatment']

    Attributes:
        fraction: The fraction of players in the control arm. With None, only the game assigns arms.
        experiment: The name that is hashed with each player's id and recorded with each arm.
    """

    def __init__(self, fraction: float | None = None, experiment: str | None = None) -> None:
        """Raise `GoalieError` if an argument is invalid."""
        if not (fraction is None or (isinstance(fraction, Real) and 0 <= fraction <= 1)):
            raise GoalieError(f"holdout must be a fraction from 0 to 1, got {fraction!r}.")
        if experiment is None:
            experiment = None if fraction is None else _DEFAULT_EXPERIMENT
        elif not (
            isinstance(experiment, str)
            and 0 < len(experiment) <= MAX_NAME_CHARS
            and experiment.isprintable()
        ):
            raise GoalieError(
                f"experiment must have 1 to {MAX_NAME_CHARS} printable characters, "
                f"got {experiment!r}."
            )
        self.fraction, self.experiment = None if fraction is None else float(fraction), experiment

    def assign_arm(self, player: str) -> Arm | None:
        """Return the arm of `player`, the id that the game sent; None if `fraction` is None."""
        if self.fraction is None:
            return None
        digest = hashlib.sha256(f"{self.experiment}\0{player}".encode()).digest()
        return "control" if int.from_bytes(digest[:4]) < self.fraction * 2**32 else "treatment"
