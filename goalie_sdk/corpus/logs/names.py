"""Restores the numeric action and goal names that were saved as floats.

pandas reads a column of integers with an empty cell as floats, and then saves `15` as `15.0`.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl

from goalie_sdk.corpus.table import GOAL_LIST_COLUMNS, PREDICTIONS_PREFIX, replace_names
from goalie_sdk.encoding import Rules

# An integer, with or without `.0`, that is not part of a word or of a version such as `1.10`.
_INTEGER = re.compile(r"(?<![\w.])(-?(?:0|[1-9][0-9]*))(?:\.0)?(?![\w.])")
_GOAL_COLUMNS = ("goal", "label", "prediction", "intent", *GOAL_LIST_COLUMNS)


class KnownNames(NamedTuple):
    """The action and goal names of a model, whose spelling takes precedence over a log's."""

    actions: Collection[str] = ()
    goals: Collection[str] = ()


def list_goal_columns(events: pl.DataFrame) -> list[str]:
    """Return the columns of a corpus table that contain goal names."""
    predictions = [name for name in events.columns if name.startswith(PREDICTIONS_PREFIX)]
    return [*(name for name in _GOAL_COLUMNS if name in events), *predictions]


def list_distinct_names(events: pl.DataFrame, columns: Sequence[str]) -> set[str]:
    """Return the non-null values of `columns`, which contain strings or lists of strings."""
    names: set[str] = set()
    for column in columns:
        values = events[column].drop_nulls()
        values = values.list.explode() if values.dtype == pl.List else values
        names.update(values.unique().drop_nulls())
    return names


def respell_integers(
    events: pl.DataFrame, known_names: KnownNames, rules: Rules, *, strip_unknown: bool
) -> pl.DataFrame:
    """Spell the integers in actions and goals as `known_names` and `rules` do: `15` or `15.0`.

    Args:
        strip_unknown: If all actions, or all goals, are integers, remove `.0` from the other names.
    """
    action_renames, goal_renames = (rules.renames.get(key, {}) for key in ("action", "goal"))
    groups = (
        (["action"], {*known_names.actions, *action_renames, *rules.ignore}),
        (list_goal_columns(events), {*known_names.goals, *goal_renames}),
    )
    for columns, known in groups:
        spellings = {
            _strip_fractions(name): name for name in sorted(known) if _INTEGER.search(name)
        }
        if not (spellings or (strip_unknown and _has_integer_first_name(events, columns[:2]))):
            continue
        names = list_distinct_names(events, columns)
        if strip_unknown and all(map(_INTEGER.fullmatch, names)):
            spellings = {key: key for key in map(_strip_fractions, names)} | spellings
        new_names = {name: spellings.get(_strip_fractions(name), name) for name in names - known}
        replacements = {old: new for old, new in new_names.items() if old != new}
        events = replace_names(events, columns, replacements)
    return events


def _strip_fractions(name: str) -> str:
    return _INTEGER.sub(r"\1", name)


def _has_integer_first_name(events: pl.DataFrame, columns: Sequence[str]) -> bool:
    """Whether one of `columns` starts with an integer. This avoids a pass over most logs."""
    first_names = (events[column].first(ignore_nulls=True) for column in columns)
    return any(_INTEGER.fullmatch(str(name)) for name in first_names)
