"""Combines the out-of-fold logits of several networks into calibrated probabilities."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from goalie_sdk.training.dataset import IntArray
from goalie_sdk.training.models.auto.networks import compute_sample_weights

_MAX_LOGITS_PER_VIEW = 400_000
_MIN_WEIGHT_FRACTION = 0.08  # a view with less of the total weight is dropped
_WEIGHT_VARIANCE_PENALTY = 0.02  # regularizes the weights towards equality
_SCALE_PENALTY = 1e-3  # keeps the quit calibration finite where the classes are separable


def fit_view_weights(
    logits: Tensor, targets: IntArray, sequence_ids: IntArray, rng: np.random.Generator
) -> Tensor:
    """Return the weights in [0, 2] that minimize the cross-entropy of the weighted sum of logits.

    Args:
        logits: Shape (views, rows, goals).
    """
    rows = rng.permutation(len(targets))[: math.ceil(_MAX_LOGITS_PER_VIEW / logits.shape[2])]
    logits, row_targets = logits[:, rows], torch.from_numpy(targets[rows])
    row_weights = torch.from_numpy(compute_sample_weights(sequence_ids)[rows]).float()
    row_weights /= row_weights.sum()

    def fit_weights(is_active: Tensor) -> Tensor:
        def compute_weights(parameters: Tensor) -> Tensor:
            return 2 * parameters.clamp(min=-20).sigmoid() * is_active

        def compute_loss(parameters: Tensor) -> Tensor:
            weights = compute_weights(parameters)
            losses = cross_entropy(
                torch.tensordot(weights, logits, 1), row_targets, reduction="none"
            )
            variance = weights[is_active].var(correction=0)
            return losses @ row_weights + _WEIGHT_VARIANCE_PENALTY * variance * is_active.sum()

        return compute_weights(_minimize_loss(compute_loss, torch.full((len(logits),), -1.5)))

    weights = fit_weights(torch.ones(len(logits), dtype=torch.bool))
    return fit_weights(weights >= _MIN_WEIGHT_FRACTION * weights.sum())


def fit_quit_calibration(logits: Tensor, targets: IntArray) -> tuple[float, float]:
    """Return the scale and bias of Platt scaling for binary `targets`. The scale is at least 0."""
    labels = torch.from_numpy(targets).float()

    def compute_loss(parameters: Tensor) -> Tensor:
        scale, bias = parameters[0].abs(), parameters[1]
        loss = binary_cross_entropy_with_logits(scale * logits + bias, labels)
        return loss + _SCALE_PENALTY * scale**2

    scale, bias = _minimize_loss(compute_loss, torch.tensor([1.0, 0.0])).tolist()
    return abs(scale), bias


def _minimize_loss(compute_loss: Callable[[Tensor], Tensor], initial_parameters: Tensor) -> Tensor:
    parameters = initial_parameters.requires_grad_()
    optimizer = torch.optim.LBFGS([parameters], line_search_fn="strong_wolfe")

    def compute_gradient() -> Tensor:
        optimizer.zero_grad()
        torch.autograd.backward(loss := compute_loss(parameters))
        return loss.detach()

    optimizer.step(compute_gradient)  # type: ignore[no-untyped-call]
    return parameters.detach()
