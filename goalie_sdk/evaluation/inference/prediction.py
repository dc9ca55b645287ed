"""Predictions for a corpus in memory, computed by the same `Pipeline` as on a server."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from goalie_sdk.corpus import KIND, PROP_PREFIX, Corpus
from goalie_sdk.corpus.table import is_ignored_action, rename_goal_columns
from goalie_sdk.evaluation.inference.batches import DEFAULT_LIMITS, BatchLimits, replay_table
from goalie_sdk.evaluation.inference.commitments import explain_timelines
from goalie_sdk.evaluation.inference.stored_intents import recompute_intents
from goalie_sdk.evaluation.results.accumulator import ScoreAccumulator, UnseenCounts
from goalie_sdk.evaluation.results.timeline import (
    Distributions,
    build_timelines,
    select_typical_sessions,
)
from goalie_sdk.intents import Policy, PolicyOverrides
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.recognizers.base import Recognizer

OPTIONAL_OUTPUT_COLUMNS = ("likely_goals", "quit_risk", "struggle")


class ReplayResult(NamedTuple):
    """The result of `replay_corpus`.

    Attributes:
        corpus: The input with the columns of `replay_table` in place of its stored predictions.
            Ignored actions have the kind `ignored`, and goals are renamed.
        unseen: Counts of names outside the model's vocabulary, by column.
        distributions: The goal probabilities of `timeline_sessions`, by (session, seq).
    """

    corpus: Corpus
    unseen: UnseenCounts
    distributions: Distributions


def predict(corpus: Corpus, recognizer: Recognizer, *, policy: Policy | None = None) -> Corpus:
    """Return `corpus` as a server that runs `recognizer` would have recorded it."""
    return replay_corpus(corpus, recognizer, policy=policy).corpus


def evaluate_corpus(
    corpus: Corpus,
    recognizer: Recognizer | None = None,
    *,
    detail: bool = False,
    timeline_sessions: Collection[str] | None = None,
    policy_overrides: PolicyOverrides | None = None,
    get_groups: Callable[[pl.DataFrame], pl.Series] | None = None,
    defer_explanations: bool = False,
) -> ScoreAccumulator:
    """Count the predictions of `recognizer` on `corpus`, or if it is None, the stored ones.

    Args:
        detail: Also accumulate the report's chart data.
        timeline_sessions: With `detail`, the sessions to build timelines for. The default is
            `select_typical_sessions(corpus)`.
        policy_overrides: Changes to the recognizer's intent policy. For stored predictions, changes
            to the default `Policy`, whose intents then replace the stored ones.
        get_groups: Returns the group name of each of the events, which include the predictions.
        defer_explanations: The caller applies `explain_timelines` to the timelines that it keeps.
    """
    has_requested_timelines = timeline_sessions is not None
    if not detail:
        timeline_sessions = ()
    elif timeline_sessions is None:
        timeline_sessions = select_typical_sessions(corpus)
    if recognizer:
        policy = policy_overrides.apply_to(recognizer.policy) if policy_overrides else None
        result = replay_corpus(
            corpus, recognizer, policy=policy, timeline_sessions=timeline_sessions
        )
    else:
        if policy_overrides:
            corpus = recompute_intents(corpus, policy_overrides.apply_to(Policy()))
        result = ReplayResult(corpus, {}, {})
    groups = get_groups(result.corpus.events) if get_groups else None
    accumulator = ScoreAccumulator.from_corpus(
        result.corpus, detail=detail, groups=groups, has_intents=bool(policy_overrides)
    )
    timelines = build_timelines(
        result.corpus, timeline_sessions, result.distributions, keep_events=recognizer is not None
    )
    if recognizer and not defer_explanations:
        timelines = explain_timelines(timelines, recognizer)
    return replace(
        accumulator,
        unseen=result.unseen,
        timelines=timelines,
        has_requested_timelines=has_requested_timelines,
    )


def replay_corpus(
    corpus: Corpus,
    recognizer: Recognizer,
    *,
    policy: Policy | None = None,
    timeline_sessions: Collection[str] = (),
    limits: BatchLimits = DEFAULT_LIMITS,
) -> ReplayResult:
    """Run every session of `corpus` through `recognizer`. `policy` overrides its intent policy."""
    corpus = apply_rules(corpus, recognizer)
    outputs, unseen, distributions = replay_table(
        corpus.events, Pipeline(recognizer, policy), timeline_sessions, limits
    )
    events = corpus.events.drop(OPTIONAL_OUTPUT_COLUMNS, strict=False).with_columns(outputs)
    return ReplayResult(replace(corpus, events=events), unseen, distributions)


def apply_rules(corpus: Corpus, recognizer: Recognizer) -> Corpus:
    """Merge the corpus's rules with the recognizer's, rename values, and mark ignored actions.

    The recognizer applies its own renames of actions and props, so those are skipped here.
    """
    corpus = corpus.with_rules(recognizer.rules, properties=recognizer.props)
    events, rules = corpus.events, corpus.rules
    for target, renames in rules.renames.items():
        if target == "goal":
            events = rename_goal_columns(events, ["goal", "label", "candidates", "achieved"], rules)
        elif (column := target if target == "action" else PROP_PREFIX + target) in events:
            source_renames = renames.items() - recognizer.rules.renames.get(target, {}).items()
            events = events.with_columns(pl.col(column).replace(dict(source_renames)))
    kind = pl.when(is_ignored_action(rules)).then(pl.lit("ignored", KIND)).otherwise("kind")
    return replace(corpus, events=events.with_columns(kind=kind))
