"""The accuracy of the recognizers on held-out players.

    python -m benchmarks.accuracy DATA OUT [--parts full small] [--recognizers lstm auto]

full      5-fold cross-validation on five corpora of human behaviour, with the calibration error
small     training on about 400 sequences, sampled again for each seed; the island is simulated
numeric   the corpora with numeric props, tested on players whose id's CRC-32 is divisible by 4
openings  the last prediction in StarCraft games truncated at 5, 10 and 15 minutes
control   random goals, on which every recognizer must score at chance
pairs     `stream`, trained on 13 of the 17 Overcooked pairs

Finished folds are cached in OUT/<recognizer>; delete that directory to train them again.
"""

import random
import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from benchmarks.studies import (
    FOLD_COUNT,
    GAME_PROPS,
    Study,
    accumulate_folds,
    build_parser,
    print_header,
    print_row,
    sample_sessions,
    score_folds,
    split_folds,
)
from goalie_sdk import metrics
from goalie_sdk.corpus import Corpus
from goalie_sdk.evaluation import Scorecard
from goalie_sdk.evaluation.results.bootstrap import bootstrap_metrics, compute_intervals
from goalie_sdk.training.models import FAMILIES

METRICS = ("accuracy_rate", "standardized_convergence_point")
COLUMNS = ("corpus", "recognizer", "accuracy", "std. conv. point")
SMALL_SEQUENCE_COUNT, SEED_COUNT = 400, 3
NUMERIC_GAMES = ("crafter", "grand_central")
CONTROL_GOAL_COUNT = 4
CUTOFF_MINUTES = (5, 10, 15)


def evaluate_full(study: Study, recognizers: Sequence[str], games: Sequence[str]) -> None:
    """Print the scores on whole corpora, and the last recognizer's lead over the first."""
    print_header(f"{FOLD_COUNT} folds, %", *COLUMNS, "ECE")
    for game in (game for game in games if game in GAME_PROPS):
        sequence_tables = []
        for name in recognizers:
            accumulator = accumulate_folds(study.cross_validate(game, name))
            sequence_tables.append(accumulator.sequences)
            scorecard = Scorecard.from_accumulator(accumulator)
            scores = [getattr(scorecard, metric) for metric in METRICS]
            print_row([game, name, *scores, f"{scorecard.expected_calibration_error:.3f}"])
        if len(recognizers) > 1:
            first, last = bootstrap_metrics([sequence_tables[0], sequence_tables[-1]], 1, 1)
            intervals = compute_intervals(last - first)
            bounds = (100 * np.array(intervals[metric]) for metric in METRICS)
            title = f"{recognizers[-1]} minus {recognizers[0]}, 95 %"
            print_row([game, title, *(f"{low:+.1f} to {high:+.1f}" for low, high in bounds), ""])


def evaluate_small(study: Study, recognizers: Sequence[str], games: Sequence[str]) -> None:
    """Print the scores after training, for each seed, on a sample of one fold's training set."""
    title = f"About {SMALL_SEQUENCE_COUNT} sequences, mean of {SEED_COUNT} seeds, %"
    print_header(title, *COLUMNS)
    game_means: dict[str, list[np.ndarray]] = {name: [] for name in recognizers}
    for game in games:
        folds = split_folds(study.load_corpus(game))[:SEED_COUNT]
        for name in recognizers:
            seed_scores = []
            for seed, (training, test) in enumerate(folds):
                sample = sample_sessions(training, SMALL_SEQUENCE_COUNT, seed)
                predicted = study.predict_held_out(f"{game}-small-{seed}", name, sample, test, seed)
                scores = metrics.compute_scores(accumulate_folds([predicted]).sequences)
                seed_scores.append([getattr(scores, metric) for metric in METRICS])
            game_means[name].append(np.mean(seed_scores, 0))
            print_row([game, name, *game_means[name][-1]])
    for name in recognizers:
        print_row(["mean", name, *np.mean(game_means[name], 0)])


