"""Closes the engines of runtimes that were never closed, and protects them from `os.fork`.

A fork waits for the calls in progress, and the child abandons the engines that it inherits.
`recording.fork` protects their files.
"""

import os
import threading
import warnings
import weakref
from collections.abc import Callable

from goalie_sdk.runtime.embedded_engine import EmbeddedEngine
from goalie_sdk.runtime.engine import Engine

INHERITED_REASON = (
    "The session belongs to the parent process. After a fork, open sessions with `start`."
)

_engines: weakref.WeakSet[EmbeddedEngine] = weakref.WeakSet()
_fork_lock = threading.RLock()  # held during a fork, and while an engine is not in `_engines` yet
_locked_engines: list[EmbeddedEngine] = []


def open_engine(runtime: object, create_engine: Callable[[], Engine]) -> EmbeddedEngine:
    """Return a new engine that is closed when `runtime` is collected, or at exit."""
    with _fork_lock:
        embedded = EmbeddedEngine(create_engine())
        _engines.add(embedded)
    weakref.finalize(runtime, _close_abandoned_engine, embedded, type(runtime).__name__)
    return embedded


def _close_abandoned_engine(embedded: EmbeddedEngine, class_name: str) -> None:
    if embedded.closed_reason:
        return
    if embedded.has_pending_work and (loop := embedded.running_loop):
        loop.call_soon_threadsafe(embedded.close)  # futures are not thread-safe
    elif threading.current_thread() is threading.main_thread():
        embedded.close()
    else:  # the garbage collector may be running on a thread that `close` joins
        threading.Thread(target=embedded.close, name="goalie-close", daemon=False).start()
    message = f"Unclosed {class_name}: call `close`, or use it as a context manager."
    warnings.warn(message, ResourceWarning, stacklevel=1)


def _process_pending_at_exit() -> None:
    for embedded in list(_engines):
        if embedded.scheduler and not embedded.running_loop:
            with embedded.lock:
                embedded.prepare_call()
                embedded.process_pending()


def _acquire_locks() -> None:
    _fork_lock.acquire()
    for embedded in list(_engines):
        embedded.lock.acquire()
        _locked_engines.append(embedded)


def _release_locks() -> None:
    while _locked_engines:
        _locked_engines.pop().lock.release()
    _fork_lock.release()


def _abandon_inherited_engines() -> None:
    for embedded in _locked_engines:
        embedded.closed_reason = embedded.closed_reason or INHERITED_REASON
        embedded.stop_scheduler()
    _release_locks()


# Thread pools reject jobs by the time that `atexit` runs, and a slow recognizer needs them.
threading._register_atexit(_process_pending_at_exit)  # type: ignore[attr-defined]
if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(
        before=_acquire_locks,
        after_in_parent=_release_locks,
        after_in_child=_abandon_inherited_engines,
    )
