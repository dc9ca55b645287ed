import re
from dataclasses import replace
from io import StringIO

import polars as pl
from rich.console import Console

from goalie_sdk.corpus import ExclusionCounts, load
from goalie_sdk.evaluation import score
from goalie_sdk.report.terminal.scores import print_scores
from tests.support.evaluation_logs import build_log, build_marked_log
from tests.support.recognizers import FakeRecognizer


def render_scores(result, width=80):
    print_scores(result, Console(file=(file := StringIO()), width=width))
    return file.getvalue()


def test_print_scores_shows_percentages_majority_and_exclusions():
    unlabelled_log = pl.DataFrame({"session": ["t"], "action": ["walk"]})
    text = render_scores(score([build_marked_log("-+ .", "++", "--"), unlabelled_log]))
    assert re.search(r"Accuracy rate +42\.9% +[\d.]+ to [\d.]+ +85\.7%", text)
    assert "no goal after them (1)" in text and "1 action had no prediction" in text
    assert "Intents" not in text


def test_print_scores_of_model_shows_intents():
    card = score(build_log(), FakeRecognizer())
    assert re.search(
        rf"Precision when committed +{card.intents.precision:.1%}", render_scores(card)
    )


def test_print_scores_shows_undefined_metric_as_not_available():
    assert re.search(r"Convergence point \* +n/a", render_scores(score(build_marked_log("+-"))))


def test_print_scores_escapes_markup_and_control_characters():
    name = "[/red]\x1b[2J:smile:"
    text = render_scores(
        score(build_marked_log("+ +").with_columns(pl.col("goal").replace("cave", name)))
    )
    assert r"[/red]\x1b[2J:smile:" in text and "\x1b" not in text


def test_print_scores_splits_wide_comparison_without_truncation():
    columns = {f"recognizer_{n}": n / 10 for n in range(1, 10)}
    comparison = score(build_log(**columns), predictions=list(columns))
    rows = [
        line for line in render_scores(comparison).splitlines() if line.startswith("Accuracy rate")
    ]
    cards = comparison.recognizers.values()
    assert len(rows) > 1
    assert re.findall(r"\S+%", " ".join(rows))[:-1] == [f"{c.accuracy_rate:.1%}" for c in cards]


def test_print_scores_with_majority_column_omits_builtin_baseline():
    comparison = score(build_log(majority=0.3, good=0.9), predictions=["majority", "good"])
    assert "majority guess is always" not in render_scores(comparison)


def test_render_scores_counts_and_warns_about_source_faults():
    corpus = replace(
        load(build_marked_log("++", "-+")),
        dropped_rows=ExclusionCounts(conflicting=1, incompatible=2, damaged=3),
        warnings=("Session 's' has two players.",),
    )
    card = score(corpus)
    left_out = card.to_dict()["left_out"]
    assert [left_out[key] for key in ("conflicting", "incompatible", "damaged")] == [1, 2, 3]
    text = " ".join(render_scores(card).split())
    assert "conflicting sessions (1), sessions that do not fit the planning rules (2)" in text
    assert "Warning: Left out 3 damaged recording file(s)" in text
    assert "Warning: A session has two players." in text


def test_print_scores_shows_coverage_wherever_it_shows_precision():
    log = build_log().with_columns(team=pl.col("player") < "p004")
    card = score(log, FakeRecognizer(), by="team", intent={"enter": 0.5})
    comparison = score(log, [FakeRecognizer()] * 2, intent={"enter": 0.5})
    for result in (card, comparison):
        assert re.search(
            rf"Coverage of actions +{card.intents.coverage:.1%}", render_scores(result)
        )
    intents = card.groups["true"].intents
    row = rf"true +{intents.precision:.1%} +[\d.]+ to [\d.]+ +{intents.coverage:.1%}"
    assert re.search(row, render_scores(card))
