"""Cross-validation by player: assigns the folds, and trains one model per fold.

`train` receives only a fold's training players, so the test players influence neither the model's
vocabulary nor the grid search.
"""

import pickle
import random
import threading
import zlib
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl

from goalie_sdk.corpus import Corpus
from goalie_sdk.errors import DataError, GoalieError
from goalie_sdk.evaluation import parallel_map
from goalie_sdk.progress import Progress
from goalie_sdk.recognizers.base import Recognizer
from goalie_sdk.recognizers.model_file import ModelFile
from goalie_sdk.recognizers.onnx_model import Model
from goalie_sdk.training.models import FAMILIES, get_family
from goalie_sdk.training.models.base import Settings
from goalie_sdk.training.models.discoveries import encode_discoveries, filter_known_discoveries
from goalie_sdk.training.trainer import train
from goalie_sdk.training.vocabulary import (
    EMPTY_REASON,
    INFERRED_KINDS,
    PropKinds,
    VocabularyReport,
    build_vocabulary,
)

type Learner = str | Callable[[Corpus], Recognizer]
"""A family's name, or a class or function that builds a recognizer from a training corpus."""

_TRAINING_LOCK = threading.Lock()  # the threads of a Dask worker all use torch's global RNG
_MAX_LISTED_GOALS = 5


class Fold(NamedTuple):
    """The test and training players of one fold, both in random order."""

    test_players: list[str]
    training_players: list[str]


class TrainingRun(NamedTuple):
    """One model to train: the best of `candidate_settings` on the training players of `fold`."""

    learner: Learner
    candidate_settings: Sequence[Settings]
    fold: Fold


class CrossValidation:
    """Splits a corpus into folds by player, and trains models on them.

    Attributes:
        folds: `fold_count` folds, or one per player if there are fewer players.
        public_props: The corpus's props, except those of too few players, which may be personal.
        warnings: Properties of the data that limit the results.

    Raises:
        DataError: The training players of some fold would have fewer than two goals.
    """

    def __init__(
        self,
        corpus: Corpus,
        fold_count: int,
        seed: int,
        kinds: PropKinds = INFERRED_KINDS,
        lead: int | None = None,
    ) -> None:
        if fold_count < 2:
            raise GoalieError(f"Cross-validation needs at least 2 folds, got {fold_count}.")
        self._corpus, self._options = corpus, _JobOptions(kinds, seed, lead)
        _, report = build_vocabulary(corpus, kinds)
        self._all_names, _ = build_vocabulary(corpus, kinds, reads_numbers=False, keep_rare=True)
        self._player_goals = corpus.labelled["player", "truth"].drop_nulls().unique()
        self.folds = self._assign_folds(fold_count)
        for fold in self.folds:
            if len(goals := self._get_goals(fold.training_players)) < 2:
                raise DataError(
                    f"Only the players of one fold pursue any goal but {goals.pop()!r}, so its "
                    "training set has fewer than two distinct goals. Record more players."
                )
        self.public_props = [prop for prop in corpus.properties if prop not in report.rare_props]
        self.warnings = self._build_warnings(fold_count, report)

    def subsample_folds(self, fraction: float) -> list[Fold]:
        """Return the folds with `fraction` of their training players; [] if any lacks two goals."""
        folds = [
            Fold(test_players, training_players[: round(fraction * len(training_players))])
            for test_players, training_players in self.folds
        ]
        is_trainable = all(len(self._get_goals(fold.training_players)) > 1 for fold in folds)
        return folds if is_trainable else []

    def train_models(
        self,
        runs: Sequence[TrainingRun],
        *,
        jobs: int | None,
        scheduler: str | None,
        progress: Progress | None,
    ) -> Generator[tuple[Recognizer, Settings]]:
        """Yield each run's best model and its settings, in order. `close` stops the workers."""
        for run in runs:
            # A discovery event may be missing from a fold, but must occur in the whole corpus.
            encode_discoveries(self._all_names, run.candidate_settings[0].get("discoveries", ()))
        # Every job carries the corpus, so it is serialized once.
        compressed_corpus = zlib.compress(pickle.dumps(replace(self._corpus)), 1)
        training_jobs = [
            _Job(run.learner, settings, compressed_corpus, run.fold.training_players, self._options)
            for run in runs
            for settings in run.candidate_settings
        ]
        results = parallel_map(
            _run_job, training_jobs, jobs=jobs, scheduler=scheduler, progress=progress
        )
        with closing(result for result in results) as job_results:
            for run in runs:
                run_results = islice(job_results, len(run.candidate_settings))
                trials = zip(run_results, run.candidate_settings, strict=True)
                (_, model), settings = max(trials, key=lambda trial: trial[0].validation_accuracy)
                if isinstance(model, bytes):
                    model = Model(ModelFile.from_bytes(model, "cpu"))
                yield model, settings

    def _assign_folds(self, fold_count: int) -> list[Fold]:
        players = self._player_goals["player"].unique().sort().to_list()
        if len(players) < 2:
            raise DataError(
                f"All actions that have a goal are by one player, {players[0]!r}, and folds are "
                "split by player. Record more players, or check the `player` column."
            )
        random.Random(self._options.seed).shuffle(players)
        fold_count = min(fold_count, len(players))
        # Players without scored actions are only tested, so that their exclusions are counted.
        all_players = players + sorted(set(self._corpus.players) - set(players))
        return [
            Fold(
                all_players[fold_index::fold_count],
                [name for index, name in enumerate(players) if index % fold_count != fold_index],
            )
            for fold_index in range(fold_count)
        ]

    def _build_warnings(self, requested_count: int, report: VocabularyReport) -> list[str]:
        warnings = [
            f"The prop {prop!r} was left out: {reason}."
            for prop, reason in report.left_out.items()
            if prop not in report.rare_props or reason == EMPTY_REASON
        ]
        if rare_count := report.rare_counts["props"]:  # a shared report must not name them
            warnings.append(
                f"Left out {rare_count} prop(s) that fewer than {report.min_players} players sent."
            )
        if (count := len(self.folds)) < requested_count:
            warnings.append(
                f"There are only {count} players, so {count} folds, not {requested_count}."
            )
        untrained_goals: set[str] = set()
        for test_players, training_players in self.folds:
            untrained_goals |= self._get_goals(test_players) - self._get_goals(training_players)
        if untrained_goals:
            names = ", ".join(map(repr, sorted(untrained_goals)[:_MAX_LISTED_GOALS]))
            if len(untrained_goals) > _MAX_LISTED_GOALS:
                names += " and others"
            warnings.append(
                f"Only the players of one fold pursue {names}, so no model could learn it before "
                "being tested on it."
            )
        return warnings

    def _get_goals(self, players: Sequence[str]) -> set[str]:
        return set(self._player_goals.filter(pl.col("player").is_in(players))["truth"])


