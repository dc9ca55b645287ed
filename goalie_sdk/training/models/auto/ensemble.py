"""`auto`: small networks on different views of a session, weighted by out-of-fold loss.

The features that predict a goal differ by game: what the player holds now, where they are heading,
or the order of the whole session. With few playtests, one network over all features overfits to
the players. So each view (a subset of the features) has one network per fold of players. The
out-of-fold logits determine a weight per view, which also calibrates them. The exported model is
the weighted mean of the networks of the views that have a nonzero weight. One more view predicts
the quit risk.
"""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from goalie_sdk.corpus.table import get_sample_mask
from goalie_sdk.progress import Progress
from goalie_sdk.training.dataset import UNSCORED, BoolArray, Dataset, FloatArray, IntArray
from goalie_sdk.training.models.auto.features import FeatureExtractor
from goalie_sdk.training.models.auto.networks import FOLD_COUNT, Examples, FoldNetworks
from goalie_sdk.training.models.auto.smoothing import export_smoothing, select_decay, smooth_logits
from goalie_sdk.training.models.auto.stacking import fit_quit_calibration, fit_view_weights
from goalie_sdk.training.models.auto.views import GOAL_VIEWS, MOTION_VIEW, QUIT_VIEW
from goalie_sdk.training.models.base import ModelFamily, Settings, ValidationResult
from goalie_sdk.training.models.targets import can_learn_quit_risk, sample_targets
from goalie_sdk.training.onnx_builder import GraphBuilder, Value

_MAX_ROWS = 200_000  # of the training features, and of the out-of-fold predictions
_MAX_LOGITS_PER_VIEW = 10_000_000


