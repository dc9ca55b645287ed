"""Offline evaluation: run a recognizer on a corpus, accumulate counts, and compute scores."""

from goalie_sdk.evaluation.api import score
from goalie_sdk.evaluation.inference.parallel import parallel_map
from goalie_sdk.evaluation.inference.prediction import evaluate_corpus, predict
from goalie_sdk.evaluation.replay_log import Replay, replay
from goalie_sdk.evaluation.results.accumulator import ScoreAccumulator
from goalie_sdk.evaluation.results.comparison import Comparison, LearningPoint
from goalie_sdk.evaluation.results.scorecard import Scorecard

__all__ = [
    "Comparison",
    "LearningPoint",
    "Replay",
    "ScoreAccumulator",
    "Scorecard",
    "evaluate_corpus",
    "parallel_map",
    "predict",
    "replay",
    "score",
]
