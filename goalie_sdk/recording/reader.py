"""The reader of one recording file. A server may be writing to the file concurrently."""

import logging
import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from goalie_sdk.errors import GoalieError
from goalie_sdk.recording import database
from goalie_sdk.recording.block import Block
from goalie_sdk.recording.codec import BlockSummary, summarize_block
from goalie_sdk.recording.format1 import Format1File
from goalie_sdk.recording.format2 import Format2File
from goalie_sdk.recording.journal import compress_blob, decompress_blob
from goalie_sdk.recording.stored_file import Catalog, StoredFile
from goalie_sdk.recording.wal_recovery import RecoveredCopy, find_wal_damage

_MAX_CACHED_RECORDS = 10_000_000  # of format 1, at about 10 bytes each
_log = logging.getLogger(__name__)

type _CachedBlock = tuple[BlockSummary, bytes]


class Shard(NamedTuple):
    """One of `shard_count` hash ranges of session ids. A session has the same shard in any file."""

    shard_index: int
    shard_count: int

    @property
    def buckets(self) -> range:
        """The values of `compute_bucket` that belong to this shard."""
        bounds = (self.shard_index, self.shard_index + 1)
        return range(*(database.BUCKET_COUNT * index // self.shard_count for index in bounds))

    def overlaps_block(self, summary: BlockSummary) -> bool:
        """Return whether the block may have sessions of this shard."""
        buckets = self.buckets
        return summary.min_bucket < buckets.stop and summary.max_bucket >= buckets.start

    def compute_total_progress(self, shard_fraction: float) -> float:
        """Convert the completed fraction of this shard to the completed fraction of all shards."""
        return (self.shard_index + shard_fraction) / self.shard_count


ALL_SESSIONS = Shard(0, 1)


def create_stored_file(db: sqlite3.Connection) -> StoredFile:
    """Return the reader for the format of `db`."""
    return Format1File(db) if database.read_format_version(db) == 1 else Format2File(db)


def _cache_block(block: Block) -> _CachedBlock:
    """Compress `block` for this process only, which is faster than `encode_block`."""
    return summarize_block(block), compress_blob(pickle.dumps(block))


class RecordingReader:
    """Reads the undamaged part of a file, which is open only during a call.

    Each session is read from one snapshot.

    Attributes:
        session_count, record_count: Estimates.
        last_write_time: The Unix time of the last commit before the file was opened, or 0.
        error: Why the file as a whole could not be read, or None.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.format_version = path, database.FORMAT_VERSION
        self.error: GoalieError | None = None
        self._catalog, self._catalog_key = Catalog({}, [], 0, 0.0), (0, 0, 0)
        self._damage: set[tuple[str, int]] = set()
        self._reported_count = 0
        self._converted_blocks: dict[bool, list[_CachedBlock]] = {}  # by `needs_outputs`
        self._recovered_copy: RecoveredCopy | None = None
        try:
            with database.translate_database_errors(path):
                if wal_damage := find_wal_damage(path):
                    self._damage.update(("wal", index) for index in range(wal_damage.damaged_count))
                    self._recovered_copy = RecoveredCopy(path, wal_damage)
            with self._open_snapshot() as file:
                file.check_structure()
        except GoalieError as error:
            self.error = error
        summaries, journal_blocks, self.session_count, self.last_write_time = self._catalog
        self.record_count = sum(summary.record_count for summary in summaries.values())
        self.record_count += sum(block.record_count for block in journal_blocks)

    @property
    def damaged_count(self) -> int:
        """The damaged rows and WAL frames that were met so far. An unreadable file is one."""
        return 1 if self.error else len(self._damage)

    def report_damage(self) -> int:
        """Log a warning for the damage that was not yet reported, and return its count."""
        new_count = self.damaged_count - self._reported_count
        self._reported_count += new_count
        if new_count and self.error:
            _log.warning("%s The file is skipped.", self.error)
        elif new_count:
            message = "The recording %s is damaged. Database rows that are skipped: %d."
            _log.warning(message, self.path, new_count)
        return new_count

    def iter_blocks(
        self, shard: Shard = ALL_SESSIONS, *, needs_outputs: bool = True
    ) -> Iterator[Block]:
        """Yield a shard's records. A session can be in many blocks. See also `StoredFile`."""
        if self.error:
            return
        buckets = shard.buckets
        with self._open_snapshot() as file:
            file.needs_outputs = needs_outputs
            for block in chain(self._iter_stored_blocks(file, shard), self._catalog.journal_blocks):
                is_in_shard = (block.buckets >= buckets.start) & (block.buckets < buckets.stop)
                if is_in_shard.any():
                    yield block.filter_runs(is_in_shard)

    def _iter_stored_blocks(self, file: StoredFile, shard: Shard) -> Iterator[Block]:
        """Format 1 is slow to convert, so a complete pass keeps its result for the later ones."""
        if (cached := self._converted_blocks.get(file.needs_outputs)) is None:
            summaries = self._catalog.summaries.items()
            blocks = file.iter_blocks(
                [key for key, item in summaries if shard.overlaps_block(item)]
            )
            is_cacheable = shard == ALL_SESSIONS and self.record_count <= _MAX_CACHED_RECORDS
            if not (is_cacheable and isinstance(file, Format1File)):
                return blocks
            cached = self._converted_blocks[file.needs_outputs] = list(map(_cache_block, blocks))
        return (
            pickle.loads(decompress_blob(data))
            for summary, data in cached
            if shard.overlaps_block(summary)
        )

    @contextmanager
    def _open_snapshot(self) -> Iterator[StoredFile]:
        """Open the file in a transaction. Reload the catalog if the file was edited or replaced."""
        path = self._recovered_copy.path if self._recovered_copy else self.path
        with (
            database.translate_database_errors(self.path),
            closing(database.open_database(path)) as db,
        ):
            db.execute("BEGIN")
            file, self.format_version = create_stored_file(db), database.read_format_version(db)
            file.damage = self._damage
            key = (self.format_version, path.stat().st_ino, file.read_edit_count())
            if key != self._catalog_key:
                self._catalog, self._catalog_key = file.read_catalog(), key
                self._converted_blocks = {}
            yield file
