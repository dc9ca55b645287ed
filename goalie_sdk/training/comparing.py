"""Compares recognizers by cross-validation, replaying each test fold through the pipeline."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from statistics import fmean
from typing import Any

import polars as pl

from goalie_sdk import metrics
from goalie_sdk.corpus import Corpus, Source, SourceLike
from goalie_sdk.corpus.table import format_source_warnings
from goalie_sdk.evaluation import (
    Comparison,
    LearningPoint,
    ScoreAccumulator,
    evaluate_corpus,
    predict,
)
from goalie_sdk.evaluation.leakage import find_target_leaks
from goalie_sdk.evaluation.results.timeline import select_typical_sessions
from goalie_sdk.progress import Progress
from goalie_sdk.training.folds import CrossValidation, Learner, TrainingRun, build_search_space
from goalie_sdk.training.models import FAMILIES
from goalie_sdk.training.vocabulary import PropKinds, load_with_props

_LEARNING_CURVE_FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 1)


def compare(
    source: SourceLike,
    *,
    recognizers: Sequence[Learner] | None = None,
    properties: Sequence[str] | None = None,
    numeric: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    folds: int = 10,
    grid: bool = True,
    learning_curve: bool = False,
    seed: int = 0,
    penalty: float = 1,
    early: int = 1,
    lead: int = metrics.DEFAULT_LEAD,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Comparison:
    """Train and test recognizers on the same folds of players, and pool each one's test folds.

    The same `seed` gives the same result for any value of `jobs`.

    Args:
        recognizers: Names of model families, all by default. An item may also be a class or
            function that builds a `Recognizer` from a training `Corpus`.
        numeric, categorical: As in `train`.
        grid: Search the layer sizes of the GOALIE paper. Each fold keeps the size with the highest
            accuracy on a validation set drawn from its training players.
        learning_curve: Also train on 1/8, 1/4 and 1/2 of the training players.
        lead: The lead for which intents are tuned and scored; see `train`.
        jobs: The number of single-threaded worker processes; one per core by default.
        scheduler: The address of a Dask scheduler, whose workers then do the training.
        settings: Such as `epochs` or `discoveries`; applied to every family that has the setting.

    Raises:
        DataError: The source cannot be read, or has too few players or goals.
    """
    metrics.validate_settings(penalty, early)
    metrics.validate_lead(lead)
    if recognizers is None:
        recognizers = list(FAMILIES)
    elif isinstance(recognizers, str):
        recognizers = [recognizers]
    search_space = build_search_space(recognizers, settings, grid=grid)
    kinds = PropKinds.from_options(numeric, categorical)
    corpus = load_with_props(Source.of(source, properties=properties), kinds)
    cross_validation = CrossValidation(corpus, folds, seed, kinds, lead)

    # A training size is the mean number of training players per fold.
    folds_by_size = {
        fmean(len(fold.training_players) for fold in subsampled_folds): subsampled_folds
        for fraction in (_LEARNING_CURVE_FRACTIONS if learning_curve else (1,))
        if (subsampled_folds := cross_validation.subsample_folds(fraction))
    }
    full_size = max(folds_by_size)
    # Ordered by fold, so that progress advances at an even rate.
    schedule = [
        (name, size, TrainingRun(learner, candidates, folds_by_size[size][fold_index]))
        for fold_index in range(len(cross_validation.folds))
        for size in folds_by_size
        for name, (learner, candidates) in search_space.items()
    ]

    timeline_sessions = select_typical_sessions(corpus)
    fold_results: dict[tuple[str, float], list[ScoreAccumulator]] = defaultdict(list)
    grid_winners: dict[str, Counter[str]] = defaultdict(Counter)
    runs = [run for _, _, run in schedule]
    models = cross_validation.train_models(runs, jobs=jobs, scheduler=scheduler, progress=progress)
    with closing(models):
        for (name, size, run), (model, best_settings) in zip(schedule, models, strict=True):
            test_corpus = corpus.filter_players(run.fold.test_players)
            fold_results[name, size].append(
                evaluate_corpus(
                    test_corpus,
                    model,
                    detail=size == full_size,
                    timeline_sessions=timeline_sessions,
                )
            )
            if size == full_size and len(run.candidate_settings) > 1:
                searched_keys = (key for key in best_settings if settings.get(key) is None)
                winner = " ".join(f"{key}={best_settings[key]}" for key in searched_keys)
                grid_winners[name][winner] += 1

    pooled_results = {key: _pool_folds(results, corpus) for key, results in fold_results.items()}
    return Comparison.from_accumulators(
        {name: pooled_results[name, full_size] for name in search_space},
        penalty=penalty,
        early=early,
        lead=lead,
        learning_curve=[
            _build_learning_point(name, size, accumulator, penalty)
            for (name, size), accumulator in pooled_results.items()
            if learning_curve
        ],
        settings={
            "folds": len(cross_validation.folds),
            "seed": seed,
            "properties": cross_validation.public_props,
            **{kind: list(props) for kind, props in kinds._asdict().items() if props},
            **{name: value for name, value in settings.items() if value is not None},
            **{
                f"grid_search_of_{name}": [
                    f"{winner} in {fold_count}" for winner, fold_count in winners.most_common()
                ]
                for name, winners in grid_winners.items()
            },
        },
        warnings=[
            *format_source_warnings(corpus.dropped_rows, corpus.warnings),
            *cross_validation.warnings,
            *map(str, find_target_leaks(corpus)),
        ],
    )


def out_of_fold(
    source: SourceLike,
    recognizer: Learner,
    *,
    properties: Sequence[str] | None = None,
    numeric: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    folds: int = 10,
    grid: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Corpus:
    """Return `source` with each action predicted by the model that `compare` would test on it."""
    ((learner, candidates),) = build_search_space([recognizer], settings, grid=grid).values()
    kinds = PropKinds.from_options(numeric, categorical)
    corpus = load_with_props(Source.of(source, properties=properties), kinds)
    cross_validation = CrossValidation(corpus, folds, seed, kinds)
    runs = [TrainingRun(learner, candidates, fold) for fold in cross_validation.folds]
    models = cross_validation.train_models(runs, jobs=jobs, scheduler=scheduler, progress=progress)
    with closing(models):
        test_folds = [
            predict(corpus.filter_players(run.fold.test_players), model)
            for run, (model, _) in zip(runs, models, strict=True)
        ]
    events = pl.concat((fold.events for fold in test_folds), how="diagonal")
    events = events.sort("session", maintain_order=True)
    if "struggle" in events:  # a fold without a struggle policy never reports a struggle
        has_risk = pl.col("quit_risk").is_not_null()
        events = events.with_columns(pl.when(has_risk).then(pl.col("struggle").fill_null(False)))
    return replace(test_folds[0], events=events, dropped_rows=corpus.dropped_rows)


def _pool_folds(fold_results: list[ScoreAccumulator], corpus: Corpus) -> ScoreAccumulator:
    """Merge the folds' results. The model ids are cleared, because those models are not saved."""
    total = ScoreAccumulator.merge(fold_results)
    struggles = total.struggles.copy()
    if struggles.any():  # a fold without a struggle policy misses all its quit actions
        struggles[:2] = total.quit_risks["actions", "quits"].sum().row(0)
    return replace(
        total,
        struggles=struggles,
        exclusions=total.exclusions + corpus.dropped_rows,
        model_ids=frozenset(),
        has_requested_timelines=False,  # so that a report names no session
    )


def _build_learning_point(
    name: str, player_count: float, accumulator: ScoreAccumulator, penalty: float
) -> LearningPoint:
    scores = metrics.compute_scores(accumulator.sequences, penalty=penalty)
    return LearningPoint(
        name, player_count, scores.accuracy_rate, scores.standardized_convergence_point
    )
