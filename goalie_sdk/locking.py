"""Locking that is safe against `KeyboardInterrupt`."""

import threading
from collections.abc import Callable


def call_with_lock[Result](
    lock: threading.RLock, function: Callable[..., Result], *arguments: object
) -> Result:
    """Return `function(*arguments)`, called with `lock` held.

    A `with` statement leaks the lock if `KeyboardInterrupt` is raised right after `__enter__`.
    """
    try:
        lock.acquire()
        return function(*arguments)
    finally:
        try:  # noqa: SIM105 (entering `suppress` could be interrupted)
            lock.release()
        except RuntimeError:  # `acquire` was interrupted while it waited
            pass
