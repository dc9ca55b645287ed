"""The HTML report: one self-contained file that works offline.

Text and tables are in the markup, so they are readable without JavaScript. plotly.js, which is
embedded from its Python package, draws the charts. The Content-Security-Policy allows the two
embedded scripts and no network request.
"""

import base64
import hashlib
import os
from importlib.resources import files
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup
from msgspec.structs import replace

from goalie_sdk.abbreviation import abbreviate_names
from goalie_sdk.errors import GoalieError
from goalie_sdk.evaluation import Comparison, Scorecard
from goalie_sdk.evaluation.experiment import Outcomes
from goalie_sdk.files import write_atomically
from goalie_sdk.report import findings, formatting, outcomes
from goalie_sdk.report.sections import build_section_columns

_SERIES_COLOUR_COUNT = 8  # report.css defines series-0 to series-7
_LABEL_LENGTHS = {"short": 14, "long": 26}  # for narrow and for wide charts
_NAME_COLUMNS = ("action", "goal")
_CHART_SCRIPTS = ("plots.js", "confusion.js", "timeline.js", "charts.js")


def write_report(
    result: Scorecard | Comparison | Outcomes,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    note: str | None = None,
) -> None:
    """Write `result` to `path` atomically, as one HTML file.

    Args:
        title: The page's heading, such as the name of the game or playtest.
        note: Text under the heading, such as a caveat about the data.

    Raises:
        GoalieError: `result` was computed with `detail=False`.
    """
    if isinstance(result, Outcomes):
        page = _load_template("outcomes.html").render(
            title=title or "The effect on players", note=note, result=result, wording=outcomes
        )
    else:
        page = _render_report(result, title or "Goal recognition", note)
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_text(page, "utf-8", errors="replace", newline="\n")


def _render_report(result: Scorecard | Comparison, title: str, note: str | None) -> str:
    cards, primary_name = formatting.get_scorecards(result)
    if any(card.detail is None for card in cards.values()):
        raise GoalieError("write_report needs a result that was computed with `detail=True`.")
    comparison = result if isinstance(result, Comparison) else None
    # The primary scorecard gets the accent colour and the first column, which is the one visible
    # on a narrow screen. A recognizer named "majority" replaces the built-in majority baseline.
    column_order = sorted(cards, key=lambda name: (name != primary_name, name == "majority"))
    show_majority = "majority" not in cards
    colours = {
        name: f"series-{index % _SERIES_COLOUR_COUNT}" for index, name in enumerate(column_order)
    } | {"majority": "majority"}
    chart_data = {
        "show_majority": show_majority,
        "cards": [
            {
                "name": name,
                "colour": colours[name],
                "goals": list(card.goals),
                "labels": _build_goal_labels(card),
                "detail": card.detail,
            }
            for name, card in cards.items()
        ],
        "learning_curve": comparison.learning_curve if comparison else [],
    }
    assets = files("goalie_sdk.report") / "assets"
    scripts = [
        (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        "\n".join((assets / name).read_text("utf-8") for name in _CHART_SCRIPTS),
    ]
    return _load_template("report.html").render(
        title=title,
        note=note,
        result=result,
        comparison=comparison,
        cards=cards,
        primary_name=primary_name,
        column_order=column_order,
        colours=colours,
        show_majority=show_majority,
        formatting=formatting,
        findings=findings,
        sections=build_section_columns(
            {name: cards[name] for name in column_order}, cards[primary_name].lead
        ),
        notes=_format_notes(result),
        chart_data=msgspec.to_builtins(chart_data),
        scripts=[Markup(script) for script in scripts],
        script_digests=[_compute_digest(script) for script in scripts],
    )


def _build_goal_labels(card: Scorecard) -> dict[str, list[tuple[str, str]]]:
    """Return the (goal, label) pairs of each label size, for every goal that a chart can show."""
    assert card.detail
    goals = dict.fromkeys(card.goals)
    for timeline in card.detail.timelines:
        goals |= dict.fromkeys(goal for row in timeline.probabilities for goal in row)
        goals |= dict.fromkeys(commitment.goal for commitment in timeline.commitments)
    return {
        size: list(abbreviate_names(goals, length).items())
        for size, length in _LABEL_LENGTHS.items()
    }


def _format_notes(result: Scorecard | Comparison) -> list[str]:
    """Like `formatting.format_notes`, but it only counts prop values, which may be personal."""
    cards, _ = formatting.get_scorecards(result)
    public_cards, prop_notes = {}, []
    for name, card in cards.items():
        names = {column: card.unseen[column] for column in _NAME_COLUMNS if column in card.unseen}
        public_cards[name] = replace(card, unseen=names)
        props = [
            f"{prop} ({sum(counts.values()):,})"
            for prop, counts in card.unseen.items()
            if prop not in names
        ]
        if props:
            model = name if isinstance(result, Comparison) else "the model"
            prop_notes.append(f"Props with values unknown to {model}: {', '.join(props)}.")
    if isinstance(result, Comparison):
        return formatting.format_notes(replace(result, recognizers=public_cards)) + prop_notes
    return formatting.format_notes(*public_cards.values()) + prop_notes


def _load_template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("goalie_sdk.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_percent=formatting.format_percent,
        format_interval=formatting.format_interval,
        format_difference=formatting.format_difference,
    )
    return environment.get_template(name)


def _compute_digest(script: str) -> str:
    """Return the base64 SHA-256 by which the Content-Security-Policy allows `script`."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
