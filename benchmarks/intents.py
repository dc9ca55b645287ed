"""Whether intents, likely goals and quit risks hold on new players, over random splits by player.

    python -m benchmarks.intents DATA OUT [--games crafter] [--splits 20] [--precision 0.9]

Each split trains on three quarters of the players and scores the rest. A split *holds* if its
intent precision is at most 3 points below the requested one. OUT caches each finished split, so an
interrupted run resumes; empty it after a change to training. The island's players are simulated.
"""

import argparse
import json
import random
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.studies import GAME_PROPS, load_corpus, print_header, print_row
from goalie_sdk import score, train
from goalie_sdk.corpus import Corpus
from goalie_sdk.files import write_atomically

type SplitScores = dict[str, float | None]

TOLERANCE = 0.03
PERCENT_COLUMNS = {
    "intents.precision": "intent precision, %",
    "intents.coverage": "intent coverage, %",
    "intents.called_in_time": "called in time, %",
    "likely_goals.coverage": "likely goals hold the truth, %",
    "quit_risk.auc": "quit risk AUC, %",
    "quit_risk.expected_calibration_error": "its calibration error, %",
    "struggle.precision": "struggle precision, %",
    "struggle.recall": "struggle recall, %",
}
DECIMAL_COLUMNS = {
    "likely_goals.mean_size": "likely goals per action",
    "intents.switches_per_100": "switches per 100 actions",
    "intents.top1_switches_per_100": "the same for raw top-1",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the directory that contains games/")
    parser.add_argument("out", type=Path, help="the cache directory of finished splits")
    parser.add_argument("--games", nargs="+", choices=[*GAME_PROPS, "island"], default=GAME_PROPS)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--recognizer", default="auto")
    parser.add_argument("--precision", type=float, default=0.9)
    return parser.parse_args()


def run_split(corpus: Corpus, seed: int, recognizer: str, precision: float) -> SplitScores:
    players = random.Random(seed).sample(corpus.players, len(corpus.players))
    test_count = round(len(players) / 4)
    training, test = map(corpus.filter_players, (players[test_count:], players[:test_count]))
    with TemporaryDirectory() as directory:
        model_path = Path(directory, "model.onnx")
        train(training, model_path, recognizer=recognizer, precision=precision, seed=seed)
        card = score(test, model_path, detail=False, jobs=1)
    return {path: value for path, value, _ in card.iter_values()}


def load_or_run_split(arguments: argparse.Namespace, game: str, seed: int) -> SplitScores:
    recognizer, precision = arguments.recognizer, arguments.precision
    path = arguments.out / recognizer / f"intents-{game}-{precision}-{seed}.json"
    if not path.exists():
        scores = run_split(load_corpus(arguments.data, game), seed, recognizer, precision)
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(scores))
    return json.loads(path.read_text())


def format_means(splits: Sequence[SplitScores], precision: float) -> list[object]:
    """Return the number of splits that hold, and the mean of each column where it is defined."""
    values = {
        key: [split[key] for split in splits if split.get(key) is not None]
        for key in PERCENT_COLUMNS | DECIMAL_COLUMNS
    }
    precisions = values["intents.precision"]
    hold_count = sum(value >= precision - TOLERANCE for value in precisions)
    return [
        f"{hold_count} of {len(precisions)}",
        *(fmean(values[key]) if values[key] else "n/a" for key in PERCENT_COLUMNS),
        *(f"{fmean(values[key]):.2f}" for key in DECIMAL_COLUMNS),
    ]


def main() -> None:
    arguments = parse_arguments()
    title = f"`{arguments.recognizer}`, tuned for {arguments.precision:.0%} precision"
    columns = ["holds, of the splits that commit", *(PERCENT_COLUMNS | DECIMAL_COLUMNS).values()]
    print_header(title, "corpus", "split", *columns)
    results: dict[str, list[SplitScores]] = {game: [] for game in arguments.games}
    for seed in range(arguments.splits):
        for game, splits in results.items():
            splits.append(load_or_run_split(arguments, game, seed))
            print_row([game, seed, *format_means(splits[-1:], arguments.precision)])
    print_header(f"{title}: means over the splits", "corpus", *columns)
    for game, splits in results.items():
        print_row([game, *format_means(splits, arguments.precision)])


if __name__ == "__main__":
    main()
