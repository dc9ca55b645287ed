"""`train`: fits a model family to a corpus, tunes the intent policy and writes the model file."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec import UNSET, UnsetType

from goalie_sdk import metrics
from goalie_sdk.corpus import Corpus, Source, SourceLike
from goalie_sdk.corpus.source import log_source_warnings
from goalie_sdk.encoding import Vocabulary
from goalie_sdk.errors import GoalieError
from goalie_sdk.evaluation.overlap import compute_keyed_marks, compute_session_marks
from goalie_sdk.evaluation.training_key import read_training_key
from goalie_sdk.files import write_atomically
from goalie_sdk.progress import Progress
from goalie_sdk.recognizers.model_file import ModelInfo, TrainingSummary
from goalie_sdk.training import inheritance
from goalie_sdk.training.dataset import build_dataset
from goalie_sdk.training.models import FAMILIES, get_family
from goalie_sdk.training.models.base import Settings
from goalie_sdk.training.models.discoveries import (
    Discovery,
    encode_discoveries,
    filter_known_discoveries,
)
from goalie_sdk.training.onnx_builder import GraphBuilder
from goalie_sdk.training.optimization import seed_torch
from goalie_sdk.training.tuning import tune_policies
from goalie_sdk.training.tuning.candidates import restrict_to_candidates
from goalie_sdk.training.vocabulary import (
    PropKinds,
    VocabularyReport,
    build_vocabulary,
    load_with_props,
)

_DEFAULT_OPTIONS = {"seed": 0, "precision": 0.9, "lead": metrics.DEFAULT_LEAD}
_log = logging.getLogger(__name__)


def train(
    source: SourceLike,
    out: str | os.PathLike[str],
    *,
    recognizer: str | None = None,
    properties: Sequence[str] | None = None,
    numeric: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    like: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    precision: float | UnsetType | None = UNSET,
    lead: int | None = None,
    progress: Progress = lambda fraction: None,
    **settings: Any,
) -> ModelInfo:
    """Train a model and write its file atomically. The same `seed` gives the same file.

    Args:
        source: A corpus, or any input of `corpus.load`: recording directories, logs or globs.
        out: The path of the model file.
        recognizer: A key of `training.models.FAMILIES`; "auto" by default.
        properties: The props that the model reads; None uses the source's default.
        numeric, categorical: Props to read as quantities, and as categories. The kind of every
            other prop is inferred from its values.
        like: A model file whose mapping and options are the defaults.
        seed: The random seed; 0 by default.
        precision: The target precision of committed intents; 0.9 by default. None keeps the
            default `Policy`.
        lead: The number of actions for which an intent must precede its goal; 3 by default.
        progress: Called with the completed fraction of the work.
        settings: Settings of the family, such as `hidden` and `epochs`; None selects the default.

    Returns:
        The metadata of the model file.

    Raises:
        DataError: The source cannot be read, or has fewer than two goals.
    """
    base = None if like is None else inheritance.read_base_model(like)
    if recognizer is None:
        recognizer = base.recognizer if base and base.recognizer in FAMILIES else "auto"
    family = get_family(recognizer)
    settings = _resolve_settings(recognizer, settings, base)
    options = _resolve_options(seed, precision, lead, base)
    validate_settings(recognizer, family.defaults, settings, options["seed"])
    read_training_key()  # an invalid key fails now, not after the training
    source = Source.of(source, properties=properties)
    kinds = PropKinds.from_options(numeric, categorical)

    with write_atomically(Path(out)) as temporary_path, seed_torch(options["seed"]):
        if base:
            source, kinds, corpus = inheritance.load_like(base, source, kinds)
        else:
            corpus = load_with_props(source, kinds)
        log_source_warnings(corpus)
        vocabulary, report = build_vocabulary(corpus, kinds, reads_numbers=family.reads_numbers)
        if settings.get("discoveries"):
            settings["discoveries"] = _select_discoveries(
                settings["discoveries"], corpus, kinds, vocabulary
            )
        model = family(vocabulary, settings)
        dataset = build_dataset(corpus, vocabulary)
        validation = model.fit(dataset, np.random.default_rng(options["seed"]), progress)
        validation = restrict_to_candidates(validation, corpus, vocabulary.goals)
        tuning = tune_policies(
            validation, vocabulary.goals, precision=options["precision"], lead=options["lead"]
        )
        info = ModelInfo(
            recognizer=recognizer,
            vocabulary=vocabulary,
            settings=settings | options | _describe_inputs(source, kinds, report),
            policy=tuning.policy,
            likely_goals_threshold=tuning.likely_goals_threshold,
            struggle_policy=tuning.struggle_policy,
            training=_summarize_training(corpus, vocabulary, tuning.held_out),
        )
        graph = GraphBuilder(vocabulary)
        temporary_path.write_bytes(graph.serialize_model_file(model.export(graph), info))
    progress(1.0)
    return info


def _resolve_settings(recognizer: str, given: Settings, base: ModelInfo | None) -> dict[str, Any]:
    """Return every setting of the family: as given, else as in `base`, else the default."""
    defaults = get_family(recognizer).defaults
    inherited = base.settings if base and base.recognizer == recognizer else {}
    settings = {name: inherited.get(name, default) for name, default in defaults.items()}
    return settings | {name: value for name, value in given.items() if value is not None}


def _resolve_options(
    seed: int | None, precision: float | UnsetType | None, lead: int | None, base: ModelInfo | None
) -> dict[str, Any]:
    """Like `_resolve_settings`, for the options that all families have."""
    inherited = base.settings if base else {}
    options = {name: inherited.get(name, default) for name, default in _DEFAULT_OPTIONS.items()}
    options |= {
        name: value for name, value in (("seed", seed), ("lead", lead)) if value is not None
    }
    if precision is not UNSET:
        options["precision"] = precision
    if (precision := options["precision"]) is not None and not 0 < precision < 1:
        raise GoalieError(f"`precision` must be between 0 and 1, such as 0.9, got {precision}.")
    metrics.validate_lead(options["lead"])
    return options


def validate_settings(recognizer: str, defaults: Settings, settings: Settings, seed: int) -> None:
    """Raise `GoalieError` for a setting missing from `defaults`, or an integer out of range."""
    for name, value in settings.items():
        if name not in defaults:
            valid_names = ", ".join(defaults) or "none"
            raise GoalieError(
                f"`{recognizer}` has no setting `{name}`. Its settings: {valid_names}."
            )
        if type(defaults[name]) is int and not (isinstance(value, int) and value >= 1):
            raise GoalieError(f"`{name}` must be an integer of at least 1, got {value!r}.")
    if not 0 <= seed < 2**63:
        raise GoalieError(f"`seed` must be in [0, 2^63 - 1], got {seed}.")


def _select_discoveries(
    discoveries: Sequence[Discovery], corpus: Corpus, kinds: PropKinds, vocabulary: Vocabulary
) -> list[Discovery]:
    """Drop the discovery events of too few players. Raise `DataError` if one never happens."""
    all_names, _ = build_vocabulary(corpus, kinds, reads_numbers=False, keep_rare=True)
    encode_discoveries(all_names, discoveries)
    known_discoveries = filter_known_discoveries(vocabulary, discoveries)
    for discovery in discoveries:
        if discovery not in known_discoveries:
            _log.warning("Warning: Left out the discovery event %r of too few players.", discovery)
    return known_discoveries


def _describe_inputs(source: Source, kinds: PropKinds, report: VocabularyReport) -> dict[str, Any]:
    """Return the entries of `ModelInfo.settings` that say how the inputs were chosen."""
    private_props = report.rare_props - {*(source.properties or ()), *kinds.props}
    return {
        **inheritance.describe_source(source),
        **kinds._asdict(),
        "binned": report.binned,
        "left_out": {
            prop: reason for prop, reason in report.left_out.items() if prop not in private_props
        },
        "min_players": report.min_players,
        "rare_counts": dict(+report.rare_counts),
    }


def _summarize_training(
    corpus: Corpus, vocabulary: Vocabulary, validation_metrics: dict[str, float | None]
) -> TrainingSummary:
    scored_actions = corpus.labelled.filter(pl.col("truth").is_in(vocabulary.goals))
    sequence_goals = scored_actions.unique("sequence")["truth"]
    session_marks = compute_session_marks(corpus, vocabulary)
    return TrainingSummary(
        players=scored_actions["player"].n_unique(),
        sessions=scored_actions["session"].n_unique(),
        sequences=len(sequence_goals),
        actions=len(scored_actions),
        majority_goal=sequence_goals.mode().sort()[0],
        held_out=validation_metrics,
        session_marks=session_marks,
        keyed_marks=compute_keyed_marks(corpus, session_marks),
    )
