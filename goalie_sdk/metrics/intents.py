"""The intent metrics."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
import polars as pl
from msgspec import Struct

from goalie_sdk.errors import GoalieError
from goalie_sdk.metrics.sequences import COUNT_COLUMNS, Term, check_not_empty, compute_ratios

DEFAULT_LEAD = 3
LONG_SEQUENCE_ACTIONS = 5


class IntentScores(Struct, frozen=True):
    """The precision, timeliness and stability of intents. A ratio with denominator 0 is None.

    Attributes:
        precision: Of the actions after which an intent was active, the fraction where it was
            the true goal.
        coverage: The fraction of actions after which an intent was active.
        called_in_time: The fraction of sequences whose goal was the intent after each of the
            last `lead` actions.
        called_in_time_long: The same, among sequences of five actions or more.
        lead_actions: Where the goal was the intent after the last action, the mean number of
            actions for which it had been active by then.
        switches_per_100: Intents released or replaced within a sequence, per 100 actions.
        top1_switches_per_100: The same rate for the top prediction.
    """

    precision: float | None
    coverage: float
    called_in_time: float
    called_in_time_long: float | None
    lead_actions: float | None
    switches_per_100: float
    top1_switches_per_100: float


INTENT_METRICS: tuple[str, ...] = IntentScores.__struct_fields__


def validate_lead(lead: int) -> None:
    """Raise `GoalieError` unless `lead` is a positive integer."""
    if not (isinstance(lead, Integral) and lead >= 1):
        raise GoalieError(f"lead must be a whole number of actions, 1 or more, got {lead!r}.")


def iter_intent_terms(sequences: pl.DataFrame, lead: int) -> Iterator[Term]:
    """Yield every sequence's numerator and denominator for each of `INTENT_METRICS`."""
    validate_lead(lead)
    n, top1_switches = sequences["actions"].to_numpy(), sequences["switches"].to_numpy()
    correct, final_run, predicted, switches = (
        sequences[f"intent_{name}"].to_numpy() for name in COUNT_COLUMNS
    )
    is_called, is_long = final_run >= lead, n >= LONG_SEQUENCE_ACTIONS
    yield "precision", correct, predicted
    yield "coverage", predicted, n
    yield "called_in_time", is_called, np.ones_like(n)
    yield "called_in_time_long", is_called & is_long, is_long
    yield "lead_actions", final_run, final_run > 0
    yield "switches_per_100", 100.0 * switches, n
    yield "top1_switches_per_100", 100.0 * top1_switches, n


def compute_intent_scores(sequences: pl.DataFrame, *, lead: int = DEFAULT_LEAD) -> IntentScores:
    """Compute the intent metrics from the rows of `summarize_sequences`."""
    check_not_empty(sequences)
    return IntentScores(**compute_ratios(iter_intent_terms(sequences, lead)))
