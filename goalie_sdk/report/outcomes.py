"""The wording of an experiment's result, for both the terminal output and the HTML page."""

from typing import NamedTuple

from goalie_sdk.evaluation.experiment import Effect, Outcomes
from goalie_sdk.evaluation.results.display import join_names
from goalie_sdk.report.formatting import format_count

_MAX_PLAYER_GROWTH = 100  # beyond this multiple of the players so far, a count is only noise


class _Metric(NamedTuple):
    name: str
    description: str
    is_rate: bool
    lower_is_better: bool
    increase: str
    decrease: str


_METRICS = {
    "goals_achieved": _Metric(
        name="Goals achieved",
        description="Per player.",
        is_rate=False,
        lower_is_better=False,
        increase="achieved more goals",
        decrease="achieved fewer goals",
    ),
    "intent_completion_rate": _Metric(
        name="Intent completed",
        description="The recognized goal was the next one achieved.",
        is_rate=True,
        lower_is_better=False,
        increase="completed the intended goal more often",
        decrease="completed the intended goal less often",
    ),
    "actions_to_goal": _Metric(
        name="Actions to the goal",
        description="Among the goals that were completed.",
        is_rate=False,
        lower_is_better=True,
        increase="needed more actions to reach a goal",
        decrease="needed fewer actions to reach a goal",
    ),
    "quit_rate": _Metric(
        name="Quit rate",
        description="Sessions that ended on the way to a goal.",
        is_rate=True,
        lower_is_better=True,
        increase="quit more often",
        decrease="quit less often",
    ),
}


class EffectRow(NamedTuple):
    """One metric as text. `verdict` is "Better", "Worse" or "Not clear"."""

    name: str
    description: str
    treatment: str
    control: str
    difference: str
    interval: str
    verdict: str
    advice: str
    effect: Effect


def build_effect_rows(result: Outcomes) -> list[EffectRow]:
    """Return a row for each metric that at least one arm has data for."""
    player_count = sum(arm.players for arm in result.arms.values())
    return [
        _build_row(_METRICS[key], effect, player_count)
        for key, effect in result.effects.items()
        if effect != Effect()
    ]


def _build_row(metric: _Metric, effect: Effect, player_count: int) -> EffectRow:
    def format_value(value: float | None, sign: str = "", unit: str = "") -> str:
        if value is None:
            return "n/a"
        return f"{100 * value:{sign}z.1f}{unit}" if metric.is_rate else f"{value:{sign}z,.2f}"

    verdict = "Not clear"
    if effect.clear and effect.value:
        verdict = "Better" if (effect.value < 0) == metric.lower_is_better else "Worse"
    return EffectRow(
        metric.name,
        metric.description,
        treatment=format_value(effect.treatment, unit="%"),
        control=format_value(effect.control, unit="%"),
        difference=format_value(effect.value, "+", " points"),
        interval=" to ".join(format_value(bound, "+") for bound in effect.interval or ()),
        verdict=verdict,
        advice=_format_advice(effect, player_count),
        effect=effect,
    )


def _format_advice(effect: Effect, player_count: int) -> str:
    if effect.clear:
        return ""
    if effect.interval is None:
        return "Too few players for an interval."
    more_players = effect.more_players_needed
    if more_players is None or more_players > _MAX_PLAYER_GROWTH * player_count:
        return f"A difference this small needs over {_MAX_PLAYER_GROWTH} times as many players."
    rounded_count = float(f"{more_players:.2g}")
    return f"Confirming this difference needs about {format_count(rounded_count, 'more player')}."


def format_conclusion(result: Outcomes) -> str:
    """State the clear effects in one sentence."""
    findings = [
        _METRICS[key].increase if effect.value > 0 else _METRICS[key].decrease
        for key, effect in result.effects.items()
        if effect.clear and effect.value
    ]
    if not findings:
        return "There is no clear difference between the treatment and control players."
    caveat = ", but the arms' sizes make this doubtful" if result.sample_ratio_mismatch else ""
    return f"Players in the treatment arm {join_names(findings)}{caveat}."


def format_population(result: Outcomes) -> str:
    """State who was compared, and from when."""
    treatment, control = result.arms["treatment"], result.arms["control"]
    sizes = (
        f"{format_count(treatment.players, 'player')} in treatment, {control.players:,} in control."
    )
    if result.from_first_help:
        scope = (
            f"Of these, {treatment.compared_players:,} and {control.compared_players:,} reached a "
            "moment at which the game could help. Each session counts from that moment."
        )
    else:
        scope = "Whole sessions are compared."
    if result.sessions_without_arm:
        scope += f" Left out: {format_count(result.sessions_without_arm, 'session')} with no arm."
    return f"{sizes} {scope}"
