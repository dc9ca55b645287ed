"""Interprets the times of a log without `seq`: midnight, newest-first order and clock restarts.

The functions take the rows that `order` describes. A *piece* is the rows of one session in one
file, and a *run* is a range of a piece in which the time never decreases. What one piece cannot
show, such as the direction of tied rows, is inferred from the other pieces of its file.
"""

from collections.abc import Sequence

import polars as pl

from goalie_sdk.corpus.merge.rows import (
    IS_FILE_CHANGE,
    IS_SAME_SESSION,
    RANK,
    build_mapping_hint,
    reject_row_pairs,
)
from goalie_sdk.corpus.readers.batch import (
    IS_TIME_OF_DAY,
    MIN_UNIX_TIME_S,
    ORIGIN_INDEX,
    TIME_TIEBREAKER,
)

HOUR_S, _DAY_S = 3600, 86_400
_MIN_MIDNIGHT_STEP_S = 15 * HOUR_S  # a larger step in a time of day crosses midnight
_MAX_RESTART_FRACTION = 0.25  # a restarted clock is at most this fraction of its previous value
_MIN_SHUFFLED_FRACTION = 0.15  # of a file's steps go back without resembling a restart
_MIN_BATCH_JUMPS = 1.5  # per piece that has any, in a file of unordered batches
_JITTER_MARGIN = 4  # times the 90th percentile of the steps back to a single displaced row

