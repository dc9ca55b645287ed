"""The monitor's websocket feed, against an engine in this process."""

import asyncio
import json
import time
from collections import deque

from goalie_sdk.runtime.live_session import LiveSession
from goalie_sdk.server.auth import AuthConfig
from goalie_sdk.server.monitor import Monitor, Viewer
from tests.support.runtime_harness import (
    create_peer,
    make_action,
    make_start,
)


class FakeWebSocket:
    """The part of `WebSocket` that a `Viewer` uses."""

    is_write_paused = False

    def __init__(self):
        self.messages, self.sent_payloads = deque(), []

    def pop_message(self):
        return self.messages.popleft()

    def send(self, payload, *, is_text):
        self.sent_payloads.append(payload)


class MonitoredEngine:
    """An engine with the sessions s0, s1, ... and one viewer."""

    def __init__(self, session_count, **options):
        self.peer = create_peer(**options)
        self.engine = self.peer.engine
        self.peer.send_messages(
            *(make_start(f"s{index}", player=f"player {index}.") for index in range(session_count))
        )
        self.monitor, self.socket = Monitor(self.engine), FakeWebSocket()
        self.viewer = Viewer(self.socket, self.monitor, AuthConfig())
        self.send_request({"type": "hello"})

    def send_actions(self, session_count, seq, action="go_lab", **fields):
        """Send one action in each of the first `session_count` sessions."""
        self.peer.send_messages(
            *(make_action(seq, action, f"s{index}", **fields) for index in range(session_count))
        )

    def send_request(self, request):
        self.socket.messages.append(json.dumps(request).encode())
        self.viewer.handle_readable()

    def take_snapshot(self):
        self.monitor.publish_snapshots()
        return json.loads(self.socket.sent_payloads[-1])

    def get_visible_ids(self):
        return {card["session"] for card in self.take_snapshot()["sessions"]}


async def test_snapshot_with_maximal_props_stays_small():
    monitored = MonitoredEngine(30)
    props = {f"{index:0256}": "x" * 1024 for index in range(64)}
    for seq in range(9):
        monitored.send_actions(30, seq, "a" * 256, props=props)
    cards = monitored.take_snapshot()["sessions"]
    assert [[event["seq"] for event in card["events"]] for card in cards] == [[8, 7, 6, 5, 4]] * 24
    assert len(monitored.socket.sent_payloads[-1]) < 100_000


async def test_snapshot_reads_few_of_many_sessions(monkeypatch):
    monitored, accessed_sessions = MonitoredEngine(25_000), set()
    monitored.send_actions(5000, seq=0)
    slot = LiveSession.last_active_time

    def record_access(session):
        accessed_sessions.add(session)
        return slot.__get__(session)

    monkeypatch.setattr(LiveSession, "last_active_time", property(record_access, slot.__set__))
    assert len(monitored.get_visible_ids()) == 24
    assert 24 <= len(accessed_sessions) <= 100


async def test_search_scans_many_sessions_in_slices():
    monitored = MonitoredEngine(25_000)
    monitored.send_request({"type": "watch", "text": "PLAYER 7."})
    snapshots = [monitored.take_snapshot() for _ in range(3)]
    assert [snapshot["searching"] for snapshot in snapshots] == [True, True, False]
    assert monitored.get_visible_ids() == {"s7"}


async def test_exact_match_in_last_slice_replaces_partial_matches():
    monitored = MonitoredEngine(15_000)
    monitored.peer.send_messages(*(make_start(f"t{n}", player=f"player 1.{n}") for n in range(30)))
    monitored.send_request({"type": "watch", "text": "PLAYER 1."})
    assert "s1" not in monitored.get_visible_ids()
    cards = monitored.take_snapshot()["sessions"]
    assert (cards[0]["session"], len(cards)) == ("s1", 24)


async def test_forced_session_is_visible_again_after_eviction_and_resume(tmp_path):
    monitored = MonitoredEngine(1, recording_directory=tmp_path, idle_session_s=1e-9)
    monitored.send_request({"type": "force", "session": "s0", "goal": "cave"})
    monitored.engine.evict_idle_sessions()
    assert monitored.get_visible_ids() == set()
    monitored.peer.send_messages(make_start("s0"), *(make_start(f"t{n}") for n in range(30)))
    card = monitored.take_snapshot()["sessions"][-1]
    assert (card["session"], card["intent"], card["forced"]) == ("s0", "cave", True)


async def test_forcing_control_session_is_refused():
    monitored = MonitoredEngine(0)
    monitored.peer.send_messages(make_start("s", arm="control"))
    monitored.send_request({"type": "force", "session": "s", "goal": "cave"})
    assert json.loads(monitored.socket.sent_payloads[-1])["code"] == "forbidden"
    assert monitored.peer.send_messages() == []


async def test_search_by_name_finds_player_and_shows_only_pseudonym():
    monitored = MonitoredEngine(3, pseudonym_key="k" * 32)
    monitored.send_request({"type": "watch", "text": "player 1."})
    assert monitored.get_visible_ids() == {"s1"}
    assert b"player 1." not in monitored.socket.sent_payloads[-1]


async def test_inactive_sessions_are_replaced_unless_pinned_or_forced():
    monitored = MonitoredEngine(100)
    initial_ids = monitored.get_visible_ids()
    monitored.send_actions(40, seq=0)
    assert monitored.get_visible_ids() == initial_ids

    monitored.send_request({"type": "watch", "held": ["s90", None]})
    monitored.send_request({"type": "force", "session": "s91", "goal": "cave"})
    for session_id in initial_ids:
        monitored.engine.registry.sessions[session_id].last_active_time = time.monotonic() - 60
    monitored.send_actions(40, seq=1)
    assert monitored.get_visible_ids() & initial_ids == {"s90", "s91"}


async def test_observer_is_removed_after_last_viewer_closes():
    monitored = MonitoredEngine(1)
    monitored.viewer.handle_closed()
    async with asyncio.timeout(30):
        while monitored.engine.observer:
            await asyncio.sleep(0.01)


async def test_invalid_requests_get_errors_and_feed_continues():
    monitored = MonitoredEngine(1)
    monitored.send_request({"type": "force", "session": "absent", "goal": "cave"})
    monitored.send_request({"type": "force", "session": "s0", "goal": ""})
    codes = [json.loads(payload)["code"] for payload in monitored.socket.sent_payloads[-2:]]
    assert codes == ["unknown_session", "invalid_message"]
    assert monitored.get_visible_ids() == {"s0"}
