"""`outcomes`: reads an experiment's sessions, checks the assignment and estimates the effects."""

import math
from collections.abc import Iterator
from typing import Any, Unpack

import msgspec
import polars as pl
from msgspec import Struct

from goalie_sdk.corpus import ExclusionCounts, Options, Projection, Source, SourceLike
from goalie_sdk.corpus.table import format_source_warnings
from goalie_sdk.errors import DataError, GoalieError, Hint, format_flag
from goalie_sdk.evaluation.experiment.effects import Effect, estimate_effect
from goalie_sdk.evaluation.experiment.session_counts import (
    METRIC_TERMS,
    count_helped_sessions,
    count_whole_sessions,
    list_assignments,
)
from goalie_sdk.evaluation.results.display import (
    format_repr,
    remove_ids,
    render_html_table,
    render_paragraphs,
)
from goalie_sdk.progress import Progress

_ARMS = ("treatment", "control")
_DEFAULT_HOLDOUT = 0.5
_MISMATCH_Z = 3.29  # a correct assignment exceeds this in one of 1,000 experiments
_IS_CONTROL = pl.col("arm") == "control"


class Arm(Struct, frozen=True):
    """The size of one arm.

    Attributes:
        compared_players: Those of `players` that the effects are computed from.
    """

    players: int
    compared_players: int
    sessions: int


