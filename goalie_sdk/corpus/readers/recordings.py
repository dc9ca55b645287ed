"""Reads the blocks of a recording file as batches of events, with no object per event."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goalie_sdk.corpus.readers.batch import HAS_NATIVE_SEQ, WRITE_TIME, SourceBatch
from goalie_sdk.corpus.readers.cells import build_string_series, normalize_prop_values
from goalie_sdk.corpus.readers.options import Projection, ReadLimits
from goalie_sdk.corpus.table import KIND, MAX_UNNAMED_PROPS, PROP_PREFIX, get_prefixed_names
from goalie_sdk.errors import DataError, Hint
from goalie_sdk.recording.block import Block, concatenate_blocks, convert_chunks
from goalie_sdk.recording.columns import REQUIRED_COLUMNS, Columns, prune_dictionary
from goalie_sdk.recording.reader import RecordingReader, Shard

_CELLS_PER_BATCH = 4_000_000
_FIXED_COLUMN_COUNT = 10
_MIN_POSITIONAL_FLOAT = 1e-4  # Python formats a smaller one with an exponent, unlike polars
_DTYPES = {"holdout": pl.Float64, "struggle": pl.Boolean, "finished": pl.Boolean}  # else String
_PROPERTIES_HINT = Hint(
    python='Select the props to read with properties=["NAME"].',
    cli="Select the props to read with --properties.",
)


@dataclass(frozen=True)
class RecordingReadOptions:
    """Selects the sessions and props of recordings. Use one instance for all files of a scan.

    Attributes:
        properties: The props to read, or None for all.
        players: The players whose sessions to read, or None for all.
        goal_renames: Collects the renames of the models whose predictions were read.
    """

    properties: Sequence[str] | None
    players: Collection[str] | None
    projection: Projection
    goal_renames: dict[str, str] = field(default_factory=dict)
    _seen_props: dict[str, None] = field(default_factory=dict)  # an ordered set

    @property
    def needs_outputs(self) -> bool:
        """Whether the recorded predictions and intents are read."""
        return self.projection is not Projection.MODEL_INPUT

    def select_props(self, cell_counts: Counter[str]) -> Collection[str]:
        """Return the props to read from a batch, given the number of values that each has."""
        if self.properties is not None and self.projection is not Projection.INSPECTION:
            return self.properties
        self._seen_props.update(dict.fromkeys(cell_counts))
        if self.projection is Projection.EXPORT or len(self._seen_props) <= MAX_UNNAMED_PROPS:
            return cell_counts
        if self.properties is None:
            frequent_names = ", ".join(repr(name) for name, _ in cell_counts.most_common(5))
            raise DataError(
                f"The recording has over {MAX_UNNAMED_PROPS} different props, too many to load. "
                f"Frequent ones include {frequent_names}.",
                hint=_PROPERTIES_HINT,
            )
        return dict.fromkeys([*islice(self._seen_props, MAX_UNNAMED_PROPS), *self.properties])


def open_readers(paths: dict[str, Path], is_whole_source: bool) -> dict[str, RecordingReader]:
    """Return a reader for each of `paths`. An unreadable file is skipped, unless all inputs are."""
    readers = {name: RecordingReader(path) for name, path in paths.items()}
    errors = [reader.error for reader in readers.values() if reader.error]
    if is_whole_source and errors and len(errors) == len(readers):
        raise errors[0]
    return readers


def plan_shards(readers: Collection[RecordingReader], limits: ReadLimits) -> list[Shard]:
    """Divide the sessions of `readers` into shards of the size that `limits` specifies."""
    session_count = sum(reader.session_count for reader in readers)
    record_count = sum(reader.record_count for reader in readers)
    target = min(record_count // limits.shard_records, session_count // limits.shard_sessions)
    minimum = min(record_count // limits.max_shard_records, session_count)
    maximum = record_count // (len(readers) * limits.min_records_per_read)
    shard_count = min(max(target, minimum), maximum) or 1
    return [Shard(index, shard_count) for index in range(shard_count)]


def read_recording_batches(
    reader: RecordingReader, shard: Shard, options: RecordingReadOptions
) -> Iterator[SourceBatch]:
    """Yield the events of one shard of a file, in at least one batch."""
    blocks: list[Block] = []
    prop_names: set[str] = set()
    row_count = read_count = 0
    for block in reader.iter_blocks(shard, needs_outputs=options.needs_outputs):
        read_count += block.record_count
        if options.players is not None:
            block = block.filter_runs([player in options.players for player in block.players])
        if not block.sessions:
            continue
        blocks.append(block)
        row_count += block.record_count
        prop_names.update(*filter(None, block.columns.dictionaries["prop_names"]))
        if row_count * (_FIXED_COLUMN_COUNT + len(prop_names)) > _CELLS_PER_BATCH:
            progress = min(read_count * shard.shard_count / (reader.record_count + 1), 1.0)
            yield _build_batch(reader, blocks, options, progress)
            blocks, prop_names, row_count = [], set(), 0
    yield _build_batch(reader, blocks or [convert_chunks([])], options, 1.0)


def _build_batch(
    reader: RecordingReader, blocks: list[Block], options: RecordingReadOptions, progress: float
) -> SourceBatch:
    headers = _get_optional_headers(options.projection)
    block = concatenate_blocks(blocks, [*REQUIRED_COLUMNS, "prop_numbers", *headers])
    options.goal_renames.update(block.goal_renames)
    # Making each session contiguous here is cheaper than sorting the finished table.
    buckets = np.concatenate([part.buckets for part in blocks])
    block = block.take_runs(np.argsort(buckets, kind="stable"))
    runs = pl.DataFrame(
        {"session": block.sessions, "player": block.players, WRITE_TIME: block.written},
        {"session": pl.String, "player": pl.String, WRITE_TIME: pl.Float64},
    )
    events = runs[np.repeat(np.arange(runs.height, dtype=np.uint32), block.run_lengths)]
    events = events.with_columns(
        *_iter_fixed_columns(block.columns, headers),
        *_iter_prop_columns(block.columns, options),
        pl.lit(True).alias(HAS_NATIVE_SEQ),
    )
    kind, record_name = pl.col("kind"), pl.col("name")  # the name's meaning depends on the kind
    intent = pl.col("intent") if "intent" in events else None
    events = events.with_columns(
        action=pl.when(kind.is_in(["action", "ignored"])).then(record_name),
        goal=pl.when(kind.is_in(["achieved", "abandoned"])).then(record_name),
        intent=pl.when(kind == "forced").then(record_name).otherwise(intent),
    ).drop("name")
    return SourceBatch(
        str(reader.path),
        events,
        progress,
        get_prefixed_names(events.columns, PROP_PREFIX),
        damaged_count=reader.report_damage(),
    )


def _get_optional_headers(projection: Projection) -> dict[str, str]:
    """Map each further stored column that `projection` needs to its name in the corpus table."""
    headers = {"t": "time", "label": "label", "goals": "candidates"}
    headers |= {name: name for name in ("achieved", "arm", "experiment", "holdout", "finished")}
    if projection is not Projection.MODEL_INPUT:
        headers |= {name: name for name in ("prediction", "confidence", "intent", "model")}
        headers |= {name: name for name in ("quit_risk", "struggle", "likely_goals")}
    if not projection.has_fixed_columns:
        headers |= {"args": "args", "world": "world"}
    return headers


def _iter_fixed_columns(columns: Columns, headers: dict[str, str]) -> Iterator[pl.Series]:
    """Yield the columns other than props, omitting the optional ones that are all null."""
    arrays, dictionaries = columns.arrays, columns.dictionaries
    kinds = pl.Series("kind", dictionaries["kind"], KIND).fill_null("action")
    yield kinds.gather(arrays["kind"])
    yield pl.Series("seq", arrays["seq"].astype(np.int64))
    yield pl.Series("name", dictionaries["name"], pl.String).gather(arrays["name"])
    for name, header in headers.items():
        if name in dictionaries:
            dtype = _DTYPES.get(name, pl.String)
            series = pl.Series(header, dictionaries[name], dtype).gather(arrays[name])
        elif name in arrays:
            series = pl.Series(header, arrays[name], nan_to_null=True)
        else:
            continue
        if series.null_count() < len(series):
            yield series


def _iter_prop_columns(columns: Columns, options: RecordingReadOptions) -> Iterator[pl.Series]:
    """Yield a column for each selected prop that at least one record has."""
    all_names, cell_ids = columns.index_cell_names()
    name_ids, counts = {name: index for index, name in enumerate(all_names)}, columns.prop_counts
    cell_rows = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)
    totals = np.bincount(cell_ids, minlength=len(name_ids)).tolist()
    cell_counts = +Counter(dict(zip(name_ids, totals, strict=True)))
    names = [name for name in options.select_props(cell_counts) if name in cell_counts]
    is_selected = np.isin(list(name_ids.values()), [name_ids[name] for name in names])[cell_ids]
    cell_codes, values = prune_dictionary(
        columns.arrays["prop_values"] * is_selected, columns.dictionaries["prop_values"]
    )
    strings = normalize_prop_values(build_string_series(values))
    for name in names:
        cells = np.flatnonzero(cell_ids == name_ids[name])
        codes = np.zeros(len(counts), np.uint32)
        codes[cell_rows[cells]] = cell_codes[cells]
        series = strings[codes].alias(PROP_PREFIX + name)
        if (numbers := columns.arrays.get("prop_numbers")) is not None:
            cells = cells[~np.isnan(numbers[cells])]
            if len(cells):
                series = series.scatter(cell_rows[cells], _format_numbers(numbers[cells]))
        yield series


def _format_numbers(numbers: NDArray[np.float64]) -> pl.Series:
    """Return the `normalize_prop_value` of each item of a `prop_numbers` column."""
    strings = pl.Series(numbers).cast(pl.String).str.strip_suffix(".0")
    small_indices = np.flatnonzero(np.abs(numbers) < _MIN_POSITIONAL_FLOAT)
    return strings.scatter(small_indices, build_string_series(numbers[small_indices].tolist()))
