"""The views of `auto`: subsets of the features, each with the regularization that suits it."""

from typing import NamedTuple


class View(NamedTuple):
    """The inputs and hyperparameters of a network.

    Attributes:
        blocks: The blocks of `recurrence` that it reads, besides "goals" and "counts".
        group_lasso: The penalty on the root mean square of each input's weights.
        lasso: The penalty on the absolute value of each input weight.
        input_dropout, hidden_dropout: The dropout rates.
        is_deep: Whether it has a second, residual layer.
        is_centered: Whether each input's mean is subtracted. This speeds up fitting.
        width_factor, step_factor: Multiply the number of units and of training steps.
        amplified_blocks: Blocks whose values are doubled, because small differences matter in them.
        length_exponent: A row is sampled with weight (the length of its sequence) ** -this.
        predicts_goals: Whether its classes are the goals. If not, they are the two quit targets.
    """

    blocks: tuple[str, ...]
    group_lasso: float = 0.0
    lasso: float = 0.05
    input_dropout: float = 0.05
    hidden_dropout: float = 0.2
    is_deep: bool = False
    is_centered: bool = False
    width_factor: float = 1.0
    step_factor: float = 1.0
    learning_rate: float = 5e-3
    amplified_blocks: tuple[str, ...] = ()
    length_exponent: float = 0.5
    predicts_goals: bool = True


GOAL_VIEWS = (
    # Situation: the present, of which few features matter.
    View(("current", "recent", "values"), group_lasso=0.3),
    # Sequence: what the player has done since the last goal.
    View(("recent", "visited", "frequency", "changes", "displacement"), input_dropout=0.1),
    # Session: what the player has done in the whole session.
    View(("seen", "age", "values", "drift"), input_dropout=0.0),
    # Order: rules of precedence, which take many sequences to learn.
    View(
        ("current", "seen", "age", "values"),
        lasso=0.01,
        input_dropout=0.0,
        hidden_dropout=0.05,
        is_deep=True,
        is_centered=True,
        width_factor=2,
        step_factor=1.5,
        learning_rate=1e-2,
        amplified_blocks=("age",),
        length_exponent=0.25,
    ),
)
MOTION_VIEW = View(
    ("current", "values", "changes"),
    group_lasso=0.05,
    lasso=0.03,
    is_deep=True,
    is_centered=True,
    width_factor=2,
    amplified_blocks=("values", "changes"),
    length_exponent=0.7,
)
"""Interactions of numeric props, such as a position with a velocity."""

QUIT_VIEW = View(
    ("current", "habit", "seen", "values", "changes", "drift"),
    group_lasso=0.3,
    is_centered=True,
    width_factor=0.5,
    step_factor=0.4,
    amplified_blocks=("counts", "values", "changes", "drift"),
    length_exponent=0.7,
    predicts_goals=False,
)
