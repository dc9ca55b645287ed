"""The interface that every recognizer implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from goalie_sdk.encoding import Encoder, Indices, Rules, Times, Values
from goalie_sdk.events import Achieved, Action, Start
from goalie_sdk.intents import Policy, StrugglePolicy

type State = Sequence[NDArray[Any]]
type Scores = NDArray[np.floating[Any]]


class Recognizer(ABC):
    """A model that serves all sessions. It is stateless: the pipeline stores each session's state.

    Attributes:
        id: Identifies the model in recordings.
        goals: The goals that it can predict, in score order.
        props: The props that it reads; None if unspecified.
        rules: Its renames, bins and ignored actions.
        policy: The default intent policy.
        likely_goals_threshold: The probability from which a goal is in `likely_goals`. With None,
            the list has the fewest goals whose probabilities sum to 0.9.
        struggle_policy: Turns the quit risk into `struggle` messages; None for no messages.
        has_quit_risk: Whether `IndexRecognizer.step_encoded` also returns the quit risk.
        zero_means_impossible: Whether a goal with a score of 0 is never predicted, even if it is
            a session's only candidate.
        slow: Whether a call can take more than about 1 ms. A server then steps each session
            separately on worker threads, so that sessions do not block each other.
        device: The device that it runs on.
    """

    id: str
    goals: Sequence[str]
    props: Sequence[str] | None = None
    rules: Rules = Rules()
    policy: Policy = Policy()
    likely_goals_threshold: float | None = None
    struggle_policy: StrugglePolicy | None = None
    has_quit_risk: bool = False
    zero_means_impossible: bool = False
    slow: bool = False
    device: str = "cpu"

    def get_session_goals(self, context: Start) -> Sequence[str]:
        """Return one session's goals in score order. Override it if goals vary by session.

        It runs on the event loop, so it must be fast. Raise `GoalieError` to reject the session.
        """
        return self.goals

    @abstractmethod
    def start(self, context: Start) -> State:
        """Return a new session's state: arrays with the same shapes and dtypes in every session."""

    @abstractmethod
    def step(self, events: Sequence[Action | Achieved], state: State) -> tuple[Scores, State]:
        """Advance each session by one event.

        Args:
            events: One per session. A session appears at most once.
            state: The arrays of `start`, stacked with one row per event. Do not modify them.

        Returns:
            Probabilities with shape (events, goals), and the new state. The probabilities of an
            `Achieved` event are ignored. If sessions have different goal counts, pad the shorter
            rows with zeros.
        """

    def find_unseen_names(
        self, events: Sequence[Action | Achieved], state: State
    ) -> Iterable[tuple[str, str]]:
        """Return a (column, name) pair for each occurrence of an unknown name in `events`.

        Args:
            events: A session may appear several times.
            state: One row per event, with its session's state from before or after the batch.
        """
        return ()


class IndexRecognizer(Recognizer):
    """A recognizer that reads only indices, times and values, so a batch is encoded at once.

    Attributes:
        encoder: Converts events to indices and values.
        batch_size: The row count per call at which it is fastest, if that is known.
    """

    encoder: Encoder
    batch_size: int | None = None

    @abstractmethod
    def step_encoded(
        self, indices: Indices, t: Times, values: Values, state: State
    ) -> tuple[Scores, State]:
        """Like `step`, for encoded events. `t` has shape (events, 1); a missing time is NaN.

        If `has_quit_risk`, the scores have one more column, the last, which is the quit risk.
        The thread's next call may overwrite the returned arrays, and may take them as `state`.
        """

    @final
    def step(self, events: Sequence[Action | Achieved], state: State) -> tuple[Scores, State]:
        t = np.array([event.t for event in events], float)[:, None]
        indices, values = self.encoder.encode_events(events), self.encoder.encode_values(events)
        scores, state = self.step_encoded(indices, t, values, state)
        return scores[:, : len(self.goals)].copy(), [array.copy() for array in state]

    @final
    def find_unseen_names(
        self, events: Sequence[Action | Achieved], state: State
    ) -> Iterable[tuple[str, str]]:
        return self.encoder.find_unseen_names(events, self.encoder.encode_events(events))
