"""Reads the sheets of an xlsx workbook, after checking that they fit in memory."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial, reduce
from pathlib import Path, PurePosixPath
from typing import IO, Any

import polars as pl

from goalie_sdk.corpus.readers.archives import open_zip
from goalie_sdk.corpus.readers.blocks import Block, HeaderPredicate
from goalie_sdk.corpus.readers.headers import (
    HEADER_SEARCH_ROWS,
    check_column_names,
    has_several_cells,
)
from goalie_sdk.corpus.readers.log_file import EmptyLogError, LogFile, check_unpacked_size
from goalie_sdk.corpus.readers.options import ReadLimits
from goalie_sdk.errors import DataError

# A row or cell tag: its name, the letters and digits of its optional `r`, and `/` if it is empty.
_ROW_OR_CELL = re.compile(
    rb"""<(?:\w+:)?(row|c)(?=[\s/>])(?:[^>]*?\sr=["']([A-Z]{0,9})(\d{1,18})["'])?[^>]*?(/?)>"""
)
_XML_CHUNK_BYTES = 1 << 20
_MAX_TAG_BYTES = 1 << 10


def read_workbook(log: LogFile, is_header: HeaderPredicate, limits: ReadLimits) -> Iterator[Block]:
    """Yield each sheet with a log header, else the largest, so an error can list its columns."""
    import fastexcel

    path, source = log.path, log.get_seekable_source(limits.max_unpacked_bytes)
    failure_message = f"{path} is corrupt or is not a workbook"
    with open_zip(source, failure_message) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
        check_unpacked_size(path, sum(part.file_size for part in parts), limits.max_unpacked_bytes)
        for part in parts:
            if "worksheets/" in part.filename:
                with archive.open(part) as xml:
                    name = PurePosixPath(part.filename).stem
                    _check_used_range(xml, path, name, limits.max_empty_sheet_cells)
    try:
        workbook = fastexcel.read_excel(source)
        load_as_strings = partial(
            workbook.load_sheet, header_row=None, skip_rows=0, dtypes="string"
        )
        sheets = {name: load_as_strings(name).to_polars() for name in workbook.sheet_names}
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        raise DataError(f"{failure_message}: {str(error).splitlines()[0]}") from error

    def build_block(name: str, header_index: int) -> Block:
        body = sheets[name][header_index + 1 :]
        load_typed = partial(workbook.load_sheet, name, header_row=None, skip_rows=header_index + 1)
        return Block(
            origin=f"{path} (sheet {name})" if len(sheets) > 1 else str(path),
            header=first_rows[name][header_index],
            height=body.height,
            read_column=partial(_read_sheet_column, body, load_typed),
            first_row_number=header_index + 2,
            is_spreadsheet=True,
        )

    first_rows: dict[str, Sequence[Sequence[str]]] = {
        name: cells.head(HEADER_SEARCH_ROWS).fill_null("").rows()
        for name, cells in sheets.items()
        if cells.height
    }
    if not first_rows:
        raise EmptyLogError(f"{path} is empty.")
    header_indices = {name: _find_row(rows, is_header) for name, rows in first_rows.items()}
    blocks = [
        build_block(name, index) for name, index in header_indices.items() if index is not None
    ]
    if not blocks:
        name = max(first_rows, key=lambda name: sheets[name].height)
        index = _find_row(first_rows[name], has_several_cells) or 0
        blocks = [block := build_block(name, index)]
        next_row = next(iter(first_rows[name][index + 1 :]), ())
        check_column_names(block.origin, index + 1, block.header, next_row)
    yield from blocks


def _find_row(rows: Sequence[Sequence[str]], predicate: HeaderPredicate) -> int | None:
    return next((index for index, row in enumerate(rows) if predicate(row)), None)


def _check_used_range(xml: IO[bytes], path: Path, sheet_name: str, max_empty_cells: int) -> None:
    """Reject a sparse sheet: fastexcel allocates its whole used range, and aborts if that fails.

    The sheet's `dimension` element is not used, since it is optional and includes styled cells.
    """
    row = column = last_row = last_column = filled_count = 0
    partial_tag = b""
    while content := xml.read(_XML_CHUNK_BYTES):
        text = partial_tag + content
        partial_tag = text[text.rfind(b">") + 1 :][-_MAX_TAG_BYTES:]
        for tag, letters, digits, is_empty in _ROW_OR_CELL.findall(text):
            if tag == b"row":  # without `r`, a row or cell follows the previous one
                row, column = int(digits or row + 1), 0
                continue
            column = _parse_column_number(letters) if letters else column + 1
            if not is_empty:
                last_column, last_row = max(last_column, column), max(last_row, int(digits or row))
                filled_count += 1
    empty_count = last_column * last_row - filled_count
    if empty_count > max_empty_cells:
        raise DataError(
            f"{path}: the used range of {sheet_name}, A1:{_format_column(last_column)}{last_row}, "
            f"has {empty_count:,} empty cells; the limit is {max_empty_cells:,}. Delete the cells "
            "outside the table, or save the table as .csv."
        )


def _format_column(number: int) -> str:
    """Reverse `_parse_column_number`."""
    quotient, remainder = divmod(number - 1, 26)
    return (_format_column(quotient) if quotient else "") + chr(ord("A") + remainder)


@lru_cache(1 << 14)
def _parse_column_number(letters: bytes) -> int:
    """Convert a column's letters to its 1-based number: A is 1 and AA is 27."""
    return reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters, 0)


def _read_sheet_column(body: pl.DataFrame, load_typed: Callable[[], Any], index: int) -> pl.Series:
    """Return a column as strings, or as floats if the workbook rounded its 16-digit numbers."""
    cells = body.to_series(index)
    if cells.str.contains(r"^\d{16,}$").any():
        typed_cells: pl.Series = load_typed().to_polars().to_series(index)
        return typed_cells if typed_cells.dtype.is_float() else cells
    return cells
