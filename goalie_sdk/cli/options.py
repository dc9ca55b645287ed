"""Options that several subcommands take. The options for reading a source are in `sources`."""

import csv
from pathlib import Path
from typing import Annotated

import typer

from goalie_sdk.errors import GoalieError

LOG_OUTPUT_HELP = "The log to write: .parquet, or .csv, .tsv or .jsonl, optionally .gz or .zst."

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Report = Annotated[
    Path | None, typer.Option(metavar="R.html", help="Also write an HTML report with charts.")
]
Title = Annotated[str | None, typer.Option(metavar="TEXT", help="The report's title.")]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Text under the report's title.")]

Penalty = Annotated[
    float, typer.Option(metavar="P", help="Actions added to a sequence that never converges.")
]
Early = Annotated[int, typer.Option(metavar="N", help="The N of N-early convergence.")]
Lead = Annotated[
    int,
    typer.Option(metavar="N", help="Actions before its goal by which an intent is in time."),
]

Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, gpu, cuda or webgpu.")]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", help="Worker processes; by default one per core.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]

ModelOut = Annotated[Path, typer.Option(metavar="M.onnx", help="The model file to write.")]
Numeric = Annotated[str | None, typer.Option(metavar="A,B", help="Props to read as quantities.")]
Categorical = Annotated[
    str | None, typer.Option(metavar="A,B", help="Props to read as categories, such as ids.")
]
Hidden = Annotated[int | None, typer.Option(metavar="N", help="Units per hidden layer.")]
Epochs = Annotated[int | None, typer.Option(metavar="N", help="Maximum number of epochs.")]
Discoveries = Annotated[
    list[str] | None,
    typer.Option(metavar="ACTION,PROP=VALUE", help="A discovery event, for mln. Repeatable."),
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The random seed.")]


def split_names(text: str | None) -> list[str] | None:
    """Split a flag's comma-separated value, dropping empty names. Quote a name as in CSV."""
    if text is None:
        return None
    rows = csv.reader(text.splitlines(keepends=True), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def parse_pairs(flag: str, settings: list[str] | None) -> dict[str, str]:
    """Parse the values of a repeatable `flag`, each NAME=VALUE or several joined by commas."""
    pairs = [pair.partition("=") for setting in settings or () for pair in setting.split(",")]
    if any(not value for _, _, value in pairs):
        raise GoalieError(f"{flag} takes NAME=VALUE, got {settings}.")
    return {name.strip().replace("-", "_"): value.strip() for name, _, value in pairs}
