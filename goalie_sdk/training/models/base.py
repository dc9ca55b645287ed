"""The interface of a model family, and the base class of those trained by gradient descent."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from goalie_sdk.encoding import Vocabulary
from goalie_sdk.progress import Progress
from goalie_sdk.training.dataset import UNSCORED, Dataset, FloatArray
from goalie_sdk.training.models.targets import QUIT_LOSS_WEIGHT, sample_targets
from goalie_sdk.training.onnx_builder import GraphBuilder, Value
from goalie_sdk.training.optimization import train_with_early_stopping

type Settings = Mapping[str, Any]


class ValidationResult(NamedTuple):
    """A validation set, and a model's probabilities for its scored rows.

    Attributes:
        quit_risks: One per row of `dataset`, valid where the row has a quit target; None if the
            model has no such output.
    """

    dataset: Dataset
    probabilities: FloatArray
    quit_risks: FloatArray | None = None

    def compute_log_loss(self) -> float:
        """Return the mean cross-entropy of `probabilities`, plus the weighted one of the risks."""
        target_sets = self.dataset.target_sets[self.dataset.scored_rows]
        losses = -np.log(np.take_along_axis(self.probabilities, target_sets, 1) + 1e-9)
        loss = losses.mean(1, where=target_sets != UNSCORED).mean()
        quit_targets = self.dataset.quit_targets
        if self.quit_risks is not None and (is_labelled := quit_targets != UNSCORED).any():
            likelihoods = np.where(quit_targets, self.quit_risks, 1 - self.quit_risks)
            loss -= QUIT_LOSS_WEIGHT * np.log(likelihoods[is_labelled] + 1e-9).mean()
        return float(loss)


class ModelFamily(ABC):
    """One kind of model. An instance is one model: call `fit`, then `export`.

    Attributes:
        defaults: Every setting of the family, with its default value.
        grid: The settings that the GOALIE paper searched; empty if there is no grid search.
        reads_numbers: Whether it reads `Dataset.values`. If not, numeric props get quantile bins.
    """

    defaults: ClassVar[Settings] = {}
    grid: ClassVar[Sequence[Settings]] = ()
    reads_numbers: ClassVar[bool] = False

    def __init__(self, vocabulary: Vocabulary, settings: Settings) -> None:
        super().__init__()
        self.vocabulary, self.settings = vocabulary, settings

    @abstractmethod
    def fit(
        self, dataset: Dataset, rng: np.random.Generator, progress: Progress
    ) -> ValidationResult:
        """Train on `dataset`. Draw random numbers only from `rng` or torch, which are seeded."""

    @abstractmethod
    def predict(self, dataset: Dataset) -> FloatArray:
        """Return the exported model's probabilities, with shape (scored rows, goals)."""

    def predict_quit_risks(self, dataset: Dataset) -> FloatArray | None:
        """Return the exported model's quit risk for each row, or None if it has no such output."""
        return None

    @abstractmethod
    def export(self, graph: GraphBuilder) -> Value:
        """Add one inference step to `graph`, and return its probabilities."""


class Network(ModelFamily, nn.Module):
    """A family that is trained by gradient descent for at most `settings["epochs"]` epochs.

    Attributes:
        max_stalled_epochs: Training stops after this many epochs without a lower validation loss.
        average_weights: Whether the trained model is a moving average of the weights.
    """

    max_stalled_epochs: ClassVar[int] = 7
    average_weights: ClassVar[bool] = False

    @abstractmethod
    def iter_losses(self, dataset: Dataset, rng: np.random.Generator) -> Iterator[Tensor]:
        """Yield the batch losses of one epoch. The weights are updated between batches."""

    @abstractmethod
    def iter_logits(self, dataset: Dataset) -> Iterator[Tensor]:
        """Yield the logits of the scored rows in order, in batches that bound memory use."""

    def create_optimizer(self) -> torch.optim.Optimizer:
        """Return the optimizer; Adam by default."""
        return torch.optim.Adam(self.parameters(), fused=True)

    def prepare_training(self, dataset: Dataset, rng: np.random.Generator) -> None:
        """A hook that runs before `create_optimizer`, for example for pre-training."""

    def fit(
        self, dataset: Dataset, rng: np.random.Generator, progress: Progress
    ) -> ValidationResult:
        """Train on about 90 % of `dataset`, and keep the epoch with the lowest loss on the rest."""
        training_set, validation_set = dataset.split_validation(rng)
        self.prepare_training(training_set, rng)

        def iter_epoch_losses() -> Iterator[Tensor]:
            epoch_set = replace(training_set, targets=sample_targets(training_set.target_sets, rng))
            return self.iter_losses(epoch_set.augment_with_missing_values(rng), rng)

        def validate_network(network: Network) -> tuple[float, ValidationResult]:
            quit_risks = network.predict_quit_risks(validation_set)
            result = ValidationResult(validation_set, network.predict(validation_set), quit_risks)
            return result.compute_log_loss(), result

        return train_with_early_stopping(
            self,
            self.create_optimizer(),
            iter_epoch_losses,
            validate_network,
            epochs=self.settings["epochs"],
            max_stalled_epochs=self.max_stalled_epochs,
            average_weights=self.average_weights,
            progress=progress,
        )

    @torch.no_grad()
    def predict(self, dataset: Dataset) -> FloatArray:
        self.eval()
        return np.concatenate([logits.softmax(1).numpy() for logits in self.iter_logits(dataset)])
