"""`Comparison`: several recognizers or prediction columns, scored on the same sequences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from goalie_sdk.errors import DataError
from goalie_sdk.evaluation.results import display
from goalie_sdk.evaluation.results.accumulator import ScoreAccumulator
from goalie_sdk.evaluation.results.bootstrap import Interval, bootstrap_metrics, compute_intervals
from goalie_sdk.evaluation.results.scorecard import Scorecard, render_side_by_side
from goalie_sdk.metrics import DEFAULT_LEAD, INTENT_METRICS, LOWER_IS_BETTER, METRICS, Floats

_RULE = (
    "The lowest standardized convergence point wins, since it rewards being right early and "
    "counts the sequences that never converge; accuracy breaks a tie."
)
_PRIMARY_METRIC = "standardized_convergence_point"
_TIE_TOLERANCE = 1e-9


class Difference(Struct, frozen=True):
    """A metric of the recommended recognizer minus the same metric of another recognizer.

    Attributes:
        interval: The 95% interval, from paired bootstrap samples.
        clear: Whether `interval` excludes 0.
    """

    value: float | None
    interval: Interval | None
    clear: bool


class LearningPoint(Struct, frozen=True):
    """Held-out scores after training on a subset of the players.

    Attributes:
        players: The number of training players, averaged over the folds.
    """

    recognizer: str
    players: float
    accuracy_rate: float
    standardized_convergence_point: float


class Comparison(Struct, frozen=True):
    """Several scorecards and a recommendation. The attributes are the JSON keys.

    Attributes:
        recognizers: The scorecards by name, in input order.
        recommended: The name of the winner by `rule`.
        verdict: A sentence on whether the winner's lead is significant.
        best: The names of the best recognizers on each metric.
        disagreement: A sentence on the metrics that favour another recognizer, or None.
        differences: The winner's metrics minus each other recognizer's, by name and metric.
        intent_differences: The same for the intent metrics, where both have intents.
        learning_verdict: A sentence on whether more data would help, or None with no curve.
        settings: The parameters of the experiment, such as the fold count and the seed.
    """

    recognizers: dict[str, Scorecard]
    recommended: str
    rule: str
    verdict: str
    best: dict[str, list[str]]
    disagreement: str | None
    differences: dict[str, dict[str, Difference]]
    intent_differences: dict[str, dict[str, Difference]]
    learning_curve: list[LearningPoint]
    learning_verdict: str | None
    settings: dict[str, Any]
    warnings: list[str]

    @classmethod
    def from_accumulators(
        cls,
        accumulators: Mapping[str, ScoreAccumulator],
        *,
        penalty: float = 1,
        early: int = 1,
        lead: int = DEFAULT_LEAD,
        learning_curve: Iterable[LearningPoint] = (),
        settings: Mapping[str, Any] | None = None,
        warnings: Iterable[str] = (),
    ) -> Self:
        """Compare `accumulators`, which are keyed by recognizer name.

        Raises:
            DataError: There is none, or one has no sequences.
        """
        if not accumulators:
            raise DataError("There is nothing to compare: name at least one recognizer.")
        tables = [accumulator.sequences for accumulator in accumulators.values()]
        paired_samples = bootstrap_metrics(tables, penalty, early, lead)
        samples = dict(zip(accumulators, paired_samples, strict=True))
        cards = {
            name: Scorecard.from_accumulator(
                accumulator, penalty=penalty, early=early, lead=lead, samples=samples[name]
            )
            for name, accumulator in accumulators.items()
        }
        best = {metric: _find_best(cards, metric) for metric in METRICS}
        tied_cards = {name: cards[name] for name in best[_PRIMARY_METRIC]}
        winner = _find_best(tied_cards, "accuracy_rate")[0]
        differences, intent_differences = {}, {}
        for name in (name for name in cards if name != winner):
            first, second, sampled = cards[winner], cards[name], samples[winner] - samples[name]
            differences[name] = _compute_differences(
                first, second, sampled[: len(METRICS)], METRICS
            )
            if first.intents and second.intents:
                intent_differences[name] = _compute_differences(
                    first.intents, second.intents, sampled[len(METRICS) :], INTENT_METRICS
                )
        curve = sorted(learning_curve, key=lambda point: point.players)
        return cls(
            recognizers=cards,
            recommended=winner,
            rule=_RULE,
            verdict=_format_verdict(winner, cards[winner], differences),
            best=best,
            disagreement=_format_disagreement(winner, best),
            differences=differences,
            intent_differences=intent_differences,
            learning_curve=curve,
            learning_verdict=_format_learning_verdict(winner, curve),
            settings=dict(settings or {}),
            warnings=display.remove_ids(
                [*warnings, *_find_different_sequences(accumulators), *cards[winner].warnings]
            ),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `goalie compare --json` prints."""
        cards = {name: card.to_dict() for name, card in self.recognizers.items()}
        return dict(msgspec.to_builtins(asdict(self) | {"recognizers": cards}))

    def __repr__(self) -> str:
        names = list(self.recognizers)
        return display.format_repr(self, recommended=self.recommended, recognizers=names)

    def _repr_html_(self) -> str:
        table = render_side_by_side(f"recommended: {self.recommended}", self.recognizers)
        return table + display.render_paragraphs([self.verdict, *self.warnings])


