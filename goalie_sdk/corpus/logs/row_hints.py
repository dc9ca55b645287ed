"""Advice for a log with a row that lacks a required value or has an ambiguous date."""

import json
from itertools import product

import polars as pl

from goalie_sdk.corpus.logs.conditions import list_terms
from goalie_sdk.corpus.logs.mapping import Condition, Mapping
from goalie_sdk.errors import Hint, format_flag

_LOCAL_DATE_FORMATS = [
    separator.join((*day_and_month, year))
    for day_and_month, separator, year in product((("%d", "%m"), ("%m", "%d")), "/-.", ("%y", "%Y"))
]
_LOCAL_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p")


def build_missing_value_hint(key: str, kind: str, specs: dict[str, str], mapping: Mapping) -> Hint:
    """Advise a setting that affects only the rows of `kind` without `key`, a key of `specs`."""
    if key == "goal":
        setting = "abandoned_when" if kind == "abandoned" else "goal_when"
        current = mapping.event_conditions[setting]
        narrowed = current | {specs[key]: current.get(specs[key], "*")}
        advice = "To read such rows as actions,"
        return Hint(
            python=f"{advice} pass mapping={ {setting: narrowed} }.",
            cli=f"{advice} add {_format_flags('--' + setting.replace('_', '-'), narrowed)}.",
        )
    empty_keys = [key]
    if key == "action":  # a row with a goal or with candidates needs no action, and must stay
        empty_keys += ["candidates"] if mapping.goal_when else ["goal", "candidates"]
    condition: Condition = {specs[name]: "" for name in empty_keys if name in specs}
    skip_when: Condition | list[Condition] = condition
    cli = f"To skip such rows, add {_format_flags('--skip-when', condition)}."
    if mapping.custom_skip_conditions:  # all --skip-when flags form one condition
        skip_when = [*mapping.custom_skip_conditions, condition]
        pairs = ", ".join(f'{json.dumps(spec, ensure_ascii=False)} = ""' for spec in condition)
        cli = f"To skip such rows, add {{ {pairs} }} to the list `skip_when` of a mapping file."
    python = f"To skip such rows, pass mapping={ {'skip_when': skip_when} }."
    if key == "action" and "goal" not in specs:
        python += ' If they achieve goals, pass mapping={"goal": "COLUMN"}.'
        cli += " If they achieve goals, add --column goal=COLUMN."
    return Hint(python=python, cli=cli)


def build_time_format_hint(cells: pl.Series) -> Hint:
    """Advise the day-first and the month-first format, if they parse all of `cells`."""
    formats_by_order: dict[str, str] = {}
    for time_format in map("".join, product(_LOCAL_DATE_FORMATS, _LOCAL_TIME_FORMATS)):
        samples = (cells.head(1), cells)  # the first cell rules out most formats
        if not any(
            sample.str.to_datetime(time_format, strict=False).has_nulls() for sample in samples
        ):
            formats_by_order.setdefault(time_format[:2], time_format)
    if not (formats := formats_by_order.values()):
        return Hint(
            python="For a date, set `time_format` in the mapping to its `strftime` format.",
            cli="For a date, set --time-format to its `strftime` format.",
        )
    mappings = (f'mapping={{"time_format": "{time_format}"}}' for time_format in formats)
    flags = (format_flag("--time-format", time_format) for time_format in formats)
    return Hint(
        python=f"For a date, pass its format: {' or '.join(mappings)}.",
        cli=f"For a date, pass its format: {' or '.join(flags)}.",
    )


def _format_flags(flag: str, condition: Condition) -> str:
    return " ".join(format_flag(flag, f"{spec}={value}") for spec, value in list_terms(condition))
