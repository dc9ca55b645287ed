"""The JavaScript `LocalRuntime` with a URL: the model answers, and a real server records."""

import json
import subprocess
from contextlib import contextmanager
from functools import partial

import pytest

from goalie_sdk.corpus import load
from goalie_sdk.holdout import Holdout
from tests.support.js_program import PACKAGE, open_package_page
from tests.support.local_uploads import build_calls, read_recorded_numbers
from tests.support.recognizers import GOALS, write_fake_model
from tests.support.servers import FlakyProxy, ServerProcess, wait_until

pytestmark = [pytest.mark.js, pytest.mark.usefixtures("onnxruntime_web")]

PLAY_IN_NODE = """import { createInterface } from "node:readline";
import { loadGame } from "./test/local-game.js";
let runStep;
for await (const line of createInterface(process.stdin)) {
  if (runStep) console.log(JSON.stringify(await runStep(JSON.parse(line))));
  else runStep = await loadGame(...JSON.parse(line));
}"""
LOAD_IN_PAGE = """async (parameters) => {
    globalThis.runStep = await (await import("/test/local-game.js")).loadGame(...parameters);
}"""


@contextmanager
def start_node_game(model, queue, url, **options):
    """Yield a function that runs one step of local-game.js. Afterwards, kill the game."""
    command, pipe = ["node", "--input-type=module", "-e", PLAY_IN_NODE], subprocess.PIPE
    with subprocess.Popen(command, cwd=PACKAGE, stdin=pipe, stdout=pipe, text=True) as game:

        def run_step(*calls, wait="flush"):
            print(json.dumps({"calls": calls, "wait": wait}), file=game.stdin, flush=True)
            return json.loads(game.stdout.readline())

        options = {"url": url, "queue": str(queue)} | options
        print(json.dumps([[*model.read_bytes()], options]), file=game.stdin, flush=True)
        try:
            yield run_step
        finally:
            game.kill()


@contextmanager
def start_page_game(model, site_page, url, **options):
    """Like `start_node_game`, in a new tab, which is closed with no call of `close`."""
    with site_page.context.new_page() as tab:

        def run_step(*calls, wait="flush"):
            return tab.evaluate("(step) => runStep(step)", {"calls": [*calls], "wait": wait})

        open_package_page(tab, site_page.url)
        options = {"url": url, "queue": "queue"} | options
        tab.evaluate(LOAD_IN_PAGE, [[*model.read_bytes()], options])
        yield run_step


@pytest.fixture(params=["node", "chromium"])
def start_game(request, model, page, tmp_path):
    if request.param == "node":
        return partial(start_node_game, model, tmp_path / "game/queue")
    return partial(start_page_game, model, page)


@pytest.fixture
def server(page, tmp_path):
    with ServerProcess("--record", tmp_path / "recording", "--allow-origin", page.url) as process:
        yield process


def test_model_answers_and_server_records_with_arm(model, tmp_path):
    server_model = write_fake_model(tmp_path / "reversed.onnx", weight=-3)
    players = [f"player {index}" for index in range(8)]
    calls = [call for p in players for call in build_calls(p, range(5), player=p, has_end=True)]
    calls += build_calls("private", range(5), record=False, arm="control")
    with ServerProcess("--model", server_model, "--record", tmp_path, "--holdout", 1) as server:
        with start_node_game(model, "", server.url, holdout=0.5) as run_step:
            report = run_step(*calls, wait="close")
        with start_node_game(model, "", server.url) as run_step:
            run_step(*build_calls("no experiment", [0]), wait="close")

    assert (report["pending"], report["log"]) == (0, [])
    arms = {player: Holdout(0.5).assign_arm(player) for player in players}
    events = load(tmp_path).events
    assert dict(events.select("session", "arm").unique().rows()) == arms | {"no experiment": None}
    assert len(events.filter(kind="action")) == 5 * len(players) + 1
    treated_players = [player for player in players if arms[player] == "treatment"]
    goals = [(c["session"], c["goal"]) for c in report["callbacks"] if c["type"] == "prediction"]
    assert goals == [(player, GOALS[1]) for player in treated_players for _ in range(5)]


def test_offline_play_is_recorded_once_after_kills(start_game, server, offline_url, tmp_path):
    """The id "reused" is played in four runs, and the server has its first events beforehand."""
    with start_game(server.url) as run_step:
        run_step(*build_calls("reused", range(10)), wait="idle")
    with start_game(offline_url) as run_step:
        calls = build_calls("reused", range(10, 1000))
        report = run_step(*calls, *build_calls("ended", range(50), has_end=True))
        assert sum(callback["type"] == "prediction" for callback in report["callbacks"]) == 1040
    with FlakyProxy(server.port) as proxy, start_game(proxy.url) as run_step:
        run_step(*build_calls("reused", range(1000, 1010)))
        wait_until(lambda: proxy.cut_count)
        assert run_step()["pending"] > 0  # so it is killed during the upload
    with start_game(server.url) as run_step:
        report = run_step(*build_calls("reused", [1010], has_end=True), wait="close")
    with start_game(offline_url) as run_step:
        assert run_step()["pending"] == 0

    assert (report["pending"], report["dropped"], report["log"]) == (0, 0, [])
    expected = {"reused": [*range(1011), "end"], "ended": [*range(50), "end"]}
    assert read_recorded_numbers(tmp_path / "recording") == expected


def test_full_queue_loses_only_counted_events(start_game, server, offline_url, tmp_path):
    with start_game(offline_url, maxQueueBytes=20_000) as run_step:
        report = run_step(*build_calls("s", range(500)))
    assert 100 < report["pending"] == 500 - report["dropped"] < 200
    assert sum("maxQueueBytes" in line for line in report["log"]) == 1
    with start_game(server.url) as run_step:
        run_step(wait="close")
    expected = {"s": ["gap", *range(report["dropped"], 500)]}
    assert read_recorded_numbers(tmp_path / "recording") == expected


def test_tab_uploads_events_of_closed_tabs_only(model, page, server, offline_url, tmp_path):
    start_game = partial(start_page_game, model, page)
    with start_game(offline_url) as run_first_step:
        run_first_step(*build_calls("first", range(5)))
        with start_game(offline_url) as run_second_step:
            assert run_second_step(*build_calls("second", range(3)))["pending"] == 3
        with start_game(server.url) as run_step:
            run_step(wait="close")
        assert read_recorded_numbers(tmp_path / "recording") == {"second": [*range(3)]}
    with start_game(server.url) as run_step:
        run_step(wait="close")
    expected = {"first": [*range(5)], "second": [*range(3)]}
    assert read_recorded_numbers(tmp_path / "recording") == expected


def test_locked_or_damaged_queue_file_is_reported(model, offline_url, tmp_path):
    (damaged_path := tmp_path / "damaged").write_bytes(b"no database" * 100)
    with start_node_game(model, tmp_path / "locked", offline_url) as run_first_step:
        run_first_step()
        for path in (tmp_path / "locked", damaged_path):
            with start_node_game(model, path, offline_url) as run_step:
                report = run_step(*build_calls("s", [0]))
            assert "Cannot use queue" in report["log"][0] and report["callbacks"]
    assert damaged_path.read_bytes() == b"no database" * 100


def test_queue_without_url_stores_nothing(model, tmp_path):
    with start_node_game(model, tmp_path / "queue", None) as run_step:
        report = run_step(*build_calls("s", range(5)), wait="close")
    assert report["callbacks"] and not report["pending"] and not [*tmp_path.iterdir()]
