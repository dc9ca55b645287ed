"""Synthetic logs for the fake recognizers, and naive reference implementations of the metrics."""

from itertools import groupby, pairwise
from statistics import fmean

import numpy as np
import polars as pl

from goalie_sdk import corpus
from goalie_sdk.evaluation import ScoreAccumulator
from tests.support.recognizers import GOALS


def build_log(players=8, sequences=5, signal=0.7, seed=0, **accuracies):
    """Return a log in which an action names the true goal with probability `signal`.

    Each of `accuracies` adds a column of predictions with that accuracy.
    """
    rng, rows = np.random.default_rng(seed), []

    def sample_goal(goal, accuracy):
        return goal if rng.random() < accuracy else GOALS[GOALS.index(goal) - 1]

    for player in range(players):
        ids = {"session": f"s{player:03}", "player": f"p{player:03}"}
        for goal in rng.choice(GOALS, sequences).tolist():
            for _ in range(rng.integers(1, 9)):
                predictions = {name: sample_goal(goal, p) for name, p in accuracies.items()}
                action = f"go_{sample_goal(goal, signal)}"
                rows.append(ids | predictions | {"action": action, "location": "beach"})
            rows.append(ids | {"goal": goal})
    return pl.DataFrame(rows, infer_schema_length=None)


def build_marked_log(*sessions):
    """Return a log from one string per session, such as "+-+ -".

    A word is a sequence, and a character is a prediction: `+` correct, `-` wrong, `.` missing.
    """
    rows = []
    for session_index, session in enumerate(sessions):
        ids = {"session": f"s{session_index:03}"}
        for sequence_index, marks in enumerate(session.split()):
            goal = GOALS[sequence_index % len(GOALS)]
            predictions = {"+": goal, "-": "wrong", ".": None}
            rows += [ids | {"action": "walk", "prediction": predictions[mark]} for mark in marks]
            rows.append(ids | {"goal": goal})
    return pl.DataFrame(rows, infer_schema_length=None)


def accumulate_log(table, **options):
    return ScoreAccumulator.from_corpus(corpus.load(table), **options)


def compute_reference_scores(sequences, penalty=1, early=1):
    """Compute the seven metrics of (goal, predictions) pairs directly from their definitions."""
    outcomes = [[name == goal for name in predictions] for goal, predictions in sequences]
    positions = [(_find_convergence_position(hits), len(hits)) for hits in outcomes]
    points = [k / n for k, n in positions if k]
    return {
        "accuracy_rate": fmean(hit for hits in outcomes for hit in hits),
        "convergence_rate": fmean(hits[-1] for hits in outcomes),
        "convergence_point": fmean(points) if points else None,
        "standardized_convergence_point": fmean((k or n + penalty) / n for k, n in positions),
        "n_early_convergence_rate": fmean(all(hits[-early - 1 :]) for hits in outcomes),
        "ranked_first": fmean(fmean(hits) for hits in outcomes),
        "convergence": fmean((n - k + 1) / n if k else 0 for k, n in positions),
        "actions": sum(map(len, outcomes)),
        "sequences": len(outcomes),
    }


def _find_convergence_position(hits):
    return next((k for k in range(1, len(hits) + 1) if all(hits[k - 1 :])), None)


def compute_reference_intent_scores(sequences, lead=3):
    """Compute the intent metrics of (goal, predictions, intents) triples."""
    hits = [intent == goal for goal, _, intents in sequences for intent in intents if intent]
    lengths = [len(intents) for _, _, intents in sequences]
    leads = [
        len(list(next(groupby(reversed(intents)))[1])) if intents[-1] == goal else 0
        for goal, _, intents in sequences
    ]
    long_hits = [run >= lead for run, length in zip(leads, lengths, strict=True) if length >= 5]
    intent_switches = sum(_count_switches(intents) for _, _, intents in sequences)
    top1_switches = sum(_count_switches(predictions) for _, predictions, _ in sequences)
    return {
        "precision": fmean(hits) if hits else None,
        "coverage": len(hits) / sum(lengths),
        "called_in_time": fmean(run >= lead for run in leads),
        "called_in_time_long": fmean(long_hits) if long_hits else None,
        "lead_actions": fmean(filter(None, leads)) if any(leads) else None,
        "switches_per_100": 100 * intent_switches / sum(lengths),
        "top1_switches_per_100": 100 * top1_switches / sum(lengths),
    }


def _count_switches(goals):
    return sum(old is not None and old != new for old, new in pairwise(goals))
