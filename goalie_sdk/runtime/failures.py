"""Turns an exception from a recognizer into log lines and error replies."""

import logging
from collections.abc import Iterable
from concurrent.futures import CancelledError

from goalie_sdk.errors import GoalieError, Refused
from goalie_sdk.events import Event
from goalie_sdk.protocol import Error

_log = logging.getLogger(__name__)


def report_failure(error: BaseException) -> str:
    """Log a recognizer's exception and return the message for the client.

    The exception's text may contain player data, so it is logged only at DEBUG level.
    """
    if isinstance(error, CancelledError):
        return "The session's rebuild was cancelled"
    summary = f"The recognizer failed: {type(error).__name__}"
    _log.error(summary)
    _log.debug("The recognizer's traceback", exc_info=error)
    return str(error) if isinstance(error, GoalieError) else summary


def build_event_errors(events: Iterable[Event], error: BaseException) -> list[Error]:
    """Return a retryable `unavailable` reply for each event of a step that raised `error`."""
    message = report_failure(error)
    return [Error("unavailable", message, event.session, event.seq, retry=True) for event in events]


def build_start_error(session_id: str, error: BaseException) -> Error:
    """Return the reply to a `start` whose session could not be opened because of `error`."""
    if isinstance(error, Refused):
        return Error(error.code, error.message, session_id)
    if isinstance(error, GoalieError):
        return Error("invalid_message", str(error), session_id)
    return Error("unavailable", report_failure(error), session_id, retry=True)
