import polars as pl
import pytest

from goalie_sdk import GoalieError, SyncRuntime, outcomes
from goalie_sdk.corpus import ReadLimits, Source
from goalie_sdk.evaluation.experiment import Arm
from tests.support.experiment_logs import build_experiment_log, build_session_rows
from tests.support.recognizers import FakeRecognizer

HELPED = "w>cave !cave"


def compute_treatment_metrics(*scripts):
    effects = outcomes(build_experiment_log(scripts, [HELPED])).effects
    return tuple(effect.treatment for effect in effects.values())


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("w !lab w w>cave w>cave w !cave", (1, 1, 3, 0)),
        ("w>cave !lab w w>lab !lab w", (2, 0.5, 1, 1)),
        ("w>cave w>lab !lab", (1, 0, None, 0)),
        ("w>cave !lab !cave", (2, 1, 1, 0)),
        ("w>cave -cave w w !lab", (1, 0, None, 0)),
        ("w !lab w w~ w !cave w>lab", (1, 0, None, 1)),
        ("w !lab w w~ w !cave", (1, None, 2, 0)),
    ],
)
def test_a_session_counts_from_its_first_intent_or_struggle(script, expected):
    assert compute_treatment_metrics(script) == expected


def test_players_who_were_never_helped_are_not_compared():
    result = outcomes(build_experiment_log([HELPED, "w !lab w !lab w"], [HELPED, "w"]))
    assert result.arms["treatment"] == Arm(players=2, compared_players=1, sessions=2)
    assert [effect.value for effect in result.effects.values()] == [0, 0, 0, 0]


def test_a_players_sessions_are_one_unit():
    second_session = build_session_rows("again", "treatment", "w>lab !lab w", player="treatment0")
    result = outcomes(build_experiment_log([HELPED], [HELPED], second_session))
    assert result.arms["treatment"] == Arm(players=1, compared_players=1, sessions=2)
    assert result.effects["goals_achieved"].value == 1
    assert result.effects["quit_rate"].value == 0.5


def test_a_log_without_intents_compares_whole_sessions():
    log = build_experiment_log(["w !lab w w w !cave", "w"], ["w !lab", "w !lab"])
    result = outcomes(log.drop("intent", "struggle"))
    assert not result.from_first_help
    assert [effect.value for effect in result.effects.values()] == [0, None, 1, 0.5]
    assert not result.warnings


def test_intents_in_one_arm_only_do_not_select_players():
    result = outcomes(build_experiment_log(["w !lab " + HELPED], ["w !lab w !cave"]))
    assert result.effects["goals_achieved"].value == 0
    assert "Only the treatment arm has intents" in result.warnings[0]


def test_warns_if_the_arms_are_helped_at_different_rates():
    result = outcomes(build_experiment_log([HELPED] * 40, [HELPED] * 20 + ["w"] * 20))
    assert "at different rates" in result.warnings[0]


def test_players_in_both_arms_and_sessions_without_one_are_left_out():
    rows = build_session_rows("again", "control", HELPED, player="treatment0")
    rows += build_session_rows("earlier", None, HELPED)
    result = outcomes(build_experiment_log([HELPED] * 3, [HELPED] * 2, rows))
    assert [arm.players for arm in result.arms.values()] == [2, 2]
    assert (result.players_in_both_arms, result.sessions_without_arm) == (1, 1)
    assert "1 player(s) with sessions in both arms" in result.warnings[0]


@pytest.mark.parametrize(
    ("columns", "options", "is_mismatch"),
    [
        ({}, {}, True),
        ({}, {"holdout": 0.2}, False),
        ({"goalie_holdout": 0.2}, {}, False),
        ({"goalie_holdout": 0.05}, {}, True),
    ],
)
def test_sample_ratio_mismatch(columns, options, is_mismatch):
    result = outcomes(build_experiment_log([HELPED] * 80, [HELPED] * 20, **columns), **options)
    assert result.sample_ratio_mismatch is is_mismatch
    assert any("20.0% of the players" in warning for warning in result.warnings) is is_mismatch


def test_several_experiments_are_not_pooled():
    other_rows = build_session_rows("other", "control", HELPED, experiment="b")
    log = build_experiment_log([HELPED], [HELPED], other_rows, experiment="a")
    with pytest.raises(GoalieError, match=r"several experiments: a, b.*experiment='a'"):
        outcomes(log)
    with pytest.raises(GoalieError, match="no experiment 'c'"):
        outcomes(log, experiment="c")
    assert outcomes(log, experiment="a").arms["control"].players == 1


def test_names_what_is_missing():
    log = build_experiment_log([HELPED], [])
    with pytest.raises(GoalieError, match="no player who is only in the control arm"):
        outcomes(log)
    with pytest.raises(GoalieError, match="has an arm"):
        outcomes(log.drop("arm"))


def test_reading_in_parts_gives_the_same_result():
    scripts = ["w>cave " * (index % 5 + 1) + "!cave " + "w" * (index % 2) for index in range(30)]
    log = build_experiment_log(scripts, scripts[:21])
    source = Source((log,), limits=ReadLimits(partition_rows=20))
    assert len(list(source.parts())) > 1
    assert outcomes(source) == outcomes(log)


def test_measures_a_game_that_reacts_to_intents(tmp_path):
    with SyncRuntime(FakeRecognizer(), record=tmp_path, holdout=0.5, experiment="hints") as runtime:
        for index in range(40):
            session = runtime.start(player=f"p{index}")
            for _ in range(4):
                session.action("go_cave")
            if session.intent:
                session.achieved("cave")
            session.end()
        for index in range(40):  # these may still be running, so they are no quits
            session = runtime.start(player=f"p{index}")
            for _ in range(4):
                session.action("go_cave")
    result = outcomes(tmp_path)
    assert result.experiment == "hints"
    assert not result.warnings
    assert [effect.value for effect in result.effects.values()] == [1, 1, None, -1]
    assert "clear=['goals_achieved', 'intent_completion_rate', 'quit_rate']" in repr(result)
    assert "quit_rate" in result._repr_html_()


def test_ignored_actions_are_not_counted():
    log = build_experiment_log(["w>cave w w !cave"], [HELPED])
    is_tick = pl.col("action").is_not_null() & pl.col("intent").is_null()
    log = log.with_columns(action=pl.when(is_tick).then(pl.lit("tick")).otherwise("action"))
    assert outcomes(log).effects["actions_to_goal"].treatment == 3
    assert outcomes(log, mapping={"ignore": ["tick"]}).effects["actions_to_goal"].treatment == 1
