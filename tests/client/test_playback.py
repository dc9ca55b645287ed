import asyncio

import polars as pl
import pytest

from goalie_sdk import corpus
from goalie_sdk.client import Client, play
from goalie_sdk.client.playback import PlaybackScheduler
from goalie_sdk.errors import GoalieError, Refused
from goalie_sdk.events import MAX_PROPS, Action, Start
from goalie_sdk.runtime.embedded import Runtime
from goalie_sdk.runtime.limits import Limits
from goalie_sdk.server.app import Server
from goalie_sdk.server.auth import AuthConfig
from tests.support.fault_injection import PLAYER_KEY, get_unused_url
from tests.support.recognizers import ACTIONS, FakeRecognizer
from tests.support.risk_recognizer import RiskRecognizer
from tests.support.servers import FlakyProxy, read_recorded_sessions


def build_log(session_count, action_count):
    """Return a log whose actions are 10 s apart."""
    rows = [
        (f"s{session_index}", ACTIONS[index % 3], index * 10.0)
        for session_index in range(session_count)
        for index in range(action_count)
    ]
    return pl.DataFrame(rows, ["session", "action", "time"], orient="row")


def play_in_thread(source, url, **options):
    return asyncio.to_thread(play, source, url, **options)


async def test_play_second_run_sends_only_missing_events(tmp_path):
    fractions = []
    async with Server(FakeRecognizer(), record=tmp_path, port=0) as server:
        first = await play_in_thread(build_log(600, 3), server.url)
        second = await play_in_thread(build_log(601, 5), server.url, progress=fractions.append)
    assert fractions == sorted(fractions) and fractions[0] < fractions[-1] == 1
    assert (first.sessions, first.events, first.predictions) == (600, 1800, 1800)
    assert (second.events, second.already_there, server.engine.event_count) == (1205, 1800, 3005)
    for records in read_recorded_sessions(tmp_path).values():
        assert [record.seq for record in records] == [0, 1, 2, 3, 4]


async def test_play_recording_with_disconnects_reproduces_it(tmp_path):
    original, copy = tmp_path / "original", tmp_path / "copy"
    async with Server(FakeRecognizer(), record=original, port=0) as server:
        await play_in_thread(build_log(4, 300), server.url)
    async with Server(FakeRecognizer(), record=copy, port=0) as server:
        with FlakyProxy(server.port, cut_after_bytes=(15_000, 30_000)) as proxy:
            assert (await play_in_thread(original, proxy.url)).events == 1200
    assert proxy.cut_count
    assert read_recorded_sessions(copy) == read_recorded_sessions(original)


async def test_play_session_resumed_after_end_sends_all_events(tmp_path):
    original, copy = tmp_path / "original", tmp_path / "copy"
    async with Server(record=original, port=0) as server, Client(server.url) as client:
        for action in ACTIONS:
            session = await client.start("s")
            session.action(action, location="beach")
            await session.end()
    async with Server(record=copy, port=0) as server:
        result = await play_in_thread(original, server.url)
    assert (result.sessions, result.events) == (1, 6)
    assert read_recorded_sessions(copy) == read_recorded_sessions(original)


async def test_play_recording_sends_context_achieved_arm_abandoned_and_finished(tmp_path):
    original, copy = tmp_path / "original", tmp_path / "copy"
    async with Runtime(RiskRecognizer(), record=original, holdout=0.999999) as runtime:
        session = await runtime.start("s", context={"near": "lab"}, achieved=["tower", "cave"])
        session.action("go_cave", risk=0.25)
        session.abandoned("cave", t=2.5)
        session.action("go_lab", risk=0.5, near="cave")
        await session.end(finished=True)
    async with Server(RiskRecognizer(), record=copy, port=0) as server:
        result = await play_in_thread(original, server.url)
    assert (result.events, result.predictions) == (4, 0)
    original_events, copied_events = (corpus.load(path).events for path in (original, copy))
    assert copied_events["arm"].unique().to_list() == ["control"]
    assert copied_events.equals(original_events.select(copied_events.columns))
    assert {"achieved", "finished", "quit_risk", "props.near"} <= set(copied_events.columns)


