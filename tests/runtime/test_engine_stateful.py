"""The engine against `SessionModel`, under random traffic, swaps, evictions and restarts."""

from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from goalie_sdk.errors import Refused
from tests.support.engine_model import (
    FAILING_ACTION,
    GOALS,
    ChecksumRecognizer,
    SessionModel,
    summarize_reply,
)
from tests.support.runtime_harness import (
    FakePeer,
    create_peer,
    make_abandoned,
    make_achieved,
    make_action,
    make_end,
    make_start,
    run_until_idle,
)
from tests.support.servers import read_recorded_sessions

PLAYERS = (None, None, "ann", "bob")  # of each peer; None may access every session
SESSION_NAMES = ("a", "b", "c", "control")
LONG_BURST = [*GOALS, "lab", "lab"] * 8  # spans several batches and several rebuild slices

peer_indices = st.integers(0, len(PLAYERS) - 1)
operations = st.sampled_from(
    [*GOALS, "start", "resume", "achieved", "abandoned", "end", "repeat", "skip", "invalid"]
)
scripts = st.one_of(
    st.lists(operations, max_size=5),
    st.lists(operations, max_size=5).map(lambda script: ["start", *script]),
    st.lists(operations, max_size=5).map(lambda script: ["resume", *script]),
    st.just(["start", *LONG_BURST]),
    st.sampled_from([["skip", "lab", "lab"], ["start", "skip", "lab"]]),
    st.just([FAILING_ACTION]),  # alone, since a failure also refuses its session's batch
)


def build_message(operation, session):
    seq, name = session.next_seq, session.name
    match operation:
        case "start":
            return make_start(name, arm="control" if session.is_control else None)
        case "resume":
            return build_message("start", session) | {"snapshot_seq": seq + seq % 2}
        case "abandoned":
            return make_abandoned(seq, "lab", name)
        case "achieved":
            return make_achieved(seq, "lab", name)
        case "end":
            return make_end(seq, name)
        case "repeat":
            return make_action(max(seq - 1, 0), "cave", name)
        case "skip":
            return make_action(seq + 2, "cave", name)
        case "invalid":
            return make_action(seq, "", name)
        case action:
            return make_action(seq, action, name)


