"""Scoring a recognizer on goal-recognition problems, with and without perturbations."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import batched, chain
from math import ceil
from statistics import median
from time import perf_counter
from typing import Any

import msgspec
from msgspec import Struct

from goalie_sdk import metrics
from goalie_sdk.corpus import Corpus, iter_sessions
from goalie_sdk.corpus.problems import Problem, build_corpus
from goalie_sdk.corpus.problems.perturbation import Perturbation
from goalie_sdk.errors import DataError
from goalie_sdk.evaluation.inference.prediction import evaluate_corpus
from goalie_sdk.evaluation.results import display
from goalie_sdk.evaluation.results.accumulator import ScoreAccumulator
from goalie_sdk.evaluation.results.scorecard import Scorecard
from goalie_sdk.evaluation.results.timeline import DEFAULT_TIMELINE_COUNT
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.planning.domain import Domain
from goalie_sdk.progress import Progress
from goalie_sdk.recognizers.base import Recognizer
from goalie_sdk.recognizers.planning import create_recognizer

ROBUSTNESS: Mapping[str, Perturbation] = {
    "30% dropped": Perturbation(drop=0.3),
    "20% inserted": Perturbation(insert=0.2),
    "30% misleading": Perturbation(mislead=0.3),
}
_MAX_TIMED_PROBLEMS = 30  # for each group and domain
_BATCH_SIZE = 100  # problems


class Evaluation(Struct, frozen=True):
    """Scores on problems. Each problem is one sequence, so `convergence_rate` is final accuracy.

    Attributes:
        card: The scores of all problems together.
        groups: The scores by `Problem.group`; in the benchmark, a domain and an observed fraction.
        robustness: The scores under each perturbation.
        observation_ms: The pipeline's median time for a batch of one action.
    """

    card: Scorecard
    groups: dict[str, metrics.Scores]
    robustness: dict[str, metrics.Scores]
    observation_ms: float

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `goalie planning evaluate --json` prints."""
        breakdowns = {
            key: {
                name: _add_problem_keys(msgspec.to_builtins(scores))
                for name, scores in scores_by_name.items()
            }
            for key, scores_by_name in (("groups", self.groups), ("robustness", self.robustness))
        }
        overall = _add_problem_keys(self.card.to_dict())
        return overall | breakdowns | {"observation_ms": self.observation_ms}

    def __repr__(self) -> str:
        card = self.card
        return display.format_repr(self, problems=card.sequences, accuracy=card.convergence_rate)

    def _repr_html_(self) -> str:
        scores = {"(all)": self.card, **self.groups, **self.robustness}
        rows = ((name, item.sequences, item.convergence_rate) for name, item in scores.items())
        return display.render_html_table("planning", ["group", "problems", "accuracy"], rows)


def evaluate_problems(
    problems: Sequence[Problem],
    recognizer: str | Recognizer = "lookahead",
    *,
    perturbations: Mapping[str, Callable[[Problem, int], Problem | None]] | None = None,
    seed: int = 0,
    detail: bool = False,
    progress: Progress = lambda fraction: None,
) -> Evaluation:
    """Replay each problem through the pipeline, unchanged and then under each perturbation.

    Args:
        recognizer: A loaded recognizer, or the name of one to create for each problem's domain.
        perturbations: Keyed by their names in `Evaluation.robustness`, such as `ROBUSTNESS`.
        seed: The seed of the perturbations.
        detail: Whether to collect the data for an HTML report.
    """
    partitions: defaultdict[tuple[str, Domain], list[Problem]] = defaultdict(list)
    for problem in problems:
        if problem.episode.actions:
            partitions[problem.group, problem.domain].append(problem)
    if not partitions:
        raise DataError("There is nothing to score: no problem has an observed action.")
    problem_count = sum(map(len, partitions.values()))

    @cache
    def get_recognizer(domain: Domain) -> Recognizer:
        return create_recognizer(domain, recognizer) if isinstance(recognizer, str) else recognizer

    by_group: defaultdict[str, list[ScoreAccumulator]] = defaultdict(list)
    by_perturbation: defaultdict[str, list[ScoreAccumulator]] = defaultdict(list)
    durations_s: list[float] = []
    completed_count = 0
    for (group, domain), partition in partitions.items():
        model = get_recognizer(domain)
        for batch_index, batch in enumerate(batched(partition, _BATCH_SIZE, strict=False)):
            has_timeline = detail and batch_index == 0 and len(by_group) < DEFAULT_TIMELINE_COUNT
            timeline_sessions = [batch[0].episode.name] if has_timeline else []
            accumulator = evaluate_corpus(
                build_corpus(batch), model, detail=detail, timeline_sessions=timeline_sessions
            )
            by_group[group].append(accumulator)
            for name, perturb in (perturbations or {}).items():
                if perturbed := list(filter(None, (perturb(problem, seed) for problem in batch))):
                    by_perturbation[name].append(evaluate_corpus(build_corpus(perturbed), model))
            completed_count += len(batch)
            progress(completed_count / problem_count)
        timed_problems = partition[:: ceil(len(partition) / _MAX_TIMED_PROBLEMS)]
        durations_s += _measure_step_durations(build_corpus(timed_problems), model)

    empty_count = len(problems) - problem_count
    warning = f"Skipped {empty_count:,} problem(s) with no observed action."
    total = ScoreAccumulator.merge(chain.from_iterable(by_group.values()))
    group_names = sorted(by_group, key=_build_natural_sort_key)
    return Evaluation(
        card=Scorecard.from_accumulator(total, warnings=[warning] if empty_count else []),
        groups={name: _merge_scores(by_group[name]) for name in group_names},
        robustness={name: _merge_scores(by_perturbation[name]) for name in by_perturbation},
        observation_ms=1000 * median(durations_s),
    )


def _merge_scores(accumulators: list[ScoreAccumulator]) -> metrics.Scores:
    return metrics.compute_scores(ScoreAccumulator.merge(accumulators).sequences)


def _measure_step_durations(corpus: Corpus, recognizer: Recognizer) -> list[float]:
    """Return the seconds that `Pipeline.step` takes for each event, in a batch of one."""
    pipeline, durations_s = Pipeline(recognizer), []
    for session in iter_sessions(corpus):
        pipeline_session = pipeline.open_session(session.start)
        for event in session.events:
            start_time = perf_counter()
            pipeline.step([pipeline_session], [event])
            durations_s.append(perf_counter() - start_time)
        pipeline.close_session(pipeline_session)
    return durations_s


def _add_problem_keys(scores: dict[str, Any]) -> dict[str, Any]:
    return {"accuracy": scores["convergence_rate"], "problems": scores["sequences"]} | scores


def _build_natural_sort_key(group: str) -> list[str]:
    return [part.zfill(9) if part.isdigit() else part for part in group.split("/")]
