import hashlib
import math

import pytest

from goalie_sdk import GoalieError, SyncRuntime
from goalie_sdk.holdout import Holdout
from tests.support.recognizers import FakeRecognizer

PLAYERS = [f"é{index}" for index in range(2000)]


def find_control_players(*arguments):
    holdout = Holdout(*arguments)
    return {player for player in PLAYERS if holdout.assign_arm(player) == "control"}


def test_assign_arm_follows_the_specified_hash():
    digests = {p: hashlib.sha256(b"hints\0" + p.encode()).hexdigest() for p in PLAYERS}
    expected = {player for player, digest in digests.items() if digest < "4"}
    assert find_control_players(0.25, "hints") == expected


def test_assign_arm_is_monotonic_in_fraction_and_independent_between_experiments():
    control_players = find_control_players(0.5, "a")
    assert find_control_players(0.1, "a") < control_players
    assert len(control_players & find_control_players(0.5, "b")) == pytest.approx(500, abs=60)
    assert (find_control_players(0), find_control_players(1)) == (set(), set(PLAYERS))
    assert Holdout(None, "a").assign_arm("ann") is None


@pytest.mark.parametrize(
    "options",
    [{"holdout": value} for value in (-0.1, 10, math.nan, "0.5")]
    + [{"experiment": value} for value in ("", "a\0b", "\ud800", 3)],
)
def test_invalid_argument_is_refused(options):
    with pytest.raises(GoalieError, match=f"{min(options)} must"):
        SyncRuntime(FakeRecognizer(), **options)
