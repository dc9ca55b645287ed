"""Restricts held-out predictions to the candidate goals, as the pipeline does in live play."""

from collections.abc import Sequence

import numpy as np

from goalie_sdk.corpus.table import Corpus
from goalie_sdk.pipeline.batch import ACTION, CandidateMask, EventBatch
from goalie_sdk.pipeline.selection import CandidateMasks
from goalie_sdk.training.models.base import ValidationResult


def restrict_to_candidates(
    validation: ValidationResult, corpus: Corpus, goals: Sequence[str]
) -> ValidationResult:
    """Return `validation` with the probabilities that the game would have received.

    Args:
        corpus: The corpus that `validation.dataset` was built from.
        goals: The names of the columns of `validation.probabilities`.
    """
    dataset, candidates = validation.dataset, corpus.labelled["candidates"]
    if not candidates.count():
        return validation
    rows, slots = np.unique(dataset.candidate_rows[dataset.scored_rows], return_inverse=True)
    goal_indices = {goal: index for index, goal in enumerate(goals)}
    masks = CandidateMasks(zero_means_impossible=False)
    masks.grow_to(len(rows), len(goals))
    for slot, names in enumerate(candidates.gather(rows).to_list()):
        if names is not None:
            masks.set_mask(slot, CandidateMask.from_names(set(names), goal_indices, len(goals)))
    batch = EventBatch(slots, np.full(len(slots), ACTION, np.int8), np.full(len(slots), np.nan))
    probabilities = validation.probabilities.astype(np.float32, copy=False)
    return validation._replace(probabilities=masks.restrict_scores(batch, probabilities))
