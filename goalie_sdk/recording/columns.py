"""Records as arrays: the in-memory form of format 2. Dictionaries hold names, never indices.

A number column is a float64 array with NaN for null. Any other column is an array of codes into
its dictionary, whose item 0 is None. A column that is not in `REQUIRED_COLUMNS` may be absent if
it is all null.

A record's props are its `prop_names`, a tuple, and that many consecutive cells. The `CELL_COLUMNS`
have one item per cell: `prop_numbers` has the values that `is_prop_number` accepts, and
`prop_values` has the others.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from goalie_sdk.recording.records import Record

type Indices = NDArray[np.integer[Any]]
type Arrays = Mapping[str, NDArray[Any]]

REQUIRED_COLUMNS = ("kind", "seq", "name", "prop_names", "prop_values")
CELL_COLUMNS = ("prop_values", "prop_numbers")
NUMBER_COLUMNS = ("seq", "t", "confidence", "quit_risk", "prop_numbers")
JSON_COLUMNS = ("args", "goals", "world", "achieved", "likely_goals")
_RECORD_FIELDS = msgspec.structs.fields(Record)
_MIN_NUMBER_INTEGER, _MAX_NUMBER_INTEGER = 256, 2**53


def is_prop_number(value: object) -> bool:
    """Return whether a prop value belongs in `prop_numbers`.

    Small integers are cheaper in a dictionary. Integral floats stay there too, so that each number
    determines its type.
    """
    if type(value) is int:
        return _MIN_NUMBER_INTEGER <= abs(value) < _MAX_NUMBER_INTEGER
    return type(value) is float and math.isfinite(value) and not value.is_integer()


def compute_offsets(lengths: Indices) -> Indices:
    """Return the start index of each of the consecutive ranges that have `lengths`."""
    return np.cumsum(lengths) - lengths


def expand_ranges(starts: Indices, lengths: Indices) -> Indices:
    """Concatenate the index ranges.

    >>> expand_ranges(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    indices: Indices = np.repeat(starts - compute_offsets(lengths), lengths).astype(
        np.int64, copy=False
    )
    indices += np.arange(len(indices))
    return indices


@dataclass(frozen=True, slots=True)
class Columns:
    """Any number of records.

    Attributes:
        prop_counts: The number of props of each record.
        prop_offsets: The index of each record's first cell.
    """

    arrays: Arrays
    dictionaries: dict[str, list[Any]]
    prop_counts: Indices
    prop_offsets: Indices

    @staticmethod
    def from_arrays(arrays: Arrays, dictionaries: dict[str, list[Any]]) -> Columns:
        """Derive `prop_counts` and `prop_offsets`."""
        name_counts = np.array([len(names or ()) for names in dictionaries["prop_names"]])
        counts = name_counts.take(arrays["prop_names"])
        return Columns(arrays, dictionaries, counts, compute_offsets(counts))

    def take_rows(self, rows: Indices) -> Columns:
        """Return the records at the indices `rows`. The dictionaries are shared, not pruned."""
        counts = self.prop_counts.take(rows)
        cells = expand_ranges(self.prop_offsets.take(rows), counts)
        arrays = {
            name: array.take(cells if name in CELL_COLUMNS else rows)
            for name, array in self.arrays.items()
        }
        return Columns(arrays, self.dictionaries, counts, compute_offsets(counts))

    def get_codes_mask(self, name: str, values: Iterable[Any]) -> NDArray[np.bool_]:
        """Return whether each item of the dictionary-coded column `name` is among `values`."""
        is_match = np.fromiter(map(set(values).__contains__, self.dictionaries[name]), np.bool_)
        mask: NDArray[np.bool_] = is_match.take(self.arrays[name])
        return mask

    def index_cell_names(self) -> tuple[list[str], Indices]:
        """Return the distinct prop names of the dictionary, and each cell's index into them."""
        name_lists = [names or () for names in self.dictionaries["prop_names"]]
        indices = {name: index for index, name in enumerate(dict.fromkeys(chain(*name_lists)))}
        listed_indices = np.fromiter(map(indices.__getitem__, chain(*name_lists)), np.int32)
        list_offsets = compute_offsets(np.fromiter(map(len, name_lists), np.int64))
        cells = expand_ranges(list_offsets.take(self.arrays["prop_names"]), self.prop_counts)
        return list(indices), listed_indices.take(cells)

    def to_records(self) -> list[Record]:
        """Build an object for each record, as a resumed session needs."""
        fields = {name: self._list_values(name) for name in self.arrays}
        prop_values = fields["prop_values"]
        for cell, number in enumerate(fields.get("prop_numbers", ())):
            if number is not None:
                prop_values[cell] = int(number) if number.is_integer() else number
        cells = iter(prop_values)
        fields["props"] = [
            None if names is None else dict(zip(names, islice(cells, len(names)), strict=True))
            for names in fields["prop_names"]
        ]
        fields["kind"] = [kind or "action" for kind in fields["kind"]]
        fields["seq"] = list(map(int, fields["seq"]))
        for name in fields.keys() & JSON_COLUMNS:
            fields[name] = [text and msgspec.json.decode(text) for text in fields[name]]
        columns = [
            [field.default if value is None else value for value in fields[field.name]]
            if field.name in fields
            else [field.default] * len(self.prop_counts)
            for field in _RECORD_FIELDS
        ]
        return msgspec.convert(list(zip(*columns, strict=True)), list[Record])

    def _list_values(self, name: str) -> list[Any]:
        items = self.arrays[name].tolist()
        if name in self.dictionaries:
            return list(map(self.dictionaries[name].__getitem__, items))
        return [number if number == number else None for number in items]


def create_nulls(name: str, length: int) -> NDArray[Any]:
    """Return an array of `length` null items for the column `name`."""
    return np.full(length, np.nan) if name in NUMBER_COLUMNS else np.zeros(length, np.uint32)


def concatenate_columns(parts: Sequence[Columns], names: Iterable[str]) -> Columns:
    """Join the columns `names` that any of `parts` has. A joined dictionary may repeat a value."""
    arrays, dictionaries = {}, dict[str, list[Any]]()
    for name in names:
        if not any(name in part.arrays for part in parts):
            continue
        pieces, dictionary = [], [None]
        for part in parts:
            if name not in part.arrays:
                reference = "prop_values" if name in CELL_COLUMNS else "seq"
                pieces.append(create_nulls(name, len(part.arrays[reference])))
            elif name in NUMBER_COLUMNS:
                pieces.append(part.arrays[name])
            else:
                pieces.append(part.arrays[name] + np.uint32(len(dictionary)))
                dictionary += part.dictionaries[name]
                dictionaries[name] = dictionary
        arrays[name] = np.concatenate(pieces)
    counts = np.concatenate([part.prop_counts for part in parts])
    return Columns(arrays, dictionaries, counts, compute_offsets(counts))


def prune_dictionary(codes: Indices, dictionary: list[Any]) -> tuple[Indices, list[Any]]:
    """Return the codes into a dictionary that has only None and the values that `codes` uses."""
    new_codes = np.zeros(len(dictionary), np.uint32)
    new_codes[codes] = new_codes[0] = 1
    used_codes = np.flatnonzero(new_codes)
    new_codes[used_codes] = np.arange(len(used_codes))
    return new_codes.take(codes), list(map(dictionary.__getitem__, used_codes.tolist()))
