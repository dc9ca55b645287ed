"""Before `os.fork`, waits for any erasure or retention pass, and closes each recorder's files.

A SQLite connection must not cross a fork: the child would act on locks that it does not hold.
Afterwards, each process opens a file of its own on its next write.
"""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Protocol


class FileOwner(Protocol):
    """An object that uses its files only while it holds `lock`, and reopens them on demand."""

    lock: RLock

    def close_files(self) -> None:
        """Close all files."""


_owners: weakref.WeakSet[FileOwner] = weakref.WeakSet()
_owners_lock, _fork_lock = RLock(), RLock()
_held_locks: list[RLock] = []


def protect_from_fork(owner: FileOwner) -> None:
    """Call `owner.close_files` before each fork. Call this before `owner` opens a file."""
    with _owners_lock:
        _owners.add(owner)


@contextmanager
def block_fork() -> Iterator[None]:
    """Make a fork on another thread wait until the block has finished and closed its files."""
    with _fork_lock:
        yield


def _close_files_before_fork() -> None:
    _fork_lock.acquire()
    _owners_lock.acquire()
    for owner in list(_owners):
        owner.lock.acquire()
        _held_locks.append(owner.lock)
        owner.close_files()


def _release_locks() -> None:
    while _held_locks:
        _held_locks.pop().release()
    _owners_lock.release()
    _fork_lock.release()


if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(
        before=_close_files_before_fork,
        after_in_parent=_release_locks,
        after_in_child=_release_locks,
    )