class EngineMachine(RuleBasedStateMachine):
    def __init__(self, slow):
        super().__init__()
        self.directory = TemporaryDirectory()
        self.recognizer = ChecksumRecognizer(slow=slow, goal_offset=0)
        self.sessions = {
            name: SessionModel(name, is_control=name == "control") for name in SESSION_NAMES
        }
        self.start_engine()

    def start_engine(self):
        directory = Path(self.directory.name)
        self.engine = create_peer(directory, None, abandoned_session_s=1e-9).engine
        self.engine.set_recognizer(self.recognizer)
        self.peers = [FakePeer(self.engine, player) for player in PLAYERS]
        self.earlier_event_count = self.count_events()

    def count_events(self):
        return sum(len(session.events) for session in self.sessions.values())

    def assert_replies(self, expected):
        """`expected` maps (peer, session name) to reply summaries, in order."""
        actual = {}
        for peer in self.peers:
            for reply in peer.replies:
                actual.setdefault((peer, reply["session"]), []).append(summarize_reply(reply))
            peer.replies.clear()
        assert actual == {key: replies for key, replies in expected.items() if replies}

    @initialize()
    def open_sessions(self):
        scripts = ["start", *LONG_BURST], ["start"], ["start", "lab"], ["start", "lab"]
        self.send_scripts(list(enumerate(scripts)))

    @rule(assignments=st.tuples(*[st.tuples(peer_indices, scripts)] * len(SESSION_NAMES)))
    def send_scripts(self, assignments):
        """Send one script per session, all interleaved, each through its assigned peer."""
        expected, streams = {}, []
        for session, (peer_index, script) in zip(self.sessions.values(), assignments, strict=True):
            peer, stream, replies = self.peers[peer_index], [], []
            for operation in script:
                message = build_message(operation, session)
                stream.append((peer, message))
                replies += session.handle_message(peer, message, self.recognizer)
            expected[peer, session.name] = replies
            streams.append(stream)
        for row in zip_longest(*streams):
            for peer, message in filter(None, row):
                peer.enqueue_messages(message)
        run_until_idle(self.engine, self.peers)
        self.assert_replies(expected)

    @rule(script=scripts)
    def continue_sessions(self, script):
        """Send through each session's current peer, which is never refused as forbidden."""
        peers = [session.peer for session in self.sessions.values()]
        indices = [self.peers.index(peer) if peer in self.peers else 0 for peer in peers]
        self.send_scripts([(index, script) for index in indices])

    @rule(peer_index=peer_indices, script=scripts, later_script=scripts)
    def send_while_throttled(self, peer_index, script, later_script):
        self.peers[peer_index].is_throttled = True
        self.send_scripts([(peer_index, script)] * len(SESSION_NAMES))
        self.peers[peer_index].is_throttled = False
        self.continue_sessions(later_script)

    @rule(goal_offset=st.integers(0, 1))
    def swap_recognizer(self, goal_offset):
        """With an equivalent recognizer, the rebuild overlaps the rules that follow."""
        is_equivalent = goal_offset == self.recognizer.goal_offset
        self.recognizer = ChecksumRecognizer(slow=self.recognizer.slow, goal_offset=goal_offset)
        self.engine.set_recognizer(self.recognizer)
        if not is_equivalent:
            run_until_idle(self.engine, self.peers)

    @rule()
    def swap_during_traffic(self):
        """Short histories move to the new pipeline first, so one batch spans two pipelines."""
        self.swap_recognizer(self.recognizer.goal_offset)
        self.continue_sessions(LONG_BURST)

    @rule(name=st.sampled_from(SESSION_NAMES), goal=st.sampled_from([None, "lab", "moon"]))
    def force_intent(self, name, goal):
        if (session := self.sessions[name]).is_control or not session.is_open:
            with pytest.raises(Refused):
                self.engine.force_intent(name, goal)
        else:
            self.engine.force_intent(name, goal)
            self.assert_replies({(session.peer, name): session.force_intent(goal)})

    @rule(peer_index=peer_indices)
    def disconnect_peer_and_evict(self, peer_index):
        peer = self.peers[peer_index]
        peer.is_disconnected = True
        self.engine.evict_idle_sessions()
        self.peers[peer_index] = FakePeer(self.engine, peer.player)
        for session in self.sessions.values():
            session.is_open &= session.peer is not peer

    @rule()
    def restart_engine(self):
        self.engine.close()
        self.start_engine()
        for session in self.sessions.values():
            session.is_open = False

    @invariant()
    def check_engine_state(self):
        expected = {name for name, session in self.sessions.items() if session.is_open}
        assert set(self.engine.registry.sessions) == expected
        assert self.engine.event_count == self.count_events() - self.earlier_event_count
        assert expected or not self.engine.is_rebuilding
        for name, live_session in self.engine.registry.sessions.items():
            intents, session = live_session.intents, self.sessions[name]
            assert intents.published_goal == session.published_goal
            assert intents.forced_goal == session.forced_goal
        assert not any(peer.deferred_count for peer in self.peers)

    def teardown(self):
        self.engine.close()
        with self.directory as directory:
            recorded = read_recorded_sessions(Path(directory))
        for name, session in self.sessions.items():
            records = [r for r in recorded.get(name, []) if r.kind not in ("gap", "forced")]
            expected = [(event["seq"], event["type"]) for event in session.events]
            assert sorted((record.seq, record.kind) for record in records) == expected


@pytest.mark.parametrize("slow", [False, True], ids=["inline", "threaded"])
def test_engine_matches_sequential_model(slow):
    run_settings = settings(max_examples=60, stateful_step_count=20)
    run_state_machine_as_test(lambda: EngineMachine(slow), settings=run_settings)
