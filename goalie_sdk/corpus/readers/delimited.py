"""Reads CSV and similar files. The separator is the one that splits the header into its columns.

polars parses a chunk whose rows are all well formed. Any other chunk falls back to the `csv`
module, which is more lenient and reports the number of an invalid row.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, count, islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from goalie_sdk.corpus.readers.blocks import Block, HeaderPredicate, create_row_error
from goalie_sdk.corpus.readers.compression import get_format_suffix
from goalie_sdk.corpus.readers.headers import (
    HEADER_SEARCH_ROWS,
    check_column_names,
    create_missing_header_error,
    has_several_cells,
)
from goalie_sdk.corpus.readers.log_file import EmptyLogError, LogFile
from goalie_sdk.corpus.readers.options import ReadLimits
from goalie_sdk.corpus.readers.text import read_text_chunks
from goalie_sdk.errors import DataError

_CPU_CACHE_BYTES = 1 << 18
_OTHER_FORMATS = {
    "XML or HTML": re.compile(r"<[?!a-zA-Z].*"),
    "JSON": re.compile(r'\[?\s*\{\s*".*|[\[{]'),
    "`key=value` lines": re.compile(r"""[^=]*\w=[^=]*[\s,;&|][\w.-]+=.*"""),
}


class _Row(NamedTuple):
    cells: list[str]
    separator: str
    start_line_index: int
    end_line_index: int  # exclusive; a quoted cell may span lines


def read_delimited(
    log: LogFile, encoding: str, is_header: HeaderPredicate, limits: ReadLimits
) -> Iterator[Block]:
    """Yield the rows below the header, with all cells as strings."""
    origin = str(log.path)
    chunks = read_text_chunks(
        log, encoding, limits.chunk_bytes, limits.max_line_bytes, keep_quoted_cells=True
    )
    chunk, progress = next(chunks, (b"", 1.0))
    if not chunk or chunk.isspace():
        if any(not later_chunk.isspace() for later_chunk, _ in chunks):
            raise create_missing_header_error(origin, 1, "is empty")
        raise EmptyLogError(f"{origin} is empty.")
    csv.field_size_limit(max(csv.field_size_limit(), limits.max_line_bytes))
    lines = list(
        islice(io.TextIOWrapper(io.BytesIO(chunk), "utf-8", newline=""), HEADER_SEARCH_ROWS)
    )
    header = _find_header(log.path, lines, is_header, limits.max_columns)
    separator, width = header.separator, len(header.cells)

    row_number = header.start_line_index + 2
    body_offset = len("".join(lines[: header.end_line_index]).encode())
    padding_bytes = {b" ", b"\t"} - {separator.encode()}
    body_chunks = (
        (part, progress)
        for chunk, progress in chain([(chunk[body_offset:], progress)], chunks)
        for part in _split_sparse_chunk(chunk, width, limits.block_rows)
    )
    for chunk, progress in body_chunks:
        has_quotes = b'"' in chunk
        has_padding = has_quotes or any(byte in chunk for byte in padding_bytes)
        cells = _parse_with_polars(chunk, separator, width, has_quotes)
        if cells is None:
            cells = _parse_with_csv_module(chunk, separator, width, origin, row_number)
        yield Block(
            origin,
            header.cells,
            cells.height,
            cells.to_series,
            row_number,
            progress,
            is_spreadsheet=True,
            is_stripped=not has_padding and chunk.isascii(),
            is_semicolon_delimited=separator == ";",
        )
        row_number += cells.height


def _find_header(
    path: Path, lines: list[str], is_header: HeaderPredicate, max_columns: int
) -> _Row:
    """Return the first row that satisfies `is_header`, else the columns for an error message."""
    separators = "\t,;|" if get_format_suffix(path) == ".tsv" else ",\t;|"
    rows = []
    for line_index, separator in product(range(len(lines)), separators):
        row = _parse_row(lines, line_index, separator)
        if len(row.cells) <= max_columns and is_header(row.cells):
            return row
        rows.append(row)

    first_line = next(filter(None, map(str.strip, lines)), "")
    for name, pattern in _OTHER_FORMATS.items():
        if pattern.fullmatch(first_line[:1000]):
            advice = "Rename it to .json." if name == "JSON" else "Convert it to .csv or .jsonl."
            raise DataError(f"{path} contains {name}, not a delimited table. {advice}")
    header = next((row for row in rows if has_several_cells(row.cells)), None)
    if header is None:
        header = next((row for row in rows if row.cells), _Row([""], ",", 0, 1))
    next_cells = _parse_row(lines, header.end_line_index, header.separator).cells
    row_number, width = header.start_line_index + 1, len(header.cells)
    if width > max_columns:
        reason = f"it has {width:,} columns; the limit is {max_columns:,}. Delete unused columns."
        raise create_row_error(str(path), row_number, reason)
    check_column_names(str(path), row_number, header.cells, next_cells)
    if any(map(str.strip, next_cells[width:])):
        evidence = f"has {width} cells and the next row {len(next_cells)}"
        raise create_missing_header_error(str(path), row_number, evidence)
    return header


def _parse_row(lines: list[str], line_index: int, separator: str) -> _Row:
    reader = csv.reader(lines[line_index:], delimiter=separator, skipinitialspace=True)
    cells = next(reader, [])
    return _Row(cells, separator, line_index, line_index + reader.line_num)


def _split_sparse_chunk(chunk: bytes, width: int, min_cell_count: int) -> Iterator[bytes]:
    """Halve a chunk that has far more cells than bytes: empty lines are padded to `width` cells."""
    cell_count = width * _count_separators(chunk, "\n", has_quotes=False)
    if cell_count > max(2 * len(chunk), min_cell_count):
        offset = chunk.rfind(b"\n", 0, len(chunk) // 2) + 1 or chunk.find(b"\n") + 1
        if offset < len(chunk) and chunk.count(b'"', 0, offset) % 2 == 0:
            yield from _split_sparse_chunk(chunk[:offset], width, min_cell_count)
            yield from _split_sparse_chunk(chunk[offset:], width, min_cell_count)
            return
    yield chunk


def _build_schema(width: int) -> pl.Schema:
    return pl.Schema({str(index): pl.String for index in range(width)})


def _parse_with_polars(
    chunk: bytes, separator: str, width: int, has_quotes: bool
) -> pl.DataFrame | None:
    """Return the rows, or None unless each is an empty line or has exactly `width` cells."""
    space_before_quote = re.escape(separator).encode() + rb' +"(?!")'
    if has_quotes and (chunk.count(b'"') % 2 or re.search(space_before_quote, chunk)):
        return None
    schema = _build_schema(width)
    try:
        cells = pl.read_csv(chunk, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    # polars pads short rows with nulls, so detect them by the number of separators.
    missing_count = cells.height * (width - 1) - _count_separators(chunk, separator, has_quotes)
    if missing_count:
        empty_line_count = cells.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
        missing_count -= empty_line_count * (width - 1)
    return None if missing_count else cells


def _count_separators(chunk: bytes, separator: str, has_quotes: bool) -> int:
    """Count the separators outside quoted cells."""
    data, total, starts_in_quotes = np.frombuffer(chunk, np.uint8), 0, np.False_
    for start in range(0, len(data), _CPU_CACHE_BYTES):
        window = data[start : start + _CPU_CACHE_BYTES]
        is_separator = window == ord(separator)
        if has_quotes:
            is_quoted = np.logical_xor.accumulate(window == ord('"')) ^ starts_in_quotes
            is_separator, starts_in_quotes = is_separator & ~is_quoted, is_quoted[-1]
        total += int(np.count_nonzero(is_separator))
    return total


def _parse_with_csv_module(
    chunk: bytes, separator: str, width: int, origin: str, first_row_number: int
) -> pl.DataFrame:
    # Remove only the spaces between a closing quote and the end of its cell.
    text = re.sub(rf'(?<!")" +(?=[{separator}\r\n])', '"', chunk.decode())
    lines = io.StringIO(text, newline="")
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        reason = f'a quoted cell is not closed properly ({error}). Escape " inside a cell as "".'
        raise create_row_error(origin, first_row_number + len(rows), reason) from error
    _check_row_widths(rows, separator, width, origin, first_row_number)
    columns = [
        [(row[index] or None) if index < len(row) else None for row in rows]
        for index in range(width)
    ]
    return pl.DataFrame(columns, _build_schema(width), orient="col")


def _check_row_widths(
    rows: list[list[str]], separator: str, width: int, origin: str, first_row_number: int
) -> None:
    """Reject long rows, and short rows unless the file always omits trailing empty cells."""
    short_flags = [len(row) < width and any(map(str.strip, row)) for row in rows]
    omits_empty_cells = sum(short_flags) > 1 and not any(any(row) and not row[-1] for row in rows)
    for row_number, row, is_short in zip(count(first_row_number), rows, short_flags):
        if any(map(str.strip, row[width:])):
            advice = f"Quote each cell that contains {separator!r}."
        elif is_short and not omits_empty_cells:
            advice = "The row is truncated or lacks a cell: correct or delete it."
        else:
            continue
        reason = f"the header has {width} cells, this row {len(row)}. {advice}"
        raise create_row_error(origin, row_number, reason)
