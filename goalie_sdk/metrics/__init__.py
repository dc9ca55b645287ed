"""The metrics of predictions, intents, likely goals, quit risks and struggles."""

from goalie_sdk.metrics.calibration import compute_calibration_bins, compute_calibration_error
from goalie_sdk.metrics.intents import (
    DEFAULT_LEAD,
    INTENT_METRICS,
    IntentScores,
    compute_intent_scores,
    iter_intent_terms,
    validate_lead,
)
from goalie_sdk.metrics.likely_goals import (
    LikelyGoalsScores,
    compute_likely_goals_scores,
    count_likely_goals,
)
from goalie_sdk.metrics.quits import (
    QuitRiskScores,
    StruggleScores,
    compute_quit_risk_scores,
    compute_struggle_scores,
    count_quit_risks,
    count_struggles,
    merge_quit_risk_counts,
)
from goalie_sdk.metrics.recognition import (
    LOWER_IS_BETTER,
    METRICS,
    Scores,
    compute_scores,
    compute_scores_by_goal,
    iter_metric_terms,
    validate_settings,
)
from goalie_sdk.metrics.sequences import (
    Floats,
    Term,
    explode_goals,
    is_true_goal,
    sum_terms_by_group,
    summarize_sequences,
    with_constant_prediction,
)

__all__ = [
    "DEFAULT_LEAD",
    "INTENT_METRICS",
    "LOWER_IS_BETTER",
    "METRICS",
    "Floats",
    "IntentScores",
    "LikelyGoalsScores",
    "QuitRiskScores",
    "Scores",
    "StruggleScores",
    "Term",
    "compute_calibration_bins",
    "compute_calibration_error",
    "compute_intent_scores",
    "compute_likely_goals_scores",
    "compute_quit_risk_scores",
    "compute_scores",
    "compute_scores_by_goal",
    "compute_struggle_scores",
    "count_likely_goals",
    "count_quit_risks",
    "count_struggles",
    "explode_goals",
    "is_true_goal",
    "iter_intent_terms",
    "iter_metric_terms",
    "merge_quit_risk_counts",
    "sum_terms_by_group",
    "summarize_sequences",
    "validate_lead",
    "validate_settings",
    "with_constant_prediction",
]
