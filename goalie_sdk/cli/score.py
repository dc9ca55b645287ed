"""`goalie score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from goalie_sdk.cli.options import (
    AsJson,
    Device,
    Early,
    Jobs,
    Lead,
    Note,
    Penalty,
    Report,
    Scheduler,
    Title,
    parse_pairs,
    split_names,
)
from goalie_sdk.cli.output import format_file_names, open_result_writer
from goalie_sdk.cli.progress import load_and_report_model, show_progress
from goalie_sdk.cli.sources import with_source
from goalie_sdk.errors import GoalieError

if TYPE_CHECKING:
    from goalie_sdk.corpus import Source


@with_source
def score(
    source: Source,
    model: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="M.onnx",
            help="Score this model, not the stored predictions. Repeat to compare.",
        ),
    ] = None,
    predictions: Annotated[
        str | None, typer.Option(metavar="A,B", help="Prediction columns to compare.")
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Split the scores by model, arm, a context key or a prop."
        ),
    ] = None,
    intent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=VALUE", help="Try an intent policy, as in enter=0.9. Repeatable."
        ),
    ] = None,
    penalty: Penalty = 1,
    early: Early = 1,
    lead: Lead = 3,
    as_json: AsJson = False,
    report: Report = None,
    timeline: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SESSION", help="A session to plot and name in the report. Repeatable."
        ),
    ] = None,
    title: Title = None,
    note: Note = None,
    device: Device = "auto",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Score models, or the predictions stored in a recording or log."""
    from goalie_sdk import evaluation

    if (timeline or title or note) and not report:
        raise GoalieError(
            "--timeline, --title and --note apply only to a report: add --report R.html."
        )
    file_names = format_file_names(source.inputs)
    default_title = (
        f"{format_file_names(model)} on {file_names}" if model else f"Predictions in {file_names}"
    )
    with open_result_writer(as_json, report, title or default_title, note) as write_result:
        recognizers = [load_and_report_model(path, device, jobs, scheduler) for path in model or ()]
        with show_progress("Scoring") as progress:
            result = evaluation.score(
                source,
                recognizers,
                predictions=split_names(predictions) or (),
                penalty=penalty,
                early=early,
                lead=lead,
                by=by,
                intent=parse_pairs("--intent", intent),
                detail=report is not None,
                timelines=timeline or None,
                device=device,
                jobs=jobs,
                scheduler=scheduler,
                progress=progress,
            )
        write_result(result)
