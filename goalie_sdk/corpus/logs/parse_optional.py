"""Parses the cells of `OPTIONAL_COLUMNS`: arms, flags and probabilities."""

import polars as pl

from goalie_sdk.corpus.logs.mapping import ARMS, Mapping
from goalie_sdk.corpus.logs.parse_numbers import find_unparsed_cells, parse_floats
from goalie_sdk.corpus.readers.batch import IS_RUNNING
from goalie_sdk.corpus.readers.cells import (
    CellError,
    map_distinct,
    normalize_prop_values,
    reject_cells,
)
from goalie_sdk.encoding import normalize_prop_value
from goalie_sdk.errors import Hint, format_flag

_ARM_SPELLINGS = {arm: arm for arm in ARMS} | {
    "treated": "treatment",
    "ctrl": "control",
    "holdout": "control",
}
_BOOLEAN_SPELLINGS = {
    **dict.fromkeys(("true", "t", "yes", "1"), True),
    **dict.fromkeys(("false", "f", "no", "0"), False),
}


def _build_disable_hint(key: str) -> Hint:
    return Hint(
        python=f'If the column has another meaning, pass mapping={{"{key}": ""}}.',
        cli=f'If the column has another meaning, add --column "{key}=".',
    )


DISABLE_ARM_HINT = _build_disable_hint("arm")


def parse_optional_column(
    key: str, values: pl.Series, decimal: str | None, mapping: Mapping
) -> pl.Series:
    """Convert the strings `values` to the type of the column `key`, or raise `CellError`."""
    if key == "arm":
        return _parse_arms(normalize_prop_values(values), mapping.arm_renames)
    if key == "experiment":
        return values
    hint = _build_disable_hint(key) if hasattr(mapping, key) else None
    if key in ("quit_risk", "holdout"):
        fractions = parse_floats(values, decimal, strict=False)
        is_invalid = find_unparsed_cells(values, fractions) | ~fractions.is_between(0, 1)
        reject_cells(is_invalid, values, "is not a number from 0 to 1.", hint)
        return fractions
    spellings = normalize_prop_values(values).str.to_lowercase()
    flags = spellings.replace_strict(_BOOLEAN_SPELLINGS, default=None, return_dtype=pl.Boolean)
    reject_cells(find_unparsed_cells(values, flags), values, "is not true or false.", hint)
    return flags.fill_null(False) if key == IS_RUNNING else flags


def _parse_arms(values: pl.Series, renames: dict[str, str]) -> pl.Series:
    arms = _ARM_SPELLINGS | {
        (normalize_prop_value(old) or "").lower(): new.lower() for old, new in renames.items()
    }
    is_unknown = find_unparsed_cells(
        values, parsed := map_distinct(values, lambda value: arms.get(value.lower()))
    )
    if is_unknown.any():
        value = values[index := is_unknown.arg_true()[0]]
        flags = (format_flag("--rename", f"arm:{value}={arm}") for arm in ARMS)
        mappings = (f"mapping={ {'renames': {'arm': renames | {value: arm}}} }" for arm in ARMS)
        hint = Hint(
            python=f"Name its arm: pass {' or '.join(mappings)}. {DISABLE_ARM_HINT.python}",
            cli=f"Name its arm: add {' or '.join(flags)}. {DISABLE_ARM_HINT.cli}",
        )
        raise CellError(index, f"{value[:60]!r} is not `treatment` or `control`.", hint)
    return parsed
