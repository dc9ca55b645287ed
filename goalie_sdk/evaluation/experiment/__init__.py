"""The effect of acting on intents and struggle, measured against a control group."""

from goalie_sdk.evaluation.experiment.analysis import Arm, Outcomes, outcomes
from goalie_sdk.evaluation.experiment.effects import Effect

__all__ = ["Arm", "Effect", "Outcomes", "outcomes"]
