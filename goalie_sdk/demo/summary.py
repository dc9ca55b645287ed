"""The demo's terminal output: the main figures of its two HTML pages."""

from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.table import Table

from goalie_sdk.demo.playtest import EXPERIMENT_NOTE, DemoResult
from goalie_sdk.evaluation import Scorecard
from goalie_sdk.evaluation.experiment import Outcomes
from goalie_sdk.report.formatting import format_decimal, format_percent
from goalie_sdk.report.outcomes import build_effect_rows
from goalie_sdk.report.terminal.tables import EscapedText, build_table, print_blocks


def print_summary(result: DemoResult) -> None:
    """Print `result` to standard output."""
    blocks = [*_render_playtest(result.scorecard), *_render_experiment(result.outcomes)]
    print_blocks(blocks, Console())


def _render_playtest(card: Scorecard) -> Iterator[RenderableType]:
    title = f"1. Playtest: {card.actions:,} scored actions, sent over websockets to a local server"
    yield EscapedText(title, "bold")
    table = Table.grid(padding=(0, 2))
    for name, fraction, description in _iter_score_rows(card):
        table.add_row(name, EscapedText(format_percent(fraction), "bold"), description)
    yield table


def _iter_score_rows(card: Scorecard) -> Iterator[tuple[str, float | None, str]]:
    assert card.intents and card.likely_goals and card.struggle and card.quit_risk
    majority = format_percent(card.majority.accuracy_rate)
    description = f"of predictions are correct (majority guess: {majority})"
    yield "Accuracy rate", card.accuracy_rate, description
    description = f"are correct, and they cover {format_percent(card.intents.coverage)} of actions"
    yield "Intents", card.intents.precision, description
    size = format_decimal(card.likely_goals.mean_size)
    description = f"of lists have the true quest, with {size} quests per list"
    yield "Likely goals", card.likely_goals.coverage, description
    base_rate = format_percent(card.quit_risk.base_rate)
    description = f"of flagged actions end in a quit (all actions: {base_rate})"
    yield "Struggle", card.struggle.precision, description


def _render_experiment(result: Outcomes) -> Iterator[RenderableType]:
    treated, held_out = result.arms["treatment"].players, result.arms["control"].players
    title = f"2. Experiment: {treated} players get hints when they struggle, {held_out} get none"
    yield EscapedText(title, "bold")
    rows = (
        (row.name, row.treatment, row.control, row.difference, row.interval, row.verdict)
        for row in build_effect_rows(result)
    )
    yield build_table(("Metric", "Hints", "None", "Difference", "95% interval", ""), rows)
    yield Group(*map(EscapedText, EXPERIMENT_NOTE.replace(". ", ".\n").splitlines()))
