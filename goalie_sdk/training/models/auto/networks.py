"""The networks of `auto`: for one view of the features, one small classifier per fold."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softshrink

from goalie_sdk.training.dataset import UNSCORED, IntArray
from goalie_sdk.training.models.auto.features import QUANTIZATION_SCALE, QuantizedBlocks
from goalie_sdk.training.models.auto.views import View
from goalie_sdk.training.models.targets import sample_targets
from goalie_sdk.training.onnx_builder import GraphBuilder, Value
from goalie_sdk.training.optimization import train_epoch

FOLD_COUNT = 4
_WARMUP_STEPS = 20
_STEPS_PER_SHRINK = 4
_DROPOUT_MASK_COUNT = 16
# The schedule for `_BASE_SEQUENCE_COUNT` sequences. With more, training is longer and prunes less.
_BASE_SEQUENCE_COUNT, _BASE_STEP_COUNT, _BASE_BATCH_SIZE = 400, 600, 128


class Examples(NamedTuple):
    """The training rows of one classification task.

    Attributes:
        target_sets: The true classes of each row, padded with `UNSCORED`; may be empty.
        sequence_ids: Equal for the consecutive rows that have one outcome.
    """

    features: QuantizedBlocks
    target_sets: IntArray
    class_count: int
    sequence_ids: IntArray
    folds: IntArray


class FoldNetworks(nn.Module):
    """`FOLD_COUNT` independent networks, stacked to run as one. Network k never sees fold k."""

    input_gains: Tensor
    input_offsets: Tensor

    def __init__(self, view: View, examples: Examples, hidden_size: int) -> None:
        super().__init__()
        self.view, features, class_count = view, examples.features, examples.class_count
        self.blocks = [name for name in ("goals", "counts", *view.blocks) if name in features]
        widths = [features[name].shape[1] for name in self.blocks]
        gains = np.repeat([1 + (name in view.amplified_blocks) for name in self.blocks], widths)
        means = np.concatenate([features[name].mean(0) for name in self.blocks])
        offsets = -gains * means / QUANTIZATION_SCALE * view.is_centered
        self.register_buffer("input_gains", torch.from_numpy(gains).float())
        self.register_buffer("input_offsets", torch.from_numpy(offsets).float())

        size = math.ceil(view.width_factor * hidden_size / FOLD_COUNT)
        self.input_layer = nn.Linear(sum(widths), FOLD_COUNT * size)
        self.residual_weights = nn.Parameter(
            (3 * size) ** -0.5 * torch.randn(FOLD_COUNT, size, size)
        )
        self.residual_bias = nn.Parameter(torch.zeros(FOLD_COUNT, 1, size))
        self.output_weights = nn.Parameter(0.05 * torch.randn(FOLD_COUNT, size, class_count))
        self.output_bias = nn.Parameter(torch.zeros(FOLD_COUNT, 1, class_count))
        # A skip connection from each goal's history to its logit, with the same weights for all
        # goals. It learns rules such as "an achieved goal is not pursued again".
        skip_count = widths[0] // class_count if view.predicts_goals else 0
        self.skip_weights = nn.Parameter(torch.zeros(FOLD_COUNT, skip_count))

    def forward(self, inputs: Tensor) -> Tensor:
        """Return each network's logits, with shape (folds, rows, classes)."""
        view, (_, size, class_count) = self.view, self.output_weights.shape
        hidden = torch.addcmul(self.input_offsets, inputs, self.input_gains)
        hidden = self.input_layer(self._apply_dropout(hidden, view.input_dropout)).relu()
        hidden = self._apply_dropout(hidden, view.hidden_dropout)
        hidden = hidden.view(len(inputs), FOLD_COUNT, size).transpose(0, 1)
        if view.is_deep:
            residual = torch.baddbmm(self.residual_bias, hidden, self.residual_weights).relu()
            hidden = hidden + self._apply_dropout(residual, view.hidden_dropout)
        skip_count = self.skip_weights.shape[1]
        history = inputs[:, : skip_count * class_count].view(len(inputs), skip_count, class_count)
        skip_logits = torch.einsum("fa,rac->frc", self.skip_weights, history)
        return torch.baddbmm(self.output_bias + skip_logits, hidden, self.output_weights)

    def select_inputs(self, features: Mapping[str, np.ndarray]) -> Tensor:
        """Return the blocks of `features` that belong to this view, concatenated."""
        return torch.from_numpy(np.hstack([features[name] for name in self.blocks]))

    def fit(self, examples: Examples, epochs: int, rng: np.random.Generator) -> None:
        """Train on a schedule that is scaled to the number of sequences, then freeze."""
        rows = np.flatnonzero(examples.target_sets[:, 0] != UNSCORED)
        sequence_ids = examples.sequence_ids[rows]
        size_ratio = len(np.unique(sequence_ids)) / _BASE_SEQUENCE_COUNT
        penalty_scale = max(size_ratio, 0.25) ** -0.5
        size_ratio = min(max(size_ratio, 1), 64)
        batch_size = int(_BASE_BATCH_SIZE * size_ratio**0.2)
        step_count = int(self.view.step_factor * _BASE_STEP_COUNT * size_ratio**0.4)
        step_count = min(step_count, epochs * math.ceil(len(rows) / batch_size))

        sample_weights = compute_sample_weights(sequence_ids, self.view.length_exponent)
        batches = rng.choice(rows, (step_count, batch_size), p=sample_weights)
        targets = sample_targets(examples.target_sets[batches], rng)
        is_training_row = examples.folds[batches][:, None] != np.arange(FOLD_COUNT)[:, None]
        fold_targets = torch.from_numpy(np.where(is_training_row, targets[:, None], UNSCORED))
        optimizer = self._create_optimizer()
        scheduler = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1, (step + 1) / _WARMUP_STEPS, 2 * (1 - step / step_count))
        )

        def iter_losses() -> Iterator[Tensor]:
            for step, batch in enumerate(batches):
                features = {name: examples.features[name][batch] for name in self.blocks}
                logits = self(self.select_inputs(features) / QUANTIZATION_SCALE).flatten(0, 1)
                step_targets = fold_targets[step].flatten()
                loss = cross_entropy(logits, step_targets, ignore_index=UNSCORED, reduction="sum")
                yield loss / len(logits)
                if (step + 1) % _STEPS_PER_SHRINK == 0:
                    learning_rate = optimizer.param_groups[0]["lr"]
                    self._shrink_weights(_STEPS_PER_SHRINK * penalty_scale * learning_rate)
                scheduler.step()

        train_epoch(optimizer, iter_losses())
        self.eval().requires_grad_(False)

    def export_hidden(self, graph: GraphBuilder, blocks: Mapping[str, Value]) -> Value:
        """Add the hidden layers of all folds; `output_weights.flatten(0, 1)` applies to them."""
        inputs = graph("Concat", *(blocks[name] for name in self.blocks), axis=1)
        weights = (self.input_layer.weight * self.input_gains).T
        hidden = graph("Relu", graph("Gemm", inputs, weights, self.input_layer(self.input_offsets)))
        if not self.view.is_deep:
            return hidden
        parts = graph.split_columns(hidden, [self.residual_weights.shape[1]] * FOLD_COUNT)
        layers = zip(parts, self.residual_weights, self.residual_bias[:, 0], strict=True)
        residuals = [graph("Relu", graph("Gemm", *operands)) for operands in layers]
        return graph("Add", hidden, graph("Concat", *residuals, axis=1))

    def _create_optimizer(self) -> torch.optim.Optimizer:
        rate = self.view.learning_rate
        groups: list[dict[str, Any]] = [
            {"params": [self.input_layer.weight, self.residual_weights, self.output_weights]},
            {
                "params": [self.input_layer.bias, self.residual_bias, self.output_bias],
                "weight_decay": 0,
            },
            {"params": [self.skip_weights], "lr": 10 * rate, "weight_decay": 0.01},
        ]
        return torch.optim.AdamW(groups, rate, (0.9, 0.99), weight_decay=0.1, fused=True)

    @torch.no_grad()
    def _shrink_weights(self, step_size: float) -> None:
        """Apply the proximal step of the view's penalties to the input weights.

        Under Adam, only the weights with a consistent gradient stay nonzero.
        """
        weights = self.input_layer.weight.view(*self.output_weights.shape[:2], -1)
        if self.view.group_lasso:
            norms = weights.square().mean(1, keepdim=True).sqrt()
            weights *= (1 - step_size * self.view.group_lasso / (norms + 1e-9)).clamp(min=0)
        weights.copy_(softshrink(weights, step_size * self.view.lasso))

    def _apply_dropout(self, values: Tensor, rate: float) -> Tensor:
        """Dropout that cycles through a few masks; one mask per row would dominate the run time."""
        if not (rate and self.training):
            return values
        masks = (torch.rand(_DROPOUT_MASK_COUNT, values.shape[-1]) >= rate) / (1 - rate)
        return values * masks.index_select(0, torch.arange(values.shape[-2]) % _DROPOUT_MASK_COUNT)


def compute_sample_weights(sequence_ids: IntArray, length_exponent: float = 0.5) -> np.ndarray:
    """Return row weights that sum to 1, proportional to the sequence's length ** -length_exponent.

    The default is a compromise between weighting every action equally and every sequence equally.
    """
    weights = np.bincount(sequence_ids)[sequence_ids] ** -length_exponent
    return np.asarray(weights / weights.sum())
