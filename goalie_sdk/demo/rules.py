"""The island's map and quests.

The seven quests are in a partial order. Each consists of three errands, in any order, and a final
hand-in. Quests have errands and hand-in locations in common, and every errand is also an idle
activity, so no single action identifies the current quest.
"""

import math
from functools import cache
from typing import NamedTuple


class Location(NamedTuple):
    """The adjacent locations, and the actions that are available here."""

    neighbors: tuple[str, ...]
    activities: tuple[str, ...]


class Quest(NamedTuple):
    """A goal. Each of `errands`, and `hand_in`, has the form "<activity> <location>"."""

    prerequisites: tuple[str, ...]
    errands: tuple[str, ...]
    hand_in: str


START_LOCATION = "beach"
LOCATIONS = {
    "beach": Location(("village", "lagoon"), ("gather", "dig", "fish")),
    "village": Location(("beach", "harbour", "forest"), ("talk", "trade", "craft")),
    "harbour": Location(("village", "cliffs"), ("talk", "fish", "craft")),
    "lagoon": Location(("beach", "cave", "forest"), ("fish", "gather", "dive")),
    "forest": Location(("village", "lagoon", "ruins"), ("gather", "chop", "hunt")),
    "cave": Location(("lagoon", "ruins"), ("dig", "dive", "read")),
    "ruins": Location(("forest", "cave", "cliffs"), ("read", "dig", "climb")),
    "cliffs": Location(("harbour", "ruins"), ("climb", "hunt", "gather")),
}
QUESTS = {
    "build_shelter": Quest((), ("chop forest", "gather beach", "trade village"), "craft village"),
    "cook_feast": Quest((), ("fish lagoon", "hunt forest", "trade village"), "talk village"),
    "find_treasure": Quest((), ("read ruins", "dig beach", "dive lagoon"), "talk harbour"),
    "heal_fisher": Quest((), ("gather forest", "gather cliffs", "fish lagoon"), "talk harbour"),
    "open_temple": Quest(
        ("find_treasure",), ("read ruins", "dig cave", "climb cliffs"), "talk village"
    ),
    "light_beacon": Quest(
        ("build_shelter",), ("chop forest", "dig cave", "climb cliffs"), "craft harbour"
    ),
    "repair_boat": Quest(
        ("build_shelter", "heal_fisher"),
        ("chop forest", "gather beach", "dive lagoon"),
        "craft harbour",
    ),
}
# The prop `narrative_state`, indexed by the number of completed quests.
CHAPTERS = ("ashore", "ashore", "settled", "settled", "settled", "storm", "storm")
IDLE_ACTIONS = ("look", "check_map", "rest")
# The props `x` and `y` at the center of each location, in meters.
CENTERS = {
    "beach": (0, 0),
    "village": (120, 40),
    "harbour": (240, 20),
    "lagoon": (-20, 130),
    "forest": (100, 160),
    "cave": (10, 260),
    "ruins": (140, 280),
    "cliffs": (260, 180),
}
_QUEST_SITE_OFFSET_M = 8


def get_quest_site(goal: str, location: str) -> tuple[float, float]:
    """Return the position in `location` at which the errands of `goal` are done."""
    angle = math.tau * list(QUESTS).index(goal) / len(QUESTS)
    x, y = CENTERS[location]
    return x + _QUEST_SITE_OFFSET_M * math.cos(angle), y + _QUEST_SITE_OFFSET_M * math.sin(angle)


@cache
def compute_distances(destination: str) -> dict[str, int]:
    """Return the number of moves from each location to `destination`, by breadth-first search."""
    distances, queue = {destination: 0}, [destination]
    for location in queue:
        for neighbor in LOCATIONS[location].neighbors:
            if neighbor not in distances:
                distances[neighbor] = distances[location] + 1
                queue.append(neighbor)
    return distances
