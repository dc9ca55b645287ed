"""The native log format, which `write_log` writes and which loads back to an equal corpus.

A native log has the standard columns and `goalie_event`, the kind of each row. That column also
tells a reader that `seq` is the protocol's, so missing values are gaps. A list of goals is a JSON
array. A prop whose name could be mistaken for another column has the header `props.<name>`.

In CSV and TSV, a `'` is prepended to a string that a spreadsheet would evaluate as a formula, that
starts with `'`, or that has whitespace at either end. If such a string ends in whitespace or `'`,
a `'` is also appended.
"""

import re

import polars as pl

from goalie_sdk.corpus.logs.mapping import OPTIONAL_STANDARD_COLUMNS, STANDARD_COLUMNS
from goalie_sdk.corpus.readers.batch import IS_RUNNING
from goalie_sdk.corpus.table import (
    OPTIONAL_COLUMNS,
    PLANNING_COLUMNS,
    PREDICTIONS_PREFIX,
    PROP_PREFIX,
)

KIND_HEADER = "goalie_event"
NATIVE_HEADERS = {
    "kind": KIND_HEADER,
    **{
        name: f"goalie_{name}"
        for name in PLANNING_COLUMNS | OPTIONAL_COLUMNS
        if name not in OPTIONAL_STANDARD_COLUMNS
    },
    IS_RUNNING: "goalie_running",
}
_NEEDS_ESCAPE_PATTERN = r"^[=+\-@＝＋－＠'\s]|\s$"  # noqa: RUF001
_NEGATIVE_NUMBER_PATTERN = r"^-[0-9]+(?:\.[0-9]+)?$"
_SNAKE_CASE = re.compile(r"[a-z][a-z0-9]*(?:_[a-z0-9]+)*")


def to_export_table(events: pl.DataFrame) -> pl.DataFrame:
    """Reorder and rename the columns of a corpus table for a native log."""
    prefixed = [
        name for name in events.columns if name.startswith((PROP_PREFIX, PREDICTIONS_PREFIX))
    ]
    native_headers = {name: header for name, header in NATIVE_HEADERS.items() if name in events}
    goal_index = STANDARD_COLUMNS.index("goal")
    before_goal, from_goal = STANDARD_COLUMNS[:goal_index], STANDARD_COLUMNS[goal_index:]
    optional = [name for name in OPTIONAL_STANDARD_COLUMNS if name in events]
    column_order = [*before_goal, *prefixed, *from_goal, *optional, *native_headers]
    headers = {name: _get_header(name) for name in prefixed} | native_headers
    return events.cast({"kind": pl.String})[column_order].rename(headers)


def _get_header(column: str) -> str:
    name = column.removeprefix(PROP_PREFIX)
    is_reserved = name in (*STANDARD_COLUMNS, *OPTIONAL_STANDARD_COLUMNS, *NATIVE_HEADERS.values())
    return name if _SNAKE_CASE.fullmatch(name) and not is_reserved else column


def escape_table(table: pl.DataFrame) -> pl.DataFrame:
    """Escape the strings of a table for CSV or TSV, as the module docstring describes."""
    needs_escape = pl.col(pl.String).drop_nulls().unique().str.contains(_NEEDS_ESCAPE_PATTERN).any()
    flags = table.select(needs_escape).row(0, named=True)
    return table.with_columns(_escape_cells(table[name]) for name, flag in flags.items() if flag)


def _escape_cells(cells: pl.Series) -> pl.Series:
    distinct = cells.unique()
    is_negative_number = distinct.str.contains(_NEGATIVE_NUMBER_PATTERN)
    unsafe = distinct.filter(distinct.str.contains(_NEEDS_ESCAPE_PATTERN) & ~is_negative_number)
    if unsafe.is_empty():
        return cells
    return cells.replace(unsafe, "'" + unsafe.str.replace(r"(['\s])$", "${1}'"))


def unescape_cells(cells: pl.Series) -> pl.Series:
    """Reverse `escape_table` for one column."""
    if not (is_escaped := cells.str.starts_with("'")).any():
        return cells
    return cells.str.strip_prefix("'").str.strip_suffix("'").zip_with(is_escaped, cells)
