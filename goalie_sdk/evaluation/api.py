"""`score`, the public entry point for a source of any size."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Unpack

import polars as pl

from goalie_sdk import metrics
from goalie_sdk.corpus import PREDICTIONS_PREFIX, Corpus, Options, Projection, Source, SourceLike
from goalie_sdk.evaluation import diagnostics
from goalie_sdk.evaluation.inference.commitments import explain_timelines
from goalie_sdk.evaluation.inference.model_reference import ModelReference
from goalie_sdk.evaluation.inference.prediction import OPTIONAL_OUTPUT_COLUMNS, evaluate_corpus
from goalie_sdk.evaluation.inference.scan import SourceScan
from goalie_sdk.evaluation.leakage import find_target_leaks
from goalie_sdk.evaluation.overlap import OverlapDetector
from goalie_sdk.evaluation.results.accumulator import ScoreAccumulator
from goalie_sdk.evaluation.results.comparison import Comparison
from goalie_sdk.evaluation.results.groups import build_group_names, check_groups, get_group_props
from goalie_sdk.evaluation.results.scorecard import Scorecard
from goalie_sdk.intents import PolicyOverrides, PolicySource
from goalie_sdk.progress import Progress
from goalie_sdk.recognizers.base import Recognizer

if TYPE_CHECKING:
    from goalie_sdk.recognizers.loader import ModelSource

_DEFAULT_COLUMN = "prediction"


def score(
    source: SourceLike,
    model: ModelSource | Sequence[ModelSource] | None = None,
    *,
    penalty: float = 1,
    early: int = 1,
    lead: int = metrics.DEFAULT_LEAD,
    by: str | None = None,
    intent: PolicySource | None = None,
    detail: bool = True,
    timelines: Collection[str] | None = None,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Scorecard | Comparison:
    """Score `model` on `source`, or if `model` is None, the predictions stored in `source`.

    Args:
        model: A model file's path or a `Recognizer`, or a list of them to compare.
        penalty: A sequence that never converges counts as converging this many actions past its
            end.
        early: N, for the N-early convergence rate.
        lead: The number of actions for which the correct intent must have been active when its
            goal is achieved, to count in `called_in_time`.
        by: Also score the actions of each `model`, each `arm`, or each value of this prop.
        intent: A `Policy` that replaces the model's, or a mapping of the fields to replace. For
            stored predictions, the intents are recomputed; other fields have their defaults.
        detail: Also compute the chart data that `write_report` needs. False is faster.
        timelines: The sessions that the report plots and names; by default, six unnamed ones of
            about the median length.
        jobs: The number of processes. The default is one per core for a model file on the CPU,
            and otherwise 1.
        scheduler: The address of a Dask scheduler, whose workers replace the processes.
        progress: Called with the completed fraction, from 0 to 1.
        options: How to read the source. `predictions` names the columns to score.

    Returns:
        A `Comparison` if `model` and `predictions` name several recognizers, else a `Scorecard`.

    Raises:
        DataError: `source` cannot be read or has nothing to score.
    """
    metrics.validate_settings(penalty, early)
    metrics.validate_lead(lead)
    source = Source.of(source, **options)
    overrides = PolicyOverrides(intent) if intent else None
    model_sources = model if isinstance(model, Sequence) and not isinstance(model, str) else [model]
    references = [
        ModelReference.load(item, device, is_remote=bool(scheduler), jobs=jobs)
        for item in model_sources
        if item is not None
    ]
    get_groups = partial(build_group_names, key=by, rules=source.mapping.rules) if by else None
    evaluator = _Evaluator(source.predictions, detail, timelines, overrides, get_groups)

    # Models differ in their props and rules, so each reads the source. The first pass also scores
    # the prediction columns.
    models: list[ScoreAccumulator] = []
    columns: dict[str, ScoreAccumulator] = {}
    warnings: list[str] = []
    names = _build_model_names(references, source.predictions)
    for index, reference in enumerate(references or [None]):
        scan_progress = progress and partial(_report_progress, progress, index, len(references))
        scan = SourceScan(source, reference, jobs, scheduler, scan_progress)
        scan.extra_props = get_group_props(by)
        scan_evaluator = replace(evaluator, columns=()) if index else evaluator
        accumulator, scan_columns, scan_warnings = _run_scan(scan, scan_evaluator)
        models += [accumulator] if reference else []
        columns |= scan_columns
        prefix = f"{names[index]}: " if len(references) > 1 else ""
        warnings += [prefix + warning for warning in scan_warnings]
    accumulators = dict(zip(names, models, strict=True)) | columns

    first = next(iter(accumulators.values()))
    if by:
        check_groups(source, by, first.groups)
    warnings += diagnostics.find_similar_goal_names(first)
    if len(accumulators) > 1:
        return Comparison.from_accumulators(
            accumulators, penalty=penalty, early=early, lead=lead, warnings=warnings
        )
    return Scorecard.from_accumulator(
        first, penalty=penalty, early=early, lead=lead, warnings=warnings
    )


@dataclass(frozen=True)
class _Evaluator:
    """The picklable work for one chunk. The fields are arguments of `evaluate_corpus`.

    Attributes:
        columns: The prediction columns to score.
    """

    columns: Sequence[str]
    detail: bool
    timeline_sessions: Collection[str] | None
    policy_overrides: PolicyOverrides | None
    get_groups: Callable[[pl.DataFrame], pl.Series] | None

    def evaluate_chunk(
        self, recognizer: Recognizer | None, chunk: Corpus
    ) -> list[ScoreAccumulator]:
        """Evaluate `recognizer` and then `columns`; with neither, the column `prediction`."""
        evaluate = partial(
            evaluate_corpus,
            detail=self.detail,
            timeline_sessions=self.timeline_sessions,
            get_groups=self.get_groups,
            defer_explanations=True,
        )
        accumulators = []
        if recognizer or not self.columns:
            accumulators.append(evaluate(chunk, recognizer, policy_overrides=self.policy_overrides))
        for name in self.columns:
            events = chunk.events.with_columns(prediction=PREDICTIONS_PREFIX + name)
            # Beside a model, the stored intents are the baseline for that model's policy.
            overrides = None if recognizer else self.policy_overrides
            if name != _DEFAULT_COLUMN:  # the other outputs belong only to `prediction`
                events = events.drop(OPTIONAL_OUTPUT_COLUMNS, strict=False).with_columns(
                    pl.when(False).then(pl.col("confidence", "intent", "model"))
                )
                overrides = None if _DEFAULT_COLUMN in self.columns else overrides
            accumulators.append(evaluate(replace(chunk, events=events), policy_overrides=overrides))
        return accumulators


def _run_scan(
    scan: SourceScan, evaluator: _Evaluator
) -> tuple[ScoreAccumulator, dict[str, ScoreAccumulator], list[str]]:
    """Return the first accumulator, which is the model's if any, each column's, and warnings."""
    source, reference = scan.source, scan.model
    warnings: list[str] = []
    if reference or evaluator.detail:
        scan.on_first_part = lambda part: warnings.extend(_find_input_leaks(part))
    elif source.properties is None:
        # The scores need no props. Read only those that the mapping names, to check they exist.
        mapped_props = tuple(source.mapping.props_with_rules)
        scan.source = Source.of(source, properties=mapped_props)
        scan.projection = (
            Projection.DEFAULT if mapped_props or scan.extra_props else Projection.SCORING
        )
    overlap = OverlapDetector(reference.file.info) if reference and reference.file else None
    scan.on_part = overlap.add_part if overlap else None

    chunk_results = scan.map_chunks(evaluator.evaluate_chunk)
    first, *remaining = map(ScoreAccumulator.merge, zip(*chunk_results, strict=True))
    if reference:
        first = replace(first, timelines=explain_timelines(first.timelines, reference.recognizer))
        columns = dict(zip(evaluator.columns, remaining, strict=True))
    else:
        columns = dict(
            zip(evaluator.columns or [_DEFAULT_COLUMN], [first, *remaining], strict=True)
        )
    diagnostics.check_scorable(source, first, columns)
    if evaluator.detail and evaluator.timeline_sessions:
        diagnostics.check_timelines(source, first, evaluator.timeline_sessions)
    warnings += diagnostics.find_prop_mismatches(scan)
    for name, accumulator in columns.items():
        warnings += diagnostics.find_goal_name_mismatches(name, accumulator)
    if overlap:
        warnings += overlap.iter_warnings()
    return first, columns, warnings


def _find_input_leaks(part: Corpus) -> list[str]:
    """Return a warning for each target leak, except in a prop that is loaded only to group by."""
    inputs = {"action", *part.properties}
    return [str(leak) for leak in find_target_leaks(part) if leak.column in inputs]


def _build_model_names(references: Sequence[ModelReference], columns: Sequence[str]) -> list[str]:
    """Return distinct names. Files of the same name get their directory's name, or a number."""
    name_counts = Counter(reference.name for reference in references)
    names: list[str] = []
    for number, reference in enumerate(references, 1):
        name = reference.name
        if name_counts[name] > 1 and reference.file:
            name = f"{reference.file.path.resolve().parent.name}/{name}"
        if name in columns:
            name += " (model)"
        names.append(f"{name} ({number})" if name in names else name)
    return names


def _report_progress(progress: Progress, index: int, count: int, fraction: float) -> None:
    progress((index + fraction) / max(count, 1))
