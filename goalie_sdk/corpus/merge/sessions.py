"""Completes the values that apply to a whole session: its context, its arm and its end."""

from collections.abc import Sequence

import polars as pl

from goalie_sdk.corpus.logs.parse_optional import DISABLE_ARM_HINT
from goalie_sdk.corpus.merge.rows import IS_SAME_SESSION, RANK, reject_row_pairs
from goalie_sdk.corpus.readers.batch import HAS_NATIVE_SEQ
from goalie_sdk.corpus.table import KIND, PROP_PREFIX, SESSION_COLUMNS

_kind = pl.col("kind")


def fill_context(events: pl.DataFrame) -> pl.DataFrame:
    """Copy the props of each `start` row to the session's actions that lack them."""
    if not (is_start := events["kind"] == "start").any():
        return events
    starts = events.filter(is_start).unique(RANK, keep="first")
    names = [name for name in starts.columns if name.startswith(PROP_PREFIX)]
    if not (names := [name for name in names if starts[name].count()]):
        return events
    context = events[[RANK]].join(starts[[RANK, *names]], RANK, how="left", maintain_order="left")
    is_action = events["kind"].is_in(["action", "ignored"])
    return events.with_columns(
        events[name].fill_null(context[name]).zip_with(is_action, events[name]) for name in names
    )


def fill_session_columns(events: pl.DataFrame, origins: Sequence[str]) -> pl.DataFrame:
    """Give every row its session's first value of each of `SESSION_COLUMNS`.

    Raises:
        DataError: A session of a third-party log is in both arms.
    """
    if "arm" in events:
        log_rows = events.filter(~pl.col(HAS_NATIVE_SEQ), pl.col("arm").is_not_null())
        is_arm_change = IS_SAME_SESSION & (pl.col("arm") != pl.col("arm").shift())
        reject_row_pairs(log_rows, is_arm_change, origins, "is in both arms", DISABLE_ARM_HINT)
    return events.with_columns(
        pl.col(name).first(ignore_nulls=True).over(RANK)
        for name in SESSION_COLUMNS
        if name in events and events[name].has_nulls()
    )


def append_finished_ends(events: pl.DataFrame) -> pl.DataFrame:
    """Replace the `finished` flags of a third-party session, on any rows, with one `end` row."""
    if "finished" not in events:
        return events
    is_native = pl.col(HAS_NATIVE_SEQ)
    ends = (
        events.filter("finished", ~is_native)
        .unique(RANK)
        .select("session", "player", RANK, HAS_NATIVE_SEQ, "finished", kind=pl.lit("end", KIND))
    )
    is_replaced = (_kind == "end") & pl.col(RANK).is_in(ends[RANK].implode())
    events = events.filter(~is_replaced).with_columns(finished=pl.when(is_native).then("finished"))
    return pl.concat([events, ends], how="diagonal").sort(RANK, maintain_order=True)
