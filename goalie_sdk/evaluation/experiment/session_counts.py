"""The counts of each session from which an experiment's metrics are computed.

A control session records the intents and struggle that it would have been told, so the first moment
of help is known in both arms. Nothing before that moment can differ between them.
"""

import polars as pl

from goalie_sdk.corpus import Corpus
from goalie_sdk.corpus.table import is_model_action, rename_goals

METRIC_TERMS = {
    "goals_achieved": ("goal_count", "player_count"),
    "intent_completion_rate": ("completed_intent_count", "intent_count"),
    "actions_to_goal": ("action_count", "completed_sequence_count"),
    "quit_rate": ("quit_count", "ended_session_count"),
}
"""The numerator and the denominator of each metric. `player_count` is 1 for each player."""

_ASSIGNMENT_COLUMNS = {"arm": pl.String, "experiment": pl.String, "holdout": pl.Float64}
_KIND, _INTENT = pl.col("kind"), pl.col("intent")
_IS_ACTION = _KIND == "action"


def list_assignments(corpus: Corpus) -> pl.DataFrame:
    """Return each session's `player`, `arm`, `experiment` and `holdout`, null where unknown."""
    events = corpus.events
    columns = [
        pl.col(name).cast(dtype) if name in events else pl.lit(None, dtype).alias(name)
        for name, dtype in _ASSIGNMENT_COLUMNS.items()
    ]
    return events.select("session", "player", *columns).group_by("session").first(ignore_nulls=True)


def count_helped_sessions(corpus: Corpus) -> pl.DataFrame:
    """Count from each session's first intent or struggle. Sessions with neither have no row."""
    rows = _select_rows(corpus)
    is_helped = _IS_ACTION & (_INTENT.is_not_null() | pl.col("struggle"))
    return _count_sessions(rows.filter(is_helped.cum_max().over("session")))


def count_whole_sessions(corpus: Corpus) -> pl.DataFrame:
    """Count from each session's start, regardless of intents."""
    return _count_sessions(_select_rows(corpus).with_columns(intent=pl.lit(None, pl.String)))


def _select_rows(corpus: Corpus) -> pl.LazyFrame:
    events = corpus.labelled
    rows = events.select(
        "session",
        "kind",
        "intent",
        goal=pl.when(_KIND == "achieved").then(rename_goals(pl.col("goal"), corpus.rules)),
        struggle=pl.col("struggle").fill_null(False) if "struggle" in events else False,
        is_input=is_model_action(corpus.rules),
        is_quit=corpus.quit_labels.fill_null(False),
        is_censored=corpus.is_censored,
    )
    return rows.lazy().filter(pl.col("is_input") | _KIND.is_in(["achieved", "abandoned"]))


def _count_sessions(rows: pl.LazyFrame) -> pl.DataFrame:
    """Return one row per session, with the columns that `METRIC_TERMS` names."""
    is_session_start = pl.col("session").ne_missing(pl.col("session").shift())
    is_sequence_start = is_session_start | (_IS_ACTION & ~_IS_ACTION.shift(fill_value=False))
    first_intent = _INTENT.first(ignore_nulls=True).over("sequence")
    has_intent = _INTENT.is_not_null().cum_max().over("sequence")
    sequences = (
        rows.with_columns(sequence=is_sequence_start.cum_sum())
        .with_columns(is_intended=pl.col("goal") == first_intent, has_intent=has_intent)
        .group_by("sequence")
        .agg(
            pl.col("session", "is_censored").first(),
            pl.col("is_quit", "is_intended", "has_intent").any(),
            goal_count=pl.col("goal").count(),
            action_count=_IS_ACTION.sum(),
            actions_with_intent=(_IS_ACTION & pl.col("has_intent")).sum(),
            is_unresolved=_IS_ACTION.all() & pl.col("is_censored").first(),
        )
    )
    has_intent, is_intended = pl.col("has_intent"), pl.col("is_intended")
    has_actions_and_goal = (pl.col("goal_count") > 0) & (pl.col("action_count") > 0)
    is_completed = pl.when(has_intent.any().over("session")).then(is_intended)
    is_ended = ~pl.col("is_censored").first()
    return (
        sequences.with_columns(
            is_completed=is_completed.otherwise(has_actions_and_goal),
            action_count=pl.when(has_intent).then("actions_with_intent").otherwise("action_count"),
        )
        .group_by("session")
        .agg(
            pl.col("goal_count").sum(),
            completed_intent_count=is_intended.sum(),
            intent_count=(has_intent & ~pl.col("is_unresolved")).sum(),
            action_count=pl.col("action_count").filter("is_completed").sum(),
            completed_sequence_count=pl.col("is_completed").sum(),
            quit_count=(pl.col("is_quit").any() & is_ended).cast(pl.UInt32),
            ended_session_count=is_ended.cast(pl.UInt32),
        )
        .collect()
    )
