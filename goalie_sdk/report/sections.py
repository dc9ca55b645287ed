"""Display rows for what a game adapts to: intents, likely goals, quit risk and struggle."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from goalie_sdk.evaluation.results.bootstrap import Interval
from goalie_sdk.evaluation.results.scorecard import GroupScorecard
from goalie_sdk.report.formatting import format_count, format_decimal, format_percent


class ScoreRow(NamedTuple):
    """A score's display name, its formatted value, and its formatted interval or ""."""

    name: str
    value: str
    interval: str


def build_score_sections(card: GroupScorecard, lead: int) -> dict[str, list[ScoreRow]]:
    """Return the rows of the outputs that `card` has scores for, by section title."""
    scores = {path: (value, interval) for path, value, interval in card.iter_values()}
    sections: dict[str, list[ScoreRow]] = {}
    for title, path, name, format_value in _iter_labels(lead):
        if path in scores:
            value, interval = scores[path]
            row = ScoreRow(name, format_value(value), _format_bounds(interval, format_value))
            sections.setdefault(title, []).append(row)
    return sections


def build_section_columns(
    cards: Mapping[str, GroupScorecard], lead: int
) -> dict[str, dict[str, list[ScoreRow]]]:
    """Return the rows of `build_score_sections`, by section title and scorecard name."""
    sections: dict[str, dict[str, list[ScoreRow]]] = {}
    for name, card in cards.items():
        for title, rows in build_score_sections(card, lead).items():
            sections.setdefault(title, {})[name] = rows
    return sections


type _Formatter = Callable[[float | None], str]


def _iter_labels(lead: int) -> Iterator[tuple[str, str, str, _Formatter]]:
    """Yield the section title, the path in `GroupScorecard.iter_values`, the name and format."""
    title, called = "Intents", f"Called {format_count(lead, 'action')} ahead"
    yield title, "intents.precision", "Precision when committed", format_percent
    yield title, "intents.coverage", "Coverage of actions", format_percent
    yield title, "intents.called_in_time", called, format_percent
    yield title, "intents.lead_actions", "Lead in actions", format_decimal
    yield title, "intents.switches_per_100", "Switches per 100 actions", format_decimal
    yield title, "intents.top1_switches_per_100", "The same for raw predictions", format_decimal
    title = "Likely goals"
    yield title, "likely_goals.coverage", "Lists with the true goal", format_percent
    yield title, "likely_goals.mean_size", "Goals per list", format_decimal
    title = "Quit risk"
    yield title, "quit_risk.auc", "AUC", _format_ratio
    yield title, "quit_risk.expected_calibration_error", "Calibration error", _format_ratio
    yield title, "quit_risk.base_rate", "Actions with no later goal", format_percent
    title = "Struggle"
    yield title, "struggle.precision", "Precision", format_percent
    yield title, "struggle.recall", "Recall", format_percent
    yield title, "struggle.coverage", "Coverage of actions", format_percent


def _format_ratio(value: float | None) -> str:
    return format_decimal(None) if value is None else f"{value:.3f}"


def _format_bounds(interval: Interval | None, format_value: _Formatter) -> str:
    return " to ".join(format_value(bound).removesuffix("%") for bound in interval or ())
