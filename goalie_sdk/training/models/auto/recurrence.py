"""The session state of `auto` as ONNX nodes, which update it in constant time per event.

A *name* is an action or a prop value. These blocks of features are in [0, 1]:

    goals         each goal's history: ever, last, recently and how often achieved
    current       whether each name is in this event
    recent        each name's recency, since the last goal
    visited       the same with a slower decay
    frequency     each name's recent frequency, since the last goal
    habit         each name's frequency over about 50 actions, across goals
    seen          whether each name has occurred in this session
    age           the fraction of the session's duration since each name first occurred

These blocks of quantities are unbounded:

    counts        actions, goals and time, since the last goal and since the start of the session
    values        each numeric prop's last known value, and whether this event has it
    changes       that value minus its moving average
    displacement  that value minus the first one since the last goal
    drift         that value minus the first one in the session

Time is measured in ticks (`Dataset.compute_tick_s`), and an event without a time takes one tick.
"""

import numpy as np

from goalie_sdk.encoding import ABSENT, Vocabulary
from goalie_sdk.training.dataset import Dataset, FloatArray, IntArray, build_goal_one_hot
from goalie_sdk.training.models.numeric import compute_typical_values
from goalie_sdk.training.onnx_builder import GraphBuilder, Value

_MAX_TICKS = 100.0  # a longer interval is treated as a pause

# An accumulator is updated as `min(value * decay + gain * input, 1)`.
GOAL_ACCUMULATORS = ((1.0, 1.0), (0.0, 1.0), (0.5, 1.0), (0.9, 0.25))  # decay at a goal, gain
_NAME_ACCUMULATORS = {  # decay at an action, decay at a goal, gain
    "recent": (0.9, 0.0, 1.0),
    "visited": (0.99, 0.0, 1.0),
    "frequency": (0.93, 0.0, 0.2),
    "habit": (0.98, 1.0, 0.04),
}
_COUNTERS = np.array(  # decay at an action, decay at a goal, gain per action, per goal, per tick
    [
        [1.0, 0, 1, 0, 0],
        [1, 1, 1, 0, 0],
        [1, 1, 0, 1, 0],
        [0, 0, 0, 0, 1],
        [1, 0, 0, 0, 1],
        [1, 1, 0, 0, 1],
    ]
).T
# Each numeric prop has these moving averages. The first value after a reset replaces an average.
_AVERAGES = {  # decay at a value, whether a goal resets it
    "values": (0.0, False),
    "changes": (0.8, False),
    "displacement": (1.0, True),
    "drift": (1.0, False),
}


