import polars as pl
import pytest
from msgspec.structs import replace

from goalie_sdk.errors import GoalieError
from goalie_sdk.evaluation import LearningPoint, score
from goalie_sdk.report.html import write_report
from tests.support.evaluation_logs import build_log, build_marked_log
from tests.support.recognizers import FakeRecognizer
from tests.support.risk_recognizer import RiskRecognizer

MARKUP_NAMES = [
    "</script><img src=x onerror=alert(1)>",
    '<a href="x">%{y}</a>',
    "__proto__",
    "{{ 7*7 }}&amp;<b>",
]


def get_chart_traces(page, kind):
    return page.locator(f"[data-chart={kind}]:visible").evaluate("chart => chart.data")


@pytest.mark.js
def test_scorecard_report_plots_its_values(open_report):
    card = score(build_log(), FakeRecognizer(), timelines=["s001", "s002"])
    with open_report(card, note="Simulated players.") as page:
        text = page.inner_text("main")
        for expected in (
            "Simulated players.",
            f"{card.accuracy_rate:.1%}",
            "Precision when committed",
        ):
            assert expected in text
        assert page.locator(".chart").count() == 6
        assert get_chart_traces(page, "early")[1]["y"][1] == card.n_early_convergence_rate
        rows = get_chart_traces(page, "confusion")[0]["z"]
        diagonal = [row[index] for index, row in enumerate(rows)]
        assert diagonal == pytest.approx([scores.accuracy_rate for scores in card.goals.values()])
        page.select_option("select.session", "1")
        assert len(get_chart_traces(page, "timeline")[-1]["x"]) == card.detail.timelines[1].actions


@pytest.mark.js
def test_comparison_report_selects_winner_and_can_switch(open_report):
    comparison = score(build_log(poor=0.3, good=0.9), predictions=["poor", "good"])
    curve = [LearningPoint("good", 4, 0.5, 0.9), LearningPoint("good", 8, 0.7, 0.6)]
    with open_report(
        replace(comparison, learning_curve=curve, warnings=["Beware."]), width=390
    ) as page:
        assert "Recommended: good" in page.inner_text("main")
        assert page.locator(".scores thead th").all_inner_texts()[1:3] == ["good", "poor"]
        assert "Beware." in page.inner_text(".warning")
        assert get_chart_traces(page, "learningAccuracy")[1]["y"] == [0.5, 0.7]
        assert page.is_visible("#card-1") and not page.is_visible("#card-0")
        page.select_option("#card", "0")
        page.locator("#card-0 .hm").wait_for()
        assert not page.is_visible("#card-1")


