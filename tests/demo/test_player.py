import math

import pytest

from goalie_sdk.demo import rules
from goalie_sdk.demo.player import Player
from goalie_sdk.events import Abandoned, Achieved, Action

PLAYER_COUNT = 60


def play_with_hint(index, hint):
    player = Player(index)
    player.hint = hint
    return list(player.play())


@pytest.mark.parametrize("index", range(5))
def test_play_respects_the_map_and_quest_prerequisites(index):
    location_name, completed_quests = rules.START_LOCATION, set()
    for event in Player(index).play():
        if isinstance(event, Achieved | Abandoned):
            assert event.goal not in completed_quests
            assert set(rules.QUESTS[event.goal].prerequisites) <= completed_quests
            if isinstance(event, Achieved):
                completed_quests.add(event.goal)
        elif isinstance(event, Action):
            previous_location = rules.LOCATIONS[location_name]
            location_name = event.props["location"]
            position = event.props["x"], event.props["y"]
            assert math.dist(position, rules.CENTERS[location_name]) < 55
            if event.action == "walk":
                assert location_name in previous_location.neighbors
            else:
                assert event.action in previous_location.activities + rules.IDLE_ACTIONS


def test_hint_helps_with_its_quest():
    def count_achievements(hint):
        events = (event for index in range(PLAYER_COUNT) for event in play_with_hint(index, hint))
        return sum(isinstance(e, Achieved) and e.goal == "build_shelter" for e in events)

    assert count_achievements("build_shelter") > count_achievements(None)


def test_hint_for_another_quest_has_no_effect():
    for index in range(10):
        assert play_with_hint(index, "no_such_quest") == play_with_hint(index, None)
