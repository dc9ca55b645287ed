from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

from goalie_sdk import SyncRuntime, contract
from goalie_sdk.errors import ModelError
from goalie_sdk.events import Achieved, Action, Start
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.recognizers.onnx_model import Model
from tests.support.recognizers import FakeRecognizer, write_fake_model

# The odds of `heal` are exp(3 - hp / 10), or 1 without `hp`. `quit_risk` is their probability / 2.
FORMAT_2_PATH = Path(__file__).parents[1] / "formats" / "2" / "model.onnx"


@pytest.fixture
def model_path(tmp_path):
    return write_fake_model(tmp_path / "fake.onnx")


def load_without_digest(path):
    graph_model = onnx.load(path)
    assert graph_model.metadata_props.pop().key == "goalie_sha256"
    return graph_model


def test_model_matches_python_recognizer_and_reports_unseen_names(model_path):
    events = [
        Action("s", 0, "go_lab", {"location": 3}),
        Action("s", 1, "fly", {"location": "moon"}, t=4),
        Achieved("s", 2, "lab"),
        Action("s", 3, "go_cave"),
    ]
    actual, expected = (
        pipeline.step([pipeline.open_session(Start("s"))] * 4, events)
        for pipeline in (Pipeline(Model(model_path, device="cpu")), Pipeline(FakeRecognizer()))
    )
    np.testing.assert_allclose(actual.scores, expected.scores, atol=1e-6)
    assert actual.unseen_names == [("action", "fly"), ("location", "moon")]


def test_model_single_row_calls_are_thread_safe(model_path):
    model = Model(model_path, device="cpu")
    events = [Action("s", 0, action) for action in ("go_lab", "go_cave", "fly")] * 1000
    initial_state = [row[None] for row in model.start(Start("s"))]
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda event: model.step([event], initial_state), events))
    batch_state = [row.repeat(len(events), 0) for row in initial_state]
    expected_scores, (expected_evidence,) = model.step(events, batch_state)
    actual_scores = np.vstack([scores for scores, _ in results])
    actual_evidence = np.vstack([state[0] for _, state in results])
    np.testing.assert_allclose(actual_scores, expected_scores, atol=1e-6)
    np.testing.assert_allclose(actual_evidence, expected_evidence, atol=1e-6)


def test_model_missing_state_output_raises_with_output_name(model_path):
    graph_model = load_without_digest(model_path)
    graph_model.graph.output.pop()
    onnx.save(graph_model, model_path)
    with pytest.raises(ModelError, match=r"step signature.*next_evidence"):
        Model(model_path)


@pytest.mark.parametrize("declared_row_count", [1, 2])
def test_model_with_static_output_shape_steps_any_row_count(model_path, declared_row_count):
    expected_model = Model(model_path, device="cpu")
    graph_model = load_without_digest(model_path)
    graph_model.graph.output[0].type.tensor_type.shape.dim[0].dim_value = declared_row_count
    onnx.save(graph_model, model_path)
    model = Model(model_path, device="cpu")
    for row_count in (1, 2, 3) * 2:  # the second call of a size would use its binding
        events, state = [Action("s", 0, "go_lab")] * row_count, [np.ones((row_count, 3), "f4")]
        assert (model.step(events, state)[0] == expected_model.step(events, state)[0]).all()


@pytest.mark.parametrize(
    ("hp", "expected"),
    [(10, 0.8808), ("50.0", 0.1192), (1e300, 0), (-1e300, 1), ("n/a", 0.5), (None, 0.5)],
)
def test_format_2_model_reads_a_number_and_returns_a_quit_risk(hp, expected):
    with SyncRuntime(FORMAT_2_PATH) as runtime:
        prediction = runtime.start("s", distribution=True, details=True).action("walk", hp=hp)
    assert prediction.distribution["heal"] == pytest.approx(expected, abs=1e-4)
    assert prediction.quit_risk == pytest.approx(expected / 2, abs=1e-4)


def test_format_2_model_passes_the_contract_suite():
    model = Model(FORMAT_2_PATH, device="cpu")
    assert (model.props, model.likely_goals_threshold) == (("hp",), 0.1)
    assert model.struggle_policy.enter == 0.4
    contract.check(model)


def test_model_with_invalid_quit_risk_raises(model_path):
    graph_model = load_without_digest(FORMAT_2_PATH)
    graph_model.graph.node[-1].op_type = "Sub"
    graph_model.graph.node[-1].input[1] = "ten"
    onnx.save(graph_model, model_path)
    with pytest.raises(ModelError, match="`quit_risk` must be between 0 and 1"):
        Model(model_path)
