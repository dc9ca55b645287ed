"""The pipeline's input and output: parallel arrays with one row per event.

Live play, embedding, replay and policy tuning all build an `EventBatch`. A new model input is a
further array in `EventBatch.inputs`, a new output is a field of `BatchOutput`, and a value that
holds for a whole session is an array indexed by slot.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from goalie_sdk.encoding import Times

NO_GOAL = -1

# The event kinds. Every recognizer reads the first two, and an `IndexRecognizer` also the third.
# `IGNORED` is an action that the recognizer does not read.
ACTION, ACHIEVED, ABANDONED, IGNORED, CANDIDATES, END = range(6)

type Kinds = NDArray[np.int8]
type Slots = NDArray[np.intp]
type RowIndices = NDArray[np.intp]
type GoalIndices = NDArray[np.intp]
type GoalMask = NDArray[np.bool_]
type Columns = Sequence[NDArray[Any]]


class CandidateMask(NamedTuple):
    """A session's candidate goals.

    Attributes:
        is_candidate: By goal index.
        unknown_prior: The prior probability of the candidates that are not among the session's
            goals: their count divided by the sum of that count and the goal count.
    """

    is_candidate: GoalMask
    unknown_prior: float = 0.0

    @classmethod
    def from_names(cls, names: set[str], indices: Mapping[str, int], size: int) -> CandidateMask:
        """Return a mask of length `size`. `indices` has the index of each known goal."""
        mask = np.zeros(size, np.bool_)
        known_indices = [indices[name] for name in names if name in indices]
        mask[known_indices] = True
        unknown_count = len(names) - len(known_indices)
        return cls(mask, unknown_count / (unknown_count + (len(indices) or 1)))


class EventBatch(Struct, frozen=True, gc=False):
    """Events of any number of sessions. A session may repeat; its rows are applied in order.

    Attributes:
        slots: Each row's `PipelineSession.slot`.
        times: The game time, or NaN.
        inputs: The recognizer's arguments, at the rows that it reads: `indices`, `t` and `values`
            for an `IndexRecognizer`, otherwise one array of event objects.
        candidate_masks: By row of `CANDIDATES`, in order: the new mask, or None for all goals.
        abandoned_goals: By row of `ABANDONED`: the goal's index, or `NO_GOAL` if it is unknown.
    """

    slots: Slots
    kinds: Kinds
    times: Times
    inputs: Columns = ()
    candidate_masks: Mapping[int, CandidateMask | None] = {}
    abandoned_goals: Mapping[int, int] = {}


class BatchOutput(Struct, frozen=True, gc=False):
    """The results for an `EventBatch`. A goal is an index into the session's goals, or `NO_GOAL`.

    Attributes:
        scores: Shape (rows, goals): the probabilities, restricted to the candidates.
        goals, confidences: The top goal and its probability.
        intents: The committed goal after the event.
        quit_risks: None if the recognizer has no such output.
        struggles: The struggle state after the event; None without a struggle policy.

    All fields but `intents` and `struggles` apply only to an `ACTION`.
    """

    scores: NDArray[np.float32]
    goals: GoalIndices
    confidences: NDArray[np.float32]
    intents: list[int]
    quit_risks: NDArray[np.float32] | None = None
    struggles: list[bool] | None = None


def grow_array[T: np.generic](array: NDArray[T], *min_shape: int) -> NDArray[T]:
    """Return `array`, or a zero-padded copy if a leading axis is shorter than in `min_shape`.

    >>> grow_array(np.array([[1], [2]]), 3, 2).tolist()
    [[1, 0], [2, 0], [0, 0]]
    """
    shape = (*map(max, min_shape, array.shape, strict=False), *array.shape[len(min_shape) :])
    if shape == array.shape:
        return array
    grown = np.zeros(shape, array.dtype)
    grown[tuple(map(slice, array.shape))] = array
    return grown
