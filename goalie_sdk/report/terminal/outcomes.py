"""Terminal output of an experiment's `Outcomes`."""

from rich.console import Console, Group

from goalie_sdk.evaluation.experiment import Outcomes
from goalie_sdk.report.outcomes import build_effect_rows, format_conclusion, format_population
from goalie_sdk.report.terminal.tables import (
    EscapedText,
    build_table,
    format_warnings,
    print_blocks,
)

_HEADERS = ("Metric", "Treatment", "Control", "Difference", "95% interval", "")
_VERDICT_STYLES = {"Better": "green", "Worse": "red", "Not clear": "dim"}


def print_outcomes(result: Outcomes, console: Console | None = None) -> None:
    """Print `result` to `console`, which defaults to standard output."""
    rows = build_effect_rows(result)
    cells = [
        (
            *(row.name, row.treatment, row.control, row.difference, row.interval),
            EscapedText(row.verdict, _VERDICT_STYLES[row.verdict]),
        )
        for row in rows
    ]
    notes = [EscapedText(f"{row.name}: {row.advice}") for row in rows if row.advice]
    notes += [EscapedText(format_population(result), "dim"), *format_warnings(result.warnings)]
    blocks = EscapedText(format_conclusion(result), "bold"), build_table(_HEADERS, cells)
    print_blocks([*blocks, Group(*notes)], console or Console())
