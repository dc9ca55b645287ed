"""The same scenarios in every client, against a real server."""

import shutil
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from goalie_sdk.intents import Policy
from goalie_sdk.runtime.limits import Limits
from goalie_sdk.server import auth
from tests.support import live_games
from tests.support.fault_injection import PLAYER_KEY
from tests.support.godot_project import EXECUTABLES
from tests.support.recognizers import FakeRecognizer
from tests.support.risk_recognizer import RiskRecognizer
from tests.support.servers import read_recorded_sessions, wait_until

CLIENTS = [
    "python",
    pytest.param("js", marks=pytest.mark.js),
    pytest.param("csharp", marks=pytest.mark.unity),
    pytest.param("godot4", marks=pytest.mark.godot),
    pytest.param("godot3", marks=pytest.mark.godot),
]


class Game:
    """Accumulates the reports of a game of `live_games`."""

    def __init__(self, run_step):
        self._run_step = run_step
        self.callbacks, self.log, self.sessions = [], [], {}

    def play(self, *calls):
        """Make `calls`, and wait until every event is acknowledged."""
        report = self._run_step(*calls, until="acknowledged")
        self.callbacks += report["callbacks"]
        self.log += report["log"]
        self.sessions = report["sessions"]

    def wait_for_state(self, **expected):
        """Wait until session "a" has these values."""

        def has_state():
            self.play()
            return expected.items() <= self.sessions["a"].items()

        wait_until(has_state)

    def get_fields(self, callback_type, *names):
        """Return the fields `names` of each callback of one type."""
        callbacks = [callback for callback in self.callbacks if callback["type"] == callback_type]
        return [tuple(map(callback.get, names)) for callback in callbacks]


@pytest.fixture
def server():
    server = live_games.ThreadedServer()
    yield server
    server.close()


@pytest.fixture(params=CLIENTS)
def start_game(request, require, server, tmp_path, caplog):
    """`start_game(*tokens)` returns a `Game` that is connected to `server`."""

    def start(*tokens):
        url, tokens = server.current.url, list(tokens or ["unused"])
        match request.param:
            case "python":
                game = live_games.start_python_game(server, tokens, caplog)
            case "js":
                require(shutil.which("node"), "node on PATH")
                game = live_games.start_js_game(url, tokens)
            case "csharp":
                game = request.getfixturevalue("csharp").start_game("mono", url, tokens=tokens)
            case name:
                executable = EXECUTABLES[major_version := int(name[-1])]
                require(shutil.which(executable), f"{executable} on PATH")
                game = live_games.start_godot_game(url, tokens, major_version, tmp_path / "game")
        return Game(stack.enter_context(game))

    with ExitStack() as stack:
        yield start


def build_call(call_type, session="a", **fields):
    return {"type": call_type, "session": session, **fields}


def build_action(action="go_cave", session="a", **props):
    return build_call("action", session, action=action, props=props)


def test_session_additions_reach_the_model_and_the_recording(server, start_game, tmp_path):
    server.serve_model(RiskRecognizer(), record=tmp_path / "recording")
    game = start_game()
    context = {"risk": 0.875, "near": "lab", "gold": -1500.25, "odds": 2.5e-9, "mass": 1e20}
    game.play(build_call("start", context=context, achieved=["tower"], details=True))
    game.play(*[build_action("look")] * 3)
    game.wait_for_state(arm=None, intent="lab", struggling=True)
    game.play(build_call("abandoned", goal="lab"))
    game.wait_for_state(intent=None)
    game.play(build_action("look", risk=0.03125, near="cave"), build_call("end", finished=True))
    game.wait_for_state(intent=None, struggling=False)
    server.stop_serving()

    details = game.get_fields("prediction", "goal", "quit_risk")
    assert details == [("lab", 0.875)] * 3 + [("cave", 0.03125)]
    assert game.get_fields("prediction", "likely_goals")[0] == (["lab", "cave"],)
    assert game.get_fields("struggle", "state") == [("started",), ("ended",)]
    assert game.get_fields("intent", "seq", "state")[:2] == [(0, "committed"), (3, "released")]
    *_, abandoned, action, end = read_recorded_sessions(tmp_path / "recording")["a"]
    assert (abandoned.kind, abandoned.name, end.finished) == ("abandoned", "lab", True)
    assert action.props["risk"] == 0.03125
    assert game.log == []


