import asyncio
import gc
import math
import socket
import subprocess
import sys

import pytest

from goalie_sdk.client import Client
from goalie_sdk.errors import GoalieError, Refused
from goalie_sdk.runtime.embedded import Runtime
from goalie_sdk.runtime.limits import Limits
from goalie_sdk.server.app import Server
from tests.support.fault_injection import (
    ACTION_BATCHES,
    BACKLOG_ACTIONS,
    assert_recorded_exactly_once,
    get_unused_url,
    run_rate_limited_server,
    run_restartable_server,
    wait_until,
)
from tests.support.recognizers import FakeRecognizer
from tests.support.risk_recognizer import RiskRecognizer
from tests.support.servers import read_recorded_sessions


def create_server(**options):
    return Server(FakeRecognizer(), **{"port": 0} | options)


async def run_session(runtime, session_id):
    session, intents = await runtime.start(session_id, player="ann", distribution=True), []
    session.on_intent = intents.append
    answers = [await session.action("go_cave", location="beach", t=t) for t in range(8)]
    answers += [await session.achieved("cave"), await session.candidates(["lab"])]
    with pytest.raises(Refused, match="invalid_message"):
        await session.action("go_lab", t=math.nan)
    answers += await asyncio.gather(session.action("go_tower"), session.end())
    with pytest.raises(Refused, match="unknown_session"):
        await session.action("go_lab")
    return answers, intents


async def test_client_gives_same_answers_as_embedded_runtime():
    async with Runtime(FakeRecognizer()) as runtime, create_server() as server:
        async with Client(server.url) as client:
            answers, intents = await run_session(client, "s")
            assert client.connected and client.welcome.model == FakeRecognizer().id
        assert (answers, intents) == await run_session(runtime, "s")
    assert [intent.state for intent in intents][:2] == ["committed", "released"]
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_client_with_session_additions_gives_same_results_as_embedded_runtime():
    async def run_risky_session(runtime):
        options = {"context": {"risk": 0.9}, "achieved": ["lab"], "details": True}
        session, updates = await runtime.start("s", arm="treatment", **options), []
        session.on_intent = session.on_struggle = updates.append
        answers = [await session.action("go_cave") for _ in range(4)]
        answers += [await session.abandoned("cave"), await session.end(finished=True)]
        return session.arm, answers, updates

    async with Runtime(RiskRecognizer()) as runtime, Server(RiskRecognizer(), port=0) as server:
        async with Client(server.url) as client:
            arm, answers, updates = await run_risky_session(client)
        assert (arm, answers, updates) == await run_risky_session(runtime)
    assert [update.state for update in updates] == ["committed", "started", "released", "ended"]


async def test_control_action_resolves_to_none_without_a_timeout():
    async with create_server() as server, Client(server.url, timeout_s=3600) as client:
        session = await client.start(arm="control")
        assert await asyncio.wait_for(session.action("go_cave"), 60) is None
        assert (session.arm, client.pending) == ("control", 0)


async def test_welcome_after_swap_describes_the_new_model():
    async with create_server() as server, Client(server.url) as client:
        session = await client.start()
        await server.swap(RiskRecognizer())
        await session.action("go_cave")
        assert (client.welcome.model, client.welcome.props) == ("risk", ["near", "risk"])


async def test_async_callbacks_run_and_may_await_the_session():
    answers = []

    async def handle_update(update):
        answers.append((update.state, await session.action("idle")))

    async with Server(RiskRecognizer(), port=0) as server, Client(server.url) as client:
        session = await client.start(context={"risk": 1})
        session.on_intent = session.on_struggle = handle_update
        for _ in range(2):
            await session.action("go_cave")
        await wait_until(lambda: len(answers) == 2)
        assert answers == [("committed", None), ("started", None)]


async def test_action_without_server_resolves_immediately_and_is_sent_later(tmp_path, caplog):
    url = get_unused_url()
    async with Client(url, timeout_s=600) as client:
        session = await client.start("s")
        props = {"location": "beach"}
        answer = session.action("go_cave", props)
        props["location"] = "changed"
        assert answer.done() and await answer is None and not client.connected
        async with create_server(record=tmp_path, port=int(url.rpartition(":")[2])):
            await wait_until(lambda: client.connected)
            assert (await session.action("go_cave")).seq == 1
    records = read_recorded_sessions(tmp_path)["s"]
    assert [record.props for record in records] == [{"location": "beach"}, {}]
    assert sum("goalie serve" in line for line in caplog.messages) == 1


async def test_session_with_unresponsive_server_times_out_only_once():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"ws://127.0.0.1:{listener.getsockname()[1]}"
        async with Client(url, timeout_s=0.05, close_timeout_s=0.05) as client:
            session = await client.start()
            assert session.action("go_cave").done()
    assert client.pending == 1
    assert await session.action("go_cave") is None


