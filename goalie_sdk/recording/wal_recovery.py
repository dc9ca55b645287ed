"""Detects a damaged write-ahead log (WAL), and recovers the commits after the damage.

SQLite stops reading a WAL at the first invalid frame, without an error, because a crash can leave
an incomplete last commit. If a valid commit frame follows, the cause is damage instead. The layout
is specified at https://www.sqlite.org/fileformat2.html#the_write_ahead_log.
"""

import shutil
import sqlite3
import tempfile
import weakref
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from goalie_sdk.recording.database import (
    PAGE_BYTES,
    build_sqlite_uri,
    list_side_files,
    open_database,
)

_HEADER_BYTES = 32
_FRAME = np.dtype(
    [
        ("page_number", ">u4"),
        ("database_pages", ">u4"),  # zero except in the last frame of a commit
        ("salt", ">u8"),
        ("checksum", ">u4", 2),
        ("page", np.uint8, PAGE_BYTES),
    ]
)
_FRAME_HEADER_WORDS = 6
_BIG_ENDIAN_MAGIC = bytes.fromhex("377f0683")


class WalDamage(NamedTuple):
    """The content of a damaged WAL.

    Attributes:
        valid_frames: The valid frames up to the last commit.
        position: The WAL's header, and the index of the first damaged frame.
    """

    valid_frames: NDArray[Any]
    damaged_count: int
    position: tuple[bytes, int]


class RecoveredCopy:
    """A private, temporary copy of a database with the valid frames of its damaged WAL applied.

    Attributes:
        path: The copy. It is deleted when this object is collected.
    """

    def __init__(self, database_path: Path, damage: WalDamage) -> None:
        directory = tempfile.mkdtemp(prefix="goalie-")
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        self.path = Path(directory, database_path.name)
        # SQLite makes the copy, because closing the file here would drop this process's locks.
        uri = f"{build_sqlite_uri(database_path.resolve())}?mode=ro&immutable=1"
        with (
            closing(sqlite3.connect(uri, uri=True)) as source,
            closing(sqlite3.connect(self.path)) as target,
        ):
            source.execute("PRAGMA writable_schema = ON")  # makes SQLite open a truncated file
            source.backup(target)
        with self.path.open("r+b") as file:
            for frame in damage.valid_frames:
                file.seek((int(frame["page_number"]) - 1) * PAGE_BYTES)
                file.write(frame["page"].tobytes())


def open_recovered_database(database_path: Path, damage: WalDamage) -> sqlite3.Connection:
    """Return a `RecoveredCopy` as an anonymous database, so that a kill leaves no player data."""
    copy = RecoveredCopy(database_path, damage)
    db = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    with closing(open_database(copy.path)) as source:
        source.backup(db)
    return db


def find_wal_damage(database_path: Path) -> WalDamage | None:
    """Return the damage in the WAL of a database, or None if SQLite reads all its commits."""
    wal_path, _ = list_side_files(database_path.resolve())
    # A frame that a server is writing can look damaged, but not in a second read.
    if (first := _read_damage(wal_path)) and (second := _read_damage(wal_path)):
        return second if first.position == second.position else None
    return None


def _read_damage(wal_path: Path) -> WalDamage | None:
    try:
        content = wal_path.read_bytes()
    except OSError:  # SQLite reports a WAL that exists but is unreadable
        return None
    if (frame_count := (len(content) - _HEADER_BYTES) // _FRAME.itemsize) <= 0:
        return None
    frames = np.frombuffer(content, _FRAME, frame_count, _HEADER_BYTES)
    word_type = np.dtype(">u4" if content.startswith(_BIG_ENDIAN_MAGIC) else "<u4")
    header_checksum = _compute_checksums(np.frombuffer(content, word_type, 6)[np.newaxis], [[0, 0]])
    stored_checksum = np.frombuffer(content, ">u4", 2, _HEADER_BYTES - 8)
    is_header_valid = np.array_equal(header_checksum[0], stored_checksum)

    # Each checksum continues the previous one, which may itself be the damaged part.
    words = frames.view(word_type).reshape(frame_count, -1)
    words = np.delete(words, np.s_[2:_FRAME_HEADER_WORDS], axis=1)
    checksums = _compute_checksums(words, np.vstack([stored_checksum, frames["checksum"][:-1]]))
    is_valid = (checksums == frames["checksum"]).all(axis=1) & (frames["page_number"] > 0)
    retried = np.flatnonzero(~is_valid)
    seeds = np.vstack([header_checksum, checksums[:-1]])[retried]
    retried_checksums = _compute_checksums(words[retried], seeds)
    is_match = (retried_checksums == frames["checksum"][retried]).all(axis=1)
    is_valid[retried] = is_match & (frames["page_number"][retried] > 0)

    # Frames with another salt remain from before the WAL was restarted.
    header_salt = np.frombuffer(content, ">u8", 1, 16)
    is_valid &= frames["salt"] == (
        header_salt if is_header_valid else frames["salt"][is_valid.argmax()]
    )
    commit_indices = np.flatnonzero(is_valid & (frames["database_pages"] > 0))
    is_valid = is_valid[: commit_indices.max(initial=-1) + 1]
    damaged_count = np.count_nonzero(~is_valid) + (not is_header_valid)
    if not damaged_count:
        return None
    position = (content[:_HEADER_BYTES], int(np.append(is_valid, False).argmin()))
    return WalDamage(frames[: len(is_valid)][is_valid], int(damaged_count), position)


def _compute_checksums(words: NDArray[np.uint32], seeds: Any) -> NDArray[np.uint32]:
    """Return SQLite's pair of sums for each row of `words`, starting at that row of `seeds`."""
    first, second = np.array(seeds, np.uint32).T
    for even_words, odd_words in zip(words.T[::2], words.T[1::2], strict=True):
        first += even_words + second
        second += odd_words + first
    return np.column_stack([first, second])
