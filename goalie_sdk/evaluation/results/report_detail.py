"""`ReportDetail`: the chart data of the HTML report."""

import polars as pl
from msgspec import Struct

from goalie_sdk import metrics
from goalie_sdk.evaluation.results.accumulator import ScoreAccumulator
from goalie_sdk.evaluation.results.timeline import Timeline, anonymize_timelines

_CURVE_EARLY_VALUES = range(11)
_CURVE_PENALTIES = range(11)


class Curves(Struct, frozen=True):
    """The report's line charts, as lists of (x, y).

    Attributes:
        progress: The fraction of sequences whose latest prediction is correct, by the fraction
            of their actions observed.
        early: N-early convergence rate by N.
        penalty: Standardized convergence point by penalty.
    """

    progress: list[tuple[float, float]]
    early: list[tuple[int, float]]
    penalty: list[tuple[int, float]]


class ReportDetail(Struct, frozen=True):
    """The chart data that only the HTML report uses.

    Attributes:
        calibration: (mean confidence, accuracy, action count) for each non-empty confidence bin.
        confusion: (true goal, prediction, action count), by ascending count.
        top_confusions: Each true goal's most frequent wrong prediction.
        players_by_arm: The number of scored players in each arm of an experiment.
    """

    curves: Curves
    majority_curves: Curves
    calibration: list[tuple[float, float, int]]
    confusion: list[tuple[str, str | None, int]]
    top_confusions: dict[str, str]
    players_by_arm: dict[str, int]
    timelines: tuple[Timeline, ...]


def build_report_detail(accumulator: ScoreAccumulator, majority_goal: str) -> ReportDetail | None:
    """Return the chart data, or None unless `accumulator` was built with `detail=True`."""
    if accumulator.progress is None:
        return None
    sequences, timelines = accumulator.sequences, accumulator.timelines
    if not accumulator.has_requested_timelines:
        timelines = anonymize_timelines(timelines)
    baseline = metrics.with_constant_prediction(sequences, majority_goal)
    accuracies = (accumulator.progress / sequences.height).tolist()
    baseline_accuracy = metrics.compute_scores(baseline).convergence_rate
    confusion = sorted(
        ((*pair, count) for pair, count in accumulator.confusion.items()),
        key=lambda cell: (cell[2], cell[0], cell[1] or ""),
    )
    return ReportDetail(
        curves=_build_curves(sequences, accuracies),
        majority_curves=_build_curves(baseline, [baseline_accuracy] * len(accuracies)),
        calibration=[
            (confidence_sum / count, correct_count / count, int(count))
            for count, confidence_sum, correct_count in accumulator.calibration.T.tolist()
            if count
        ],
        confusion=confusion,
        top_confusions={
            truth: prediction  # `confusion` is ascending, so the highest count is assigned last
            for truth, prediction, _ in confusion
            if prediction and prediction != truth
        },
        players_by_arm=_count_players_by_arm(sequences),
        timelines=timelines,
    )


def _count_players_by_arm(sequences: pl.DataFrame) -> dict[str, int]:
    if "arm" not in sequences:
        return {}
    counts = sequences.drop_nulls("arm").group_by("arm").agg(pl.col("player").n_unique())
    return dict(counts.sort("arm").iter_rows())


def _build_curves(sequences: pl.DataFrame, accuracies: list[float]) -> Curves:
    return Curves(
        [(step / len(accuracies), accuracy) for step, accuracy in enumerate(accuracies, 1)],
        [
            (early, metrics.compute_scores(sequences, early=early).n_early_convergence_rate)
            for early in _CURVE_EARLY_VALUES
        ],
        [
            (p, metrics.compute_scores(sequences, penalty=p).standardized_convergence_point)
            for p in _CURVE_PENALTIES
        ],
    )
