"""Erasure of a player and retention, across the recording files at some paths."""

import logging
import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from goalie_sdk.environment import PSEUDONYM_KEY_VARIABLE
from goalie_sdk.errors import DataError, GoalieError, UnsupportedFormat
from goalie_sdk.recording import database, privacy
from goalie_sdk.recording.block import Block
from goalie_sdk.recording.discovery import FoundFiles, find_files
from goalie_sdk.recording.editing import FileEditor
from goalie_sdk.recording.fork import block_fork
from goalie_sdk.recording.reader import RecordingReader
from goalie_sdk.recording.tombstones import write_tombstones

_FRAME_MAGIC_NUMBERS = (bytes.fromhex("04224d18"), bytes.fromhex("28b52ffd"))  # LZ4 and Zstandard
_log = logging.getLogger(__name__)


class _Run(NamedTuple):
    session: str
    player: str
    written: float
    key_id: str | None


@block_fork()
def expire(folder: str | os.PathLike[str], *, older_than_s: float) -> int:
    """Remove the sessions last written over `older_than_s` ago, and return their number.

    It processes the same recordings as `erase`, and logs a warning that names any other files.

    Raises:
        DataError: A recording could not be processed. The other ones were.
    """
    files = find_files([folder])
    if files.empty_names:
        _log.warning("%s contains no recording.", folder)
    if names := [str(path) for path in files.other_files if path.suffix != ".onnx"]:
        _log.warning("Retention applies only to recordings, not to %s.", ", ".join(names))
    eraser = Eraser(files)
    session_count = eraser.expire_sessions(time.time() - older_than_s)
    eraser.raise_errors()
    return session_count


class Eraser:
    """Removes sessions from `files`, continuing after a failure. Call `raise_errors` last.

    Attributes:
        errors: The reasons why the removal is incomplete.
    """

    def __init__(self, files: FoundFiles, editor: FileEditor | None = None) -> None:
        self._files, self._editor = files, editor or FileEditor()
        self.errors = set(files.errors)
        self._readers = list(map(RecordingReader, files.recordings))

    def find_recorded_names(self, player: str) -> set[str]:
        """Return the names of `player`, an id or a pseudonym. Add an error if a key is missing."""
        keys = privacy.read_all_pseudonym_keys()
        plain_names, paths_by_key_id = set[str](), dict[str | None, Path]()
        for reader in self._readers:
            for name, key_id in {(run.player, run.key_id) for run in self._iter_runs(reader)}:
                if privacy.is_pseudonym(name):
                    paths_by_key_id[key_id] = reader.path
                else:
                    plain_names.add(name)
        if privacy.is_pseudonym(player):
            matches = (
                name
                for name, key in product(plain_names, keys)
                if privacy.compute_pseudonym(name, key) == player
            )
            player = next(matches, player)
        if privacy.is_pseudonym(player):
            if len(paths_by_key_id.keys() - {None}) > 1:
                self.errors.add("The recordings use several pseudonym keys. Pass the player's id.")
            if not plain_names:
                return {player}
        # Format 1 does not store which key it used.
        known_key_ids = {None, *map(privacy.compute_key_id, keys)} if keys else set()
        for key_id in paths_by_key_id.keys() - known_key_ids:
            self.errors.add(_format_missing_key(paths_by_key_id[key_id], has_key=bool(keys)))
        return set(privacy.get_recorded_names(player))

    def erase_player(self, names: Collection[str]) -> int:
        """Remove the sessions that are recorded under `names`, and return their number."""
        sessions, directories_with_player = set[str](), set[Path]()
        for reader in self._readers:
            if matches := {run.session for run in self._iter_runs(reader) if run.player in names}:
                sessions |= matches
                directories_with_player |= self._files.recordings[reader.path]
        # Tombstones first, so that no server writes the sessions after their removal.
        for directory in set(chain(*self._files.recordings.values())):
            with self.collect_error():
                was_found = directory in directories_with_player
                write_tombstones(directory, names, sessions, was_found=was_found)

        def filter_runs(block: Block) -> Block:
            return block.filter_runs([player not in names for player in block.players])

        for reader in self._select_readable(names):
            with self.collect_error():
                self._editor.remove_runs(reader, filter_runs)
        return len(sessions)

    def expire_sessions(self, cutoff: float) -> int:
        """Remove the sessions last written before the Unix time `cutoff`; return their number."""
        for reader in list(self._readers):
            is_corrupt = reader.error and database.is_corruption(reader.error.__cause__)
            with self.collect_error():
                if is_corrupt and _is_older(reader.path, cutoff):
                    for path in (*database.list_side_files(reader.path), reader.path):
                        path.unlink(missing_ok=True)
                    self._readers.remove(reader)
        old_sessions = {reader: set[tuple[str, str]]() for reader in self._select_readable()}
        active_sessions = set[tuple[str, str]]()
        for reader, sessions in old_sessions.items():
            for run in self._iter_runs(reader):
                (sessions if run.written < cutoff else active_sessions).add(run[:2])
        expired = _subtract_sessions(set(chain(*old_sessions.values())), active_sessions)

        def filter_runs(block: Block) -> Block:
            runs = _iter_block_runs(block)
            return block.filter_runs(
                [run[:2] not in expired or run.written >= cutoff for run in runs]
            )

        for reader, sessions in old_sessions.items():
            with self.collect_error():
                has_expired_damage = reader.damaged_count and _is_older(reader.path, cutoff)
                if has_expired_damage or not sessions.isdisjoint(expired):
                    self._editor.remove_runs(reader, filter_runs)
        return len({session for session, _ in expired})

    @contextmanager
    def collect_error(self) -> Iterator[None]:
        """Add an error of the block to `errors` instead of raising it."""
        try:
            yield
        except (GoalieError, OSError) as error:
            self.errors.add(str(error))

    def raise_errors(self) -> None:
        """Raise `DataError` if the removal is incomplete."""
        if self.errors:
            lines = sorted(self.errors)
            if self._readers:
                lines.insert(0, "The removal is incomplete. All other files were processed.")
            raise DataError("\n".join(lines))

    def _select_readable(self, names: Collection[str] = ("",)) -> Iterator[RecordingReader]:
        """Yield the readable files. Add an error for each other file that may have `names`.

        The default matches any player.
        """
        for reader in self._readers:
            if not reader.error:
                yield reader
            elif _may_contain_players(reader, names):
                self.errors.add(f"{reader.error} Restore or delete that file, and retry.")
            else:
                reader.report_damage()

    def _iter_runs(self, reader: RecordingReader) -> Iterator[_Run]:
        with self.collect_error():
            for block in reader.iter_blocks():
                yield from _iter_block_runs(block)


