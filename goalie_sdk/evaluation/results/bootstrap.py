"""95% bootstrap intervals. Players are resampled, because a player's sequences are correlated."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl

from goalie_sdk import metrics

type Interval = tuple[float, float]
MIN_PLAYERS = 3
_SAMPLE_COUNT = 1000
_MAX_GROUPS = 1000
_UNBOUNDED_METRICS = frozenset(
    {"standardized_convergence_point", "lead_actions", "switches_per_100", "top1_switches_per_100"}
)


def bootstrap_metrics(
    tables: Sequence[pl.DataFrame], penalty: float = 1, early: int = 1, lead: int | None = None
) -> list[metrics.Floats]:
    """Return each table's metrics in 1,000 bootstrap samples of players, as (metrics, samples).

    All tables get the same samples, so their differences are paired. More than
    1,000 players are randomly assigned to 1,000 groups, and the groups are resampled: a sum over
    independent players has the same variance either way, and the cost stays constant. With fewer
    than `MIN_PLAYERS` players, every value is NaN.

    Args:
        tables: Results of `metrics.summarize_sequences`, with a `player` column.
        lead: If given, `INTENT_METRICS` follow `METRICS`. Each is NaN unless it is defined for
            `MIN_PLAYERS` players: the intents of one player have the same precision in every
            sample, which would look like certainty.
    """
    ranks = pl.concat([table["player"] for table in tables]).rank("dense").to_numpy() - 1
    player_indices = np.split(ranks, np.cumsum([table.height for table in tables[:-1]], dtype=int))
    player_count = int(ranks.max(initial=0)) + 1
    if player_count < MIN_PLAYERS:
        metric_count = len(metrics.METRICS) + (len(metrics.INTENT_METRICS) if lead else 0)
        return [np.full((metric_count, _SAMPLE_COUNT), np.nan) for _ in tables]
    rng = np.random.default_rng(0)
    group_count = min(player_count, _MAX_GROUPS)
    player_groups = rng.permutation(player_count) % group_count
    weights = _sample_group_weights(rng, group_count)
    correction = _compute_t_correction(group_count)
    results = []
    for table, indices in zip(tables, player_indices, strict=True):
        terms = chain(
            metrics.iter_metric_terms(table, penalty, early),
            metrics.iter_intent_terms(table, lead) if lead else (),
        )
        sums = metrics.sum_terms_by_group(terms, player_groups[indices], group_count)
        intent_sums = sums[:, len(metrics.METRICS) :]
        intent_sums[:, np.count_nonzero(intent_sums[1], axis=1) < MIN_PLAYERS] = np.nan
        with np.errstate(invalid="ignore"):
            estimates = np.divide(*sums.sum(2, keepdims=True))
            # Not matmul: BLAS rounding depends on the number of threads.
            samples = np.divide(*np.einsum("smg,dg->smd", sums, weights))
        results.append(estimates + correction * (samples - estimates))
    return results


def _sample_group_weights(rng: np.random.Generator, group_count: int) -> metrics.Floats:
    """Return how often each group occurs in each sample, with shape (samples, groups)."""
    shape = (_SAMPLE_COUNT, group_count)
    row_offsets = group_count * np.arange(_SAMPLE_COUNT)[:, None]
    flat_indices = (rng.integers(group_count, size=shape) + row_offsets).ravel()
    return np.bincount(flat_indices, minlength=flat_indices.size).reshape(shape).astype(float)


def _compute_t_correction(sample_size: int) -> float:
    """Return the factor by which a bootstrap of `sample_size` units understates the interval.

    The series is the Cornish-Fisher expansion of the ratio of the 97.5th percentiles of
    Student's t and the normal distribution; `df` is the degrees of freedom.

    >>> [round(_compute_t_correction(size), 2) for size in (5, 20, 1000)]
    [1.58, 1.1, 1.0]
    """
    df = sample_size - 1
    t_over_z = 1 + 1.2104 / df + 1.4401 / df**2 + 1.3040 / df**3 + 0.8110 / df**4
    return t_over_z * math.sqrt(sample_size / df)


def compute_intervals(
    samples: metrics.Floats, names: Sequence[str] = metrics.METRICS
) -> dict[str, Interval | None]:
    """Return the central 95% of each metric's samples; None if at least half of them are NaN."""
    intervals: dict[str, Interval | None] = dict.fromkeys(names)
    for name, values in zip(names, samples, strict=True):
        defined = np.sort(values[~np.isnan(values)])
        if 2 * len(defined) > len(values):
            tail_count = len(defined) // 40
            intervals[name] = float(defined[tail_count]), float(defined[-1 - tail_count])
    return intervals


def compute_clipped_intervals(
    samples: metrics.Floats, names: Sequence[str] = metrics.METRICS
) -> dict[str, Interval | None]:
    """Apply `compute_intervals` to samples that are clipped to each metric's valid range."""
    maxima = [[np.inf if name in _UNBOUNDED_METRICS else 1] for name in names]
    return compute_intervals(samples.clip(0, maxima), names)
