"""Keyed hashes of erased sessions and players, which keep a resend out of a recording directory.

A server cannot tell a new session from one that began on another server, before the erasure, and
that its client resends after a failover. So a player's tombstone covers all sessions on new
connections for `PLAYER_TOMBSTONE_LIFETIME_S`.
"""

import hmac
import sqlite3
import time
from collections.abc import Collection, Iterable
from contextlib import closing
from pathlib import Path

from goalie_sdk.recording.database import copy_owner, create_database, translate_database_errors
from goalie_sdk.recording.history import SessionHistory

TOMBSTONE_FILENAME = "erased-sessions.sqlite"
PLAYER_TOMBSTONE_LIFETIME_S = 30 * 86_400
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS secret AS SELECT randomblob(32) AS key;
CREATE TABLE IF NOT EXISTS erased (mark BLOB PRIMARY KEY);
CREATE TABLE IF NOT EXISTS players (mark BLOB PRIMARY KEY, erase_time REAL, was_found INTEGER);
COMMIT;
"""
_SELECT_SESSION = "SELECT 1 FROM erased WHERE mark = ?"
_SELECT_PLAYER = "SELECT erase_time, was_found FROM players WHERE mark = ? AND erase_time > ?"
_UPSERT_PLAYER = """
INSERT INTO players VALUES (?1, ?2, ?3)
ON CONFLICT DO UPDATE SET erase_time = ?2, was_found = was_found OR ?3
"""


def write_tombstones(
    directory: Path, names: Collection[str], sessions: Iterable[str], *, was_found: bool
) -> None:
    """Store the tombstones of one player, who is recorded under `names`, and of their `sessions`.

    Args:
        was_found: Whether `directory` itself has any of those sessions.
    """
    path, now = directory / TOMBSTONE_FILENAME, time.time()
    with translate_database_errors(path):
        path.touch(0o600)
        copy_owner(directory, path)
        create_database(path, _SCHEMA)
        with closing(sqlite3.connect(path)) as db, db:
            (key,) = db.execute("SELECT key FROM secret").fetchone()
            # The empty name stands for a `start` that names no player.
            rows = [(_compute_mark(key, item, name),) for item in sessions for name in (*names, "")]
            db.executemany("INSERT OR IGNORE INTO erased VALUES (?)", rows)
            db.execute("PRAGMA secure_delete = ON")
            db.execute("DELETE FROM players WHERE erase_time < ?", (_get_expiry_cutoff(),))
            for name in names:
                db.execute(_UPSERT_PLAYER, (_compute_mark(key, "", name), now, was_found))


def read_tombstone_version(directory: Path) -> tuple[float, ...]:
    """Return a value that changes with each `write_tombstones`."""
    if not (path := directory / TOMBSTONE_FILENAME).exists():
        return ()
    with closing(sqlite3.connect(path)) as db:
        if "players" not in _list_tables(db):
            return ()
        return tuple(db.execute("SELECT max(erase_time), count(*) FROM players").fetchone())


def find_erased(directory: Path, histories: Iterable[SessionHistory]) -> list[SessionHistory]:
    """Return the `histories` that the tombstones in `directory` exclude from the recording."""
    if not (path := directory / TOMBSTONE_FILENAME).exists():
        return []
    with closing(sqlite3.connect(path)) as db:
        db.execute("BEGIN")  # one lock for all lookups
        if not (tables := _list_tables(db)):
            return []  # the first erasure has created the file but not yet its tables
        (key,) = db.execute("SELECT key FROM secret").fetchone()
        return [item for item in histories if _is_erased(db, key, item, "players" in tables)]


def _is_erased(
    db: sqlite3.Connection, key: bytes, history: SessionHistory, has_players: bool
) -> bool:
    names = {history.player, history.sent_player or history.player}
    owners = names if history.sent_player or history.exists_in_recording else {*names, ""}
    # Format 1 has tombstones of a session id alone.
    marks = [_compute_mark(key, history.session, owner) for owner in owners]
    marks.append(_compute_mark(key, history.session))
    if any(db.execute(_SELECT_SESSION, (mark,)).fetchone() for mark in marks):
        return True
    for name in names if has_players else ():
        arguments = (_compute_mark(key, "", name), _get_expiry_cutoff())
        for erase_time, was_found in db.execute(_SELECT_PLAYER, arguments):
            # A client that has stayed connected to this server since the erasure resends nothing.
            is_new = history.exists_in_recording or (
                was_found and history.connect_time < erase_time
            )
            if not (is_new and erase_time < history.open_time):
                return True
    return False


def _list_tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_schema")}


def _get_expiry_cutoff() -> float:
    return time.time() - PLAYER_TOMBSTONE_LIFETIME_S


def _compute_mark(key: bytes, *names: str) -> bytes:
    """The separator cannot occur in UTF-8."""
    return hmac.digest(key, b"\xff".join(name.encode() for name in names), "sha256")[:16]
