"""Parses the rows of a log into batches of events."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl

from goalie_sdk.corpus.logs.column_spec import (
    FILE_NAME_COLUMN,
    ColumnReader,
    resolve_spec,
)
from goalie_sdk.corpus.logs.conditions import evaluate_condition, strip_matched_prefixes
from goalie_sdk.corpus.logs.export_format import unescape_cells
from goalie_sdk.corpus.logs.mapping import Condition
from goalie_sdk.corpus.logs.parse_numbers import (
    LIKELY_COMMA,
    normalize_numbers,
    normalize_prop_cell,
    normalize_prop_numbers,
    parse_floats,
    parse_integers,
)
from goalie_sdk.corpus.logs.parse_optional import parse_optional_column
from goalie_sdk.corpus.logs.parse_text import parse_goal_lists, parse_typed_json
from goalie_sdk.corpus.logs.parse_times import parse_seconds, parse_time_details
from goalie_sdk.corpus.logs.preprocessing import open_log
from goalie_sdk.corpus.logs.row_hints import build_missing_value_hint
from goalie_sdk.corpus.logs.schema import LogReadOptions, LogSchema
from goalie_sdk.corpus.logs.voiding import find_voided_rows
from goalie_sdk.corpus.readers.batch import (
    HAS_NATIVE_SEQ,
    IS_RUNNING,
    IS_TIME_OF_DAY,
    ROW_NUMBER,
    TIME_TIEBREAKER,
    SourceBatch,
)
from goalie_sdk.corpus.readers.blocks import Block, create_row_error, prefetch_items
from goalie_sdk.corpus.readers.cells import (
    cast_to_string,
    map_distinct,
    reject_cells,
    set_null_where,
)
from goalie_sdk.corpus.readers.inputs import Input
from goalie_sdk.corpus.readers.options import ReadLimits
from goalie_sdk.corpus.table import (
    GOAL_LIST_COLUMNS,
    KIND,
    OPTIONAL_COLUMNS,
    PLANNING_COLUMNS,
    PROP_PREFIX,
)
from goalie_sdk.encoding import normalize_prop_value
from goalie_sdk.errors import DataError

_GOAL_ROW_COLUMNS = (
    *("session", "player", "seq", "time", "goal", "arm", "experiment", "finished"),
    *(ROW_NUMBER, HAS_NATIVE_SEQ, IS_TIME_OF_DAY, TIME_TIEBREAKER),
)
_ROUNDED_ID_PATTERN = r"^[1-9](?:[.,]\d+)?[eE]\+\d\d$"
_ID_SAMPLE_SIZE = 1000


def read_log_batches(
    log: Input, options: LogReadOptions, limits: ReadLimits
) -> Iterator[SourceBatch]:
    """Yield the events of a file or data frame, in row order."""
    header: list[str] = []
    schema = None
    has_value_by_spec: dict[str, bool] = {}  # for JSON paths, which the header cannot validate
    blocks, options = open_log(log, options, limits)
    for block in prefetch_items(blocks):
        if options.reads_file_name:
            block = block.with_constant_column(FILE_NAME_COLUMN, log.get_namespace(block.origin))
        is_complete = block.has_complete_header
        # A union of counters keeps a name that is duplicated within one block.
        columns = (
            [*block.header]
            if is_complete
            else [*(Counter(header) | Counter(block.header)).elements()]
        )
        if schema is None or columns != header:
            header = columns
            schema = options.resolve_schema(block.origin, header, has_complete_header=is_complete)
            options.usage.add_log(is_native=schema.is_native)
        events = _BlockParser(block, schema, options).parse_events()
        for key, spec in schema.specs.items():
            if events.height and _is_required_json_path(header, spec):
                has_value_by_spec[spec] = has_value_by_spec.get(spec) or events[key].count() > 0
        skipped_count = block.height - events.height
        yield SourceBatch(block.origin, events, block.progress, schema.properties, skipped_count)

    specs = options.resolve_schema(log.name, header, has_complete_header=True).specs
    optional_spec = specs.get("goal") if options.mapping.event_conditions else None
    for spec, has_value in has_value_by_spec.items():
        if not has_value and spec != optional_spec:
            raise DataError(f"No row of {log.name} has a value at `{spec}`. Check the path.")


def _is_required_json_path(header: list[str], spec: str) -> bool:
    paths = resolve_spec(header, spec)
    return bool(paths) and not spec.endswith("|") and all(path.keys for path in paths)


class _BlockParser:
    """Converts one block to events."""

    def __init__(self, block: Block, schema: LogSchema, options: LogReadOptions) -> None:
        self._block = block
        self._specs = schema.specs
        self._is_native = schema.is_native
        self._mapping = options.mapping
        self._binned_props = options.binned_props
        self._numeric_props = options.numeric_props
        self._usage = options.usage
        self._voided_ids = options.voided_ids
        self._decimal = options.mapping.decimal or (
            LIKELY_COMMA if block.is_semicolon_delimited else None
        )
        self._reader = ColumnReader(
            block,
            keep_whitespace=schema.is_native and not block.is_spreadsheet,
            null_markers=options.mapping.blank,
        )

    def parse_events(self) -> pl.DataFrame:
        is_skipped = self._find_skipped_rows()
        start = self._block.first_row_number
        end = start + self._block.height
        columns = {ROW_NUMBER: pl.int_range(start, end, dtype=pl.UInt32, eager=True)}
        for key, spec in self._specs.items():
            with self._reader.translate_cell_errors(spec):
                values = set_null_where(self._reader.read_spec(spec), is_skipped)
                columns[key] = self._parse_column(key, values)
            if key == "time" and not self._is_native:
                columns |= parse_time_details(values, columns[key])
        events = pl.DataFrame(columns).with_columns(pl.lit(self._is_native).alias(HAS_NATIVE_SEQ))
        if not self._is_native:
            events = self._infer_kinds(events)
        elif events["kind"].has_nulls():
            kind = pl.when(pl.col("goal").is_null()).then(pl.lit("action", KIND))
            events = events.with_columns(
                pl.col("kind").fill_null(kind.otherwise(pl.lit("achieved", KIND)))
            )
        if is_skipped.any():
            events = events.filter(~is_skipped)
        self._check_required_values(events)
        return events

    def _find_skipped_rows(self) -> pl.Series:
        """Return a mask of the empty, voided and `skip_when` rows, and of repeated headers."""
        block, specs = self._block, self._specs
        # Fast path: if one required column has no nulls, there are no empty rows.
        probe_spec = specs["action" if FILE_NAME_COLUMN in block.header else "session"]
        with self._reader.translate_cell_errors(probe_spec):
            probe = self._reader.read_spec(probe_spec)
            is_skipped = self._reader.find_empty_rows() if probe.has_nulls() else probe.is_null()
        if block.is_spreadsheet:
            action_path = resolve_spec(block.header, specs["action"])[0]
            is_skipped |= self._reader.find_header_rows(action_path.column_index)
        if not self._is_native:
            for condition in self._mapping.skip_conditions:
                is_skipped |= self._evaluate_condition(condition)
            if self._mapping.void:
                is_skipped |= find_voided_rows(self._reader, self._mapping.void, self._voided_ids)
        return is_skipped

    def _evaluate_condition(self, condition: Condition) -> pl.Series:
        is_match, matched_terms = evaluate_condition(condition, self._reader.read_spec)
        self._usage.add_matches(condition, is_match, matched_terms)
        return is_match

    def _parse_column(self, key: str, values: pl.Series) -> pl.Series:
        """Parse `values` as the event column `key`."""
        mapping, decimal, is_native = self._mapping, self._decimal, self._is_native
        if key == "seq":
            return parse_integers(values, decimal)
        if key == "confidence":
            return parse_floats(values, decimal, strict=is_native or bool(mapping.confidence))
        if key == "time":
            unit, time_format = (
                ("s", None) if is_native else (mapping.time_unit, mapping.time_format)
            )
            return parse_seconds(values, decimal, unit, time_format)

        values = cast_to_string(values)
        if is_native and self._block.is_spreadsheet:
            values = unescape_cells(values)
        if key in GOAL_LIST_COLUMNS:
            return parse_goal_lists(values)
        if key in OPTIONAL_COLUMNS or key == IS_RUNNING:
            return parse_optional_column(key, values, decimal, mapping)
        if key == "kind":
            kinds = values.cast(KIND, strict=False)
            reject_cells(kinds.is_null() & values.is_not_null(), values, "is not an event kind.")
            return kinds
        if key in PLANNING_COLUMNS:
            return parse_typed_json(values, PLANNING_COLUMNS[key])
        if key.startswith(PROP_PREFIX):
            prop = key.removeprefix(PROP_PREFIX)
            if prop in self._binned_props:
                values = normalize_numbers(values, decimal)
            elif decimal or not is_native:  # an export has each value as the game sent it
                values = normalize_prop_numbers(values, decimal, prop in self._numeric_props)
            return map_distinct(values, normalize_prop_value if is_native else normalize_prop_cell)
        if key in ("session", "player") and not is_native:
            _reject_rounded_ids(values)
            if key == "player" and mapping.anonymous:
                values = set_null_where(values, values.is_in(mapping.anonymous).fill_null(False))
            if not self._block.is_stripped:  # a pasted no-break space must not split a session
                return values.str.replace_all("\u00a0", " ", literal=True)
        return values

    def _infer_kinds(self, events: pl.DataFrame) -> pl.DataFrame:
        """Add the `kind` column. A row with a goal keeps only `_GOAL_ROW_COLUMNS`."""
        mapping = self._mapping
        masks = {
            key: self._evaluate_condition(condition)
            for key, condition in mapping.event_conditions.items()
        }
        is_achieved = pl.col("goal").is_not_null() if "goal" in events else pl.lit(False)
        is_achieved = pl.lit(masks["goal_when"]) if mapping.goal_when else is_achieved
        is_abandoned = pl.lit(masks.get("abandoned_when", False))
        has_goal = is_achieved | is_abandoned
        if mapping.goal_when or mapping.abandoned_when:
            abandoned_goals, achieved_goals = (
                strip_matched_prefixes(events["goal"], self._specs["goal"], condition)
                for condition in (mapping.abandoned_when, mapping.goal_when)
            )
            goals = pl.when(is_abandoned).then(abandoned_goals).when(is_achieved)
            events = events.with_columns(goal=goals.then(achieved_goals))
        kind: Any = pl.when(is_abandoned).then(pl.lit("abandoned", KIND))
        kind = kind.when(is_achieved).then(pl.lit("achieved", KIND))
        has_no_action = pl.col("action").is_null()
        if "candidates" in events:
            has_only_candidates = has_no_action & pl.col("candidates").is_not_null()
            kind = kind.when(has_only_candidates).then(pl.lit("candidates", KIND))
        if mapping.finished_when:
            events = events.with_columns(finished=masks["finished_when"])
            kind = kind.when(has_no_action & pl.col("finished")).then(pl.lit("end", KIND))
        kind = kind.otherwise(pl.lit("action", KIND))
        return events.with_columns(
            pl.when(~has_goal).then(pl.exclude("kind", *_GOAL_ROW_COLUMNS)).name.keep(),
            kind=pl.coalesce("kind", kind) if "kind" in events else kind,
        )

    def _check_required_values(self, events: pl.DataFrame) -> None:
        kind = events["kind"]
        required_masks = {
            "session": pl.repeat(True, events.height, eager=True),
            "action": (kind == "action") | (kind == "ignored"),
            "goal": (kind == "achieved") | (kind == "abandoned"),
        }
        if self._is_native:
            required_masks["seq"] = kind != "start"
        for key, is_required in required_masks.items():
            if key in self._specs and (is_missing := is_required & events[key].is_null()).any():
                row_number = events[ROW_NUMBER].filter(is_missing)[0]
                reason = f"it has no {key}: `{self._specs[key]}` is empty."
                hint = None
                if events.height > 1 and is_missing.all():  # skipping them would leave nothing
                    reason += " So it is in the next rows; check the column or path."
                elif "kind" not in self._specs:
                    row_kind = kind.filter(is_missing)[0]
                    hint = build_missing_value_hint(key, row_kind, self._specs, self._mapping)
                raise create_row_error(self._block.origin, row_number, reason, hint)


def _reject_rounded_ids(ids: pl.Series) -> None:
    """Reject ids such as `9E+16`. A spreadsheet rounds all long ids, so a sample detects them."""
    sample = ids.gather_every(1 + len(ids) // _ID_SAMPLE_SIZE)
    if sample.str.contains(_ROUNDED_ID_PATTERN).any():
        reason = "is an id that was rounded as a number. Save the log again with ids as text."
        reject_cells(ids.str.contains(_ROUNDED_ID_PATTERN), ids, reason)