async def test_play_session_above_default_max_history_sends_all_events():
    async with Server(port=0) as server:
        await play_in_thread(build_log(1, 12_000), server.url)
    assert server.engine.event_count == 12_000


async def test_play_with_speed_delays_events():
    async with Server(FakeRecognizer(), port=0) as server:
        result = await play_in_thread(build_log(1, 4), server.url, speed=200)
    assert result.predictions == 4 and result.seconds >= 30 / 200


async def test_scheduler_with_speed_divides_recorded_intervals():
    due_times = []

    class RecordingScheduler(PlaybackScheduler):
        def schedule_playback(self, playback, due_time):
            due_times.append(due_time)
            super().schedule_playback(playback, due_time)

    events = [Action("s", seq, "go_lab", t=seq * 10.0) for seq in range(4)]
    async with Server(FakeRecognizer(), port=0) as server:
        scheduler = RecordingScheduler(iter([(Start("s"), events)]), server.url, speed=200)
        await scheduler.run(lambda acknowledged_count: None)
    delays_s = [due_time - due_times[0] for due_time in due_times]
    assert delays_s == pytest.approx([0, 0.05, 0.1, 0.15])


async def test_play_more_sessions_than_max_sessions_sends_all():
    limits = Limits(max_sessions=3, abandoned_session_s=0.05)
    async with Server(FakeRecognizer(), port=0, limits=limits) as server:
        assert (await play_in_thread(build_log(5, 2), server.url)).predictions == 10


def test_play_without_server_raises():
    with pytest.raises(GoalieError, match="start `goalie serve`"):
        play(build_log(1, 1), get_unused_url())


async def test_play_without_required_token_raises():
    async with Server(FakeRecognizer(), port=0, access=AuthConfig(token=PLAYER_KEY)) as server:
        with pytest.raises(Refused, match="GOALIE_TOKEN"):
            await play_in_thread(build_log(1, 1), server.url)
        assert (await play_in_thread(build_log(1, 1), server.url, token=PLAYER_KEY)).events == 1


async def test_play_with_rejected_event_sends_others_then_raises():
    source = pl.DataFrame({"session": "s", "action": ["go_lab", "x" * 300, "go_lab"]})
    async with Server(FakeRecognizer(), port=0) as server:
        with pytest.raises(Refused, match="rejected 1 of the events"):
            await play_in_thread(source, server.url)
    assert server.engine.event_count == 2


async def test_scheduler_with_failing_recognizer_times_out_with_server_error():
    sessions = iter([(Start("s"), [Action("s", 0, "crash")])])
    async with Server(FakeRecognizer(), port=0) as server:
        scheduler = PlaybackScheduler(sessions, server.url, progress_timeout_s=0.5)
        with pytest.raises(GoalieError, match=r"No progress for 0\.5 s: .*recognizer failed"):
            await scheduler.run(lambda acknowledged_count: None)


async def test_play_does_not_add_the_context_to_an_action_at_the_prop_limit(tmp_path):
    original, copy = tmp_path / "original", tmp_path / "copy"
    async with Runtime(record=original) as runtime:
        session = await runtime.start("s", context={"level": "cave", "hero": "mage"})
        props = {f"prop{index}": "x" for index in range(MAX_PROPS - 1)}
        await session.action("walk", props, level="lab")
    async with Server(record=copy, port=0) as server:
        await play_in_thread(original, server.url)
    assert corpus.load(copy).events.equals(corpus.load(original).events)


async def test_play_warns_that_it_leaves_out_an_outlier_player(caplog):
    rows = [(f"s{player}", "walk", "cave") for player in range(12) for _ in range(5)]
    rows += [("outlier", "walk", "junk")] * 1000
    log = pl.DataFrame(rows, ["session", "action", "label"], orient="row")
    async with Server(port=0) as server:
        assert (await play_in_thread(log, server.url)).sessions == 12
    assert "Left out 1,000 action(s)" in caplog.text
