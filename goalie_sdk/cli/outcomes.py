"""`goalie outcomes`."""

from typing import TYPE_CHECKING, Annotated

import typer

from goalie_sdk.cli.options import AsJson, Note, Report, Title
from goalie_sdk.cli.output import open_result_writer
from goalie_sdk.cli.progress import show_progress
from goalie_sdk.cli.sources import with_source
from goalie_sdk.errors import GoalieError

if TYPE_CHECKING:
    from goalie_sdk.corpus import Source


@with_source
def outcomes(
    source: Source,
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="The experiment, if the source has several.")
    ] = None,
    holdout: Annotated[
        float | None,
        typer.Option(
            metavar="FRACTION",
            help="The planned fraction of players in control; by default as recorded, or 0.5.",
        ),
    ] = None,
    as_json: AsJson = False,
    report: Report = None,
    title: Title = None,
    note: Note = None,
) -> None:
    """Measure the effect on players: the treatment arm against the control arm."""
    from goalie_sdk.evaluation.experiment import outcomes
    from goalie_sdk.report.terminal.outcomes import print_outcomes

    if (title or note) and not report:
        raise GoalieError("--title and --note apply only to a report: add --report R.html.")
    with open_result_writer(as_json, report, title, note) as write_result:
        with show_progress("Reading") as progress:
            result = outcomes(source, experiment=experiment, holdout=holdout, progress=progress)
        write_result(result, print_result=print_outcomes)
