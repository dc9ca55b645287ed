"""The error rates of `outcomes` on simulated experiments with very unequal players.

    python -m benchmarks.experiments [--experiments 1000] [--players 200] [--holdout 0.5]

Prints how often each metric is clear without an effect, and how often its interval contains a
planted effect. The true effects are measured on 400,000 players in each arm.
"""

import argparse
from typing import NamedTuple

import numpy as np
import polars as pl

from goalie_sdk import outcomes

POPULATION_SIZE = 400_000


class Sequences(NamedTuple):
    """One item per sequence. The last sequence of a session that was quit has no goal."""

    players: np.ndarray
    lengths: np.ndarray
    is_intended: np.ndarray
    is_quit: np.ndarray


def simulate_sequences(
    is_treated: np.ndarray, effect: float, rng: np.random.Generator
) -> Sequences:
    """One session per player. Play time is log-normal: a tenth of the players play half of it."""
    boost, player_count = effect * is_treated, len(is_treated)
    goal_counts = 1 + rng.poisson(rng.lognormal(0.8, 1.3, player_count) * (1 + boost))
    has_quit = rng.random(player_count) < 0.4 - boost / 2
    skills, paces = rng.beta(2, 2, player_count), rng.lognormal(1, 0.6, player_count)
    players = np.repeat(np.arange(player_count), goal_counts + has_quit)
    is_quit = np.append(np.diff(players) > 0, True) & has_quit[players]
    lengths = 1 + rng.poisson((paces * (1 - boost))[players])
    is_intended = rng.random(len(players)) < (skills + boost * (1 - skills))[players]
    return Sequences(players, lengths, is_intended & ~is_quit, is_quit)


def compute_true_metrics(effect: float, rng: np.random.Generator) -> dict[str, float]:
    sequences = simulate_sequences(np.ones(POPULATION_SIZE, bool), effect, rng)
    return {
        "goals_achieved": (~sequences.is_quit).sum() / POPULATION_SIZE,
        "intent_completion_rate": sequences.is_intended.mean(),
        "actions_to_goal": sequences.lengths[sequences.is_intended].mean(),
        "quit_rate": sequences.is_quit.sum() / POPULATION_SIZE,
    }


def build_log(sequences: Sequences, is_treated: np.ndarray) -> pl.DataFrame:
    row_counts = sequences.lengths + ~sequences.is_quit
    sequence_ids = np.repeat(np.arange(len(row_counts)), row_counts)
    is_goal = np.append(np.diff(sequence_ids) > 0, True) & ~sequences.is_quit[sequence_ids]
    players = sequences.players[sequence_ids]
    goals = np.where(sequences.is_intended[sequence_ids], "boat", "cave")
    return pl.select(
        session=pl.Series(players).cast(pl.String),
        time=np.arange(len(players)),
        arm=np.where(is_treated[players], "treatment", "control"),
        action=pl.when(pl.Series(~is_goal)).then(pl.lit("walk")),
        intent=pl.when(pl.Series(~is_goal)).then(pl.lit("boat")),
        goal=pl.when(pl.Series(is_goal)).then(pl.Series(goals)),
    )


def measure_rates(
    effect: float, experiment_count: int, player_count: int, holdout: float
) -> dict[str, float]:
    """Return, by metric, the fraction of experiments whose interval contains the true effect."""
    rng = np.random.default_rng(0)
    treatment, control = compute_true_metrics(effect, rng), compute_true_metrics(0, rng)
    true_effects = {name: treatment[name] - control[name] if effect else 0 for name in control}
    counts = dict.fromkeys(true_effects, 0)
    for _ in range(experiment_count):
        is_treated = rng.random(player_count) >= holdout
        log = build_log(simulate_sequences(is_treated, effect, rng), is_treated)
        for name, estimate in outcomes(log, holdout=holdout).effects.items():
            low, high = estimate.interval
            counts[name] += low <= true_effects[name] <= high
    return {name: count / experiment_count for name, count in counts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=1000)
    parser.add_argument("--players", type=int, default=200)
    parser.add_argument("--holdout", type=float, default=0.5)
    arguments = parser.parse_args()
    sizes = arguments.experiments, arguments.players, arguments.holdout
    null_rates, planted_rates = measure_rates(0, *sizes), measure_rates(0.25, *sizes)
    print("metric | clear with no effect | planted effect in the interval")
    for name in null_rates:
        print(f"{name} | {1 - null_rates[name]:.1%} | {planted_rates[name]:.1%}")


if __name__ == "__main__":
    main()
