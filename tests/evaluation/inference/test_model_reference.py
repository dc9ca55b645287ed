import pickle
import threading

import numpy as np
import pytest

from goalie_sdk import corpus
from goalie_sdk.corpus.problems.problem import build_corpus
from goalie_sdk.errors import DeviceError
from goalie_sdk.evaluation import replay, score
from goalie_sdk.evaluation.inference.model_reference import ModelReference
from goalie_sdk.intents import Policy
from goalie_sdk.recognizers.loader import load_recognizer
from goalie_sdk.recognizers.onnx_model import Model
from goalie_sdk.training.planning import train_on_plans
from tests.support.corpus_samples import create_limited_source
from tests.support.evaluation_logs import build_log
from tests.support.planning_deliveries import build_delivery_problems
from tests.support.recognizers import FakeRecognizer, write_fake_model


def create_partitioned_source(path):
    """Return `path` as a source of several parts, so that `jobs=2` starts worker processes."""
    source = create_limited_source(path, memory_bytes=20_000)
    assert len(list(source.parts())) > 1
    return source


@pytest.mark.parametrize("jobs", [None, 2])
def test_score_and_replay_ignore_custom_info_path_and_file_attributes(tmp_path, jobs):
    recognizer = FakeRecognizer()
    recognizer.info, recognizer.path, recognizer.file = {"author": "ann"}, ["a", "b"], "notes.txt"
    build_log(players=12, theirs=0.5).write_csv(tmp_path / "log.csv")
    source = create_partitioned_source(tmp_path / "log.csv")
    expected = score(source, FakeRecognizer(), predictions=["theirs"])
    assert score(source, recognizer, predictions=["theirs"], jobs=jobs) == expected
    summary = replay(source, recognizer, tmp_path / "out.csv", jobs=jobs)
    assert summary.predictions == expected.recognizers[recognizer.id].actions


def test_score_with_planning_network_in_workers_matches_single_process(tmp_path):
    problems, model = build_delivery_problems(40), tmp_path / "clernet.onnx"
    train_on_plans(problems[:8], model, hidden=4, steps=5)
    corpus.write_log(build_corpus(problems), tmp_path / "plans.jsonl")
    source = create_partitioned_source(tmp_path / "plans.jsonl")
    card = score(source, model, jobs=2)
    assert card.sequences == 40
    assert card == score(source, model, jobs=1)
    recognizer = load_recognizer(model)
    recognizer.aggregate, recognizer.policy = not recognizer.aggregate, Policy(enter=0, leave=0)
    assert score(source, recognizer, jobs=2) == score(source, recognizer, jobs=1) != card


def create_subclass_instance(path):
    class RotatedModel(Model):
        def __init__(self, shift, model_path):
            self._shift = shift
            super().__init__(model_path, device="cpu")

        def step_encoded(self, *inputs):
            scores, state = super().step_encoded(*inputs)
            return np.roll(scores, self._shift, 1), state

    return RotatedModel(1, path)


def create_model_with_changed_policy(path):
    model = Model(path, device="cpu")
    model.policy = Policy(enter=0, leave=0)
    return model


def create_unpicklable_model(path):
    model = create_model_with_changed_policy(path)
    model.lock = threading.Lock()
    return model


@pytest.mark.parametrize(
    "create_model",
    [create_subclass_instance, create_model_with_changed_policy, create_unpicklable_model],
)
def test_replay_of_customized_model_does_not_depend_on_jobs(tmp_path, create_model):
    build_log(players=12).write_csv(tmp_path / "log.csv")
    source = create_partitioned_source(tmp_path / "log.csv")
    path = write_fake_model(tmp_path / "fake.onnx")

    def replay_to_text(model, jobs):
        replay(source, model, tmp_path / "out.csv", jobs=jobs)
        return (tmp_path / "out.csv").read_text()

    model = create_model(path)
    assert replay_to_text(model, 2) == replay_to_text(model, 1) != replay_to_text(path, 1)


def test_score_in_workers_does_not_reread_model_file(tmp_path):
    build_log(players=12).write_csv(tmp_path / "log.csv")
    source = create_partitioned_source(tmp_path / "log.csv")
    model = load_recognizer(path := write_fake_model(tmp_path / "fake.onnx"), device="cpu")
    path.unlink()
    assert score(source, model, jobs=2) == score(source, model, jobs=1)


def test_remote_reference_opens_device_only_on_first_use(tmp_path):
    path = write_fake_model(tmp_path / "fake.onnx")
    serialized = pickle.loads(pickle.dumps(ModelReference.load(path, "abacus", is_remote=True)))
    with pytest.raises(DeviceError, match="abacus"):
        _ = serialized.recognizer
