"""Encoding of names as action-property indices, shared by training, serving and replay.

An event becomes one row of indices: its action, each prop that the model reads, and its achieved
goal. Each column has its own index space: 0 is `ABSENT`, 1 is `UNSEEN` (not in the vocabulary), and
the vocabulary's names follow in order. An action's goal column is `ABSENT`, and so is every other
column of an `achieved` event. An `abandoned` event is like an `achieved` event of an `UNSEEN` goal.
The other events have only `ABSENT`.

An event also becomes one row of values, with a column per numeric prop; see `parse_number`.
"""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from goalie_sdk.events import Abandoned, Achieved, Action, Event, PropValue

ABSENT, UNSEEN, FIRST_NAME = 0, 1, 2
UNKNOWN_ELAPSED = -1.0
_MAX_ELAPSED_S = 1e9
MAX_MAGNITUDE = 1e15  # of a numeric prop, so that its square is finite in float32
_MAX_UNSEEN_NAMES = 1000
_MAX_CACHED_ALIASES = 1000  # per column: other forms of known names, such as 3 for "3"
_UNSEEN_BYTES = np.int32(UNSEEN).tobytes()
_INTEGRAL_DECIMAL = re.compile(r"(0|-?[1-9][0-9]*)\.0+")
_DECIMAL = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_NUMBER_TYPES = frozenset({float, int})
_NO_PROPS: dict[str, PropValue] = {}

type Indices = NDArray[np.int32]
type Values = NDArray[np.float32]
type Times = NDArray[np.float64]
type UnseenNames = list[tuple[str, str]]
"""One (column, name) pair per occurrence of a name that is not in the vocabulary."""


def normalize_prop_value(value: PropValue) -> str | None:
    """Return the canonical string of a prop value from the wire or a log, or None if it is empty.

    >>> [normalize_prop_value(value) for value in (3, 3.0, " 3.0", "007", True, "TRUE", "", None)]
    ['3', '3', '3', '007', 'true', 'true', None, None]
    """
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    if match := _INTEGRAL_DECIMAL.fullmatch(text):
        return match[1]
    return text or None


def parse_number(value: PropValue) -> float:
    """Return a numeric prop's value, clipped to `MAX_MAGNITUDE`; NaN if it is no finite number.

    >>> [parse_number(value) for value in (3, " 2.5e1", 1e300, "n/a", True, math.inf, None)]
    [3.0, 25.0, 1000000000000000.0, nan, nan, nan, nan]
    """
    text = str(value).strip()
    if not _DECIMAL.fullmatch(text) or math.isinf(number := float(text)):
        return math.nan
    return min(max(number, -MAX_MAGNITUDE), MAX_MAGNITUDE)


class Rules(Struct, frozen=True, omit_defaults=True):
    """Transformations applied to names before the vocabulary lookup. A model file stores them.

    Attributes:
        renames: Maps "action", "goal" or a prop name to a mapping from old name to new name.
        bins: Maps a numeric prop to its ascending bin edges.
        ignore: Actions that the model does not read. They get an `ack` and are not scored.
    """

    renames: dict[str, dict[str, str]] = field(default_factory=dict)
    bins: dict[str, tuple[float, ...]] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()

    def apply_rename(self, column: str, name: str) -> str:
        """Return the new name for `name` in `column`, or `name` if it is not renamed."""
        return self.renames.get(column, {}).get(name, name)

    def rename_goal(self, goal: str) -> str:
        """Return the name that the model uses for `goal`."""
        return self.apply_rename("goal", goal)

    def get_ignored_actions(self) -> frozenset[str]:
        """Return the actions in `ignore` and the old names that are renamed to them."""
        renames = self.renames.get("action", {})
        return frozenset(self.ignore) | {old for old, new in renames.items() if new in self.ignore}

    def transform_prop(self, prop: str, value: PropValue) -> str | None:
        """Normalize, rename and bin a prop value.

        >>> rules = Rules(bins={"hp": (10, 50)})
        >>> [rules.transform_prop("hp", hp) for hp in (3, "10", 99.5, "dead")]
        ['<10', '10..50', '>=50', 'dead']
        """
        if (text := normalize_prop_value(value)) is None:
            return None
        text = self.apply_rename(prop, text)
        return _get_bin_label(text, edges) if (edges := self.bins.get(prop)) else text


