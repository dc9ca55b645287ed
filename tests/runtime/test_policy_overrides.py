"""`policy=` behaves alike in `Server`, `Runtime` and `SyncRuntime`."""

import numpy as np
import pytest

from goalie_sdk import Policy, Runtime, Server, SyncRuntime
from goalie_sdk.errors import GoalieError
from goalie_sdk.intents import PolicyOverrides
from tests.support.recognizers import FakeRecognizer
from tests.support.runtime_harness import (
    FakePeer,
    ReversedGoalsRecognizer,
    get_reply_kinds,
    make_action,
    make_start,
)

with_low_threshold = pytest.mark.parametrize(
    "policy", [Policy(enter=0.5), {"enter": 0.5}, {"enter": "0.5"}, {"enter": np.float32(0.5)}]
)


@with_low_threshold
async def test_server_applies_policy(policy):
    async with Server(FakeRecognizer(), port=0, policy=policy) as server:
        replies = FakePeer(server.engine).send_messages(make_start(), make_action(0))
    assert get_reply_kinds(replies) == ["started", "prediction", "committed"]


@with_low_threshold
async def test_runtime_applies_policy(policy):
    async with Runtime(FakeRecognizer(), policy=policy) as runtime:
        session = await runtime.start()
        await session.action("go_lab")
        assert session.intent == "lab"


@with_low_threshold
def test_sync_runtime_applies_policy_after_swap(policy):
    with SyncRuntime(FakeRecognizer(), policy=policy) as runtime:
        runtime.swap(ReversedGoalsRecognizer())
        session = runtime.start()
        session.action("go_cave")
        assert session.intent == "tower"


def test_mapping_keeps_other_fields_and_policy_replaces_them():
    model_policy = Policy(hold_actions=9)
    assert PolicyOverrides({"enter": 0.5}).apply_to(model_policy).hold_actions == 9
    assert PolicyOverrides(Policy(enter=0.5)).apply_to(model_policy) == Policy(enter=0.5)


def test_override_of_leave_raises_lower_thresholds_of_single_goals():
    tuned = Policy(enter=0.9, leave=0.6, enter_by_goal={"cave": 0.7, "lab": 0.95})
    policy = PolicyOverrides({"leave": 0.8}).apply_to(tuned)
    assert policy == Policy(enter=0.9, leave=0.8, enter_by_goal={"cave": 0.8, "lab": 0.95})


@pytest.mark.parametrize("host_class", [Server, Runtime, SyncRuntime])
@pytest.mark.parametrize(
    ("model", "policy", "message"),
    [
        (None, {"entre": 0.5}, "`entre` is not one of enter, leave"),
        (None, {"enter": 2}, "<= 1.0.*enter"),
        (None, {"enter": object()}, "not valid"),
        (None, Policy(hold_s=-1), ">= 0.0.*hold_s"),
        (None, "enter=0.5", "must be a Policy or a mapping of its fields, got str"),
        (FakeRecognizer(), {"enter": 0.1}, "leave.*enter"),
    ],
)
def test_invalid_policy_raises_at_construction_and_creates_no_files(
    tmp_path, host_class, model, policy, message
):
    with pytest.raises(GoalieError, match=message):
        host_class(model, record=tmp_path / "recordings", policy=policy)
    assert not list(tmp_path.iterdir())


def test_swap_to_model_that_conflicts_with_policy_changes_nothing():
    class ConflictingRecognizer(ReversedGoalsRecognizer):
        policy = Policy(enter=0.5)

    with SyncRuntime(FakeRecognizer(), policy={"leave": 0.6}) as runtime:
        with pytest.raises(GoalieError, match="intent policy is not valid"):
            runtime.swap(ConflictingRecognizer())
        assert runtime.start().action("go_cave").goal == "cave"
