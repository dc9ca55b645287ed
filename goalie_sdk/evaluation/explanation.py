"""`explain`: finds one action in a source, and explains a model's prediction for it."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Unpack

import polars as pl

from goalie_sdk.corpus import Corpus, Options, Source, SourceLike
from goalie_sdk.errors import DataError, GoalieError
from goalie_sdk.evaluation.inference.ablation import Explanation, iter_explanations
from goalie_sdk.evaluation.inference.model_reference import ModelReference
from goalie_sdk.evaluation.inference.prediction import apply_rules
from goalie_sdk.evaluation.inference.scan import SourceScan
from goalie_sdk.recognizers.base import Recognizer

if TYPE_CHECKING:
    from goalie_sdk.recognizers.loader import ModelSource

_MAX_WINDOW = 1000  # the work grows with its square


def explain(
    source: SourceLike,
    model: ModelSource,
    session: str,
    seq: int,
    *,
    window: int = 50,
    **options: Unpack[Options],
) -> Explanation:
    """Explain what `model` predicts for the action `seq` of `session`.

    Args:
        model: A model file's path or a `Recognizer`.
        seq: The event's number in its session, from 0. A third-party log is numbered in order.
        window: The number of recent actions to remove, one at a time.
        options: How to read the source.

    Raises:
        DataError: `source` cannot be read, or has no such action.
    """
    if not 1 <= window <= _MAX_WINDOW:
        raise GoalieError(f"`window` must be between 1 and {_MAX_WINDOW:,}, got {window}.")
    source = replace(Source.of(source, **options), keep_outliers=True)  # only `session` is used
    reference = ModelReference.load(model, "cpu", is_remote=False)
    recognizer = reference.recognizer
    chunks = SourceScan(source, reference, jobs=1).map_chunks(partial(_select_session, session))
    corpus = next((chunk for chunk in chunks if chunk.events.height), None)
    if corpus is None:
        raise DataError(f"{source} has no session {session!r}.")
    corpus = apply_rules(corpus, recognizer)
    _validate_seq(corpus.events, session, seq)
    return next(iter_explanations(recognizer, corpus, [seq], window))


def _select_session(session: str, recognizer: Recognizer | None, chunk: Corpus) -> Corpus:
    return replace(chunk, events=chunk.events.filter(session=session))


def _validate_seq(events: pl.DataFrame, session: str, seq: int) -> None:
    action_seqs = events.filter(kind="action")["seq"].to_list()
    if not action_seqs:
        raise DataError(f"The session {session!r} has no action that the model reads.")
    if seq not in action_seqs:
        nearest_seq = min(action_seqs, key=lambda action_seq: abs(action_seq - seq))
        raise DataError(
            f"Event {seq} of the session {session!r} is not an action that the model reads. "
            f"The nearest one has seq {nearest_seq}."
        )
