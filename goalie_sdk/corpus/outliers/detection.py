"""Decides whether a large player's labels are unlike the other players'; see docs/logs.md.

Volume alone never makes an outlier. The *reference* players are those who are not suspects.
"""

from collections.abc import Collection, Iterable

import polars as pl

from goalie_sdk.corpus.outliers.census import MAX_EXCLUSIVE_NAMES, compute_typical_count
from goalie_sdk.corpus.table import Corpus

_MIN_REFERENCE_PLAYERS, _MIN_REFERENCE_ACTIONS = 2, 20
_MIN_EVIDENCE_ACTIONS = 500  # fewer may be one unusual quest
_MAX_PLAYTEST_PLAYERS = 10  # among fewer, a real player often differs from all others
_NEARLY_ALL = 0.95
# Multiples of a typical player's scored actions.
_MAX_EXCLUSIVE_GOAL_RATIO, _MAX_SINGLE_GOAL_RATIO, _MAX_EXCLUSIVE_TOTAL_RATIO = 5, 20, 30
_MAX_PLAYTEST_RATIO = 10
_MAX_EXCLUSIVE_GOALS, _MAX_EXCLUSIVE_GOALS_PER_OTHER_GOAL = 100, 5
_MAX_SEQUENCE_RATIO = 5  # to the longest sequence of the reference players
_MIN_EXPECTED_GAIN, _MIN_EXPECTED_TOTAL_GAIN = 0.003, 25  # per action, and over all actions
_MIN_GAIN_T_STATISTIC = 5  # over the reference players; else actions say nothing about goals
_MIN_GAIN_FRACTION = 0.25  # of the expected gain

_count, _is_exclusive = pl.col("count"), pl.col("is_exclusive")
_is_reference = pl.col("is_reference")


def find_outliers(parts: Iterable[Corpus], suspects: Collection[str]) -> dict[str, str]:
    """Map each of `suspects` who is an outlier in the source `parts` to the reason."""
    counts, sequences = map(pl.concat, zip(*map(_count_part, parts), strict=True))
    is_reference = ~pl.col("player").is_in(list(suspects))
    counts = counts.group_by("player", "truth", "action").sum()
    counts = counts.with_columns(
        is_reference=is_reference, is_exclusive=pl.col("player").n_unique().over("truth") == 1
    )
    reference = counts.filter(_is_reference)
    player_count, action_count = reference["player"].n_unique(), reference["count"].sum()
    if player_count < _MIN_REFERENCE_PLAYERS or action_count < _MIN_REFERENCE_ACTIONS:
        return {}
    longest_sequence = sequences.filter(is_reference)["length"].sort()[-1]
    is_too_long = pl.col("length") > _MAX_SEQUENCE_RATIO * longest_sequence
    players = _summarize_players(_add_gains(counts)).join(
        sequences.group_by("player").agg(long_count=_count.filter(is_too_long).sum()), "player"
    )
    tests = _build_tests(reference)
    reason = pl.coalesce(pl.when(test).then(pl.lit(text)) for text, test in tests.items())
    players = players.with_columns(is_reference=is_reference).with_columns(reason=reason)
    outliers = players.filter(~_is_reference)["player", "reason"].drop_nulls()
    return dict(outliers.sort("player").iter_rows())


