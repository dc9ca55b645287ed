import polars as pl
import pytest

from goalie_sdk import corpus
from goalie_sdk.errors import DataError
from goalie_sdk.evaluation import score
from tests.support.evaluation_logs import build_log, build_marked_log
from tests.support.recognizers import FakeRecognizer, write_fake_model

RENAME_OPTION = "--rename goal:OLD=NEW (in Python, mapping={'renames': {'goal': {'OLD': 'NEW'}}})"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_fake_model(tmp_path_factory.mktemp("model") / "fake.onnx")


def build_single_action_sequences(goals, predictions):
    rows = [
        row
        for goal, prediction in zip(goals, predictions, strict=True)
        for row in (("s", "walk", None, prediction), ("s", None, goal, None))
    ]
    return pl.DataFrame(rows, ["session", "action", "goal", "prediction"], orient="row")


def assert_hint(error, *, mapping, flag):
    """Assert that `error` advises `mapping` to Python callers and `flag` on the command line."""
    assert f"mapping={mapping}" in str(error) and "--" not in str(error)
    assert flag in error.format_for_cli() and "mapping=" not in error.format_for_cli()


@pytest.mark.parametrize(
    ("table", "pattern"),
    [
        (build_log().drop("goal").drop_nulls(), "only actions with no goal after them"),
        (build_log().filter(pl.col("action").is_null()), "it holds no actions"),
        (build_log(), "value in `prediction`.*`model=`"),
        (build_log(prediction=1).clear(), "no actions|no rows|empty"),
    ],
)
def test_score_with_nothing_to_score_raises_with_reason(table, pattern):
    with pytest.raises(DataError, match=pattern):
        score(table)


def test_score_with_unknown_timeline_session_raises():
    with pytest.raises(DataError, match="no scored session named 'typo'"):
        score(build_marked_log("++"), timelines=["s000", "typo"])


def test_score_of_log_without_model_prop_raises_with_working_hint(model):
    table = build_log().rename({"location": "zone"})
    with pytest.raises(DataError, match="model reads `location`") as error_info:
        score(table, model)
    assert_hint(
        error_info.value, mapping={"props": {"location": "COLUMN"}}, flag="--prop location=COLUMN"
    )
    assert score(table, model, mapping={"props": {"location": "zone"}}).unseen == {}


def test_score_with_differently_spelled_goals_raises_with_working_hint():
    table = build_single_action_sequences(["Key", "Map"], ["key", "map"])
    with pytest.raises(DataError) as error_info:
        score(table)
    assert_hint(
        error_info.value, mapping={"renames": {"goal": {"Key": "key"}}}, flag="goal:Key=key"
    )
    renames = {"goal": {"Key": "key", "Map": "map"}}
    assert score(table, mapping={"renames": renames}).accuracy_rate == 1
    assert score(build_single_action_sequences(["1.0", "2.0"], ["1", "2"])).accuracy_rate == 1
    assert score(build_single_action_sequences(["007"], ["7"])).accuracy_rate == 0


def test_score_with_goal_on_every_row_raises_with_working_hint(tmp_path):
    table = pl.DataFrame({"session": "s", "action": "a", "goal": [*"AAB"], "prediction": [*"ABB"]})
    mapping = {"label": "goal"}
    with pytest.raises(DataError) as error_info:
        score(table)
    assert_hint(error_info.value, mapping=mapping, flag="--column label=goal")
    card = score(table, mapping=mapping)
    assert (card.actions, card.sequences, card.accuracy_rate) == (3, 2, pytest.approx(2 / 3))
    corpus.write_log(corpus.load(table, mapping=mapping), output_path := tmp_path / "out.csv")
    assert score(output_path, mapping=mapping).accuracy_rate == card.accuracy_rate


@pytest.mark.parametrize(("prediction", "should_warn"), [("find_key", True), ("boat", False)])
def test_score_warns_about_possibly_renamed_goal(prediction, should_warn):
    warnings = score(build_single_action_sequences(["boat", "key"], ["boat", prediction])).warnings
    assert any(RENAME_OPTION in warning for warning in warnings) == should_warn


@pytest.mark.parametrize(
    ("goal", "should_warn"), [("old\u00a0boat", True), ("Old  boat", True), ("old goat", False)]
)
def test_score_warns_about_similar_goal_names(goal, should_warn):
    warnings = score(build_single_action_sequences(["old boat", goal], ["old boat"] * 2)).warnings
    assert any("scored as two goals" in warning for warning in warnings) == should_warn


def test_score_warns_about_target_leakage():
    assert "Target leakage" in score(build_log(signal=1), FakeRecognizer()).warnings[0]


@pytest.mark.parametrize(
    ("options", "should_warn"),
    [
        ({"properties": ()}, True),
        ({"mapping": {"bins": {"location": [1]}}}, True),
        ({"properties": ["location"]}, False),
    ],
)
def test_score_warns_about_options_that_model_overrides(model, options, should_warn):
    warnings = score(build_log(), model, **options).warnings
    assert any("train again" in warning for warning in warnings) == should_warn
