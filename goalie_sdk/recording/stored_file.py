"""The read interface that each recording format implements."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from goalie_sdk.recording.block import Block
from goalie_sdk.recording.codec import BlockSummary
from goalie_sdk.recording.database import is_corruption


class Catalog(NamedTuple):
    """The content of a file at one moment.

    Attributes:
        summaries: By id, the compacted rows. Format 1 has only estimated record counts.
        journal_blocks: The records that are in none of those rows.
        session_count: An estimate of the number of compacted sessions.
        last_write_time: The Unix time of the last commit, or 0.
    """

    summaries: dict[int, BlockSummary]
    journal_blocks: list[Block]
    session_count: int
    last_write_time: float


class StoredFile(ABC):
    """An open recording file. Call its methods in a transaction. They skip damaged rows.

    Attributes:
        damage: The table and id of each damaged row that was met. The id 0 stands for any number
            of unidentified rows.
        needs_outputs: If False, `iter_blocks` may omit the columns of a model's outputs.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db, self.needs_outputs = db, True
        self.damage: set[tuple[str, int]] = set()

    @abstractmethod
    def read_edit_count(self) -> int:
        """Return a number that changes when an erasure may have outdated a `Catalog`."""

    @abstractmethod
    def read_catalog(self) -> Catalog:
        """List the compacted rows and load the journal."""

    @abstractmethod
    def iter_blocks(self, row_ids: Sequence[int]) -> Iterator[Block]:
        """Yield the records of some of the rows that `Catalog.summaries` lists."""

    @abstractmethod
    def iter_session_runs(self, session: str, after_seq: int, reverse: bool) -> Iterator[Block]:
        """Yield a session's runs by their last `seq`, omitting most that end by `after_seq`."""

    def check_structure(self) -> None:
        """Check SQLite's own structures, whose damage can hide the last rows of a table."""
        with self._record_corruption("sqlite"):
            (result,) = self.db.execute("PRAGMA quick_check(1)").fetchone()
            if result != "ok" and not self.damage:
                self.damage.add(("sqlite", 0))

    @contextmanager
    def _record_corruption(self, table: str, row_id: int = 0) -> Iterator[None]:
        """Add a corruption error of the block to `damage` instead of raising it."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            if not is_corruption(error):
                raise
            self.damage.add((table, row_id))