def _count_part(part: Corpus) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Count the scored actions by player, goal and name, and by player and sequence length."""
    actions = part.labelled["player", "truth", "action", "sequence"].drop_nulls()
    size = pl.len().cast(pl.Int64)
    sequences = actions.group_by("player", "sequence").agg(length=size)
    return (
        actions.group_by("player", "truth", "action").agg(count=size),
        sequences.group_by("player", "length").agg(count=pl.col("length").sum()),
    )


def _add_gains(counts: pl.DataFrame) -> pl.DataFrame:
    """Add `gain`, P(goal | action) - P(goal) among the other reference players.

    Its mean is about 0 if the goals are unrelated to the actions. `expected_gain` is the reference
    players' mean for the same goal.
    """
    reference_count = _count * _is_reference

    def count_others(*keys: str) -> pl.Expr:
        total = reference_count.sum().over(keys) if keys else reference_count.sum()
        return total - reference_count.sum().over("player", *keys)

    prior = count_others("truth") / count_others()
    posterior = count_others("truth", "action") / count_others("action")
    counts = counts.with_columns(gain=(posterior - prior).fill_nan(0))
    mean_gain = (pl.col("gain") * reference_count).sum() / reference_count.sum()
    return counts.with_columns(expected_gain=mean_gain.over("truth").fill_nan(0))


def _summarize_players(counts: pl.DataFrame) -> pl.DataFrame:
    goals = counts.group_by("player", "truth", "is_exclusive").agg(
        _count.sum(), (pl.col("gain", "expected_gain") * _count).sum()
    )
    return goals.group_by("player").agg(
        pl.col("count", "gain", "expected_gain").sum(),
        top_goal_count=_count.max(),
        exclusive_count=(_count * _is_exclusive).sum(),
        top_exclusive_count=(_count * _is_exclusive).max(),
        exclusive_goals=_is_exclusive.sum(),
    )


def _build_tests(reference: pl.DataFrame) -> dict[str, pl.Expr]:
    """Map each reason to its condition on the columns of `_summarize_players`."""
    totals = reference.group_by("player").agg(_count.sum())["count"]
    typical_count = compute_typical_count(totals.to_list())
    exclusive_count = pl.col("exclusive_count")
    shared_count = _count - exclusive_count
    exclusive_goals, long_count = pl.col("exclusive_goals"), pl.col("long_count")
    top_count, expected_gain = pl.col("top_goal_count"), pl.col("expected_gain")
    goal_totals = reference.group_by("truth").agg(_count.sum())["count"]
    goal_limit = max(_MAX_EXCLUSIVE_GOALS, _MAX_EXCLUSIVE_GOALS_PER_OTHER_GOAL * len(goal_totals))
    # A real player who got further than the others has their goals too.
    lacks_common_goals = (exclusive_count > _NEARLY_ALL * _count) & (
        2 * shared_count < totals.median()
    )
    has_foreign_goals = pl.any_horizontal(
        lacks_common_goals & (_count > _MIN_EVIDENCE_ACTIONS),
        lacks_common_goals & (exclusive_goals > MAX_EXCLUSIVE_NAMES),
        pl.col("top_exclusive_count") > _MAX_EXCLUSIVE_GOAL_RATIO * typical_count,
        exclusive_count > _MAX_EXCLUSIVE_TOTAL_RATIO * typical_count,
        exclusive_goals > goal_limit,
    )
    gains = (pl.col("gain") / _count).filter(_is_reference)
    are_goals_shared = 2 * reference.filter(_is_exclusive)["count"].sum() < totals.sum()
    tests = {
        "goals that no other player has": has_foreign_goals & are_goals_shared,
        "sequences far longer than any other player's": pl.all_horizontal(
            long_count > _MIN_EVIDENCE_ACTIONS, 2 * long_count > _count
        ),
        "one goal on nearly all actions": pl.all_horizontal(
            top_count > _NEARLY_ALL * _count,
            top_count > _MAX_SINGLE_GOAL_RATIO * typical_count,
            (goal_totals / totals.sum() < _NEARLY_ALL).all(),
        ),
        "goals that do not fit the actions as other players' do": pl.all_horizontal(
            shared_count > _MIN_EVIDENCE_ACTIONS,
            expected_gain > _MIN_EXPECTED_GAIN * shared_count,
            expected_gain > _MIN_EXPECTED_TOTAL_GAIN,
            gains.mean() * gains.len().sqrt() > _MIN_GAIN_T_STATISTIC * gains.std(),
            pl.col("gain") < _MIN_GAIN_FRACTION * expected_gain,
        ),
    }
    if len(totals) >= _MAX_PLAYTEST_PLAYERS:
        return tests
    is_extreme = (_count > _MAX_PLAYTEST_RATIO * typical_count) | (exclusive_goals > goal_limit)
    return {reason: test & is_extreme for reason, test in tests.items()}
