"""The Unity component, the sample and the example, on a fake engine against a real server."""

import json
import re

import onnx
import pytest
from typer.testing import CliRunner

from goalie_sdk import demo
from goalie_sdk.cli import app
from goalie_sdk.demo.rules import CHAPTERS, IDLE_ACTIONS, LOCATIONS, QUESTS, START_LOCATION
from tests.support.csharp_compiler import CORE_SOURCES, EXAMPLE, ROOT, RUNTIMES, compile_csharp
from tests.support.csharp_program import TEST_SOURCES, UNITY_SCRIPTS, build_test_program
from tests.support.local_models import write_feature_model
from tests.support.servers import ServerProcess, read_recorded_sessions

pytestmark = pytest.mark.unity
EXAMPLE_MODEL = EXAMPLE / "Assets" / "Resources" / "island.onnx"
# The symbols that Unity defines for each value of Active Input Handling.
INPUT_SYMBOLS = {
    "input_manager": ["ENABLE_LEGACY_INPUT_MANAGER"],
    "input_system": ["ENABLE_INPUT_SYSTEM"],
    "both": ["ENABLE_LEGACY_INPUT_MANAGER", "ENABLE_INPUT_SYSTEM"],
}


def test_package_and_guide_code_compile_for_webgl(csharp, tmp_path):
    guide_sources = []
    guide = (ROOT / "docs" / "unity.md").read_text()
    for index, code in enumerate(re.findall(r"```csharp(.*?)```", guide, re.S)):
        guide_sources.append(tmp_path / f"Guide{index}.cs")
        guide_sources[-1].write_text(code)
    engine_sources = [TEST_SOURCES / "UnityEngine.cs", TEST_SOURCES / "FakeEngine.cs"]
    sources = [*CORE_SOURCES, *UNITY_SCRIPTS, *engine_sources, *guide_sources]
    assembly = compile_csharp(tmp_path / "WebGL.dll", sources, "-define:UNITY_WEBGL").read_bytes()
    assert b"GoalieSocketOpen" in assembly
    assert b"ClientWebSocket" not in assembly


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_session_survives_scene_change_but_not_play_mode(csharp, runtime, model, tmp_path):
    with ServerProcess("--model", model, "--record", tmp_path) as server:
        reports = csharp.run_scenario(runtime, "scenes", server.url)
    recording = read_recorded_sessions(tmp_path)
    assert len({session_id for report in reports for session_id in report["sessions"]}) == 4
    expected_callbacks = ["failing +cave", "beach +cave", "cave -cave", "cave +lab", "cave -lab"]
    expected_names = ["go_cave"] * 6 + ["cave"] + ["go_lab"] * 6 + [None]
    for report in reports:
        assert report["log"] == []
        assert report["callbacks"] == expected_callbacks
        first_records, last_records = (recording[session_id] for session_id in report["sessions"])
        assert [record.name for record in first_records] == expected_names
        assert first_records[0].t == 0 < first_records[6].t == first_records[7].t
        last_events = [(record.kind, record.name) for record in last_records]
        assert last_events == [("action", "final"), ("end", None)]


@pytest.mark.usefixtures("csharp")
@pytest.mark.parametrize("input_setting", INPUT_SYMBOLS)
def test_sample_and_example_with_any_input_setting_log_each_click_once(input_setting, tmp_path):
    program = build_test_program(tmp_path, *INPUT_SYMBOLS[input_setting])
    with ServerProcess("--model", demo.MODEL, "--record", tmp_path / "recording") as server:
        sample, example = program.run_scenario("mono", "view", server.url, "")
    recording = read_recorded_sessions(tmp_path / "recording")

    def get_actions(report):
        return [record.name for record in recording[report["session"]] if record.kind == "action"]

    assert get_actions(sample) == ["read"] * 5 + ["dig"] * 5 + ["dive"] * 5
    assert sample["hint"] == "Hint: you seem to be after find_treasure."
    assert get_actions(example)[:2] == ["walk", "talk"]
    assert re.fullmatch(r"To \w+ \w+, \w+ (here|at the .+)\.", example["hint"])
    assert sample["log"] == example["log"] == []


def test_sample_and_example_show_hints_with_no_server(csharp):
    assert EXAMPLE_MODEL.read_bytes() == demo.MODEL.read_bytes(), f"copy {demo.MODEL} there"
    sample, example = csharp.run_scenario("mono", "view", "", EXAMPLE_MODEL)
    assert sample["hint"] == "Hint: you seem to be after find_treasure."
    assert re.fullmatch(r"To \w+ \w+, \w+ (here|at the .+)\.", example["hint"])
    assert sample["log"] == example["log"] == []


def test_component_with_model_answers_saves_and_uploads(csharp, tmp_path):
    model = write_feature_model(tmp_path / "features.onnx")
    with ServerProcess("--record", tmp_path / "recording") as server:
        (report,) = csharp.run_scenario("mono", "model-scene", model, server.url, tmp_path / "data")
    recording = read_recorded_sessions(tmp_path / "recording")
    assert list(recording) == [report["session"]]
    assert [record.kind for record in recording[report["session"]]] == ["action", "action", "end"]


def test_importer_claims_only_goalie_models_and_reports_bad_ones(csharp, model, tmp_path):
    content, foreign = model.read_bytes(), onnx.load(model)
    del foreign.metadata_props[:]
    (tmp_path / "foreign.onnx").write_bytes(foreign.SerializeToString())
    (tmp_path / "damaged.onnx").write_bytes(content.replace(b"go_lab", b"go_lob"))
    (tmp_path / "text.onnx").write_text("This is not a model.")
    (tmp_path / "valid.ONNX").write_bytes(content)
    (tmp_path / "valid.bytes").write_bytes(content)
    (report,) = csharp.run_scenario("mono", "import", tmp_path)
    assert report["imported"] == ["damaged.onnx", "valid.ONNX"]
    (error,) = report["log"]
    assert "damaged.onnx: The model is damaged" in error


def test_example_on_demo_model_shows_correct_hints_and_records_scorable_play(csharp, tmp_path):
    player_count = 4
    with ServerProcess("--model", demo.MODEL, "--record", tmp_path) as server:
        rules, *hints = csharp.run_scenario("mono", "island", server.url, str(player_count))
        result = CliRunner().invoke(app, ["score", str(tmp_path), "--json"])

    names = [START_LOCATION, IDLE_ACTIONS, CHAPTERS]
    demo_rules = {"locations": LOCATIONS, "quests": QUESTS, "names": names}
    assert rules == json.loads(json.dumps(demo_rules))
    correct_hints = [hint for hint in hints if hint["hinted"] == hint["pursued"]]
    assert len(correct_hints) > 0.8 * len(hints)
    quest_count = player_count * len(QUESTS)
    assert len({(hint["session"], hint["hinted"]) for hint in correct_hints}) > 0.7 * quest_count
    scores = json.loads(result.stdout)
    assert scores["sequences"] == quest_count
    assert scores["accuracy_rate"] > 0.5
