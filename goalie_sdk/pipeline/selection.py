"""Selection of each action's top goal, with candidate masks and deterministic tie-breaking."""

import hashlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from goalie_sdk.pipeline.batch import (
    ACTION,
    NO_GOAL,
    CandidateMask,
    EventBatch,
    GoalIndices,
    grow_array,
)
from goalie_sdk.pipeline.pipeline_session import PipelineSession

_EPSILON = np.float32(1e-30)


class CandidateMasks:
    """Each slot's candidate goals.

    Unless `zero_means_impossible`, a candidate whose score is 0 still outranks the masked goals.

    The scores are renormalized over the candidates, unless one is unknown to the recognizer. A
    player who pursues that one resembles some known goal, so the unknown candidates keep the
    probability of the masked goals, and `unknown_prior` of the rest.
    """

    def __init__(self, *, zero_means_impossible: bool) -> None:
        self._min_score = _EPSILON * (not zero_means_impossible)
        self._masks, self._is_restricted = np.zeros((0, 0), np.bool_), np.zeros(0, np.bool_)
        self._unknown_priors = np.zeros((0, 1), np.float32)
        self._has_masks = self._has_unknown_candidates = False

    def grow_to(self, capacity: int, goal_count: int) -> None:
        """Add slots and goals. Call `set_mask` before using a new slot."""
        self._masks = grow_array(self._masks, capacity, goal_count)
        self._is_restricted = grow_array(self._is_restricted, capacity)
        self._unknown_priors = grow_array(self._unknown_priors, capacity)

    def get_mask(self, slot: int) -> CandidateMask | None:
        """Return the candidates of `slot`, as `set_mask` takes them."""
        if not self._is_restricted[slot]:
            return None
        return CandidateMask(self._masks[slot].copy(), self._unknown_priors.item(slot))

    def set_mask(self, slot: int, mask: CandidateMask | None) -> None:
        """Set the candidates of `slot`. With None, every goal is a candidate."""
        self._is_restricted[slot] = mask is not None
        if mask is not None:
            self._masks[slot], self._unknown_priors[slot] = mask
            self._has_masks = True
            self._has_unknown_candidates |= mask.unknown_prior > 0

    def restrict_scores(
        self, batch: EventBatch, scores: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """Apply the batch's candidate changes in order, and mask and renormalize each action."""
        if not (self._has_masks or batch.candidate_masks):
            return scores
        masks, is_masked, start = np.empty(scores.shape, np.bool_), batch.kinds == ACTION, 0
        unknown_priors = np.zeros((len(scores), 1), np.float32)
        for end in [*batch.candidate_masks, len(scores)]:  # the masks are constant between changes
            slots = batch.slots[start:end]
            masks[start:end] = self._masks.take(slots, 0)
            is_masked[start:end] &= self._is_restricted[slots]
            if self._has_unknown_candidates:
                unknown_priors[start:end] = self._unknown_priors[slots]
            if (start := end) < len(scores):
                self.set_mask(batch.slots[end], batch.candidate_masks[end])
        masked = (scores + self._min_score) * masks
        totals = masked.sum(1, keepdims=True)
        if self._has_unknown_candidates:
            totals = np.where(unknown_priors > 0, 1 / (1 - unknown_priors), totals)
        masked /= np.maximum(totals, _EPSILON)
        return np.where(is_masked[:, None], masked, scores)


def select_top_goals(
    batch: EventBatch, scores: NDArray[np.float32], sessions: Mapping[int, PipelineSession]
) -> tuple[GoalIndices, NDArray[np.float32]]:
    """Return the index and the probability of each row's top goal. `sessions` is by slot.

    A row that contains NaN or has no positive score gives `NO_GOAL` and 0. Ties are broken by a
    hash of the session id and the goal name, so the order of the goals has no effect.
    """
    # Ordinary rows need no ufunc or index array, which would add 10% to a one-row step.
    goals, sorted_scores, last_index = scores.argmax(1), scores.copy(), scores.shape[1] - 1
    sorted_scores.sort(1)  # NaN is last
    confidences, top_indices = sorted_scores[:, -1], sorted_scores.argmax(1)
    if top_indices.tolist().count(last_index) < len(goals):
        is_tie = (top_indices < last_index) & (confidences > 0) & (batch.kinds == ACTION)
        for row in np.flatnonzero(is_tie).tolist():
            goals[row] = _break_tie(sessions[batch.slots[row]], scores[row].tolist())
    if len(goals) and not confidences.item(confidences.argmin()) > 0:
        has_no_goal = ~(confidences > 0)
        goals[has_no_goal], confidences[has_no_goal] = NO_GOAL, 0.0
    return goals, confidences


def _break_tie(session: PipelineSession, scores: list[float]) -> int:
    def hash_goal(goal: int) -> bytes:
        key = f"{session.session_id}\0{session.goals[goal]}"
        return hashlib.blake2b(key.encode(), digest_size=8).digest()

    max_score = max(scores)
    return min((goal for goal, score in enumerate(scores) if score == max_score), key=hash_goal)
