"""`Mapping`: how the columns of a third-party log map to the standard columns.

Each column setting is a column spec (see `column_spec`), such as a JSON path (`data.level`) or a
template (`"{event}:{data.target}"`). `""` disables the column.
"""

import os
import re
import tomllib
from functools import cache
from itertools import pairwise
from math import isfinite
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct, field

from goalie_sdk.encoding import Rules, normalize_prop_value
from goalie_sdk.errors import DataError

type CellValue = str | int | float | bool
type Condition = dict[str, CellValue | list[CellValue]]
STANDARD_COLUMNS = (
    *("session", "player", "seq", "time", "action", "goal", "label", "candidates"),
    *("prediction", "confidence", "intent", "model"),
)
OPTIONAL_STANDARD_COLUMNS = ("arm", "experiment", "likely_goals", "quit_risk", "struggle")
ARMS = ("treatment", "control")
_PRESET_DIRECTORY = Path(__file__).with_name("presets")
_MAX_MAPPING_BYTES = 1 << 20
_MAX_KEY_PARTS = 100
# Parsing a dotted key takes quadratic time and memory.
_LONG_DOTTED_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){{{_MAX_KEY_PARTS}}}"""
)


class Voiding(Struct, frozen=True, forbid_unknown_fields=True):
    """A row that satisfies `when` retracts the rows whose `id` equals its `target`."""

    when: Annotated[Condition, msgspec.Meta(min_length=1)]
    target: str
    id: str


class Mapping(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The column specs and parse settings of a log. A None column uses its standard name.

    Attributes:
        props: The column spec of each prop, by prop name.
        unnest: The column spec of a list of events in each row; see `unnest`.
        goal_when: If set, only a row that satisfies it achieves a goal; see `conditions`.
        abandoned_when: A row that satisfies it abandons the goal in its `goal` column.
        finished_when: A session with a row that satisfies it completed the game, so is no quit.
        skip_when: A row is skipped if it satisfies this condition, or one in this list.
        void: How one row retracts another. Both are skipped.
        anonymous: Player ids that mean that the player is unknown.
        order: For a log without `seq`: sort each session by time, or keep or reverse the row
            order. None infers it.
        duplicates: Whether rows without `seq` that repeat earlier rows are copies. None infers it.
        time_unit: The unit of numeric times. If None, a Unix time's magnitude gives its unit.
        time_format: A `strftime` format for dates that are not ISO 8601.
        decimal: The decimal separator, for files in which it is ambiguous.
        blank: Strings to read as an empty cell, such as R's `NA`.
        ignore: Actions that a model never reads.
        bins: The increasing bin edges of each numeric prop.
        renames: Maps old names to new names, under "action", "goal", "arm" or a prop name.
    """

    session: str | None = None
    player: str | None = None
    seq: str | None = None
    time: str | None = None
    action: str | None = None
    goal: str | None = None
    label: str | None = None
    candidates: str | None = None
    prediction: str | None = None
    confidence: str | None = None
    intent: str | None = None
    model: str | None = None
    arm: str | None = None
    experiment: str | None = None
    likely_goals: str | None = None
    quit_risk: str | None = None
    struggle: str | None = None
    props: dict[str, str] = field(default_factory=dict)
    goal_when: Condition = field(default_factory=dict)
    abandoned_when: Condition = field(default_factory=dict)
    finished_when: Condition = field(default_factory=dict)
    skip_when: Condition | list[Condition] = field(default_factory=dict)
    unnest: str | None = None
    void: Voiding | None = None
    anonymous: tuple[str, ...] = ()
    order: Literal["time", "file", "reverse"] | None = None
    duplicates: Literal["drop", "keep"] | None = None
    time_unit: Literal["days", "s", "ms", "us", "ns"] | None = None
    time_format: str | None = None
    decimal: Literal[".", ","] | None = None
    blank: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    bins: dict[str, tuple[float, ...]] = field(default_factory=dict)
    renames: dict[str, dict[str, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for prop, edges in self.bins.items():
            is_increasing = all(lower < upper for lower, upper in pairwise(edges))
            if not (edges and all(map(isfinite, edges)) and is_increasing):
                raise ValueError(
                    f"`bins.{prop}` must be finite, increasing numbers such as [10, 50], "
                    f"got {list(edges)}"
                )
        for column, renames in self.renames.items():
            if chained := [new for new in renames.values() if renames.get(new, new) != new]:
                raise ValueError(
                    f"`renames.{column}` has the target {chained[0]!r}, which is renamed too; "
                    "map each old name directly to its final name"
                )
        if self.goal_when and not self.goal:
            raise ValueError("`goal_when` needs `goal`, the column that contains the goal name")
        if self.abandoned_when and self.goal == "":
            raise ValueError("`abandoned_when` needs `goal`, the column of the goal name")
        if "" in (self.session, self.action):
            raise ValueError("`session` and `action` must not be empty")

    @property
    def event_conditions(self) -> dict[str, Condition]:
        """The non-empty conditions that give a row a meaning, by key."""
        keys = ("goal_when", "abandoned_when", "finished_when")
        return {key: condition for key in keys if (condition := getattr(self, key))}

    @property
    def arm_renames(self) -> dict[str, str]:
        """`renames.arm`, or nothing if its new names are not arms, so that it renames a prop."""
        renames = self.renames.get("arm", {})
        return renames if all(name.lower() in ARMS for name in renames.values()) else {}

    @property
    def skip_conditions(self) -> list[Condition]:
        """The non-empty conditions of `skip_when`."""
        return _list_conditions(self.skip_when)

    @property
    def custom_skip_conditions(self) -> list[Condition]:
        """The `skip_conditions` that do not come from a preset."""
        return [item for item in self.skip_conditions if item not in _list_preset_skip_conditions()]

    @property
    def props_with_rules(self) -> list[str]:
        """The props that have bins or renames."""
        renames = self.rules.renames
        return [*self.bins, *(name for name in renames if name not in ("action", "goal"))]

    @property
    def rules(self) -> Rules:
        """The settings that change a model's input, which the model file stores."""
        renames = {
            column: names if column in ("action", "goal") else _normalize_prop_renames(names)
            for column, names in self.renames.items()
            if not (column == "arm" and self.arm_renames)
        }
        action_renames = renames.get("action", {})
        ignore = tuple(action_renames.get(name, name) for name in self.ignore)
        return Rules(renames, self.bins, ignore)


type MappingLike = Mapping | dict[str, Any] | str | os.PathLike[str]


def list_presets() -> list[str]:
    """Return the names of the mappings that ship with the SDK."""
    return sorted(path.stem for path in _PRESET_DIRECTORY.glob("*.toml"))


def read_mapping(*layers: MappingLike | None) -> Mapping:
    """Merge TOML files, preset names or dicts into one mapping. Later layers take precedence."""
    settings: dict[str, Any] = {}
    for layer in layers:
        settings = _merge_settings(settings, _load_settings(layer))
    try:
        return msgspec.convert(settings, Mapping)
    except msgspec.ValidationError as error:
        paths = [layer for layer in layers if isinstance(layer, str | os.PathLike)]
        subject = f"The mapping {paths[-1]}" if paths else "The mapping"
        message = f"{subject} is not valid: {str(error).replace('`$.', '`')}."
        if "unknown field" in str(error):
            message += f" Its keys are {', '.join(('preset', *Mapping.__struct_fields__))}."
        raise DataError(message) from error


@cache
def _list_preset_skip_conditions() -> list[Condition]:
    return [item for name in list_presets() for item in read_mapping(name).skip_conditions]


def _list_conditions(conditions: Any) -> list[Any]:
    return list(filter(None, conditions if isinstance(conditions, list) else [conditions]))


def _normalize_prop_renames(renames: dict[str, str]) -> dict[str, str]:
    return {
        normalize_prop_value(old) or "": normalize_prop_value(new) or ""
        for old, new in renames.items()
    }


def _load_settings(layer: MappingLike | None) -> dict[str, Any]:
    if isinstance(layer, Mapping):
        return dict(msgspec.to_builtins(layer))
    if layer is None or isinstance(layer, dict):
        settings = dict(layer or {})
    elif layer in list_presets():
        return _load_settings(_PRESET_DIRECTORY / f"{layer}.toml")
    else:
        settings = _read_toml(layer)
    if (preset := settings.pop("preset", None)) is None:
        return settings
    if preset not in list_presets():
        raise DataError(f"There is no preset {preset!r}. Choose from {', '.join(list_presets())}.")
    return _merge_settings(_load_settings(preset), settings)


def _read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    depth_message = f"The mapping {path} is nested over {_MAX_KEY_PARTS} levels deep; it needs 4."
    try:
        if Path(path).stat().st_size > _MAX_MAPPING_BYTES:
            raise DataError(f"The mapping {path} is larger than {_MAX_MAPPING_BYTES:,} bytes.")
        text = Path(path).read_text("utf-8-sig")
        if _LONG_DOTTED_KEY.search(text):
            raise DataError(depth_message)
        return tomllib.loads(text)
    except OSError as error:
        raise DataError(f"Cannot read the mapping {path}: {error.strerror}.") from error
    except ValueError as error:
        raise DataError(f"The mapping {path} is not TOML in UTF-8: {error}.") from error
    except RecursionError as error:
        raise DataError(depth_message) from error


def _merge_settings(base: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """Merge `props`, `bins` and `renames`, and join `skip_when`. `override` replaces the rest."""
    merged = base | override
    for key in base.keys() & override.keys() & {"props", "bins", "renames"}:
        merged[key] = _merge_tables(base[key], override[key])
    if base.get("skip_when") and override.get("skip_when"):
        base_conditions = _list_conditions(base["skip_when"])
        merged["skip_when"] = base_conditions + _list_conditions(override["skip_when"])
    if override.get("goal") == "" and "goal_when" not in override:
        merged.pop("goal_when", None)
    return merged


def _merge_tables(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    merged: dict[str, Any] = base | {
        key: _merge_tables(base.get(key), value) for key, value in override.items()
    }
    return merged
