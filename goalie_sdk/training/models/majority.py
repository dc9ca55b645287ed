"""`majority`: the baseline that always predicts the most frequently achieved goal."""

import numpy as np

from goalie_sdk.progress import Progress
from goalie_sdk.training.dataset import UNSCORED, Dataset, FloatArray
from goalie_sdk.training.models.base import ModelFamily, ValidationResult
from goalie_sdk.training.onnx_builder import GraphBuilder, Value


class Majority(ModelFamily):
    """Each goal's probability is its fraction of the training sequences."""

    def fit(
        self, dataset: Dataset, rng: np.random.Generator, progress: Progress
    ) -> ValidationResult:
        training_set, validation_set = dataset.split_validation(rng)
        self._fit_priors(training_set)
        result = ValidationResult(validation_set, self.predict(validation_set))
        self._fit_priors(dataset)
        return result

    def predict(self, dataset: Dataset) -> FloatArray:
        return np.tile(self._priors, (len(dataset.scored_rows), 1))

    def export(self, graph: GraphBuilder) -> Value:
        # A lookup in a table of identical rows broadcasts the priors to the batch size.
        column_sizes = self.vocabulary.column_sizes
        table = np.tile(self._priors, (column_sizes[-1], 1))
        return graph("Gather", table, graph.gather_column(len(column_sizes) - 1))

    def _fit_priors(self, dataset: Dataset) -> None:
        _, sequence_starts = np.unique(dataset.sequence_ids[dataset.scored_rows], return_index=True)
        target_sets = dataset.target_sets[dataset.scored_rows[sequence_starts]]
        goals = target_sets[target_sets != UNSCORED]
        self._priors = np.bincount(goals, minlength=len(self.vocabulary.goals)) / len(goals)
