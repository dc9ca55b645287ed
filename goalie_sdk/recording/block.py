"""A block: the records of some sessions, as consecutive runs that each belong to one session."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from goalie_sdk.recording.column_builder import ColumnBuilder
from goalie_sdk.recording.columns import (
    Columns,
    Indices,
    compute_offsets,
    concatenate_columns,
    expand_ranges,
)
from goalie_sdk.recording.database import compute_bucket
from goalie_sdk.recording.records import Chunk

BLOCK_RECORDS = 4096  # the target size; a run is never split


@dataclass(frozen=True)
class Block:
    """`sessions`, `players`, `written` and `run_lengths` have one item per run.

    Attributes:
        written: The Unix time of the commit of the run's last record.
        goal_renames, key_id: See `JournalEntry`.
    """

    sessions: list[str]
    players: list[str]
    written: NDArray[np.float64]
    run_lengths: Indices
    columns: Columns
    goal_renames: dict[str, str] = field(default_factory=dict)
    key_id: str | None = None

    @property
    def record_count(self) -> int:
        return len(self.columns.prop_counts)

    @cached_property
    def buckets(self) -> Indices:
        """The `compute_bucket` of each run's session."""
        return np.fromiter(map(compute_bucket, self.sessions), np.int64)

    @cached_property
    def run_offsets(self) -> Indices:
        """The index of each run's first record."""
        return compute_offsets(self.run_lengths)

    @cached_property
    def last_seqs(self) -> Indices:
        """The highest `seq` of each run."""
        last_seqs = np.maximum.reduceat(self.columns.arrays["seq"], self.run_offsets)
        return last_seqs.astype(np.int64)

    def take_runs(self, runs: Indices) -> Block:
        """Return the runs at the indices `runs`."""
        lengths, run_list = self.run_lengths[runs], runs.tolist()
        return Block(
            [self.sessions[run] for run in run_list],
            [self.players[run] for run in run_list],
            self.written[runs],
            lengths,
            self.columns.take_rows(expand_ranges(self.run_offsets[runs], lengths)),
            self.goal_renames,
            self.key_id,
        )

    def filter_runs(self, mask: Sequence[bool] | NDArray[np.bool_]) -> Block:
        """Return the runs at which `mask` is true."""
        runs = np.flatnonzero(mask)
        return self if len(runs) == len(mask) else self.take_runs(runs)


def convert_chunks(chunks: Sequence[Chunk], *, with_outputs: bool = True) -> Block:
    """Return a block with one run for each of `chunks`."""
    builder, records = ColumnBuilder(), [*chain(*(chunk.records for chunk in chunks))]
    builder.add_records(records, with_outputs=with_outputs)
    return Block(
        [chunk.session for chunk in chunks],
        [chunk.player for chunk in chunks],
        np.array([chunk.written for chunk in chunks], np.float64),
        np.array([len(chunk.records) for chunk in chunks], np.int64),
        builder.get_columns().take_rows(np.arange(len(records))),
    )


def concatenate_blocks(blocks: Sequence[Block], column_names: Iterable[str]) -> Block:
    """Join the runs of one or more blocks, keeping only the columns `column_names`."""
    return Block(
        [*chain(*(block.sessions for block in blocks))],
        [*chain(*(block.players for block in blocks))],
        np.concatenate([block.written for block in blocks]),
        np.concatenate([block.run_lengths for block in blocks]),
        concatenate_columns([block.columns for block in blocks], column_names),
        dict(chain(*(block.goal_renames.items() for block in blocks))),
    )