class Auto(ModelFamily):
    """The default recognizer. `settings["hidden"]` is the total width of a view's networks."""

    defaults: ClassVar[Settings] = {"hidden": 128, "epochs": 100}
    reads_numbers = True

    def fit(
        self, dataset: Dataset, rng: np.random.Generator, progress: Progress
    ) -> ValidationResult:
        """The result has out-of-fold predictions; the exported mean is slightly more accurate."""
        self._extractor = FeatureExtractor(self.vocabulary, dataset)
        folds = dataset.assign_folds(FOLD_COUNT, rng)
        views = self._train_views(dataset, folds, rng, progress)

        is_sampled = self._sample_validation_mask(dataset)
        rows = np.flatnonzero(is_sampled & _has_target(dataset))
        validation_set = dataset.select_targets(is_sampled)
        view_logits = self._compute_logits(views, dataset, rows, folds)

        quit_risks = self._quit_networks = None
        if not views[-1].view.predicts_goals:
            self._quit_networks = views.pop()
            logits, targets = view_logits.pop().diff()[:, 0], dataset.quit_targets[rows]
            is_labelled = targets != UNSCORED
            self._quit_calibration = fit_quit_calibration(logits[is_labelled], targets[is_labelled])
            quit_risks = np.zeros(len(validation_set), np.float32)
            quit_risks[_has_target(validation_set)] = self._calibrate_quit_logits(logits)

        is_scored = dataset.targets[rows] != UNSCORED
        logits, rows = torch.stack(view_logits)[:, is_scored], rows[is_scored]
        targets = sample_targets(dataset.target_sets[rows], rng)
        weights = fit_view_weights(logits, targets, dataset.sequence_ids[rows], rng)
        self._views = [view for view, weight in zip(views, weights, strict=True) if weight > 0]
        self._weights = weights[weights > 0]
        logits = torch.tensordot(weights, logits, 1)
        self._decay = select_decay(logits, dataset, rows, targets)
        probabilities = smooth_logits(logits, dataset, rows, self._decay).softmax(1).numpy()
        return ValidationResult(validation_set, probabilities, quit_risks)

    def predict(self, dataset: Dataset) -> FloatArray:
        rows = np.flatnonzero(~dataset.is_achieved)
        view_logits = torch.stack(self._compute_logits(self._views, dataset, rows))
        logits = torch.tensordot(self._weights, view_logits, 1)
        averages = smooth_logits(logits, dataset, rows, self._decay)
        return averages[dataset.targets[rows] != UNSCORED].softmax(1).numpy()

    def predict_quit_risks(self, dataset: Dataset) -> FloatArray | None:
        if self._quit_networks is None:
            return None
        (logits,) = self._compute_logits([self._quit_networks], dataset, np.arange(len(dataset)))
        return self._calibrate_quit_logits(logits.diff()[:, 0])

    def export(self, graph: GraphBuilder) -> Value:
        blocks = self._extractor.export(graph)
        if networks := self._quit_networks:
            scale, bias = self._quit_calibration
            weights = scale / FOLD_COUNT * networks.output_weights.flatten(0, 1).diff()
            biases = scale * networks.output_bias.mean(0)[0].diff() + bias
            hidden = networks.export_hidden(graph, blocks)
            graph.add_quit_risk_output(graph("Gemm", hidden, weights, biases))

        views = list(zip(self._weights, self._views, strict=True))
        biases = torch.stack([weight * view.output_bias.mean(0)[0] for weight, view in views]).sum(
            0
        )
        skips = torch.stack([weight * view.skip_weights.mean(0) for weight, view in views]).sum(0)
        skip_matrix = torch.kron(skips[:, None], torch.eye(len(biases)))
        logits = graph("Gemm", blocks["goals"], skip_matrix, biases)
        for weight, networks in views:
            weights = weight / FOLD_COUNT * networks.output_weights.flatten(0, 1)
            logits = graph("Gemm", networks.export_hidden(graph, blocks), weights, logits)
        if self._decay:
            logits = export_smoothing(graph, logits, self.vocabulary, self._decay)
        return graph("Softmax", logits, axis=1)

    def _train_views(
        self, dataset: Dataset, folds: IntArray, rng: np.random.Generator, progress: Progress
    ) -> list[FoldNetworks]:
        """Return the networks of each goal view, then of `QUIT_VIEW` if it has enough examples."""
        views = [*GOAL_VIEWS, MOTION_VIEW] if self.vocabulary.numeric else [*GOAL_VIEWS]
        # Each task has its own sample, so that many rows of one cannot displace the other's.
        rows = rng.permutation(dataset.scored_rows)[:_MAX_ROWS]
        if can_learn_quit_risk(dataset):
            views.append(QUIT_VIEW)
            candidates = np.flatnonzero(
                (dataset.quit_targets != UNSCORED) & (dataset.targets == UNSCORED)
            )
            sample_size = math.ceil(len(candidates) * len(rows) / len(dataset.scored_rows))
            rows = np.append(rows, rng.permutation(candidates)[: min(sample_size, _MAX_ROWS // 2)])
        rows.sort()
        features = self._extractor.fit(dataset.augment_with_missing_values(rng), rows, folds)
        goal_count, sequence_ids = len(self.vocabulary.goals), _number_runs(dataset)[rows]
        goal_examples = Examples(
            features, dataset.target_sets[rows], goal_count, sequence_ids, folds[rows]
        )
        quit_examples = goal_examples._replace(
            target_sets=dataset.quit_targets[rows, None], class_count=2
        )
        view_networks = []
        for view in views:
            examples = goal_examples if view.predicts_goals else quit_examples
            view_networks.append(FoldNetworks(view, examples, self.settings["hidden"]))
            view_networks[-1].fit(examples, self.settings["epochs"], rng)
            progress(len(view_networks) / (len(views) + 1))
        return view_networks

    def _compute_logits(
        self,
        views: Sequence[FoldNetworks],
        dataset: Dataset,
        rows: IntArray,
        folds: IntArray | None = None,
    ) -> list[Tensor]:
        """Return each view's logits for `rows`: out of fold if `folds` is given, else the mean."""
        view_logits = [torch.empty(len(rows), view.output_bias.shape[2]) for view in views]
        for positions, features in self._extractor.iter_features(dataset, rows, folds):
            for networks, logits in zip(views, view_logits, strict=True):
                fold_logits = networks(networks.select_inputs(features))
                logits[positions] = (
                    fold_logits.mean(0)
                    if folds is None
                    else fold_logits[folds[rows[positions]], np.arange(len(positions))]
                )
        return view_logits

    def _calibrate_quit_logits(self, logits: Tensor) -> FloatArray:
        scale, bias = self._quit_calibration
        return (scale * logits + bias).sigmoid().numpy()

    def _sample_validation_mask(self, dataset: Dataset) -> BoolArray:
        """Select every row, or evenly spaced sequences if the logits would take too much memory."""
        max_rows = min(_MAX_ROWS, _MAX_LOGITS_PER_VIEW // len(self.vocabulary.goals))
        stride = math.ceil(len(dataset.scored_rows) / max_rows)
        mask = np.asarray(get_sample_mask(stride, dataset.sequence_ids))
        # A sequence may be longer than the limit, and the unscored rows are not yet counted.
        for is_counted in dataset.targets != UNSCORED, dataset.targets == UNSCORED:
            mask = mask & ~(is_counted & ((mask & is_counted).cumsum() > 2 * max_rows))
        return mask


def _has_target(dataset: Dataset) -> BoolArray:
    return np.asarray((dataset.targets != UNSCORED) | (dataset.quit_targets != UNSCORED))


def _number_runs(dataset: Dataset) -> IntArray:
    """Return an id per row, which changes at each sequence, goal event and session."""
    is_new_sequence = np.diff(dataset.sequence_ids, prepend=0) != 0
    return np.asarray((is_new_sequence | dataset.is_achieved | dataset.is_session_start).cumsum())
