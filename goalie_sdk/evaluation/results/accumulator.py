"""`ScoreAccumulator`: the counts that scoring needs, mergeable across disjoint sessions."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goalie_sdk import metrics
from goalie_sdk.corpus import Corpus, ExclusionCounts
from goalie_sdk.corpus.table import run_length_encode
from goalie_sdk.evaluation.results.groups import check_group_count
from goalie_sdk.evaluation.results.timeline import DEFAULT_TIMELINE_COUNT, Timeline

type UnseenCounts = dict[str, Counter[str]]  # by column
_COLUMNS = (
    *("player", "sequence", "truth", "prediction", "confidence", "intent", "model"),
    *("truths", "likely_goals", "quit_risk", "struggle", "arm"),  # optional
)
_PROGRESS_STEPS = 20
# A canonical row order makes floating-point sums independent of how the source was partitioned.
_SORT_COLUMNS = ("actions", "correct", "final_run")


@dataclass(frozen=True)
class ScoreAccumulator:
    """The counts from which a `Scorecard` is computed.

    Attributes:
        sequences: The rows of `metrics.summarize_sequences`, with a `player` column, and for
            the report `arm`, if the source has it.
        calibration: The result of `metrics.compute_calibration_bins`.
        likely_goals: The result of `metrics.count_likely_goals`.
        quit_risks: The result of `metrics.count_quit_risks`.
        struggles: The result of `metrics.count_struggles`.
        has_intents: Whether an intent policy was applied, even if it never committed.
        exclusions: Counts of the rows excluded from scoring, by reason.
        warnings: The `Corpus.warnings` of all parts.
        model_ids: The models that made the predictions, where known.
        wrong_predictions: The goal names that were predicted wrongly at least once.
        unseen: Counts of names outside the model's vocabulary, by column.
        progress: For the report: the number of sequences whose latest prediction is correct
            after each 5% of their actions.
        confusion: For the report: action counts by (true goal, prediction).
        timelines: For the report: per-action predictions of selected sessions.
        has_requested_timelines: Whether the caller named those sessions. If not, `merge` keeps
            only the first `DEFAULT_TIMELINE_COUNT`, and a scorecard omits their ids.
        groups: The accumulators of subsets of the actions, by name.
    """

    sequences: pl.DataFrame
    calibration: metrics.Floats
    likely_goals: metrics.Floats
    quit_risks: pl.DataFrame
    struggles: metrics.Floats
    has_intents: bool
    exclusions: ExclusionCounts = field(default_factory=ExclusionCounts)
    warnings: tuple[str, ...] = ()
    model_ids: frozenset[str] = frozenset()
    wrong_predictions: frozenset[str] = frozenset()
    unseen: UnseenCounts = field(default_factory=dict)
    progress: metrics.Floats | None = None
    confusion: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    timelines: tuple[Timeline, ...] = ()
    has_requested_timelines: bool = False
    groups: dict[str, Self] = field(default_factory=dict)

    @classmethod
    def from_corpus(
        cls,
        corpus: Corpus,
        *,
        detail: bool = False,
        groups: pl.Series | None = None,
        has_intents: bool = False,
    ) -> Self:
        """Count the predictions in `corpus`.

        Args:
            detail: Also fill `progress` and `confusion`.
            groups: The group name of each row of `corpus.events`.
            has_intents: Score intents even if `corpus` has no intent and names no model.
        """
        labelled = corpus.labelled
        rows = labelled[[name for name in _COLUMNS if name in labelled]]
        if "quit_risk" in rows or "struggle" in rows:
            rows = rows.with_columns(quit=corpus.quit_labels)
        total, partitions = cls._from_rows(rows, detail=detail, has_intents=has_intents), {}
        if groups is not None:
            action_rows = rows.with_columns(group=groups).filter(labelled["kind"] == "action")
            check_group_count(action_rows["group"].n_unique())
            partitions = action_rows.partition_by("group", as_dict=True)
        return replace(
            total,
            exclusions=corpus.left_out,
            warnings=corpus.warnings,
            groups={
                name: cls._from_rows(part, has_intents=total.has_intents)
                for (name,), part in partitions.items()
            },
        )

    @classmethod
    def _from_rows(cls, rows: pl.DataFrame, *, detail: bool = False, has_intents: bool) -> Self:
        actions = rows.filter(pl.col("sequence").is_not_null())
        extra_columns = ["player", "arm"] if detail and "arm" in actions else ["player"]
        sequences = metrics.summarize_sequences(actions, extra_columns=extra_columns)
        is_correct = actions.select(metrics.is_true_goal(actions, "prediction")).to_numpy()[:, 0]
        has_confidence = actions["confidence"].is_not_null() & actions["prediction"].is_not_null()
        confidence = actions["confidence"].filter(has_confidence).to_numpy()
        wrong_predictions = actions["prediction"].filter(~is_correct).drop_nulls().unique()
        model_ids = frozenset(run_length_encode(actions["model"])[0].drop_nulls().unique())
        return cls(
            sequences.sort(_SORT_COLUMNS),
            metrics.compute_calibration_bins(confidence, is_correct[has_confidence.to_numpy()]),
            metrics.count_likely_goals(actions),
            metrics.count_quit_risks(rows),
            metrics.count_struggles(rows),
            has_intents=bool(has_intents or model_ids or sequences["intent_predicted"].sum()),
            model_ids=model_ids,
            wrong_predictions=frozenset(wrong_predictions),
            progress=_count_correct_by_progress(sequences, is_correct) if detail else None,
            confusion=_count_confusions(actions, is_correct) if detail else Counter(),
        )

    @classmethod
    def merge(cls, accumulators: Iterable[Self]) -> Self:
        """Combine the accumulators of one or more partitions or folds."""
        parts = list(accumulators)
        confusion = Counter[tuple[str, str | None]]()
        for part in parts:
            confusion.update(part.confusion)
        has_requested_timelines = any(part.has_requested_timelines for part in parts)
        timelines = tuple(timeline for part in parts for timeline in part.timelines)
        progress = [part.progress for part in parts if part.progress is not None]
        group_names = {name for part in parts for name in part.groups}
        check_group_count(len(group_names))
        return cls(
            pl.concat([part.sequences for part in parts], how="diagonal").sort(_SORT_COLUMNS),
            np.sum([part.calibration for part in parts], axis=0),
            np.sum([part.likely_goals for part in parts], axis=0),
            metrics.merge_quit_risk_counts(part.quit_risks for part in parts),
            np.sum([part.struggles for part in parts], axis=0),
            has_intents=any(part.has_intents for part in parts),
            exclusions=sum((part.exclusions for part in parts), ExclusionCounts()),
            warnings=tuple(warning for part in parts for warning in part.warnings),
            model_ids=frozenset().union(*(part.model_ids for part in parts)),
            wrong_predictions=frozenset().union(*(part.wrong_predictions for part in parts)),
            unseen=merge_unseen_counts(part.unseen for part in parts),
            progress=np.sum(progress, axis=0) if len(progress) == len(parts) else None,
            confusion=confusion,
            timelines=timelines if has_requested_timelines else timelines[:DEFAULT_TIMELINE_COUNT],
            has_requested_timelines=has_requested_timelines,
            groups={
                name: cls.merge(part.groups[name] for part in parts if name in part.groups)
                for name in sorted(group_names)
            },
        )


def _count_confusions(
    actions: pl.DataFrame, is_correct: NDArray[np.bool_]
) -> Counter[tuple[str, str | None]]:
    """Count each action for each of its true goals. A prediction of any is on the diagonal."""
    goal_columns = pl.selectors.by_name("truth", "truths", require_all=False)
    rows = actions.select(goal_columns, "prediction", is_correct=is_correct)
    prediction = pl.when("is_correct").then("truth").otherwise("prediction").alias("prediction")
    cells = metrics.explode_goals(rows, "truth", "truths").group_by("truth", prediction).len()
    return Counter({(truth, prediction): count for truth, prediction, count in cells.iter_rows()})


def _count_correct_by_progress(
    sequences: pl.DataFrame, is_correct: NDArray[np.bool_]
) -> metrics.Floats:
    lengths = sequences["actions"].to_numpy().astype(np.int64)
    starts = lengths.cumsum() - lengths
    counts = [
        is_correct[starts + (step * lengths - 1) // _PROGRESS_STEPS].sum()
        for step in range(1, _PROGRESS_STEPS + 1)
    ]
    return np.array(counts, np.float64)


def merge_unseen_counts(parts: Iterable[UnseenCounts]) -> UnseenCounts:
    """Sum the counts of `parts` by column and name."""
    total: UnseenCounts = {}
    for part in parts:
        for column, counts in part.items():
            total.setdefault(column, Counter()).update(counts)
    return total


def sort_unseen_counts(unseen: UnseenCounts) -> dict[str, dict[str, int]]:
    """Sort by column, descending count and name, so the order is independent of partitioning."""
    return {
        column: dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
        for column, counts in sorted(unseen.items())
    }
