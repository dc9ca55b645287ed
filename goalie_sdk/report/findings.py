"""Sentences for the top of the report: the weaknesses of a scorecard, and its worst goal."""

from collections.abc import Iterator

from goalie_sdk.evaluation import Scorecard
from goalie_sdk.metrics import Scores
from goalie_sdk.report.formatting import format_count, format_percent

_MAX_MISSING_FRACTION = 0.05
_MIN_INTENT_COVERAGE = 0.1
_MIN_INTENT_PRECISION = 0.5
_MIN_QUIT_RISK_AUC = 0.6


def find_weaknesses(card: Scorecard, baseline: Scores) -> dict[str, str]:
    """Return a sentence for each weakness, by the name of the score that shows it.

    Args:
        baseline: The scores of always predicting the most frequent goal.
    """
    return dict(_iter_weaknesses(card, baseline))


def _iter_weaknesses(card: Scorecard, baseline: Scores) -> Iterator[tuple[str, str]]:
    for key, name in (
        ("accuracy_rate", "Accuracy"),
        ("convergence_rate", "At the last action, accuracy"),
    ):
        value, baseline_value = getattr(card, key), getattr(baseline, key)
        if value <= baseline_value and value < 1:
            comparison = "worse than" if value < baseline_value else "no better than"
            yield key, (
                f"{name} is {comparison} guessing: {format_percent(value)}, against "
                f"{format_percent(baseline_value)} for always predicting the most frequent goal."
            )  # fmt: skip
    if (missing_fraction := card.missing_predictions / card.actions) > _MAX_MISSING_FRACTION:
        fraction = format_percent(missing_fraction)
        yield "missing", f"{fraction} of the actions have no prediction, which counts as wrong."
    if intents := card.intents:
        coverage, precision = format_percent(intents.coverage), format_percent(intents.precision)
        if intents.precision is None:
            yield "intents", "No intent was ever committed, so the game has nothing to act on."
        elif intents.coverage < _MIN_INTENT_COVERAGE:
            yield "intents", f"Intents are rare: one is active after {coverage} of the actions."
        elif intents.precision < _MIN_INTENT_PRECISION:
            yield "intents", f"Most intents are wrong: their precision is {precision}."
    auc = card.quit_risk.auc if card.quit_risk else None
    if auc is not None and auc < _MIN_QUIT_RISK_AUC:
        yield (
            "quit_risk",
            f"Quit risk hardly predicts quitting: its AUC is {auc:.2f} (chance: 0.5).",
        )


def format_worst_goal(card: Scorecard) -> str:
    """Name the goal with the lowest accuracy; an empty string if every goal is always correct."""
    goal, scores = min(
        card.goals.items(), key=lambda item: (item[1].accuracy_rate, -item[1].actions)
    )
    if scores.accuracy_rate == 1:
        return ""
    text = (
        f"The worst goal is {goal}: {format_percent(scores.accuracy_rate)} accuracy over "
        f"{format_count(scores.actions, 'action')}."
    )
    if card.detail and (prediction := card.detail.top_confusions.get(goal)):
        text += f" It is most often mistaken for {prediction}."
    if (missed_count := sum(not scores.accuracy_rate for scores in card.goals.values())) > 1:
        text += f" {missed_count:,} of the {len(card.goals):,} goals are never predicted correctly."
    return text
