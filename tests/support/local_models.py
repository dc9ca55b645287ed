"""The model files of the local runtimes' conformance vectors."""

import json

import numpy as np
import onnx
import polars as pl

from goalie_sdk.encoding import Rules, Vocabulary
from goalie_sdk.intents import Policy, StrugglePolicy
from goalie_sdk.recognizers.model_file import ModelInfo, metadata, sealed

GOALS = ("cave", "lab", "tower", "b\N{LATIN SMALL LETTER O WITH DIAERESIS}ss")
RULES = Rules(
    renames={
        "action": {"enter_cave": "go_cave", "pause": "menu"},
        "goal": {"old_lab": "lab", "older_lab": "lab", "old_moon": "moon"},
        "location": {"shore": "beach", "7": "forest"},
        "hp": {"full": "100"},
    },
    bins={"hp": (-1e-7, 0.00005, 0.1 + 0.2, 10, 1e22)},
    ignore=("menu",),
)
_HP_SAMPLES = (-1, 0, 0.1, 5, 50, 1e23, "dead")  # one for each bin, and a name
_LEVELS = ("0", "3", "-3", "007", "0.1", "1e-05", "0.0001", "1.5e-10", "2.50", "true", "false")
_LEVELS += ("0.7999999999999999", "123456789.12345679", str(2**53 + 1), str(10**22), "a b")
VOCABULARY = Vocabulary(
    (*(f"go_{goal}" for goal in GOALS), "look"),
    {
        "location": ("beach", "forest"),
        "hp": tuple(str(RULES.transform_prop("hp", hp)) for hp in _HP_SAMPLES),
        "level": _LEVELS,
    },
    GOALS,
    RULES,
    numeric=("danger", "gold"),
)
_FEATURE_GRAPH = """
<ir_version: 9, opset_import: ["": 18]>
step (int32[batch, 5] indices, float[batch, 1] elapsed, float[batch, 2] values,
      float[batch, 4] evidence)
    => (float[batch, 4] probabilities, float[batch, 1] quit_risk, float[batch, 4] next_evidence) {
    rows = Add(indices, column_offsets)
    embeddings = Gather(table, rows)
    gain = ReduceSum<keepdims = 0>(embeddings, second_axis)
    is_present = Equal(values, values)
    filled_values = Where(is_present, values, missing_value)
    numbers = Concat<axis = 1>(filled_values, elapsed)
    scaled_numbers = Mul(numbers, scales)
    features = Tanh(scaled_numbers)
    increment = Gemm(features, number_weights, gain)
    decayed_evidence = Mul(evidence, decay)
    next_evidence = Add(decayed_evidence, increment)
    probabilities = Softmax(next_evidence)
    risk_logit = Gemm(features, risk_weights)
    quit_risk = Sigmoid(risk_logit)
}
"""
_FEATURE_INFO = {
    "policy": Policy(0.7, 0.5, 0.3, hold_actions=2, hold_s=5, enter_by_goal={"tower": 0.9}),
    "struggle_policy": StrugglePolicy(0.7, 0.5, 0.5),
    "likely_goals_threshold": 0.1,
}


def write_feature_model(path, *, seed=0, **info):
    """Write a model in which every index, number and time affects the probabilities.

    `go_<goal>` is evidence of that goal, and a high `danger` raises the quit risk.
    """
    rng, sizes = np.random.default_rng(seed), VOCABULARY.column_sizes
    table = rng.normal(0, 0.1, (sum(sizes), len(GOALS)))
    table[2 : 2 + len(GOALS)] += 1.5 * np.eye(len(GOALS))
    weights = {
        "table": table,
        "missing_value": -3.0,
        "scales": [0.1, 1e-15, 0.2],
        "number_weights": rng.normal(0, 0.1, (3, len(GOALS))),
        "decay": 0.7,
        "risk_weights": [[4.0], [0.0], [0.5]],
    }
    arrays = {name: np.array(array, np.float32) for name, array in weights.items()}
    arrays["column_offsets"] = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    arrays["second_axis"] = np.array([1], np.int64)
    model = onnx.parser.parse_model(_FEATURE_GRAPH)
    for name, array in arrays.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    model_info = ModelInfo(recognizer="features", vocabulary=VOCABULARY, **_FEATURE_INFO | info)
    onnx.helper.set_model_props(model, metadata(model_info))
    path.write_bytes(sealed(model.SerializeToString()))
    return path


def write_family_models(directory):
    """Briefly train every model family on a log with a numeric prop; return the files' paths."""
    from goalie_sdk.training import train
    from goalie_sdk.training.models import FAMILIES
    from tests.support.training_logs import generate_log

    log = generate_log(players=12, sequences=4, actions=4)
    log = log.with_columns(distance=pl.Series(np.random.default_rng(0).exponential(9, len(log))))
    log = log.filter(pl.col("goal").is_null() | (pl.int_range(pl.len()) % 5 > 0))  # some quit
    settings, paths = {"epochs": 2, "hidden": 12, "discoveries": ["a1,location=l0", "a2"]}, []
    for name, family in FAMILIES.items():
        family_settings = {key: value for key, value in settings.items() if key in family.defaults}
        paths.append(directory / f"{name}.onnx")
        train(log, paths[-1], recognizer=name, **family_settings)
    return paths


def edit_model(content, edit=lambda model: None, **info):
    """Return a model without its digest, after `edit(ModelProto)` and with the fields `info`."""
    model = onnx.load_from_string(content)
    entry = next(entry for entry in model.metadata_props if entry.key == "goalie")
    onnx.helper.set_model_props(model, {"goalie": json.dumps(json.loads(entry.value) | info)})
    edit(model)
    return model.SerializeToString()
