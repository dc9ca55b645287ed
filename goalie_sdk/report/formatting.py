"""Labels and number formats for both the terminal output and the HTML report."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from goalie_sdk.evaluation import Comparison, Scorecard
from goalie_sdk.evaluation.results.bootstrap import Interval
from goalie_sdk.evaluation.results.comparison import Difference
from goalie_sdk.metrics import LOWER_IS_BETTER

_UNDEFINED = "n/a"
_MAX_UNSEEN_NAMES = 5


class MetricLabel(NamedTuple):
    """A metric's attribute name in `Scores`, its display name and its description."""

    key: str
    name: str
    description: str

    @property
    def lower_is_better(self) -> bool:
        return self.key in LOWER_IS_BETTER


def build_metric_labels(card: Scorecard) -> list[MetricLabel]:
    """Label the seven metrics, with the scorecard's `penalty` and `early`."""
    last_predictions = "prediction is" if card.early == 0 else f"{card.early + 1} predictions are"
    return [
        MetricLabel(
            "accuracy_rate", "Accuracy rate", "Actions whose goal was predicted correctly."
        ),
        MetricLabel(
            "convergence_rate", "Convergence rate", "Sequences whose last prediction is correct."
        ),
        MetricLabel(
            "convergence_point",
            "Convergence point",
            "The position in those sequences from which every prediction is correct.",
        ),
        MetricLabel(
            "standardized_convergence_point",
            "Standardized convergence point",
            "The same over all sequences; one that never converges counts as "
            f"{format_count(card.penalty, 'action')} past its end.",
        ),
        MetricLabel(
            "n_early_convergence_rate",
            f"{card.early}-early convergence rate",
            f"Sequences whose last {last_predictions} correct.",
        ),
        MetricLabel("ranked_first", "Ranked first", "Accuracy, with sequences weighted equally."),
        MetricLabel(
            "convergence", "Convergence", "The fraction of a sequence from its convergence point."
        ),
    ]


def build_intent_rows(card: Scorecard) -> list[tuple[str, str, str]]:
    """Return (name, value, description) per intent metric, or nothing if there are no intents."""
    if (intents := card.intents) is None:
        return []

    def describe_interval(name: str) -> str:
        interval = intents.intervals[name]
        return f" 95% interval: {format_interval(interval)}." if interval else ""

    return [
        (
            "Precision when committed",
            format_percent(intents.precision),
            f"How often the active intent was correct.{describe_interval('precision')}",
        ),
        (
            "Coverage",
            format_percent(intents.coverage),
            f"The actions after which an intent was active.{describe_interval('coverage')}",
        ),
        (
            "Goals called in time",
            format_percent(intents.called_in_time),
            f"The correct intent had been active for {format_count(card.lead, 'action')} when the "
            f"goal was achieved.{describe_interval('called_in_time')} Among sequences of five "
            f"actions or more: {format_percent(intents.called_in_time_long)}.",
        ),
        (
            "Lead in actions",
            format_decimal(intents.lead_actions),
            "How long an intent that was correct at the end had been active, on average.",
        ),
        (
            "Switches per 100 actions",
            f"{format_decimal(intents.switches_per_100)} "
            f"(raw {format_decimal(intents.top1_switches_per_100)})",
            "Intent changes within a sequence; in parentheses, changes of the top prediction.",
        ),
    ]


def get_scorecards(result: Scorecard | Comparison) -> tuple[Mapping[str, Scorecard], str]:
    """Return the scorecards by name, and the name of the primary one, which is displayed first."""
    if isinstance(result, Comparison):
        return result.recognizers, result.recommended
    return {"Predictions": result}, "Predictions"


def format_data_size(card: Scorecard) -> str:
    """Format the counts of scored actions, sequences, players and goals."""
    return (
        f"{format_count(card.actions, 'action')} in {format_count(card.sequences, 'sequence')}, "
        f"from {format_count(card.players, 'player')} and {format_count(len(card.goals), 'goal')}"
    )


def format_notes(result: Scorecard | Comparison) -> list[str]:
    """Return lines about excluded rows, missing predictions, mixed models and unseen names."""
    cards, primary_name = get_scorecards(result)
    exclusions = cards[primary_name].left_out.format_counts()
    notes = [f"Not scored: {exclusions}."] if exclusions else []
    for name, card in cards.items():
        prefix = f"{name}: " if isinstance(result, Comparison) else ""
        notes += [prefix + note for note in _format_scorecard_notes(card)]
    return notes


def _format_scorecard_notes(card: Scorecard) -> Iterator[str]:
    if missing_count := card.missing_predictions:
        yield f"{format_count(missing_count, 'action')} had no prediction, which counts as wrong."
    if len(card.models) > 1:
        yield f"The predictions come from {len(card.models)} models."
    yield from format_unseen(card.unseen)


def format_unseen(unseen: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
    """Yield a line for each column that has names outside the model's vocabulary."""
    for column, counts in unseen.items():
        names = [f"{name} ({count:,})" for name, count in counts.items()]
        yield f"Unknown to the model, in `{column}`: {format_list(names, _MAX_UNSEEN_NAMES)}."


def format_list(names: Collection[str], limit: int = 20) -> str:
    """Join the first `limit` names, followed by the number omitted.

    >>> format_list(["a", "b", "c", "d"], 2)
    'a, b and 2 more'
    """
    text, omitted_count = ", ".join(islice(names, limit)), len(names) - limit
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def format_count(count: float, noun: str) -> str:
    """Format `count` with `noun`, pluralized unless the count is 1.

    >>> [format_count(count, "action") for count in (1, 12000, 0.5)]
    ['1 action', '12,000 actions', '0.5 actions']
    """
    return f"{count:,.15g} {noun}{'' if count == 1 else 's'}"


def format_decimal(value: float | None, scale: float = 1, sign: str = "") -> str:
    """Format `scale * value` to one decimal place. `sign` is a format spec's sign option."""
    return _UNDEFINED if value is None else f"{scale * value:{sign}z.1f}"


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as a percentage."""
    return _UNDEFINED if fraction is None else f"{format_decimal(fraction, 100)}%"


def format_interval(interval: Interval | None, sign: str = "") -> str:
    """Format an interval of fractions in percentage points; None gives an empty string."""
    return " to ".join(format_decimal(bound, 100, sign) for bound in interval or ())


def format_difference(difference: Difference) -> str:
    """Format a paired difference in percentage points, with its sign."""
    return format_decimal(difference.value, 100, "+")
