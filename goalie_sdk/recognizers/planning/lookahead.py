"""The `lookahead` recognizer: a learned ranker over relaxed-plan features."""

import numpy as np

from goalie_sdk.planning.belief import Belief
from goalie_sdk.planning.domain import Domain
from goalie_sdk.planning.features import Evidence
from goalie_sdk.planning.kernels import FloatArray
from goalie_sdk.planning.ranker import Ranker
from goalie_sdk.recognizers.planning.base import PlanningRecognizer


class Lookahead(PlanningRecognizer[Evidence]):
    """Scores each candidate by how the observed actions relate to a relaxed plan for it.

    `ranker` defaults to the one that ships with the SDK.
    """

    name = "lookahead"

    def __init__(self, domain: Domain, ranker: Ranker | None = None) -> None:
        self.ranker = ranker or Ranker.load()
        super().__init__(domain, b"".join(array.tobytes() for array in self.ranker.weights))

    def create_memory(self, belief: Belief) -> Evidence:
        return Evidence.from_belief(belief)

    def observe_step(self, memory: Evidence, step: int) -> Evidence:
        return memory.observe_step(step)

    def get_belief(self, memory: Evidence) -> Belief:
        return memory.belief

    def compute_logits(self, memory: Evidence) -> FloatArray:
        if not memory.features.size:
            return np.zeros(len(memory.belief.task.goals))
        # Rounding keeps identical candidates tied despite floating-point error in matrix products.
        return np.asarray(self.ranker.compute_logits(memory.features), np.float64).round(4)
