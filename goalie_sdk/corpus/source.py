"""`Source`: a lazy description of the recordings, logs and data frames to read."""

import logging
import math
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import polars as pl

from goalie_sdk.corpus.logs.mapping import Mapping, MappingLike, read_mapping
from goalie_sdk.corpus.logs.names import KnownNames, respell_integers
from goalie_sdk.corpus.logs.preprocessing import add_voided_ids
from goalie_sdk.corpus.logs.schema import LogReadOptions
from goalie_sdk.corpus.logs.usage import MappingUsage
from goalie_sdk.corpus.merged_part import MergedPart, apply_served_renames
from goalie_sdk.corpus.outliers import Census, drop_outliers
from goalie_sdk.corpus.readers.inputs import expand_inputs
from goalie_sdk.corpus.readers.options import Projection, ReadLimits
from goalie_sdk.corpus.readers.recordings import RecordingReadOptions
from goalie_sdk.corpus.scan import Scan
from goalie_sdk.corpus.table import (
    PREDICTIONS_PREFIX,
    PROP_PREFIX,
    STANDARD_PREDICTIONS_COLUMN,
    Corpus,
    format_source_warnings,
    get_prefixed_names,
    merge_rules,
)
from goalie_sdk.encoding import Rules
from goalie_sdk.errors import DataError
from goalie_sdk.events import MAX_PROPS
from goalie_sdk.progress import Progress

# A file path, directory or glob; a polars or pandas frame; a Corpus; a list of those; or a Source.
type SourceLike = Any


class Options(TypedDict, total=False):
    """Keyword arguments that control how a source is read.

    Attributes:
        properties: The props to read. The default is `location` and `narrative_state` for a log,
            and all props for a recording. `()` reads none, which is fastest.
        predictions: Additional prediction columns, loaded as `predictions.<name>`.
        mapping: For a log with non-standard columns: a TOML path, a preset name or a dict.
        encoding: The encoding of text files.
        keep_apart: Treat sessions with the same id in different files as different sessions.
        keep_outliers: Also read a player whose labels or prop names would dominate the others'.
    """

    properties: Sequence[str] | None
    predictions: Sequence[str]
    mapping: MappingLike | None
    encoding: str
    keep_apart: bool
    keep_outliers: bool


