"""Physical removal of runs from one recording file, which a server may be writing to."""

import glob
import logging
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

from filelock import Timeout

from goalie_sdk.errors import DataError
from goalie_sdk.files import TEMPORARY_DIRECTORY_PREFIX, write_atomically
from goalie_sdk.recording import database
from goalie_sdk.recording.block import Block
from goalie_sdk.recording.format2 import Format2File, create_file
from goalie_sdk.recording.reader import RecordingReader
from goalie_sdk.recording.wal import checkpoint_wal, truncate_wal
from goalie_sdk.recording.writer import CREATE_EDIT_TRIGGER

type RunFilter = Callable[[Block], Block]  # returns the block itself if it removes nothing

_BLOCKS_PER_TRANSACTION = 8
_TRANSACTIONS_PER_CHECKPOINT = 20
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class FileEditor:
    """Removes runs from the bytes of a file.

    Attributes:
        reader_timeout_s: How long to wait for readers that block the truncation of the WAL.
        pause_s: The pause between transactions. SQLite's lock is not fair, so without a pause a
            server could starve.
    """

    reader_timeout_s: float = 30.0
    pause_s: float = 0.02

    def remove_runs(self, reader: RecordingReader, filter_runs: RunFilter) -> None:
        """Edit a file in place. Rewrite it if it is damaged or has an earlier format."""
        path, is_current = reader.path, reader.format_version == database.FORMAT_VERSION
        for copy_path in path.parent.glob(
            f"{TEMPORARY_DIRECTORY_PREFIX}*/{glob.escape(path.name)}"
        ):
            shutil.rmtree(copy_path.parent)  # an interrupted rewrite left it
        if is_current and not reader.damaged_count:
            self._edit_file(path, filter_runs)
        elif reader.damaged_count or any(
            filter_runs(block) is not block for block in reader.iter_blocks()
        ):
            try:
                self._rewrite_file(path, filter_runs)
            except Timeout:
                if is_current:
                    self._edit_file(path, filter_runs)
                reason = "is damaged" if is_current else "has format 1"
                raise DataError(
                    f"The recording {path} {reason}, so it must be rewritten, but a server "
                    "is writing to it. Stop that server and retry."
                ) from None

    def _edit_file(self, path: Path, filter_runs: RunFilter) -> None:
        with _open_for_editing(path) as (db, lock_db):
            file = Format2File(db)
            with database.write_transaction(db):
                block_count = file.compact_journal().block_count
                db.execute(CREATE_EDIT_TRIGGER)
            block_ids = [
                block_id
                for block_id in range(1, block_count + 1)
                for block in file.iter_blocks([block_id])
                if filter_runs(block) is not block
            ]
            id_batches = batched(block_ids, _BLOCKS_PER_TRANSACTION, strict=False)
            for number, batch_ids in enumerate(id_batches, 1):
                time.sleep(self.pause_s)
                with database.write_transaction(db):
                    _edit_blocks(file, batch_ids, filter_runs)
                if number % _TRANSACTIONS_PER_CHECKPOINT == 0:
                    checkpoint_wal(db, lock_db)
            truncate_wal(path, db, lock_db, self.reader_timeout_s)

    def _rewrite_file(self, path: Path, filter_runs: RunFilter) -> None:
        """Replace a file atomically with its remaining, undamaged records in the current format.

        Raises:
            Timeout: A server is writing to the file.
        """
        with database.create_writer_lock(path) as lock, write_atomically(path) as temporary_path:
            database.copy_owner(path.parent, Path(lock.lock_file))
            if (reader := RecordingReader(path)).error:
                raise reader.error
            with database.translate_database_errors(path):
                create_file(temporary_path, map(filter_runs, reader.iter_blocks()))
            database.copy_owner(path.parent, temporary_path)
            # The WAL must not be applied to the new file, and a crash must not lose its commits.
            if not reader.damaged_count:
                with _open_for_editing(path) as (db, lock_db):
                    truncate_wal(path, db, lock_db, self.reader_timeout_s)
            for side_path in database.list_side_files(path):
                side_path.unlink(missing_ok=True)
        if reader.damaged_count:
            _log.warning("Removed %d damaged database rows from %s.", reader.damaged_count, path)


def _edit_blocks(file: Format2File, block_ids: Iterable[int], filter_runs: RunFilter) -> None:
    state = file.read_state()
    for block_id in block_ids:
        for block in file.iter_blocks([block_id]):
            file.replace_block(state, block_id, block, filter_runs(block))
    file.write_state(state)


@contextmanager
def _open_for_editing(path: Path) -> Iterator[tuple[sqlite3.Connection, sqlite3.Connection]]:
    """Yield the two connections that `checkpoint_wal` needs."""
    with (
        database.translate_database_errors(path),
        closing(database.open_database(path, write=True)) as db,
        closing(database.open_database(path, write=True)) as lock_db,
    ):
        yield db, lock_db
