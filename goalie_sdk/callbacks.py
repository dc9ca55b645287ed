"""Calls a game's callbacks, which may be plain or `async def` functions."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable

_log = logging.getLogger(__name__)
_running_tasks: set[asyncio.Task[None]] = set()  # an event loop references its tasks only weakly


def run_callback[Argument](
    name: str, callback: Callable[[Argument], object] | None, argument: Argument
) -> None:
    """Call `callback`, if it is set. If it raises an exception, log that under `name`.

    An awaitable result runs as a task. If this thread has no running event loop, it runs to
    completion in a new one.
    """
    try:
        result = callback(argument) if callback else None
    except Exception:
        _log.exception("The %s callback raised an exception", name)
        return
    if not inspect.isawaitable(result):
        return
    coroutine = _await_result(name, result)
    if loop := _find_running_loop():
        _running_tasks.add(task := loop.create_task(coroutine))
        task.add_done_callback(_running_tasks.discard)
    else:
        asyncio.run(coroutine, loop_factory=asyncio.new_event_loop)


def _find_running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def _await_result(name: str, result: Awaitable[object]) -> None:
    try:
        await result
    except Exception:
        _log.exception("The %s callback raised an exception", name)
