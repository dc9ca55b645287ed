"""The corpora of the accuracy benchmarks, and a disk cache of held-out predictions."""

import argparse
import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import polars as pl

from goalie_sdk.corpus import Corpus, load
from goalie_sdk.demo import island
from goalie_sdk.evaluation import ScoreAccumulator, Scorecard, predict
from goalie_sdk.files import write_atomically
from goalie_sdk.training.folds import CrossValidation, Fold, TrainingRun, build_search_space

FOLD_COUNT = 5
GAME_PROPS = {
    "overcooked": ["location", "narrative_state", "facing", "holding", "partner_holding"],
    "starcraft_tech": ["matchup", "minute"],
    "starcraft_openings": ["matchup", "minute"],
    "crafter": [
        *("group", "facing", "pickaxe", "sword", "x", "y", "unlocked", "health", "food", "drink"),
        *("energy", "wood", "stone", "coal", "iron", "sapling"),
    ],
    "grand_central": ["entrance", "x", "y", "dx", "dy"],
}
ISLAND_PLAYERS, ISLAND_SEED = 200, 11


def build_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser of the arguments that `Study` reads."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the directory that contains games/")
    parser.add_argument("out", type=Path, help="the cache directory of finished folds")
    parser.add_argument("--grid", action="store_true", help="also search the paper's layer sizes")
    parser.add_argument("--jobs", type=int, default=1)
    return parser


@cache
def load_corpus(data_directory: Path, game: str) -> Corpus:
    """Load a game of `GAME_PROPS`, or simulate the demo's "island"."""
    if game == "island":
        return island.build_corpus(ISLAND_PLAYERS, seed=ISLAND_SEED)
    return load(data_directory / "games" / f"{game}.csv.gz", properties=GAME_PROPS[game])


def sample_sessions(corpus: Corpus, sequence_count: int, seed: int) -> Corpus:
    """Draw whole sessions at random until they hold about `sequence_count` sequences."""
    sizes = corpus.labelled.group_by("session").agg(pl.col("sequence").drop_nulls().n_unique())
    order = random.Random(seed).sample(range(len(sizes)), len(sizes))
    size = pl.col("sequence")
    sample = sizes.sort("session")[order].filter(size.cum_sum() - size / 2 <= sequence_count)
    events = corpus.events.join(sample, "session", "semi", maintain_order="left")
    return replace(corpus, events=events)


def split_folds(corpus: Corpus) -> list[tuple[Corpus, Corpus]]:
    """Return the training and test sessions of each fold."""
    return [
        (corpus.filter_players(fold.training_players), corpus.filter_players(fold.test_players))
        for fold in CrossValidation(corpus, FOLD_COUNT, 0).folds
    ]


class Study:
    """Trains and tests as `goalie compare` does, and caches each fold's predictions."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments

    def load_corpus(self, game: str) -> Corpus:
        return load_corpus(self._arguments.data, game)

    def predict_held_out(
        self, cache_key: str, recognizer: str, training: Corpus, test: Corpus, seed: int = 0
    ) -> Corpus:
        """Return `test` with the predictions of a model trained on `training` only."""
        search_space = build_search_space([recognizer], {}, grid=self._arguments.grid)
        learner, settings = search_space[recognizer]
        suffix = "-grid" if len(settings) > 1 else ""
        path = self._arguments.out / recognizer / f"{cache_key}{suffix}.parquet"
        if not path.exists():
            run = TrainingRun(learner, settings, Fold(test.players, training.players))
            models = CrossValidation(training, 2, seed).train_models(
                [run], jobs=self._arguments.jobs, scheduler=None, progress=None
            )
            with write_atomically(path) as temporary_path:
                for model, _ in models:
                    predict(test, model).events.write_parquet(temporary_path)
        return replace(test, events=pl.read_parquet(path))

    def cross_validate(self, game: str, recognizer: str) -> list[Corpus]:
        """Return each test fold of `game` with its predictions."""
        return [
            self.predict_held_out(f"{game}-{index}", recognizer, training, test)
            for index, (training, test) in enumerate(split_folds(self.load_corpus(game)))
        ]


def accumulate_folds(folds: Iterable[Corpus]) -> ScoreAccumulator:
    return ScoreAccumulator.merge(ScoreAccumulator.from_corpus(fold) for fold in folds)


def score_folds(folds: Iterable[Corpus]) -> Scorecard:
    return Scorecard.from_accumulator(accumulate_folds(folds))


def print_header(title: str, *columns: str) -> None:
    """Print the title and header of a Markdown table."""
    print(f"\n{title}\n")
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: Sequence[object]) -> None:
    """Print a Markdown table row. A float is a fraction, and is printed as a percentage."""
    texts = (f"{100 * cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
