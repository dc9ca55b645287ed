"""Output of a command's result: tables or one JSON document, and an optional HTML report."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from goalie_sdk.errors import GoalieError
from goalie_sdk.files import write_atomically

if TYPE_CHECKING:
    from goalie_sdk.evaluation import Comparison, Scorecard

_MAX_TITLE_FILES = 3


def print_json(document: object) -> None:
    """Print `document` as ASCII-only JSON, which is lossless in every output encoding."""
    typer.echo(json.dumps(document, indent=2, ensure_ascii=True))


@contextmanager
def open_result_writer(
    as_json: bool, report_path: Path | None, title: str | None, note: str | None = None
) -> Iterator[Callable[..., None]]:
    """Yield a function that prints a result and writes its report to `report_path`.

    Enter the context before computing the result, so that an unwritable `report_path` fails
    early. For a result that is not a `Scorecard` or `Comparison`, also pass the function the
    `card` for the report and a `print_result` function.
    """
    if report_path and report_path.suffix.lower() not in (".html", ".htm"):
        raise GoalieError(f"--report writes HTML, so {report_path} should end in .html.")

    def write_result(
        result: Any,
        card: Scorecard | Comparison | None = None,
        print_result: Callable[[Any], None] | None = None,
    ) -> None:
        if as_json:
            print_json(result.to_dict())
        else:
            from goalie_sdk.report.terminal.scores import print_scores

            (print_result or print_scores)(result)
        if temporary_path:
            from goalie_sdk.report.html import write_report

            write_report(card or result, temporary_path, title=title, note=note)

    with write_atomically(report_path) if report_path else nullcontext() as temporary_path:
        yield write_result
    if report_path:
        typer.echo(f"Wrote {report_path}.", err=True)


def format_file_names(paths: Sequence[str | Path]) -> str:
    """Join the base names of `paths` for a report's title, which must not disclose directories."""
    names = ", ".join(Path(path).resolve().name for path in paths[:_MAX_TITLE_FILES])
    return f"{names} and more" if len(paths) > _MAX_TITLE_FILES else names
