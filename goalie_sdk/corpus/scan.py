"""One pass over the inputs of a source: read batches, partition them by session, merge each."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from goalie_sdk.corpus.censoring import SourceEnd
from goalie_sdk.corpus.logs.parser import read_log_batches
from goalie_sdk.corpus.logs.schema import LogReadOptions
from goalie_sdk.corpus.merge import merge_events
from goalie_sdk.corpus.merged_part import MergedPart
from goalie_sdk.corpus.outliers import Census
from goalie_sdk.corpus.partitions import SessionPartitioner
from goalie_sdk.corpus.readers.batch import ORIGIN_INDEX, SourceBatch, corpus_to_batch
from goalie_sdk.corpus.readers.blocks import prefetch_items
from goalie_sdk.corpus.readers.inputs import Input
from goalie_sdk.corpus.readers.options import Projection, ReadLimits
from goalie_sdk.corpus.readers.recordings import (
    RecordingReadOptions,
    open_readers,
    plan_shards,
    read_recording_batches,
)
from goalie_sdk.corpus.sparse_props import PropPacker
from goalie_sdk.corpus.table import (
    MAX_UNNAMED_PROPS,
    OPTIONAL_COLUMNS,
    PLANNING_COLUMNS,
    PREDICTIONS_PREFIX,
    PROP_PREFIX,
    Corpus,
    ExclusionCounts,
    get_prefixed_names,
)
from goalie_sdk.progress import Progress
from goalie_sdk.recording.reader import ALL_SESSIONS, RecordingReader, Shard

_READ_PROGRESS_FRACTION = 0.4  # merging accounts for the remainder


@dataclass(frozen=True, kw_only=True)
class Scan:
    """The inputs and resolved options of one call to `Source.scan`.

    Attributes:
        census: If not None, counts the whole source before the first part is yielded.
    """

    inputs: list[Input]
    log_options: LogReadOptions
    recording_options: RecordingReadOptions
    keep_apart: bool
    limits: ReadLimits
    census: Census | None
    _prop_packer: PropPacker = field(default_factory=PropPacker)

    @property
    def _projection(self) -> Projection:
        return self.log_options.projection

    @cached_property
    def _readers(self) -> dict[str, RecordingReader]:
        paths = {item.name: item.content for item in self.inputs if item.is_recording}
        return open_readers(paths, is_whole_source=len(paths) == len(self.inputs))

    @cached_property
    def _source_end(self) -> SourceEnd:
        write_times = (reader.last_write_time for reader in self._readers.values())
        return SourceEnd(max(write_times, default=0.0))

    @cached_property
    def _resolved_recording_options(self) -> RecordingReadOptions:
        """`recording_options` without the outlier props. This adds the recordings to `census`."""
        options = self.recording_options
        if self.census is None:
            return options
        for reader in self._readers.values():
            for block in reader.iter_blocks(needs_outputs=options.needs_outputs):
                self.census.add_block(block)
        if options.properties is None and (outlier_props := self.census.find_outlier_props()):
            props = [name for name in self.census.list_props() if name not in outlier_props]
            if len(props) <= MAX_UNNAMED_PROPS:
                return replace(options, properties=props)
        return options

    def iter_parts(self, progress: Progress) -> Iterator[MergedPart]:
        """Yield each session once, in at least one part."""
        shards = self._plan_shards()
        for shard in shards:
            for part in self._merge_shard(shard, progress):
                if (
                    part.events.height
                    or part.dropped_rows != ExclusionCounts()
                    or shard == shards[-1]
                ):
                    part = part._replace(goal_renames=dict(self.recording_options.goal_renames))
                    for events in self._prop_packer.iter_slices(part.events):
                        yield part._replace(events=events)
                        part = part._replace(dropped_rows=ExclusionCounts(), warnings=())

    def iter_parts_again(self) -> Iterator[MergedPart]:
        """Read the source once more, without `census`. Nothing is read until the first request."""
        scan = replace(self, recording_options=self._resolved_recording_options, census=None)
        yield from scan.iter_parts(lambda fraction: None)

    def _plan_shards(self) -> list[Shard]:
        """Shard only recordings, and only if every shard is known to have the same columns."""
        has_only_recordings = len(self._readers) == len(self.inputs)
        has_memory_limit = self.limits.memory_bytes < math.inf
        if has_only_recordings and has_memory_limit and self._projection.has_fixed_columns:
            return plan_shards(self._readers.values(), self.limits)
        return [ALL_SESSIONS]

    def _merge_shard(self, shard: Shard, progress: Progress) -> Iterator[MergedPart]:
        origin_indices: dict[str, int] = {}
        default_props: dict[str, None] = {}  # these two dicts are ordered sets
        columns: dict[str, None] = {}
        skipped_rows = ExclusionCounts()
        with SessionPartitioner(self.limits) as partitioner:
            for batch in self._read_batches(shard):
                origin_index = origin_indices.setdefault(batch.origin, len(origin_indices))
                columns |= dict.fromkeys(batch.events.columns)
                self._source_end.add_events(batch.events)
                if self._projection is Projection.EXPORT:
                    batch = batch._replace(events=self._prop_packer.pack_props(batch.events))
                origin_column = pl.lit(origin_index, pl.UInt32).alias(ORIGIN_INDEX)
                partitioner.add_events(batch.events.with_columns(origin_column), batch.progress)
                default_props |= dict.fromkeys(batch.properties)
                skipped_rows += ExclusionCounts(
                    skipped=batch.skipped_count, damaged=batch.damaged_count
                )
                progress(shard.compute_total_progress(_READ_PROGRESS_FRACTION * batch.progress))

            requested_props = self.log_options.properties
            properties = tuple(default_props if requested_props is None else requested_props)
            extra_columns = self._list_extra_columns(properties, columns)

            def merge_partition(events: pl.DataFrame) -> tuple[int, MergedPart]:
                is_only_part = shard == ALL_SESSIONS and events.height == partitioner.row_count
                table, dropped_rows, warnings = merge_events(
                    events,
                    list(origin_indices),
                    extra_columns,
                    self.log_options.mapping,
                    self.recording_options.goal_renames,
                    is_export=self._projection is Projection.EXPORT,
                    sort_sessions=is_only_part,
                )
                part = MergedPart(table, properties, columns, dropped_rows, warnings)
                running_sessions = self._source_end.find_running_sessions(events)
                return events.height, part._replace(running_sessions=running_sessions)

            merged_row_count = 0
            results = prefetch_items(map(merge_partition, partitioner.iter_partitions()))
            for row_count, part in results:
                yield part._replace(dropped_rows=skipped_rows + part.dropped_rows)
                skipped_rows = ExclusionCounts()  # counted in the first part only
                merged_row_count += row_count
                merged_fraction = merged_row_count / max(partitioner.row_count, 1)
                fraction = _READ_PROGRESS_FRACTION + (1 - _READ_PROGRESS_FRACTION) * merged_fraction
                progress(shard.compute_total_progress(fraction))

    def _list_extra_columns(
        self, properties: Collection[str], columns: Collection[str]
    ) -> list[str]:
        """Return the output columns that follow those of `SCHEMA`."""
        props = dict.fromkeys([*properties, *get_prefixed_names(columns, PROP_PREFIX)])
        extra_columns = [PROP_PREFIX + name for name in props]
        extra_columns += [name for name in columns if name.startswith(PREDICTIONS_PREFIX)]
        extra_columns += [name for name in OPTIONAL_COLUMNS if name in columns]
        if not self._projection.has_fixed_columns:
            extra_columns += [name for name in PLANNING_COLUMNS if name in columns]
        return self._prop_packer.list_merged_columns(extra_columns)

    def _read_batches(self, shard: Shard) -> Iterator[SourceBatch]:
        """Yield the batches of all inputs, with `progress` relative to their total size."""
        completed_bytes, total_bytes = 0, max(sum(item.size_bytes for item in self.inputs), 1)
        for item in self.inputs:
            for batch in self._read_input(item, shard):
                events = batch.events
                if self.keep_apart:
                    prefix = pl.lit(f"{item.get_namespace(batch.origin)}/")
                    events = events.with_columns(session=prefix + pl.col("session"))
                if self.census and not item.is_recording:
                    self.census.add_events(events)
                read_bytes = completed_bytes + batch.progress * item.size_bytes
                yield batch._replace(events=events, progress=read_bytes / total_bytes)
            completed_bytes += item.size_bytes

    def _read_input(self, item: Input, shard: Shard) -> Iterator[SourceBatch]:
        options = self.log_options
        if item.is_recording:
            yield from read_recording_batches(
                self._readers[item.name], shard, self._resolved_recording_options
            )
        elif isinstance(item.content, Corpus):
            properties = None if self._projection is Projection.INSPECTION else options.properties
            yield corpus_to_batch(item.content, item.name, properties, options.predictions)
        else:
            yield from read_log_batches(item, options, self.limits)