def test_control_session_gets_no_callback_across_swap_restart_and_failover(
    server, start_game, tmp_path
):
    actions = [build_action(risk=1)] * 4
    server.serve_model(RiskRecognizer(), record=tmp_path / "first", holdout=0.999999)
    game = start_game()
    game.play(build_call("start", details=True), *actions)
    server.run_coroutine(server.current.swap(FakeRecognizer()))
    game.play(*actions)
    for directory_name in ("first", "second"):  # neither of these servers has a holdout
        server.serve_model(RiskRecognizer(), record=tmp_path / directory_name)
        game.play(*actions)
    server.stop_serving()
    assert game.sessions["a"] == {"arm": "control", "intent": None, "struggling": False}
    assert game.callbacks == []
    records = read_recorded_sessions(tmp_path / "second")["a"]
    assert [record.prediction for record in records] == ["cave"] * 16


def test_game_and_server_agree_through_eviction_restart_failover_and_swap(
    server, start_game, tmp_path
):
    def force_intent(goal):
        server.call_on_thread(server.current.engine.force_intent, "a", goal)
        game.wait_for_state(intent=goal)

    limits = Limits(idle_session_s=0.05)
    server.serve_model(RiskRecognizer(), record=tmp_path / "first")
    game = start_game()
    game.play(build_call("start"), *[build_action(risk=1)] * 3)
    game.wait_for_state(intent="cave", struggling=True)
    force_intent("tower")

    # A restart and an eviction restore the forced intent, so the game is told nothing.
    server.serve_model(RiskRecognizer(), record=tmp_path / "first", limits=limits)
    game.play(build_action(risk=1))
    wait_until(lambda: not server.current.engine.registry.sessions)
    game.play(build_action(risk=1))
    assert game.sessions["a"] == {"arm": None, "intent": "tower", "struggling": True}
    assert len(game.get_fields("intent")) == 3

    # This server has no record of it, and its model has no quit risk. The game logs no event.
    server.serve_model(FakeRecognizer(), record=tmp_path / "second")
    game.wait_for_state(intent="cave", struggling=False)
    force_intent("lab")
    server.run_coroutine(server.current.swap(RiskRecognizer()))
    game.play(build_action(risk=1))
    game.wait_for_state(intent="lab", struggling=True)

    server.serve_model(RiskRecognizer(), policy=Policy(enter=1, leave=0.5))
    game.wait_for_state(intent=None, struggling=True)
    goals = [goal for goal in ("cave", "tower", "cave", "lab") for _ in range(2)]
    expected_intents = list(zip(["committed", "released"] * 4, goals, strict=True))
    assert game.get_fields("intent", "state", "goal") == expected_intents
    assert game.get_fields("struggle", "state") == [("started",), ("ended",), ("started",)]


def test_token_expiry_is_renewed_with_no_log_line_and_no_lost_prediction(
    server, start_game, monkeypatch, tmp_path
):
    tokens = [auth.player_token("ann", key=PLAYER_KEY, lifetime_s=s) for s in (600, 6000)]
    access = auth.AuthConfig(player_key=PLAYER_KEY)
    server.serve_model(FakeRecognizer(), record=tmp_path / "recording", access=access)
    game = start_game(*tokens)
    game.play(build_call("start"), build_action())
    monkeypatch.setattr(auth, "time", SimpleNamespace(time=lambda: time.time() + 1000))
    both_actions = [build_action(), build_action(session="b")]
    game.play(*[build_action()] * 5, build_call("start", "b"), *both_actions * 20)
    game.play()
    assert server.current.engine.error_counts == {"unauthorized": 1}
    server.stop_serving()
    expected = [("a", seq) for seq in range(26)] + [("b", seq) for seq in range(20)]
    assert sorted(game.get_fields("prediction", "session", "seq")) == expected
    recording = read_recorded_sessions(tmp_path / "recording")
    assert [(key, record.seq) for key in "ab" for record in recording[key]] == expected
    assert game.log == []
