"""`Scorecard`: all metrics of one set of predictions."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import asdict

from goalie_sdk import metrics
from goalie_sdk.corpus import ExclusionCounts
from goalie_sdk.corpus.table import format_source_warnings
from goalie_sdk.evaluation.results import display
from goalie_sdk.evaluation.results.accumulator import ScoreAccumulator, sort_unseen_counts
from goalie_sdk.evaluation.results.bootstrap import (
    MIN_PLAYERS,
    Interval,
    bootstrap_metrics,
    compute_clipped_intervals,
)
from goalie_sdk.evaluation.results.report_detail import ReportDetail, build_report_detail
from goalie_sdk.metrics import IntentScores, Scores

_REPR_FIELDS = ("actions", "players", "accuracy_rate", "standardized_convergence_point")


class MajorityScores(Scores, frozen=True):
    """The scores of always predicting `goal`, the most frequent goal in the scored data."""

    goal: str


class IntentScorecard(IntentScores, frozen=True):
    """The intent metrics, and their 95% bootstrap `intervals` over players."""

    intervals: dict[str, Interval | None]


class GroupScorecard(Scores, frozen=True):
    """The seven metrics of `Scores` and all other scores, for a set of actions.

    Attributes:
        intervals: Each metric's 95% bootstrap interval; None with fewer than 3 players.
        intents: None if the source has predictions but no intents.
        likely_goals, quit_risk, struggle: None if the predictions do not include them.
        expected_calibration_error: None if the predictions have no confidence.
        goals: The scores of each true goal, most frequent first.
        missing_predictions: The number of scored actions with no prediction, which count as wrong.
        models: The ids of the models that made the predictions, where known.
    """

    players: int
    intervals: dict[str, Interval | None]
    majority: MajorityScores
    intents: IntentScorecard | None
    likely_goals: metrics.LikelyGoalsScores | None
    quit_risk: metrics.QuitRiskScores | None
    struggle: metrics.StruggleScores | None
    expected_calibration_error: float | None
    goals: dict[str, Scores]
    missing_predictions: int
    models: list[str]

    def iter_values(self) -> Iterator[tuple[str, float | None, Interval | None]]:
        """Yield the path, such as `intents.precision`, the value and the interval of each score."""
        for name in metrics.METRICS:
            yield name, getattr(self, name), self.intervals[name]
        yield "expected_calibration_error", self.expected_calibration_error, None
        for section in ("intents", "likely_goals", "quit_risk", "struggle"):
            values = asdict(scores) if (scores := getattr(self, section)) else {}
            intervals = values.pop("intervals", {})
            for name, value in values.items():
                yield f"{section}.{name}", value, intervals.get(name)

    def __repr__(self) -> str:
        fields = {name: getattr(self, name) for name in _REPR_FIELDS}
        if intents := self.intents:
            fields |= {"intents.precision": intents.precision, "intents.coverage": intents.coverage}
        return display.format_repr(self, **fields)

    def _repr_html_(self) -> str:
        rows = (
            (name, value, " to ".join(map(display.format_value, interval or ())))
            for name, value, interval in self.iter_values()
        )
        caption = f"actions: {self.actions:,}, players: {self.players:,}"
        return display.render_html_table(caption, ["metric", "value", "95% interval"], rows)


class Scorecard(GroupScorecard, frozen=True):
    """The scores of a whole source, with their settings and diagnostics.

    Every attribute except `detail` is a key of `goalie score --json`.

    Attributes:
        groups: With `by`, the scores of the actions with each value of that key.
        left_out: Counts of the rows excluded from scoring, by reason.
        unseen: Counts of names outside the model's vocabulary, by column, most frequent first.
        detail: The report's chart data; None unless it was accumulated with `detail=True`.
    """

    penalty: float
    early: int
    lead: int
    groups: dict[str, GroupScorecard]
    left_out: ExclusionCounts
    unseen: dict[str, dict[str, int]]
    warnings: list[str]
    detail: ReportDetail | None

    @classmethod
    def from_accumulator(
        cls,
        accumulator: ScoreAccumulator,
        *,
        penalty: float = 1,
        early: int = 1,
        lead: int = metrics.DEFAULT_LEAD,
        warnings: Iterable[str] = (),
        samples: metrics.Floats | None = None,
    ) -> Self:
        """Compute the scorecard of `accumulator`.

        Args:
            samples: Its result from `bootstrap_metrics`, if the caller already has it.

        Raises:
            DataError: `accumulator` has no sequences.
        """
        total = _score_group(accumulator, penalty, early, lead, samples)
        source_warnings = format_source_warnings(accumulator.exclusions, accumulator.warnings)
        warnings = [*source_warnings, *warnings]
        if total.majority.accuracy_rate == 1:
            warnings.append("Every sequence has the same goal, so the majority guess is perfect.")
        if total.players < MIN_PLAYERS:
            warnings.append(f"Intervals need at least {MIN_PLAYERS} players, got {total.players}.")
        return cls(
            **asdict(total),
            penalty=penalty,
            early=early,
            lead=lead,
            groups={
                name: _score_group(group, penalty, early, lead)
                for name, group in accumulator.groups.items()
                if not group.sequences.is_empty()
            },
            left_out=accumulator.exclusions,
            unseen=sort_unseen_counts(accumulator.unseen),
            warnings=display.remove_ids(warnings),
            detail=build_report_detail(accumulator, total.majority.goal),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `goalie score --json` prints."""
        fields = asdict(self)
        del fields["detail"]
        return dict(msgspec.to_builtins(fields))

    def _repr_html_(self) -> str:
        if not self.groups:
            return super()._repr_html_() + display.render_paragraphs(self.warnings)
        cards = {"(all)": self, **self.groups}
        return render_side_by_side("groups", cards) + display.render_paragraphs(self.warnings)


