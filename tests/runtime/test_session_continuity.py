"""What a game is told across a resume, a failover and a swap, on both executors."""

import msgspec
import pytest

from goalie_sdk.encoding import Rules
from goalie_sdk.errors import Refused
from goalie_sdk.holdout import Holdout
from goalie_sdk.protocol import Reply, SessionUpdate
from goalie_sdk.session import Session
from tests.support.recognizers import FakeRecognizer
from tests.support.risk_recognizer import RiskRecognizer
from tests.support.runtime_harness import (
    create_peer,
    get_reply_kinds,
    make_abandoned,
    make_achieved,
    make_action,
    make_slow,
    make_start,
)
from tests.support.servers import read_recorded_sessions

RISKY_ACTIONS = [make_action(seq, props={"risk": 1}) for seq in range(6)]


@pytest.fixture(params=[False, True], ids=["inline", "threaded"])
def select_executor(request):
    return make_slow if request.param else lambda recognizer: recognizer


@pytest.fixture
def recognizer(select_executor):
    return select_executor(RiskRecognizer)


def deliver_updates(handle, replies):
    for reply in msgspec.convert(replies, list[Reply]):
        if isinstance(reply, SessionUpdate):
            handle.handle_update(reply)


def test_context_earlier_goals_and_struggle_survive_resume_and_swap(tmp_path, recognizer):
    options = {"details": True, "distribution": True}
    start = make_start(context={"near": "tower", "risk": 1}, achieved=["lab", "cave"], **options)
    events = [make_action(seq, "x") for seq in range(6)]
    expected = create_peer(None, RiskRecognizer).send_messages(start, *events)
    first_peer = create_peer(tmp_path, recognizer)
    replies = first_peer.send_messages(start, *events[:2])
    assert get_reply_kinds(replies)[1:] == ["prediction", "committed", "prediction", "started"]
    assert replies[1]["distribution"]["cave"] < replies[1]["distribution"]["lab"]
    first_peer.engine.close()

    peer = create_peer(tmp_path, recognizer)
    assert peer.send_messages(make_start(**options))[1:] == [replies[2], replies[4]]
    replies += peer.send_messages(*events[2:4])
    peer.engine.set_recognizer(recognizer())
    peer.send_messages()
    assert replies + peer.send_messages(*events[4:]) == expected


def test_swap_to_model_without_quit_risk_ends_struggle(recognizer, select_executor):
    peer = create_peer(None, recognizer)
    peer.send_messages(make_start(details=True), *RISKY_ACTIONS[:5])
    peer.engine.set_recognizer(select_executor(FakeRecognizer)())
    peer.send_messages()
    prediction, struggle = peer.send_messages(RISKY_ACTIONS[5])
    assert (prediction["type"], prediction["quit_risk"]) == ("prediction", None)
    assert struggle == {"type": "struggle", "session": "s", "seq": 5, "state": "ended"}


@pytest.mark.parametrize("is_set_by_game", [False, True])
def test_control_session_is_told_nothing_and_recorded_as_if_served(
    tmp_path, recognizer, is_set_by_game
):
    start = make_start(arm="control" if is_set_by_game else None, details=is_set_by_game)
    peer = create_peer(tmp_path / "control", recognizer, holdout=Holdout(not is_set_by_game))
    replies = peer.send_messages(start, *RISKY_ACTIONS[:3], make_start(arm="treatment"))
    peer.engine.set_recognizer(recognizer())
    replies += peer.send_messages(RISKY_ACTIONS[3])
    with pytest.raises(Refused, match="control arm"):
        peer.engine.force_intent("s", "lab")
    peer.engine.close()
    peer = create_peer(tmp_path / "control", recognizer, holdout=Holdout(0, "other"))
    replies += peer.send_messages(make_start(), *RISKY_ACTIONS[4:], make_achieved(6))
    assert {(reply["type"], reply.get("arm")) for reply in replies} == {
        ("started", "control"), ("ack", None),
    }  # fmt: skip

    served_peer = create_peer(tmp_path / "served", recognizer)
    served_peer.send_messages(make_start(details=True), *RISKY_ACTIONS, make_achieved(6))
    records = read_recorded_sessions(tmp_path / "control")["s"]
    assert records == read_recorded_sessions(tmp_path / "served")["s"]
    last = records[5]
    assert (last.intent, last.struggle, last.quit_risk, last.likely_goals) == (
        "lab",
        True,
        1,
        ("lab",),
    )


