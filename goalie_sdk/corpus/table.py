"""`Corpus`: the events of complete sessions as one table, independent of the source format.

Rows are sorted by session, then in event order. In the parts of a large source, sessions are
contiguous but may be unsorted. `SCHEMA` lists the fixed columns. Each prop is a string column named
`props.<name>` with values normalized by `encoding.normalize_prop_value`. Each additional prediction
column is named `predictions.<name>`. A session's context is in the props of its `start` row, and
also in each of its actions that lacks that prop.

`seq` numbers a session's events from 0. It skips values only at a `gap` row, which represents all
missing events up to and including its `seq`. Third-party logs are renumbered.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goalie_sdk.corpus.exclusions import ExclusionCounts as ExclusionCounts
from goalie_sdk.corpus.labelling import label_actions, label_quits
from goalie_sdk.encoding import Rules
from goalie_sdk.events import Args, World

PROP_PREFIX = "props."
PREDICTIONS_PREFIX = "predictions."
# A copy of the `prediction` column, for scoring it alongside other prediction columns.
STANDARD_PREDICTIONS_COLUMN = PREDICTIONS_PREFIX + "prediction"
# `start` holds the initial candidates. `ignored` is an action that the model did not read.
# `forced` is an intent set by an operator; only `Projection.EXPORT` includes it.
KIND = pl.Enum(
    ["start", "action", "ignored", "achieved", "candidates", "end", "gap", "forced", "abandoned"]
)
_COLUMN_TYPES: dict[str, Any] = {
    "session": pl.String,
    "player": pl.String,
    "seq": pl.Int64,  # null on a `start` row
    "kind": KIND,
    "time": pl.Float64,
    "action": pl.String,
    "goal": pl.String,  # on `achieved` and `abandoned` rows
    "label": pl.String,
    "candidates": pl.List(pl.String),  # on `start` and `candidates` rows; null means all goals
    "prediction": pl.String,
    "confidence": pl.Float64,
    "intent": pl.String,  # the goal committed after this action, if any
    "model": pl.String,
}
SCHEMA = pl.Schema(_COLUMN_TYPES)
# The next two groups of columns are present only if the source has them.
SESSION_COLUMNS: dict[str, Any] = {  # equal on every row of a session
    "arm": pl.String,  # "treatment" or "control"
    "experiment": pl.String,
    "holdout": pl.Float64,  # the configured control fraction, if a server assigned the arm
}
OPTIONAL_COLUMNS: dict[str, Any] = SESSION_COLUMNS | {
    "likely_goals": pl.List(pl.String),  # on actions
    "quit_risk": pl.Float64,  # on actions
    "struggle": pl.Boolean,  # the state after this action
    "achieved": pl.List(pl.String),  # on `start` rows: the goals of earlier sessions
    "finished": pl.Boolean,  # on `end` rows: the game was completed
}
GOAL_LIST_COLUMNS = ("candidates", "likely_goals", "achieved")
# Optional JSON string columns and their decoded types: `args` on actions, `world` on `start` rows.
PLANNING_COLUMNS: dict[str, Any] = {"args": Args, "world": World}
# Limit on props loaded without being listed in `properties`. Even a sparse prop is a full column.
MAX_UNNAMED_PROPS = 256
_MAX_SOURCE_WARNINGS = 5
_INVERSE_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Corpus:
    """Complete sessions, in memory.

    Attributes:
        events: The table described in the module docstring.
        properties: The props that a model trained on this corpus reads.
        rules: The renames, bins and ignored actions to apply. `events` holds the original names.
        dropped_rows: Counts of the source rows that are not in `events`.
        warnings: Faults found in the source, each with an example session.
        running_sessions: The sessions that may have continued after the source ends.
        outliers: The reason for each player of the source whose actions or props were left out.
    """

    events: pl.DataFrame
    properties: tuple[str, ...] = ()
    rules: Rules = field(default_factory=Rules)
    dropped_rows: ExclusionCounts = field(default_factory=ExclusionCounts)
    warnings: tuple[str, ...] = ()
    running_sessions: frozenset[str] = frozenset()
    outliers: dict[str, str] = field(default_factory=dict)

    @property
    def labelled(self) -> pl.DataFrame:
        """`events` plus the columns `truth` and `sequence`, both null on unscored rows.

        `sequence` is an increasing id, equal for the scored actions of one sequence. If some goals
        were achieved together, `truths` lists each action's goals, of which `truth` is the first.
        Goal renames are applied to these, the prediction columns, `likely_goals` and `intent`.
        """
        return self._labelling[0]

    @property
    def is_censored(self) -> pl.Series:
        """For each row, whether its session is one of `running_sessions`."""
        return self.events["session"].is_in(list(self.running_sessions))

    @cached_property
    def quit_labels(self) -> pl.Series:
        """For each row, whether the session ends unfinished before another goal is achieved.

        Null if the row is no action, or if the session may be running or has a later gap.
        """
        is_input = self.events.select(is_model_action(self.rules)).to_series()
        is_session_start = find_run_starts(self.events["session"])
        return label_quits(self.events, is_input, is_session_start, self.is_censored)

    @property
    def left_out(self) -> ExclusionCounts:
        """Counts of the rows that are not scored, including `dropped_rows`."""
        return self._labelling[1] + self.dropped_rows

    @property
    def players(self) -> list[str]:
        """The distinct player ids, sorted."""
        return self.events["player"].unique().sort().to_list()

    @property
    def predictions(self) -> tuple[str, ...]:
        """The names of the additional prediction columns, without `PREDICTIONS_PREFIX`."""
        return get_prefixed_names(self.events.columns, PREDICTIONS_PREFIX)

    def with_rules(self, rules: Rules, *, properties: Sequence[str] | None = None) -> Self:
        """Return this corpus as the input of a model that has `rules` and reads `properties`.

        `ignored` rows become `action` rows, because the merged rules now decide what is ignored.

        Args:
            rules: The model's rules. On a conflict, `self.rules` takes precedence.
            properties: Replaces `self.properties` unless None. A missing prop is added as a null
                column, which matches live serving when a game does not send it.
        """
        properties = self.properties if properties is None else tuple(properties)
        kind = pl.col("kind")
        events = add_missing_props(self.events, properties).with_columns(
            kind=pl.when(kind == "ignored").then(pl.lit("action", KIND)).otherwise(kind)
        )
        rules = merge_rules(rules, self.rules)
        return replace(self, events=events, properties=properties, rules=rules)

    def filter_players(self, players: Iterable[str]) -> Self:
        """Return only the sessions of `players`, without `dropped_rows` and `warnings`."""
        events = self.events.filter(pl.col("player").is_in(list(players)))
        return replace(self, events=events, dropped_rows=ExclusionCounts(), warnings=())

    def split_sessions(self, row_count: int) -> Iterator[Self]:
        """Yield consecutive parts of about `row_count` rows, split between sessions."""
        _, session_lengths = run_length_encode(self.events["session"])
        for start, end in split_at_run_boundaries(session_lengths, row_count):
            dropped_rows = self.dropped_rows if start == 0 else ExclusionCounts()
            yield replace(self, events=self.events[start:end], dropped_rows=dropped_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle `events` as LZ4-compressed Arrow, which is faster even for a local worker."""
        events = self.events.write_ipc_stream(None, compression="lz4").getvalue()
        other_fields = (self.properties, self.rules, self.dropped_rows, self.warnings)
        return _unpickle_corpus, (events, *other_fields, self.running_sessions, self.outliers)

    @cached_property
    def _labelling(self) -> tuple[pl.DataFrame, ExclusionCounts]:
        return _label_events(self.events, self.rules)


