"""`score` with optional outputs, groups, several models and other intent policies."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from msgspec.structs import asdict

from goalie_sdk import Policy, SyncRuntime, corpus, replay, score, write_report
from goalie_sdk.corpus.readers.options import ReadLimits
from goalie_sdk.errors import DataError, GoalieError
from goalie_sdk.evaluation import predict
from tests.support.evaluation_logs import build_log
from tests.support.recognizers import FakeRecognizer, write_fake_model
from tests.support.risk_recognizer import RiskRecognizer
from tests.support.runtime_harness import ReversedGoalsRecognizer
from tests.support.training_logs import generate_log


def build_session(session, *rows):
    return [{"session": session, **row} for row in rows]


def build_table(*sessions):
    return pl.DataFrame([row for rows in sessions for row in rows], infer_schema_length=None)


def build_action(prediction, **columns):
    return {"action": "walk", "prediction": prediction, **columns}


def add_arms(log):
    is_control = pl.col("player") < "p004"
    return log.with_columns(
        arm=pl.when(is_control).then(pl.lit("control")).otherwise(pl.lit("treatment"))
    )


def test_prediction_of_any_goal_achieved_together_is_correct_everywhere():
    actions = [
        build_action(goal, intent=goal, confidence=1.0, likely_goals=[goal]) for goal in "xbb"
    ]
    log = build_table(
        build_session("1", *actions, {"goal": "a"}, {"goal": "b"}),
        build_session("2", actions[1], {"goal": "b"}),
    )
    card = score(log, lead=2)
    assert card.accuracy_rate == card.intents.precision == card.likely_goals.coverage == 3 / 4
    assert (card.expected_calibration_error, card.intents.called_in_time) == (1 / 4, 1 / 2)
    assert {goal: scores.sequences for goal, scores in card.goals.items()} == {"b": 2, "a": 1}
    assert (card.majority.goal, card.majority.accuracy_rate) == ("b", 1)
    assert {*card.detail.confusion} == {("a", "x", 1), ("b", "x", 1), ("a", "a", 2), ("b", "b", 3)}


def test_logged_quit_risk_and_struggle_are_scored_on_actions_after_last_goal():
    actions = [
        build_action("a", quit_risk=risk, struggle=risk > 0.5) for risk in (0.1, 0.6, 0.2, 0.8, 0.9)
    ]
    card = score(build_table(build_session("1", *actions[:2], {"goal": "a"}, *actions[2:])))
    assert card.quit_risk.auc == pytest.approx(5 / 6)
    assert (card.struggle.precision, card.struggle.recall) == (2 / 3, 2 / 3)
    assert card.likely_goals is None


def test_source_read_in_parts_gives_same_scores_and_groups():
    log = add_arms(build_log(players=12, prediction=0.7, intent=0.9))
    risks = np.random.default_rng(0).random(log.height)
    log = log.with_columns(quit_risk=risks, struggle=risks > 0.7)
    log = log.with_columns(likely_goals=pl.concat_list("prediction", pl.lit("lab")))
    log = log.filter(~pl.col("session").is_last_distinct())  # each session ends in a quit
    source = corpus.Source.of(log)
    partitioned = replace(source, limits=ReadLimits(block_rows=50, partition_rows=50))
    assert len(list(partitioned.parts())) > 2
    expected = score(source, by="arm").to_dict()
    assert all(expected[key] for key in ("quit_risk", "struggle", "likely_goals", "groups"))
    assert score(partitioned, by="arm").to_dict() == expected


@pytest.mark.parametrize("model", [None, FakeRecognizer()])
@pytest.mark.parametrize("key", ["arm", "class"])
@pytest.mark.parametrize("detail", [False, True])
def test_group_has_scores_of_its_own_rows(model, key, detail):
    log = add_arms(build_log(prediction=0.7, intent=0.9)).rename({"arm": key})
    groups = score(log, model, by=key, detail=detail).to_dict()["groups"]
    assert list(groups) == ["control", "treatment"]
    for name, group in groups.items():
        expected = score(log.filter(pl.col(key) == name), model).to_dict()
        assert group.items() <= expected.items()


def test_groups_by_model_split_a_sequence_at_a_swap():
    actions = [build_action("x", model="old"), build_action("a", model="new")]
    groups = score(build_table(build_session("1", *actions, {"goal": "a"})), by="model").groups
    assert {name: group.accuracy_rate for name, group in groups.items()} == {"new": 1, "old": 0}


@pytest.mark.parametrize(
    ("key", "message"), [("arm", "no action"), ("clas", "clas"), ("id", "200")]
)
def test_unusable_group_key_raises(key, message):
    with pytest.raises(DataError, match=message):
        score(build_log(players=12, prediction=0.7).with_row_index("id"), by=key)


def test_several_models_each_get_their_own_scores_and_intent_differences():
    log, models = build_log(), [FakeRecognizer(), ReversedGoalsRecognizer(), FakeRecognizer()]
    result = score(log, models, intent={"enter": 0.5})
    cards = list(result.recognizers.values())
    assert cards == [score(log, model, intent={"enter": 0.5}) for model in models]
    difference = result.intent_differences[list(result.recognizers)[1]]["precision"]
    assert difference.value == cards[0].intents.precision - cards[1].intents.precision
    assert difference.clear


def test_intent_on_stored_predictions_equals_replay_under_that_policy():
    is_abandoned = pl.col("goal").is_not_null() & (pl.int_range(pl.len()) % 3 == 0)
    source = corpus.load(build_log())
    kind = pl.when(is_abandoned).then(pl.lit("abandoned", corpus.KIND)).otherwise("kind")
    source = replace(source, events=source.events.with_columns(kind=kind))
    policy, stored = Policy(enter=0.5), predict(source, FakeRecognizer())
    expected = score(source, FakeRecognizer(), intent=policy).intents
    assert score(stored, intent=policy).intents == expected != score(stored).intents


def test_intent_with_unknown_field_or_without_confidence_raises():
    with pytest.raises(GoalieError, match="`entre` is not one of"):
        score(build_log(), FakeRecognizer(), intent={"entre": 0.5})
    with pytest.raises(DataError, match="needs the `confidence`"):
        score(build_log(prediction=0.7), intent={"enter": 0.5})


def test_replay_discards_stored_outputs_that_model_does_not_have():
    assert score(build_log().with_columns(quit_risk=0.5), FakeRecognizer()).quit_risk is None


def test_every_intent_metric_has_interval_around_its_value():
    log = build_log(players=20, prediction=0.7, intent=0.8)
    log = log.with_columns(pl.when(pl.col("action") != "go_lab").then("intent"))
    intents = asdict(score(log).intents)
    intervals = intents.pop("intervals")
    assert all(intervals[name][0] < value < intervals[name][1] for name, value in intents.items())


def test_precision_of_one_players_intents_has_no_interval():
    log = build_log(prediction=0.7, intent=0.8)
    log = log.with_columns(pl.when(pl.col("player") == "p000").then("intent"))
    intervals = score(log).intents.intervals
    assert intervals["precision"] is None and intervals["coverage"]


def test_results_and_report_name_only_requested_sessions(tmp_path):
    source = corpus.load(
        build_log(prediction=0.7).with_columns(session="secret-" + pl.col("session")).drop("player")
    )
    source = replace(source, warnings=("Session 'secret-s001' differs: see a.csv.",))
    card = score(source)
    write_report(card, tmp_path / "report.html")
    assert "secret-" not in (tmp_path / "report.html").read_text("utf-8") + str(asdict(card))
    assert card.warnings == ["A session differs: see a.csv."] and card.detail.timelines
    (timeline,) = score(source, timelines=["secret-s002"]).detail.timelines
    assert timeline.session == "secret-s002"


def test_results_have_short_repr_and_escaped_html_table(tmp_path):
    log = build_log(prediction=0.7, intent=0.8).with_columns(
        pl.col("prediction").alias("<i>"), team=pl.lit("<i>")
    )
    card, comparison = score(log, by="team"), score(log, predictions=["prediction", "<i>"])
    for result in (card, score(log), comparison, replay(log, FakeRecognizer(), tmp_path / "a.csv")):
        assert len(repr(result)) < 200
        assert result._repr_html_().startswith("<table>") and "<i>" not in result._repr_html_()
    assert "&lt;i&gt;" in card._repr_html_() and "&lt;i&gt;" in comparison._repr_html_()
    assert "intents.coverage" in repr(card)


def test_recording_its_replay_and_replayed_log_give_same_outputs_and_groups(tmp_path):
    recording, model = tmp_path / "recording", RiskRecognizer()
    with SyncRuntime(model, record=recording) as runtime:
        for index in range(8):
            arm, context = ("control", "treatment")[index % 2], {"class": f"c{index % 3}"}
            session = runtime.start(player=f"p{index}", context=context, arm=arm, details=True)
            for risk in (0.1, 0.9, 0.9, None, 0.3, 0.9, 0.9):
                if risk is None:
                    session.achieved("cave")
                else:
                    session.action("go_cave", props={"risk": risk})
            session.end(finished=index < 2)
    replay(recording, model, tmp_path / "log.csv")
    for key, group_count in (("arm", 2), ("class", 3)):
        card = score(recording, by=key, detail=False)
        assert card.quit_risk.base_rate == 18 / 48 and card.struggle.recall and card.likely_goals
        assert len(card.groups) == group_count
        assert score(recording, model, by=key).groups == card.groups
    assert score(tmp_path / "log.csv", by="arm").groups == score(recording, by="arm").groups


def test_group_key_that_the_model_does_not_read_is_no_target_leak(tmp_path):
    log = generate_log(signal=1).rename({"location": "giver"})
    model = write_fake_model(tmp_path / "model.onnx")
    card = score(log.with_columns(location=pl.lit("beach")), model, by="giver", jobs=1)
    assert len(card.groups) == 4
    assert not any("`giver`" in warning for warning in card.warnings)
