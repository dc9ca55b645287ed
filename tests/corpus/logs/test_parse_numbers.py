import polars as pl
import pytest

from goalie_sdk.corpus.logs.parse_numbers import (
    LIKELY_COMMA,
    normalize_prop_numbers,
    parse_floats,
    parse_integers,
)
from goalie_sdk.corpus.readers.cells import CellError


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1,5", "1,250"], None, [1.5, 1.25]),
        (["1.5", "1,250"], None, [1.5, 1250]),
        (["1.250,5", "\u22123", "2 000"], None, [1250.5, -3, 2000]),
        (["1,250", "3"], LIKELY_COMMA, [1.25, 3]),
        (["1.250", "12.000"], LIKELY_COMMA, [1.25, 12]),
        (["1.250", "0.125", "3"], LIKELY_COMMA, [1.25, 0.125, 3]),
        (["1,250", "3"], ".", [1250, 3]),
        (["1.250", "3"], ",", [1250, 3]),
        (["NA", "nan", None, "1e3"], None, [None, None, None, 1000]),
    ],
)
def test_parse_floats_infers_separators(cells, decimal, expected):
    assert parse_floats(pl.Series(cells), decimal).to_list() == expected


@pytest.mark.parametrize(("cell", "decimal"), [("1,250", None), ("1.250", LIKELY_COMMA)])
def test_parse_floats_rejects_ambiguous_separator(cell, decimal):
    with pytest.raises(CellError) as error_info:
        parse_floats(pl.Series(["950", cell]), decimal)
    assert error_info.value.index == 1
    assert "--decimal" in error_info.value.hint.cli


def test_parse_integers_is_exact_and_rejects_fractions():
    assert parse_integers(pl.Series(["0.0", "3"]), None).to_list() == [0, 3]
    assert parse_integers(pl.Series(["90000000000000001"]), None)[0] == 90000000000000001
    with pytest.raises(CellError):
        parse_integers(pl.Series(["1.5"]), None)


@pytest.mark.parametrize(
    ("cells", "is_numeric", "expected"),
    [
        (["1,234.5", "n/a", None], False, ["1234.5", "n/a", None]),
        (["950", "1,234"], False, ["950", "1234"]),
        (["1,234,567", "1,234"], False, ["1234567", "1234"]),
        (["320,240", "640,480", "none"], False, ["320,240", "640,480", "none"]),
        (["3,4", "3,400", "0"], False, ["3,4", "3,400", "0"]),
        (["1,5", "2"], True, ["1.5", "2"]),
        (["1 234.5", "\u22123"], True, ["1234.5", "-3"]),
    ],
)
def test_normalize_prop_numbers_keeps_coordinates(cells, is_numeric, expected):
    assert normalize_prop_numbers(pl.Series(cells), None, is_numeric).to_list() == expected
