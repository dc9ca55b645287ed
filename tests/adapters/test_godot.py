"""The Godot add-on in a headless game, on Godot 4 and on Godot 3."""

import json
import re
import shutil
import socket
import threading

import pytest
from websockets.sync.server import serve

from goalie_sdk.server.auth import player_token
from tests.support.client_reports import assert_delivered_exactly_once, assert_step_matches
from tests.support.client_transcripts import TRANSCRIPTS
from tests.support.fault_injection import (
    ACTION_BATCHES,
    BACKLOG_ACTIONS,
    PLAYER_KEY,
    get_unused_url,
    run_rate_limited_server,
    run_restartable_server,
)
from tests.support.godot_project import (
    ADAPTER,
    ADDON,
    EXECUTABLES,
    GAME_SETTINGS,
    TEST_SCRIPTS,
    GodotProject,
)
from tests.support.recognizers import write_fake_model
from tests.support.servers import ServerProcess, read_recorded_sessions

pytestmark = pytest.mark.godot

# Games often have a class named Platform, and the add-on has a constant of that name.
# Only Godot 3 reads this setting; test_godot_editor.py covers Godot 4.
GLOBAL_CLASSES = """_global_script_classes=[{
"base": "Node", "class": "Platform", "language": "GDScript", "path": "res://level.gd"
}]
"""
AUTOLOADS = '[autoload]\nGoalie="*res://addons/goalie/goalie.gd"\nGame="*res://game.gd"\n'


class Game(GodotProject):
    """A project that runs the scenarios of godot/game.gd."""

    def __init__(self, major_version, directory):
        super().__init__(major_version, directory)
        names = ("game.gd", "level.gd", "level.tscn", "menu.tscn")
        self.add_files(*(TEST_SCRIPTS / name for name in names))

    def start_scenario(self, scenario, url, *, feature_tags="", **config):
        self.write_settings(
            f'_custom_features="{feature_tags}"\n{GLOBAL_CLASSES}{GAME_SETTINGS}{AUTOLOADS}'
            f'[goalie]\nserver/url="{url}"\n'
        )
        return self.start_process(self.build_command(), {"scenario": scenario, **config})

    def run_scenario(self, scenario, url, **config):
        with self.start_scenario(scenario, url, **config):
            pass
        return self.reports


@pytest.fixture(scope="module", params=EXECUTABLES, ids="godot{}".format)
def major_version(request, require):
    executable = EXECUTABLES[request.param]
    require(shutil.which(executable), f"{executable} on PATH")
    return request.param


@pytest.fixture
def game(major_version, tmp_path):
    return Game(major_version, tmp_path / "project")


@pytest.fixture(scope="module")
def transcript_outputs(major_version, tmp_path_factory):
    """By transcript name, the state machine's outputs in each step."""
    project = GodotProject(major_version, tmp_path_factory.mktemp("transcripts") / "project")
    project.add_files(TEST_SCRIPTS / "transcripts.gd", TEST_SCRIPTS / "scripted_game.gd")
    project.write_settings("")
    transcripts = {path.stem: json.loads(path.read_text("utf-8")) for path in TRANSCRIPTS}
    transcripts_json = json.dumps(transcripts, ensure_ascii=False)
    (project.directory / "transcripts.json").write_text(transcripts_json, "utf-8")
    return project.run("--script", "transcripts.gd")


@pytest.mark.parametrize("path", TRANSCRIPTS, ids=lambda path: path.stem)
def test_state_machine_follows_transcript(transcript_outputs, path):
    steps = json.loads(path.read_text("utf-8"))["steps"]
    for index, (step, outputs) in enumerate(zip(steps, transcript_outputs[path.stem], strict=True)):
        assert_step_matches(step, outputs, index, bare_messages=True)


def test_game_with_disconnects_and_restarts_delivers_exactly_once(game, tmp_path):
    session_ids = ["a", "b", "c"]
    config = {"session_ids": session_ids, "action_batches": ACTION_BATCHES}
    with (
        run_restartable_server(tmp_path) as (url, restart_server, recording_directories),
        game.start_scenario("fault_injection", url, **config),
    ):
        for checkpoint in ("batch0", "batch1"):
            with game.hold_at_checkpoint(checkpoint):
                restart_server()
    assert_delivered_exactly_once(game.reports, recording_directories, session_ids)


def test_valid_values_arrive_exactly_and_invalid_events_leave_gaps(game, tmp_path):
    with ServerProcess("--record", tmp_path / "recordings") as server:
        # The scenario quits immediately, so it is the flush on exit that delivers the events.
        game.run_scenario("values", server.url + "/", surrogate=0xD800)
    sessions = read_recorded_sessions(tmp_path / "recordings")
    assert list(sessions) == ["s"]
    assert game.reports["is_same_session"]
    first, *rest = sessions["s"]
    text = 'a"\\\x01\x0b\n%s é\U0001f600'
    props = {"id": 2**53 + 1, "half": -0.5, "three": 3, "on": True, "none": None, "text": text}
    assert (first.t, first.props) == (-0.25, props)
    expected_events = [(8, "candidates"), (9, "achieved"), (10, "end"), (11, "action")]
    invalid_count = 7
    if game.major_version == 4:  # its strings cannot hold a lone surrogate
        expected_events.insert(0, (7, "action"))
        invalid_count = 6
    assert [(record.seq, record.kind) for record in rest if record.kind != "gap"] == expected_events
    assert sum(record.missing for record in rest if record.kind == "gap") == invalid_count
    assert sum("event is discarded" in line for line in game.log_lines) == invalid_count
    assert rest[-3].t == 1700000000.125
    assert any("`recrod` is not one of the options" in line for line in game.log_lines)