class Recurrence:
    """Adds the state update for one vocabulary to a graph.

    Attributes:
        feature_widths: The width of each block of features, in order.
        quantity_widths: The width of each block of quantities, in order.
    """

    def __init__(self, vocabulary: Vocabulary, dataset: Dataset, slot_count: int) -> None:
        self._slot_count, self._prop_count = slot_count, len(vocabulary.numeric)
        self._tick_s = dataset.compute_tick_s()
        self._typical_values = compute_typical_values(dataset)
        self._goal_one_hot = build_goal_one_hot(vocabulary)
        self._is_action = np.arange(len(self._goal_one_hot))[:, None] == ABSENT
        self.feature_widths = {"goals": len(GOAL_ACCUMULATORS) * len(vocabulary.goals)}
        for name in ("current", *_NAME_ACCUMULATORS, "seen", "age"):
            self.feature_widths[name] = slot_count
        self.quantity_widths = {"counts": _COUNTERS.shape[1]}
        self.quantity_widths |= dict.fromkeys(_AVERAGES, self._prop_count)
        self.quantity_widths["values"] *= 2

    def add_step(
        self, graph: GraphBuilder, slots: IntArray, column_offsets: IntArray
    ) -> tuple[dict[str, Value], Value]:
        """Return each block of features, and the concatenated blocks of quantities.

        A name's slot is `slots[its index + its column's offset]`.
        """
        goal = graph.gather_column(len(column_offsets) - 1)
        event_slots = graph("Gather", slots, graph("Add", graph.indices, column_offsets))
        one_hot = graph("Gather", np.eye(self._slot_count + 1, self._slot_count, -1), event_slots)
        current = graph("ReduceMax", one_hot, [1], keepdims=0)
        elapsed = graph.add_elapsed_input()
        ticks = graph("Min", graph("Div", elapsed, self._tick_s or 1.0), _MAX_TICKS)
        # A model trained without times ignores them.
        is_untimed = graph("Less", elapsed, 0.0 if self._tick_s else 1e30)
        ticks = graph("Where", is_untimed, 1.0, ticks)

        features = {
            "goals": self._add_goal_history(graph, goal),
            "current": current,
            **self._add_name_accumulators(graph, goal, current),
            **self._add_first_occurrences(graph, current, ticks),
        }
        quantities = self._add_counts(graph, goal, ticks)
        if self._prop_count:
            quantities = graph("Concat", quantities, *self._add_numbers(graph, goal), axis=1)
        return features, quantities

    def _add_goal_history(self, graph: GraphBuilder, goal: Value) -> Value:
        decays, gains = np.array(GOAL_ACCUMULATORS).T
        decay_table = np.where(self._is_action, 1, decays.repeat(self._goal_one_hot.shape[1]))
        state, decayed = _add_decaying_state(graph, "goals", decay_table, goal)
        increment = graph("Gather", np.kron(gains, self._goal_one_hot), goal)
        return graph.update_state(state, graph("Min", graph("Add", decayed, increment), 1.0))

    def _add_name_accumulators(
        self, graph: GraphBuilder, goal: Value, current: Value
    ) -> dict[str, Value]:
        blocks = {}
        for name, (action_decay, goal_decay, gain) in _NAME_ACCUMULATORS.items():
            state = graph.add_state(name, self._slot_count)
            decay = graph("Gather", np.where(self._is_action, action_decay, goal_decay), goal)
            decayed = graph("Mul", state, decay)
            if gain == 1:  # `current` is 0 or 1, so one node suffices
                value = graph("Max", decayed, current)
            else:
                value = graph("Min", graph("Add", decayed, graph("Mul", current, gain)), 1.0)
            blocks[name] = graph.update_state(state, value)
        return blocks

    def _add_first_occurrences(
        self, graph: GraphBuilder, current: Value, ticks: Value
    ) -> dict[str, Value]:
        seen = graph.add_state("seen", self._slot_count)
        seen = graph.update_state(seen, graph("Max", seen, current))
        age = graph.add_state("age", self._slot_count)
        age = graph.update_state(age, graph("Add", age, graph("Mul", seen, ticks)))
        clock = graph.add_state("clock", 1)
        clock = graph.update_state(clock, graph("Add", clock, ticks))
        return {"seen": seen, "age": graph("Div", age, graph("Add", clock, 1e-3))}

    def _add_counts(self, graph: GraphBuilder, goal: Value, ticks: Value) -> Value:
        decay_table = np.where(self._is_action, *_COUNTERS[:2])
        state, decayed = _add_decaying_state(graph, "counts", decay_table, goal)
        is_known_goal = self._goal_one_hot.sum(1, keepdims=True)  # 0 for an abandoned goal
        gain_table = np.where(self._is_action, _COUNTERS[2], is_known_goal * _COUNTERS[3])
        increment = graph("Gemm", ticks, _COUNTERS[4:], graph("Gather", gain_table, goal))
        return graph.update_state(state, graph("Add", decayed, increment))

    def _add_numbers(self, graph: GraphBuilder, goal: Value) -> list[Value]:
        """Return whether each prop is present, then one quantity per average and prop."""
        decays, is_reset = np.repeat(list(_AVERAGES.values()), self._prop_count, 0).T
        # After this subtraction, the initial state of 0 represents a typical value.
        centered = graph("Sub", graph.add_values_input(), self._typical_values)
        values = graph("Concat", *[centered] * len(_AVERAGES), axis=1)
        is_present = graph.add_presence_test(values)

        averages = graph.add_state("averages", len(decays))
        reset_table = np.where(self._is_action, 1, 1 - is_reset)
        decay_state, decay = _add_decaying_state(graph, "decays", reset_table, goal)
        graph.update_state(decay_state, graph("Where", is_present, decays, decay))
        values = graph("Where", is_present, values, averages)
        retained = graph("Mul", decay, graph("Sub", averages, values))
        averages = graph.update_state(averages, graph("Add", values, retained))

        # The first average is the last value. Each other quantity is its difference from that.
        differences = -np.eye(len(_AVERAGES))
        differences[0] = 1
        return [
            graph("Where", graph.add_presence_test(centered), 1.0, 0.0),
            graph("Gemm", averages, np.kron(differences, np.eye(self._prop_count)), 0 * decays),
        ]


def _add_decaying_state(
    graph: GraphBuilder, name: str, decay_table: FloatArray, goal: Value
) -> tuple[Value, Value]:
    """Declare a state; return it, and its product with the row `goal` of `decay_table`."""
    state = graph.add_state(name, decay_table.shape[1])
    return state, graph("Mul", state, graph("Gather", decay_table, goal))
