"""The SQLite files of a recording directory, in any format: listing, locking and opening."""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

import msgspec
from filelock import BaseFileLock, FileLock

from goalie_sdk.errors import DataError, GoalieError, UnsupportedFormat

FORMAT_VERSION = 2
RECORDING_SUFFIX = ".goalie"
APPLICATION_ID = int.from_bytes(b"GOAL")
PAGE_BYTES = 4096
BUCKET_COUNT = 1 << 31
STORAGE_ERRORS = (sqlite3.Error, OSError, GoalieError)
_READ_ONLY_DIRECTORY_ERRORS = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY_DIRECTORY)
_CORRUPTION_ERRORS = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_TOOBIG)


def compute_bucket(session: str) -> int:
    """Return the hash of a session id, below `BUCKET_COUNT`. Indexes store it instead of the id."""
    return zlib.crc32(session.encode()) >> 1


def is_recording_name(name: str) -> bool:
    """Return whether `name` is the name of a recording file."""
    return name.endswith(RECORDING_SUFFIX) and not name.startswith(".")


def list_recording_files(directory: Path) -> list[Path]:
    """Return the recording files in `directory`, oldest first."""
    return sorted(path for path in directory.glob("*") if is_recording_name(path.name))


def list_side_files(path: Path) -> list[Path]:
    """Return the paths of a database's write-ahead log (WAL) and of that log's index."""
    return [Path(f"{path}-wal"), Path(f"{path}-shm")]


def create_writer_lock(path: Path) -> BaseFileLock:
    """Return the lock that a file's writer holds. Entering it raises `Timeout` if it is held."""
    lock_path = path.with_name(f".{path.name}.lock")
    return FileLock(lock_path, blocking=False, thread_local=False, mode=0o600)


def create_database(path: Path, schema: str) -> None:
    """Create a database with mode 0o600, if `path` does not exist, and execute `schema`."""
    path.touch(0o600)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(schema)


def copy_owner(directory: Path, path: Path) -> None:
    """As root, give `path` to the owner of `directory`, so that the server's user can read it."""
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        directory_stat = directory.stat()
        os.chown(path, directory_stat.st_uid, directory_stat.st_gid)


def build_sqlite_uri(absolute_path: PurePath) -> str:
    """Return a `file:` URI with an empty authority.

    `Path.as_uri` puts the server of a UNC path in the authority, which SQLite rejects.
    """
    uri_path = absolute_path.as_posix()
    if not uri_path.startswith("/"):  # it starts with a drive letter
        uri_path = f"/{uri_path}"
    return f"file://{quote(os.fsencode(uri_path), safe='/:')}"


def open_database(path: Path, *, write: bool = False) -> sqlite3.Connection:
    """Open a recording file and check its format. Call it inside `translate_database_errors`."""
    try:
        return _connect_and_check(path, "mode=rw" if write else "mode=ro")
    except sqlite3.OperationalError as error:
        # Even a reader creates the -wal and -shm files, which fails in a read-only directory.
        # `os.access` cannot predict that: on Windows it reports every directory as writable.
        is_read_only = error.sqlite_errorcode in _READ_ONLY_DIRECTORY_ERRORS
        if write or not is_read_only or Path(f"{path}-wal").exists():
            raise
    return _connect_and_check(path, "mode=ro&immutable=1")


def _connect_and_check(path: Path, uri_query: str) -> sqlite3.Connection:
    uri = f"{build_sqlite_uri(path.resolve())}?{uri_query}"
    db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
    try:
        if uri_query != "mode=rw":
            db.execute("PRAGMA writable_schema = ON")  # makes SQLite open a truncated file
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise DataError(f"{path} is not a GOALIE recording.")
        if (version := read_format_version(db)) > FORMAT_VERSION:
            raise UnsupportedFormat(path, "recording", version, FORMAT_VERSION)
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA wal_autocheckpoint = 0")  # see `wal.checkpoint_wal`
        db.execute("PRAGMA checkpoint_fullfsync = ON")  # only has an effect on macOS
    except BaseException:
        db.close()
        raise
    return db


def read_format_version(db: sqlite3.Connection) -> int:
    """Return the recording format of an open file."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    return version


@contextmanager
def write_transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Hold SQLite's write lock during the block, and commit if it succeeds."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield


def is_corruption(error: BaseException | None) -> bool:
    """Return whether `error` is caused by a file's content, and not by a lock or a device."""
    code = getattr(error, "sqlite_errorcode", 0)
    return code & 0xFF in _CORRUPTION_ERRORS or code == sqlite3.SQLITE_IOERR_SHORT_READ


@contextmanager
def translate_database_errors(path: Path) -> Iterator[None]:
    """Convert SQLite and decoding errors to a `DataError` that names `path`."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise DataError(f"Cannot use the recording {path}: {error}.") from error
    except (sqlite3.Error, msgspec.DecodeError, ValueError, TypeError) as error:
        raise DataError(f"The recording {path} is damaged: {error}.") from error
