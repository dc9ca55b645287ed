"""The `goalie` command. Each subcommand imports its dependencies when it runs."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from goalie_sdk.cli.compare import compare
from goalie_sdk.cli.demo import demo
from goalie_sdk.cli.erase import erase
from goalie_sdk.cli.explain import explain
from goalie_sdk.cli.export import export
from goalie_sdk.cli.inspect import inspect
from goalie_sdk.cli.outcomes import outcomes
from goalie_sdk.cli.planning import planning
from goalie_sdk.cli.replay import replay
from goalie_sdk.cli.score import score
from goalie_sdk.cli.serve import serve
from goalie_sdk.cli.token import token
from goalie_sdk.cli.train import train
from goalie_sdk.errors import GoalieError

app = typer.Typer(
    help="Tell a game which goal each player is pursuing, early enough to adapt.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_COMMANDS = (
    demo, serve, inspect, train, compare, score, outcomes, explain, replay, export, erase, token,
)  # fmt: skip
for _command in _COMMANDS:
    app.command()(_command)
app.add_typer(planning, name="planning")


def _print_version(is_requested: bool) -> None:
    if not is_requested:
        return
    from importlib import metadata

    try:
        version = metadata.version("goalie-sdk")
    except metadata.PackageNotFoundError:
        version = "(version unknown: running from a checkout that is not installed)"
    typer.echo(f"goalie {version}")
    raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version and exit.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


def _retain_freed_memory() -> None:
    """Let the allocators reuse the memory of one batch for the next, without new page faults."""
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000")  # polars' default is 500
    # Freeing a block raises glibc's mmap and trim thresholds to its size; see mallopt(3).
    bytes(30 << 20)


def _skip_final_collections() -> None:
    """Save 0.1 s at exit, unless torch is loaded: its triton prints each uncollected object."""
    if "torch" not in sys.modules:
        gc.freeze()


def main() -> None:
    """Run the command line. An input, system or memory error exits with 1 and no traceback."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin while numpy loads
    _retain_freed_memory()
    atexit.register(_skip_final_collections)
    # Redirected output on Windows uses a code page that cannot encode every name. Escape such
    # characters, as Python already does on standard error.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Typer builds the options of every registered command at start-up, so keep only the one used.
    commands = {info.callback.__name__: info for info in app.registered_commands if info.callback}
    if len(sys.argv) > 1 and sys.argv[1] in commands:
        app.registered_commands, app.registered_groups = [commands[sys.argv[1]]], []
    try:
        app()
    except GoalieError as error:
        sys.exit(f"error: {error.format_for_cli()}")
    except OSError as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: Out of memory. Read fewer files or properties, or lower --jobs.")
