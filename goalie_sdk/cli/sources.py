"""The SOURCE argument and the flags for reading it, declared once for every subcommand.

@with_source
def score(source: Source, penalty: float = 1) -> None:
    for part in source.parts():
        ...
"""

from annotationlib import Format
from collections.abc import Callable, Iterator
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from goalie_sdk.cli.options import split_names
from goalie_sdk.errors import GoalieError

if TYPE_CHECKING:
    from goalie_sdk.corpus import Source

OptionalText = str | None
Pairs = list[str] | None


def _source_option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="Reading the source")


def _build_source(
    source: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Recording directories, logs or globs.")
    ],
    properties: Annotated[
        OptionalText, _source_option("A,B", "The props to read in addition to the action.")
    ] = None,
    mapping: Annotated[
        Path | None, _source_option("FILE", "A TOML file that maps the columns.")
    ] = None,
    preset: Annotated[
        OptionalText,
        _source_option("NAME", "A built-in mapping, such as ga4. `inspect` names one that fits."),
    ] = None,
    column: Annotated[
        Pairs, _source_option("NAME=COLUMN", "The column for session, action, goal, time, etc.")
    ] = None,
    prop: Annotated[Pairs, _source_option("NAME=COLUMN", "The column for a prop.")] = None,
    goal_when: Annotated[
        Pairs, _source_option("COLUMN=VALUE", "The rows that achieve a goal.")
    ] = None,
    abandoned_when: Annotated[
        Pairs, _source_option("COLUMN=VALUE", "The rows that abandon a goal.")
    ] = None,
    finished_when: Annotated[
        Pairs, _source_option("COLUMN=VALUE", "The rows that show that the game was completed.")
    ] = None,
    skip_when: Annotated[Pairs, _source_option("COLUMN=VALUE", "The rows to skip.")] = None,
    unnest: Annotated[
        OptionalText, _source_option("COLUMN", "The list of events in each row.")
    ] = None,
    ignore: Annotated[
        list[str] | None, _source_option("A,B", "Actions that a model never reads.")
    ] = None,
    bins: Annotated[Pairs, _source_option("PROP=1,5", "Bin a numeric prop at these edges.")] = None,
    rename: Annotated[
        Pairs, _source_option("WHAT:OLD=NEW", "Rename an action, a goal, an arm or a prop's value.")
    ] = None,
    order: Annotated[
        OptionalText,
        _source_option("time|file|reverse", "The order of a session's rows, if it is ambiguous."),
    ] = None,
    duplicates: Annotated[
        OptionalText,
        _source_option("drop|keep", "What to do with repeated rows, if it is ambiguous."),
    ] = None,
    time_unit: Annotated[
        OptionalText, _source_option("UNIT", "The unit of numeric times: days, s, ms, us or ns.")
    ] = None,
    time_format: Annotated[
        OptionalText, _source_option("PATTERN", "The format of non-ISO 8601 dates.")
    ] = None,
    decimal: Annotated[
        OptionalText, _source_option("MARK", "The decimal separator, if it is ambiguous.")
    ] = None,
    blank: Annotated[
        list[str] | None, _source_option("A,B", "Values to read as empty cells.")
    ] = None,
    encoding: Annotated[
        str, _source_option("NAME", "The text encoding, such as cp1252 or utf-16.")
    ] = "utf-8",
    keep_apart: Annotated[
        bool,
        _source_option(
            "", "Treat equal session ids in different files as distinct.", "--keep-apart"
        ),
    ] = False,
    keep_outliers: Annotated[
        bool,
        _source_option(
            "", "Keep a player whose labels would dominate the others'.", "--keep-outliers"
        ),
    ] = False,
) -> Source:
    from goalie_sdk.corpus import Source
    from goalie_sdk.corpus.logs.mapping import read_mapping

    flags: dict[str, Any] = {
        "props": dict(_parse_pairs("--prop", prop)),
        "goal_when": _parse_condition("--goal-when", goal_when),
        "abandoned_when": _parse_condition("--abandoned-when", abandoned_when),
        "finished_when": _parse_condition("--finished-when", finished_when),
        "skip_when": _parse_condition("--skip-when", skip_when),
        "unnest": unnest,
        "ignore": split_names(",".join(ignore or ())),
        "bins": {name: _parse_edges(edges) for name, edges in _parse_pairs("--bins", bins)},
        "renames": {},
        "order": order,
        "duplicates": duplicates,
        "time_unit": time_unit,
        "time_format": time_format,
        "decimal": decimal,
        "blank": split_names(",".join(blank or ())),
    }
    for name, new in _parse_pairs("--rename", rename):
        target, colon, old = name.partition(":")
        if not colon:
            raise GoalieError(f"--rename takes WHAT:OLD=NEW, such as action:{name}={new}.")
        flags["renames"].setdefault(target, {})[old] = new
    flags = {key: value for key, value in flags.items() if value} | dict(
        _parse_pairs("--column", column)
    )
    return Source.of(
        source,
        properties=split_names(properties),
        mapping=read_mapping({"preset": preset}, mapping, flags),
        encoding=encoding,
        keep_apart=keep_apart,
        keep_outliers=keep_outliers,
    )


def with_source(command: Callable[..., None]) -> Callable[..., None]:
    """Add SOURCE and its flags to `command`, which receives them as its first argument."""
    # FORWARDREF, because `Source` is imported only for type checking, to keep start-up fast.
    command_signature = signature(command, annotation_format=Format.FORWARDREF)
    _, *command_parameters = command_signature.parameters.values()
    source_parameters = signature(_build_source, annotation_format=Format.FORWARDREF).parameters

    @wraps(command)
    def run(**arguments: Any) -> None:
        source_arguments = {name: arguments.pop(name) for name in source_parameters}
        command(_build_source(**source_arguments), **arguments)

    parameters = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for parameter in (*command_parameters, *source_parameters.values())
    ]
    run.__signature__ = command_signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parse_pairs(flag: str, pairs: Pairs) -> Iterator[tuple[str, str]]:
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise GoalieError(f"{flag} takes NAME=VALUE, got {pair!r}.")
        yield name.strip(), value.strip()


def _parse_condition(flag: str, pairs: Pairs) -> dict[str, list[str]]:
    condition: dict[str, list[str]] = {}
    for column, value in _parse_pairs(flag, pairs):
        condition.setdefault(column, []).append(value)
    return condition


def _parse_edges(text: str) -> list[float]:
    try:
        return [float(edge) for edge in text.split(",")]
    except ValueError as error:
        raise GoalieError(f"--bins takes numbers, such as hp=10,50, got {text!r}.") from error
