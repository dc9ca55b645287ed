"""The inputs of `auto`'s networks: the blocks of `recurrence`, with the quantities encoded.

The recurrence is defined once, as an ONNX graph, so training runs the same nodes as serving.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from goalie_sdk.encoding import Vocabulary
from goalie_sdk.pipeline.scheduling import group_longest_first
from goalie_sdk.recognizers.devices import create_inference_session
from goalie_sdk.training.dataset import Dataset, FloatArray, IntArray
from goalie_sdk.training.models.auto.recurrence import Recurrence
from goalie_sdk.training.models.auto.slots import NameSlots
from goalie_sdk.training.models.numeric import PiecewiseLinearEncoder
from goalie_sdk.training.onnx_builder import GraphBuilder, Value

QUANTIZATION_SCALE = 255  # training stores the features as uint8
_BIN_COUNTS = {"counts": 6, "values": 10, "changes": 5, "displacement": 5, "drift": 5}
_SESSIONS_PER_STEP = 128
_STEPS_PER_BATCH = 32
_ENCODING_BATCH_ROWS = 4096

type Blocks = dict[str, FloatArray]
type QuantizedBlocks = dict[str, NDArray[np.uint8]]


class FeatureExtractor:
    """Computes the features, each in [0, 1], for one vocabulary. Call `fit` first."""

    def __init__(self, vocabulary: Vocabulary, dataset: Dataset, *, max_names: int = 320) -> None:
        self._vocabulary, self._slots = vocabulary, NameSlots(vocabulary, dataset, max_names)
        self._recurrence = Recurrence(vocabulary, dataset, self._slots.count)

    def fit(self, dataset: Dataset, rows: IntArray, folds: IntArray | None) -> QuantizedBlocks:
        """Fit the encoding of the quantities to `rows`, and return the features of those rows."""
        feature_widths = self._recurrence.feature_widths
        quantity_widths = self._recurrence.quantity_widths
        features = np.empty((len(rows), sum(feature_widths.values())), np.uint8)
        quantities = np.empty((len(rows), sum(quantity_widths.values())), np.float32)
        for positions, batch_features, batch_quantities in self._iter_batches(dataset, rows, folds):
            features[positions], quantities[positions] = _quantize(batch_features), batch_quantities

        block_names = np.repeat(list(quantity_widths), list(quantity_widths.values()))
        bin_counts = [_BIN_COUNTS[name] for name in block_names]
        self._encoder = PiecewiseLinearEncoder(quantities, dataset.player_ids[rows], bin_counts)
        feature_blocks = block_names.repeat(self._encoder.feature_counts).tolist()
        self._encoded_widths = {name: feature_blocks.count(name) for name in feature_blocks}
        batches = np.array_split(quantities, 1 + len(rows) // _ENCODING_BATCH_ROWS)
        encoded = np.concatenate([_quantize(self._encoder.encode(batch)) for batch in batches])
        return self._split_blocks(features, encoded)

    def iter_features(
        self, dataset: Dataset, rows: IntArray, folds: IntArray | None = None
    ) -> Iterator[tuple[IntArray, Blocks]]:
        """Yield batches of (positions in `rows`, the features of those rows).

        A block of constant quantities is omitted. See `NameSlots.encode_rows` for `folds`.
        """
        for positions, features, quantities in self._iter_batches(dataset, rows, folds):
            yield positions, self._split_blocks(features, self._encoder.encode(quantities))

    def export(self, graph: GraphBuilder) -> dict[str, Value]:
        """Add one feature update to `graph`, and return each block."""
        slots = self._slots
        blocks, quantities = self._recurrence.add_step(graph, slots.table, slots.column_offsets)
        if widths := self._encoded_widths:
            encoded = self._encoder.export(graph, quantities)
            blocks |= zip(widths, graph.split_columns(encoded, list(widths.values())), strict=True)
        return blocks

    def _split_blocks[T: np.ndarray](self, features: T, encoded: T) -> dict[str, T]:
        blocks = _split_columns(features, self._recurrence.feature_widths)
        return blocks | _split_columns(encoded, self._encoded_widths)

    @cached_property
    def _training_graph(self) -> bytes:
        """A graph whose `indices` are the result of `NameSlots.encode_rows`."""
        graph, recurrence = GraphBuilder(self._vocabulary), self._recurrence
        column_offsets = np.zeros_like(self._slots.column_offsets)
        column_offsets[-1] = self._slots.count + 1
        identity = np.arange(column_offsets[-1], dtype=np.int32)
        slots = np.pad(identity, (0, self._vocabulary.column_sizes[-1]))
        features, quantities = recurrence.add_step(graph, slots, column_offsets)
        output = graph("Concat", *features.values(), quantities, axis=1)
        width = sum((recurrence.feature_widths | recurrence.quantity_widths).values())
        return bytes(graph.build_model(output, "features", width).SerializeToString())

    def _iter_batches(
        self, dataset: Dataset, rows: IntArray, folds: IntArray | None
    ) -> Iterator[tuple[IntArray, FloatArray, FloatArray]]:
        """Yield batches of (positions in `rows`, the features and the quantities of those rows)."""
        position_by_row = np.full(len(dataset), -1)
        position_by_row[rows] = np.arange(len(rows))
        feature_count = sum(self._recurrence.feature_widths.values())
        steps = self._iter_steps(dataset, self._slots.encode_rows(dataset, folds))
        for batch in batched(steps, _STEPS_PER_BATCH, strict=False):
            batch_rows, outputs = map(np.concatenate, zip(*batch, strict=True))
            positions = position_by_row[batch_rows]
            if (is_requested := positions >= 0).any():
                features, quantities = np.split(outputs[is_requested], [feature_count], 1)
                yield positions[is_requested], features, quantities

    def _iter_steps(
        self, dataset: Dataset, slots: IntArray
    ) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield (dataset rows, graph output) per time step, batching sessions of similar length."""
        inference_session, _ = create_inference_session(self._training_graph, "cpu")
        inputs = {"indices": slots, "elapsed": dataset.elapsed[:, None]}
        if self._vocabulary.numeric:
            inputs["values"] = dataset.values
        (state_input,) = (node for node in inference_session.get_inputs() if node.name == "state")
        starts, lengths = np.flatnonzero(dataset.is_session_start), np.bincount(dataset.session_ids)
        for sessions in group_longest_first(lengths, _SESSIONS_PER_STEP):
            state = np.zeros((len(sessions), state_input.shape[1]), np.float32)
            group_starts, group_lengths = starts[sessions], lengths[sessions]
            for step in range(group_lengths[0]):
                rows = group_starts[group_lengths > step] + step
                feed = {name: array[rows] for name, array in inputs.items()}
                output, state = inference_session.run(None, feed | {"state": state[: len(rows)]})
                yield rows, output


def _quantize(features: FloatArray) -> NDArray[np.uint8]:
    return (features * QUANTIZATION_SCALE + 0.5).astype(np.uint8)


def _split_columns[T: np.ndarray](array: T, widths: Mapping[str, int]) -> dict[str, T]:
    *blocks, _ = np.split(array, np.cumsum(list(widths.values()), dtype=int), 1)
    return dict(zip(widths, blocks, strict=True))
