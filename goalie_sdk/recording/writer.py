"""The writer of one recording file, which a server locks for its lifetime."""

import logging
import sqlite3
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from secrets import token_hex
from typing import Any

from filelock import Timeout

from goalie_sdk.errors import DataError, GoalieError
from goalie_sdk.files import write_atomically
from goalie_sdk.recording import database
from goalie_sdk.recording.compaction import CompactingFile
from goalie_sdk.recording.format2 import append_checksum, create_file
from goalie_sdk.recording.journal import JournalEntry, compress_blob, decode_entry, encode_entry
from goalie_sdk.recording.wal import WalSyncer
from goalie_sdk.recording.wal_recovery import find_wal_damage

SEGMENT_BYTES = 20 << 20
# An editor creates this trigger, so that the writer notices the edit at no cost to other commits.
CREATE_EDIT_TRIGGER = """
CREATE TRIGGER IF NOT EXISTS edited BEFORE INSERT ON journal
BEGIN SELECT RAISE(ABORT, 'edited'); END
"""
_INSERT_ENTRY = "INSERT INTO journal VALUES (?, ?)"
_MAX_INDEXED_SESSIONS = 150_000
_PAGES_PER_COMPACTION_STEP = 100  # an estimate
_log = logging.getLogger(__name__)


class RecordingWriter:
    """Appends to the newest file in `directory` that no other server has locked, or to a new one.

    A commit survives a process crash immediately, and a power failure after the next WAL sync.

    Args:
        segment_bytes: Compaction starts when this much, uncompressed, is in the journal.
        create: Use a new file even if an existing one is available.

    Attributes:
        path, file: The file that is written.
    """

    def __init__(
        self, directory: Path, *, segment_bytes: int = SEGMENT_BYTES, create: bool = False
    ) -> None:
        self.directory, self._segment_bytes = directory, segment_bytes
        self._is_corrupt = False
        directory.mkdir(0o700, parents=True, exist_ok=True)
        for path in [] if create else reversed(database.list_recording_files(directory)):
            try:
                if self._open_file(path):
                    return
            except Timeout:  # another server has the lock
                pass
            except (GoalieError, PermissionError) as error:
                _log.warning("%s The file is skipped and not modified.", error)
        name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{token_hex(4)}"
        self._open_file(directory / f"{name}{database.RECORDING_SUFFIX}", create=True)

    def _open_file(self, path: Path, *, create: bool = False) -> bool:
        """Lock and open `path`. Return False if it has an earlier format."""
        with ExitStack() as stack, database.translate_database_errors(path):
            stack.enter_context(database.create_writer_lock(path))
            if create:
                with write_atomically(path) as temporary_path:
                    create_file(temporary_path)
            elif find_wal_damage(path):  # a write would destroy the commits after the damage
                raise DataError(f"The recording {path} has a damaged write-ahead log.")
            db = stack.enter_context(closing(database.open_database(path, write=True)))
            if database.read_format_version(db) != database.FORMAT_VERSION:
                return False
            self.path, self.file, self._cursor = path, CompactingFile(db), db.cursor()
            self._restart_journal()
            self._syncer = stack.enter_context(closing(WalSyncer(path, self._last_id)))
            self._resources = stack.pop_all()
        return True

    def _restart_journal(self) -> None:
        """Compact what an earlier writer or an editor left in the journal."""
        file = self.file
        file.damage.clear()
        with database.write_transaction(file.db):
            file.db.execute("DROP TRIGGER IF EXISTS edited")
            state = file.compact_journal()
            if file.damage:  # rolls back, so that readers still report the damage
                self._is_corrupt = True
                raise DataError(f"The recording {self.path} is damaged.")
        file.reset_segments(state)
        self._last_id, self._active_bytes = state.first_journal_id - 1, 0
        self._indexed_sessions: set[str] = set()  # they are known to be in `journal_index`

    @property
    def needs_new_file(self) -> bool:
        """Whether the file was deleted or is corrupt."""
        return self._syncer.is_deleted or self._is_corrupt

    def check_deletion(self) -> None:
        """Update `needs_new_file` now instead of at the next WAL sync."""
        with suppress(OSError):
            self._syncer.check_deletion()

    def read_unsynced_entries(self) -> list[JournalEntry[Any]]:
        """Return the entries that may have been committed after the file was deleted."""
        with suppress(sqlite3.Error):
            row_ids = range(self._syncer.synced_id + 1, self._last_id + 1)
            return list(map(decode_entry, self.file.iter_journal_blobs(row_ids)))
        return []

    def append_entry(self, entry: JournalEntry[Any], sessions: list[str]) -> bool:
        """Commit `entry`, whose events belong to `sessions`, as one journal row, and return True.

        If another connection has edited the file since the last call, commits nothing and returns
        False; the caller then checks for erased sessions and calls again.
        """
        syncer, file = self._syncer, self.file
        if error := syncer.error:
            syncer.error = None
            raise error
        row_id, encoded = self._last_id + 1, encode_entry(entry)
        try:
            needs_step = file.is_compacting or self._active_bytes > self._segment_bytes
            if needs_step and not self._advance_compaction(len(sessions)):
                self._restart_journal()
                return False
            data = append_checksum(row_id, blob := compress_blob(encoded))
            if self._indexed_sessions.issuperset(sessions):
                self._cursor.execute(_INSERT_ENTRY, (row_id, data))
            else:
                self._insert_with_new_sessions(row_id, data, sessions)
        except sqlite3.IntegrityError:  # the edit trigger
            self._restart_journal()
            return False
        except sqlite3.DatabaseError as error:
            self._is_corrupt |= database.is_corruption(error)
            raise
        file.active_segment.pending_blobs.append(blob)
        self._active_bytes += len(encoded)
        self._last_id = syncer.committed_id = row_id
        syncer.page_count += 1 + len(data) // database.PAGE_BYTES
        return True

    def _insert_with_new_sessions(self, row_id: int, data: bytearray, sessions: list[str]) -> None:
        if len(self._indexed_sessions) > _MAX_INDEXED_SESSIONS:
            self._indexed_sessions.clear()
        new_sessions = set(sessions) - self._indexed_sessions
        buckets = [(database.compute_bucket(session),) for session in new_sessions]
        with self.file.db as db:
            db.execute("BEGIN IMMEDIATE")
            db.execute(_INSERT_ENTRY, (row_id, data))
            db.executemany("INSERT OR IGNORE INTO journal_index VALUES (?)", buckets)
        self._indexed_sessions |= new_sessions
        self._syncer.page_count += len(buckets)

    def _advance_compaction(self, appended_count: int) -> bool:
        if not self.file.is_compacting:
            self.file.seal_segment(self._last_id)
            self._active_bytes = 0
        self._syncer.page_count += _PAGES_PER_COMPACTION_STEP
        return self.file.compact_step(appended_count)

    def close(self) -> None:
        """Compact the journal, release its pages, sync the file and release the lock."""
        with self._resources:
            if self.needs_new_file:
                return
            try:
                self.file.db.rollback()  # an interrupted call may have left a transaction open
                self._restart_journal()
                self.file.db.executescript("PRAGMA incremental_vacuum")
            except database.STORAGE_ERRORS as error:
                _log.warning("The journal of %s remains uncompacted: %s", self.path, error)
