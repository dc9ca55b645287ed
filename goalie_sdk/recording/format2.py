"""The tables of recording format 2, which docs/recording-format.md specifies.

A commit appends one `journal` row. Compaction later moves the records to `blocks`. Invariants:

- The ids of both tables are consecutive and `state` has their bounds, so a hidden row is noticed.
- `state` says which journal records are already in blocks, so each record is read exactly once.
- SQLite can leave stale copies of what it moves between B-tree pages, even with `secure_delete`.
  So a block starts with a page of zeros, which puts its content in overflow pages; the indexes
  have no names; and an erasure deletes the whole journal.
"""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec import Struct, msgpack

from goalie_sdk.recording import database
from goalie_sdk.recording.block import Block
from goalie_sdk.recording.codec import decode_block, decode_summary, encode_block
from goalie_sdk.recording.segment import JournalSegment
from goalie_sdk.recording.stored_file import Catalog, StoredFile

_SCHEMA = f"""
PRAGMA page_size = {database.PAGE_BYTES};
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
PRAGMA application_id = {database.APPLICATION_ID};
PRAGMA user_version = {database.FORMAT_VERSION};
CREATE TABLE state (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE journal (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE blocks (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE journal_index (bucket INTEGER PRIMARY KEY);
CREATE TABLE block_index (
    bucket INTEGER, last_seq INTEGER, block INTEGER, PRIMARY KEY (bucket, last_seq, block)
) WITHOUT ROWID;
COMMIT;
PRAGMA journal_mode = WAL;
"""
_BLOCK_PADDING = bytes(database.PAGE_BYTES)
_MAX_ROW_COUNT = 1 << 20  # bounds an id range that is read from a table that may be damaged
_INDEX_MODULUS = 2**31 - 1
_SUMMARIZE_INDEX = f"""
SELECT count(DISTINCT bucket), coalesce(sum((bucket + last_seq + block + 1) % {_INDEX_MODULUS}), 0)
FROM block_index
"""
_SELECT_SESSION_BLOCKS = """
SELECT block FROM block_index WHERE bucket = ? AND last_seq > ? ORDER BY last_seq
"""


class FileState(Struct):
    """The content of the `state` row.

    Attributes:
        edit_count: Incremented each time that the whole journal is compacted.
        first_journal_id: Journal rows with lower ids are compacted, and may not be deleted yet.
        sealed_journal_id, compacted_buckets: In the journal rows up to that id, the records of the
            buckets below that number are compacted.
        index_checksum: The sum in `_SUMMARIZE_INDEX`.
        last_write_time: The Unix time of the last commit whose records are in a block.
    """

    edit_count: int = 0
    block_count: int = 0
    first_journal_id: int = 1
    sealed_journal_id: int = 0
    compacted_buckets: int = 0
    index_checksum: int = 0
    last_write_time: float = 0.0


def append_checksum(row_id: int, data: bytes) -> bytearray:
    """Return the stored form of a row, as a bytearray, which `sqlite3` binds faster than bytes."""
    return bytearray(data + zlib.crc32(data, row_id).to_bytes(4))


def create_file(path: Path, blocks: Iterable[Block] = ()) -> None:
    """Create a recording file that contains `blocks`."""
    database.create_database(path, _SCHEMA)
    with closing(database.open_database(path, write=True)) as db, database.write_transaction(db):
        file, state = Format2File(db), FileState()
        file.append_blocks(state, blocks)
        file.write_state(state)