def render_side_by_side(caption: str, cards: Mapping[str, GroupScorecard]) -> str:
    """Return an HTML table with a column for each of `cards`."""
    columns = [
        {"actions": card.actions} | {name: value for name, value, _ in card.iter_values()}
        for card in cards.values()
    ]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = ([name, *(column.get(name) for column in columns)] for name in names)
    return display.render_html_table(caption, ["metric", *cards], rows)


def _score_group(
    accumulator: ScoreAccumulator,
    penalty: float,
    early: int,
    lead: int,
    samples: metrics.Floats | None = None,
) -> GroupScorecard:
    sequences = accumulator.sequences
    scores = metrics.compute_scores(sequences, penalty=penalty, early=early)
    goal_scores = metrics.compute_scores_by_goal(sequences, penalty=penalty, early=early)
    majority_goal = next(iter(goal_scores))
    baseline = metrics.with_constant_prediction(sequences, majority_goal)
    baseline_scores = metrics.compute_scores(baseline, penalty=penalty, early=early)
    if samples is None:
        intent_lead = lead if accumulator.has_intents else None
        (samples,) = bootstrap_metrics([sequences], penalty, early, intent_lead)
    recognition_samples, intent_samples = np.split(samples, [len(metrics.METRICS)])
    intents = None
    if accumulator.has_intents:
        intents = IntentScorecard(
            **asdict(metrics.compute_intent_scores(sequences, lead=lead)),
            intervals=compute_clipped_intervals(intent_samples, metrics.INTENT_METRICS),
        )
    return GroupScorecard(
        **asdict(scores),
        players=sequences["player"].n_unique(),
        intervals=compute_clipped_intervals(recognition_samples),
        majority=MajorityScores(**asdict(baseline_scores), goal=majority_goal),
        intents=intents,
        likely_goals=metrics.compute_likely_goals_scores(accumulator.likely_goals),
        quit_risk=metrics.compute_quit_risk_scores(accumulator.quit_risks),
        struggle=metrics.compute_struggle_scores(accumulator.struggles),
        expected_calibration_error=metrics.compute_calibration_error(accumulator.calibration),
        goals=goal_scores,
        missing_predictions=scores.actions - int(sequences["predicted"].sum()),
        models=sorted(accumulator.model_ids),
    )
