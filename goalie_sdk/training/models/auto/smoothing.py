"""A moving average of the logits since the last goal, with which predictions change less often."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from goalie_sdk.encoding import ABSENT, Vocabulary
from goalie_sdk.training.dataset import Dataset, IntArray
from goalie_sdk.training.onnx_builder import GraphBuilder, Value

_DECAYS = (0.15, 0.3, 0.45, 0.6)
_MAX_ACCURACY_DROP = 0.003
_MAX_LOSS_RATIO = 1.015
_SCAN_SHIFTS = (1, 2, 4, 8, 16)  # older logits have a weight below float32's precision


def smooth_logits(logits: Tensor, dataset: Dataset, rows: IntArray, decay: float) -> Tensor:
    """Return the moving average of the `logits` of the ascending action rows `rows`."""
    is_continued = (np.diff(rows, prepend=-2) == 1) & ~dataset.is_session_start[rows]
    decays = decay * torch.from_numpy(is_continued)[:, None]
    averages = (1 - decays) * logits
    for shift in _SCAN_SHIFTS:  # a parallel scan of `average += decay * previous average`
        averages[shift:] += decays[shift:] * averages[:-shift]
        decays[shift:] = decays[shift:] * decays[:-shift]
    return averages


def select_decay(logits: Tensor, dataset: Dataset, rows: IntArray, targets: IntArray) -> float:
    """Return the highest decay that hardly worsens the accuracy and the loss; 0 if none does."""

    def compute_scores(decay: float) -> tuple[float, float]:
        averages = smooth_logits(logits, dataset, rows, decay)
        is_correct = dataset.target_sets[rows] == averages.argmax(1, keepdim=True).numpy()
        return is_correct.any(1).mean(), cross_entropy(averages, torch.from_numpy(targets)).item()

    base_accuracy, base_loss = compute_scores(0.0)
    for decay in reversed(_DECAYS):
        accuracy, loss = compute_scores(decay)
        if accuracy >= base_accuracy - _MAX_ACCURACY_DROP and loss <= _MAX_LOSS_RATIO * base_loss:
            return decay
    return 0.0


def export_smoothing(
    graph: GraphBuilder, logits: Value, vocabulary: Vocabulary, decay: float
) -> Value:
    """Add one step of `smooth_logits` to `graph`."""
    column_sizes, goal_count = vocabulary.column_sizes, len(vocabulary.goals)
    average, decay_state = graph.add_state("logits", goal_count), graph.add_state("decay", 1)
    decay_table = decay * (np.arange(column_sizes[-1])[:, None] == ABSENT)
    goal = graph.gather_column(len(column_sizes) - 1)
    graph.update_state(decay_state, graph("Gather", decay_table, goal))
    retained = graph("Mul", decay_state, graph("Sub", average, logits))
    return graph.update_state(average, graph("Add", logits, retained))
