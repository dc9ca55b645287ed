"""Selects the names and props that a model of a corpus reads."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple, Self

import polars as pl
from msgspec.structs import replace

from goalie_sdk.corpus import Source, load
from goalie_sdk.corpus.conversion import parse_numbers
from goalie_sdk.corpus.table import PROP_PREFIX, Corpus, rename_goals
from goalie_sdk.encoding import Rules, Vocabulary
from goalie_sdk.errors import DataError, GoalieError
from goalie_sdk.training.anonymity import (
    compute_player_weights,
    compute_quantile_edges,
    get_min_players,
)
from goalie_sdk.training.dataset import select_input_rows
from goalie_sdk.training.numeric_props import is_quantity

EMPTY_REASON = "it is empty"
_MAX_NAMES = 10_000  # per column
_MIN_KNOWN_FRACTION = 0.1  # of a prop's cells
_MAX_EXCLUSIVE_NAMES = 50  # actions or goals that only one player has
_BIN_COUNT = 16


class PropKinds(NamedTuple):
    """The props whose kind is given. The kind of every other prop is inferred from its values."""

    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()

    @property
    def props(self) -> tuple[str, ...]:
        return *self.numeric, *self.categorical

    @classmethod
    def from_options(cls, numeric: Sequence[str] | None, categorical: Sequence[str] | None) -> Self:
        """Like `properties`, each option is a list of names or a comma-separated string."""
        options = (
            names.split(",") if isinstance(names, str) else names
            for names in (numeric, categorical)
        )
        return cls(*(tuple(names or ()) for names in options))


INFERRED_KINDS = PropKinds()


class VocabularyReport(NamedTuple):
    """The decisions of `build_vocabulary`.

    Attributes:
        binned: The numeric props that got quantile bins.
        left_out: The reason for each prop that is not read.
        rare_props: The props of `left_out` that too few players sent. Do not store their names.
        min_players: The number of players that had to produce a prop or a prop value.
        rare_counts: The numbers of "actions", "goals", "props" and "values" of too few players.
    """

    binned: list[str]
    left_out: dict[str, str]
    rare_props: set[str]
    min_players: int
    rare_counts: Counter[str]


def build_vocabulary(
    corpus: Corpus,
    kinds: PropKinds = INFERRED_KINDS,
    *,
    reads_numbers: bool = True,
    keep_rare: bool = False,
) -> tuple[Vocabulary, VocabularyReport]:
    """Return the vocabulary of a model of `corpus`, and a report of what it lacks.

    Args:
        reads_numbers: Whether the model has the input `values`. If not, numeric props are binned.
        keep_rare: Keep the names of too few players. Such a vocabulary must not be published.

    Raises:
        DataError: The actions of `corpus` lead to fewer than two distinct goals.
    """
    rules = corpus.rules
    _validate_kinds(kinds, rules)
    rows = select_input_rows(corpus).with_columns(pl.col("player", "session").rank("dense"))
    actions = rows.filter(pl.col("kind") == "action")
    min_players = 0 if keep_rare else get_min_players(actions["player"].n_unique())
    report = VocabularyReport([], {}, set(), min_players, Counter())
    goals = _select_goals(rows, rules, report)
    action_cells = _rename_cells(
        _get_cells(actions, "action"), partial(rules.apply_rename, "action")
    )
    action_names = _select_game_names("actions", action_cells, report)

    props, numeric = {}, []
    for prop in corpus.properties:
        cells = _get_cells(actions, PROP_PREFIX + prop)
        if (player_count := cells["player"].n_unique()) < max(min_players, 1):
            reason = f"fewer than {min_players} players sent it" if player_count else EMPTY_REASON
            report.left_out[prop] = reason
            report.rare_props.add(prop)
            report.rare_counts["props"] += player_count > 0
            continue
        if _is_numeric(prop, cells, kinds, rules, min_players):
            if reads_numbers:
                numeric.append(prop)
                continue
            if edges := _compute_bins(cells):
                rules = replace(rules, bins=rules.bins | {prop: edges})
                report.binned.append(prop)
        cells = _rename_cells(cells, partial(rules.transform_prop, prop))
        if values := _select_prop_values(prop, cells, actions.height, report):
            props[prop] = values
    return Vocabulary(action_names, props, goals, rules, tuple(numeric)), report


def load_with_props(source: Source, kinds: PropKinds, extra_props: Sequence[str] = ()) -> Corpus:
    """Load `source` with the props of `kinds` and `extra_props` in addition to its own."""
    source = dataclasses.replace(source, numeric_props=(*source.numeric_props, *kinds.numeric))
    props = (*kinds.props, *extra_props)
    if source.properties is not None:
        return load(source, properties=(*source.properties, *props))
    corpus = source.load()
    if set(props) <= set(corpus.properties):
        return corpus
    return load(source, properties=(*corpus.properties, *props))


def _validate_kinds(kinds: PropKinds, rules: Rules) -> None:
    for prop in kinds.numeric:
        if prop in kinds.categorical:
            raise GoalieError(f"The prop `{prop}` cannot be both numeric and categorical.")
        if _renames_numbers(prop, rules) and prop not in rules.bins:
            raise GoalieError(
                f"The prop `{prop}` cannot be numeric, because renames apply only to categories. "
                "Remove its renames, or give it bins."
            )


def _select_goals(rows: pl.DataFrame, rules: Rules, report: VocabularyReport) -> tuple[str, ...]:
    truths = rows["truths"].explode() if "truths" in rows else rows["truth"]
    target_goals = set(truths.drop_nulls().unique())
    if not target_goals:
        raise DataError(
            "There is nothing to learn from: no action has a label or is followed by an achieved "
            "goal. Send `achieved` events, or give the log a `goal` or `label` column."
        )
    achieved_goal = pl.when(pl.col("kind") == "achieved").then(rename_goals(pl.col("goal"), rules))
    cells = rows.select("player", value=pl.coalesce("truth", achieved_goal)).drop_nulls()
    goals = _select_game_names("goals", cells, report)
    if len(target_goals) == 1:
        raise DataError(
            f"Every action leads to the goal {target_goals.pop()!r}. "
            "Training needs at least two distinct goals."
        )
    if len(shared_goals := target_goals.intersection(goals)) < 2:
        raise DataError(
            f"Only {len(shared_goals)} of the {len(target_goals):,} goals is pursued by more than "
            "one player, and training needs two. Check that goal names contain no id or free text."
        )
    return goals


def _select_game_names(kind: str, cells: pl.DataFrame, report: VocabularyReport) -> tuple[str, ...]:
    """Return the actions or goals to keep, and count the others in `report`.

    The game defines these names, so they need one player less than a prop value. Where one player
    suffices, a player with more names of their own than all players share contributes none.
    """
    name_count = cells["value"].n_unique()
    if report.min_players > 1:
        is_shared = pl.col("player").n_unique().over("value") > 1
        cells = cells.with_columns(is_shared=is_shared)
        max_count = max(_MAX_EXCLUSIVE_NAMES, cells.filter("is_shared")["value"].n_unique())
        exclusive_count = pl.col("value").filter(~pl.col("is_shared")).n_unique().over("player")
        cells = cells.filter(pl.col("is_shared") | (exclusive_count <= max_count))
    names = _select_names(cells, report.min_players - 1)
    report.rare_counts[kind] = name_count - len(names)
    return names


def _is_numeric(
    prop: str, cells: pl.DataFrame, kinds: PropKinds, rules: Rules, min_players: int
) -> bool:
    if prop in rules.bins or prop in kinds.categorical or _renames_numbers(prop, rules):
        return False
    if prop not in kinds.numeric:
        return is_quantity(prop, cells, min_players)
    if not cells.select(parse_numbers(pl.col("value")).count()).item():
        raise DataError(f"The prop `{prop}` cannot be numeric, because no value of it is a number.")
    return True


def _renames_numbers(prop: str, rules: Rules) -> bool:
    renames = rules.renames.get(prop, {})
    names = pl.lit(pl.Series([*renames, *renames.values()], dtype=pl.String))
    return bool(pl.select(parse_numbers(names).count()).item())


def _compute_bins(cells: pl.DataFrame) -> tuple[float, ...]:
    numbers = cells.select(parse_numbers(pl.col("value"))).to_series()
    return compute_quantile_edges(numbers.to_numpy(), cells["player"].to_numpy(), _BIN_COUNT)


def _select_prop_values(
    prop: str, cells: pl.DataFrame, action_count: int, report: VocabularyReport
) -> tuple[str, ...]:
    """Return the values of a categorical prop, or () after adding the reason to `report`."""
    value_count = cells["value"].n_unique()
    if report.min_players == 1:  # with one player, only repetition distinguishes names from text
        if value_count == 1 and cells.height == action_count:
            report.left_out[prop] = "it never changes"
            return ()
        candidates = cells.filter(pl.col("value").is_duplicated())
    else:
        candidates = cells
    values = _select_names(candidates, report.min_players)
    if not values or _compute_known_fraction(cells, values) < _MIN_KNOWN_FRACTION:
        between_players = " between players" * (report.min_players > 1)
        report.left_out[prop] = f"its values hardly repeat{between_players}, like ids or free text"
        return ()
    report.rare_counts["values"] += value_count - len(values)
    return values


def _compute_known_fraction(cells: pl.DataFrame, values: Collection[str]) -> float:
    weight = compute_player_weights(pl.col("player"))
    return float(cells.select(weight.filter(pl.col("value").is_in(values)).sum()).item())


def _select_names(cells: pl.DataFrame, min_players: int) -> tuple[str, ...]:
    """Return the sorted values of at least `min_players` players; the most common if too many."""
    counts = cells.group_by("value").agg(players=pl.col("player").n_unique(), cells=pl.len())
    counts = counts.filter(pl.col("players") >= min_players)
    return tuple(counts.top_k(_MAX_NAMES, by=["players", "cells", "value"])["value"].sort())


def _get_cells(actions: pl.DataFrame, column: str) -> pl.DataFrame:
    """Return the actions that have a value in `column`, with that column named `value`."""
    value = pl.col(column) if column in actions else pl.lit(None)
    cells = actions.select("player", "session", "sequence", "truth", value=value.cast(pl.String))
    return cells.drop_nulls("value")


def _rename_cells(cells: pl.DataFrame, rename: Callable[[str], str | None]) -> pl.DataFrame:
    new_names = {name: rename(name) or None for name in cells["value"].unique()}
    value = pl.col("value").replace_strict(new_names, return_dtype=pl.String)
    return cells.with_columns(value).drop_nulls("value")