def _find_different_sequences(accumulators: Mapping[str, ScoreAccumulator]) -> Iterator[str]:
    keys = ["player", "actions"]
    first_name, *other_names = accumulators
    expected = accumulators[first_name].sequences[keys]
    for name in other_names:
        actual = accumulators[name].sequences[keys]
        if not (actual.equals(expected) or actual.sort(keys).equals(expected.sort(keys))):
            yield (
                f"{name} and {first_name} were not scored on the same sequences, because they "
                "ignore different actions or accept different sessions."
            )


def _find_best(cards: Mapping[str, Scorecard], metric: str) -> list[str]:
    """Return the names that tie for the best value of `metric`."""
    sign = -1 if metric in LOWER_IS_BETTER else 1
    values = {
        name: sign * value
        for name, card in cards.items()
        if (value := getattr(card, metric)) is not None
    }
    threshold = max(values.values(), default=0) - _TIE_TOLERANCE
    return [name for name, value in values.items() if value >= threshold]


def _compute_differences(
    winner: Struct, other: Struct, difference_samples: Floats, names: Sequence[str]
) -> dict[str, Difference]:
    differences = {}
    for metric, interval in compute_intervals(difference_samples, names).items():
        winner_value, other_value = getattr(winner, metric), getattr(other, metric)
        value = None if None in (winner_value, other_value) else winner_value - other_value
        excludes_zero = interval is not None and (
            interval[0] > _TIE_TOLERANCE or interval[1] < -_TIE_TOLERANCE
        )
        differences[metric] = Difference(value, interval, excludes_zero)
    return differences


def _format_verdict(
    winner: str, card: Scorecard, differences: Mapping[str, dict[str, Difference]]
) -> str:
    baseline_point = card.majority.standardized_convergence_point
    if card.standardized_convergence_point >= baseline_point - _TIE_TOLERANCE:
        return f"{winner} ranks first, but does no better than always guessing one goal."
    if close_names := [
        name for name in differences if not differences[name][_PRIMARY_METRIC].clear
    ]:
        return (
            f"{winner} ranks first, but with these players its lead over "
            f"{display.join_names(close_names)} could be chance."
        )
    if differences:
        return f"{winner} is clearly ahead of {display.join_names(differences)}."
    return f"{winner} does better than always guessing one goal."


def _format_disagreement(winner: str, best: Mapping[str, list[str]]) -> str | None:
    metrics_by_leader: dict[str, list[str]] = {}
    for metric, leaders in best.items():
        if leaders and winner not in leaders:
            label = metric.replace("n_early", "N-early").replace("_", " ")
            metrics_by_leader.setdefault(leaders[0], []).append(label)
    if not metrics_by_leader:
        return None
    clauses = "; ".join(
        f"{name} is best on {display.join_names(labels)}"
        for name, labels in metrics_by_leader.items()
    )
    text = f"The metrics disagree: {clauses}."
    if winner not in best["convergence_point"]:
        text += " Convergence point counts only the sequences that converge, however few."
    return text


def _format_learning_verdict(winner: str, curve: list[LearningPoint]) -> str | None:
    """Describe the accuracy gain over the last doubling of training players."""
    names = [point.recognizer for point in curve]
    name = winner if winner in names or not names else names[0]
    points = [point for point in curve if point.recognizer == name]
    if len(points) < 2:
        return None
    full = points[-1]
    half = min(points[:-1], key=lambda point: abs(2 * point.players - full.players))
    gain = 100 * (full.accuracy_rate - half.accuracy_rate)
    conclusion = "would probably help" if gain >= 1 else "of the same kind would add little"
    return (
        f"From {round(half.players, 1):g} to {round(full.players, 1):g} training players, the "
        f"accuracy of {name} moved by {gain:+.1f} points, so more playtests {conclusion}."
    )