def format_source_warnings(exclusions: ExclusionCounts, warnings: Iterable[str]) -> list[str]:
    """Return the warnings of `exclusions`, then the first distinct `warnings` of all parts."""
    return [*exclusions.format_warnings(), *list(dict.fromkeys(warnings))[:_MAX_SOURCE_WARNINGS]]


def _unpickle_corpus(events: bytes, *other_fields: Any) -> Corpus:
    return Corpus(pl.read_ipc_stream(events), *other_fields)


def _label_events(events: pl.DataFrame, rules: Rules) -> tuple[pl.DataFrame, ExclusionCounts]:
    """Add the columns of `label_actions`, and count the actions that are not scored."""
    kind = events["kind"]
    is_input = events.select(is_model_action(rules)).to_series()
    prediction_columns = [name for name in events.columns if name.startswith(PREDICTIONS_PREFIX)]
    outputs = ["prediction", "intent", "likely_goals", *prediction_columns]
    events = rename_goal_columns(events, outputs, rules)
    labels = label_actions(
        rename_goal_columns(events, ["goal", "label", "candidates"], rules),
        is_input,
        find_run_starts(events["session"]),
    )
    action_count = int(((kind == "action") | (kind == "ignored")).sum())
    return events.with_columns(labels.columns), ExclusionCounts(
        gaps=int((kind == "gap").sum()),
        ignored=action_count - int(is_input.sum()),
        **labels.excluded_counts,
    )


