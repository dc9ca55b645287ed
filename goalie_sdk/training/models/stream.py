"""`stream`: a stateful LSTM over whole sessions, so serving costs one LSTM step per event.

Besides the event's embeddings, its input has *context* features: which goals have been achieved,
the number of actions since the last goal, and the time since the previous event. Each passes
through tanh, and the last two have several scales. The input gate is 1 minus the forget gate, so a
step computes three gates, not four. Numeric props are read through `NumericInputs`. The last output
of the head is the logit of the quit risk.
"""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, embedding

from goalie_sdk.encoding import ABSENT, FIRST_NAME, Vocabulary
from goalie_sdk.training.dataset import (
    UNSCORED,
    Dataset,
    FloatArray,
    IntArray,
    build_goal_one_hot,
    find_last_true_indices,
)
from goalie_sdk.training.models.base import Network, Settings
from goalie_sdk.training.models.lstm import run_lstm
from goalie_sdk.training.models.numeric import NumericInputs
from goalie_sdk.training.models.targets import QUIT_LOSS_WEIGHT, can_learn_quit_risk
from goalie_sdk.training.onnx_builder import GraphBuilder, Value

_EMBEDDING_SIZE = 24
_DROPOUT_RATE = 0.25
_TRAINING_CHUNK_ROWS = 32
_INFERENCE_CHUNK_ROWS = 512
_INFERENCE_BATCH_ROWS = 4096
_ACHIEVED_VALUE = 3  # the context feature of an achieved goal, before tanh
_COUNT_SCALES = np.array([1 / 3, 1 / 12, 1 / 48, 1 / 192], np.float32)
_TIME_FEATURE_COUNT = 4


