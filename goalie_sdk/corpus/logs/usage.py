"""`MappingUsage`: finds the conditions, ignored actions and renames that match nothing."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from goalie_sdk.corpus.logs.conditions import Term, list_terms
from goalie_sdk.corpus.logs.mapping import Condition, Mapping, list_presets, read_mapping
from goalie_sdk.corpus.logs.names import list_distinct_names, list_goal_columns
from goalie_sdk.corpus.table import PROP_PREFIX, Corpus


class MappingUsage:
    """Records which settings of `mapping` match some row during one scan of a source.

    Attributes:
        has_log: Whether a log was read.
        has_third_party_log: Whether a log that is not in the native format was read.
    """

    def __init__(self, mapping: Mapping) -> None:
        self.has_log = self.has_third_party_log = False
        self._mapping = mapping
        self._rules = mapping.rules
        self._matched_terms: set[Term] = set()
        self._matched_conditions: list[Condition] = []
        self._unmatched_ignores = set(self._rules.ignore)
        self._unmatched_renames: dict[str, set[str]] = {}  # only for columns that were loaded

    def add_log(self, *, is_native: bool) -> None:
        """Record that a log was read."""
        self.has_log = True
        self.has_third_party_log |= not is_native

    def add_matches(self, condition: Condition, is_match: pl.Series, terms: set[Term]) -> None:
        """Record the result of `evaluate_condition` on one block."""
        self._matched_terms |= terms
        if is_match.any() and condition not in self._matched_conditions:
            self._matched_conditions.append(condition)

    def attach_warnings(self, parts: Iterator[Corpus]) -> Iterator[Corpus]:
        """Yield `parts`. The last one gets a warning for each setting that matched nothing."""
        mapping = self._mapping
        if not (mapping.event_conditions or mapping.skip_when or mapping.ignore or mapping.renames):
            yield from parts  # without reading one part ahead
            return
        part = next(parts)
        self._add_names(part.events)
        for next_part in parts:
            yield part
            part = next_part
            self._add_names(part.events)
        yield replace(part, warnings=(*self._iter_warnings(), *part.warnings))

    def _add_names(self, events: pl.DataFrame) -> None:
        rules = self._rules
        if self._unmatched_ignores:
            actions = list_distinct_names(events, ["action"])
            self._unmatched_ignores -= {rules.apply_rename("action", name) for name in actions}
        name_columns = {"action": ["action"], "goal": list_goal_columns(events)}
        for target, renames in rules.renames.items():
            columns = name_columns.get(target, [PROP_PREFIX + target])
            if columns[0] in events and (
                old_names := self._unmatched_renames.setdefault(target, set(renames))
            ):
                old_names -= list_distinct_names(events, columns)

    def _iter_warnings(self) -> Iterator[str]:
        if self.has_third_party_log:
            yield from self._iter_condition_warnings()
        if actions := sorted(self._unmatched_ignores):
            listing = ", ".join(f"`{action}`" for action in actions)
            yield f"{listing}: listed as ignored, but no action has such a name."
        if renames := [
            f"`{target}:{name}`"
            for target, old_names in self._unmatched_renames.items()
            for name in sorted(old_names)
        ]:
            yield f"{', '.join(renames)}: listed as renamed, but the source has no such name."

    def _iter_condition_warnings(self) -> Iterator[str]:
        mapping = self._mapping
        conditions = list(mapping.event_conditions.items())
        conditions += [("skip_when", condition) for condition in mapping.custom_skip_conditions]
        preset_goal_conditions = [read_mapping(name).goal_when for name in list_presets()]
        for key, condition in conditions:
            is_matched = condition in self._matched_conditions
            if is_matched and condition in preset_goal_conditions:
                continue  # a preset lists values that one game need not send
            unmatched_terms = [
                term for term in list_terms(condition) if term not in self._matched_terms
            ]
            if not is_matched:
                yield f"`{key}` matches no row: none has {_format_condition(condition)}."
            elif unmatched_terms := [(spec, value) for spec, value in unmatched_terms if value]:
                listing = ", ".join(f"`{spec}` = {value!r}" for spec, value in unmatched_terms)
                yield f"`{key}` lists values that match no row: {listing}."


def _format_condition(condition: Condition) -> str:
    terms = list_terms(condition)
    return " and ".join(
        f"`{spec}` = " + " or ".join(repr(value) for name, value in terms if name == spec)
        for spec in condition
    )
