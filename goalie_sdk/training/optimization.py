"""Gradient descent for every network: seeding, the epoch loop and early stopping."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.swa_utils import AveragedModel

from goalie_sdk.progress import Progress

# Polynomial-decay averaging: the average covers about the last 1/7 of the steps so far.
_AVERAGING_DEGREE = 7


@contextmanager
def seed_torch(seed: int) -> Iterator[None]:
    """Make torch deterministic inside the block, and restore its RNG and thread count afterwards.

    It uses one thread, because floating-point sums depend on how threads partition them.
    """
    thread_count = torch.get_num_threads()
    with torch.random.fork_rng([]), torch.enable_grad():
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)  # Adam's moments for rare names decay into slow denormals
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(thread_count)


def train_epoch(optimizer: Optimizer, losses: Iterator[Tensor]) -> None:
    """Take one optimizer step for each batch loss in `losses`."""
    for loss in losses:
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()


def train_with_early_stopping[NetworkT: nn.Module, ResultT](
    network: NetworkT,
    optimizer: Optimizer,
    iter_losses: Callable[[], Iterator[Tensor]],
    validate: Callable[[NetworkT], tuple[float, ResultT]],
    *,
    epochs: int,
    max_stalled_epochs: int,
    average_weights: bool = False,
    progress: Progress = lambda fraction: None,
) -> ResultT:
    """Train for at most `epochs`, then load the weights that had the lowest validation loss.

    Args:
        iter_losses: Yields the batch losses of one epoch.
        validate: Returns a network's validation loss, and an arbitrary result.
        max_stalled_epochs: Stop after this many epochs without a lower validation loss.
        average_weights: Validate and keep a moving average of the weights, not the latest weights.

    Returns:
        The result of `validate` for the best epoch.
    """
    best_loss, best_epoch = np.inf, 0
    candidate = _attach_weight_average(network, optimizer) if average_weights else network
    for epoch in range(epochs):
        network.train()
        train_epoch(optimizer, iter_losses())
        loss, result = validate(candidate)
        if loss < best_loss or epoch == 0:
            best_loss, best_epoch, best_result = loss, epoch, result
            best_weights = deepcopy(candidate.state_dict())
        progress((epoch + 1) / epochs)
        if epoch - best_epoch >= max_stalled_epochs:
            break
    network.load_state_dict(best_weights)
    return best_result


def _attach_weight_average[NetworkT: nn.Module](
    network: NetworkT, optimizer: Optimizer
) -> NetworkT:
    """Return a copy of `network` whose weights are a moving average, updated after each step."""
    average = AveragedModel(network, multi_avg_fn=_update_averages).requires_grad_(False)
    optimizer.register_step_post_hook(lambda *_: average.update_parameters(network))
    averaged_network: NetworkT = average.module  # type: ignore[assignment]
    return averaged_network


def _update_averages(
    averages: Sequence[Tensor], latest_weights: Sequence[Tensor], step_count: Tensor | int
) -> None:
    rate = _AVERAGING_DEGREE / (_AVERAGING_DEGREE + int(step_count))
    for average, latest in zip(averages, latest_weights, strict=True):
        average.lerp_(latest, rate)