def is_ignored_action(rules: Rules) -> pl.Expr:
    """Whether `rules` ignores a row's `action`, under its old or new name. Null if it has none."""
    return pl.col("action").is_in(list(rules.get_ignored_actions()))


def is_model_action(rules: Rules) -> pl.Expr:
    """Whether a row is an action that a model with `rules` reads."""
    is_action = pl.col("kind") == "action"
    return is_action & ~is_ignored_action(rules) if rules.ignore else is_action


def rename_goals[Goals: (pl.Expr, pl.Series)](goals: Goals, rules: Rules) -> Goals:
    """Apply the goal renames of `rules` to an expression or series of goal names."""
    renames = rules.renames.get("goal")
    return goals.replace(renames) if renames else goals


def rename_goal_columns(events: pl.DataFrame, columns: Iterable[str], rules: Rules) -> pl.DataFrame:
    """Apply the goal renames of `rules` to those of `columns` that `events` has."""
    return replace_names(events, columns, rules.renames.get("goal", {}))


def replace_names(
    events: pl.DataFrame, columns: Iterable[str], replacements: dict[str, str]
) -> pl.DataFrame:
    """Replace names in those of `columns` that `events` has. Each holds strings or lists."""
    return events.with_columns(
        pl.col(name).list.eval(pl.element().replace(replacements))
        if name in GOAL_LIST_COLUMNS
        else pl.col(name).replace(replacements)
        for name in columns
        if replacements and name in events
    )


def merge_rules(base: Rules, override: Rules) -> Rules:
    """Return the union of two rule sets. `override` wins for the same rename or binned prop."""
    renames = {
        column: base.renames.get(column, {}) | override.renames.get(column, {})
        for column in base.renames | override.renames
    }
    ignore = tuple(dict.fromkeys(base.ignore + override.ignore))
    return Rules(renames, base.bins | override.bins, ignore)


def add_missing_props(events: pl.DataFrame, properties: Iterable[str]) -> pl.DataFrame:
    """Add a null column for each of `properties` that `events` does not have."""
    columns = (PROP_PREFIX + name for name in properties)
    return events.with_columns(
        pl.lit(None, pl.String).alias(column) for column in columns if column not in events
    )


def find_run_starts(values: pl.Series) -> NDArray[np.bool_]:
    """Return a mask that is true at index 0 and wherever a value differs from the previous one."""
    is_start = np.ones(len(values), np.bool_)
    is_start[1:] = values[1:].ne_missing(values[:-1]).to_numpy()
    return is_start


def run_length_encode(values: pl.Series) -> tuple[pl.Series, NDArray[np.int64]]:
    """Return the value and the length of each run of equal values."""
    lengths, run_values = values.rle().struct.unnest()
    return run_values, lengths.to_numpy().astype(np.int64)


def split_at_run_boundaries(
    run_lengths: NDArray[np.int64], row_count: int
) -> Iterator[tuple[int, int]]:
    """Yield at least one `(start, end)` range of about `row_count` rows, never splitting a run."""
    run_starts = run_lengths.cumsum() - run_lengths
    _, first_runs = np.unique(run_starts // row_count, return_index=True)
    range_starts = run_starts[first_runs].tolist() or [0]
    return pairwise([*range_starts, int(run_lengths.sum())])


def get_sample_mask(period: int, ids: Any) -> Any:
    """Select about one in `period` of the integer `ids`, an array or expression, including 0.

    Uses a low-discrepancy sequence: a fixed stride would miss goals that occur periodically.

    >>> np.flatnonzero(get_sample_mask(3, np.arange(20))).tolist()
    [0, 2, 5, 7, 10, 13, 15, 18]
    """
    return ids * _INVERSE_GOLDEN_RATIO % 1 < 1 / period


def count_non_null(table: pl.DataFrame, column: str) -> int:
    """Count a column's values. Unlike `Series.count`, this does not materialize a null literal."""
    return int(table.height - table[[column]].null_count().item())


def get_prefixed_names(columns: Iterable[str], prefix: str) -> tuple[str, ...]:
    """Return the names in `columns` that start with `prefix`, with the prefix removed."""
    return tuple(name.removeprefix(prefix) for name in columns if name.startswith(prefix))
