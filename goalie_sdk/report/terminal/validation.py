"""The part of the training summary that describes the held-out scores."""

from collections.abc import Iterator

from goalie_sdk import metrics
from goalie_sdk.recognizers.model_file import ModelInfo
from goalie_sdk.report.formatting import (
    format_count,
    format_decimal,
    format_interval,
    format_percent,
)

_COVERAGE_PREFIX = "intent_coverage_at_"
_LOW_COVERAGE = 0.05


def format_validation_summary(info: ModelInfo) -> list[str]:
    """Return indented lines, each with a label and the text for it."""
    scores = info.training.held_out
    sections = {
        "Validation": [
            f"accuracy {format_percent(scores['accuracy_rate'])} "
            f"on {format_count(scores['actions'] or 0, 'action')}"
        ],
        "Intents": _iter_intent_lines(info),
        "Likely goals": [
            f"hold the true goal for {format_percent(scores['likely_goals_coverage'])} of actions; "
            f"mean size {format_decimal(scores['likely_goals_mean_size'])}"
        ],
        "Quit risk": _iter_quit_lines(info),
    }
    return [
        f"  {'' if index else label:<14}{line}"
        for label, lines in sections.items()
        for index, line in enumerate(lines)
    ]


def _iter_intent_lines(info: ModelInfo) -> Iterator[str]:
    scores, target = info.training.held_out, info.settings.get("precision")
    coverage = scores["intent_coverage"] or 0
    if coverage:
        low, high = scores["intent_precision_low"], scores["intent_precision_high"]
        interval = "too few players for an interval"
        if low is not None and high is not None:
            interval = f"95% interval {format_interval((low, high))}"
        yield (
            f"precision {format_percent(scores['intent_precision'])} ({interval}), "
            f"coverage {format_percent(coverage)} of actions"
        )
        lead = format_count(info.settings.get("lead", metrics.DEFAULT_LEAD), "action")
        yield f"{format_percent(scores['called_in_time'])} of goals called {lead} ahead"
    if target is None:
        return
    if info.policy.enter == 1:
        yield f"none until a goal is certain: no policy reliably reached {target:.0%} precision"
    coverages = {
        key.removeprefix(_COVERAGE_PREFIX): value or 0
        for key, value in scores.items()
        if key.startswith(_COVERAGE_PREFIX)
    }
    yield "coverage by --precision:"
    yield "  " + ", ".join(f"{format_percent(value)} at {key}" for key, value in coverages.items())
    if coverage < _LOW_COVERAGE:
        alternative = ", or lower --precision" if max(coverages.values()) > coverage else ""
        yield f"This model will rarely commit. Record more sessions{alternative}."


def _iter_quit_lines(info: ModelInfo) -> Iterator[str]:
    scores = info.training.held_out
    if "quit_risk_auc" not in scores:
        if info.recognizer in ("auto", "stream"):
            yield "none, so no struggle: too few examples of quitting before another goal"
        else:
            yield "none, so no struggle: only `auto` and `stream` learn it"
        return
    auc = scores["quit_risk_auc"]
    yield "not validated: no held-out example" if auc is None else f"AUC {auc:.3f}"
    if "struggle_precision" in scores:
        precision, recall = scores["struggle_precision"], scores["struggle_recall"]
        yield f"struggle: precision {format_percent(precision)}, recall {format_percent(recall)}"
    else:
        yield "no struggle messages: too few held-out examples, or the risk is not reliable"
