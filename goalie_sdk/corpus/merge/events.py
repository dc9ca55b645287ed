"""`merge_events`: the steps from unordered events to the table of a corpus.

The steps: group by session, sort, remove duplicates and conflicts, insert gap rows for missing
`seq` values in recordings, and renumber third-party logs. Each step first runs a cheap check and
returns early if it would change nothing. A list of goals is a JSON string until the last step.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goalie_sdk.corpus.logs.mapping import Mapping
from goalie_sdk.corpus.merge.conflicts import ConflictDetector
from goalie_sdk.corpus.merge.copies import drop_repeated_files
from goalie_sdk.corpus.merge.order import order_without_seq
from goalie_sdk.corpus.merge.rows import IS_SAME_SESSION, RANK, describe_rows, find_first_row
from goalie_sdk.corpus.merge.sessions import (
    append_finished_ends,
    fill_context,
    fill_session_columns,
)
from goalie_sdk.corpus.readers.batch import HAS_NATIVE_SEQ, ROW_NUMBER, WRITE_TIME
from goalie_sdk.corpus.readers.cells import ALL_GOALS_JSON
from goalie_sdk.corpus.table import (
    GOAL_LIST_COLUMNS,
    KIND,
    OPTIONAL_COLUMNS,
    PROP_PREFIX,
    SCHEMA,
    ExclusionCounts,
    count_non_null,
    run_length_encode,
)
from goalie_sdk.recording.records import START_SEQ

_WORKING_SCHEMA: dict[str, Any] = {
    **SCHEMA,
    ROW_NUMBER: pl.UInt32,
    WRITE_TIME: pl.Float64,
}
_MIN_REPEATED_GOAL_FRACTION = 0.25  # of the `achieved` rows, for a warning

_kind, _seq = pl.col("kind"), pl.col("seq")


class MergeResult(NamedTuple):
    """The `Corpus` fields of the same names."""

    events: pl.DataFrame
    dropped_rows: ExclusionCounts
    warnings: tuple[str, ...]


def merge_events(
    events: pl.DataFrame,
    origins: Sequence[str],
    extra_columns: Sequence[str],
    mapping: Mapping,
    goal_renames: dict[str, str],
    *,
    is_export: bool,
    sort_sessions: bool,
) -> MergeResult:
    """Return the table of a corpus, and what was dropped from it.

    Args:
        events: All events of some sessions, in read order.
        origins: The file names that the `ORIGIN_INDEX` column refers to.
        extra_columns: The output columns that follow those of `SCHEMA`.
        mapping: Supplies `order`, `duplicates` and the column names for hints.
        goal_renames: The renames of the models that made the predictions of recordings.
        is_export: Keep the `forced` rows, and every file's version of a conflicting session, and
            leave each context in its `start` row.
        sort_sessions: Sort the sessions by id even if each is already contiguous.
    """
    extra_types = {name: OPTIONAL_COLUMNS.get(name, pl.String) for name in extra_columns}
    schema = _WORKING_SCHEMA | extra_types
    list_columns = [name for name in GOAL_LIST_COLUMNS if name in schema]
    schema |= dict.fromkeys(list_columns, pl.String)
    events = events.with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in events
    )
    read_count = events.height
    events = _group_sessions(
        drop_repeated_files(events, origins, mapping.duplicates), sort_sessions
    )
    copy_count = read_count - events.height
    events = fill_session_columns(events if is_export else fill_context(events), origins)
    conflicts = ConflictDetector(origins)
    events = unmerged = conflicts.merge_players(events, mapping)
    forced_rows = events.clear()
    if has_native_seq := events[HAS_NATIVE_SEQ].any():
        forced_rows = events.filter(_kind == "forced").sort(WRITE_TIME, maintain_order=True)
        events = events.filter(_kind != "forced").with_columns(
            seq=pl.when(_kind == "start").then(START_SEQ).otherwise(_seq)
        )
    events, duplicate_count = conflicts.merge_by_seq(events, goal_renames)
    row_count = events.height
    events = order_without_seq(events, origins, mapping)
    duplicate_count += row_count - events.height
    warnings = (*conflicts.warnings, *_find_repeated_goals(events, origins))

    conflicting_rows = events.clear()
    if conflicts.ranks:
        is_conflicting = pl.col(RANK).is_in(conflicts.ranks)
        conflicting_rows = unmerged.filter(is_conflicting)
        events, forced_rows = events.filter(~is_conflicting), forced_rows.filter(~is_conflicting)
    if has_native_seq:
        events = _insert_gap_rows(events)
    if not events[HAS_NATIVE_SEQ].all():
        events = _insert_candidates_rows(append_finished_ends(events))
        events = _renumber_events(events)
    dropped_rows = ExclusionCounts(duplicates=copy_count + duplicate_count)
    if not is_export:
        dropped_rows += ExclusionCounts(
            skipped=forced_rows.height, conflicting=len(conflicts.ranks)
        )
    elif forced_rows.height or conflicting_rows.height:
        events = pl.concat([events, forced_rows, conflicting_rows])
        events = events.sort(RANK, "seq", maintain_order=True)
    events = fill_session_columns(events, origins)  # for the inserted rows

    if (events["kind"] == "start").any():
        events = events.with_columns(seq=pl.when(_kind != "start").then(_seq))
    table = events.with_columns(_decode_goal_lists(events, name) for name in list_columns)
    return MergeResult(table[[*SCHEMA, *extra_columns]], dropped_rows, warnings)


def _decode_goal_lists(events: pl.DataFrame, column: str) -> pl.Expr:
    if not count_non_null(events, column):
        return pl.lit(None, pl.List(pl.String)).alias(column)
    return pl.col(column).str.json_decode(pl.List(pl.String))


def _group_sessions(events: pl.DataFrame, sort_sessions: bool) -> pl.DataFrame:
    """Add the `RANK` column and stable-sort by it."""
    sessions, run_lengths = run_length_encode(events["session"])
    run_ranks = sessions.rank("dense").to_numpy()
    is_contiguous = run_ranks.max(initial=0) == len(run_ranks)
    if is_contiguous and not sort_sessions:
        run_ranks = np.sort(run_ranks)
    row_ranks = np.repeat(run_ranks, run_lengths)
    events = events.with_columns(pl.Series(RANK, row_ranks))
    is_sorted = (run_ranks[1:] > run_ranks[:-1]).all()
    return events if is_sorted else events[np.argsort(row_ranks, kind="stable")]


def _find_repeated_goals(events: pl.DataFrame, origins: Sequence[str]) -> Iterator[str]:
    """Warn if a log often achieves one goal on consecutive rows, as when a cell keeps its value."""
    goal = pl.col("goal")
    is_repeat = IS_SAME_SESSION & ~pl.col(HAS_NATIVE_SEQ) & (goal == goal.shift())
    is_repeat &= _kind == _kind.shift()
    repeat_indices = events.select(is_repeat).to_series().arg_true()
    if len(repeat_indices) > _MIN_REPEATED_GOAL_FRACTION * count_non_null(events, "goal"):
        pair = events.slice(repeat_indices[0] - 1, 2)
        reason = f"achieves the goal {pair['goal'][0]!r} again on the next row"
        yield (
            f"{describe_rows(pair, origins, reason)} Such rows are not read as actions. If the "
            "column keeps its value after a goal is achieved, select only the achieving event with "
            "`goal_when`. If it holds the goal being pursued, map it to `label`."
        )


def _insert_gap_rows(events: pl.DataFrame) -> pl.DataFrame:
    """Replace the per-file gap rows with one for each range of `seq` that all files lack.

    Also drops the `start` rows that hold no value.
    """
    has_native_seq = pl.col(HAS_NATIVE_SEQ)
    if not events[HAS_NATIVE_SEQ].all():
        events = events.with_columns(has_native_seq.all().over(RANK))
    allows_all_goals = pl.col("candidates").fill_null(ALL_GOALS_JSON) == ALL_GOALS_JSON
    is_empty_start = (_kind == "start") & allows_all_goals
    start_values = pl.col(rf"^(?:world|achieved|arm|{PROP_PREFIX}[\s\S]*)$")
    is_empty_start &= pl.all_horizontal(pl.lit(True), start_values.is_null())
    is_last_in_session = ~IS_SAME_SESSION.shift(-1, fill_value=False)
    is_inner_gap = has_native_seq & (_kind == "gap") & ~is_last_in_session
    events = events.filter(~(is_empty_start | is_inner_gap))
    previous_seq = pl.when(IS_SAME_SESSION).then(_seq.shift()).otherwise(START_SEQ)
    follows_gap = has_native_seq & (_kind != "gap") & (_seq > previous_seq + 1)
    return _insert_rows_before(events, follows_gap, seq=_seq - 1, kind=pl.lit("gap", KIND))


def _insert_candidates_rows(events: pl.DataFrame) -> pl.DataFrame:
    """Move each change of `candidates` on an action row to a new row before that action."""
    if not count_non_null(events, "candidates"):
        return events
    candidates = pl.when(_kind == "action").then("candidates")
    previous = pl.col("candidates").forward_fill().shift().over(RANK).fill_null(ALL_GOALS_JSON)
    candidates_kind, start_kind = pl.lit("candidates", KIND), pl.lit("start", KIND)
    kind = pl.when(IS_SAME_SESSION).then(candidates_kind).otherwise(start_kind)
    events = _insert_rows_before(events, candidates != previous, kind=kind, candidates=candidates)
    return events.with_columns(candidates=pl.when(_kind != "action").then("candidates"))


def _insert_rows_before(
    events: pl.DataFrame, condition: pl.Expr, **values: pl.Expr
) -> pl.DataFrame:
    """Insert a row with `values`, in the same session, before each row that meets `condition`."""
    if find_first_row(events, condition) is None:
        return events
    events = events.with_row_index("index")
    copied_columns = ("index", "session", "player", RANK, HAS_NATIVE_SEQ)
    new_rows = events.select(*copied_columns, is_new=condition, **values).filter("is_new")
    all_rows = pl.concat([new_rows.drop("is_new"), events], how="diagonal")
    return all_rows.sort("index", maintain_order=True)[events.columns[1:]]


def _renumber_events(events: pl.DataFrame) -> pl.DataFrame:
    """Number the events of each session from 0, except where `HAS_NATIVE_SEQ` is set."""
    _, session_lengths = run_length_encode(events[RANK])
    first_rows = session_lengths.cumsum() - session_lengths
    first_event_rows = first_rows + (events["kind"].gather(first_rows) == "start").to_numpy()
    numbers = np.arange(events.height)
    numbers -= np.repeat(first_event_rows, session_lengths)
    seq = pl.Series(numbers)
    if events[HAS_NATIVE_SEQ].any():
        return events.with_columns(seq=pl.when(HAS_NATIVE_SEQ).then(_seq).otherwise(seq))
    return events.with_columns(seq=seq)
