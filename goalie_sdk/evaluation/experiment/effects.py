"""The difference in a metric between two arms, with a 95% interval over players.

A metric is a ratio of sums over players. The difference is divided by its delta-method standard
error, and the critical values come from permuting the players' arms (Chung and Romano, 2013). So
without an effect, 5% of the results are clear, however unequal the players and the arms are.
"""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from goalie_sdk.metrics import Floats

_PERMUTATION_COUNT = 2000
_MAX_BLOCK_CELLS = 4_000_000  # permutations times players that are in memory at once
_MIN_PLAYERS_PER_ARM = 2
_DETECTABLE_MARGINS = (1.96 + 0.84) / 1.96  # an effect of this size is clear 80% of the time
_TOLERANCE = 1e-9


class Effect(Struct, frozen=True):
    """One metric in both arms. A field is None where the data does not define it.

    Attributes:
        value: `treatment` minus `control`.
        interval: The 95% interval of `value`; None with too few players.
        clear: Whether `interval` excludes 0.
        more_players_needed: If the result is not clear, the further players in both arms together
            that give an 80% chance of a clear result, provided that the true effect is `value`.
    """

    treatment: float | None = None
    control: float | None = None
    value: float | None = None
    interval: tuple[float, float] | None = None
    clear: bool = False
    more_players_needed: int | None = None


def estimate_effect(
    numerators: Floats,
    denominators: Floats,
    is_treated: NDArray[np.bool_],
    player_count: int,
    *,
    is_rate: bool = False,
) -> Effect:
    """Compare `sum(numerators) / sum(denominators)` between the arms.

    Args:
        numerators, denominators, is_treated: One item per compared player.
        player_count: The players in the experiment, including those who are not compared.
        is_rate: The metric is from 0 to 1, so the interval is clipped to [-1, 1].
    """
    has_data = denominators > 0
    y, x, is_treated = numerators[has_data], denominators[has_data], is_treated[has_data]
    treatment, control = (
        float(y[mask].sum() / x[mask].sum()) if mask.any() else None
        for mask in (is_treated, ~is_treated)
    )
    if treatment is None or control is None:
        return Effect(treatment, control)
    value = treatment - control
    if min(is_treated.sum(), (~is_treated).sum()) < _MIN_PLAYERS_PER_ARM:
        return Effect(treatment, control, value)

    moments = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=1)
    standard_error = float(_compare_arms(moments, is_treated[None])[1][0])
    low_quantile, high_quantile = _compute_critical_values(moments, is_treated)
    if not math.isfinite(high_quantile - low_quantile):
        return Effect(treatment, control, value)
    low, high = (
        _snap_to_zero(value - quantile * standard_error)
        for quantile in (high_quantile, low_quantile)
    )
    is_clear, more_players = low > 0 or high < 0, None
    if not is_clear and _snap_to_zero(value):
        margin = value - low if value > 0 else high - value  # it shrinks with the root of the count
        growth_factor = (_DETECTABLE_MARGINS * margin / value) ** 2
        more_players = math.ceil(player_count * (growth_factor - 1))
    interval = (max(low, -1.0), min(high, 1.0)) if is_rate else (low, high)
    return Effect(treatment, control, value, interval, is_clear, more_players)


def _snap_to_zero(value: float) -> float:
    """Remove rounding error, which would otherwise decide a tie with a critical value."""
    return value if abs(value) > _TOLERANCE else 0.0


def _compute_critical_values(moments: Floats, is_treated: NDArray[np.bool_]) -> tuple[float, float]:
    """Return the 2.5th and 97.5th percentiles of the t statistic over permutations of the arms."""
    rng, statistics = np.random.default_rng(0), []
    block_size = max(_MAX_BLOCK_CELLS // len(is_treated), 1)
    for start in range(0, _PERMUTATION_COUNT, block_size):
        row_count = min(block_size, _PERMUTATION_COUNT - start)
        assignments = rng.permuted(np.tile(is_treated, (row_count, 1)), axis=1)
        differences, standard_errors = _compare_arms(moments, assignments)
        with np.errstate(divide="ignore", invalid="ignore"):
            is_zero = np.abs(differences) <= _TOLERANCE
            statistics.append(np.where(is_zero, 0.0, differences / standard_errors))
    # Mid-p percentiles, because a rate over few players has few distinct values.
    values, counts = np.unique(np.concatenate(statistics).round(12), return_counts=True)
    low, high = np.interp([0.025, 0.975], (counts.cumsum() - counts / 2) / counts.sum(), values)
    return float(low), float(high)


def _compare_arms(moments: Floats, assignments: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Return the difference and its standard error for each row of `assignments`."""
    treatment_sums = assignments.astype(float) @ moments
    treatment, treatment_variance = _compute_ratio(treatment_sums)
    control, control_variance = _compute_ratio(moments.sum(0) - treatment_sums)
    return treatment - control, np.sqrt(treatment_variance + control_variance)


def _compute_ratio(sums: Floats) -> tuple[Floats, Floats]:
    """Return the ratio and its variance for each row of summed moments."""
    count, x, y, xx, xy, yy = sums.T
    ratio = y / x
    squared_residuals = np.maximum(yy - 2 * ratio * xy + ratio**2 * xx, 0)
    return ratio, squared_residuals / x**2 * count / (count - 1)
