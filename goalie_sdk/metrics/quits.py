"""The metrics of `quit_risk` and `struggle`, from counts that can be merged across partitions.

A *quit action* is one after which the session ends unfinished, before another goal is achieved.
The functions that count take a table with the Boolean column `quit`, which is null where that is
unknown.

>>> actions = pl.DataFrame({"quit_risk": [0.1, 0.4, 0.4, 0.8], "quit": [False, True, False, True]})
>>> compute_quit_risk_scores(count_quit_risks(actions)).auc
0.875
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
from msgspec import Struct

from goalie_sdk.metrics.calibration import compute_calibration_bins, compute_calibration_error
from goalie_sdk.metrics.sequences import Floats, divide

_RISK_DECIMALS = 6  # bounds the rows of `count_quit_risks`, whatever the number of actions
_RISK_SCHEMA = pl.Schema({"risk": pl.Float64(), "actions": pl.Int64(), "quits": pl.Int64()})


class QuitRiskScores(Struct, frozen=True):
    """The discrimination and calibration of `quit_risk`.

    Attributes:
        auc: The probability that a quit action has a higher risk than another action, with ties
            counted as half. None unless there are actions of both kinds.
        expected_calibration_error: As for confidence, over ten bins of risk.
        base_rate: The fraction of quit actions.
        actions: The number of actions that have a risk and a known outcome.
    """

    auc: float | None
    expected_calibration_error: float | None
    base_rate: float
    actions: int


class StruggleScores(Struct, frozen=True):
    """The scores of the struggle state after each action. A ratio with denominator 0 is None.

    Attributes:
        precision: Of the actions during a struggle, the fraction that are quit actions.
        recall: Of the quit actions, the fraction during a struggle.
        coverage: The fraction of actions during a struggle.
    """

    precision: float | None
    recall: float | None
    coverage: float


def count_quit_risks(actions: pl.DataFrame) -> pl.DataFrame:
    """Count the `actions` and `quits` at each `risk`. A risk outside [0, 1] is excluded."""
    if "quit_risk" not in actions:
        return _RISK_SCHEMA.to_frame()
    risk = pl.col("quit_risk").cast(pl.Float64)
    rows = actions.filter(risk.is_between(0, 1) & pl.col("quit").is_not_null())
    counts = rows.select(risk=risk.round(_RISK_DECIMALS), actions=1, quits="quit")
    return merge_quit_risk_counts([counts.cast(_RISK_SCHEMA)])


def merge_quit_risk_counts(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Add the results of `count_quit_risks`. The rows are sorted by risk."""
    return pl.concat(parts).group_by("risk").sum().sort("risk")


def compute_quit_risk_scores(counts: pl.DataFrame) -> QuitRiskScores | None:
    """Compute the scores from the result of `count_quit_risks`; None if it is empty."""
    if counts.is_empty():
        return None
    risks, actions, quits = counts.cast(pl.Float64).to_numpy().T
    non_quits = actions - quits
    lower_non_quits = non_quits.cumsum() - non_quits / 2
    bins = compute_calibration_bins(risks, quits, actions)
    return QuitRiskScores(
        auc=divide((quits * lower_non_quits).sum(), quits.sum() * non_quits.sum()),
        expected_calibration_error=compute_calibration_error(bins),
        base_rate=float(quits.sum() / actions.sum()),
        actions=int(actions.sum()),
    )


def count_struggles(actions: pl.DataFrame) -> Floats:
    """Count the actions, the quit actions, those during a struggle, and those that are both."""
    if "struggle" not in actions:
        return np.zeros(4)
    is_quit, is_struggling = actions["quit", "struggle"].drop_nulls()
    both_count = (is_quit & is_struggling).sum()
    return np.array([len(is_quit), is_quit.sum(), is_struggling.sum(), both_count], np.float64)


def compute_struggle_scores(counts: Floats) -> StruggleScores | None:
    """Compute the scores from the result of `count_struggles`; None if it has no actions."""
    action_count, quit_count, struggle_count, both_count = counts.tolist()
    if not action_count:
        return None
    return StruggleScores(
        precision=divide(both_count, struggle_count),
        recall=divide(both_count, quit_count),
        coverage=struggle_count / action_count,
    )
