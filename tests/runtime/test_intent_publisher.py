import pytest

from goalie_sdk.events import Abandoned, Achieved, Intent, Snapshot, Struggle
from goalie_sdk.recording.records import Forced
from goalie_sdk.runtime.intent_publisher import IntentPublisher


def test_publish_changes_between_goals_sends_release_then_commitment():
    publisher = IntentPublisher("s")
    assert publisher.publish_changes("lab", False, 3) == [Intent("s", 3, "committed", "lab")]
    assert publisher.publish_changes("cave", False, 4) == [Intent("s", 4, "released", "lab")]
    assert publisher.published_goal is None
    expected = [Intent("s", 5, "committed", "cave"), Struggle("s", 5, "started")]
    assert publisher.publish_changes("cave", True, 5) == expected
    assert publisher.publish_changes("cave", True, 6) == []
    assert publisher.restate_updates(7) == expected


def test_force_goal_publishes_forced_intents():
    publisher = IntentPublisher("s")
    assert publisher.force_goal(None, 1) is None
    assert publisher.force_goal("moon", 2) == Intent("s", 2, "committed", "moon", forced=True)
    assert publisher.forced_goal == "moon"
    assert publisher.force_goal(None, 3) == Intent("s", 3, "released", "moon", forced=True)
    assert (publisher.forced_goal, publisher.published_goal) == (None, None)


def test_snapshot_is_published_once_when_due():
    publisher = IntentPublisher("s")
    publisher.snapshot_seq = 2
    assert publisher.restate_updates(0) == publisher.publish_changes(None, False, 0) == []
    assert publisher.publish_changes("lab", False, 4)[1:] == [Snapshot("s", 4, "lab")]
    assert publisher.restate_updates(5) == [Intent("s", 4, "committed", "lab")]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], Intent("s", 7, "committed", "lab")),
        ([Forced("s", 2, "moon")], Intent("s", 2, "committed", "moon", forced=True)),
        (
            [Forced("s", 2, "moon"), Abandoned("s", 3, "cave")],
            Intent("s", 2, "committed", "moon", forced=True),
        ),
        ([Forced("s", 2, "moon"), Abandoned("s", 3, "moon")], Intent("s", 7, "committed", "lab")),
        ([Forced("s", 2, "moon"), Achieved("s", 3, "cave")], Intent("s", 7, "committed", "lab")),
        ([Forced("s", 7, None)], Intent("s", 7, "committed", "lab")),
        ([Forced("s", 8, None)], Intent("s", 8, "released", "lab", forced=True)),
    ],
)
def test_restored_intent_combines_forced_events_with_replayed_history(events, expected):
    publisher, replayed = IntentPublisher("s"), IntentPublisher("s")
    replayed.publish_changes("lab", False, 7)
    publisher.restore_forced(events, 9)
    publisher.restore_replayed(replayed)
    assert publisher.restate_updates(9) == [expected]
    assert publisher.published_goal == (expected.goal if expected.state == "committed" else None)
