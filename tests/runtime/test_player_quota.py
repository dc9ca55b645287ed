"""Limits count per player across connections, and only with a player token."""

import asyncio
import base64
import random
import time

import pytest

from goalie_sdk import Client, Server, player_token
from goalie_sdk.events import Action
from goalie_sdk.runtime.limits import Limits
from goalie_sdk.runtime.player_quota import PlayerQuota, PlayerQuotas
from goalie_sdk.server.auth import AuthConfig
from tests.support.runtime_harness import (
    FakePeer,
    create_peer,
    get_reply_kinds,
    make_action,
    make_end,
    make_start,
)
from tests.support.servers import read_recorded_sessions
from tests.support.websocket_client import WebSocketClient

GAME_TOKEN, PLAYER_KEY = "g" * 16, "k" * 32
ANN_TOKEN, BOB_TOKEN = (player_token(name, key=PLAYER_KEY, lifetime_s=86_400) for name in "ab")
ACTION = Action("s", 0, "walk")
rng = random.Random(0)


def generate_text(char_count=1000):
    return base64.b64encode(rng.randbytes(char_count * 3 // 4)).decode()


def create_server(directory=None, **limits):
    access = AuthConfig(token=GAME_TOKEN, player_key=PLAYER_KEY)
    return Server(record=directory, port=0, access=access, limits=Limits(**limits))


async def request_on_new_connection(server, token, messages):
    def send_messages():
        with WebSocketClient(server.port) as client:
            return get_reply_kinds(client.request({"type": "hello", "token": token}, *messages))

    return await asyncio.to_thread(send_messages)


def make_session(session_id, action_count, **fields):
    actions = [make_action(seq, session=session_id, **fields) for seq in range(action_count)]
    return [make_start(session_id), *actions, make_end(action_count, session_id)]


async def test_reconnecting_gives_no_new_burst_and_limits_no_other_player():
    async with create_server(burst_events=100, player_events_per_s=1) as server:
        start_time, kinds = time.monotonic(), []
        for index in range(5):
            kinds += await request_on_new_connection(
                server, ANN_TOKEN, make_session(f"a{index}", 60)
            )
        assert 70 < kinds.count("ack") <= 100 + time.monotonic() - start_time
        assert "rate_limited" in kinds
        kinds = await request_on_new_connection(server, BOB_TOKEN, make_session("b", 60))
        assert kinds.count("ack") == 61


@pytest.mark.parametrize("field", ["props", "context"])
async def test_stored_bytes_stay_within_the_limit(tmp_path, field):
    async with create_server(tmp_path, player_burst_bytes=500_000, player_bytes_per_s=1) as server:
        for session_id in map(str, range(30)):
            junk = {generate_text(100): generate_text() for _ in range(50)}
            start, action, end = make_session(session_id, 1)
            (start if field == "context" else action)[field] = junk
            await request_on_new_connection(server, ANN_TOKEN, [start, action, end])
    assert 300_000 < sum(path.stat().st_size for path in tmp_path.iterdir()) < 550_000


async def test_game_server_is_not_limited_by_its_players():
    async with create_server(player_events_per_s=1, player_burst_bytes=100) as server:
        start, *events = make_session("s", 300)
        kinds = await request_on_new_connection(
            server, GAME_TOKEN, [start | {"player": "a"}, *events]
        )
        assert kinds.count("ack") == 301
        assert not server.engine.registry.player_quotas


async def test_backlog_above_the_byte_limit_is_delayed_and_not_lost(tmp_path):
    limits = {"player_burst_bytes": 20_000, "player_bytes_per_s": 100_000}
    async with create_server(tmp_path, **limits) as server:
        async with Client(server.url, token=ANN_TOKEN) as client:
            session = await client.start("s")
            for _ in range(60):
                session.action("write", text=generate_text())
        assert server.engine.error_counts["rate_limited"]
    assert [record.seq for record in read_recorded_sessions(tmp_path)["s"]] == list(range(60))


def test_repeated_resumes_are_limited_but_a_long_session_continues(tmp_path):
    server_peer = create_peer(tmp_path, burst_events=200, player_events_per_s=1)
    server_peer.send_messages(
        make_start(player="ann"), *map(make_action, range(1000)), make_end(1000)
    )
    peer = FakePeer(server_peer.engine, "ann")
    kinds = get_reply_kinds(peer.send_messages(make_start(), make_end(1001)))
    assert (kinds[0], kinds[-1]) == ("started", "ack")
    assert "rate_limited" in get_reply_kinds(peer.send_messages(make_start(), make_end(1002)))


def test_default_limits_allow_30_large_actions_a_second_without_using_the_burst():
    quota, action = PlayerQuota(Limits()), Action("s" * 32, 10**6, "walk", {"text": "x" * 130}, 1.5)
    for _ in range(30):
        quota.charge_message(action, 0)
    assert quota.full_time < 1


def test_idle_time_adds_no_more_than_one_burst():
    quota = PlayerQuota(Limits(burst_events=8, player_events_per_s=1))
    for now in (0, 1000):
        for _ in range(8):
            assert not quota.is_exhausted(now)
            quota.charge_message(ACTION, now)
        assert quota.is_exhausted(now)


def test_table_is_bounded_and_other_players_cannot_reset_a_quota():
    quotas = PlayerQuotas(Limits(max_sessions=10, burst_events=5, player_events_per_s=1))
    for player in ["eve"] * 5 + list(map(str, range(100))):
        quotas[player].charge_message(ACTION, 0)
    quotas.evict_quotas(0)
    assert len(quotas) == 10
    assert quotas["eve"].is_exhausted(0)
    quotas.evict_quotas(5)
    assert not quotas
