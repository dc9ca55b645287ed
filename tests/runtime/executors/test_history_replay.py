"""Resumes and model swaps, both of which replay history, on both executors."""

from contextlib import closing

import pytest

from goalie_sdk import erase
from goalie_sdk.errors import GoalieError
from goalie_sdk.events import Action, Intent, Start
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.recording.database import list_recording_files, open_database
from goalie_sdk.runtime.executors.history_replay import Rebuild, replay_history
from tests.support.recognizers import ACTIONS, FakeRecognizer
from tests.support.runtime_harness import (
    ReversedGoalsRecognizer,
    SlowRecognizer,
    create_peer,
    get_predictions,
    get_reply_kinds,
    make_achieved,
    make_action,
    make_candidates,
    make_end,
    make_slow,
    make_start,
    with_both_executors,
)
from tests.support.servers import read_recorded_sessions


class FailingRecognizer(ReversedGoalsRecognizer):
    """Raises on the action "x", which `FakeRecognizer` accepts."""

    def step(self, events, state):
        assert all(getattr(event, "action", "") != "x" for event in events)
        return super().step(events, state)


def match_executor(recognizer, other):
    return make_slow(recognizer) if other.slow else recognizer


def test_replay_history_skips_only_the_failing_slice_of_the_failing_session():
    pipeline = Pipeline(FakeRecognizer())
    failing, healthy, empty = (Rebuild(pipeline, Start(name), iter(())) for name in "abc")
    slices = {
        failing: [Action("a", seq, "go_lab" if seq else "crash") for seq in range(5)],
        healthy: [Action("b", seq, "go_cave") for seq in range(5)],
        empty: [],
    }
    replay_history(pipeline, slices)
    replay_history(pipeline, {failing: [Action("a", seq, "go_lab") for seq in range(5, 9)]})
    updates = [rebuild.publisher.restate_updates(9) for rebuild in slices]
    assert updates == [
        [Intent("a", 7, "committed", "lab")],
        [Intent("b", 2, "committed", "cave")],
        [],
    ]


@with_both_executors
def test_resume_in_new_engine_matches_uninterrupted_run(tmp_path, recognizer):
    start = make_start(candidates=["lab", "cave"])
    events = [make_action(seq, ACTIONS[seq // 40 % 2]) for seq in range(120)]
    expected = create_peer().send_messages(start, *events)
    first_peer = create_peer(tmp_path, recognizer)
    earlier_replies = first_peer.send_messages(start, *events[:100])
    first_peer.engine.close()

    second_peer = create_peer(tmp_path, recognizer)
    started, intent, *later_replies = second_peer.send_messages(make_start(), *events[100:])
    assert started["next_seq"] == 100
    assert intent == [reply for reply in earlier_replies if reply["type"] == "intent"][-1]
    assert earlier_replies + later_replies == expected


@with_both_executors
def test_resume_with_failing_history_keeps_candidates(tmp_path, recognizer):
    first_peer = create_peer(tmp_path)
    first_peer.send_messages(make_start(), make_candidates(0, ["lab"]), make_action(1, "x"))
    first_peer.engine.close()
    second_peer = create_peer(tmp_path, match_executor(FailingRecognizer, recognizer))
    replies = second_peer.send_messages(make_start(), make_action(2, "go_cave"))
    assert replies[0]["next_seq"] == 2
    assert [reply["goal"] for reply in get_predictions(replies)] == ["lab"]


@with_both_executors
def test_resume_with_corrupt_history_continues_without_it(tmp_path, recognizer):
    peer = create_peer(tmp_path, recognizer)
    peer.send_messages(make_start(), make_action(0), make_end(1))
    (path,) = list_recording_files(tmp_path)
    erase(tmp_path, player="nobody")  # compacts the journal
    with closing(open_database(path, write=True)) as database:
        database.execute("UPDATE blocks SET data = x'c1'")
    peer.send_messages(make_start("other"))
    replies = peer.send_messages(make_start(), make_action(2), make_action(0, session="other"))
    assert sorted(get_reply_kinds(replies)) == ["prediction", "prediction", "started"]
    assert (peer.engine.recorder.failure, peer.engine.recorder.lost_event_count) == (None, 0)


@with_both_executors
@pytest.mark.parametrize("is_recorded", [True, False])
def test_swap_rebuilds_open_sessions(tmp_path, recognizer, is_recorded):
    new_recognizer = match_executor(ReversedGoalsRecognizer, recognizer)
    events = [make_action(seq, "go_cave") for seq in range(90)]
    peer = create_peer(tmp_path, recognizer)
    peer.send_messages(make_start(record=is_recorded), *events[:88])
    peer.engine.set_recognizer(new_recognizer())
    peer.send_messages()

    replies = peer.send_messages(*events[88:])
    assert get_reply_kinds(replies) == ["prediction", "released", "prediction", "committed"]
    assert replies[-2] == create_peer(None, new_recognizer).send_messages(make_start(), *events)[-1]
    model_ids = [record.model for record in read_recorded_sessions(tmp_path).get("s", [])]
    assert model_ids == ([recognizer.id] * 88 + [new_recognizer.id] * 2 if is_recorded else [])


@with_both_executors
def test_swap_keeps_candidates_lost_from_history_and_survives_failing_history(recognizer):
    peer = create_peer(None, recognizer)
    achieved_events = map(make_achieved, range(1, 150))  # evict seq 0 from the memory buffer
    peer.send_messages(make_start(), make_candidates(0, ["lab"]), *achieved_events)
    peer.send_messages(make_start("t"), make_action(0, "x", "t"))
    peer.send_messages(make_start("u"), make_action(0, "go_cave", "u"))
    peer.engine.set_recognizer(match_executor(FailingRecognizer, recognizer)())
    peer.send_messages()

    replies = peer.send_messages(
        make_action(150, "go_cave"), make_action(1, "go_lab", "t"), make_action(1, "y", "u")
    )
    goals = {reply["session"]: reply["goal"] for reply in get_predictions(replies)}
    assert goals == {"s": "lab", "t": "lab", "u": "tower"}


@with_both_executors
def test_swap_from_no_model_replays_acknowledged_events(recognizer):
    peer = create_peer(None, None)
    peer.send_messages(make_start(), make_action(0, "go_tower"))
    peer.engine.set_recognizer(recognizer())
    peer.send_messages()
    assert peer.send_messages(make_action(1, "x"))[0]["goal"] == "tower"


def test_swap_answers_with_old_model_until_rebuild_has_caught_up(tmp_path):
    peer = create_peer(tmp_path)
    peer.send_messages(make_start(), *(make_action(seq, "go_cave") for seq in range(200)))
    peer.engine.set_recognizer(ReversedGoalsRecognizer())
    peer.enqueue_messages(make_action(200, "go_cave"))
    peer.engine.process_batch([peer])
    assert peer.engine.is_rebuilding
    assert [reply["goal"] for reply in peer.replies] == ["cave"]


def test_ending_a_session_cancels_its_rebuild(tmp_path):
    peer = create_peer(tmp_path)
    peer.send_messages(make_start(), *map(make_action, range(200)))
    peer.engine.set_recognizer(ReversedGoalsRecognizer())
    peer.enqueue_messages(make_end(200))
    peer.engine.process_batch([peer])
    assert not peer.engine.is_rebuilding


def test_swap_between_executors_is_refused():
    engine = create_peer().engine
    with pytest.raises(GoalieError, match="slow=False for one with slow=True needs a restart"):
        engine.set_recognizer(SlowRecognizer())
    assert not engine.recognizer.slow
