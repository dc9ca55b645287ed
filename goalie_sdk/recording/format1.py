"""Reads recording format 1, which is no longer written. Erasure rewrites a file as format 2.

A `journal` row has the records of one commit, and a `chunks` row has records of one session. A
record can be in both tables. An erased chunk consists of zero blobs.
"""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain
from typing import Any

import msgspec
from msgspec import msgpack

from goalie_sdk.recording.block import BLOCK_RECORDS, Block, convert_chunks
from goalie_sdk.recording.codec import BlockSummary
from goalie_sdk.recording.database import compute_bucket
from goalie_sdk.recording.journal import decompress_blob
from goalie_sdk.recording.records import Chunk, Record
from goalie_sdk.recording.stored_file import Catalog, StoredFile

_ESTIMATED_RECORD_BYTES = 15
_ROWS_PER_QUERY = 200
_DECODING_ERRORS = (msgspec.DecodeError, RuntimeError, TypeError, ValueError)
_SELECT_SUMMARIES = """
SELECT rowid, CAST(session AS BLOB), length(records), CAST(written AS REAL) FROM chunks
WHERE bucket IS NOT zeroblob(4) ORDER BY rowid
"""
_SELECT_BY_IDS = """
SELECT chunks.rowid, CAST(bucket AS BLOB), last_seq,
    CAST(session AS BLOB), CAST(player AS BLOB), written, CAST(records AS BLOB)
FROM json_each(?) AS ids CROSS JOIN chunks ON chunks.rowid = ids.value
"""
_SELECT_BY_SESSION = """
SELECT id FROM chunks WHERE bucket IN (?, ?) AND session = ? AND last_seq > ? ORDER BY last_seq
"""
_SELECT_JOURNAL = """
SELECT rowid, written, CAST(owners AS BLOB), CAST(records AS BLOB) FROM journal WHERE rowid > ?
"""
_decode_owners = msgpack.Decoder(tuple[list[str], list[str]]).decode
# With props that stay encoded, `convert_chunks` decodes equal props only once.
_RECORD_FIELDS = [
    (field.name, msgspec.Raw if field.name == "props" else field.type, field.default)
    for field in msgspec.structs.fields(Record)[: Record.__struct_fields__.index("world") + 1]
]
_StoredRecord: Any = msgspec.defstruct("StoredRecord", _RECORD_FIELDS, array_like=True, gc=False)
_decode_records = msgpack.Decoder(list[_StoredRecord]).decode


