"""An in-memory copy of consecutive journal entries, which is sorted into blocks once it is full."""

import math
import struct
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from goalie_sdk.recording.block import BLOCK_RECORDS, Block
from goalie_sdk.recording.column_builder import ColumnBuilder, Dictionary, join_field
from goalie_sdk.recording.columns import Indices, compute_offsets, expand_ranges
from goalie_sdk.recording.database import compute_bucket
from goalie_sdk.recording.journal import JournalEntry, decode_entry

_TIME = struct.Struct("=d")
_RECORDS_PER_CONVERSION = 1000  # few enough that their objects stay in the CPU cache
# With these, large records make a compaction step little longer than ordinary ones.
_BYTES_PER_CONVERSION, _BYTES_PER_BLOCK = 256 << 10, 1 << 20


class JournalSegment:
    """Converts entries to arrays in compaction or on demand, not at each commit.

    Attributes:
        pending_blobs: The stored form of the entries that are not yet converted. Append to it.
    """

    def __init__(self, blobs: Iterable[bytes] = ()) -> None:
        self.pending_blobs = deque(blobs)
        self._builder, self._sessions = ColumnBuilder(), Dictionary()
        self._session_codes, self._written = bytearray(), bytearray()  # one item per record
        self._converted_bytes = 0
        self._players: dict[str, str] = {}  # by session
        self._goal_renames: dict[str, str] = {}
        self._key_id: str | None = None  # a writer has one key, and starts with an empty journal

    def convert_pending(self, min_records: float = math.inf) -> None:
        """Convert all pending entries, or the first ones that have at least `min_records`."""
        blobs = self.pending_blobs
        while blobs and min_records > 0:
            entries, record_count = [], 0
            max_bytes = self._converted_bytes + _BYTES_PER_CONVERSION
            while (
                blobs
                and record_count < _RECORDS_PER_CONVERSION
                and self._converted_bytes < max_bytes
            ):
                self._converted_bytes += len(blobs[0])
                entries.append(decode_entry(blobs.popleft()))
                record_count += len(entries[-1].events)
            self._add_entries(entries)
            min_records -= record_count

    def _add_entries(self, entries: list[JournalEntry[Any]]) -> None:
        sessions = [event.session for entry in entries for event in entry.events]
        self._session_codes += self._sessions.encode_values(sessions)
        if len(self._players) < len(self._sessions) - 1:
            self._players.update(zip(sessions, join_field(entries, "players"), strict=True))
        for entry in entries:
            self._written += _TIME.pack(entry.written) * len(entry.events)
        self._goal_renames |= entries[-1].goal_renames
        self._key_id = entries[-1].key_id
        self._builder.add_entries(entries)

    def find_session(self, session: str) -> Block | None:
        """Return the records of `session` as one run, or None if there are none."""
        self.convert_pending()
        if (code := self._sessions.get(session)) is None:
            return None
        rows = np.flatnonzero(np.frombuffer(self._session_codes, np.uint32) == code)
        return self.build_block(rows, np.array([len(rows)]))

    def plan_blocks(self, min_bucket: int = 0) -> list[tuple[Indices, Indices]]:
        """Return the arguments of `build_block` for the sessions from `min_bucket` on.

        The blocks are in the order of their buckets, and no bucket is in two of them.
        """
        self.convert_pending()
        codes = np.frombuffer(self._session_codes, np.uint32)
        lengths = np.bincount(codes)[1:]
        buckets = np.fromiter(map(compute_bucket, self._sessions.items_by_code[1:]), np.int64)
        order = np.argsort(buckets, kind="stable")
        order = order[buckets[order] >= min_bucket]
        # NumPy uses a radix sort for integers of up to 16 bits.
        rows_by_code = np.argsort(codes.astype(np.min_scalar_type(len(lengths))), kind="stable")
        starts, lengths, buckets = compute_offsets(lengths)[order], lengths[order], buckets[order]
        bucket_offsets = compute_offsets(lengths)[np.searchsorted(buckets, buckets)]
        fitting_count = 1 + len(codes) * _BYTES_PER_BLOCK // max(self._converted_bytes, 1)
        block_indices = bucket_offsets // min(BLOCK_RECORDS, fitting_count)
        _, first_runs = np.unique(block_indices, return_index=True)
        return [
            (rows_by_code[expand_ranges(starts[runs], lengths[runs])], lengths[runs])
            for runs in np.split(np.arange(len(order)), first_runs)[1:]
        ]

    def build_block(self, rows: Indices, run_lengths: Indices) -> Block:
        """Return the records at the indices `rows`, which consist of runs of one session each."""
        last_rows = rows[np.cumsum(run_lengths) - 1]
        codes = np.frombuffer(self._session_codes, np.uint32)[last_rows].tolist()
        sessions = [self._sessions.items_by_code[code] for code in codes]
        return Block(
            sessions,
            [self._players[session] for session in sessions],
            np.frombuffer(self._written)[last_rows].round(3),
            run_lengths,
            self._builder.get_columns().take_rows(rows),
            self._goal_renames,
            self._key_id,
        )