class Format2File(StoredFile):
    """A file of format 2. The methods that take a `FileState` update it; the caller writes it."""

    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__(db)
        self._journal_copy, self._copied_ids = JournalSegment(), range(0)

    def _read_row(self, table: str, row_id: int) -> bytes | None:
        """Return a row's data, or None if the row is missing or fails its checksum."""
        with self._record_corruption(table, row_id):
            query = f"SELECT CAST(data AS BLOB) FROM {table} WHERE id = ?"
            stored: bytes = (self.db.execute(query, (row_id,)).fetchone() or [None])[0] or b""
            if zlib.crc32(data := stored[:-4], row_id).to_bytes(4) == stored[-4:]:
                return data
            self.damage.add((table, row_id))
        return None

    def _read_id_range(self, table: str, first_id: int) -> range:
        """Return the ids from `first_id` to the last one in `table`."""
        last_id = 0
        with self._record_corruption(table):
            query = f"SELECT max(rowid) FROM {table} WHERE rowid < ?"
            last_id = self.db.execute(query, (first_id + _MAX_ROW_COUNT,)).fetchone()[0] or 0
        return range(first_id, max(first_id, last_id + 1))

    def read_state(self) -> FileState:
        """Return the state. If it is damaged, return one that covers all rows of the tables."""
        if (data := self._read_row("state", 1)) is not None:
            return msgpack.decode(data, type=FileState)
        state = FileState(block_count=len(self._read_id_range("blocks", 1)))
        with self._record_corruption("journal"):
            (first_id,) = self.db.execute("SELECT min(rowid) FROM journal").fetchone()
            state.first_journal_id = max(first_id or 1, 1)
        return state

    def write_state(self, state: FileState) -> None:
        """Replace the `state` row."""
        row = append_checksum(1, msgpack.encode(state))
        self.db.execute("REPLACE INTO state VALUES (1, ?)", (row,))

    def read_edit_count(self) -> int:
        return self.read_state().edit_count

    def iter_journal_blobs(self, row_ids: Iterable[int]) -> Iterator[bytes]:
        """Yield the stored form of the journal entries that have `row_ids`."""
        return filter(None, (self._read_row("journal", row_id) for row_id in row_ids))

    def _iter_journal_blocks(self, state: FileState) -> Iterator[Block]:
        with self._record_corruption("journal"):  # a damaged id can move a row out of the range
            (last_id,) = self.db.execute("SELECT max(rowid) FROM journal").fetchone()
            if last_id is not None:
                self._read_row("journal", last_id)
        row_ids = self._read_id_range("journal", state.first_journal_id)
        sealed_count = max(state.sealed_journal_id + 1 - state.first_journal_id, 0)
        sealed_ids, active_ids = row_ids[:sealed_count], row_ids[sealed_count:]
        for segment_ids, min_bucket in ((sealed_ids, state.compacted_buckets), (active_ids, 0)):
            segment = JournalSegment(self.iter_journal_blobs(segment_ids))
            yield from (segment.build_block(*plan) for plan in segment.plan_blocks(min_bucket))

    def _read_block_data(self, block_id: int) -> bytes:
        return (self._read_row("blocks", block_id) or b"")[len(_BLOCK_PADDING) :]

    def read_catalog(self) -> Catalog:
        state, session_count = self.read_state(), 0
        summaries = {
            block_id: decode_summary(data)
            for block_id in range(1, state.block_count + 1)
            if (data := self._read_block_data(block_id))
        }
        # Encoding prunes the dictionaries, which the blocks of a segment share.
        journal_blocks = list(
            map(decode_block, map(encode_block, self._iter_journal_blocks(state)))
        )
        with self._record_corruption("block_index"):
            session_count, index_checksum = self.db.execute(_SUMMARIZE_INDEX).fetchone()
            if index_checksum != state.index_checksum and not self.damage:
                self.damage.add(("block_index", 0))
        write_times = [state.last_write_time, *(block.written.max() for block in journal_blocks)]
        return Catalog(summaries, journal_blocks, session_count, float(max(write_times)))

    def iter_blocks(self, row_ids: Sequence[int]) -> Iterator[Block]:
        return map(decode_block, filter(None, map(self._read_block_data, row_ids)))

    def _find_block_ids(self, session: str, after_seq: int, reverse: bool) -> list[int]:
        """Return the blocks in which the session's bucket has records after `after_seq`."""
        query = _SELECT_SESSION_BLOCKS + " DESC" * reverse
        return [
            row[0] for row in self.db.execute(query, (database.compute_bucket(session), after_seq))
        ]

    def iter_session_runs(self, session: str, after_seq: int, reverse: bool) -> Iterator[Block]:
        stored_blocks = self.iter_blocks(self._find_block_ids(session, after_seq, reverse))
        sources = [stored_blocks, self._iter_journal_runs(session, reverse)]
        for block in chain(*reversed(sources)) if reverse else chain(*sources):
            runs = [run for run, name in enumerate(block.sessions) if name == session]
            for run in sorted(runs, key=block.last_seqs.tolist().__getitem__, reverse=reverse):
                yield block.take_runs(np.array([run]))

    def _iter_journal_runs(self, session: str, reverse: bool) -> Iterator[Block]:
        query = "SELECT 1 FROM journal_index WHERE bucket = ?"
        if self.db.execute(query, (database.compute_bucket(session),)).fetchone():
            segments = self.get_journal_segments()
            for segment in reversed(segments) if reverse else segments:
                yield from filter(None, [segment.find_session(session)])

    def get_journal_segments(self) -> list[JournalSegment]:
        """Return a copy of the journal, oldest records first. Only new rows are decoded."""
        row_ids = self._read_id_range("journal", self.read_state().first_journal_id)
        if row_ids.start != self._copied_ids.start:
            self._journal_copy, self._copied_ids = JournalSegment(), row_ids[:0]
        new_ids = row_ids[len(self._copied_ids) :]
        self._journal_copy.pending_blobs += self.iter_journal_blobs(new_ids)
        self._copied_ids = row_ids
        return [self._journal_copy]

    def append_blocks(self, state: FileState, blocks: Iterable[Block]) -> None:
        """Store and index `blocks`."""
        for block in blocks:
            if block.sessions:
                state.block_count += 1
                state.last_write_time = max(state.last_write_time, float(block.written.max()))
                self._write_block(state, state.block_count, block)

    def replace_block(self, state: FileState, block_id: int, old: Block, new: Block) -> None:
        """Overwrite a block. If `new` has no runs, an empty row remains."""
        rows = _list_index_rows(block_id, old)
        delete = "DELETE FROM block_index WHERE bucket = ? AND last_seq = ? AND block = ?"
        self.db.executemany(delete, rows)
        state.index_checksum -= _compute_index_checksum(rows)
        self._write_block(state, block_id, new)

    def _write_block(self, state: FileState, block_id: int, block: Block) -> None:
        data = _BLOCK_PADDING + encode_block(block) if block.sessions else b""
        row = (block_id, append_checksum(block_id, data))
        self.db.execute("REPLACE INTO blocks VALUES (?, ?)", row)
        index_rows = _list_index_rows(block_id, block)
        self.db.executemany("INSERT INTO block_index VALUES (?, ?, ?)", index_rows)
        state.index_checksum += _compute_index_checksum(index_rows)

    def compact_journal(self) -> FileState:
        """Move all journal records to blocks, and return the state that was written."""
        state = self.read_state()
        self.append_blocks(state, self._iter_journal_blocks(state))
        state.first_journal_id = self._read_id_range("journal", state.first_journal_id).stop
        state.sealed_journal_id = state.compacted_buckets = 0
        state.edit_count += 1
        self.db.execute("DELETE FROM journal")
        self.db.execute("DELETE FROM journal_index")
        self.write_state(state)
        return state


def _list_index_rows(block_id: int, block: Block) -> list[tuple[int, int, int]]:
    keys = dict.fromkeys(zip(block.buckets.tolist(), block.last_seqs.tolist(), strict=True))
    return [(bucket, last_seq, block_id) for bucket, last_seq in keys]


def _compute_index_checksum(rows: Iterable[tuple[int, int, int]]) -> int:
    return sum((sum(row) + 1) % _INDEX_MODULUS for row in rows)
