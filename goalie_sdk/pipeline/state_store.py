"""Recognizer state for many sessions: one row, or slot, per session in each state array."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goalie_sdk.events import Start
from goalie_sdk.pipeline.batch import Columns, Slots, grow_array
from goalie_sdk.pipeline.scheduling import INFERENCE_BATCH_SIZE, schedule_steps
from goalie_sdk.recognizers.base import IndexRecognizer, Recognizer, Scores, State


class StateStore:
    """Stores the state of each open session for one recognizer, and steps it.

    Attributes:
        capacity: The number of slots, used or free.
    """

    def __init__(self, recognizer: Recognizer, *, batch_size: int = INFERENCE_BATCH_SIZE) -> None:
        """`batch_size` is the target row count per call, unless the recognizer has its own."""
        self._create_state, self._batch_size = recognizer.start, batch_size
        self._step: Callable[..., tuple[Scores, State]] = partial(_step_and_copy, recognizer)
        if isinstance(recognizer, IndexRecognizer):
            self._step = recognizer.step_encoded
            self._batch_size = recognizer.batch_size or batch_size
        self._arrays: list[NDArray[Any]] = []
        self._free_slots: list[int] = []
        self.capacity = 0

    def allocate_slot(self, context: Start) -> int:
        """Store a new session's initial state, and return its slot."""
        return self._store_state(list(map(np.asarray, self._create_state(context))))

    def copy_slot(self, slot: int) -> int:
        """Store a copy of the state of `slot`, and return the new slot."""
        return self._store_state([array[slot, ...] for array in self._arrays])

    def _store_state(self, initial_state: State) -> int:
        if not self._free_slots:
            self._double_capacity(initial_state)
        slot = self._free_slots.pop()
        for array, row in zip(self._arrays, initial_state, strict=True):
            array[slot, ...] = row
        return slot

    def release_slot(self, slot: int) -> None:
        """Add `slot` to the free list and clear the object references in its state rows."""
        self._free_slots.append(slot)
        for array in self._arrays:
            if array.dtype.hasobject:
                array[slot] = None

    def read_state(self, slots: Slots) -> State:
        """Return a copy of the state rows of `slots`."""
        return [array.take(slots, 0) for array in self._arrays]

    def step_sessions(self, slots: Slots, columns: Columns, goal_count: int) -> NDArray[np.float32]:
        """Step the session in `slots[i]` with row `i` of `columns`, and return each row's scores.

        A slot may repeat; its rows are applied in order. If the recognizer raises, no state
        changes. The result has `goal_count` columns.
        """
        if not 0 < len(slots) <= self._batch_size or len(set(slots.tolist())) < len(slots):
            return self._step_scheduled(slots, columns, goal_count)
        # For one row, a slice is several times faster than an index array.
        rows = slots if len(slots) > 1 else slice(slot := slots.item(), slot + 1)
        scores, state = self._step(*columns, [array[rows] for array in self._arrays])
        scores = _copy_scores(scores, goal_count)
        self._write_state(rows, state)
        return scores

    def _step_scheduled(
        self, slots: Slots, columns: Columns, goal_count: int
    ) -> NDArray[np.float32]:
        scores, score_indices = [np.empty((0, goal_count), np.float32)], np.empty_like(slots)
        undo_log, row_count = [], 0
        try:
            for group_slots, rows, call_sizes in schedule_steps(slots, self._batch_size):
                undo_log.append((group_slots, state := self.read_state(group_slots)))
                inputs = [column.take(rows, 0) for column in columns]
                for call_scores in self._step_group(group_slots, inputs, state, call_sizes):
                    scores.append(_copy_scores(call_scores, goal_count))
                score_indices[rows] = np.arange(row_count, row_count + len(rows))
                row_count += len(rows)
        except BaseException:
            for group_slots, state in undo_log:
                self._write_state(group_slots, state)
            raise
        return np.concatenate(scores).take(score_indices, 0)

    def _step_group(
        self, slots: Slots, columns: Columns, state: State, call_sizes: list[int]
    ) -> Iterator[Scores]:
        """Yield each call's scores, and store each session's state after its last row."""
        end = 0
        for size, next_size in zip(call_sizes, [*call_sizes[1:], 0], strict=True):
            start, end = end, end + size
            scores, state = self._step(*[column[start:end] for column in columns], state)
            yield scores
            if next_size < size:
                self._write_state(slots[next_size:size], [array[next_size:] for array in state])
                state = [array[:next_size] for array in state]

    def _write_state(self, slots: Slots | slice, state: State) -> None:
        for index, array in enumerate(self._arrays):
            array[slots] = state[index]

    def _double_capacity(self, initial_state: State) -> None:
        old_capacity, self.capacity = self.capacity, max(1, 2 * self.capacity)
        arrays = self._arrays or [row[None] for row in initial_state]
        self._arrays = [grow_array(array[:old_capacity], self.capacity) for array in arrays]
        self._free_slots = list(range(self.capacity - 1, old_capacity - 1, -1))


def _copy_scores(scores: Scores, goal_count: int) -> NDArray[np.float32]:
    """Return a float32 copy, cut or zero-padded to `goal_count` columns."""
    if scores.shape[1] != goal_count:
        scores = grow_array(scores[:, :goal_count], len(scores), goal_count)
    return scores.astype(np.float32)


def _step_and_copy(
    recognizer: Recognizer, events: NDArray[Any], state: State
) -> tuple[Scores, State]:
    """Call `recognizer.step` with copies, because it may reuse its buffers or alias its input."""
    scores, new_state = recognizer.step(events.tolist(), [array.copy() for array in state])
    return np.array(scores), [np.array(array) for array in new_state]
