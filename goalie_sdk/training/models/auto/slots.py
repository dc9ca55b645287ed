"""Assigns each name (an action or a prop value) to one of a bounded number of feature slots."""

import numpy as np

from goalie_sdk.encoding import FIRST_NAME, Vocabulary
from goalie_sdk.training.dataset import Dataset, IntArray


class NameSlots:
    """The slots of one vocabulary. They are numbered from 1; slot 0 has no feature.

    Each of the `max_names` most frequent names has its own slot. The rare names are pooled into
    one slot per goal, by the goal that they most often lead to. This bounds the cost, while a rare
    name still contributes.

    Attributes:
        column_offsets: A name's id is its index plus its column's offset.
        table: The slot of each name id.
        count: The highest slot.
    """

    def __init__(self, vocabulary: Vocabulary, dataset: Dataset, max_names: int) -> None:
        self._goal_count = len(vocabulary.goals)
        *column_offsets, id_count = np.cumsum([0, *vocabulary.column_sizes])
        self.column_offsets = np.array(column_offsets, np.int32)
        name_ids = (dataset.indices + self.column_offsets)[:, :-1]
        counts = np.bincount(name_ids[dataset.indices[:, :-1] >= FIRST_NAME], minlength=id_count)
        ranked_ids = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        common_ids, self._rare_ids = np.sort(ranked_ids[:max_names]), ranked_ids[max_names:]
        self._common_slots = np.zeros(id_count, np.int32)
        self._common_slots[common_ids] = 1 + np.arange(len(common_ids))
        self.count = max(1, len(common_ids) + (self._goal_count if len(self._rare_ids) else 0))
        self.table = self._build_table(dataset, dataset.scored_rows)

    def encode_rows(self, dataset: Dataset, folds: IntArray | None) -> IntArray:
        """Return `dataset.indices` with slots in every column but the goal column.

        Args:
            folds: Each row's fold, if `dataset` is the training set. A rare name's slot is then
                computed from the other folds only, so that it does not leak the row's target.
        """
        name_ids = dataset.indices + self.column_offsets
        slots: IntArray = self.table[name_ids]
        if folds is not None and len(self._rare_ids):
            for fold in np.unique(folds):
                other_rows = dataset.scored_rows[folds[dataset.scored_rows] != fold]
                is_in_fold = folds == fold
                slots[is_in_fold] = self._build_table(dataset, other_rows)[name_ids[is_in_fold]]
        slots[:, -1] = dataset.indices[:, -1]
        return slots

    def _build_table(self, dataset: Dataset, rows: IntArray) -> IntArray:
        """Return each name id's slot. A rare name gets that of its modal target in `rows`."""
        slots = self._common_slots.copy()
        if len(self._rare_ids):
            name_ids = (dataset.indices[rows] + self.column_offsets)[:, :-1].astype(np.int64)
            pairs = name_ids * self._goal_count + dataset.targets[rows, None]
            pairs, counts = np.unique(pairs[np.isin(name_ids, self._rare_ids)], return_counts=True)
            ranked_pairs = pairs[np.argsort(-counts, kind="stable")]
            pair_ids, pair_goals = np.divmod(ranked_pairs, self._goal_count)
            rare_ids, modal_pairs = np.unique(pair_ids, return_index=True)
            slots[rare_ids] = self.count - pair_goals[modal_pairs]
        return slots
