"""Terminal output of an `Inspection` or a `ModelInspection`."""

from collections.abc import Iterator, Mapping
from itertools import islice

from rich.console import Console, Group, RenderableType
from rich.table import Table

from goalie_sdk.evaluation.hints import format_list_flag
from goalie_sdk.evaluation.inspection_results import GoalCounts, Inspection, ModelInspection
from goalie_sdk.events import MAX_PROPS
from goalie_sdk.report.formatting import format_count, format_decimal, format_list, format_percent
from goalie_sdk.report.terminal.tables import (
    EscapedText,
    build_table,
    format_warnings,
    print_blocks,
)

_MAX_GOAL_ROWS = 15


def print_inspection(result: Inspection | ModelInspection, console: Console | None = None) -> None:
    """Print `result` to `console`, which defaults to standard output."""
    blocks = _render_source(result) if isinstance(result, Inspection) else [_render_model(result)]
    console = console or Console()
    print_blocks(blocks, console)
    if isinstance(result, Inspection):
        _print_properties_flag(result, console)


def _print_properties_flag(result: Inspection, console: Console) -> None:
    """Advise the flag for the unused columns that do not leak the goal, unwrapped for pasting."""
    leaks = {leak.column for leak in result.giveaways}
    columns = [name for name in result.unused_columns if name not in leaks]
    if 0 < len(columns) <= MAX_PROPS - len(result.properties):
        flag = format_list_flag("properties", [*result.properties, *columns])
        advice = f"To let a model read the unused columns, numbers included, add {flag}"
        console.print()
        console.print(EscapedText(advice, "dim"), soft_wrap=True)


def _render_fields(fields: Mapping[str, str]) -> Table:
    """Build a two-column table of `fields`, omitting those with an empty value."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in fields.items():
        if value:
            table.add_row(EscapedText(name), EscapedText(value))
    return table


def _render_source(result: Inspection) -> Iterator[RenderableType]:
    players = format_count(result.players, "player")
    scored_actions = format_count(result.scored_actions, "action")
    props = [f"{name} ({format_count(n, 'value')})" for name, n in result.properties.items()]
    lifecycle = result.lifecycle
    gap_count, predicted_count = result.left_out.gaps, result.predicted_actions
    yield _render_fields(
        {
            "Files": format_list(result.files, 3),
            "Size": f"{players}, {format_count(result.sessions, 'session')}",
            "Actions": f"{result.actions:,}, with {format_count(result.action_names, 'name')}",
            "Goals": f"{len(result.goals):,}, achieved {format_count(result.achieved, 'time')}",
            "Scorable": f"{scored_actions} in {format_count(result.sequences, 'sequence')}",
            "Predictions": f"on {predicted_count:,} of those" if predicted_count else "",
            "Goal endings": _format_counts(
                {"abandoned": lifecycle.abandoned, "with several goals": lifecycle.simultaneous}
            ),
            "Sessions": _format_counts(
                {
                    "finished": lifecycle.finished,
                    "quit": lifecycle.quit,
                    "may still be running": lifecycle.running,
                    "with a context": lifecycle.with_context,
                    "with earlier goals": lifecycle.with_achieved,
                }
            ),
            "Arms": ", ".join(
                f"{arm} ({format_count(n, 'player')})" for arm, n in result.arms.items()
            ),
            "Excluded": result.left_out.format_counts() or "nothing",
            "Gaps": f"{gap_count:,}" if gap_count else "none",
            "Props": format_list(props) or "none",
            "Unused columns": format_list(result.unused_columns),
        }
    )
    if result.goals:
        yield _render_goal_table(result.goals)
    if result.unseen is not None:
        rows = (
            (column, format_percent(unseen.share), format_list(unseen.names, 3))
            for column, unseen in result.unseen.items()
        )
        yield build_table(["Unknown to the model", "Values", "Most frequent"], rows)
    if result.warnings:
        yield Group(*format_warnings(result.warnings))


def _format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def _render_goal_table(goals: Mapping[str, GoalCounts]) -> RenderableType:
    rows = (
        (
            goal,
            f"{counts.sequences:,}",
            f"{counts.players:,}",
            f"{counts.actions:,}",
            format_decimal(counts.actions / counts.sequences),
        )
        for goal, counts in islice(goals.items(), _MAX_GOAL_ROWS)
    )
    table = build_table(["Goal", "Sequences", "Players", "Actions", "Actions per goal"], rows)
    if (omitted_count := len(goals) - _MAX_GOAL_ROWS) <= 0:
        return table
    footer = f"--json lists {format_count(omitted_count, 'more goal')}."
    return Group(table, EscapedText(footer, "dim"))


def _render_model(result: ModelInspection) -> Table:
    info = result.info
    vocabulary, training, policy = info.vocabulary, info.training, info.policy
    rules = vocabulary.rules
    inputs = [
        f"{column} ({format_count(len(values), 'value')})"
        for column, values in ({"action": vocabulary.actions} | vocabulary.props).items()
    ]
    inputs += [f"{prop} (number)" for prop in vocabulary.numeric]
    bins = [
        f"{prop} at {' '.join(f'{edge:g}' for edge in edges)}" for prop, edges in rules.bins.items()
    ]
    renames = [f"{old} to {new}" for names in rules.renames.values() for old, new in names.items()]
    sizes = {"action": training.actions, "sequence": training.sequences, "player": training.players}
    accuracy = training.held_out.get("accuracy_rate")
    settings = [
        f"{key}={value}"
        for key, value in info.settings.items()
        if value and (isinstance(value, int | float | str) or key == "discoveries")
    ]
    return _render_fields(
        {
            "Model": f"{result.id}, {info.recognizer}, {result.size_bytes / 1e6:.2f} MB",
            "Goals": format_list(vocabulary.goals),
            "Inputs": format_list(inputs),
            "Ignores": format_list(rules.ignore),
            "Bins": format_list(bins),
            "Renames": format_list(renames),
            "Trained on": ", ".join(format_count(n, noun) for noun, n in sizes.items() if n),
            "Validation": "" if accuracy is None else f"accuracy {format_percent(accuracy)}",
            "Intents": f"commit at {policy.enter:.2f}, release below {policy.leave:.2f}",
            "Settings": format_list(settings),
        }
    )
