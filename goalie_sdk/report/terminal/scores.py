"""Terminal output of a `Scorecard` or a `Comparison`."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice

from rich.console import Console, Group, RenderableType

from goalie_sdk.evaluation import Comparison, Scorecard
from goalie_sdk.evaluation.results.comparison import Difference
from goalie_sdk.metrics import Scores
from goalie_sdk.report import formatting
from goalie_sdk.report.formatting import MetricLabel, format_count, format_interval, format_percent
from goalie_sdk.report.sections import ScoreRow, build_score_sections, build_section_columns
from goalie_sdk.report.terminal.tables import (
    EscapedText,
    build_table,
    format_warnings,
    print_blocks,
)

_MAX_GOAL_ROWS = 12
_METRIC_COLUMN_WIDTH = 32
_MIN_VALUE_WIDTH = 6
_INTERVAL_WIDTH = 14
_COLUMN_GAP = 2


def print_scores(result: Scorecard | Comparison, console: Console | None = None) -> None:
    """Print `result` to `console`, which defaults to standard output."""
    console = console or Console()
    cards, primary_name = formatting.get_scorecards(result)
    data_size = formatting.format_data_size(cards[primary_name])
    blocks: list[RenderableType] = [EscapedText(f"Scored {data_size}.", "bold")]
    if isinstance(result, Comparison):
        blocks += _render_metric_tables(result, console.width)
        for title, columns in build_section_columns(cards, cards[primary_name].lead).items():
            blocks += _render_columns(title, columns, console.width)
        blocks += _render_recommendation(result)
    else:
        blocks += _render_scorecard(result)
    for name, card in cards.items():
        if card.groups:
            title = f"Group ({name})" if isinstance(result, Comparison) else "Group"
            blocks.append(_render_groups(card, title))
    notes = [*map(EscapedText, formatting.format_notes(result)), *format_warnings(result.warnings)]
    if notes:
        blocks.append(Group(*notes))
    print_blocks(blocks, console)


def _format_metric_name(metric: MetricLabel) -> str:
    return metric.name + (" *" if metric.lower_is_better else "")


def _render_legend(card: Scorecard, *, show_majority: bool = True) -> EscapedText:
    majority = f" The majority guess is always {card.majority.goal}." if show_majority else ""
    return EscapedText(f"* Lower is better.{majority}", "dim")


def _render_scorecard(card: Scorecard) -> Iterator[RenderableType]:
    rows = (
        (
            _format_metric_name(metric),
            EscapedText(format_percent(getattr(card, metric.key)), "bold"),
            EscapedText(format_interval(card.intervals[metric.key]), "dim"),
            format_percent(getattr(card.majority, metric.key)),
        )
        for metric in formatting.build_metric_labels(card)
    )
    table = build_table(["Metric", "Score", "95% interval", "Majority guess"], rows)
    yield Group(table, _render_legend(card))
    for title, section in build_score_sections(card, card.lead).items():
        yield _render_section(title, section)
    yield _render_goal_table(card)


def _render_section(title: str, section: list[ScoreRow]) -> RenderableType:
    if not any(row.interval for row in section):
        return build_table([title, "Score"], (row[:2] for row in section))
    rows = ((name, value, EscapedText(interval, "dim")) for name, value, interval in section)
    return build_table([title, "Score", "95% interval"], rows)


def _render_columns(
    title: str, columns: Mapping[str, list[ScoreRow]], width: int
) -> Iterator[RenderableType]:
    """Yield tables of at most `width` characters. The first score with intervals shows them."""
    for names in _split_columns(columns, width, _INTERVAL_WIDTH):
        rows: list[list[str | EscapedText]] = []
        shows_interval = False
        for cells in zip(*(columns[name] for name in names), strict=True):
            rows.append([cells[0].name, *(cell.value for cell in cells)])
            if not shows_interval and any(cell.interval for cell in cells):
                texts = ["  95% interval", *(cell.interval for cell in cells)]
                rows.append([EscapedText(text, "dim") for text in texts])
                shows_interval = True
        yield build_table([title, *names], rows)


def _render_groups(card: Scorecard, title: str) -> RenderableType:
    headers = [title, "Players", "Actions", "Accuracy", "95% interval", "Std. point *"]
    rows = [
        [
            name,
            f"{group.players:,}",
            f"{group.actions:,}",
            format_percent(group.accuracy_rate),
            format_interval(group.intervals["accuracy_rate"]),
            format_percent(group.standardized_convergence_point),
        ]
        for name, group in card.groups.items()
    ]
    if not card.intents:
        return build_table(headers, rows)
    intent_headers = [title, "Intent precision", "95% interval", "Coverage", "Called in time"]
    intent_rows = (
        [
            name,
            format_percent(intents.precision),
            format_interval(intents.intervals["precision"]),
            format_percent(intents.coverage),
            format_percent(intents.called_in_time),
        ]
        for name, group in card.groups.items()
        if (intents := group.intents)
    )
    return Group(build_table(headers, rows), "", build_table(intent_headers, intent_rows))


def _render_goal_table(card: Scorecard) -> RenderableType:
    rows = (
        (
            goal,
            f"{scores.sequences:,}",
            format_percent(scores.accuracy_rate),
            format_percent(scores.convergence_rate),
            format_percent(scores.standardized_convergence_point),
        )
        for goal, scores in islice(card.goals.items(), _MAX_GOAL_ROWS)
    )
    table = build_table(["Goal", "Sequences", "Accuracy", "Converged", "Std. point *"], rows)
    if (omitted_count := len(card.goals) - _MAX_GOAL_ROWS) <= 0:
        return table
    footer = f"The report and the JSON list {format_count(omitted_count, 'more goal')}."
    return Group(table, EscapedText(footer, "dim"))


def _render_metric_tables(comparison: Comparison, width: int) -> Iterator[RenderableType]:
    winner = comparison.recognizers[comparison.recommended]
    scores: dict[str, Scores] = dict(comparison.recognizers)
    if show_majority := "majority" not in scores:
        scores.setdefault("Majority", winner.majority)

    def render_cell(name: str, metric_key: str) -> EscapedText:
        style = "bold" if name in comparison.best[metric_key] else ""
        return EscapedText(format_percent(getattr(scores[name], metric_key)), style)

    tables = []
    for names in _split_columns(scores, width, _MIN_VALUE_WIDTH):
        rows = (
            [EscapedText(_format_metric_name(metric)), *(render_cell(n, metric.key) for n in names)]
            for metric in formatting.build_metric_labels(winner)
        )
        tables.append(build_table(["Metric", *names], rows))
    yield from tables[:-1]
    yield Group(tables[-1], _render_legend(winner, show_majority=show_majority))


def _split_columns(names: Iterable[str], width: int, min_width: int) -> list[list[str]]:
    """Group the columns `names` into tables that are at most `width` characters wide."""
    groups: list[list[str]] = [[]]
    used_width = _METRIC_COLUMN_WIDTH
    for name in names:
        column_width = max(len(name), min_width) + _COLUMN_GAP
        if groups[-1] and used_width + column_width > width:
            groups.append([])
            used_width = _METRIC_COLUMN_WIDTH
        groups[-1].append(name)
        used_width += column_width
    return groups


def _render_recommendation(comparison: Comparison) -> Iterator[RenderableType]:
    title = f"{comparison.recommended} minus"
    if comparison.differences:
        headers = {"accuracy_rate": "Accuracy", "standardized_convergence_point": "Std. point *"}
        yield _render_differences(title, comparison.differences, headers)
    if comparison.intent_differences:
        headers = {"precision": "Intent precision", "coverage": "Coverage"}
        yield _render_differences(title, comparison.intent_differences, headers)
    lines = [comparison.verdict, comparison.disagreement, comparison.learning_verdict]
    yield Group(
        EscapedText(f"Recommended: {comparison.recommended}", "bold"),
        *(EscapedText(line) for line in lines if line),
        EscapedText(comparison.rule, "dim"),
    )


def _render_differences(
    title: str, differences: Mapping[str, Mapping[str, Difference]], headers: Mapping[str, str]
) -> RenderableType:
    """`differences` is by recognizer and metric. `headers` names the metrics to show."""
    rows = (
        [
            EscapedText(name),
            *chain.from_iterable(_render_difference(values[key]) for key in headers),
        ]
        for name, values in differences.items()
    )
    pairs = ((header, "95% interval") for header in headers.values())
    return build_table([title, *chain.from_iterable(pairs)], rows)


def _render_difference(difference: Difference) -> tuple[EscapedText, EscapedText]:
    return (
        EscapedText(formatting.format_difference(difference), "bold" if difference.clear else ""),
        EscapedText(format_interval(difference.interval, "+"), "dim"),
    )
