from dataclasses import replace

import numpy as np
import polars as pl
from msgspec import structs

from goalie_sdk.recognizers.devices import create_inference_session
from goalie_sdk.training.models.auto.recurrence import Recurrence
from goalie_sdk.training.onnx_builder import GraphBuilder
from tests.support.training_logs import encode_log


def test_quantities_follow_missing_values_and_goals():
    goals = [None, None, None, None, "X", None, None, "Y"]
    vocabulary, dataset = encode_log(pl.DataFrame({"session": "1", "action": "a", "goal": goals}))
    vocabulary = structs.replace(vocabulary, numeric=("x",))
    # The training data has no values, so the typical value is 0.
    recurrence = Recurrence(vocabulary, replace(dataset, values=np.full((8, 1), np.nan)), 1)
    graph = GraphBuilder(vocabulary)
    _, quantities = recurrence.add_step(graph, np.zeros(9, np.int32), np.zeros(2, np.int32))
    model = graph.build_model(quantities, "quantities", 11)
    session, _ = create_inference_session(model.SerializeToString(), "cpu")

    states = {
        node.name: np.zeros((1, node.shape[1]), np.float32) for node in session.get_inputs()[3:]
    }
    rows = []
    values = np.float32([np.nan, 10, 20, np.nan, np.nan, 50, 40])
    for indices, value in zip(dataset.indices, values, strict=False):
        feed = {
            "indices": indices[None],
            "elapsed": np.float32([[-1]]),
            "values": value[None, None],
        }
        (row,), *next_states = session.run(None, feed | states)
        states = dict(zip(states, next_states, strict=True))
        rows.append(row)
    actual = np.array(rows)[[0, 1, 2, 3, 5, 6]].T
    expected = {
        0: [1, 2, 3, 4, 1, 2],  # actions since the last goal
        2: [0, 0, 0, 0, 1, 1],  # goals
        6: [0, 1, 1, 0, 1, 1],  # is present
        7: [0, 10, 20, 20, 50, 40],  # value
        8: [0, 0, 8, 8, 30.4, 16.32],  # change
        9: [0, 0, 10, 10, 0, -10],  # displacement
        10: [0, 0, 10, 10, 40, 30],  # drift
    }
    np.testing.assert_allclose(actual[list(expected)], list(expected.values()), atol=1e-4)
