"""`goalie compare`."""

from typing import TYPE_CHECKING, Annotated

import typer

from goalie_sdk.cli.options import (
    AsJson,
    Categorical,
    Discoveries,
    Early,
    Epochs,
    Hidden,
    Jobs,
    Lead,
    Note,
    Numeric,
    Penalty,
    Report,
    Scheduler,
    Seed,
    Title,
    split_names,
)
from goalie_sdk.cli.output import format_file_names, open_result_writer
from goalie_sdk.cli.progress import show_progress
from goalie_sdk.cli.sources import with_source

if TYPE_CHECKING:
    from goalie_sdk.corpus import Source

_FULL_GRID_NOTICE = (
    "Training every recognizer at every size of the paper's grid. For a shorter run, add "
    "--no-grid, --folds 5 or --recognizers stream,auto."
)


@with_source
def compare(
    source: Source,
    recognizers: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Any of majority, mln, ffnn, lstm, stream and auto. By default, all.",
        ),
    ] = None,
    folds: Annotated[
        int, typer.Option(metavar="K", help="Cross-validation folds, split by player.")
    ] = 10,
    grid: Annotated[
        bool, typer.Option(help="Grid-search the sizes of ffnn and lstm. Triples the run time.")
    ] = True,
    learning_curve: Annotated[
        bool, typer.Option("--learning-curve", help="Estimate whether more playtests would help.")
    ] = False,
    numeric: Numeric = None,
    categorical: Categorical = None,
    hidden: Hidden = None,
    epochs: Epochs = None,
    discovery: Discoveries = None,
    seed: Seed = 0,
    penalty: Penalty = 1,
    early: Early = 1,
    lead: Lead = 3,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
    report: Report = None,
    title: Title = None,
    note: Note = None,
) -> None:
    """Cross-validate recognizers by player, and recommend one."""
    default_title = f"Recognizers compared on {format_file_names(source.inputs)}"
    with open_result_writer(as_json, report, title or default_title, note) as write_result:
        from goalie_sdk.training import comparing

        if recognizers is None and grid:
            typer.echo(_FULL_GRID_NOTICE, err=True)
        with show_progress("Cross-validating") as progress:
            result = comparing.compare(
                source,
                recognizers=split_names(recognizers),
                numeric=split_names(numeric),
                categorical=split_names(categorical),
                folds=folds,
                grid=grid,
                learning_curve=learning_curve,
                seed=seed,
                penalty=penalty,
                early=early,
                lead=lead,
                jobs=jobs,
                scheduler=scheduler,
                progress=progress,
                hidden=hidden,
                epochs=epochs,
                discoveries=discovery,
            )
        write_result(result)
