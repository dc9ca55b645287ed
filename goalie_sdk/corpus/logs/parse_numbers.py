"""Parses numbers with locale-specific decimal and thousands separators.

The `decimal` parameter is "." or "," if the mapping sets it, `LIKELY_COMMA` for a
semicolon-delimited file, and otherwise None. In the last two cases the separator is inferred from
the column's cells, and an ambiguous column raises `CellError`.
"""

import re

import polars as pl

from goalie_sdk.corpus.readers.cells import cast_to_string, reject_cells, set_null_where
from goalie_sdk.encoding import normalize_prop_value
from goalie_sdk.errors import Hint

LIKELY_COMMA = ",?"
_NULL_MARKERS = ["na", "n/a", "nan", "nat", "none", "null"]
_NUMBER_PATTERN = r"^[-−]?(?:\d+|\d{1,3}(?:[.,\s'’]\d{3})+)(?:[.,]\d+)?(?:[eE][-+]?\d+)?$"  # noqa: RUF001
_COMMA_GROUPED_PATTERN = r"^-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$"
_SCIENTIFIC = re.compile(r"-?\d(?:\.\d+[Ee]|E)[-+]\d\d")
_DECIMAL_HINT = Hint(
    python='Specify the decimal separator: mapping={"decimal": "."} or mapping={"decimal": ","}.',
    cli='Specify the decimal separator: --decimal "." or --decimal ",".',
)


def parse_floats(values: pl.Series, decimal: str | None, *, strict: bool = True) -> pl.Series:
    """Parse finite floats. Markers such as `NA` give null, as does any text if not `strict`."""
    if values.dtype.is_numeric():
        floats = values.cast(pl.Float64)
    else:
        values = cast_to_string(values)
        floats = values.cast(pl.Float64, strict=False)
        if floats.count() < values.count() or decimal in (",", LIKELY_COMMA):
            floats = normalize_numbers(values, decimal).cast(pl.Float64, strict=False)
            if strict:
                reject_cells(find_unparsed_cells(values, floats), values, "is not a number.")
    if not floats.is_finite().all():
        reject_cells(floats.is_infinite(), values, "is not a finite number.")
        floats = floats.fill_nan(None)
    return floats


def parse_integers(values: pl.Series, decimal: str | None) -> pl.Series:
    """Parse 64-bit integers, including integral floats such as `3.0`."""
    if values.dtype.is_integer() or values.dtype == pl.String:
        integers = values.cast(pl.Int64, strict=False)
        if integers.count() == values.count():
            return integers
    floats = parse_floats(values, decimal)
    reject_cells((floats != floats.floor()) | (floats.abs() >= 2**53), values, "is not an integer.")
    return floats.cast(pl.Int64)


def normalize_numbers(values: pl.Series, decimal: str | None) -> pl.Series:
    """Rewrite numeric strings with a decimal point and no grouping. Other text is unchanged."""
    numbers = set_null_where(values, ~values.str.contains(_NUMBER_PATTERN).fill_null(True))
    numbers = numbers.str.replace_all(r"[\s'’]", "").str.replace("\u2212", "-")  # noqa: RUF001
    if decimal not in (".", ","):
        decimal = _infer_decimal_separator(numbers, prefer_comma=decimal == LIKELY_COMMA)
    thousands = "." if decimal == "," else ","
    grouped_pattern = rf"^-?[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{decimal}]\d+)?$"
    is_grouped = numbers.str.contains(grouped_pattern)
    numbers = numbers.str.replace_all(f"[{thousands}]", "").zip_with(is_grouped, numbers)
    return numbers.str.replace(f"[{decimal}]", ".").fill_null(values)


def normalize_prop_numbers(values: pl.Series, decimal: str | None, is_numeric: bool) -> pl.Series:
    """`normalize_numbers` for a prop, whose `3,4` or `320,240` may instead be a coordinate.

    Args:
        is_numeric: Whether the prop is known to be a quantity.
    """
    has_comma = values.str.contains(",", literal=True)
    if has_comma.any():
        if decimal in (",", LIKELY_COMMA):
            return normalize_numbers(values, decimal)
        numbers = values.filter(values.str.contains(_NUMBER_PATTERN))
        comma_cells = values.filter(has_comma)
        if (
            comma_cells.str.contains(_COMMA_GROUPED_PATTERN).all()
            and not numbers.str.contains(r"^-?\d+,\d+$").all()
        ):
            return normalize_numbers(values, ".")
    if is_numeric and values.cast(pl.Float64, strict=False).count() < values.count():
        return normalize_numbers(values, decimal)
    return values


def normalize_prop_cell(cell: str) -> str | None:
    """`normalize_prop_value`, but also for the scientific notation of spreadsheets and NumPy.

    >>> [normalize_prop_cell(cell) for cell in ("2.00E+01", "1.500e-01", "12e3")]
    ['20', '0.15', '12e3']
    """
    is_number = _SCIENTIFIC.fullmatch(cell) and abs(float(cell)) < 2**53
    return normalize_prop_value(float(cell) if is_number else cell)


def find_unparsed_cells(values: pl.Series, parsed: pl.Series) -> pl.Series:
    """Return a mask of the cells that parsed to null but are neither null nor a null marker."""
    if parsed.count() == values.count():
        return pl.repeat(False, len(parsed), eager=True)
    return (parsed.is_null() & ~values.str.to_lowercase().is_in(_NULL_MARKERS)).fill_null(False)


def _infer_decimal_separator(numbers: pl.Series, *, prefer_comma: bool) -> str:
    for separator, other in ((",", "."), (".", ",")):
        decimal_patterns = (
            rf"[{separator}](?:\d\d?|\d{{4,}})(?:[eE]|$)",  # not followed by exactly 3 digits
            rf"(?:^-?0|\d{{4}}|[{other}]\d+)[{separator}]",  # not preceded by a digit group
            rf"[{other}]\d+[{other}]",  # `other` occurs twice, so it separates thousands
        )
        if numbers.str.contains("|".join(decimal_patterns)).any():
            return separator
    has_comma = numbers.str.contains(",", literal=True)
    has_point = numbers.str.contains(".", literal=True)
    if prefer_comma and has_comma.any():
        return ","
    is_ambiguous = has_point if prefer_comma and not has_point.all() else has_comma
    reason = "may contain a decimal or a thousands separator."
    reject_cells(is_ambiguous, numbers, reason, _DECIMAL_HINT)
    return "."
