"""`goalie train`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from goalie_sdk.cli.options import (
    Categorical,
    Discoveries,
    Epochs,
    Hidden,
    ModelOut,
    Numeric,
    split_names,
)
from goalie_sdk.cli.progress import show_progress
from goalie_sdk.cli.sources import with_source

if TYPE_CHECKING:
    from goalie_sdk.corpus import Source
    from goalie_sdk.recognizers.model_file import ModelInfo


@with_source
def train(
    source: Source,
    out: ModelOut,
    recognizer: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="auto, stream, lstm, ffnn, mln or majority.", show_default="auto"
        ),
    ] = None,
    like: Annotated[
        Path | None,
        typer.Option(metavar="OLD.onnx", help="Inherit this model's mapping and options."),
    ] = None,
    numeric: Numeric = None,
    categorical: Categorical = None,
    hidden: Hidden = None,
    epochs: Epochs = None,
    discovery: Discoveries = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="The random seed.", show_default="0")
    ] = None,
    precision: Annotated[
        float | None,
        typer.Option(
            metavar="FRACTION",
            help="The target precision of committed intents.",
            show_default="0.9",
        ),
    ] = None,
    lead: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Tune intents to precede their goal by N actions.", show_default="3"
        ),
    ] = None,
) -> None:
    """Train a model on recordings or logs."""
    from msgspec import UNSET

    from goalie_sdk import training

    with show_progress(f"Training {out.name}") as progress:
        info = training.train(
            source,
            out,
            recognizer=recognizer,
            like=like,
            numeric=split_names(numeric),
            categorical=split_names(categorical),
            hidden=hidden,
            epochs=epochs,
            discoveries=discovery,
            seed=seed,
            precision=UNSET if precision is None else precision,
            lead=lead,
            progress=progress,
        )
    typer.echo("\n".join(_format_summary(info, out)))


def _format_summary(info: ModelInfo, out: Path) -> list[str]:
    from goalie_sdk.report.terminal.validation import format_validation_summary

    training, vocabulary = info.training, info.vocabulary
    return [
        f"Wrote {out}: `{info.recognizer}`, {len(vocabulary.goals)} goals, "
        f"{out.stat().st_size / 1e6:.1f} MB.",
        f"  Trained on    {training.actions:,} actions, {training.sequences:,} sequences, "
        f"{training.players:,} player{'s' * (training.players != 1)}",
        *_format_inputs(info),
        *format_validation_summary(info),
        "Validation data also guided training. For unbiased scores, run `goalie compare`.",
    ]


def _format_inputs(info: ModelInfo) -> Iterator[str]:
    vocabulary, settings = info.vocabulary, info.settings
    binned_props = settings["binned"]
    categorical_props = [prop for prop in vocabulary.props if prop not in binned_props]
    yield f"  Categorical   {_format_names(['action', *categorical_props])}"
    if vocabulary.numeric:
        yield f"  Numeric       {_format_names(vocabulary.numeric)}"
    if binned_props:
        yield f"  Numeric       {_format_names(binned_props)}, in quantile bins"
    for prop, reason in settings["left_out"].items():
        yield f"  Excluded      {prop!r}: {reason}"
    if rare_counts := settings["rare_counts"]:
        counts = (
            f"{count:,} {kind if count > 1 else kind.removesuffix('s')}"
            for kind, count in rare_counts.items()
        )
        yield f"  Too rare      {', '.join(counts)}: kept out of the file, for players' privacy"


def _format_names(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))
