"""The interface between the engine and the code that runs its recognizer."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from goalie_sdk.events import Event
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.pipeline.replies import StepResult
from goalie_sdk.runtime.batch import Batch, EventResults
from goalie_sdk.runtime.live_session import LiveSession

type StepObserver = Callable[[Sequence[Event], Pipeline | None, StepResult | None], None]
"""Called after each step of live events. With no recognizer, the last two arguments are None."""


class Executor(Protocol):
    """Owns the sessions' recognizer state and steps it. Call it only on the engine's thread.

    Attributes:
        pipeline: The pipeline of the current recognizer, or None if there is none.
    """

    pipeline: Pipeline | None

    @property
    def is_rebuilding(self) -> bool:
        """Whether `advance_rebuilds` has work to do."""

    @property
    def has_running_jobs(self) -> bool:
        """Whether a later `execute_batch` will return the results of work already submitted."""

    def set_pipeline(self, pipeline: Pipeline, sessions: Collection[LiveSession]) -> None:
        """Use `pipeline` for new sessions, and start moving the open `sessions` to it."""

    def open_session(self, session: LiveSession) -> bool:
        """Create the state of `session` from its history. It may be suspended meanwhile.

        Returns:
            True if its `start` can be confirmed now, False if the executor reports that later.
        """

    def close_session(self, session: LiveSession) -> None:
        """Release the state of `session`, and cancel its rebuild."""

    def execute_batch(self, batch: Batch) -> EventResults:
        """Step `batch.events`, or replace them with earlier events whose results are now ready.

        The results match `batch.events` as it is on return. If the recognizer raises for a session,
        that session's events get `unavailable` and its state is unchanged.
        """

    def advance_rebuilds(self) -> Sequence[LiveSession]:
        """Replay history for a few milliseconds. Return the sessions to remove.

        A resume is cancelled, and its waiting messages are discarded, when its client has left.
        """

    def cancel_rebuilds(self) -> None:
        """Cancel the current rebuilds and all later ones."""

    def close(self) -> None:
        """Abandon any remaining work."""
