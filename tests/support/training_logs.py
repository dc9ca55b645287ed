"""Synthetic logs, and helpers that train a model on one and run its exported file."""

import numpy as np
import polars as pl

from goalie_sdk.corpus import load
from goalie_sdk.events import Achieved, Action, Start
from goalie_sdk.recognizers.model_file import ModelInfo
from goalie_sdk.recognizers.onnx_model import Model
from goalie_sdk.training.dataset import build_dataset
from goalie_sdk.training.models import FAMILIES
from goalie_sdk.training.onnx_builder import GraphBuilder
from goalie_sdk.training.optimization import seed_torch
from goalie_sdk.training.vocabulary import build_vocabulary


def generate_log(players=12, goals=4, sequences=6, actions=8, signal=0.7, seed=0):
    """Return a log whose location equals the goal with probability `signal`. Goals repeat."""
    rng, rows = np.random.default_rng(seed), []
    for player in range(players):
        time = 1.7e9
        for goal in rng.integers(goals, size=sequences):
            length = rng.integers(actions // 2, 2 * actions)
            for step in range(length + 1):
                time += rng.exponential(2)
                location = goal if rng.random() < signal else rng.integers(goals)
                rows.append(
                    {
                        "session": f"s{player:03}",
                        "time": time,
                        "action": f"a{rng.integers(5)}",
                        "location": f"l{location}",
                        "goal": f"g{goal}" if step == length else None,
                    }
                )
    return pl.DataFrame(rows, infer_schema_length=None)


def load_via_csv(log, directory, properties=None):
    """Write `log` as a CSV file in `directory`, and load that file as a corpus."""
    log.write_csv(path := directory / "log.csv")
    return load(path, properties=properties)


def encode_log(log):
    """Return the vocabulary and the dataset of `log`."""
    corpus = load(log)
    vocabulary, _ = build_vocabulary(corpus)
    return vocabulary, build_dataset(corpus, vocabulary)


def fit_model(name, log, directory, *, properties=None, constructor_options=None, **settings):
    """Briefly fit the family `name` to `log`; return the model and the path of its export."""
    corpus, family = load_via_csv(log, directory, properties), FAMILIES[name]
    vocabulary, _ = build_vocabulary(corpus, reads_numbers=family.reads_numbers)
    settings = {**family.defaults, "epochs": 3, **settings}
    with seed_torch(0):
        model = family(vocabulary, settings, **(constructor_options or {}))
        dataset = build_dataset(corpus, vocabulary)
        model.fit(dataset, np.random.default_rng(0), lambda fraction: None)
    graph, path = GraphBuilder(vocabulary), directory / "model.onnx"
    info = ModelInfo(recognizer=name, vocabulary=vocabulary)
    path.write_bytes(graph.serialize_model_file(model.export(graph), info))
    return model, path


def predict_stepwise(path, log):
    """Return each action's probabilities, then any quit risk, from the model file run stepwise."""
    model, probabilities = Model(path, device="cpu"), []
    for (session,), events in log.group_by("session", maintain_order=True):
        state = [array[None] for array in model.start(Start(session))]
        for seq, row in enumerate(events.iter_rows(named=True)):
            if row["goal"]:
                _, state = model.step([Achieved(session, seq, row["goal"], row.get("time"))], state)
            else:
                action = Action(session, seq, row["action"], row, row.get("time"))
                indices = model.encoder.encode_events([action])
                values, t = model.encoder.encode_values([action]), np.array([[action.t]], float)
                scores, state = model.step_encoded(indices, t, values, state)
                probabilities.append(scores[0].copy())
    return np.array(probabilities)