@pytest.mark.js
@pytest.mark.parametrize("width", [360, 1200])
def test_report_with_200_goals_escapes_markup_in_names(open_report, width):
    goals = MARKUP_NAMES * 3 + [f"a_goal_with_a_very_long_name_indeed_{n}" for n in range(196)]
    sessions = [MARKUP_NAMES[n // 70] for n in range(len(goals))]
    table = pl.DataFrame({"session": sessions, "action": goals, "label": goals, "<i>theirs": goals})
    table = table.with_columns(prediction=pl.lit(MARKUP_NAMES[0]))
    comparison = score(table, predictions=["prediction", "<i>theirs"], timelines=[MARKUP_NAMES[0]])
    with open_report(comparison, width, title=MARKUP_NAMES[0], note=MARKUP_NAMES[1]) as page:
        chart = page.locator("[data-chart=timeline]:visible")
        chart.locator(".nsewdrag").hover(force=True)
        chart.locator(".hovertext").wait_for()
        assert page.locator("main :is(img, a, script)").count() == 0
        assert page.inner_text("h1") == MARKUP_NAMES[0]
        assert "Recommended: <i>theirs" in page.inner_text("main")
        row_headers = page.locator(".goals:visible tbody th").all_inner_texts()
        assert len(row_headers) == 200 and set(row_headers[:4]) == set(MARKUP_NAMES)
        if width > 400:
            assert set(MARKUP_NAMES[1:]) <= set(chart.locator(".ytick").all_text_contents())


@pytest.mark.js
def test_report_of_single_wrong_action_renders(open_report):
    with open_report(score(build_marked_log("-"))) as page:
        assert "n/a" in page.inner_text(".scores")


def test_write_report_without_detail_raises_and_writes_nothing(tmp_path):
    with pytest.raises(GoalieError, match="detail=True"):
        write_report(score(build_marked_log("+"), detail=False), tmp_path / "report.html")
    assert not any(tmp_path.iterdir())


@pytest.mark.js
def test_comparison_after_back_navigation_shows_selected_recognizer(open_report):
    with open_report(score(build_log(poor=0.3, good=0.9), predictions=["poor", "good"])) as page:
        page.select_option("#card", label="poor")
        page.select_option("select.session:visible", "2")
        assert set(page.locator(".card:visible h2 .recognizer").all_inner_texts()) == {"poor"}
        page.goto("about:blank")
        page.go_back()
        page.locator(".card:visible .hm").wait_for()
        headings = page.locator(".card:visible h2").all_inner_texts()
        name = page.inner_text("#card :checked")
        assert len(headings) >= 3 and all(heading.endswith(name) for heading in headings)
        session_index = int(page.input_value("select.session:visible"))
        commitments = page.locator(".card:visible .commitments").nth(session_index)
        assert commitments.get_attribute("hidden") is None


@pytest.mark.js
def test_confusion_matrix_shows_errors_among_pooled_goals_as_errors(open_report):
    pairs = [(f"frequent{n}", f"frequent{n}") for n in range(24)] * 3
    pairs += [("a", "b"), ("b", "a"), ("c", "a"), ("d", "d")]
    table = pl.DataFrame(pairs, ["label", "prediction"], orient="row")
    table = table.with_columns(session=pl.int_range(pl.len()), action=pl.lit("walk"))
    with open_report(score(table)) as page:
        pooled_row = get_chart_traces(page, "confusion")[0]["z"][24]
        assert pooled_row[24:] == [0.25, -0.75]  # a negative value has the colour of errors
        columns = page.locator("[data-chart=confusion] .xtick").all_text_contents()
        assert columns[24:] == ["(correct)", "(another)"]


@pytest.mark.js
@pytest.mark.parametrize(
    ("marks", "intent_count", "expected_texts"),
    [
        ("---+ +-", 0, ["Accuracy is worse than guessing: 33.3%", "worst goal is cave: 25.0%"]),
        ("..++ +. .+", 0, ["50.0% of the actions have no prediction"]),
        ("++++++ ++++++", 1, ["Intents are rare: one is active after 8.3%"]),
        ("++++++ +++++- +", 6, []),
    ],
)
def test_report_states_weaknesses_at_top(open_report, marks, intent_count, expected_texts):
    intent = pl.when(pl.int_range(pl.len()) < intent_count).then("prediction")
    with open_report(score(build_marked_log(marks).with_columns(intent=intent))) as page:
        summary = page.locator("section").first
        for text in expected_texts:
            assert text in summary.locator(".findings").inner_text()
        assert summary.locator(".weak").count() or not expected_texts
        if not expected_texts:
            assert summary.locator(".weak, .findings").count() == 0
            assert "worst goal is lab" in summary.inner_text()


@pytest.mark.js
def test_timeline_legend_is_true_for_wrong_prediction(open_report):
    log = pl.DataFrame({"session": "s", "action": ["go_cave", None], "goal": [None, "lab"]})
    with open_report(score(log, FakeRecognizer())) as page:
        heights = {}
        for trace in get_chart_traces(page, "timeline")[:-1]:
            height = max(trace["y"]) - min(trace["y"])
            heights[trace["fillcolor"]] = max(heights.get(trace["fillcolor"], 0), height)
        legend = page.locator("section:has(.session) .legend span").all_inner_texts()
        assert legend[:3] == ["The true goal", "Its probability", "Probability of another goal"]
        truth, own, other = (heights[colour] for colour in ("#d3e2f7", "#2563c9", "#e58a3a"))
        assert (own / truth, other / truth) == pytest.approx((0.107, 0.787))


@pytest.mark.js
def test_swipe_on_each_chart_scrolls_page_and_slider_pans_timeline(open_report):
    card = score(build_log(players=3, sequences=30), FakeRecognizer())
    with open_report(card, 390, has_touch=True) as page:
        devtools = page.context.new_cdp_session(page)

        def send_touch(kind, *y_values):
            points = [{"x": 250, "y": y} for y in y_values]
            devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        for chart in page.locator(".chart").all():
            area = chart.locator(".nsewdrag")
            area.evaluate("area => area.scrollIntoView({block: 'center'})")
            start_y, box = page.evaluate("scrollY"), area.bounding_box()
            center_y = box["y"] + box["height"] / 2
            send_touch("touchStart", center_y)
            for distance in (30, 60, 90):
                send_touch("touchMove", center_y + distance)
            page.wait_for_function("y => scrollY < y - 40", arg=start_y, timeout=10_000)
            send_touch("touchCancel")

        slider = page.get_by_label("First visible action")
        slider.fill(slider.get_attribute("max"))
        axis = page.locator("[data-chart=timeline]").evaluate("chart => chart.layout.xaxis")
        assert axis["range"][0] > 1 and axis["range"][1] == card.detail.timelines[0].actions + 0.5


@pytest.mark.js
@pytest.mark.parametrize("width", [360, 1200])
def test_goals_that_differ_in_middle_have_distinct_labels(open_report, width):
    sides = ["north", "south", "west"]
    goals = [f"deliver_the_package_to_the_{side}_gate_of_the_old_castle" for side in sides]
    table = pl.DataFrame({"session": "s", "action": "walk", "label": goals, "prediction": goals})
    with open_report(score(table), width) as page:
        for ticks in ("confusion] .xtick", "confusion] .ytick", "timeline] .ytick"):
            labels = page.locator(f"[data-chart={ticks}").all_text_contents()
            assert sorted(side for label in labels for side in sides if side in label) == sides


def build_experiment_log():
    """Return a log of four players, who each achieve `lab` and then quit with a high risk."""
    steps = [("walk", 0.1), ("go_lab", 0.1), (None, None), *[("walk", 0.9)] * 4]
    rows = [
        {
            "session": f"secret-session-{number}",
            "player": f"secret-player-{number}",
            "arm": "treatment" if number else "control",
            "action": action,
            "goal": None if action else "lab",
            "near": f"secret-home-{number}",
            "risk": risk,
        }
        for number in range(4)
        for action, risk in steps
    ]
    return pl.DataFrame(rows)


@pytest.mark.js
@pytest.mark.parametrize("width", [360, 1200])
def test_report_shows_arms_struggle_and_explanations_but_no_ids(open_report, width):
    with open_report(score(build_experiment_log(), RiskRecognizer(), by="arm"), width) as page:
        assert "secret" not in page.inner_html("main") + page.text_content("#data")
        assert "control, 1 player; treatment, 3 players" in page.inner_text(".arms")
        assert page.locator(".groups tbody th").all_inner_texts() == ["control", "treatment"]
        tiles = dict(tile.split("\n\n")[:2] for tile in page.locator(".tile").all_inner_texts())
        assert tiles["Lists with the true goal"] == tiles["Struggle precision"] == "100.0%"
        assert (tiles["AUC of the quit risk"], tiles["Struggle recall"]) == ("1.000", "50.0%")

        assert page.inner_text("select.session :checked") == "Example 1 (control, 6 actions)"
        assert "the game was told none of this" in page.inner_text(".commitments:visible")
        assert page.locator(".cause:visible").all_inner_texts() == ["go_lab (action 2) +45"]
        *_, struggle_bar, tooltips = get_chart_traces(page, "timeline")
        assert max(struggle_bar["y"]) > min(struggle_bar["y"])
        assert ["Struggling" in text for text in tooltips["text"]] == [False] * 4 + [True] * 2
        assert "Committed because of go_lab" in tooltips["text"][1]
        page.select_option("select.session", "1")
        assert "told none" not in page.inner_text(".commitments:visible")


@pytest.mark.js
def test_report_of_several_models_compares_their_outputs(open_report):
    comparison = score(build_experiment_log(), [RiskRecognizer(), FakeRecognizer()])
    with open_report(comparison, 390) as page:
        assert page.locator(".outputs thead th").all_inner_texts()[1:] == ["risk", "toy"]
        auc_cells = page.locator(".outputs tr", has_text="AUC").locator("td").all_inner_texts()
        assert auc_cells == ["1.000", "n/a"]
        assert page.locator(".scores tr", has_text="Intent coverage").count() == 1