def _get_bin_label(text: str, edges: Sequence[float]) -> str:
    """Return the label of the bin that contains `text`, or `text` if it is not a number."""
    try:
        number = float(text)
    except ValueError:
        return text
    if math.isnan(number):
        return text
    index = bisect_right(edges, number)
    if index == 0:
        return f"<{normalize_prop_value(edges[0])}"
    if index == len(edges):
        return f">={normalize_prop_value(edges[-1])}"
    return f"{normalize_prop_value(edges[index - 1])}..{normalize_prop_value(edges[index])}"


class Vocabulary(Struct, frozen=True):
    """A model's action, prop value and goal names, in index order.

    Attributes:
        props: The values of each categorical prop.
        numeric: The props that are read as quantities. `rules` does not apply to them.
    """

    actions: tuple[str, ...]
    props: dict[str, tuple[str, ...]]
    goals: tuple[str, ...]
    rules: Rules = field(default_factory=Rules)
    numeric: tuple[str, ...] = ()

    @property
    def column_sizes(self) -> list[int]:
        """The number of indices in each column, including `ABSENT` and `UNSEEN`."""
        columns = (self.actions, *self.props.values(), self.goals)
        return [FIRST_NAME + len(names) for names in columns]


class UnseenCounter(Counter[str]):
    """Occurrence counts of up to 1,000 unseen names.

    At that limit the rarer half is merged into "…", so that junk names cannot exclude later ones.
    """

    def add_name(self, name: str, count: int = 1) -> None:
        """Add `count` occurrences of `name`."""
        if name not in self and len(self) >= _MAX_UNSEEN_NAMES:
            rare_items = self.most_common()[_MAX_UNSEEN_NAMES // 2 :]
            merged_count = sum(self.pop(rare_name) for rare_name, _ in rare_items)
            self["…"] += merged_count
        self[name] += count


class ColumnEncoder(dict[PropValue, int]):
    """The lookup table of one column: `column[value]` returns an index for any value.

    Attributes:
        name: "action", "goal" or a prop name.
        normalize: Returns the name that a value is looked up under, or None if it is absent.
    """

    def __init__(
        self, name: str, names: Sequence[str], normalize: Callable[..., str | None]
    ) -> None:
        self.name, self.normalize = name, normalize
        self._indices = {known: index for index, known in enumerate(names, FIRST_NAME)}
        self.update({known: i for known, i in self._indices.items() if normalize(known) == known})
        self[None] = ABSENT

    def __missing__(self, value: PropValue) -> int:
        if (name := self.normalize(value)) is None:
            return ABSENT
        index = self._indices.get(name, UNSEEN)
        is_cacheable = index != UNSEEN and value not in (0, 1)  # as dict keys, 1 == True
        if is_cacheable and len(self) < len(self._indices) + _MAX_CACHED_ALIASES:
            self[value] = index
        return index


class Encoder:
    """Converts events to rows of indices and values. Encoding has no observable side effect.

    Attributes:
        columns: The lookup tables for the action, each prop and the achieved goal, in that order.
        numeric_props: The prop of each column of `encode_values`.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        rules, self.numeric_props = vocabulary.rules, vocabulary.numeric
        rename_action = partial(rules.apply_rename, "action")
        self._action_column = ColumnEncoder("action", vocabulary.actions, rename_action)
        self._goal_column = ColumnEncoder("goal", vocabulary.goals, rules.rename_goal)
        prop_columns = [
            ColumnEncoder(prop, names, partial(rules.transform_prop, prop))
            for prop, names in vocabulary.props.items()
        ]
        self.columns = [self._action_column, *prop_columns, self._goal_column]
        # For a subclass of `dict`, calling the bound method is faster than a subscript.
        self._prop_lookups = [(column.__getitem__, column.name) for column in prop_columns]
        self._absent_action_and_props = [ABSENT] * (1 + len(prop_columns))

    def encode_events(self, events: Sequence[Event]) -> Indices:
        """Return the indices of `events`, with shape (events, columns)."""
        get_action_index, prop_lookups = self._action_column.__getitem__, self._prop_lookups
        indices: list[int] = []
        for event in events:
            if isinstance(event, Action):
                indices.append(get_action_index(event.action))
                props = event.props or _NO_PROPS
                for get_index, name in prop_lookups:
                    indices.append(get_index(props.get(name)))
                indices.append(ABSENT)
            else:
                indices += self._absent_action_and_props
                goal = event.goal if isinstance(event, Achieved) else None
                indices.append(UNSEEN if isinstance(event, Abandoned) else self._goal_column[goal])
        return np.fromiter(indices, np.int32, len(indices)).reshape(-1, len(self.columns))

    def encode_values(self, events: Sequence[Event]) -> Values:
        """Return the numeric props of `events`, with shape (events, numeric props)."""
        if not (names := self.numeric_props):
            return np.empty((len(events), 0), np.float32)
        numbers = [
            value
            if type(value) in _NUMBER_TYPES and abs(value) <= MAX_MAGNITUDE  # type: ignore[arg-type]
            else (math.nan if value is None else parse_number(value))
            for event in events
            for value in map((getattr(event, "props", None) or _NO_PROPS).get, names)
        ]
        return np.array(numbers, np.float32).reshape(-1, len(names))

    def find_unseen_names(self, events: Sequence[Any], indices: Indices) -> UnseenNames:
        """Return the normalized name of each `UNSEEN` in `indices`, the encoding of `events`."""
        # Most batches have none, and a substring search costs far less than a numpy comparison.
        if _UNSEEN_BYTES not in indices.tobytes():
            return []
        unseen_names = []
        rows, column_indices = (indices == UNSEEN).nonzero()
        for row, column_index in zip(rows.tolist(), column_indices.tolist(), strict=True):
            event, column = events[row], self.columns[column_index]
            value: PropValue
            if isinstance(event, Abandoned):
                continue
            if isinstance(event, Achieved):
                value = event.goal
            elif column is self._action_column:
                value = event.action
            else:
                value = (event.props or _NO_PROPS)[column.name]
            unseen_names.append((column.name, str(column.normalize(value))))
        return unseen_names


def compute_elapsed_seconds(t: Times, previous: Times) -> tuple[NDArray[np.float32], Times]:
    """Return the seconds from `previous` to `t`, and the time of each session's last timed event.

    A missing time is NaN and gives `UNKNOWN_ELAPSED`. A negative difference gives 0. The difference
    is computed in float64, so Unix time and game time give the same result.

    >>> t, previous = np.array([1.7e9 + 0.25, 5, np.nan]), np.array([1.7e9, 6, 1])
    >>> compute_elapsed_seconds(t, previous)[0].tolist()
    [0.25, 0.0, -1.0]
    """
    if len(t) == 1:  # for one row, Python floats are several times faster than numpy
        now = t.item()
        delta = now - previous.item()
        delta = UNKNOWN_ELAPSED if math.isnan(delta) else min(max(delta, 0.0), _MAX_ELAPSED_S)
        return np.array(delta, np.float32, ndmin=t.ndim), previous if math.isnan(now) else t
    seconds = np.minimum(np.maximum(t - previous, 0.0), _MAX_ELAPSED_S)
    return np.fmax(seconds, UNKNOWN_ELAPSED, dtype=np.float32), np.where(np.isnan(t), previous, t)
