"""Checks on whether scores are meaningful.

A `check_` function raises `DataError` if they are not. A `find_` function yields warnings.
"""

import unicodedata
from collections.abc import Collection, Iterator, Mapping

import polars as pl

from goalie_sdk.corpus import Source
from goalie_sdk.encoding import normalize_prop_value
from goalie_sdk.errors import DataError, Hint, format_flag
from goalie_sdk.evaluation.hints import ONLY_GOALS_HINT, format_option
from goalie_sdk.evaluation.inference.scan import SourceScan
from goalie_sdk.evaluation.results.accumulator import ScoreAccumulator
from goalie_sdk.metrics import explode_goals

_RENAME_OPTION = format_option("--rename goal:OLD=NEW", renames={"goal": {"OLD": "NEW"}})


def check_scorable(
    source: Source, accumulator: ScoreAccumulator, columns: Mapping[str, ScoreAccumulator]
) -> None:
    """Raise `DataError` if `accumulator` has no sequence or one of `columns` has no prediction."""
    if accumulator.sequences.is_empty():
        if not (exclusions := accumulator.exclusions.format_counts()):
            raise DataError(
                f"{source} has nothing to score: it holds no actions.", hint=ONLY_GOALS_HINT
            )
        message = f"{source} has nothing to score: it holds only {exclusions}."
        if accumulator.exclusions.unlabelled:
            message += (
                " An action is scored once a goal is achieved after it: send `achieved` events, or "
                "give a log a `goal` or `label` column."
            )
        raise DataError(" ".join([message, *dict.fromkeys(accumulator.warnings)]))
    for name, column in columns.items():
        if not column.sequences["predicted"].sum():
            raise DataError(
                f"{source} has nothing to score: no action with a known goal has a value in "
                f"`{name}`.",
                hint=Hint(
                    python="Score a model with `model=`, or name columns with `predictions=`.",
                    cli="Score a model with --model, or name columns with --predictions.",
                ),
            )


def check_timelines(
    source: Source, accumulator: ScoreAccumulator, sessions: Collection[str]
) -> None:
    """Raise `DataError` if `accumulator` has no timeline for one of `sessions`."""
    if missing := set(sessions) - {timeline.session for timeline in accumulator.timelines}:
        raise DataError(f"{source} has no scored session named {min(missing)!r} for a timeline.")


def find_goal_name_mismatches(column: str, accumulator: ScoreAccumulator) -> Iterator[str]:
    """Warn if `column` seems to use another name for a goal, as after a model's rename.

    Raises:
        DataError: No prediction is correct, and a goal is only spelled differently in `column`.
    """
    totals = explode_goals(accumulator.sequences).group_by("goal").agg(pl.col("correct").sum())
    correct_counts = dict(totals.rows())
    missed_goals = sorted(goal for goal, count in correct_counts.items() if not count)
    unknown_predictions = {
        _normalize_goal_name(name): name
        for name in sorted(accumulator.wrong_predictions - set(correct_counts))
    }
    if len(missed_goals) == len(correct_counts):
        for goal in missed_goals:
            if name := unknown_predictions.get(_normalize_goal_name(goal)):
                mapping = {"renames": {"goal": {goal: name}}}
                option = format_flag("--rename", f"goal:{goal}={name}")
                if "=" in goal:  # the flag splits at the first `=`
                    option = "an entry to `renames.goal` in a mapping file"
                advice = "Use one spelling, or add {} for each such goal."
                raise DataError(
                    f"The goal {goal!r} is written {name!r} in `{column}`, so no prediction is "
                    "correct.",
                    hint=Hint(
                        python=advice.format(f"mapping={mapping}"),
                        cli=advice.format(option),
                    ),
                )
    if missed_goals and unknown_predictions:
        yield (
            f"`{column}` is never correct on the goal {missed_goals[0]!r}, and predicts "
            f"{min(unknown_predictions.values())!r}, which is not the goal of any scored sequence. "
            f"If a goal has two names, add {_RENAME_OPTION}, or use the mapping that the model "
            "was trained with."
        )


def _normalize_goal_name(name: str) -> str:
    return (normalize_prop_value(name) or "").casefold()


def find_similar_goal_names(accumulator: ScoreAccumulator) -> Iterator[str]:
    """Warn about the first two goals that differ only in case, whitespace or Unicode form."""
    goals_by_key: dict[str, str] = {}
    for goal in explode_goals(accumulator.sequences)["goal"].unique().sort():
        key = " ".join(unicodedata.normalize("NFKC", goal).casefold().split())
        if (similar_goal := goals_by_key.setdefault(key, goal)) != goal:
            yield (
                f"{similar_goal!r} and {goal!r} are scored as two goals. If they are the same "
                f"goal, use one spelling, or add {_RENAME_OPTION}."
            )
            return


def find_prop_mismatches(scan: SourceScan) -> Iterator[str]:
    """After `scan`, warn about model props with no data, and options that the model overrides."""
    source = scan.source
    for prop in scan.empty_props:
        yield (
            f"The model reads `{prop}`, but no action of {source} has it, so the model ran "
            "without it. Check the prop's name in the game."
        )
    if scan.model and scan.model.file:
        vocabulary = scan.model.file.info.vocabulary
        model_props = {*vocabulary.props, *vocabulary.numeric}
        props_differ = source.properties is not None and {*source.properties} != model_props
        bins_differ = source.mapping.rules.bins.items() - vocabulary.rules.bins.items()
        if props_differ or bins_differ:
            yield (
                "A model reads the props and bins that it was trained with, so those given here "
                "were not used. To change them, train again."
            )