def build_search_space(
    learners: Sequence[Learner], settings: Settings, *, grid: bool
) -> Mapping[str, tuple[Learner, list[Settings]]]:
    """Map each learner's name to the learner and its candidate settings.

    With `grid`, the candidates are the family's grid. A value in `settings` is fixed, not searched.
    """
    fixed_settings = {name: value for name, value in settings.items() if value is not None}
    search_space: dict[str, tuple[Learner, list[Settings]]] = {}
    unused_names = set(fixed_settings)
    for learner in learners:
        candidates: list[Settings] = [{}]
        if isinstance(learner, str):
            family = get_family(learner)
            overrides = {
                name: value for name, value in fixed_settings.items() if name in family.defaults
            }
            points = [{**point, **overrides} for point in (grid and family.grid) or [{}]]
            candidates = [
                point for index, point in enumerate(points) if point not in points[:index]
            ]
            unused_names -= overrides.keys()
        name = learner if isinstance(learner, str) else learner.__name__
        if search_space.setdefault(name, (learner, candidates))[0] != learner:
            raise GoalieError(f"Two recognizers are named {name!r}. Rename one.")
    if not search_space:
        raise GoalieError(f"Name at least one recognizer: {', '.join(FAMILIES)}.")
    if unused_names:
        raise GoalieError(
            f"None of {', '.join(search_space)} has the setting `{min(unused_names)}`."
        )
    return search_space


class _JobOptions(NamedTuple):
    kinds: PropKinds
    seed: int
    lead: int | None


class _Job(NamedTuple):
    learner: Learner
    settings: Settings
    compressed_corpus: bytes
    training_players: list[str]
    options: _JobOptions


class _JobResult(NamedTuple):
    validation_accuracy: float
    model: bytes | Recognizer


def _run_job(job: _Job) -> _JobResult:
    corpus: Corpus = pickle.loads(zlib.decompress(job.compressed_corpus))
    corpus = corpus.filter_players(job.training_players)
    if not isinstance(job.learner, str):
        return _JobResult(0, job.learner(corpus))
    settings, (kinds, seed, lead) = dict(job.settings), job.options
    if discoveries := settings.get("discoveries"):
        vocabulary, _ = build_vocabulary(corpus, kinds, reads_numbers=False)
        settings["discoveries"] = filter_known_discoveries(vocabulary, discoveries)
    with _TRAINING_LOCK, TemporaryDirectory() as directory:
        path = Path(directory, "model.onnx")
        info = train(
            corpus,
            path,
            recognizer=job.learner,
            seed=seed,
            lead=lead,
            **kinds._asdict(),
            **settings,
        )
        return _JobResult(info.training.held_out["accuracy_rate"] or 0, path.read_bytes())