class Format1File(StoredFile):
    """A file of format 1. Only its compressed blobs have checksums."""

    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__(db)
        self._journal_chunks: dict[tuple[str, str], Chunk] = {}
        self._journal_edit_count, self._last_journal_id = -1, 0

    def read_edit_count(self) -> int:
        with self._record_corruption("meta"):
            return int(self.db.execute("SELECT total(edits) FROM meta").fetchone()[0])
        return 0

    def read_catalog(self) -> Catalog:
        summaries, write_times = {}, [0.0]
        with self._record_corruption("chunks"):
            self.db.execute(_SELECT_BY_IDS, ("[]",))  # a damaged schema fails now, not in a shard
            for row_id, session, size_bytes, written in self.db.execute(_SELECT_SUMMARIES):
                write_times.append(written or 0.0)
                bucket = compute_bucket((session or b"").decode(errors="replace"))
                record_count = 1 + (size_bytes or 0) // _ESTIMATED_RECORD_BYTES
                summaries[row_id] = BlockSummary(bucket, bucket, record_count)
        session_count = len({summary.min_bucket for summary in summaries.values()})
        journal_blocks = list(self._group_chunks(self._read_journal().values()))
        by_bucket = sorted(summaries.items(), key=lambda item: item[1].min_bucket)
        write_times += [float(block.written.max()) for block in journal_blocks]
        return Catalog(dict(by_bucket), journal_blocks, session_count, max(write_times))

    def iter_blocks(self, row_ids: Sequence[int]) -> Iterator[Block]:
        id_batches = batched(row_ids, _ROWS_PER_QUERY, strict=False)
        return self._group_chunks(chain.from_iterable(map(self._read_chunks, id_batches)))

    def iter_session_runs(self, session: str, after_seq: int, reverse: bool) -> Iterator[Block]:
        # The index has the full CRC-32, of which a bucket omits the lowest bit.
        checksums = [(2 * compute_bucket(session) + bit).to_bytes(4) for bit in (0, 1)]
        query = _SELECT_BY_SESSION + " DESC" * reverse
        row_ids = self.db.execute(query, (*checksums, session, after_seq)).fetchall()
        blocks = chain.from_iterable(map(self.iter_blocks, row_ids))
        chunks = [chunk for chunk in self._read_journal().values() if chunk.session == session]
        journal_blocks = chain.from_iterable(self._convert_group([chunk]) for chunk in chunks)
        return chain(journal_blocks, blocks) if reverse else chain(blocks, journal_blocks)

    def _read_chunks(self, row_ids: Sequence[int]) -> Iterator[Chunk]:
        """Read the rows with one query, or separately if one of them is on a damaged page."""
        rows = None
        with self._record_corruption("chunks", row_ids[0] if len(row_ids) == 1 else 0):
            rows = self.db.execute(_SELECT_BY_IDS, (str(list(row_ids)),)).fetchall()
        if rows is None and len(row_ids) > 1:
            return chain.from_iterable(self._read_chunks([row_id]) for row_id in row_ids)
        return self._decode_chunks(rows or [])

    def _decode_chunks(self, rows: Iterable[Any]) -> Iterator[Chunk]:
        for row_id, bucket, last_seq, session, player, written, blob in rows:
            try:
                owners = str(session, "utf-8"), str(player, "utf-8")
                chunk = Chunk(*owners, float(written), _decode_records(decompress_blob(blob)))
                if bucket != zlib.crc32(session).to_bytes(4):
                    raise ValueError("a chunk's session id does not match its bucket")
                if not chunk.records or chunk.records[-1].seq != last_seq:
                    raise ValueError("a chunk's records do not end at its last_seq")
            except _DECODING_ERRORS:
                self.damage.add(("chunks", row_id))
            else:
                yield chunk

    def _read_journal(self) -> dict[tuple[str, str], Chunk]:
        """Return the journal's records by session and player. Only new rows are decoded."""
        if (edit_count := self.read_edit_count()) != self._journal_edit_count:
            self._journal_edit_count, self._last_journal_id = edit_count, 0
            self._journal_chunks = {}
        chunks = self._journal_chunks
        with self._record_corruption("journal"):
            rows = self.db.execute(_SELECT_JOURNAL, (self._last_journal_id,))
            for self._last_journal_id, written, owners_blob, blob in rows:
                try:
                    owners = _decode_owners(decompress_blob(owners_blob))
                    items = [*zip(*owners, _decode_records(decompress_blob(blob)), strict=True)]
                    written = float(written)
                except _DECODING_ERRORS:
                    self.damage.add(("journal", self._last_journal_id))
                    continue
                for session, player, record in items:
                    records = chunks[session, player].records if (session, player) in chunks else []
                    records.append(record)
                    chunks[session, player] = Chunk(session, player, written, records)
        return chunks

    def _group_chunks(self, chunks: Iterable[Chunk]) -> Iterator[Block]:
        group, record_count = [], 0
        for chunk in chunks:
            group.append(chunk)
            if (record_count := record_count + len(chunk.records)) >= BLOCK_RECORDS:
                yield from self._convert_group(group)
                group, record_count = [], 0
        if group:
            yield from self._convert_group(group)

    def _convert_group(self, chunks: list[Chunk]) -> list[Block]:
        """Return one block, or one for each undamaged chunk if the props of any are damaged."""
        try:
            return [convert_chunks(chunks, with_outputs=self.needs_outputs)]
        except _DECODING_ERRORS:
            if len(chunks) == 1:
                self.damage.add((f"session {chunks[0].session}", chunks[0].records[0].seq))
                return []
        return [block for chunk in chunks for block in self._convert_group([chunk])]