def test_holdout_hashes_player_as_sent_and_yields_to_arm_of_game():
    holdout = Holdout(0.5, "hints")
    peer = create_peer(holdout=holdout, pseudonym_key="k" * 32)
    players = [f"p{index}" for index in range(20)]
    replies = peer.send_messages(*(make_start(f"s{player}", player=player) for player in players))
    assert [reply["arm"] for reply in replies] == list(map(holdout.assign_arm, players))
    assert peer.send_messages(make_start("ann"))[0]["arm"] == "control"
    assert peer.send_messages(make_start(player="ann", arm="treatment"))[0]["arm"] == "treatment"
    assert "arm" not in create_peer().send_messages(make_start())[0]


def test_holdout_assigns_no_arm_to_local_session():
    peer = create_peer(holdout=Holdout(1))
    assert "arm" not in peer.send_messages(make_start("a", local=True))[0]
    assert peer.send_messages(make_start("b", local=True, arm="treatment"))[0]["arm"] == "treatment"


def test_swap_that_renames_goal_keeps_offered_name(tmp_path, select_executor):
    class RenamingRecognizer(FakeRecognizer):
        goals, rules = ("cave", "laboratory", "tower"), Rules({"goal": {"lab": "laboratory"}})

    peer = create_peer(tmp_path, select_executor(FakeRecognizer))
    replies = peer.send_messages(make_start(candidates=["lab", "cave"]), *RISKY_ACTIONS[:5])
    assert "committed" in get_reply_kinds(replies)
    peer.engine.set_recognizer(select_executor(RenamingRecognizer)())
    peer.send_messages()
    assert [reply["goal"] for reply in peer.send_messages(RISKY_ACTIONS[5])] == ["lab"]
    peer.engine.force_intent("s", "laboratory")
    replies = peer.send_messages(make_abandoned(6, "lab"))
    assert get_reply_kinds(replies) == ["committed", "ack", "released"]
    assert replies[0]["goal"] == replies[2]["goal"] == "lab"


def test_forcing_committed_goal_is_sent_and_recorded(tmp_path, recognizer):
    peer = create_peer(tmp_path, recognizer)
    assert peer.send_messages(make_start(), make_action(0))[-1]["goal"] == "lab"
    peer.engine.force_intent("s", "lab")
    assert [(reply["goal"], reply["forced"]) for reply in peer.send_messages()] == [("lab", True)]
    last_record = read_recorded_sessions(tmp_path)["s"][-1]
    assert (last_record.kind, last_record.name) == ("forced", "lab")


@pytest.mark.parametrize("has_model", [True, False])
def test_forced_intent_survives_restart_eviction_and_swap(tmp_path, recognizer, has_model):
    first_peer = create_peer(tmp_path, recognizer)
    first_peer.send_messages(make_start(), make_action(0))
    first_peer.engine.force_intent("s", "moon")
    (forced_intent,) = first_peer.send_messages()
    first_peer.engine.close()
    peer = create_peer(tmp_path, recognizer if has_model else None, idle_session_s=1e-9)
    for seq in (1, 2):
        peer.engine.evict_idle_sessions()
        assert not peer.engine.registry.sessions
        assert peer.send_messages(make_start(), make_action(seq))[1:-1] == [forced_intent]
        assert peer.engine.registry.sessions["s"].intents.forced_goal == "moon"
    peer.engine.set_recognizer(recognizer())
    replies = peer.send_messages(make_action(3), make_achieved(4))
    assert get_reply_kinds(replies)[1:] == ["ack", "released"]


@pytest.mark.parametrize(
    ("next_recognizer", "expected"),
    [(RiskRecognizer, ("lab", True)), (FakeRecognizer, ("lab", False)), (None, (None, False))],
)
@pytest.mark.parametrize("last_action", ["go_lab", ""], ids=["valid", "invalid"])
def test_game_and_server_agree_after_failover_without_recording(
    recognizer, select_executor, next_recognizer, expected, last_action
):
    events = [*RISKY_ACTIONS, make_action(6, last_action, props={"risk": 1})]
    handle, first_peer = Session("s", print), create_peer(None, recognizer)
    deliver_updates(handle, first_peer.send_messages(make_start(), *events))
    first_peer.engine.force_intent("s", "moon")
    deliver_updates(handle, first_peer.send_messages())
    assert (handle.intent, handle.struggling) == ("moon", True)

    handle.next_seq = len(events)
    peer = create_peer(None, next_recognizer and select_executor(next_recognizer))
    replies = peer.send_messages(make_start(snapshot_seq=handle.snapshot_seq), *events)
    deliver_updates(handle, replies)
    intents = peer.engine.registry.sessions["s"].intents
    assert (handle.intent, handle.struggling) == expected
    assert (intents.published_goal, intents.is_struggling) == expected
