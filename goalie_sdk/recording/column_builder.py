"""Transposes and dictionary-codes events. A server runs this for every event, in compaction."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import msgpack

from goalie_sdk.recording.columns import (
    CELL_COLUMNS,
    JSON_COLUMNS,
    NUMBER_COLUMNS,
    REQUIRED_COLUMNS,
    Columns,
    create_nulls,
    is_prop_number,
)
from goalie_sdk.recording.journal import JournalEntry, StoredAction
from goalie_sdk.recording.records import Record, StoredProps, build_record, extend_at

_CODE = struct.Struct("=I")
_OUTPUT_FIELDS = {
    "prediction": "predictions",
    "confidence": "confidences",
    "intent": "intents",
    "model": "models",
    "quit_risk": "quit_risks",
    "struggle": "struggles",
    "likely_goals": "likely_goals",
}
# The columns that are null in most records, by the kind of record that can have them.
_DETAIL_COLUMNS = {
    "action": ("label", "args"),
    "ignored": ("label", "args"),
    "start": ("goals", "world", "achieved", "details", "arm", "experiment", "holdout"),
    "candidates": ("goals",),
    "gap": ("missing",),
    "end": ("finished",),
}
_encode_value, _encode_json = msgpack.Encoder().encode, msgspec.json.Encoder().encode


class Dictionary(dict[Any, int]):
    """Maps each value to its code, and assigns the next code to a new value.

    A `bytes` key stands for the value of `value_type` that it encodes as MessagePack. That keeps
    1, 1.0 and True distinct.

    Attributes:
        items_by_code: The values.
    """

    def __init__(self, value_type: Any = Any) -> None:
        self._decode = msgpack.Decoder(value_type).decode
        self.items_by_code: list[Any] = [None]
        self[None] = 0

    def __missing__(self, key: Any) -> int:
        self.items_by_code.append(self._decode(key) if type(key) is bytes else key)
        code = self[key] = len(self.items_by_code) - 1
        return code

    def encode_values(self, values: Sequence[Any]) -> bytes:
        """Return the codes of `values`, as the bytes of a uint32 array."""
        return struct.pack(f"{len(values)}I", *map(self.__getitem__, values))


def join_field(entries: Sequence[JournalEntry[Any]], field: str) -> list[Any]:
    """Concatenate the list `field` of all `entries`. The result may lack trailing None items."""
    items: list[Any] = []
    event_count = 0
    for entry in entries:
        extend_at(items, event_count, getattr(entry, field))
        event_count += len(entry.events)
    return items


class ColumnBuilder:
    """Converts journal entries, or the records of format 1, to `Columns`.

    A buffer may be shorter than its column; the missing items are null.
    """

    def __init__(self) -> None:
        self._dictionaries: dict[str, Dictionary] = defaultdict(Dictionary)
        self._buffers = defaultdict(bytearray, {name: bytearray() for name in REQUIRED_COLUMNS})
        # `prop_names` and the `CELL_COLUMNS` have each distinct props once, first None.
        self._distinct_props, self._props_codes = Dictionary(StoredProps), bytearray()
        self._buffers["prop_names"] += bytes(_CODE.size)
        self._row_count = self._cell_count = 0
        self._columns: Columns | None = None

    def add_entries(self, entries: Sequence[JournalEntry[Any]]) -> None:
        """Append the events of decoded `entries`."""
        actions = join_field(entries, "events")
        outputs = {name: join_field(entries, field) for name, field in _OUTPUT_FIELDS.items()}
        confidences, models, details = outputs["confidence"], outputs["model"], {}
        for row, event in enumerate(actions):
            if type(event) is not StoredAction:
                record = details[row] = build_record(event)
                props = msgspec.Raw(_encode_value(record.props))
                actions[row] = StoredAction("", record.seq, record.name, props, record.t)  # type: ignore[arg-type]
            elif confidences[row] is None and models[row] is not None:
                details[row] = Record("ignored", 0, label=event.label, args=event.args)
            elif event.label is not None or event.args is not None:
                details[row] = Record("action", 0, label=event.label, args=event.args)
        lists = {
            "seq": [action.seq for action in actions],
            "t": [action.t for action in actions],
            "name": [action.action for action in actions],
        }
        self._add_rows(lists, [bytes(action.props) for action in actions], outputs, details)

    def add_records(self, records: Sequence[Record], *, with_outputs: bool) -> None:
        """Append `records` of format 1, whose props may be `msgspec.Raw`."""
        lists = {
            "seq": [record.seq for record in records],
            "t": [record.t for record in records],
            "name": [record.name for record in records],
        }
        names = ("prediction", "confidence", "intent", "model") if with_outputs else ()
        outputs = {name: list(map(attrgetter(name), records)) for name in names}
        details = {
            row: record
            for row, record in enumerate(records)
            if record.kind != "action" or record.label is not None or record.args is not None
        }
        self._add_rows(lists, [_encode_value(record.props) for record in records], outputs, details)

    def _add_rows(
        self,
        lists: dict[str, Any],
        encoded_props: Sequence[bytes],
        outputs: dict[str, list[Any]],
        details: dict[int, Record],
    ) -> None:
        """`details` has each row that is not an action, or that has a `label` or `args`."""
        self._columns = None  # a buffer cannot grow while an array refers to it
        other_rows = [row for row, record in details.items() if record.kind != "action"]
        for name, values in outputs.items():
            for row in other_rows:  # only an action has a model's outputs
                if row >= len(values):
                    break
                values[row] = None
            self._append_values(name, self._row_count, values)
        for name, values in lists.items():
            self._append_values(name, self._row_count, values)
        self._add_props(encoded_props)
        for row, record in details.items():
            self._add_details(self._row_count + row, record)
        self._row_count += len(encoded_props)

    def _add_props(self, encoded_props: Sequence[bytes]) -> None:
        distinct_props = self._distinct_props.items_by_code
        known_count = len(distinct_props)
        self._props_codes += self._distinct_props.encode_values(encoded_props)
        new_props = distinct_props[known_count:]
        distinct_props[known_count:] = [None] * len(new_props)  # frees the decoded objects
        names = [None if props is None else (*props,) for props in new_props]
        self._append_values("prop_names", known_count, names)
        values = [value for props in filter(None, new_props) for value in props.values()]
        numbers: list[Any] = [None] * len(values)
        for cell, value in enumerate(values):
            if type(value) is not str:
                if is_prop_number(value):
                    numbers[cell], values[cell] = value, None
                else:
                    values[cell] = _encode_value(value)
        self._append_values("prop_values", self._cell_count, values)
        if any(numbers):
            self._append_values("prop_numbers", self._cell_count, numbers)
        self._cell_count += len(values)

    def _add_details(self, row: int, record: Record) -> None:
        if record.kind != "action":
            self._append_code("kind", row, record.kind)
        for name in _DETAIL_COLUMNS.get(record.kind, ()):
            if (value := getattr(record, name, None)) is not None and value is not False:
                self._append_code(name, row, _format_json(value) if name in JSON_COLUMNS else value)

    def _append_code(self, name: str, row: int, value: Any) -> None:
        buffer = self._buffers[name]
        buffer += bytes(_CODE.size * row - len(buffer))
        buffer += _CODE.pack(self._dictionaries[name][value])

    def _append_values(self, name: str, first_index: int, values: list[Any]) -> None:
        if not values:
            return
        if name in JSON_COLUMNS:
            values = [None if value is None else _format_json(value) for value in values]
        buffer = self._pad_buffer(name, first_index)
        if name in NUMBER_COLUMNS:
            buffer += np.fromiter(values, np.float64, len(values)).data
        else:
            buffer += self._dictionaries[name].encode_values(values)

    def _pad_buffer(self, name: str, length: int) -> bytearray:
        buffer, null = self._buffers[name], create_nulls(name, 1).tobytes()
        buffer += null * (length - len(buffer) // len(null))
        return buffer

    def get_columns(self) -> Columns:
        """Return a view for `Columns.take_rows`. Release it before adding more records."""
        if self._columns is None:
            arrays, dictionaries = {}, {}
            for name, buffer in self._buffers.items():
                if name != "prop_names":
                    length = self._cell_count if name in CELL_COLUMNS else self._row_count
                    self._pad_buffer(name, length)
                if name not in NUMBER_COLUMNS:
                    dictionaries[name] = self._dictionaries[name].items_by_code
                arrays[name] = np.frombuffer(buffer, create_nulls(name, 0).dtype)
            distinct = Columns.from_arrays(arrays, dictionaries)
            codes = np.frombuffer(self._props_codes, np.uint32)
            arrays["prop_names"] = arrays["prop_names"][codes]
            counts, offsets = distinct.prop_counts[codes], distinct.prop_offsets[codes]
            self._columns = Columns(arrays, dictionaries, counts, offsets)
        return self._columns


def _format_json(value: Any) -> str:
    return _encode_json(value).decode()
