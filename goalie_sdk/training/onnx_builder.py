"""Builds the ONNX graph of one inference step, and serializes it as a model file.

Graphs are built node by node, not traced, because every node adds serving latency.
"""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import torch
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from goalie_sdk.encoding import Vocabulary
from goalie_sdk.recognizers.model_file import ModelInfo, metadata, sealed

_IR_VERSION, _OPSET = 9, 18  # onnx's defaults are newer than onnxruntime supports
# More states are concatenated into one: a batch of one pays per array, a large batch per copy.
_MAX_STATES = 3
_MAX_SPLIT_OUTPUTS = 7  # WebGPU guarantees only 8 storage buffers per shader

type Value = str
type Operand = Value | np.ndarray | np.generic | torch.Tensor | float | Sequence[int]


class GraphBuilder:
    """Collects the nodes of a graph with the step signature of `recognizers.model_file`.

    A `Value` is the name of an ONNX value. Any other operand becomes an initializer: floats as
    float32, integers as int64 unless they are already int32. Use only operators that the WebGPU
    provider implements.
    """

    indices: Value = "indices"

    def __init__(self, vocabulary: Vocabulary, row_shape: Sequence[int | str] = ()) -> None:
        """`row_shape` is the shape of `indices` without its batch axis; (columns,) by default."""
        shape = ["batch", *(row_shape or [len(vocabulary.column_sizes)])]
        indices = helper.make_tensor_value_info("indices", TensorProto.INT32, shape)
        self._inputs = {"indices": indices}
        self._name_ids = count()
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._state_widths: dict[Value, int] = {}
        self._next_states: dict[Value, Value] = {}
        self._value_count = len(vocabulary.numeric)
        self._quit_risk: Value | None = None

    def __call__(self, operator: str, *operands: Operand, **attributes: Any) -> Value:
        """Add a node with one output: `graph("Softmax", logits, axis=1)`."""
        return self._add_node(operator, operands, 1, attributes)[0]

    def split_columns(self, value: Value, sizes: Sequence[int]) -> list[Value]:
        """Split `value` along axis 1 into parts of `sizes`."""
        if len(sizes) > _MAX_SPLIT_OUTPUTS:
            head_sizes = sizes[: _MAX_SPLIT_OUTPUTS - 1]
            tail_sizes = sizes[_MAX_SPLIT_OUTPUTS - 1 :]
            *head, tail = self.split_columns(value, [*head_sizes, sum(tail_sizes)])
            return head + self.split_columns(tail, tail_sizes)
        return self._add_node("Split", [value, sizes], len(sizes), {"axis": 1})

    def gather_column(self, column_index: int) -> Value:
        """Return one column of the input `indices`, with shape (batch,)."""
        return self("Gather", self.indices, np.int64(column_index), axis=1)

    def add_elapsed_input(self) -> Value:
        """Declare the optional input `elapsed`. Repeated calls return the same input."""
        self._inputs["elapsed"] = _make_float_info("elapsed", 1)
        return "elapsed"

    def add_values_input(self) -> Value:
        """Declare the optional input `values`, which is NaN where a numeric prop is missing."""
        self._inputs["values"] = _make_float_info("values", self._value_count)
        return "values"

    def add_presence_test(self, values: Value) -> Value:
        """Return whether each element is not NaN. A GPU compiler may assume that x == x."""
        return self("Greater", values, -1e30)

    def add_quit_risk_output(self, logit: Value) -> None:
        """Declare the optional output `quit_risk`, as the sigmoid of `logit` (batch, 1)."""
        self._quit_risk = self("Sigmoid", logit)

    def add_state(self, name: str, width: int) -> Value:
        """Declare a zero-initialized float32 state of shape (batch, width); see `update_state`."""
        self._state_widths[name] = width
        return name

    def update_state(self, state: Value, value: Value) -> Value:
        """Make the node output `value` the next step's `state`, and return `value`."""
        self._next_states[state] = value
        return value

    def add_linear(self, value: Value, layer: torch.nn.Linear) -> Value:
        """Apply `layer`, which must have a bias, to a two-dimensional `value`."""
        return self("Gemm", value, layer.weight.T, layer.bias)

    def add_lstm_cell(
        self, gates: Value, cell: Value | None, hidden_size: int
    ) -> tuple[Value, Value]:
        """Return the output and the next cell. `gates` is in torch's order; None is a zero cell."""
        input_gate, forget_gate, candidate, output_gate = self.split_columns(
            gates, [hidden_size] * 4
        )
        next_cell = self("Mul", self("Sigmoid", input_gate), self("Tanh", candidate))
        if cell is not None:
            next_cell = self("Add", next_cell, self("Mul", self("Sigmoid", forget_gate), cell))
        return self("Mul", self("Sigmoid", output_gate), self("Tanh", next_cell)), next_cell

    def add_constant(self, operand: Operand) -> Value:
        """Store `operand` as an initializer that several nodes can use. A `Value` is unchanged."""
        if isinstance(operand, str):
            return operand
        array = (
            operand.detach().numpy() if isinstance(operand, torch.Tensor) else np.asarray(operand)
        )
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        self._constants.append(numpy_helper.from_array(array, f"c{next(self._name_ids)}"))
        return self._constants[-1].name

    def serialize_model_file(self, probabilities: Value, info: ModelInfo) -> bytes:
        """Return the model file's bytes. If `info` has no goals, the output has one column."""
        model = self.build_model(probabilities, "probabilities", len(info.vocabulary.goals) or 1)
        helper.set_model_props(model, metadata(info))
        return sealed(model.SerializeToString())

    def build_model(self, output: Value, output_name: str, output_width: int) -> ModelProto:
        """Return the model. Its outputs are `output`, the next states in order, and `quit_risk`."""
        self._remove_dead_nodes(output)
        if len(self._state_widths) > _MAX_STATES:
            self._concatenate_states()
        renames = {value: f"next_{state}" for state, value in self._next_states.items()}
        renames[output] = output_name
        if self._quit_risk:
            renames[self._quit_risk] = "quit_risk"
        inputs, outputs = [*self._inputs.values()], [_make_float_info(output_name, output_width)]
        for state, width in self._state_widths.items():
            inputs.append(_make_float_info(state, width))
            outputs.append(_make_float_info(f"next_{state}", width))
        if self._quit_risk:
            outputs.append(_make_float_info("quit_risk", 1))
        graph = helper.make_graph(self._nodes, "step", inputs, outputs, self._constants)
        _rename_values(graph.node, renames)  # these are copies, so the model can be built again
        return helper.make_model(
            graph,
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", _OPSET)],
            producer_name="goalie-sdk",
        )

    def _remove_dead_nodes(self, output: Value) -> None:
        """Remove the nodes, states and constants that neither `output` nor the quit risk needs."""
        sources = {value: list(node.input) for node in self._nodes for value in node.output}
        sources |= {state: [value] for state, value in self._next_states.items()}
        live: set[Value] = set()
        pending = {output, self._quit_risk or output}
        while pending:
            live |= pending
            pending = {source for value in pending for source in sources.get(value, ())} - live
        self._nodes = [node for node in self._nodes if live.intersection(node.output)]
        self._constants = [constant for constant in self._constants if constant.name in live]
        for state in self._state_widths.keys() - live:
            del self._state_widths[state], self._next_states[state]

    def _concatenate_states(self) -> None:
        """Replace all states by slices of one."""
        states, widths = zip(*self._state_widths.items(), strict=True)
        next_state = self("Concat", *(self._next_states[state] for state in states), axis=1)
        node_count = len(self._nodes)
        slices = self.split_columns("state", widths)
        self._nodes = self._nodes[node_count:] + self._nodes[:node_count]  # topological order
        self._state_widths, self._next_states = {"state": sum(widths)}, {"state": next_state}
        _rename_values(self._nodes, dict(zip(slices, states, strict=True)))

    def _add_node(
        self,
        operator: str,
        operands: Sequence[Operand],
        output_count: int,
        attributes: dict[str, Any],
    ) -> list[Value]:
        outputs = [f"v{next(self._name_ids)}" for _ in range(output_count)]
        inputs = [self.add_constant(operand) for operand in operands]
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs


def _rename_values(nodes: Iterable[NodeProto], renames: dict[Value, Value]) -> None:
    for node in nodes:
        node.input[:] = [renames.get(value, value) for value in node.input]
        node.output[:] = [renames.get(value, value) for value in node.output]


def _make_float_info(name: str, width: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])
