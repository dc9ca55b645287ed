"""Applies the `StrugglePolicy` to a batch of quit risks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from goalie_sdk.intents import StrugglePolicy
from goalie_sdk.pipeline.batch import ACHIEVED, ACTION, END, EventBatch


class StruggleTracker:
    """The struggle state of `capacity` sessions, in lists that are indexed by slot.

    >>> tracker = StruggleTracker(StrugglePolicy(enter=0.7, leave=0.4, smoothing=0.5), 1)
    >>> batch = EventBatch(np.zeros(4, np.intp), np.full(4, ACTION, np.int8), np.full(4, np.nan))
    >>> tracker.update_struggles(batch, np.array([1.0, 1.0, 0.2, 0.2]))
    [False, True, True, False]
    """

    def __init__(self, policy: StrugglePolicy, capacity: int = 0) -> None:
        self._policy = policy
        self._supports: list[float] = []
        self.is_struggling: list[bool] = []
        self.grow_to(capacity)

    def grow_to(self, capacity: int) -> None:
        """Add slots with the state of a new session, up to `capacity`."""
        added_count = capacity - len(self._supports)
        self._supports += [0.0] * added_count
        self.is_struggling += [False] * added_count

    def reset_slot(self, slot: int) -> None:
        """End the struggle of `slot`, and set its support to 0."""
        self._supports[slot], self.is_struggling[slot] = 0.0, False

    def update_struggles(
        self, batch: EventBatch, quit_risks: NDArray[np.floating[Any]]
    ) -> list[bool]:
        """Apply each row and its quit risk, and return the struggle state after each row."""
        supports, is_struggling, policy = self._supports, self.is_struggling, self._policy
        enter, leave, smoothing = policy.enter, policy.leave, policy.smoothing
        struggles = []
        columns = batch.slots.tolist(), batch.kinds.tolist(), quit_risks.tolist()
        for slot, kind, quit_risk in zip(*columns):  # noqa: B905
            if kind == ACTION:
                supports[slot] = support = quit_risk + smoothing * (supports[slot] - quit_risk)
                is_struggling[slot] = support >= (leave if is_struggling[slot] else enter)
            elif kind in (ACHIEVED, END):
                self.reset_slot(slot)
            struggles.append(is_struggling[slot])
        return struggles
