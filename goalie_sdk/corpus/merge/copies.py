"""Finds the rows of a log without `seq` that are copies of other rows.

Equal rows at one time may be real, such as two clicks within a second. Only equal rows at two or
more times, or a whole file that repeats itself, are evidence of a copy.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from goalie_sdk.corpus.merge.clock import IS_STEP_BACK, RESEMBLES_RESTART
from goalie_sdk.corpus.merge.rows import PAYLOAD, RANK, build_mapping_hint, describe_rows
from goalie_sdk.corpus.readers.batch import ORIGIN_INDEX, ROW_NUMBER, TIME_TIEBREAKER
from goalie_sdk.corpus.table import run_length_encode
from goalie_sdk.errors import DataError

_COPY_COUNTS = (2, 3)
_MIN_SINGLE_SESSION_ROWS = 20  # a player may repeat a shorter series of events exactly
_APPENDED_REASON = "repeats its rows with the same times, as in a log that was appended twice"
_APPENDED_HINT = build_mapping_hint(
    "duplicates", drop="they are copies", keep="they are real events"
)

_clock, _is_repeat = pl.col("clock"), pl.col("is_repeat")
_repeats_several_times = _clock.filter(_is_repeat).n_unique() > 1


def drop_repeated_files(
    events: pl.DataFrame, origins: Sequence[str], duplicates: str | None
) -> pl.DataFrame:
    """Keep one copy of a log that repeats as a whole, where neither `seq` nor time can show it.

    Args:
        events: Rows in read order, with all columns of `SCHEMA`.

    Raises:
        DataError: There is such a log, and `duplicates` is None.
    """
    if duplicates == "keep":
        return events
    _, lengths = run_length_encode(events[ORIGIN_INDEX])
    ranges = [*zip((lengths.cumsum() - lengths).tolist(), lengths.tolist(), strict=True)]
    if len(ranges) > 1 and not events["time"].has_nulls():  # else `order` refuses the files
        ranges.append((0, events.height))
    is_copy = np.zeros(events.height, np.bool_)
    for start, length in ranges:
        if period := _find_period(events.slice(start, length)):
            if duplicates is None:
                pair = events[[start, start + period]]
                raise DataError(describe_rows(pair, origins, _APPENDED_REASON), hint=_APPENDED_HINT)
            is_copy[start + period : start + length] = True
    return events.filter(~is_copy) if is_copy.any() else events


def _find_period(rows: pl.DataFrame) -> int | None:
    """Return the length of the block of which `rows` are a few copies, if that is no accident."""
    sessions = rows["session"]
    for period in (rows.height // count for count in _COPY_COUNTS if rows.height % count == 0):
        if sessions[0] != sessions[period] or rows["seq"].count():
            continue
        content = rows.select(pl.struct("session", PAYLOAD).hash()).to_series()
        if not content[period:].equals(content[:-period]):
            continue
        block, session_count = content[:period], sessions.n_unique()
        is_untimed = rows.select(pl.col("time").n_unique().over("session").max()).item() == 1
        is_loop = any(  # such as a bot that repeats one round
            block[step:].equals(block[:-step]) for step in range(1, period) if period % step == 0
        )
        is_separated = rows[ROW_NUMBER][period] != rows[ROW_NUMBER][period - 1] + 1  # by a header
        is_distinctive = session_count > 1 or is_separated or period >= _MIN_SINGLE_SESSION_ROWS
        if is_untimed and is_distinctive and not is_loop and block.n_unique() > session_count:
            return period
    return None


def find_copies_between_files(
    rows: pl.DataFrame, events: pl.DataFrame, duplicates: str | None
) -> pl.Series:
    """Return the `index` of each row that is a copy of a row in an earlier piece.

    `rows` is the table that `order` describes. Once a file has a copied piece,
    its repeated rows in other sessions are copies too.
    """
    rows = _mark_repeats(rows, events, RANK, "piece")
    if duplicates is None:
        rows = rows.with_columns(is_copied_piece=_repeats_several_times.over("piece"))
        copied_pieces = rows.filter("is_copied_piece", _is_repeat)
        files = pl.concat([copied_pieces[ORIGIN_INDEX], copied_pieces["original_origin"]]).implode()
        rows = rows.filter(
            pl.col(ORIGIN_INDEX).is_in(files), pl.col("original_origin").is_in(files)
        )
    return rows.filter(_is_repeat)["index"]


def find_repeated_runs(
    rows: pl.DataFrame, events: pl.DataFrame, origins: Sequence[str], duplicates: str | None
) -> pl.Series:
    """Return the `index` of each row in a run that repeats the run before it.

    Args:
        rows: The result of `clock.select_interrupted_pieces`.

    Raises:
        DataError: `duplicates` is None and most restarts of a file are such runs. They could be a
            log that was appended twice, or a deterministic replay.
    """
    rows = _mark_repeats(rows, events, "piece", "run").with_columns(
        is_overlap=_clock < pl.when(IS_STEP_BACK).then(_clock.shift()).forward_fill()
    )
    is_copied_run = _repeats_several_times & (_is_repeat | ~pl.col("is_overlap")).all()
    rows = rows.with_columns(is_copy=_is_repeat & is_copied_run.over("run"))
    if duplicates is not None:
        return rows.filter("is_copy")["index"]

    restarts = rows.filter(RESEMBLES_RESTART | (IS_STEP_BACK & pl.col("is_copy")))
    copies = restarts.filter("is_copy", pl.col("is_copy").mean().over(ORIGIN_INDEX) > 0.5)
    if copies.height:
        pair = events[[copies["original_index"][0], copies["index"][0]]]
        raise DataError(describe_rows(pair, origins, _APPENDED_REASON), hint=_APPENDED_HINT)
    return copies["index"]


def _mark_repeats(
    rows: pl.DataFrame, events: pl.DataFrame, scope: str, segment: str
) -> pl.DataFrame:
    """Add `is_repeat`: whether an earlier `segment` of the same `scope` has an equal row.

    The nth equal row of a segment matches only the nth of another. `original_index` and
    `original_origin` locate the first match.
    """
    content = pl.struct(PAYLOAD, f"^{TIME_TIEBREAKER}$").hash()
    rows = rows.with_columns(events[rows["index"]].select(content=content))
    rows = rows.with_columns(occurrence=pl.int_range(pl.len()).over(segment, "content"))
    key = (scope, "content", "occurrence")
    return rows.with_columns(
        original_index=pl.col("index").first().over(key),
        original_origin=pl.col(ORIGIN_INDEX).first().over(key),
    ).with_columns(is_repeat=pl.col("index") != pl.col("original_index"))