async def test_client_with_server_down_uses_bounded_memory():
    async with Client(get_unused_url(), max_total_history=500, close_timeout_s=0) as client:
        object_counts = []
        for _ in range(2):
            for index in range(1500):
                session = await client.start()
                for _ in range(3):
                    session.action("go_cave")
                if index % 2:
                    session.end()
            await asyncio.sleep(0)
            gc.collect()
            object_counts.append(len(gc.get_objects()))
        assert client.pending <= 500 and client.pending + client.dropped == 3000 * 3.5
    assert object_counts[1] - object_counts[0] < 1000


async def test_dropped_with_default_options_counts_events_above_documented_limits():
    async def log_actions(session_id, count):
        session = await client.start(session_id)
        for _ in range(count):
            session.action("go_cave")
        return session

    async with Client(get_unused_url(), close_timeout_s=0) as client:
        first_session = await log_actions("first", 10_000)
        assert client.dropped == 0
        first_session.action("go_cave")
        assert client.dropped == 1
        for index in range(9):
            await log_actions(f"s{index}", 10_000)
        assert (client.pending, client.dropped) == (100_000, 1)
        await log_actions("last", 1)
        assert (client.pending, client.dropped) == (100_000, 2)


def test_client_with_history_limit_below_one_raises():
    with pytest.raises(GoalieError, match="got max_history=0, max_total_history=100000"):
        Client(max_history=0)


async def test_close_with_unreferenced_sessions_delivers_their_events(tmp_path):
    async with create_server(record=tmp_path) as server, Client(server.url) as client:
        for session_id in "ab":
            session = await client.start(session_id)
            for _ in range(3000):
                session.action("go_lab")
        del session
    recording = read_recorded_sessions(tmp_path)
    assert {key: len(records) for key, records in recording.items()} == {"a": 3000, "b": 3000}


async def test_start_repeated_returns_same_session_with_new_distribution():
    async with create_server() as server, Client(server.url) as client:
        session = await client.start("s", player="ann")
        assert (await session.action("go_cave")).distribution is None
        assert await client.start("s", distribution=True) is session
        assert (await session.action("go_cave")).distribution
        with pytest.raises(Refused, match="for player 'bob': it is open for player 'ann'"):
            await client.start("s", player="bob")
        assert await client.start("s") is session
        assert (await session.action("go_cave")).distribution is None


async def test_start_with_id_of_ended_session_continues_its_seq(tmp_path):
    async with create_server(record=tmp_path) as server, Client(server.url) as client:
        first = await client.start("s", player="ann")
        first.action("go_cave")
        first.end()
        second = await client.start("s", player="ann")
        assert second.next_seq == 2
        assert (await second.action("go_lab")).seq == 2
        async with Client(server.url) as other_client:
            with pytest.raises(Refused, match="forbidden"):
                await other_client.start("s", player="bob")
    records = read_recorded_sessions(tmp_path)["s"]
    assert [record.kind for record in records] == ["action", "end", "action"]


async def test_client_under_server_limits_loses_only_oversized_events(tmp_path):
    limits = Limits(max_frame_bytes=1000, burst_events=100, events_per_s=2000, max_sessions=1)
    async with (
        create_server(record=tmp_path, limits=limits) as server,
        Client(server.url, close_timeout_s=60) as client,
    ):
        session = await client.start("a")
        valid, oversized = session.action("go_cave"), session.action("go_cave", note="x" * 1000)
        assert (await valid).seq == 0
        with pytest.raises(Refused, match="limit"):
            await oversized
        for _ in range(300):
            session.action("go_cave")
        session.end()
        (await client.start("b")).end()
    assert server.engine.error_counts["rate_limited"]
    recording = read_recorded_sessions(tmp_path)
    assert [record.seq for record in recording["a"] if record.kind != "gap"] == [0, *range(2, 303)]
    assert [record.kind for record in recording["b"]] == ["end"]


async def test_backlog_under_player_rate_limits_is_delivered(tmp_path, caplog):
    with run_rate_limited_server(tmp_path) as (url, token):
        async with Client(url, token=token, close_timeout_s=60) as client:
            session = await client.start("s0")
            for action in BACKLOG_ACTIONS:
                session.action(action)
            session.end()
    assert "rate_limited" in caplog.text


async def test_events_across_disconnects_and_restarts_are_recorded_exactly_once(tmp_path):
    with run_restartable_server(tmp_path) as (url, restart_server, recording_directories):
        async with Client(url, close_timeout_s=120) as client:
            sessions, intents = [await client.start(f"s{index}") for index in range(3)], []
            for session in sessions:
                session.on_intent = intents.append
            for batch in ACTION_BATCHES:
                for action in batch:
                    for session in sessions:
                        session.action(action)
                    await asyncio.sleep(0)
                if batch is not ACTION_BATCHES[-1]:
                    await wait_until(lambda: client.pending < 100)
                    await asyncio.to_thread(restart_server)
            for session in sessions:
                session.end()
    assert client.pending == client.dropped == 0
    session_ids = [session.id for session in sessions]
    assert_recorded_exactly_once(recording_directories, session_ids, intents)


def test_import_does_not_load_onnxruntime_or_polars():
    code = "import sys, goalie_sdk.client; print({'onnxruntime', 'polars'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
