"""The groups of `score(by=...)`: subsets of the actions that are also scored separately."""

from collections.abc import Collection

import polars as pl

from goalie_sdk.corpus import PROP_PREFIX, Source
from goalie_sdk.encoding import Rules
from goalie_sdk.errors import DataError, Hint

NO_VALUE = "(none)"
_COLUMN_KEYS = ("model", "arm")
_MAX_GROUPS = 200


def get_group_props(key: str | None) -> tuple[str, ...]:
    """Return the props that must be read to group by `key`."""
    return () if key is None or key in _COLUMN_KEYS else (key,)


def build_group_names(events: pl.DataFrame, key: str, rules: Rules) -> pl.Series:
    """Return each row's value of `key`, after the renames and bins of `rules`, or `NO_VALUE`."""
    column = key if key in _COLUMN_KEYS else PROP_PREFIX + key
    if column not in events:
        return pl.repeat(NO_VALUE, events.height, eager=True)
    values = events[column].cast(pl.String)
    if key in rules.bins or key in rules.renames:
        names = {value: rules.transform_prop(key, value) for value in values.drop_nulls().unique()}
        values = values.replace(names)
    return values.fill_null(NO_VALUE)


def check_groups(source: Source, key: str, names: Collection[str]) -> None:
    """Raise `DataError` if no action of `source` has a value of `key`, given the group `names`."""
    if set(names) <= {NO_VALUE}:
        raise DataError(
            f"Cannot group by `{key}`: no action of {source} has a value for it. The key must be "
            "`model`, `arm`, or the name of a prop or context key."
        )


def check_group_count(group_count: int) -> None:
    """Raise `DataError` if there are more groups than a result should hold."""
    if group_count > _MAX_GROUPS:
        raise DataError(
            f"The key to group by has more than {_MAX_GROUPS} values.",
            hint=Hint(
                python="Choose another `by`, or give a number `bins` in the mapping.",
                cli="Choose another --by, or divide a number into ranges with --bins.",
            ),
        )
