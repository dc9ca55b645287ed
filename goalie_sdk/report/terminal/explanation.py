"""Terminal output of an `Explanation`."""

from rich.console import Console, RenderableType

from goalie_sdk.evaluation.inference.ablation import Explanation
from goalie_sdk.report.formatting import format_count, format_decimal, format_percent
from goalie_sdk.report.terminal.tables import EscapedText, build_table, print_blocks

_MAX_ROWS = 8


def print_explanation(result: Explanation) -> None:
    """Print the actions and props with the largest effects, for or against the goal."""
    if result.goal is None:
        Console().print(f"At seq {result.seq}, no candidate is a goal that the model can predict.")
        return
    heading = f"At seq {result.seq}: {result.goal}, {format_percent(result.confidence)}."
    actions = {(item.action, str(item.seq)): item.effect for item in result.contributions}
    props = {(item.prop, str(item.value)): item.effect for item in result.props}
    blocks = [EscapedText(heading, "bold"), _build_effect_table(("Action", "Seq"), actions)]
    if props:
        blocks.append(_build_effect_table(("Prop", "Last value"), props))
    legend = (
        "Effect: the percentage points that the goal loses without that action or prop, in the "
        f"last {format_count(len(actions), 'action')}."
    )
    print_blocks([*blocks, EscapedText(legend, "dim")], Console())


def _build_effect_table(
    headers: tuple[str, str], effects: dict[tuple[str, str], float]
) -> RenderableType:
    largest = sorted(effects, key=lambda key: -abs(effects[key]))[:_MAX_ROWS]
    rows = [(*key, format_decimal(effects[key], 100, "+")) for key in effects if key in largest]
    return build_table([*headers, "Effect"], rows)