def evaluate_numeric(study: Study, recognizers: Sequence[str], games: Sequence[str]) -> None:
    """Print the mean scores of several seeds on one fixed split, with those of the quit risk."""
    print_header(f"Fixed split, mean of {SEED_COUNT} seeds, %", *COLUMNS, "quit AUC", "quit ECE")
    for game, name in product((game for game in games if game in NUMERIC_GAMES), recognizers):
        corpus = study.load_corpus(game)
        test_players = [player for player in corpus.players if zlib.crc32(player.encode()) % 4 == 0]
        training = corpus.filter_players(sorted({*corpus.players} - {*test_players}))
        test = corpus.filter_players(test_players)
        seed_scores = []
        for seed in range(SEED_COUNT):
            predicted = study.predict_held_out(f"{game}-fixed-{seed}", name, training, test, seed)
            scorecard = score_folds([predicted])
            seed_scores.append([getattr(scorecard, metric) for metric in METRICS])
            if quit_risk := scorecard.quit_risk:
                seed_scores[-1] += [quit_risk.auc, quit_risk.expected_calibration_error]
        print_row([game, name, *np.mean(seed_scores, 0)])


def evaluate_openings(study: Study, recognizers: Sequence[str], games: Sequence[str]) -> None:
    """Print how often the last prediction before each cutoff names the opening."""
    columns = (f"{minutes} minutes" for minutes in CUTOFF_MINUTES)
    print_header("Openings named, % of games", "recognizer", *columns)
    for name in recognizers:
        folds = study.cross_validate("starcraft_openings", name)
        # A game with no action before the cutoff counts as a miss.
        game_count = len(accumulate_folds(folds).sequences)
        rates = []
        for minutes in CUTOFF_MINUTES:
            is_early = pl.col("time") <= 60 * minutes
            truncated = [replace(fold, events=fold.events.filter(is_early)) for fold in folds]
            scores = metrics.compute_scores(accumulate_folds(truncated).sequences)
            rates.append(scores.convergence_rate * scores.sequences / game_count)
        print_row([name, *rates])


def evaluate_control(study: Study, recognizers: Sequence[str], games: Sequence[str]) -> None:
    """Print every recognizer's accuracy when each achieved goal is replaced by a random one."""
    training, test = split_folds(randomize_goals(study.load_corpus("starcraft_tech")))[0]
    sample = sample_sessions(training, 1000, 0)
    title = f"Random goals: chance is {100 / CONTROL_GOAL_COUNT:.0f} %"
    print_header(title, "recognizer", "accuracy", "95 %")
    for name in FAMILIES:
        scorecard = score_folds([study.predict_held_out("control", name, sample, test)])
        low, high = scorecard.intervals["accuracy_rate"]
        print_row([name, scorecard.accuracy_rate, f"{100 * low:.1f} to {100 * high:.1f}"])


def evaluate_pairs(study: Study, recognizers: Sequence[str], games: Sequence[str]) -> None:
    """Print the accuracy of `stream` on four random Overcooked pairs."""
    corpus = study.load_corpus("overcooked")
    players = random.Random(0).sample(corpus.players, 17)
    training, test = corpus.filter_players(players[:13]), corpus.filter_players(players[13:])
    print_header("Overcooked, trained on 13 pairs and tested on 4, %", "recognizer", "accuracy")
    scorecard = score_folds([study.predict_held_out("pairs", "stream", training, test)])
    print_row(["stream", scorecard.accuracy_rate])


def randomize_goals(corpus: Corpus) -> Corpus:
    goals = np.random.default_rng(0).integers(CONTROL_GOAL_COUNT, size=len(corpus.events))
    goal = pl.when(pl.col("goal").is_not_null()).then(pl.Series(goals).cast(pl.String))
    return replace(corpus, events=corpus.events.with_columns(goal=goal))


PARTS = {
    "full": evaluate_full,
    "small": evaluate_small,
    "numeric": evaluate_numeric,
    "openings": evaluate_openings,
    "control": evaluate_control,
    "pairs": evaluate_pairs,
}


def main() -> None:
    games = [*GAME_PROPS, "island"]
    parser = build_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--recognizers", nargs="+", choices=FAMILIES, default=["lstm", "auto"])
    parser.add_argument("--games", nargs="+", choices=games, default=games)
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](Study(arguments), arguments.recognizers, arguments.games)


if __name__ == "__main__":
    main()
