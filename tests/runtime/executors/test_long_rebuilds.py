"""A long rebuild yields to other sessions, and stops when no client waits for it."""

import asyncio
import time

import pytest

from goalie_sdk import Server
from tests.support.recognizers import FakeRecognizer
from tests.support.runtime_harness import (
    FakePeer,
    create_peer,
    get_reply_kinds,
    make_action,
    make_start,
    run_until_idle,
)
from tests.support.websocket_client import WebSocketClient

HISTORY_LENGTH = 1000
SESSION_IDS = [f"long{index}" for index in range(5)]


class CountingRecognizer(FakeRecognizer):
    """Takes a millisecond per call, and lists the events that it has stepped."""

    def __init__(self, *, slow):
        self.slow, self.events = slow, []

    def step(self, events, state):
        time.sleep(0.001)
        self.events += events
        return super().step(events, state)


@pytest.fixture(params=[False, True], ids=["inline", "threaded"])
def recognizer(request):
    return CountingRecognizer(slow=request.param)


@pytest.fixture
def recording(tmp_path):
    peer = create_peer(tmp_path, None)
    for session_id in SESSION_IDS:
        actions = (make_action(seq, session=session_id) for seq in range(HISTORY_LENGTH))
        peer.send_messages(make_start(session_id), *actions)
    peer.engine.close()
    return tmp_path


def process_until(condition, *peers):
    while not condition():
        peers[0].engine.process_batch(peers)
        time.sleep(0)


def test_newcomer_is_answered_before_long_resumes_finish(recording, recognizer):
    peer = create_peer(recording, lambda: recognizer)
    peer.enqueue_messages(*map(make_start, SESSION_IDS))
    process_until(lambda: recognizer.events, peer)
    newcomer = FakePeer(peer.engine)
    newcomer.enqueue_messages(make_start(achieved=["lab"]), make_action(0))
    process_until(lambda: len(newcomer.replies) == 2, peer, newcomer)
    assert get_reply_kinds(newcomer.replies) == ["started", "prediction"]
    assert max(event.seq for event in recognizer.events) < HISTORY_LENGTH / 2


def test_resume_stops_when_its_client_leaves(recording, recognizer):
    peer = create_peer(recording, lambda: recognizer)
    peer.enqueue_messages(make_start("long0"), make_start("long0"))
    process_until(lambda: recognizer.events, peer)
    peer.is_disconnected = True
    run_until_idle(peer.engine, [peer])
    assert len(recognizer.events) < HISTORY_LENGTH / 2
    assert (peer.engine.registry.sessions, peer.deferred_count) == ({}, 0)


def test_resume_continues_for_reconnected_client(recording, recognizer):
    old_peer = create_peer(recording, lambda: recognizer)
    old_peer.enqueue_messages(make_start("long0"))
    process_until(lambda: recognizer.events, old_peer)
    old_peer.is_disconnected, peer = True, FakePeer(old_peer.engine)
    replies = peer.send_messages(make_start("long0"), make_action(HISTORY_LENGTH, session="long0"))
    assert get_reply_kinds(replies) == ["started", "committed", "prediction"]
    assert [event.seq for event in recognizer.events] == list(range(HISTORY_LENGTH + 1))


def test_shutdown_does_not_wait_for_rebuilds(recording, recognizer):
    async def shut_down_during_resumes():
        async with Server(recognizer, record=recording, port=0) as server:
            client = await asyncio.to_thread(WebSocketClient, server.port)
            client.send(*map(make_start, SESSION_IDS))
            while not recognizer.events:
                await asyncio.sleep(0)
        return client

    with asyncio.run(shut_down_during_resumes()):
        assert max(event.seq for event in recognizer.events) < HISTORY_LENGTH / 4