class Stream(Network):
    """A stateful LSTM, trained by truncated backpropagation through time.

    `export` multiplies each embedding table of at most `max_folded_names` rows by the LSTM's input
    weights in advance. Such a folded table has `3 * hidden` values per name.
    """

    defaults: ClassVar[Settings] = {"hidden": 128, "epochs": 60}
    reads_numbers = True
    max_stalled_epochs = 2
    average_weights = True

    def __init__(
        self, vocabulary: Vocabulary, settings: Settings, *, max_folded_names: int = 1024
    ) -> None:
        super().__init__(vocabulary, settings)
        column_sizes, goal_count = vocabulary.column_sizes, len(vocabulary.goals)
        self._max_folded_names = max_folded_names
        self.time_scales, self.time_biases = np.zeros((2, _TIME_FEATURE_COUNT), np.float32)
        self.embeddings = nn.ParameterList(
            0.3 * torch.randn(size, _EMBEDDING_SIZE) for size in column_sizes
        )
        self._context_width = goal_count + len(_COUNT_SCALES) + _TIME_FEATURE_COUNT
        self.head = nn.Linear(settings["hidden"], goal_count + 1)

    def create_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), 4e-3, weight_decay=0.1, fused=True)

    def prepare_training(self, dataset: Dataset, rng: np.random.Generator) -> None:
        if tick_s := dataset.compute_tick_s():  # a model trained without times ignores them
            self.time_scales[:3] = np.array([1, 1 / 4, 1 / 16]) / tick_s
            # After tanh, this feature is -1 if the time is unknown, and 1 otherwise.
            self.time_scales[3], self.time_biases[3] = 40, 20
        self.numeric_inputs = NumericInputs(dataset)
        self._input_widths = [_EMBEDDING_SIZE] * len(self.embeddings)
        self._input_widths.append(self._context_width + self.numeric_inputs.width)
        self.lstm = _CoupledLstm(sum(self._input_widths), self.settings["hidden"])
        self._has_quit_risk = can_learn_quit_risk(dataset)
        self._row_weights = dataset.compute_duration_weights()
        chunk_starts, _ = _split_chunks(dataset, _TRAINING_CHUNK_ROWS)
        self._chunk_states = torch.zeros(2, len(chunk_starts) + 1, self.lstm.hidden_size)

    def iter_losses(self, dataset: Dataset, rng: np.random.Generator) -> Iterator[Tensor]:
        # Chunks are shuffled. Each starts from the most recent final state of its predecessor.
        runner = _ChunkRunner(self, dataset, _TRAINING_CHUNK_ROWS)
        order = np.argsort(runner.lengths + 4 * rng.random(len(runner.lengths)))
        batch_rows = np.clip(len(dataset) // 50, 64, 512)
        batches = _split_by_key(order, runner.lengths[order].cumsum() // batch_rows)
        for batch_index in rng.permutation(len(batches)):
            logits, rows = runner.run_chunks(batches[batch_index], self._chunk_states)
            targets = torch.from_numpy(dataset.targets[rows])
            losses = cross_entropy(logits[:, :-1], targets, ignore_index=UNSCORED, reduction="none")
            loss = losses @ torch.from_numpy(self._row_weights[rows])
            if self._has_quit_risk:
                quit_targets = torch.from_numpy(dataset.quit_targets[rows]).float()
                weights = QUIT_LOSS_WEIGHT * (quit_targets != UNSCORED)
                loss = loss + binary_cross_entropy_with_logits(
                    logits[:, -1], quit_targets, weights, reduction="sum"
                )
            yield loss / batch_rows

    def iter_logits(self, dataset: Dataset) -> Iterator[Tensor]:
        yield self._compute_logits(dataset)[dataset.scored_rows, :-1]

    @torch.no_grad()
    def predict_quit_risks(self, dataset: Dataset) -> FloatArray | None:
        if not self._has_quit_risk:
            return None
        return self.eval()._compute_logits(dataset)[:, -1].sigmoid().numpy()

    def _compute_logits(self, dataset: Dataset) -> Tensor:
        """Return the output of `head` for every row."""
        runner = _ChunkRunner(self, dataset, _INFERENCE_CHUNK_ROWS)
        starts, lengths = runner.starts, runner.lengths
        chunk_states = torch.zeros(2, len(starts) + 1, self.lstm.hidden_size)
        # Sorting by position in the session runs every chunk after its predecessor.
        positions = (starts - dataset.session_start_rows[starts]) // _INFERENCE_CHUNK_ROWS
        order = np.lexsort((lengths, positions))
        batch_keys = positions[order] + lengths[order].cumsum() // _INFERENCE_BATCH_ROWS
        all_logits = torch.empty(len(dataset), self.head.out_features)
        for chunks in _split_by_key(order, batch_keys):
            logits, rows = runner.run_chunks(chunks, chunk_states)
            all_logits[rows] = logits
        return all_logits

    def apply_dropout(self, values: Tensor) -> Tensor:
        """Like `nn.Dropout`, but many times faster: one random int64 masks eight values."""
        if not self.training:
            return values
        words = torch.empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        random_bytes = words.view(torch.uint8)[: values.numel()].view(values.shape)
        return values * (random_bytes >= int(256 * _DROPOUT_RATE)).float().div_(1 - _DROPOUT_RATE)

    def export(self, graph: GraphBuilder) -> Value:
        output, weights, bias = self._export_lstm(graph), self.head.weight.T, self.head.bias
        if self._has_quit_risk:
            graph.add_quit_risk_output(graph("Gemm", output, weights[:, -1:], bias[-1:]))
        return graph("Softmax", graph("Gemm", output, weights[:, :-1], bias[:-1]), axis=1)

    def _export_lstm(self, graph: GraphBuilder) -> Value:
        """Add one LSTM step, and return the input of `head`."""
        input_weights, recurrent_weights, bias = self.lstm.parameters()
        *projections, context_projection = torch.split(input_weights.T, self._input_widths)
        hidden_size = self.lstm.hidden_size
        goal = graph.gather_column(len(self.embeddings) - 1)
        context = graph("Tanh", self._export_context(graph, goal))
        gates = self._export_embeddings(graph, goal, projections, bias)

        output = graph.add_state("output", hidden_size)
        cell = graph.add_state("cell", hidden_size)
        inputs = graph("Concat", context, *self.numeric_inputs.export(graph), output, axis=1)
        gates = graph("Gemm", inputs, torch.cat([context_projection, recurrent_weights.T]), gates)
        forget_gate, candidate, output_gate = graph.split_columns(gates, [hidden_size] * 3)
        candidate = graph("Tanh", candidate)
        retained = graph("Mul", graph("Sigmoid", forget_gate), graph("Sub", cell, candidate))
        cell = graph.update_state(cell, graph("Add", candidate, retained))
        next_output = graph("Mul", graph("Sigmoid", output_gate), graph("Tanh", cell))
        return graph.update_state(output, next_output)

    def _export_context(self, graph: GraphBuilder, goal: Value) -> Value:
        """Add `context = context * decay + increment`, where `goal` selects both coefficients."""
        one_hot = build_goal_one_hot(self.vocabulary)
        is_action = np.outer(np.arange(len(one_hot)) == ABSENT, np.ones_like(_COUNT_SCALES))
        time_biases = np.tile(self.time_biases, (len(one_hot), 1))
        decay_table = np.hstack([1 - one_hot, is_action, 0 * time_biases])
        increment_table = np.hstack(
            [_ACHIEVED_VALUE * one_hot, is_action * _COUNT_SCALES, time_biases]
        )
        time_scales = np.pad(self.time_scales, (self._context_width - _TIME_FEATURE_COUNT, 0))
        decay = graph("Gather", decay_table, goal)
        increment = graph("Gather", increment_table, goal)
        increment = graph("Gemm", graph.add_elapsed_input(), time_scales[None], increment)
        context = graph.add_state("situation", self._context_width)
        return graph.update_state(context, graph("Add", graph("Mul", context, decay), increment))

    def _export_embeddings(
        self, graph: GraphBuilder, goal: Value, projections: list[Tensor], bias: Tensor
    ) -> Value:
        """Return the gates' bias plus the projected embedding of every column."""
        goal_table = self.embeddings[-1] @ projections[-1] + bias
        is_action_folded = len(self.embeddings[0]) <= self._max_folded_names
        if is_action_folded:
            # An event has an action or a goal, never both, so one table serves both columns.
            action_table = self.embeddings[0] @ projections[0]
            table = torch.cat(
                [action_table + goal_table[ABSENT], goal_table + action_table[ABSENT]]
            )
            goal_rows = np.arange(len(action_table), len(table), dtype=np.int32)
            goal_rows[ABSENT] = 0
            table_row = graph("Max", graph.gather_column(0), graph("Gather", goal_rows, goal))
            gates = graph("Gather", table, table_row)
        else:
            gates = graph("Gather", goal_table, goal)
        for column_index in range(1 if is_action_folded else 0, len(projections) - 1):
            table, projection = self.embeddings[column_index], projections[column_index]
            column = graph.gather_column(column_index)
            if len(table) <= self._max_folded_names:
                gates = graph("Add", gates, graph("Gather", table @ projection, column))
            else:
                gates = graph("Gemm", graph("Gather", table, column), projection, gates)
        return gates


class _CoupledLstm(nn.Module):
    """One LSTM layer whose input gate is 1 minus its forget gate, run by torch's LSTM kernel."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size, bound = hidden_size, hidden_size**-0.5
        shapes = (3 * hidden_size, input_size), (3 * hidden_size, hidden_size), (3 * hidden_size,)
        self.weights = nn.ParameterList(
            torch.empty(shape).uniform_(-bound, bound) for shape in shapes
        )

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        # sigmoid(-x) = 1 - sigmoid(x), so the input gate's weights are the negated forget gate's.
        weights = [torch.cat([-weight[: self.hidden_size], weight]) for weight in self.weights]
        weights.append(torch.zeros_like(weights[-1]))  # torch's layer has a second bias
        outputs, *next_state = run_lstm(
            inputs, tuple(state), tuple(weights), training=self.training
        )
        return outputs, torch.cat(next_state).detach()


class _ChunkRunner:
    """Runs a `Stream` over the chunks of one dataset.

    Attributes:
        starts, lengths: The first row and the row count of each chunk.
    """

    def __init__(self, model: Stream, dataset: Dataset, chunk_rows: int) -> None:
        self._model, self._dataset = model, dataset
        self.starts, self.lengths = _split_chunks(dataset, chunk_rows)
        reset_rows = find_last_true_indices(dataset.is_session_start | dataset.is_achieved)
        self._actions_since_goal = (
            np.arange(len(dataset)) - reset_rows + ~dataset.is_achieved[reset_rows]
        )
        shape = dataset.session_count, len(model.vocabulary.goals)
        self._first_achieved_rows = np.full(shape, len(dataset), np.int32)
        goals = dataset.indices[:, -1] - FIRST_NAME
        goal_rows = np.flatnonzero(goals >= 0)
        cells = dataset.session_ids[goal_rows], goals[goal_rows]
        np.minimum.at(self._first_achieved_rows, cells, goal_rows)

    def run_chunks(self, chunks: IntArray, chunk_states: Tensor) -> tuple[Tensor, IntArray]:
        """Return the logits and the dataset rows of `chunks`.

        Chunk `i` starts from `chunk_states[:, i]` and writes its final state to index `i + 1`.
        """
        model, dataset = self._model, self._dataset
        steps = np.arange(self.lengths[chunks].max())
        is_valid = steps < self.lengths[chunks, None]
        rows = np.where(is_valid, self.starts[chunks, None] + steps, 0)
        is_goal_achieved = self._first_achieved_rows[dataset.session_ids[rows]] <= rows[..., None]
        context_parts = [
            _ACHIEVED_VALUE * is_goal_achieved,
            self._actions_since_goal[rows, None] * _COUNT_SCALES,
            dataset.elapsed[rows, None] * model.time_scales + model.time_biases,
        ]
        context = torch.from_numpy(np.concatenate(context_parts, 2, dtype=np.float32)).tanh()
        columns = torch.from_numpy(dataset.indices[rows]).unbind(2)
        embeddings = torch.cat(list(map(embedding, columns, model.embeddings, strict=True)), 2)
        numbers = torch.from_numpy(model.numeric_inputs.encode(dataset.values[rows]))
        inputs = torch.cat([model.apply_dropout(embeddings), context, numbers], 2)

        chunk_indices = torch.from_numpy(chunks)
        has_predecessor = torch.from_numpy(~dataset.is_session_start[self.starts[chunks], None])
        state = chunk_states[:, None, chunk_indices] * has_predecessor
        outputs, chunk_states[:, chunk_indices + 1] = model.lstm(inputs, state)
        outputs = outputs.flatten(0, 1).index_select(0, torch.from_numpy(np.flatnonzero(is_valid)))
        return model.head(model.apply_dropout(outputs)), rows[is_valid]


def _split_chunks(dataset: Dataset, chunk_rows: int) -> tuple[IntArray, IntArray]:
    """Return each chunk's first row and length. Only a session's last chunk can be shorter."""
    positions = np.arange(len(dataset)) - dataset.session_start_rows
    starts = np.flatnonzero(positions % chunk_rows == 0)
    return starts, np.diff(starts, append=len(dataset))


def _split_by_key(items: IntArray, keys: IntArray) -> list[IntArray]:
    """Split `items` wherever consecutive `keys` differ."""
    return np.split(items, np.flatnonzero(np.diff(keys)) + 1)