def test_session_continues_while_paused_and_across_scenes(game, model, tmp_path):
    with ServerProcess("--model", model, "--record", tmp_path / "recordings") as server:
        reports = game.run_scenario("pause_and_scene_change", server.url)
    assert reports["is_game_time_stopped"]
    intents = [(intent["state"], intent["goal"]) for intent in reports["intents"]]
    assert intents == [("committed", "lab")]
    *actions, last = read_recorded_sessions(tmp_path / "recordings")["s"]
    assert len(actions) == 7 and last.kind == "end"
    assert actions[0].t < actions[1].t <= actions[2].t
    assert not game.log_lines


def test_application_pause_flushes_pending_events(game):
    with ServerProcess("--no-record") as server:
        assert game.run_scenario("application_pause", server.url)["is_delivered"]


def test_flush_on_the_web_returns_without_waiting(game):
    feature_tag = {4: "web", 3: "HTML5"}[game.major_version]
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        url = f"ws://127.0.0.1:{silent_server.getsockname()[1]}"
        reports = game.run_scenario("flush", url, feature_tags=feature_tag, timeout_s=20)
    assert reports["is_delivered"] is False
    assert reports["flush_ms"] < 10_000


def test_expired_token_over_wss_is_logged_and_refreshed(game, model, localhost_certificate):
    authority, chain = localhost_certificate
    shutil.copy(authority, game.directory / "ca.pem")
    tokens = [player_token("ada", key=PLAYER_KEY, lifetime_s=seconds) for seconds in (-60, 600)]
    flags = ["--model", model, "--no-record", "--tls-cert", chain]
    with ServerProcess(*flags, env={"GOALIE_PLAYER_KEY": PLAYER_KEY}) as server:
        url = f"wss://localhost:{server.port}"
        reports = game.run_scenario("token_refresh", url, tokens=tokens)
        assert reports["predictions"][0]["goal"] == "lab"
        assert any("unauthorized" in line for line in game.log_lines)
        assert tokens[0] not in game.output
        # Without `certificate`, the TLS handshake fails before `hello` is sent.
        assert game.run_scenario("flush", url, timeout_s=60)["is_delivered"] is False
        assert not any("unauthorized" in line for line in game.log_lines)


def test_welcome_with_another_protocol_logs_both_versions(game):
    def send_welcome(connection):
        connection.recv()
        connection.send(json.dumps([{"type": "welcome", "protocol": 2}]))
        connection.send(json.dumps([{"type": "notice"}]))  # invalid in protocol 1: must be ignored
        for _ in connection:
            pass

    with serve(send_welcome, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        assert game.run_scenario("flush", url, timeout_s=60)["is_delivered"] is False
    assert "uses protocol version 2, but this client supports only version 1" in game.log_lines[0]


def test_backlog_above_player_limits_is_delivered(game, tmp_path):
    with run_rate_limited_server(tmp_path / "recordings") as (url, token):
        game.run_scenario("backlog", url, token=token, actions=BACKLOG_ACTIONS)
    assert "rate_limited" in game.log_lines[0]


def test_game_without_server_uses_bounded_memory(game):
    reports = game.run_scenario("offline", get_unused_url())
    early_bytes, early_object_count = reports["memory_samples"][1]
    late_bytes, late_object_count = reports["memory_samples"][3]
    assert late_bytes - early_bytes < 100_000
    assert late_object_count - early_object_count < 10
    assert reports["dropped"] == 12_000 - 500
    eviction, outage, quitting = game.log_lines
    assert "max_total_history" in eviction and "No connection" in outage and "Quitting" in quitting


def test_default_limits_are_10_000_and_100_000_events(game):
    assert game.run_scenario("default_limits", get_unused_url())["dropped_counts"] == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("action_count", "prop_count", "goal_count"),
    [(3000, 0, 3), (120, 64, 3), (120, 0, 1000)],
    ids=["many events", "large events", "large answers"],
)
def test_burst_is_spread_over_frames_without_reconnecting(
    game, tmp_path, action_count, prop_count, goal_count
):
    goals = ("lab", *(f"{index:040}" for index in range(goal_count - 1)))
    model = write_fake_model(tmp_path / "wide.onnx", goals=goals)
    with ServerProcess("--model", model, "--no-record") as server:
        reports = game.run_scenario(
            "burst", server.url, action_count=action_count, prop_count=prop_count
        )
    assert reports["goal_count"] == goal_count
    assert reports["max_predictions_per_frame"] <= min(256, action_count // 2)
    assert not game.log_lines


def test_platform_scripts_of_both_versions_have_the_same_interface():
    def read_public_members(directory):
        source = (directory / "platform.gd").read_text("utf-8")
        return re.findall(r"^(?:static func|func|var) [a-z]\w*(?:\(.*\))?", source, re.MULTILINE)

    assert read_public_members(ADDON) == read_public_members(ADAPTER / "godot3") != []
