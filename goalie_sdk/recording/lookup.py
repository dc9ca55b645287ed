"""Finds a session in all files of a recording directory, so that it resumes from any of them."""

import logging
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from goalie_sdk.errors import GoalieError
from goalie_sdk.recording import database
from goalie_sdk.recording.block import BLOCK_RECORDS, Block
from goalie_sdk.recording.reader import create_stored_file
from goalie_sdk.recording.records import START_SEQ, Record
from goalie_sdk.recording.stored_file import StoredFile
from goalie_sdk.recording.wal_recovery import find_wal_damage, open_recovered_database
from goalie_sdk.recording.writer import RecordingWriter

_log = logging.getLogger(__name__)


class SessionLookup:
    """Reads the writer's file through the writer, and keeps the other files open for reading."""

    def __init__(self, writer: RecordingWriter) -> None:
        self.writer = writer
        # By name and inode. None stands for a file that cannot be opened.
        self._other_files: dict[tuple[str, int], StoredFile | None] = {}

    def find_session(self, session: str) -> tuple[str, int] | None:
        """Return a stored session's player and last `seq`, or None if no file has the session."""

        def read_last_run(file: StoredFile) -> Block | None:
            return next(file.iter_session_runs(session, START_SEQ - 1, reverse=True), None)

        runs = self._read_each_file(read_last_run)
        ends = [(int(run.last_seqs[0]), run.written[0], run.players[0]) for run in runs]
        if not ends:
            return None
        last_seq, _, player = max(ends)
        return player, last_seq

    def read_records(self, session: str, kinds: Collection[str]) -> list[Record]:
        """Return the session's records of `kinds`, by `seq` and then by write time."""

        def read_matches(file: StoredFile) -> list[tuple[float, Record]]:
            matches = []
            for run in file.iter_session_runs(session, START_SEQ - 1, reverse=False):
                if len(rows := np.flatnonzero(run.columns.get_codes_mask("kind", kinds))):
                    records = run.columns.take_rows(rows).to_records()
                    matches += [(float(run.written[0]), record) for record in records]
            return matches

        matches = chain.from_iterable(self._read_each_file(read_matches))
        return [record for _, record in sorted(matches, key=lambda item: (item[1].seq, item[0]))]

    def read_page(self, session: str, after_seq: int) -> list[Record]:
        """Return the session's next records with `seq > after_seq`; empty if there are no more."""
        pages = list(self._read_each_file(lambda file: _read_page(file, session, after_seq)))
        # Beyond the end of one file's page, that file may have records that the others lack.
        last_seq = min((page[-1].seq for page in pages), default=after_seq)
        records: dict[int, Record] = {}
        for page in pages:
            for record in page:
                is_known = record.seq in records and records[record.seq].kind != "gap"
                if record.seq <= last_seq and not is_known:
                    records[record.seq] = record
        return [records[seq] for seq in sorted(records)]

    def _read_each_file[Result](
        self, read: Callable[[StoredFile], Result | None]
    ) -> Iterator[Result]:
        """Call `read` on a snapshot of each file, and yield the results that are not empty."""
        for file in self._list_files():
            try:
                with file.db:
                    file.db.execute("BEGIN")
                    result = read(file)
            except (*database.STORAGE_ERRORS, ValueError, TypeError) as error:
                _log.error("Cannot read a session's history, so it continues without it: %s", error)
                continue
            if file.damage:
                file.damage.clear()
                _log.error("Cannot read a session's history completely: a row is damaged.")
            if result:
                yield result

    def check_files(self) -> None:
        """Notice deleted files. Close the rewritten ones, which releases their erased bytes."""
        self.writer.check_deletion()
        if self._other_files:
            self._list_files()

    def _list_files(self) -> list[StoredFile]:
        own_path, keys = self.writer.path, set()
        with suppress(OSError), os.scandir(self.writer.directory) as entries:
            keys = {
                (entry.name, entry.inode())
                for entry in entries
                if database.is_recording_name(entry.name) and entry.name != own_path.name
            }
        for key in self._other_files.keys() - keys:
            if file := self._other_files.pop(key):
                file.db.close()
        for key in sorted(keys - self._other_files.keys()):
            self._other_files[key] = _open_file(own_path.with_name(key[0]))
        return [*filter(None, self._other_files.values()), self.writer.file]

    def close(self) -> None:
        """Close all files and the writer."""
        for file in filter(None, self._other_files.values()):
            file.db.close()
        self._other_files.clear()
        self.writer.close()


def _open_file(path: Path) -> StoredFile | None:
    try:
        with database.translate_database_errors(path):
            if damage := find_wal_damage(path):
                return create_stored_file(open_recovered_database(path, damage))
            return create_stored_file(database.open_database(path))
    except (GoalieError, OSError) as error:
        _log.warning("%s No session resumes from that file.", error)
        return None


def _read_page(file: StoredFile, session: str, after_seq: int) -> list[Record]:
    """Return the events after `after_seq` of the session's first run that has any."""
    for run in file.iter_session_runs(session, after_seq, reverse=False):
        columns = run.columns
        is_forced = columns.get_codes_mask("kind", ["forced"])
        is_selected = (columns.arrays["seq"] > after_seq) & ~is_forced
        if is_selected.any():
            return columns.take_rows(np.flatnonzero(is_selected)[:BLOCK_RECORDS]).to_records()
    return []
