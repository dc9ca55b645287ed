"""Writes the local runtimes' conformance vectors, and checks a port's reports against them.

    python -m tests.support.local_vectors DIRECTORY

The expected callbacks come from `SyncRuntime`. adapters/conformance/README.md has the format.
"""

import json
import random
import shutil
import sys
from pathlib import Path

import msgspec

from goalie_sdk import SyncRuntime, demo
from goalie_sdk.recognizers.model_file import FORMAT_VERSION
from goalie_sdk.recognizers.onnx_model import Model
from tests.support.local_models import edit_model, write_family_models, write_feature_model
from tests.support.recognizers import write_fake_model

TOLERANCE = 1e-5
_FORMAT_1_MODELS = Path(__file__).parents[1] / "formats" / "1"
_ODD_VALUES = [
    *(None, "", " \t", "\x1f\u2003", True, False, "TRUE", " False ", "unseen", " a b\n", "shore"),
    *(0, -0.0, 3, 3.0, -3, 7, 10, "3.0", " 3.00\x1c", "-3.0", "+3", "3.", "-0.0", "007", "2.50"),
    *(0.1, 1e-5, 1e-4, 1.5e-10, 0.1 + 0.7, 0.1 + 0.2, 0.3, 123456789.12345679, 5e-5, -1e-7, -1e-6),
    *(1e22, 1e23, 1e300, -1e300, 4e14, "1e999", "-1e999", "inf", "-Infinity", "nan", "1E1", ".5"),
    *("1_0", "1__0", "\u0661\u0662", "0x10", "1,5", "full", "dead", "n/a"),
]
_ODD_TIMES = [None, None, 0, -5.5, 1.7e9 + 0.25, 1e18, -1e18, 1e-9]


class GameGenerator:
    """Generates seeded calls from a model's vocabulary, with odd names, values and times."""

    def __init__(self, model_path, seed):
        self._vocabulary = vocabulary = Model(model_path, device="cpu").info.vocabulary
        self._rng, renames = random.Random(seed), vocabulary.rules.renames
        self._actions = [*vocabulary.actions, *renames.get("action", ()), *vocabulary.rules.ignore]
        self._actions.append("unseen")
        self._goals = [*vocabulary.goals, *renames.get("goal", ()), "moon", "sun"]

    def generate_session(self, session, event_count, **options):
        rng, time = self._rng, 0.0
        start = {"type": "start", "distribution": True, "details": True}
        if rng.random() < 0.5:
            start |= {"context": self._generate_props(), "achieved": rng.choices(self._goals, k=2)}
            start["candidates"] = self._generate_candidates()
        calls, action = [start | options], self._actions[0]
        for _ in range(event_count):
            time += rng.expovariate(0.5)
            t = rng.choice(_ODD_TIMES) if rng.random() < 0.1 else time
            kinds = ["action", "achieved", "abandoned", "candidates"]
            match rng.choices(kinds, [30, 1, 1.5, 2])[0]:
                case "action":
                    action = rng.choice(self._actions) if rng.random() < 0.25 else action
                    fields = {"action": action, "props": self._generate_props(), "t": t}
                    calls.append({"type": "action"} | fields)
                case "candidates":
                    calls.append({"type": "candidates", "goals": self._generate_candidates()})
                case kind:
                    calls.append({"type": kind, "goal": rng.choice(self._goals), "t": t})
        return [call | {"session": session} for call in [*calls, {"type": "end"}]]

    def generate_interleaved_sessions(self, session_count, event_count):
        """The ids have 1 to over 128 bytes, which is the block size of the tie-breaking hash."""
        ids = [f"{index}" + "\xe9" * (31 * index % 128) for index in range(session_count)]
        sessions = [self.generate_session(session, event_count) for session in ids]
        return [call for calls in zip(*sessions, strict=True) for call in calls]

    def _generate_candidates(self):
        count = self._rng.randint(0, len(self._goals))
        return self._rng.choices(self._goals, k=count) if self._rng.random() < 0.8 else None

    def _generate_props(self):
        rng, vocabulary = self._rng, self._vocabulary
        props = {name: rng.choice(values) for name, values in vocabulary.props.items()}
        props |= {name: rng.expovariate(0.1) for name in (*vocabulary.numeric, "unread")}
        props |= {name: rng.expovariate(0.1) for name in vocabulary.rules.bins}
        props |= {name: rng.choice(_ODD_VALUES) for name in props if rng.random() < 0.2}
        return {name: value for name, value in props.items() if rng.random() < 0.8}


