"""The base class of the recognizers that track a session's state in a PDDL domain.

Each session supplies its world and its candidates in `start`. An event's `action` and `args` name
a ground action. One that the task does not define changes nothing and is an unseen name.
A goal that is already true, or unreachable, has probability 0.
"""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from goalie_sdk.errors import DataError
from goalie_sdk.events import Achieved, Action, Start, World
from goalie_sdk.planning.belief import Belief
from goalie_sdk.planning.domain import Domain, normalize_atom, parse_domain
from goalie_sdk.planning.features import Evidence
from goalie_sdk.planning.kernels import BoolArray, FloatArray
from goalie_sdk.planning.task import Task, ground_task
from goalie_sdk.recognizers.base import Recognizer, Scores, State

_MIN_RELATIVE_LOGIT = -60.0  # keeps an open goal's probability above 0
_WARM_UP_DOMAIN = "(define (domain d) (:predicates (p)) (:action a :parameters () :effect (p)))"


class _SessionState[Memory](NamedTuple):
    """The state of one session.

    Attributes:
        is_completed: Marks the goals that have stayed true since `start` or the last `achieved`.
        is_contradictory: Marks the goals that require two mutex facts.
    """

    goals: Sequence[str]
    is_completed: BoolArray
    is_contradictory: BoolArray
    memory: Memory


class PlanningRecognizer[Memory](Recognizer):
    """Session handling for planning recognizers. `Memory` is a subclass's immutable session data.

    `settings` is hashed into `id`, with the recognizer's name and the domain's text.
    """

    name: str
    zero_means_impossible = slow = True
    goals = ()

    def __init__(self, domain: Domain, settings: bytes = b"") -> None:
        self.domain = domain
        content = f"{self.name}\0{domain.text}\0".encode() + settings
        self.id = hashlib.sha256(content).hexdigest()[:12]
        # Compile the numba kernels now, so that the first session does not wait for them.
        task = ground_task(parse_domain(_WARM_UP_DOMAIN), World({}, (), {"goal": ("p",)}))
        Evidence.from_belief(Belief.from_task(task))

    @abstractmethod
    def create_memory(self, belief: Belief) -> Memory:
        """Return the memory at the start of a session, or after an achieved goal."""

    @abstractmethod
    def observe_step(self, memory: Memory, step: int) -> Memory:
        """Return the memory after the task's step with the index `step`."""

    @abstractmethod
    def get_belief(self, memory: Memory) -> Belief:
        """Return the current belief of `memory`."""

    @abstractmethod
    def compute_logits(self, memory: Memory) -> FloatArray:
        """Return each candidate's log-probability, up to a constant."""

    def ground_world(self, world: World) -> Task:
        """Return the task for the beliefs that `create_memory` takes."""
        return ground_task(self.domain, world)

    def get_session_goals(self, context: Start) -> Sequence[str]:
        world = _require_world(context)
        self.domain.validate_world(world)
        return list(world.goals)

    def start(self, context: Start) -> State:
        world = _require_world(context)
        belief = Belief.from_task(self.ground_world(world))
        state = np.empty(1, object)
        state[0] = self._create_session_state(list(world.goals), belief)
        return [state]

    def step(self, events: Sequence[Action | Achieved], state: State) -> tuple[Scores, State]:
        sessions = state[0].copy()
        max_goal_count = max(len(session.goals) for session in sessions[:, 0])
        scores = np.zeros((len(events), max_goal_count), np.float32)
        for row, event in enumerate(events):
            sessions[row, 0] = session = self._apply_event(sessions[row, 0], event)
            is_closed = session.is_completed | session.is_contradictory
            is_closed |= _find_unreachable_goals(self.get_belief(session.memory))
            if len(open_goals := (~is_closed).nonzero()[0]):
                logits = self.compute_logits(session.memory)[open_goals]
                odds = np.exp(np.maximum(logits - logits.max(), _MIN_RELATIVE_LOGIT))
                scores[row, open_goals] = odds / odds.sum()
        return scores, [sessions]

    def find_unseen_names(
        self, events: Sequence[Action | Achieved], state: State
    ) -> Iterator[tuple[str, str]]:
        """Yield each action that the session's task does not define."""
        for event, session in zip(events, state[0][:, 0], strict=True):
            if isinstance(event, Action):
                name = _format_action(event.action, *event.args or ())
                if name not in self.get_belief(session.memory).task.step_indices:
                    yield "action", name

    def _create_session_state(self, goals: Sequence[str], belief: Belief) -> _SessionState[Memory]:
        is_contradictory = np.asarray((belief.task.goal_mutexes & belief.task.goals).any(1))
        memory = self.create_memory(belief)
        return _SessionState(goals, _find_true_goals(belief), is_contradictory, memory)

    def _apply_event(
        self, session: _SessionState[Memory], event: Action | Achieved
    ) -> _SessionState[Memory]:
        goals, is_completed, is_contradictory, memory = session
        belief = self.get_belief(memory)
        task = belief.task
        if isinstance(event, Achieved):
            is_candidate = event.goal in goals
            goal = task.goals[goals.index(event.goal)] if is_candidate else task.encode_facts(())
            return self._create_session_state(goals, belief.apply_achievement(goal))
        name = _format_action(event.action, *event.args or ())
        if (step := task.find_step(name, belief.state)) is None:
            return session
        memory = self.observe_step(memory, step)
        is_completed = is_completed & _find_true_goals(self.get_belief(memory))
        return _SessionState(goals, is_completed, is_contradictory, memory)


@lru_cache(maxsize=1024)  # `find_unseen_names` and `step` format the same actions
def _format_action(*action_and_args: str) -> str:
    return normalize_atom(" ".join(action_and_args))


def _require_world(context: Start) -> World:
    if context.world is None:
        raise DataError(
            f"The session {context.session!r} has no `world`. A planning recognizer needs the "
            "objects, facts and goals in `start`."
        )
    return context.world


def _find_unreachable_goals(belief: Belief) -> BoolArray:
    """Mark the goals that no plan reaches from `belief`, even if delete effects are ignored."""
    task = belief.task
    return np.asarray(task.goal_fact_masks @ np.isinf(belief.estimate.cost[task.goal_facts]))


def _find_true_goals(belief: Belief) -> BoolArray:
    task = belief.task
    return np.asarray(~(task.goal_fact_masks @ ~belief.state[task.goal_facts]))