def _iter_block_runs(block: Block) -> Iterator[_Run]:
    for run in zip(block.sessions, block.players, block.written.tolist(), strict=True):
        yield _Run(*run, block.key_id)


def _subtract_sessions(
    old_sessions: Iterable[tuple[str, str]], active_sessions: set[tuple[str, str]]
) -> set[tuple[str, str]]:
    """The items are (session, player). A session can continue under its player's pseudonym."""
    pseudonymous_ids = {item for item, name in active_sessions if privacy.is_pseudonym(name)}
    return {
        (session, player)
        for session, player in old_sessions
        if (session, player) not in active_sessions
        and (privacy.is_pseudonym(player) or session not in pseudonymous_ids)
    }


def _is_older(path: Path, cutoff: float) -> bool:
    """Return whether a database and its WAL were last written before the Unix time `cutoff`."""
    wal_path, _ = database.list_side_files(path)
    paths = [path, wal_path] if wal_path.exists() and wal_path.stat().st_size else [path]
    return all(item.stat().st_mtime < cutoff for item in paths)


def _format_missing_key(path: Path, *, has_key: bool) -> str:
    if not has_key:
        return f"{path} has players under pseudonyms. Set {PSEUDONYM_KEY_VARIABLE} and retry."
    return (
        f"{path} has pseudonyms from another key than {PSEUDONYM_KEY_VARIABLE}. Correct that key, "
        f"or put the earlier keys in {privacy.OLD_KEYS_VARIABLE}, one per line, and retry."
    )


def _may_contain_players(reader: RecordingReader, names: Collection[str]) -> bool:
    """Search an unreadable file. A row either is compressed or contains its players' names."""
    if isinstance(reader.error, UnsupportedFormat):
        return True
    content = b""
    try:
        for path in (reader.path, database.list_side_files(reader.path)[0]):
            with suppress(FileNotFoundError):
                content += path.read_bytes()
    except OSError:
        return True
    patterns = (*_FRAME_MAGIC_NUMBERS, *map(str.encode, names))
    # The first page of a recording has only its schema.
    return len(content) > database.PAGE_BYTES and any(item in content for item in patterns)
