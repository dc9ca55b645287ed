"""`goalie explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from goalie_sdk.cli.options import AsJson
from goalie_sdk.cli.output import print_json
from goalie_sdk.cli.sources import with_source

if TYPE_CHECKING:
    from goalie_sdk.corpus import Source


@with_source
def explain(
    source: Source,
    model: Annotated[Path, typer.Option(metavar="M.onnx", help="The model that predicts.")],
    session: Annotated[str, typer.Option(metavar="ID", help="The session of the action.")],
    seq: Annotated[int, typer.Option(metavar="N", help="Its event number there, from 0.")],
    window: Annotated[
        int, typer.Option(metavar="N", help="The number of recent actions to examine.")
    ] = 50,
    as_json: AsJson = False,
) -> None:
    """Show which recent actions and props made one prediction."""
    from goalie_sdk.evaluation.explanation import explain
    from goalie_sdk.report.terminal.explanation import print_explanation

    result = explain(source, model, session, seq, window=window)
    if as_json:
        print_json(result.to_dict())
    else:
        print_explanation(result)
