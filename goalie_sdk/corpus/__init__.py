"""Reads recordings, logs and data frames into one table of events."""

from goalie_sdk.corpus.conversion import SessionEvents, iter_sessions
from goalie_sdk.corpus.logs.mapping import Mapping
from goalie_sdk.corpus.logs.schema import MissingColumn, UnknownLayout
from goalie_sdk.corpus.logs.writer import write_log
from goalie_sdk.corpus.readers.options import Projection, ReadLimits
from goalie_sdk.corpus.source import Options, Source, SourceLike, load
from goalie_sdk.corpus.table import (
    KIND,
    OPTIONAL_COLUMNS,
    PREDICTIONS_PREFIX,
    PROP_PREFIX,
    SCHEMA,
    Corpus,
    ExclusionCounts,
)

__all__ = [
    "KIND",
    "OPTIONAL_COLUMNS",
    "PREDICTIONS_PREFIX",
    "PROP_PREFIX",
    "SCHEMA",
    "Corpus",
    "ExclusionCounts",
    "Mapping",
    "MissingColumn",
    "Options",
    "Projection",
    "ReadLimits",
    "SessionEvents",
    "Source",
    "SourceLike",
    "UnknownLayout",
    "iter_sessions",
    "load",
    "write_log",
]
