"""`SourceBatch`: the unmerged events that every reader produces."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from goalie_sdk.corpus.readers.cells import encode_goal_lists
from goalie_sdk.corpus.table import (
    GOAL_LIST_COLUMNS,
    OPTIONAL_COLUMNS,
    PLANNING_COLUMNS,
    PREDICTIONS_PREFIX,
    PROP_PREFIX,
    SCHEMA,
    Corpus,
    get_prefixed_names,
)

# Temporary columns that `merge_events` reads and removes.
ORIGIN_INDEX = "_origin_index"  # identifies the batch's `origin`
ROW_NUMBER = "_row_number"  # the 1-based row in a log, for error messages
HAS_NATIVE_SEQ = "_has_native_seq"  # `seq` is the protocol's, so a missing value is a gap
WRITE_TIME = "_write_time"  # when a recording stored the event; the earliest duplicate is kept
IS_TIME_OF_DAY = "_is_time_of_day"  # `time` has no date, so it wraps at midnight
TIME_TIEBREAKER = "_time_tiebreaker"  # orders the times that are equal only as Float64 seconds
IS_RUNNING = "_is_running"  # `Corpus.running_sessions` had the session when it was exported
MIN_UNIX_TIME_S = 1e8  # the year 1973; a smaller `time` is elapsed time


class SourceBatch(NamedTuple):
    """Events of one input, in any order.

    Attributes:
        origin: The input's name in error messages.
        events: Only the columns that the input has, with `GOAL_LIST_COLUMNS` as JSON strings.
        progress: The fraction of the input that has been read.
        properties: The props that a model reads by default.
        skipped_count: The number of rows that were not events.
        damaged_count: The number of damaged rows or files of a recording that were skipped.
    """

    origin: str
    events: pl.DataFrame
    progress: float
    properties: Sequence[str]
    skipped_count: int = 0
    damaged_count: int = 0


def corpus_to_batch(
    corpus: Corpus, origin: str, properties: Sequence[str] | None, predictions: Sequence[str]
) -> SourceBatch:
    """Convert a loaded corpus, without parsing it again, for merging with other inputs.

    Args:
        properties: The props to keep. None keeps all props and all prediction columns.
        predictions: The additional prediction columns to keep if `properties` is not None.
    """
    events = corpus.events
    if properties is not None:
        requested = {
            *SCHEMA,
            *OPTIONAL_COLUMNS,
            *PLANNING_COLUMNS,
            *(PROP_PREFIX + name for name in properties),
            *(PREDICTIONS_PREFIX + name for name in predictions),
        }
        events = events[[name for name in events.columns if name in requested]]
    events = events.with_row_index(ROW_NUMBER, offset=1).with_columns(
        pl.lit(True).alias(HAS_NATIVE_SEQ),
        corpus.is_censored.alias(IS_RUNNING),
        *(
            encode_goal_lists(events[name]).alias(name)
            for name in GOAL_LIST_COLUMNS
            if name in events
        ),
    )
    return SourceBatch(origin, events, 1.0, get_prefixed_names(events.columns, PROP_PREFIX))
