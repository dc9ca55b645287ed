"""The monitor page in Chromium, against a `goalie serve` process."""

import json
import re
import resource

import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.monitor_page import connect_game, find_card, open_monitor
from tests.support.recognizers import write_fake_model
from tests.support.servers import ServerProcess, read_recorded_sessions

pytestmark = pytest.mark.js
OPERATOR_TOKEN = "an-operators-long-token"


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    return write_fake_model(tmp_path_factory.mktemp("model") / "model.onnx")


def test_page_shows_sessions_and_renders_markup_as_text(page, model_path):
    markup = "<img src=x onerror=alert(1)>"
    with (
        ServerProcess("--model", model_path, "--no-record") as server,
        connect_game(server.url) as game,
    ):
        open_monitor(page, server.url)
        expect(page.locator("#empty")).to_contain_text(server.url)
        expect(page.locator("#recording")).to_have_text("Off")

        game.start_session("one", player="ada")
        game.send_actions("one", *["go_lab"] * 6, location=3.0)
        card = find_card(page, "one")
        expect(card.locator(".events li").first).to_have_text("5go_lablocation=3")
        expect(card.locator(".goals li").first).to_have_text("lab96%")
        expect(card.locator(".intent")).to_have_text("Committed: lab")
        expect(page.locator("#rate")).to_have_text(re.compile("[1-9]"))
        expect(page.locator("#empty")).to_be_hidden()

        game.send_event("one", "achieved", goal="lab")
        expect(card.locator(".events li").first).to_have_text("6achieved lab")
        expect(card.locator(".intent")).to_have_text("No opinion")
        expect(card.locator(".goals li")).to_have_count(0)

        game.start_session("__proto__", player=markup)
        game.send_actions("__proto__", markup, location=markup)
        game.send_event("__proto__", "achieved", goal=markup)
        expect(find_card(page, "__proto__").get_by_text(markup)).to_have_count(4)
        expect(page.locator("#unseen").get_by_text(markup)).to_have_count(3)
        assert page.locator("img").count() == 0

        page.set_viewport_size({"width": 340, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        page.get_by_label("Find a player").fill("ADA")
        expect(page.locator("article .player")).to_have_text(["ada"])


def test_forced_intent_without_model_reaches_game_and_is_recorded(page, tmp_path):
    with ServerProcess("--record", tmp_path) as server, connect_game(server.url) as game:
        page.clock.install()
        open_monitor(page, server.url)
        for session in ("first", "second"):
            game.start_session(session, player="ada")
            game.send_actions(session, "walk")
            expect(find_card(page, session)).to_be_visible()
        card = find_card(page, "second")
        field = card.get_by_label("Goal to force")
        field.press_sequentially("find ")
        bounding_box = card.bounding_box()

        game.send_event("first", "end")
        game.send_actions("second", *["walk"] * 5)
        expect(page.locator("article.stale")).to_have_count(1)
        page.clock.fast_forward(5000)  # past STALE_CARD_TIMEOUT_MS
        game.send_actions("second", "jump")
        expect(card.locator(".events")).to_contain_text("jump")
        assert card.bounding_box() == bounding_box
        page.keyboard.type("cave\n")

        intent = {"type": "intent", "session": "second", "seq": 6, "goal": "find cave"}
        assert game.receive_message("intent") == {**intent, "state": "committed", "forced": True}
        expect(card.locator(".intent")).to_have_text("Forced: find cave")
        card.get_by_role("button", name="Release").click()
        assert game.receive_message("intent") == {**intent, "state": "released", "forced": True}
        expect(card.locator(".intent")).to_have_text("No opinion")
        page.locator("h1").click()
        expect(page.locator("article")).to_have_count(1)
    forced_records = [
        (r.seq, r.name) for r in read_recorded_sessions(tmp_path)["second"] if r.kind == "forced"
    ]
    assert forced_records == [(6, "find cave"), (6, None)]


def test_page_prompts_for_token_and_reconnects_after_restart(page):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.on("websocket", lambda socket: urls.append(socket.url))
    with ServerProcess("--no-record", env={"GOALIE_OPERATOR_TOKEN": OPERATOR_TOKEN}) as server:
        open_monitor(page, server.url, "Locked")
        expect(page.locator("main")).to_be_hidden()
        page.keyboard.type("a wrong one\n")
        expect(page.locator("#login-error")).to_contain_text("refused")
        page.keyboard.type(f"{OPERATOR_TOKEN}\n")
        expect(page.locator("#connection-status")).to_have_text("Live")

        server.kill()
        expect(page.locator("#connection-status")).to_have_text("Reconnecting")
        with connect_game(server.start().url) as game:
            game.start_session("after", player="ada")
            expect(find_card(page, "after")).to_be_visible()
            with connect(f"{server.url}/v1/monitor", proxy=None) as anonymous_client:
                anonymous_client.send(
                    json.dumps({"type": "force", "session": "after", "goal": "cave"})
                )
                assert json.loads(anonymous_client.recv(30))["code"] == "unauthorized"
                with pytest.raises(ConnectionClosed):
                    anonymous_client.recv(30)
            game.send_actions("after", "walk")
            expect(find_card(page, "after")).to_contain_text("walk")
            expect(find_card(page, "after")).to_contain_text("No opinion")
    assert urls
    assert not [url for url in urls if OPERATOR_TOKEN in url]


def test_page_shows_recording_failure_and_recovery(page, tmp_path, require):
    require(hasattr(resource, "prlimit"), "Linux, to limit a file's size")
    with ServerProcess("--record", tmp_path) as server, connect_game(server.url) as game:
        open_monitor(page, server.url)
        game.start_session("one")
        pid, unlimited = server.process.pid, resource.RLIM_INFINITY
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, unlimited))
        game.send_actions("one", "walk", "walk")
        expect(page.locator("#recording")).to_have_text("Failing")
        expect(page.locator("#lost")).to_have_text("2 events lost")
        expect(page.locator("#recording-failure")).to_contain_text(re.compile(r"failing: \w"))
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        expect(page.locator("#recording")).to_have_text("On")
        expect(page.locator("#recording-failure")).to_be_hidden()


def test_forced_intent_after_restart_is_displayed_and_can_be_released(page, tmp_path, model_path):
    with ServerProcess("--model", model_path, "--record", tmp_path) as server:
        open_monitor(page, server.url)
        card = find_card(page, "one")
        with connect_game(server.url) as game:
            game.start_session("one", player="ada")
            game.send_actions("one", *["go_lab"] * 6)
            assert game.receive_message("intent")["goal"] == "lab"
            card.get_by_label("Goal to force").press_sequentially("lab\n")
            assert game.receive_message("intent")["forced"]
            expect(card.locator(".intent")).to_have_text("Forced: lab")

        page.set_viewport_size({"width": 360, "height": 400})
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        server.kill()
        expect(page.locator("#connection-status")).to_have_text("Reconnecting")
        assert page.evaluate("scrollY") > 100
        expect(page.locator("#connection-status")).to_be_in_viewport(ratio=1)

        page.goto("about:blank")
        with connect_game(server.start().url) as game:
            game.start_session("one", player="ada")
            assert game.receive_message("intent")["forced"]
            for index in range(30):
                game.start_session(f"newer {index}")
            open_monitor(page, server.url)
            expect(card.locator(".intent")).to_have_text("Forced: lab")
            card.get_by_role("button", name="Release").click()
            assert game.receive_message("intent")["state"] == "released"
            expect(card.locator(".intent")).to_have_text("No opinion")