def play_game(model_path, game, **runtime_options):
    """Return the report that Python's runtime gives for the calls in `game`."""
    sessions, callbacks = {}, []
    with SyncRuntime(model_path, device="cpu", **runtime_options) as runtime:
        for call in game:
            fields = {key: value for key, value in call.items() if key not in ("type", "session")}
            if call["type"] == "start":
                session = sessions[call["session"]] = runtime.start(call["session"], **fields)
                session.on_intent = session.on_struggle = callbacks.append
            else:
                arguments = [fields.pop(key) for key in ("action", "props") if key in fields]
                update_count = len(callbacks)
                if reply := getattr(sessions[call["session"]], call["type"])(*arguments, **fields):
                    callbacks.insert(update_count, reply)  # a prediction precedes its intent
    arms = {session_id: session.arm for session_id, session in sessions.items()}
    return {"callbacks": msgspec.to_builtins(callbacks), "arms": arms, "restored": []}


def _build_vector(about, model_path, game, **runtime_options):
    expected = play_game(model_path, game, **runtime_options)
    return {"about": about, "model": model_path.name, **runtime_options, "game": game} | expected


def _build_value_vector(model_path):
    props = [{name: value} for name in ("location", "hp", "level", "gold") for value in _ODD_VALUES]
    context = {"location": "forest", "hp": 20, "level": 3, "gold": 1e14}
    game = [{"type": "start", "distribution": True, "context": context}]
    game += [{"type": "action", "action": "look", "props": action_props} for action_props in props]
    return _build_vector("prop values", model_path, [call | {"session": "s"} for call in game])


def _build_holdout_vector(model_path, **runtime_options):
    generator, game = GameGenerator(model_path, seed=2), []
    for index, arm in enumerate([None] * 20 + ["control", "treatment"] * 2):
        player = f"pl\xe4yer {index}" if index % 2 else None
        options = {"player": player, "arm": arm, "distribution": False, "details": index % 3 == 0}
        game += generator.generate_session(f"s{index}", 5, **options)
    return _build_vector(f"holdout {runtime_options}", model_path, game, **runtime_options)


def _build_restore_vector(model_path, restore_interval):
    """Restoring under the same model and id changes no callback."""
    game = GameGenerator(model_path, seed=3).generate_session("s", 150)
    vector = _build_vector(f"restore {model_path.name}", model_path, game)
    restore = {"type": "restore", "from": "s", "session": "s", "model": model_path.name}
    for index in range(len(game) - 1, 0, -restore_interval):
        game.insert(index, restore | {"distribution": True, "details": True})
        vector["restored"].append("exact")
    return vector


def _build_model_change_vector(old_model_path, new_model_path):
    """Under another model, a session continues as a new one with the saved progress."""
    progress = {"player": "ann", "context": {"hp": 2.5, "level": True}, "achieved": ["old_lab"]}
    generator, candidates = GameGenerator(old_model_path, seed=4), ["old_lab", "cave", "moon"]
    old_game = generator.generate_session("old", 80, **progress)[:-1]
    old_game.append({"type": "candidates", "session": "old", "goals": candidates})
    goals = [call["goal"] for call in old_game if call["type"] == "achieved"]
    progress |= {"achieved": ["old_lab", *goals], "candidates": candidates}
    new_game = generator.generate_session("new", 20, **progress)
    vector = _build_vector("restore under another model", old_model_path, old_game)
    expected = play_game(new_model_path, new_game)
    restore = {"type": "restore", "from": "old", "session": "new", "model": new_model_path.name}
    vector["game"] += [restore | {"distribution": True, "details": True}, *new_game[1:]]
    vector["callbacks"] += expected["callbacks"]
    return vector | {"arms": {"old": None, "new": None}, "restored": ["from_achieved_goals"]}


