"""Applies the intent `Policy` to a batch of predictions.

Each session tracks one leading goal and its support, an exponential moving average of that goal's
probability. The policy reads only the top goal and its confidence, so intents can be recomputed
from recorded predictions. An event changes the intent at most once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goalie_sdk.intents import Policy
from goalie_sdk.pipeline.batch import (
    ABANDONED,
    ACTION,
    CANDIDATES,
    IGNORED,
    NO_GOAL,
    EventBatch,
    GoalIndices,
)


class IntentTracker:
    """The intent state of `capacity` sessions, in lists that are indexed by slot.

    Each update depends on the previous one, so it is a loop, for which lists beat numpy arrays.

    >>> tracker = IntentTracker(Policy(enter=0.8, leave=0.4, smoothing=0.5, hold_actions=1), 1)
    >>> batch = EventBatch(np.zeros(4, np.intp), np.full(4, ACTION, np.int8), np.full(4, np.nan))
    >>> goals, confidences = np.array([7, 7, 3, 3]), np.array([0.7, 0.95, 0.6, 0.9])
    >>> tracker.update_intents(batch, goals, confidences)
    [-1, 7, 7, -1]

    Attributes:
        committed_goals: The current intents.
        supports: The moving average of each leading goal's probability.
        goal_names: Each session's goals in index order, for `Policy.enter_by_goal`.
    """

    def __init__(self, policy: Policy, capacity: int = 0, *, goals: Sequence[str] = ()) -> None:
        """`goals` is the initial item of `goal_names` for every slot."""
        self._policy, self._default_goals = policy, goals
        self._min_enter = min([policy.enter, *policy.enter_by_goal.values()])
        self.goal_names: list[Sequence[str]] = []
        self.committed_goals: list[int] = []
        self.supports: list[float] = []
        self._leading_goals: list[int] = []  # fixed while a goal is committed
        self._action_counts: list[int] = []  # since the commit
        self._commit_times: list[float] = []
        self.grow_to(capacity)

    def grow_to(self, capacity: int) -> None:
        """Add slots with the state of a new session, up to `capacity`."""
        added_count = capacity - len(self.supports)
        self.committed_goals += [NO_GOAL] * added_count
        self._leading_goals += [NO_GOAL] * added_count
        self.goal_names += [self._default_goals] * added_count
        self.supports += [0.0] * added_count
        self._action_counts += [0] * added_count
        self._commit_times += [0.0] * added_count

    def reset_slot(self, slot: int) -> None:
        """Release the intent of `slot` regardless of the hold limits, and discard its support."""
        self.committed_goals[slot] = self._leading_goals[slot] = NO_GOAL

    def update_intents(
        self, batch: EventBatch, goals: GoalIndices, confidences: NDArray[np.floating[Any]]
    ) -> list[int]:
        """Apply each row and its prediction, and return the committed goal after each row."""
        committed_goals, leading_goals = self.committed_goals, self._leading_goals
        supports, action_counts, policy = self.supports, self._action_counts, self._policy
        min_enter, leave, smoothing = self._min_enter, policy.leave, policy.smoothing
        columns = batch.slots.tolist(), batch.kinds.tolist(), goals.tolist(), confidences.tolist()
        intents: list[int] = []  # its length is the current row
        for slot, kind, goal, probability in zip(*columns):  # noqa: B905
            if kind != ACTION:
                if not self._retains_state(batch, len(intents), slot, kind):
                    self.reset_slot(slot)
                intents.append(committed_goals[slot])
                continue

            intent, support = committed_goals[slot], supports[slot]
            if goal != leading_goals[slot]:
                if intent == NO_GOAL:
                    # The new leading goal's earlier support was at most 1 - support.
                    is_first = leading_goals[slot] == NO_GOAL
                    support = probability if is_first else min(probability, 1.0 - support)
                    leading_goals[slot] = goal
                elif probability > 0.5:
                    # The committed goal is not the top goal, so it has at most min(p, 1 - p).
                    probability = 1.0 - probability
            supports[slot] = support = probability + smoothing * (support - probability)

            if intent != NO_GOAL:
                action_counts[slot] += 1
                if support < leave and not self._is_held(slot, batch.times.item(len(intents))):
                    committed_goals[slot] = intent = NO_GOAL
            elif support >= min_enter and support >= self._get_enter(slot, goal):
                committed_goals[slot] = intent = goal
                action_counts[slot], self._commit_times[slot] = 0, batch.times.item(len(intents))
            intents.append(intent)
        return intents

    def _get_enter(self, slot: int, goal: int) -> float:
        if self._policy.enter_by_goal and goal != NO_GOAL:
            return self._policy.get_enter(self.goal_names[slot][goal])
        return self._policy.enter

    def _is_held(self, slot: int, t: float) -> bool:
        """Return whether a hold limit delays the release. `hold_s` does not if a time is NaN."""
        return (
            self._action_counts[slot] < self._policy.hold_actions
            or 0 <= t - self._commit_times[slot] < self._policy.hold_s
        )

    def _retains_state(self, batch: EventBatch, row: int, slot: int, kind: int) -> bool:
        """Return whether an event that is not an `ACTION` keeps the intent and its support.

        An achieved goal and an end do not. Neither does the abandonment of the leading goal, nor
        candidates without the committed goal.
        """
        if kind == ABANDONED:
            return batch.abandoned_goals[row] != self._leading_goals[slot]
        if kind != CANDIDATES:
            return kind == IGNORED
        mask, intent = batch.candidate_masks[row], self.committed_goals[slot]
        return mask is None or intent == NO_GOAL or bool(mask.is_candidate[intent])