@dataclass(frozen=True)
class Source:
    """The inputs to read and their `Options`. Create one with `Source.of`. It is picklable.

    Attributes:
        model_rules: The rules of the model that reads the result; set by `for_model`.
        model_names: Likewise, the model's action and goal names.
        numeric_props: The props that are known to be quantities, whose separators are parsed.
        limits: The sizes of the chunks, blocks and parts in which the inputs are read.
    """

    inputs: tuple[Any, ...]
    properties: tuple[str, ...] | None = None
    predictions: tuple[str, ...] = ()
    mapping: Mapping = field(default_factory=Mapping)
    encoding: str = "utf-8"
    keep_apart: bool = False
    keep_outliers: bool = False
    model_rules: Rules | None = None
    model_names: KnownNames | None = None
    numeric_props: tuple[str, ...] = ()
    limits: ReadLimits = field(default_factory=ReadLimits)

    @classmethod
    def of(cls, source: SourceLike, **options: Unpack[Options]) -> Self:
        """Create a source. If `source` is a `Source`, override the options that are not None."""
        overrides: dict[str, Any] = {
            key: value for key, value in options.items() if value is not None
        }
        for key in overrides.keys() & {"properties", "predictions"}:
            names = overrides[key].split(",") if isinstance(overrides[key], str) else overrides[key]
            overrides[key] = tuple(dict.fromkeys(names))
        if "mapping" in overrides:
            overrides["mapping"] = read_mapping(overrides["mapping"])
        if isinstance(source, cls):
            return replace(source, **overrides)
        return cls(tuple(source) if isinstance(source, list | tuple) else (source,), **overrides)

    def for_model(
        self,
        properties: Sequence[str] | None,
        rules: Rules,
        names: KnownNames | None = None,
        numeric_props: tuple[str, ...] = (),
    ) -> Self:
        """Return a source that yields the input of a model; see `Corpus.with_rules`.

        Args:
            properties: The props that the model reads. None keeps `self.properties`.
            rules: The model's rules.
            names: The model's names, which decide whether a log's `15.0` is read as `15`.
            numeric_props: Those of `properties` that the model reads as quantities.
        """
        properties = self.properties if properties is None else tuple(properties)
        return replace(
            self,
            properties=properties,
            model_rules=rules,
            model_names=names,
            numeric_props=numeric_props,
        )

    def __str__(self) -> str:
        names = [
            str(item) if isinstance(item, str | os.PathLike) else "the table"
            for item in self.inputs
        ]
        if len(names) > 3:
            return f"{names[0]} and {len(names) - 1} more"
        return ", ".join(names or ["the source"])

    def check_output_path(self, output_path: str | os.PathLike[str]) -> None:
        """Raise `DataError` if `output_path` is one of the source's files."""
        if not Path(output_path).exists():
            return
        for item in expand_inputs(self.inputs):
            if isinstance(item.content, Path) and item.content.samefile(output_path):
                raise DataError(f"{output_path} is also an input. Choose another output path.")

    def load(self) -> Corpus:
        """Read all sessions into memory."""
        (corpus,) = replace(self, limits=replace(self.limits, memory_bytes=math.inf)).parts()
        return corpus

    def parts(self, progress: Progress | None = None) -> Iterator[Corpus]:
        """Equivalent to `scan(Projection.DEFAULT, progress=progress)`."""
        return self.scan(Projection.DEFAULT, progress=progress)

    def scan(
        self,
        projection: Projection,
        *,
        players: Collection[str] | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Corpus]:
        """Yield each session once, in parts that fit in memory and have the same columns.

        A small source is one part. A large one may be sorted in the system's temporary directory.

        Args:
            projection: The columns and rows to read.
            players: Read only the sessions of these players. None reads all.
            progress: Called with the completed fraction, from 0 to 1.
        """
        usage = MappingUsage(self.mapping)
        parts = self._iter_parts(projection, players, progress or (lambda fraction: None), usage)
        return usage.attach_warnings(parts) if players is None else parts

    def _iter_parts(
        self,
        projection: Projection,
        players: Collection[str] | None,
        progress: Progress,
        usage: MappingUsage,
    ) -> Iterator[Corpus]:
        def build_corpus(part: MergedPart) -> Corpus:
            if projection is Projection.EXPORT:
                part = apply_served_renames(part, self.inputs)
            return self._build_corpus(part, players, usage)

        match self.inputs:
            case [Corpus() as corpus]:
                part = MergedPart.from_corpus(corpus, self.properties)
                yield replace(build_corpus(part), outliers=corpus.outliers)
            case _:
                scan = self._create_scan(projection, players, usage)
                parts: Iterator[Corpus] = map(build_corpus, scan.iter_parts(progress))
                if scan.census:
                    second_pass = map(build_corpus, scan.iter_parts_again())
                    parts = drop_outliers(parts, second_pass, scan.census, self.properties or ())
                yield from parts
        progress(1.0)

    def _create_scan(
        self, projection: Projection, players: Collection[str] | None, usage: MappingUsage
    ) -> Scan:
        if projection.has_fixed_columns and self.properties is None:
            projection = Projection.DEFAULT
        elif projection is Projection.MODEL_INPUT and self.predictions:
            projection = Projection.SCORING
        log_options = LogReadOptions(
            mapping=self.mapping,
            properties=self.properties,
            predictions=self.predictions,
            binned_props={*self.mapping.bins, *(self.model_rules or Rules()).bins},
            numeric_props=self.numeric_props,
            encoding=self.encoding,
            projection=projection,
            usage=usage,
        )
        inputs = expand_inputs(self.inputs)
        census = None
        if not (self.keep_outliers or projection is Projection.EXPORT or players is not None):
            includes_props = self.properties is None or projection is Projection.INSPECTION
            rules = merge_rules(self.model_rules or Rules(), self.mapping.rules)
            census = Census(rules, includes_props=includes_props)
        return Scan(
            inputs=inputs,
            log_options=add_voided_ids(log_options, inputs, self.limits),
            recording_options=RecordingReadOptions(self.properties, players, projection),
            keep_apart=self.keep_apart,
            limits=self.limits,
            census=census,
        )

    def _build_corpus(
        self, part: MergedPart, players: Collection[str] | None, usage: MappingUsage
    ) -> Corpus:
        self._check_predictions(part.source_columns)
        if self.model_rules is None:  # a model treats a missing prop as absent, as when serving
            self._check_props(part.source_columns)
        events = part.events
        if "prediction" in self.predictions:
            events = events.with_columns(pl.col("prediction").alias(STANDARD_PREDICTIONS_COLUMN))
        if players is not None:
            events = events.filter(pl.col("player").is_in(list(players)))

        rules = self.mapping.rules
        for item in self.inputs:
            if isinstance(item, Corpus):
                rules = merge_rules(item.rules, rules)
        if usage.has_log or isinstance(self.inputs[0], Corpus):  # a recording has the names as sent
            all_rules = merge_rules(self.model_rules or Rules(), rules)
            events = respell_integers(
                events,
                self.model_names or KnownNames(),
                all_rules,
                strip_unknown=usage.has_third_party_log,
            )
        if self.model_rules is None:
            # A model trained on a recording keeps ignoring what the serving model ignored.
            rules = merge_rules(Rules(ignore=_find_always_ignored_actions(events)), rules)
            # Goals are recorded as the game sent them, and predictions under the model's names.
            if served_names := part.goal_renames:
                renames = {sent: rules.rename_goal(name) for sent, name in served_names.items()}
                rules = merge_rules(Rules(renames={"goal": renames}), rules)
        corpus = Corpus(
            events, part.properties, rules, part.dropped_rows, part.warnings, part.running_sessions
        )
        return corpus if self.model_rules is None else corpus.with_rules(self.model_rules)

    def _check_predictions(self, columns: Collection[str]) -> None:
        for name in self.predictions:
            if PREDICTIONS_PREFIX + name not in (*columns, STANDARD_PREDICTIONS_COLUMN):
                raise DataError(f"{self} has no column `{name}` of predictions.")

    def _check_props(self, columns: Collection[str]) -> None:
        required = self.mapping.props_with_rules if self.properties is None else self.properties
        for name in required:
            if PROP_PREFIX + name not in columns and self.mapping.props.get(name) != "":
                raise DataError(
                    f"{self} has no prop `{name}`. Its props are: {self._format_available_props()}."
                )

    def _format_available_props(self) -> str:
        first_part = next(replace(self, properties=()).scan(Projection.INSPECTION))
        names = get_prefixed_names(first_part.events.columns, PROP_PREFIX)
        if len(names) > MAX_PROPS:
            names = (*names[:MAX_PROPS], "…")
        return ", ".join(names) or "none"


def _find_always_ignored_actions(events: pl.DataFrame) -> tuple[str, ...]:
    """Return the sorted action names that occur only on `ignored` rows."""
    if not (events["kind"] == "ignored").any():
        return ()
    actions = events.group_by("action").agg(always_ignored=(pl.col("kind") == "ignored").all())
    return tuple(actions.filter("always_ignored")["action"].sort())


def log_source_warnings(corpus: Corpus) -> None:
    """Log the warnings of `corpus`, for a caller whose result has no list of warnings."""
    for warning in format_source_warnings(corpus.dropped_rows, corpus.warnings):
        logging.getLogger(__name__).warning("Warning: %s", warning)


def load(source: SourceLike, **options: Unpack[Options]) -> Corpus:
    """Read an entire source into memory.

    Raises:
        DataError: The source is missing, corrupt or ambiguous, or lacks a requested column.
    """
    return Source.of(source, **options).load()
