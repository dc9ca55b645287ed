"""An `IndexRecognizer` with a numeric prop and a quit risk, whose outputs can be computed by hand.

Each action halves every goal's evidence, and adds `WEIGHT` for the goal that it names and for the
one that its prop `near` names. An achieved goal resets the evidence: its own to `-WEIGHT`, and the
others to 0. An abandoned goal resets all to 0. The quit risk is the prop `risk`, or 0.
"""

import numpy as np

from goalie_sdk.encoding import ABSENT, FIRST_NAME, Encoder, Rules, Vocabulary
from goalie_sdk.intents import Policy, StrugglePolicy
from goalie_sdk.recognizers.base import IndexRecognizer
from tests.support.recognizers import ACTIONS, GOALS, WEIGHT

_GAINS = WEIGHT * np.eye(FIRST_NAME + len(GOALS), len(GOALS), -FIRST_NAME, np.float32)


class RiskRecognizer(IndexRecognizer):
    id, goals, props, has_quit_risk = "risk", GOALS, ("near", "risk"), True
    rules = Rules(ignore=("idle",))
    policy = Policy(enter=0.7, leave=0.4, smoothing=0, hold_actions=0)
    struggle_policy = StrugglePolicy(enter=0.7, leave=0.4, smoothing=0.5)
    encoder = Encoder(Vocabulary(ACTIONS, {"near": GOALS}, GOALS, rules, numeric=("risk",)))

    def start(self, context):
        return [np.zeros(len(GOALS), np.float32)]

    def step_encoded(self, indices, t, values, state):
        actions, near_goals, goals = indices.T
        evidence = state[0] / 2 + _GAINS[actions] + _GAINS[near_goals]
        evidence = np.where((goals == ABSENT)[:, None], evidence, -_GAINS[goals])
        odds = np.exp(evidence)
        return np.hstack([odds / odds.sum(1, keepdims=True), np.nan_to_num(values)]), [evidence]