class Outcomes(Struct, frozen=True):
    """The result of `outcomes`. docs/experiments.md defines the metrics.

    Attributes:
        arms: "treatment" and "control".
        effects: By metric.
        from_first_help: Whether a session counts from its first intent or struggle, not its start.
        expected_holdout: The fraction of players that should be in control.
        sample_ratio_mismatch: Whether the sizes of the arms contradict `expected_holdout`.
        players_in_both_arms, sessions_without_arm: These are left out.
    """

    experiment: str | None
    arms: dict[str, Arm]
    effects: dict[str, Effect]
    from_first_help: bool
    expected_holdout: float
    sample_ratio_mismatch: bool
    players_in_both_arms: int
    sessions_without_arm: int
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `goalie outcomes --json` prints."""
        document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return document

    def __repr__(self) -> str:
        sizes = {name: arm.players for name, arm in self.arms.items()}
        clear_metrics = [name for name, effect in self.effects.items() if effect.clear]
        return format_repr(self, **sizes, clear=clear_metrics)

    def _repr_html_(self) -> str:
        headers = ("Metric", "Treatment", "Control", "Difference", "Low", "High", "Clear")
        rows = (
            (name, e.treatment, e.control, e.value, *(e.interval or (None, None)), str(e.clear))
            for name, e in self.effects.items()
        )
        table = render_html_table("Effects, with 95% intervals", headers, rows)
        return table + render_paragraphs(self.warnings)


def outcomes(
    source: SourceLike,
    *,
    experiment: str | None = None,
    holdout: float | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Outcomes:
    """Estimate the effect of being in the treatment arm on the players in `source`.

    Args:
        experiment: The experiment to analyse, if `source` has several.
        holdout: The planned fraction of players in control, for the sample ratio check. The
            default is the recorded fraction, or 0.5 where the game or a log gives the arms.
        progress: Called with the completed fraction, from 0 to 1.
        options: How to read the source.

    Raises:
        DataError: `source` cannot be read, or lacks players in one of the arms.
    """
    if holdout is not None and not 0 < holdout < 1:
        raise GoalieError(f"`holdout` must be between 0 and 1, such as 0.2, got {holdout}.")
    source = Source.of(source, **options)
    all_sessions, helped_counts, whole_counts, warnings = _read_sessions(source, progress)
    sessions, experiment = _select_experiment(source, all_sessions, experiment)
    is_in_both_arms = pl.col("arm").n_unique().over("player") > 1
    crossover_count = sessions.filter(is_in_both_arms)["player"].n_unique()
    sessions = sessions.filter(~is_in_both_arms)
    if crossover_count:
        warnings.append(
            f"Left out {crossover_count:,} player(s) with sessions in both arms. Keep the "
            "experiment's name, its holdout and the player ids constant while it runs."
        )
    if missing_arms := [arm for arm in _ARMS if arm not in sessions["arm"]]:
        message = f"{source} has no player who is only in the {missing_arms[0]} arm."
        raise DataError(" ".join([message, *warnings]))

    players = sessions.group_by("player").agg(
        pl.col("arm").first(), pl.col("holdout").max(), session_count=pl.len()
    )
    compared = _sum_by_player(sessions.join(helped_counts, "session"))
    from_first_help = compared["arm"].n_unique() == len(_ARMS)
    warnings += _find_help_mismatch(players, compared)
    if not from_first_help:
        compared = _sum_by_player(sessions.join(whole_counts, "session", "left"))
    expected_holdout, ratio_warnings = _check_sample_ratio(players, holdout)
    if sessions["holdout"].drop_nulls().n_unique() > 1:
        warnings.append(
            "The holdout changed during the experiment, so the arms differ in when they played. "
            "Start an experiment with a new name for each holdout."
        )
    return Outcomes(
        experiment=experiment,
        arms={arm: _summarize_arm(arm, players, compared) for arm in _ARMS},
        effects=_estimate_effects(compared, players.height),
        from_first_help=from_first_help,
        expected_holdout=expected_holdout,
        sample_ratio_mismatch=bool(ratio_warnings),
        players_in_both_arms=crossover_count,
        sessions_without_arm=all_sessions["arm"].null_count(),
        warnings=remove_ids(ratio_warnings + warnings),
    )


def _read_sessions(
    source: Source, progress: Progress | None
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, list[str]]:
    """Return the assignments, the counts of helped and of whole sessions, and the warnings."""
    tables, exclusions, warnings = [], ExclusionCounts(), list[str]()
    for part in Source.of(source, properties=()).scan(Projection.SCORING, progress=progress):
        tables.append(
            (list_assignments(part), count_helped_sessions(part), count_whole_sessions(part))
        )
        exclusions += part.dropped_rows
        warnings += part.warnings
    assignments, helped_counts, whole_counts = map(pl.concat, zip(*tables, strict=True))
    return assignments, helped_counts, whole_counts, format_source_warnings(exclusions, warnings)


def _select_experiment(
    source: Source, sessions: pl.DataFrame, experiment: str | None
) -> tuple[pl.DataFrame, str | None]:
    """Return the sessions that have an arm in `experiment` or in the only one, and its name."""
    sessions = sessions.drop_nulls("arm")
    if sessions.is_empty():
        raise DataError(
            f"No session in {source} has an arm.",
            hint=Hint(
                python="Record with `holdout=0.5`, or give the log an `arm` column.",
                cli="Record with `goalie serve --holdout 0.5`, or give the log an `arm` column. "
                "If the model runs in the game, set `holdout` there.",
            ),
        )
    names = sessions["experiment"].drop_nulls().unique().sort().to_list()
    if experiment is None and len(names) > 1:
        raise DataError(
            f"{source} has several experiments: {', '.join(names)}.",
            hint=Hint(
                python=f"Select one, as in experiment={names[0]!r}.",
                cli=f"Select one, as in {format_flag('--experiment', names[0])}.",
            ),
        )
    if experiment is None:
        return sessions, next(iter(names), None)
    if experiment not in names:
        raise DataError(
            f"{source} has no experiment {experiment!r}. It has: {', '.join(names) or 'none'}."
        )
    return sessions.filter(pl.col("experiment") == experiment), experiment


def _sum_by_player(sessions: pl.DataFrame) -> pl.DataFrame:
    """Sum the counts of `sessions`. Sorting makes the seeded permutations reproducible."""
    sums = pl.col("^.*_count$").sum().cast(pl.Float64)
    players = sessions.group_by("player").agg(pl.col("arm").first(), sums)
    return players.with_columns(player_count=1.0).sort("player")


def _summarize_arm(arm: str, players: pl.DataFrame, compared: pl.DataFrame) -> Arm:
    session_counts = players.filter(arm=arm)["session_count"]
    return Arm(len(session_counts), compared.filter(arm=arm).height, int(session_counts.sum()))


def _estimate_effects(compared: pl.DataFrame, player_count: int) -> dict[str, Effect]:
    is_treated = (compared["arm"] == "treatment").to_numpy()
    return {
        metric: estimate_effect(
            compared[numerator].to_numpy(),
            compared[denominator].to_numpy(),
            is_treated,
            player_count,
            is_rate=metric.endswith("_rate"),
        )
        for metric, (numerator, denominator) in METRIC_TERMS.items()
    }


def _check_sample_ratio(players: pl.DataFrame, holdout: float | None) -> tuple[float, list[str]]:
    """Return the expected control fraction, and a warning if the arms' sizes contradict it."""
    recorded = players["holdout"]
    is_assumed = holdout is None and recorded.has_nulls()
    expected = holdout or float(recorded.fill_null(_DEFAULT_HOLDOUT).to_numpy().mean())
    control_count = players.filter(_IS_CONTROL).height
    if not _is_improbable(control_count, players.height, expected):
        return expected, []
    warning = (
        f"Sample ratio mismatch: {control_count / players.height:.1%} of the players are in "
        f"control, expected {expected:.1%}. If sessions of one arm are missing, the effects are "
        "biased."
    )
    if is_assumed:
        warning += " If the split was meant to be uneven, state the planned holdout (--holdout)."
    return expected, [warning]


def _find_help_mismatch(players: pl.DataFrame, helped: pl.DataFrame) -> Iterator[str]:
    """The first help precedes any effect, so both arms must reach it equally often."""
    helped_controls = helped.filter(_IS_CONTROL).height
    control_fraction = players.filter(_IS_CONTROL).height / players.height
    if helped["arm"].n_unique() == 1:
        yield (
            f"Only the {helped['arm'][0]} arm has intents or struggle in the source, so whole "
            "sessions are compared."
        )
    elif _is_improbable(helped_controls, helped.height, control_fraction, players.height):
        yield (
            "The arms reach their first intent or struggle at different rates, so the compared "
            "players are not alike. Check that both arms used the same model and logging."
        )


def _is_improbable(
    count: int, sample_size: int, fraction: float, population_size: float = math.inf
) -> bool:
    """Whether `count` of a random sample contradicts `fraction`, with a continuity correction."""
    variance = sample_size * fraction * (1 - fraction) * (1 - sample_size / population_size)
    return abs(count - sample_size * fraction) - 0.5 > _MISMATCH_Z * math.sqrt(variance)
