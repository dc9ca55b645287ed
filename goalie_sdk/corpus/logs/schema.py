"""Resolves a mapping against a log's header, giving the column spec of each event column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from goalie_sdk.corpus.logs.column_spec import (
    FILE_NAME_COLUMN,
    has_columns,
    normalize_column_name,
    resolve_spec,
)
from goalie_sdk.corpus.logs.export_format import KIND_HEADER, NATIVE_HEADERS
from goalie_sdk.corpus.logs.mapping import OPTIONAL_STANDARD_COLUMNS, STANDARD_COLUMNS, Mapping
from goalie_sdk.corpus.logs.suggestion import find_preset, suggest_mapping
from goalie_sdk.corpus.logs.usage import MappingUsage
from goalie_sdk.corpus.readers.options import Projection
from goalie_sdk.corpus.table import (
    MAX_UNNAMED_PROPS,
    PREDICTIONS_PREFIX,
    PROP_PREFIX,
    STANDARD_PREDICTIONS_COLUMN,
    get_prefixed_names,
)
from goalie_sdk.errors import DataError, Hint

_DEFAULT_PROPS = ("location", "narrative_state")
_REQUIRED_COLUMNS = ("session", "action")
_TARGET_COLUMNS = {"goal", "label"}
_PREDICTION_DETAIL_COLUMNS = ("confidence", "intent", "model")  # read only with `prediction`


class MissingColumn(DataError):
    """A log lacks the requested `column`."""

    def __init__(self, origin: str, column: str, header: Sequence[str]) -> None:
        super().__init__(origin, column, header)
        self.column = column

    def __str__(self) -> str:
        return _format_missing_column(*self.args)


class UnknownLayout(DataError):
    """A log lacks a session or an action column, so it needs a mapping.

    Attributes:
        columns: The log's header.
        reason: The message without the hint: the missing column and the available columns.
        mapping: A suggested mapping, as TOML.
        preset: The name of the preset that fits the columns, if there is one.
    """

    def __init__(
        self, origin: str, missing_column: str, columns: Sequence[str], unnest: str | None = None
    ) -> None:
        self.columns = list(columns)
        self.reason = _format_missing_column(origin, missing_column, columns)
        self.mapping = suggest_mapping(columns, unnest)
        self.preset = find_preset(columns)
        self._constructor_args = origin, missing_column, columns, unnest
        advice = "To add settings, extend this mapping," if self.preset else "Check this mapping,"
        advice += " save it as mapping.toml and"
        hint = Hint(
            python=f'{advice} pass mapping="mapping.toml":\n\n{self.mapping}',
            cli=f"{advice} add --mapping mapping.toml:\n\n{self.mapping}",
        )
        if self.preset:
            hint = Hint(
                python=f'They fit a preset: pass mapping="{self.preset}". {hint.python}',
                cli=f"They fit a preset: add --preset {self.preset}. {hint.cli}",
            )
        super().__init__(self.reason, hint=hint)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._constructor_args


class LogSchema(NamedTuple):
    """The columns to read from one log.

    Attributes:
        specs: The column spec of each event column.
        properties: The props that a model reads by default.
        is_native: Whether the log is in the format of `export_format`, which needs no mapping.
            A log with `goalie_event` but no `seq` only borrows its columns.
    """

    specs: dict[str, str]
    properties: Sequence[str]
    is_native: bool


@dataclass(frozen=True, kw_only=True)
class LogReadOptions:
    """The options that apply to every log of a scan.

    Attributes:
        properties: The props to read, or None for the defaults.
        predictions: The additional prediction columns to read.
        binned_props: The props that have bins and are therefore parsed as numbers.
        numeric_props: The props that a model reads as quantities.
        usage: Records the settings of `mapping` that match.
        voided_ids: The ids that some row of the source retracts; see `Mapping.void`.
    """

    mapping: Mapping
    properties: Sequence[str] | None
    predictions: Sequence[str]
    binned_props: Collection[str]
    numeric_props: Collection[str]
    encoding: str
    projection: Projection
    usage: MappingUsage
    voided_ids: frozenset[str] = frozenset()

    @property
    def reads_file_name(self) -> bool:
        """Whether a column or prop of the mapping refers to `FILE_NAME_COLUMN`."""
        column_specs = (
            getattr(self.mapping, key) for key in STANDARD_COLUMNS + OPTIONAL_STANDARD_COLUMNS
        )
        specs = (*column_specs, *self.mapping.props.values())
        return any(FILE_NAME_COLUMN in spec for spec in specs if spec)

    @property
    def _condition_specs(self) -> list[str]:
        return list(chain(*self.mapping.event_conditions.values(), *self.mapping.skip_conditions))

    def is_header(self, row: Sequence[str]) -> bool:
        """Whether `row` is a native header, or has the session and action columns."""
        specs = [getattr(self.mapping, key) or key for key in _REQUIRED_COLUMNS]
        if self.mapping.unnest:
            specs = [self.mapping.unnest]
        header = [*row, FILE_NAME_COLUMN]
        return KIND_HEADER in row or all(_reads_some_column(header, spec) for spec in specs)

    def resolve_schema(
        self, origin: str, header: Sequence[str], *, has_complete_header: bool
    ) -> LogSchema:
        """Return the schema of a log with `header`.

        Raises:
            UnknownLayout: The session or action column is missing.
            MissingColumn: Another requested column is missing, and `has_complete_header` is set.
        """
        is_native = has_columns(header, KIND_HEADER)
        specs = self._resolve_standard_columns(header, is_native)
        specs |= self._resolve_optional_columns(header, is_native, list(specs.values()))
        for key in _REQUIRED_COLUMNS:
            if not _reads_some_column(header, specs[key]):
                unnest = self.mapping.unnest
                if unnest and not has_columns(header, unnest):
                    raise MissingColumn(origin, unnest, header)
                raise UnknownLayout(origin, specs[key], header, unnest)
        for name in self.predictions:
            if (key := PREDICTIONS_PREFIX + name) != STANDARD_PREDICTIONS_COLUMN:
                specs[key] = key if key in header else name
        add_props = self._add_native_props if is_native else self._add_mapped_props
        schema = add_props(header, specs)
        if has_complete_header:
            for spec in (*schema.specs.values(), *(() if is_native else self._condition_specs)):
                if not has_columns(header, spec):
                    raise MissingColumn(origin, spec, header)
        return schema

    def _resolve_standard_columns(self, header: Sequence[str], is_native: bool) -> dict[str, str]:
        mapping = self.mapping
        specs: dict[str, str] = {}
        if is_native:
            specs = {"goal": "goal"}  # required, so a missing one is an error
            specs |= {
                key: name for key, name in NATIVE_HEADERS.items() if has_columns(header, name)
            }
        mapped_specs = filter(None, (mapping.action, mapping.goal, mapping.label))
        reassigned_columns = _TARGET_COLUMNS & set(map(normalize_column_name, mapped_specs))
        for key in STANDARD_COLUMNS:
            spec = getattr(mapping, key)
            if is_native and spec:  # the mapping may be meant for another log of the source
                if normalize_column_name(spec) in _TARGET_COLUMNS or not has_columns(header, spec):
                    spec = None
            elif spec is None and not is_native and key in reassigned_columns:
                continue  # with `label = "goal"`, that column is not also read as `goal`
            if spec is None:
                is_used = (
                    is_native
                    or key not in _PREDICTION_DETAIL_COLUMNS
                    or "prediction" in specs
                    or (key == "intent" and has_columns(header, mapping.arm or "arm"))
                )
                is_required = key in _REQUIRED_COLUMNS or (key == "goal" and mapping.abandoned_when)
                if is_required or (is_used and has_columns(header, key)):
                    spec = key
            if spec:
                specs[key] = spec
        return specs

    def _resolve_optional_columns(
        self, header: Sequence[str], is_native: bool, used_specs: Sequence[str]
    ) -> dict[str, str]:
        """A column that is requested as a prop, or for another purpose, is not read by its name."""
        mapping = self.mapping
        prop_specs = [*(self.properties or ()), *mapping.props.values(), *mapping.props_with_rules]
        if is_native:  # its props of these names have a prefix, unless an older version wrote it
            prop_specs = [name for name in prop_specs if PROP_PREFIX + name not in header]
        reassigned = set(map(normalize_column_name, [*prop_specs, *used_specs, *self.predictions]))
        specs: dict[str, str] = {}
        for key in OPTIONAL_STANDARD_COLUMNS:
            spec = getattr(mapping, key)
            if spec is None or (is_native and spec and not has_columns(header, spec)):
                is_used = key not in reassigned and (key != "experiment" or "arm" in specs)
                spec = key if is_used and has_columns(header, key) else ""
            if spec:
                specs[key] = spec
        return specs

    def _add_native_props(self, header: Sequence[str], specs: dict[str, str]) -> LogSchema:
        """As in a recording, every other column is a prop, and a requested prop may be missing."""
        extra_specs = {}
        for column in _list_unused_columns(header, list(specs.values())):
            has_prefix = column.startswith((PROP_PREFIX, PREDICTIONS_PREFIX))
            key = column if has_prefix else PROP_PREFIX + normalize_column_name(column)
            extra_specs[key] = column
        properties = self.properties
        if properties is None:
            properties = get_prefixed_names(extra_specs, PROP_PREFIX)
        elif self.projection is not Projection.INSPECTION:
            keys = (PROP_PREFIX + name for name in properties)
            extra_specs = {key: extra_specs[key] for key in keys if key in extra_specs}
        return LogSchema(specs | extra_specs, properties, is_native="seq" in specs)

    def _add_mapped_props(self, header: Sequence[str], specs: dict[str, str]) -> LogSchema:
        mapping, properties = self.mapping, self.properties
        if properties is None:
            defaults = [name for name in _DEFAULT_PROPS if has_columns(header, name)]
            names = dict.fromkeys([*defaults, *mapping.props, *mapping.props_with_rules])
            properties = [name for name in names if mapping.props.get(name) != ""]
        target_specs = (specs.get("label"), None if mapping.goal_when else specs.get("goal"))
        target_paths = [resolve_spec(header, spec) for spec in target_specs if spec]
        for name in properties:
            spec = specs[PROP_PREFIX + name] = mapping.props.get(name) or name
            if (paths := resolve_spec(header, spec)) and paths in target_paths:
                raise DataError(
                    f"`{name}` is the goal or label column, so a model may not read it as a prop."
                )
        if self.projection is Projection.INSPECTION:
            used_specs = [*specs.values(), *self._condition_specs, mapping.unnest or ""]
            unused = _list_unused_columns(header, used_specs)
            specs = {
                PROP_PREFIX + name.strip(): name for name in unused[:MAX_UNNAMED_PROPS]
            } | specs
        return LogSchema(specs, properties, is_native=False)


def _reads_some_column(header: Sequence[str], spec: str) -> bool:
    return has_columns(header, spec) and bool(resolve_spec(header, spec))


def _list_unused_columns(header: Sequence[str], specs: Sequence[str]) -> list[str]:
    """Return the columns that `specs` do not read, except unnamed and duplicate ones."""
    used_indices = {path.column_index for spec in specs for path in resolve_spec(header, spec)}
    return [
        name
        for index, name in enumerate(header)
        if name.strip() and index not in used_indices and header.count(name) == 1
    ]


def _format_missing_column(origin: str, spec: str, header: Sequence[str]) -> str:
    names = [name.strip()[:60] for name in header if name.strip()]
    listing = ", ".join(name if name.isprintable() else repr(name) for name in names)
    return f"{origin} has no column `{spec}`. Its columns are: {listing or 'none'}."
