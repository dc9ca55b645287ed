"""Piecewise-linear encoding, by which a network reads a quantity of any scale or distribution.

Gorishniy et al., *On Embeddings for Numerical Features in Tabular Deep Learning* (NeurIPS 2022).
"""

import math
from collections.abc import Sequence

import numpy as np

from goalie_sdk.training.anonymity import compute_quantile_edges
from goalie_sdk.training.dataset import Dataset, FloatArray, IntArray
from goalie_sdk.training.onnx_builder import GraphBuilder, Value

_MAX_SAMPLE_ROWS = 20_000
_VALUE_BIN_COUNT = 10
_MIN_SEGMENT_LENGTH = 1e-18  # bounds the slopes, so that no value overflows float32


class PiecewiseLinearEncoder:
    """Encodes each quantity as one feature per segment between its knots.

    A feature rises from 0 to 1 over its segment, so a value beyond the training range has the
    features of the nearest value within it.

    Args:
        quantities: The training values, with shape (rows, quantities). NaN is ignored.
        player_ids: The player of each row.
        bin_counts: The maximum number of segments of each quantity.

    Attributes:
        feature_counts: The number of features of each quantity; 0 if it is constant.
    """

    def __init__(
        self, quantities: FloatArray, player_ids: IntArray, bin_counts: Sequence[int]
    ) -> None:
        sample = _sample_rows(len(quantities))
        knots = [
            _compute_knots(values, player_ids[sample], bin_count)
            for values, bin_count in zip(quantities[sample].T, bin_counts, strict=True)
        ]
        self.feature_counts = [len(quantity_knots[1:]) for quantity_knots in knots]
        starts = np.array([start for quantity_knots in knots for start in quantity_knots[:-1]])
        ends = np.array([end for quantity_knots in knots for end in quantity_knots[1:]])
        slopes = 1 / (ends - starts).clip(_MIN_SEGMENT_LENGTH)
        selection = np.repeat(np.eye(len(knots)), self.feature_counts, 1)
        self._weights = (selection * slopes).astype(np.float32)
        self._bias = (-starts * slopes).astype(np.float32)

    def encode(self, quantities: FloatArray) -> FloatArray:
        """Return the features of `quantities`, which must not contain NaN."""
        return np.asarray((quantities @ self._weights + self._bias).clip(0, 1))

    def export(self, graph: GraphBuilder, quantities: Value) -> Value:
        """Add `encode` to `graph`."""
        return graph(
            "Min", graph("Relu", graph("Gemm", quantities, self._weights, self._bias)), 1.0
        )


class NumericInputs:
    """One event's numeric props as features: their encoded values, then which are present.

    Attributes:
        width: The number of features.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._typical_values = compute_typical_values(dataset)
        bin_counts = [_VALUE_BIN_COUNT] * len(self._typical_values)
        self._encoder = PiecewiseLinearEncoder(dataset.values, dataset.player_ids, bin_counts)
        self.width = sum(self._encoder.feature_counts) + len(bin_counts)

    def encode(self, values: FloatArray) -> FloatArray:
        """Return the features of `values`, whose last axis is the props."""
        is_present = ~np.isnan(values)
        features = self._encoder.encode(np.where(is_present, values, self._typical_values))
        return np.concatenate([features, is_present], -1, dtype=np.float32)

    def export(self, graph: GraphBuilder) -> list[Value]:
        """Add `encode` to `graph`, and return the parts to concatenate; none without props."""
        if not self.width:
            return []
        is_present = graph.add_presence_test(values := graph.add_values_input())
        parts = [graph("Where", is_present, 1.0, 0.0)]
        if any(self._encoder.feature_counts):
            filled = graph("Where", is_present, values, self._typical_values)
            parts.insert(0, self._encoder.export(graph, filled))
        return parts


def compute_typical_values(dataset: Dataset) -> FloatArray:
    """Return each numeric prop's approximate median, which substitutes for an unknown value."""
    sample = _sample_rows(len(dataset))
    medians = [
        compute_quantile_edges(values, dataset.player_ids[sample], 2) or (0,)
        for values in dataset.values[sample].T
    ]
    return np.array([edges[0] for edges in medians], np.float32)


def _sample_rows(row_count: int) -> IntArray:
    """Return random row indices; a fixed stride could coincide with a period in the data."""
    return np.sort(np.random.default_rng(0).permutation(row_count)[:_MAX_SAMPLE_ROWS])


def _compute_knots(values: FloatArray, player_ids: IntArray, bin_count: int) -> list[float]:
    """Return the quantile edges of `values`, and a knot beyond each end that is no raw value."""
    edges = list(compute_quantile_edges(values, player_ids, bin_count))
    if not edges or not (is_below := values < edges[0]).any():
        return edges
    distance = edges[0] - float(np.quantile(values[is_below], 0.25))
    knots = [edges[0] - 2 ** math.ceil(math.log2(max(distance, _MIN_SEGMENT_LENGTH))), *edges]
    if (values > edges[-1]).any():
        knots.append(knots[-1] + 2 * (knots[-1] - knots[-2]))
    return knots
