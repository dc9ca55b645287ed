"""`MergedPart`: what a scan yields, and from which `Source` builds a `Corpus`."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import polars as pl

from goalie_sdk.corpus.table import (
    Corpus,
    ExclusionCounts,
    add_missing_props,
    merge_rules,
    rename_goal_columns,
)
from goalie_sdk.encoding import Rules


class MergedPart(NamedTuple):
    """The corpus table of some complete sessions, before rules are attached.

    Attributes:
        properties: The requested props, or else the default props of the inputs.
        source_columns: The columns that at least one input has; the others in `events` are null.
        goal_renames: The renames of the models that made the predictions of recordings.
    """

    events: pl.DataFrame
    properties: tuple[str, ...]
    source_columns: Collection[str]
    dropped_rows: ExclusionCounts
    warnings: tuple[str, ...] = ()
    goal_renames: dict[str, str] | None = None
    running_sessions: frozenset[str] = frozenset()

    @staticmethod
    def from_corpus(corpus: Corpus, properties: tuple[str, ...] | None) -> MergedPart:
        """Wrap a loaded corpus. `properties` replaces its own unless None."""
        properties = corpus.properties if properties is None else properties
        return MergedPart(
            add_missing_props(corpus.events, properties),
            properties,
            corpus.events.columns,
            corpus.dropped_rows,
            corpus.warnings,
            running_sessions=corpus.running_sessions,
        )


def apply_served_renames(part: MergedPart, inputs: Iterable[Any]) -> MergedPart:
    """Give goals the names that the predictions use, because a log cannot store the renames."""
    events, rules = part.events, Rules(renames={"goal": part.goal_renames or {}})
    for item in inputs:
        if isinstance(item, Corpus):  # its rules have the served renames, and apply to predictions
            outputs = ["prediction", "intent", "likely_goals"]
            events = rename_goal_columns(events, outputs, item.rules)
            rules = merge_rules(item.rules, rules)
    events = rename_goal_columns(events, ["goal", "label", "candidates", "achieved"], rules)
    return part._replace(events=events, goal_renames=None)
