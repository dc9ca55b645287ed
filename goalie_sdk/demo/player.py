"""A simulated player of the island.

Players take wrong turns, make detours and work on two quests at once. They get stuck on some
errands, and search until they find the solution or get a correct hint. A player who has searched
for too long abandons the quest or quits the game.
"""

import random
from collections.abc import Callable, Generator, Iterator
from itertools import count
from typing import NamedTuple

from goalie_sdk.demo import rules
from goalie_sdk.demo.rules import LOCATIONS, QUESTS
from goalie_sdk.events import Abandoned, Achieved, Action, End, Event, Props


class PlayStyle(NamedTuple):
    """The parameters of a simulated player.

    Attributes:
        focus_probability: The probability that the next action advances the quest.
        detour_probability: The probability, at each action, of a detour to a random location.
        favorite_action: The action that this player prefers when idle.
        action_interval_s: The median time between actions.
    """

    focus_probability: float
    detour_probability: float
    favorite_action: str
    action_interval_s: float


_PLAY_STYLES = (
    PlayStyle(0.7, 0.01, "check_map", 2.0),
    PlayStyle(0.55, 0.04, "look", 3.0),
    PlayStyle(0.55, 0.02, "gather", 2.5),
    PlayStyle(0.5, 0.02, "talk", 4.0),
)
_STUCK_PROBABILITY_BY_DIFFICULTY = {"easy": 0.04, "normal": 0.12, "hard": 0.25}  # per errand
_QUEST_PRIORITIES = {"build_shelter": 3}
_ERRAND_REPETITION_RANGE = (3, 7)
_WRONG_TURN_PROBABILITY = 0.15
_SIDE_ERRAND_PROBABILITY = 0.35  # per errand: one of another open quest is added
_SKIP_ERRAND_PROBABILITY = 0.3  # per quest: the player already has what one errand yields
_POSITION_NOISE_M = 10
_SEARCH_ACTIONS = ("check_map", "look", "look")
_SOLVE_PROBABILITY, _SOLVE_WITH_HINT_PROBABILITY = 0.025, 0.3  # per search action
_SEARCH_LIMIT_RANGE = (25, 55)  # in search actions per quest
_ABANDON_PROBABILITY = 0.4  # at the search limit, if another quest is open; otherwise a quit