_time, _clock = pl.col("time"), pl.col("clock")
IS_PIECE_START = ~IS_SAME_SESSION | IS_FILE_CHANGE
IS_STEP_BACK = ~IS_PIECE_START & (_clock < _clock.shift()).fill_null(False)
_first_clock = pl.when(IS_PIECE_START).then(_clock).forward_fill()
_step_back_s = _clock.shift() - _clock
# Daylight saving time ends: back by an hour, at night or to before the session's start.
_repeats_hour = _step_back_s.is_between(0.75 * HOUR_S, HOUR_S) & (
    ((_clock % _DAY_S // HOUR_S).is_between(1, 3) & (_clock // HOUR_S == _clock.shift() // HOUR_S))
    | ((_clock < _first_clock) & (_step_back_s > 0.95 * HOUR_S))
)
_returns_to_start = (_clock <= _MAX_RESTART_FRACTION * _clock.shift()) | (_clock == _first_clock)
_is_run_start = IS_PIECE_START | IS_STEP_BACK
_joins_long_runs = ~_is_run_start.shift(1) & ~_is_run_start.shift(-1, fill_value=True)
RESEMBLES_RESTART = IS_STEP_BACK & _joins_long_runs & _returns_to_start


def unwrap_midnight(events: pl.DataFrame) -> pl.DataFrame:
    """Add a day to a time of day for each midnight that its session has passed."""
    step = _time - _time.forward_fill().shift()
    crosses_midnight = pl.col(IS_TIME_OF_DAY) & (step.abs() > _MIN_MIDNIGHT_STEP_S)
    day = pl.when(crosses_midnight).then(-step.sign()).otherwise(0).cum_sum()
    return events.with_columns(time=_time + _DAY_S * (day - day.min()).over(RANK))


def find_backward_pieces(rows: pl.DataFrame, origins: Sequence[str]) -> pl.Series:
    """Return for each row whether its piece is newest first.

    The evidence is the piece's own steps, else those of its file, else those of all files.
    """
    previous_time = _time.shift()
    if rows["time"].has_nulls():
        previous_time = _time.forward_fill().shift().over("piece")
    step = (_time - previous_time).sign()
    if TIME_TIEBREAKER in rows:
        step = pl.when(step == 0).then(pl.col(TIME_TIEBREAKER).diff().sign()).otherwise(step)
    pieces = (
        rows.select("piece", ORIGIN_INDEX, "time", step=pl.when(~IS_PIECE_START).then(step))
        .group_by("piece", maintain_order=True)
        .agg(
            pl.col(ORIGIN_INDEX).first(),
            has_time=_time.count() > 0,
            net_steps=pl.col("step").sum(),
            step_count=pl.col("step").abs().sum(),
        )
    )
    net_steps, step_count = pl.col("net_steps"), pl.col("step_count")
    if not pieces["step_count"].sum():
        has_tie = (~IS_PIECE_START).any()
        reason = "goes back in time between two files whose rows are all tied"
        hint = build_mapping_hint(
            "order", time="each file is oldest first", reverse="the rows are newest first"
        )
        reject_row_pairs(
            rows, IS_FILE_CHANGE & (_time < _time.shift()) & has_tie, origins, reason, hint
        )
    is_mostly_backward = net_steps.sum() < -step_count.sum() / 2
    is_backward = (
        pl.when(net_steps != 0)
        .then(net_steps < 0)
        .when(step_count.sum().over(ORIGIN_INDEX) > 0)
        .then(is_mostly_backward.over(ORIGIN_INDEX))
        .otherwise(pl.col("has_time") & is_mostly_backward)
    )
    return pieces.select(is_backward).to_series().gather(rows["piece"])


def select_interrupted_pieces(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the pieces that have several runs, with a `run` id, except those of shuffled files.

    The row order of a shuffled file is no evidence of a restart or of a copy.
    """
    steps = rows.select(
        "piece",
        ORIGIN_INDEX,
        is_step=~IS_PIECE_START & (_clock != _clock.shift()),
        is_back=IS_STEP_BACK,
        is_disorder=IS_STEP_BACK & ~RESEMBLES_RESTART,
    )
    disorder_count, step_count = pl.col("is_disorder").sum(), pl.col("is_step").sum()
    # One step back is never a shuffle, however short the file.
    is_shuffled = (disorder_count > 1) & (disorder_count >= _MIN_SHUFFLED_FRACTION * step_count)
    pieces = steps.filter(pl.col("is_back") & ~is_shuffled.over(ORIGIN_INDEX))["piece"]
    rows = rows.filter(pl.col("piece").is_in(pieces.implode()))
    return rows.with_columns(run=_is_run_start.cum_sum())


def find_restarts(rows: pl.DataFrame, repeats: pl.Series, origins: Sequence[str]) -> pl.Series:
    """Return the `index` of each row at which the clock restarts. Other steps back are late rows.

    Args:
        rows: The result of `select_interrupted_pieces`.
        repeats: The `index` of each row in a run that replays the run before it.

    Raises:
        DataError: A step back is equally plausible as a restart and as late rows.
    """
    rows = _add_step_features(rows)
    is_reset, is_long, is_late, is_early = map(
        pl.col, ("is_reset", "is_long", "is_late", "is_early")
    )
    is_displaced = is_late | is_early
    jitter_steps = pl.col("step_s").filter(is_displaced & ~is_reset)
    jitter_s = (
        pl.when(jitter_steps.count() > is_reset.sum())
        .then(_JITTER_MARGIN * jitter_steps.quantile(0.9))
        .otherwise(0)
    )
    is_candidate = (pl.col("step_s") > jitter_s.over(ORIGIN_INDEX)) & ~pl.col("has_goal_run")
    is_evident = is_candidate & is_reset & is_long & ~is_displaced & ~pl.col("leads_into_start")
    is_restart = is_candidate & is_reset & is_evident.any().over(ORIGIN_INDEX)
    is_restart |= IS_STEP_BACK & pl.col("index").is_in(repeats.implode())
    rows = rows.with_columns(is_candidate=is_candidate, is_restart=is_restart)

    may_be_restart = (
        pl.when(is_reset)
        .then(
            (is_long & ~is_early & (~is_late | (_clock <= _first_clock))) | (_clock == _first_clock)
        )
        .otherwise(is_long & ~is_displaced & pl.col("interleaves"))
    )
    # A wall clock can be set back by any amount, even to before the session's start. Several such
    # steps in one piece show that its file holds batches in any order, as analytics exports do.
    is_jump = IS_STEP_BACK & ~is_displaced
    rows = rows.with_columns(is_jump=is_jump).with_columns(
        jumps=pl.col("is_jump").sum().over("piece")
    )
    is_batched = (pl.col("jumps").filter("is_jump").mean() >= _MIN_BATCH_JUMPS).over(ORIGIN_INDEX)
    precedes_start = (_clock < _first_clock) & ~pl.col("leads_into_start")
    may_be_set_back = is_jump & is_long & (pl.col("interleaves") | precedes_start) & ~is_batched
    is_elapsed = _clock < MIN_UNIX_TIME_S
    may_be_restart = pl.when(is_elapsed).then(may_be_restart).otherwise(may_be_set_back)
    is_ambiguous = pl.col("is_candidate") & ~pl.col("is_restart") & may_be_restart
    reason = "goes back in time, either to a restarted clock or to rows that were written late"
    hint = build_mapping_hint(
        "order", file="the clock restarts or was set back", time="the rows are out of order"
    )
    reject_row_pairs(rows, is_ambiguous, origins, reason, hint)
    return rows.filter("is_restart")["index"]


def _add_step_features(rows: pl.DataFrame) -> pl.DataFrame:
    """Describe each step back on the row that follows it. `step_s` is null on the other rows."""
    rows = rows.with_columns(
        step_s=pl.when(IS_STEP_BACK).then(_step_back_s),
        previous_run_end=pl.when(IS_STEP_BACK).then(_clock.shift()).forward_fill(),
        time_rank=_clock.rank("ordinal").over("piece"),
    )
    is_overlap = _clock < pl.col("previous_run_end")
    overlap_ranks = pl.col("time_rank").filter(is_overlap)
    has_only_goals = (pl.col("kind") == "achieved").all().over("run")
    gap_to_start = _first_clock - _clock.filter(is_overlap).max().over("run")
    is_reset = pl.when(_clock < MIN_UNIX_TIME_S).then(_returns_to_start).otherwise(_repeats_hour)
    return rows.with_columns(
        is_reset=IS_STEP_BACK & is_reset,
        is_long=_joins_long_runs,
        # Without this row, or without the previous row, the time would not step back.
        is_late=~IS_PIECE_START.shift(-1, fill_value=True) & (_clock.shift(-1) >= _clock.shift()),
        is_early=~IS_PIECE_START.shift(1) & (_clock > _clock.shift(2)),
        # A table of goals that was appended to a table of actions.
        has_goal_run=has_only_goals | has_only_goals.shift(),
        # Sorting would mix the run with others, instead of moving it as a block.
        interleaves=(overlap_ranks.max() - overlap_ranks.min() >= overlap_ranks.len()).over("run"),
        # The run ends where its piece starts, like two pages in the wrong order.
        leads_into_start=gap_to_start.is_between(0, _clock.diff().max().over("run").shift()),
    )
