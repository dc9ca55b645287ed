"""Tunes a model's thresholds on its predictions for held-out players."""

from goalie_sdk.training.tuning.api import TuningResult, tune_policies

__all__ = ["TuningResult", "tune_policies"]