class Player:
    """One simulated player. Their behavior depends only on `index`, `seed` and the hints.

    Attributes:
        id: The id of the player and of their session.
        context: The props that hold for the whole session.
        hint: The quest for which the game currently shows a hint, or None. Set it between events.
    """

    def __init__(self, index: int, *, seed: int = 0) -> None:
        self.id = f"simulated-{seed}-{index:03}"
        self._rng = rng = random.Random(self.id)
        difficulty = rng.choice(list(_STUCK_PROBABILITY_BY_DIFFICULTY))
        self.context: Props = {"difficulty": difficulty}
        self.hint: str | None = None
        self._stuck_probability = _STUCK_PROBABILITY_BY_DIFFICULTY[difficulty]
        self._style = rng.choice(_PLAY_STYLES)
        self._location, self._time_s = rules.START_LOCATION, 0.0
        self._completed_quests: list[str] = []
        self._search_count = self._search_limit = 0
        self._seqs = count()

    def play(self) -> Iterator[Event]:
        """Yield the events of the player's one session. The last is an `End`."""
        goal = self._choose_quest(self._list_open_quests())
        while True:
            if (yield from self._pursue_quest(goal)):
                yield self._build_event(Achieved, goal, self._time_s)
                self._completed_quests.append(goal)
                if not (next_goals := self._list_open_quests()):
                    break
            else:
                next_goals = self._list_open_quests(excluded_goal=goal)
                if not next_goals or self._rng.random() > _ABANDON_PROBABILITY:
                    break
                yield self._build_event(Abandoned, goal, self._time_s)
            goal = self._choose_quest(next_goals)
        yield self._build_event(End, len(self._completed_quests) == len(QUESTS))

    def _list_open_quests(self, excluded_goal: str | None = None) -> list[str]:
        return [
            goal
            for goal, quest in QUESTS.items()
            if goal not in (excluded_goal, *self._completed_quests)
            and set(quest.prerequisites) <= set(self._completed_quests)
        ]

    def _choose_quest(self, goals: list[str]) -> str:
        """Sample one of `goals`, weighted by its priority and its nearest errand."""
        weights = [
            _QUEST_PRIORITIES.get(goal, 1) * max(map(self._compute_proximity, QUESTS[goal].errands))
            for goal in goals
        ]
        return self._rng.choices(goals, weights)[0]

    def _compute_proximity(self, errand: str) -> float:
        _, location = errand.split()
        return 1 / (1 + rules.compute_distances(location)[self._location])

    def _pursue_quest(self, goal: str) -> Generator[Event, None, bool]:
        """Return whether the player completed the quest."""
        rng, errands = self._rng, self._plan_errands(goal)
        self._search_count, self._search_limit = 0, rng.randint(*_SEARCH_LIMIT_RANGE)
        while errands:
            weights = [self._compute_proximity(errand) for _, errand in errands]
            (index,) = rng.choices(range(len(errands)), weights)
            errand_goal, errand = errands.pop(index)
            yield from self._run_errand(errand_goal, errand, rng.randint(*_ERRAND_REPETITION_RANGE))
            is_stuck = errand_goal == goal and rng.random() < self._stuck_probability
            if is_stuck and not (yield from self._search_for_solution(goal)):
                return False
        yield from self._run_errand(goal, QUESTS[goal].hand_in, rng.randint(1, 3))
        return True

    def _plan_errands(self, goal: str) -> list[tuple[str, str]]:
        """Return pairs of a quest and one of its errands. The first quest is done on its own."""
        rng, errands = self._rng, [(goal, errand) for errand in QUESTS[goal].errands]
        if not self._completed_quests:
            return errands
        if rng.random() < _SKIP_ERRAND_PROBABILITY:
            errands.remove(rng.choice(errands))
        if other_goals := self._list_open_quests(excluded_goal=goal):
            side_goal = rng.choice(other_goals)
            errands += [
                (side_goal, errand)
                for errand in QUESTS[side_goal].errands
                if rng.random() < _SIDE_ERRAND_PROBABILITY
            ]
        return errands

    def _run_errand(self, goal: str, errand: str, repetitions: int) -> Iterator[Event]:
        activity, location = errand.split()
        while repetitions:
            if self._rng.random() < self._style.detour_probability:
                yield from self._take_detour()
            elif self._rng.random() > self._style.focus_probability:
                yield self._build_idle_action()
            elif self._location != location:
                yield self._walk_towards(location)
            else:
                yield self._build_action(activity, site=rules.get_quest_site(goal, location))
                repetitions -= 1

    def _search_for_solution(self, goal: str) -> Generator[Event, None, bool]:
        """Return whether the player found it before reaching the search limit."""
        while self._search_count < self._search_limit:
            self._search_count += 1
            yield self._build_action(self._rng.choice(_SEARCH_ACTIONS), duration_factor=2)
            probability = _SOLVE_WITH_HINT_PROBABILITY if self.hint == goal else _SOLVE_PROBABILITY
            if self._rng.random() < probability:
                return True
        return False

    def _take_detour(self) -> Iterator[Event]:
        location = self._rng.choice(list(LOCATIONS))
        while self._location != location:
            yield self._walk_towards(location)
        activity = self._rng.choice(LOCATIONS[location].activities)
        for _ in range(self._rng.randint(1, 4)):
            yield self._build_action(activity)

    def _build_idle_action(self) -> Event:
        actions = rules.IDLE_ACTIONS + LOCATIONS[self._location].activities
        weights = [4 if action == self._style.favorite_action else 1 for action in actions]
        return self._build_action(self._rng.choices(actions, weights)[0])

    def _walk_towards(self, destination: str) -> Event:
        neighbors = LOCATIONS[self._location].neighbors
        if self._rng.random() < _WRONG_TURN_PROBABILITY:
            self._location = self._rng.choice(neighbors)
        else:
            self._location = min(neighbors, key=rules.compute_distances(destination).__getitem__)
        return self._build_action("walk", duration_factor=3)

    def _build_action(
        self, action: str, *, site: tuple[float, float] | None = None, duration_factor: float = 1
    ) -> Event:
        """Advance the time. The position is near `site`, by default the location's center."""
        median_duration_s = duration_factor * self._style.action_interval_s
        self._time_s = round(self._time_s + median_duration_s * self._rng.lognormvariate(0, 0.5), 2)
        x, y = site or rules.CENTERS[self._location]
        props = {
            "location": self._location,
            "narrative_state": rules.CHAPTERS[len(self._completed_quests)],
            "failed_attempts": self._search_count,
            "x": round(self._rng.gauss(x, _POSITION_NOISE_M), 1),
            "y": round(self._rng.gauss(y, _POSITION_NOISE_M), 1),
        }
        return self._build_event(Action, action, props, self._time_s)

    def _build_event(self, event_type: Callable[..., Event], *fields: object) -> Event:
        return event_type(self.id, next(self._seqs), *fields)
