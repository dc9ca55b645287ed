"""The monitor's cards and search in Chromium, against a server on a thread."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from goalie_sdk.recording.recorder import Recorder
from tests.support.monitor_page import connect_game, find_card, open_monitor
from tests.support.recognizers import FakeRecognizer
from tests.support.risk_recognizer import RiskRecognizer

pytestmark = pytest.mark.js
LONG_GOALS = tuple(
    f"deliver_the_package_to_the_{side}_gate_of_the_old_castle"
    for side in ("north", "south", "west")
)


class LongGoalsRecognizer(FakeRecognizer):
    goals = LONG_GOALS


@pytest.fixture
def start_game(start_server):
    """`start_game(**options)` starts a server, and returns a connected game and the URL."""
    with ExitStack() as stack:

        def start(recognizer=RiskRecognizer, **options):
            url = f"ws://127.0.0.1:{start_server(recognizer=recognizer, **options)}"
            return stack.enter_context(connect_game(url)), url

        yield start


def is_clipped(locator):
    return locator.evaluate("element => element.scrollWidth > element.clientWidth")


def test_cards_show_arm_struggle_and_likely_goals(page, start_game):
    game, url = start_game()
    open_monitor(page, url)
    for arm, intent in (("treatment", "Committed: lab"), ("control", "Would commit: lab")):
        session = f"in {arm}"
        game.start_session(session, player="ada", arm=arm)
        game.send_actions(session, "go_lab", risk=0.25)
        card = find_card(page, session)
        expect(card.locator(".arm")).to_have_text(arm)
        expect(card.locator(".intent")).to_have_text(intent)
        expect(card.locator(".risk")).to_have_text("25% quit risk")
        expect(card.locator(".likely-count")).to_have_text("3 likely goals")

        game.send_actions(session, *["go_lab"] * 4, risk=0.9)
        expect(card.locator(".risk")).to_have_text("Struggling · 90% quit risk")
        expect(card.locator(".goals .likely")).to_have_text(["lab96%"])
        expect(card.get_by_role("button", name="Force")).to_have_count(int(arm == "treatment"))

        game.send_event(session, "abandoned", goal="lab")
        expect(card.locator(".events li").first).to_have_text("5abandoned lab")
        game.send_event(session, "achieved", goal="cave")
        expect(card.locator(".risk")).to_be_hidden()


@pytest.mark.parametrize("is_recorded", [True, False])
def test_search_puts_exact_match_first_with_its_events(page, start_game, tmp_path, is_recorded):
    game, url = start_game(record=tmp_path if is_recorded else None)
    game.start_session("first", player="p1")
    game.send_actions("first", "go_cave", "go_lab", "go_lab")
    for number in range(10, 120):
        game.start_session(f"s{number}", player=f"p{number}")
    open_monitor(page, url)
    expect(page.locator("article")).to_have_count(24)

    page.get_by_label("Find a player").fill("P1")
    card = page.locator("article").first
    expect(card.locator(".player")).to_have_text("p1")
    expect(card.locator(".events li")).to_have_text(["2go_lab", "1go_lab", "0go_cave"])
    expect(card.locator(".goals li")).to_have_text(["lab88%"] if is_recorded else [])
    game.send_actions("first", "go_tower")
    expect(card.locator(".events li")).to_have_count(4)
    expect(card.locator(".goals li")).to_have_count(3)


def test_forced_session_stays_through_search_and_unknown_goal_has_hint(page, start_game):
    game, url = start_game()
    for number in range(40):
        game.start_session(f"s{number}", player=f"p{number}")
    open_monitor(page, url)
    search, card = page.get_by_label("Find a player"), find_card(page, "s0")
    search.fill("p0")
    card.get_by_label("Goal to force").press_sequentially("towr\n")
    expect(card.locator(".forced-hint")).to_have_text("Unknown to the model. Did you mean tower?")
    card.get_by_label("Goal to force").fill("tower")
    card.get_by_role("button", name="Force").click()
    expect(card.locator(".forced-hint")).to_be_hidden()

    search.click()
    search.fill("nobody")
    expect(page.locator("#count")).to_have_text("none found")
    expect(page.locator("article .intent")).to_have_text(["Forced: tower"])
    search.fill("")
    expect(page.locator("article:not(.stale)")).to_have_count(24)
    expect(card.locator(".intent")).to_have_text("Forced: tower")


def test_unseen_names_show_invisible_characters_and_their_whole_length(page, start_game):
    game, url = start_game()
    long_name = "go_" + "very_" * 30 + "far "
    game.start_session("one")
    game.send_actions("one", "go_lab ", "go\u200b_lab", "go_lab\n", long_name)
    page.set_viewport_size({"width": 360, "height": 700})
    open_monitor(page, url)
    names = page.locator("#unseen li :first-child")
    expect(names).to_have_count(4)
    expected = ['"go_lab "', '"go\\u{200b}_lab"', '"go_lab\\u{a}"', f'"{long_name}"']
    assert names.all_inner_texts() == expected
    assert not is_clipped(names.last)


def test_goals_that_differ_in_middle_have_distinct_labels(page, start_game):
    game, url = start_game(LongGoalsRecognizer)
    page.set_viewport_size({"width": 360, "height": 700})
    open_monitor(page, url)
    game.start_session("one")
    game.send_actions("one", *["go_lab"] * 6)
    expect(page.locator(".intent")).to_contain_text("south")
    labels = page.locator(".goals li :first-child")
    expect(labels).to_contain_text(["south", "north", "west"])
    assert not any(map(is_clipped, [*labels.all(), page.locator(".intent")]))


def test_long_failure_cause_is_displayed_whole(page, start_game, monkeypatch):
    cause = f"Cannot write /{'a_long_directory_name/' * 12}recording.db: the disk is full"
    _, url = start_game()
    monkeypatch.setattr(Recorder, "failure", property(lambda _: cause), raising=False)
    page.set_viewport_size({"width": 360, "height": 700})
    open_monitor(page, url)
    banner = page.locator("#recording-failure")
    expect(banner).to_contain_text(cause)
    expect(banner).to_be_in_viewport(ratio=1)
    assert not is_clipped(banner)
