"""`goalie demo`."""

import os
import shlex
import subprocess
from pathlib import Path, PurePath, PureWindowsPath
from typing import Annotated

import typer


def demo(
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", help="Output directory for the recording, model and report."),
    ] = Path("goalie-demo"),
) -> None:
    """Score a model and measure the effect of its hints, with simulated players on an island."""
    from goalie_sdk.demo import MODEL, output, playtest
    from goalie_sdk.demo.summary import print_summary

    for name in [name for name in os.environ if name.startswith("GOALIE_")]:
        del os.environ[name]  # these configure the user's server, not the demo's
    typer.echo(
        "Simulated players explore an island. A model predicts which of 7 quests\n"
        "each is on, and who is about to quit. This takes a few seconds...\n"
    )
    print_summary(playtest.run_demo(out))
    recordings, model = (
        quote_path(out / name) for name in (output.RECORDINGS_DIRECTORY, MODEL.name)
    )
    typer.echo(
        f"""
Open {out / output.REPORT_FILENAME} and {out / output.EXPERIMENT_REPORT_FILENAME}. Then try:

  goalie score {recordings} --by difficulty
      Print every metric, also for each difficulty setting.
  goalie serve --model {model}
      Serve the model, with a live monitor page.
  goalie train {recordings} --out my-island.onnx
      Train a model yourself. This needs the extra `train`.
  goalie serve
      Record your own game, with no model yet."""
    )


def quote_path(path: PurePath) -> str:
    """Format `path` as a shell argument. cmd.exe does not recognize single quotes."""
    text = path.as_posix()
    return (
        subprocess.list2cmdline([text]) if isinstance(path, PureWindowsPath) else shlex.quote(text)
    )
