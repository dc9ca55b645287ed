"""Writes a corpus as a log in the format that `export_format` describes."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from goalie_sdk.corpus.logs.export_format import escape_table, to_export_table
from goalie_sdk.corpus.readers.batch import IS_RUNNING, MIN_UNIX_TIME_S
from goalie_sdk.corpus.readers.cells import encode_goal_lists
from goalie_sdk.corpus.readers.compression import (
    COMPRESSION_SUFFIXES,
    get_format_suffix,
    is_compressed,
    open_for_writing,
)
from goalie_sdk.corpus.table import SCHEMA, Corpus
from goalie_sdk.errors import GoalieError
from goalie_sdk.files import write_atomically

_CELLS_PER_ROW_GROUP, _MAX_ROW_GROUP_ROWS = 2_000_000, 120_000
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def write_log(corpus: Corpus | Iterable[Corpus], path: str | os.PathLike[str]) -> int:
    """Write a corpus, or its parts in order, atomically as one log, and return the row count.

    The suffix of `path` selects the format: .csv, .tsv or .jsonl, optionally followed by .gz or
    .zst, or .parquet. It is validated before the first part is requested. Like a recording, the
    file is readable only by its owner.
    """
    path = Path(path)
    suffix = get_format_suffix(path)
    is_parquet = suffix == ".parquet" and not is_compressed(path)
    if not is_parquet and suffix not in (*_SEPARATORS, ".jsonl"):
        raise GoalieError(
            f"Cannot infer a format from the name {path}. End it in .csv, .tsv or .jsonl "
            f"(optionally followed by {' or '.join(COMPRESSION_SUFFIXES)}), or in .parquet."
        )
    with write_atomically(path) as temporary_path:
        temporary_path.parent.chmod(0o700)
        parts = [corpus] if isinstance(corpus, Corpus) else corpus
        staged_log = _stage_parts(parts, temporary_path.parent)
        if is_parquet:
            _write_parquet(staged_log, temporary_path)
        else:
            _write_text(staged_log, temporary_path, suffix)
        temporary_path.chmod(0o600)
    return staged_log.row_count


class _StagedLog(NamedTuple):
    """Arrow files with the rows of a log. Each has a subset of the columns in `schema`."""

    paths: list[Path]
    schema: pl.Schema
    row_count: int

    def scan_file(self, path: Path) -> pl.LazyFrame:
        frames = [self.schema.to_frame().lazy(), pl.scan_ipc(path, glob=False)]
        return pl.concat(frames, how="diagonal").select(self.schema.names())


def _stage_parts(parts: Iterable[Corpus], directory: Path) -> _StagedLog:
    """Write `parts` to `directory`, because the header depends on all of them."""
    paths: list[Path] = []
    headers, row_count = [], 0
    has_unended_session = may_seem_running = False
    for part in parts:
        events = part.events
        is_running = part.is_censored
        ended_sessions = events["session"].filter(events["kind"] == "end")
        has_unended_session |= not events["session"].is_in(ended_sessions.implode()).all()
        has_wall_clock = (events["time"] >= MIN_UNIX_TIME_S).any()
        may_seem_running |= is_running.any() or has_wall_clock or len(ended_sessions) > 0
        events = events.with_columns(pl.when(is_running).then(True).alias(IS_RUNNING))
        paths.append(directory / f"{len(paths)}.arrow")
        to_export_table(events).write_ipc(paths[-1], compression="lz4")
        headers.append(events.clear())
        row_count += events.height
    header = pl.concat([SCHEMA.to_frame(), *headers], how="diagonal")
    if not (has_unended_session and may_seem_running):  # `censoring` then needs no column
        header = header.drop(IS_RUNNING, strict=False)
    return _StagedLog(paths, to_export_table(header).schema, row_count)


def _write_text(log: _StagedLog, path: Path, suffix: str) -> None:
    with open_for_writing(path) as file:
        tables = (log.scan_file(staged_path).collect() for staged_path in log.paths)
        for index, table in enumerate(tables if log.paths else [log.schema.to_frame()]):
            if suffix == ".jsonl":
                table.write_ndjson(file)
            else:
                lists = (column for column in table if column.dtype == pl.List)
                encoded = [encode_goal_lists(column).alias(column.name) for column in lists]
                cells = escape_table(table).with_columns(encoded)
                cells.write_csv(file, separator=_SEPARATORS[suffix], include_header=index == 0)


def _write_parquet(log: _StagedLog, path: Path) -> None:
    group_rows = min(_CELLS_PER_ROW_GROUP // len(log.schema) + 1, _MAX_ROW_GROUP_ROWS)
    rows = pl.concat([log.schema.to_frame().lazy(), *map(log.scan_file, log.paths)])
    with pl.Config(streaming_chunk_size=group_rows):
        rows.sink_parquet(path, row_group_size=group_rows)