def _build_error_vectors(model_path):
    content, vectors = model_path.read_bytes(), []
    vocabulary = msgspec.to_builtins(Model(model_path, device="cpu").info.vocabulary)
    longer_vocabulary = vocabulary | {"goals": [*vocabulary["goals"], "moon"]}
    bad_models = {
        "empty": (b"", "metadata"),
        "text": (b"<html>Not found</html>", "damaged"),
        "truncated": (content[: len(content) // 2], "damaged"),
        "altered": (content.replace(b"go_tower", b"go_power"), "SHA-256"),
        "foreign": (edit_model(content, lambda model: model.metadata_props.pop()), "metadata"),
        "newer": (edit_model(content, format=FORMAT_VERSION + 1), f"format {FORMAT_VERSION + 1}"),
        "planning": (edit_model(content, domain="(define (domain d))"), "planning"),
        "mistyped": (edit_model(content, vocabulary={"goals": 3}), "metadata"),
        "mismatched": (edit_model(content, vocabulary=longer_vocabulary), "signature"),
    }
    game = GameGenerator(model_path, seed=5).generate_session("s", 5)
    for name, (bad_content, error) in bad_models.items():
        (path := model_path.with_name(f"{name}.onnx")).write_bytes(bad_content)
        vectors.append({"about": f"{name} model", "model": path.name, "game": game, "error": error})
        vectors[-1] |= {"callbacks": [], "arms": {"s": None}, "restored": []}
    return vectors


def write_vectors(directory):
    """Write the models and `vectors.jsonl` to `directory`, and return the vectors."""
    features = write_feature_model(directory / "features.onnx")
    no_policies = {"likely_goals_threshold": None, "struggle_policy": None}
    other_features = write_feature_model(directory / "defaults.onnx", seed=1, **no_policies)
    models = [features, other_features, write_fake_model(directory / "ties.onnx")]
    models += [*write_family_models(directory), shutil.copy(demo.MODEL, directory / "demo.onnx")]
    for path in sorted(_FORMAT_1_MODELS.glob("*.onnx")):
        models.append(shutil.copy(path, directory / f"format-1-{path.name}"))

    vectors = []
    for path in models:
        event_count = 200 if path == features else 40
        game = GameGenerator(path, seed=1).generate_interleaved_sessions(5, event_count)
        vectors.append(_build_vector(path.name, path, game))
    vectors += [_build_value_vector(features), _build_holdout_vector(features, holdout=0.5)]
    vectors.append(_build_holdout_vector(features, holdout=0.3, experiment="h\xefnts"))
    vectors.append(_build_restore_vector(features, restore_interval=1))
    vectors.append(_build_restore_vector(directory / "auto.onnx", restore_interval=50))
    vectors += [_build_model_change_vector(features, other_features)]
    vectors += _build_error_vectors(features)
    (directory / "vectors.jsonl").write_text("".join(f"{json.dumps(v)}\n" for v in vectors))
    return vectors


def check_reports(vectors, reports):
    """Assert that a port's report for each vector is the expected one."""
    for vector, report in zip(vectors, reports, strict=True):
        about = vector["about"]
        expected_errors = [True] * ("error" in vector)
        matches = [vector.get("error", "\0") in message for message in report["log"]]
        assert matches == expected_errors, (about, report["log"])
        assert (report["arms"], report["restored"]) == (vector["arms"], vector["restored"]), about
        for expected, actual in zip(vector["callbacks"], report["callbacks"], strict=False):
            assert _is_close(expected, actual), (about, expected, actual)
        assert len(report["callbacks"]) == len(vector["callbacks"]), about


def _is_close(expected, actual):
    """Compare JSON values: floats within `TOLERANCE`, and an absent field as null or false."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(_is_close(expected.get(key), actual.get(key)) for key in expected | actual)
    if isinstance(expected, float):
        return actual is not None and abs(expected - actual) <= TOLERANCE
    return expected == actual or (expected is None and actual is False)


if __name__ == "__main__":
    output_directory = Path(sys.argv[1])
    output_directory.mkdir(parents=True, exist_ok=True)
    write_vectors(output_directory)
