import numpy as np
import polars as pl
import pytest

from goalie_sdk.corpus import load
from goalie_sdk.errors import DataError
from goalie_sdk.evaluation import score
from goalie_sdk.intents import StrugglePolicy
from goalie_sdk.training.comparing import compare, out_of_fold
from tests.support.recognizers import FakeRecognizer
from tests.support.training_logs import generate_log

FAST_OPTIONS = {"recognizers": ["majority", "mln"], "folds": 3, "epochs": 3, "jobs": 1}


@pytest.fixture(scope="module")
def comparison():
    return compare(generate_log(), **FAST_OPTIONS)


def test_compare_scores_each_action_once_and_recommends_the_better_recognizer(comparison):
    action_count = generate_log()["goal"].null_count()
    assert [card.actions for card in comparison.recognizers.values()] == [action_count] * 2
    assert comparison.recommended == "mln"
    assert comparison.differences["majority"]["accuracy_rate"].clear


def test_compare_on_a_cluster_equals_the_local_result():
    options = FAST_OPTIONS | {"recognizers": ["ffnn"], "hidden": 8}
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        actual = compare(generate_log(), **options, scheduler=cluster.scheduler_address)
    assert actual.to_dict() == compare(generate_log(), **options).to_dict()


def test_compare_with_another_seed_gives_other_scores(comparison):
    assert compare(generate_log(), **FAST_OPTIONS, seed=1).recognizers != comparison.recognizers


def test_out_of_fold_predictions_score_as_in_the_comparison(comparison):
    corpus = out_of_fold(generate_log(), "mln", folds=3, epochs=3, jobs=1)
    assert corpus.events["session", "seq"].equals(load(generate_log()).events["session", "seq"])
    assert corpus.events["model"].drop_nulls().n_unique() == 3
    actual, expected = score(corpus), comparison.recognizers["mln"]
    assert actual.accuracy_rate == expected.accuracy_rate
    assert actual.convergence == pytest.approx(expected.convergence)


def test_compare_counts_an_action_unique_to_the_test_player_as_unseen():
    action = pl.when(pl.col("session") == "s000").then(pl.lit("quirk")).otherwise("action")
    log = generate_log().with_columns(action=action)
    scorecard = compare(log, **FAST_OPTIONS, discoveries=["quirk"]).recognizers["mln"]
    action_count = log.filter(session="s000")["goal"].null_count()
    assert scorecard.unseen == {"action": {"quirk": action_count}}
    with pytest.raises(DataError, match="never happens"):
        compare(log, **FAST_OPTIONS, discoveries=["quark"])


def test_compare_gives_no_credit_for_memorizing_players():
    players = np.arange(1200) // 10
    goals = np.random.default_rng(0).integers(2, size=120)[players]
    log = pl.DataFrame({"session": np.arange(1200) // 5, "player": players, "label": goals})
    scorecard = compare(log.with_columns(action="player"), **FAST_OPTIONS).recognizers["mln"]
    assert scorecard.accuracy_rate < 0.65


def test_compare_gives_custom_learners_the_same_folds_and_a_learning_curve():
    training_players = {"first": [], "second": []}

    def create_learner(name):
        def build_recognizer(corpus):
            training_players[name].append(corpus.players)
            return FakeRecognizer()

        build_recognizer.__name__ = name
        return build_recognizer

    progress_fractions = []
    comparison = compare(
        generate_log(),
        recognizers=list(map(create_learner, training_players)),
        folds=3,
        learning_curve=True,
        jobs=1,
        progress=progress_fractions.append,
    )
    assert training_players["first"] == training_players["second"]
    assert [len(players) for players in training_players["first"]] == [1, 2, 4, 8] * 3
    curve = [point for point in comparison.learning_curve if point.recognizer == "first"]
    assert [point.players for point in curve] == [1, 2, 4, 8]
    assert comparison.learning_verdict
    assert progress_fractions == [count / 24 for count in range(1, 25)]


def test_compare_warns_of_a_rare_goal_and_excluded_props():
    row_index = pl.int_range(pl.len())
    log = generate_log().with_columns(
        goal=pl.when(row_index == pl.len() - 1).then(pl.lit("rare")).otherwise("goal"),
        empty=pl.lit(None, pl.String),
        uid=row_index,
    )
    comparison = compare(log, **FAST_OPTIONS, properties=["location", "empty", "uid"])
    assert comparison.recognizers["mln"].goals["rare"].accuracy_rate == 0
    for fragment in ("pursue 'rare'", "'empty' was left out", "'uid' was left out"):
        assert any(fragment in warning for warning in comparison.warnings)


def test_compare_warns_of_target_leakage():
    comparison = compare(generate_log(signal=1), recognizers=["majority"], folds=2, jobs=1)
    assert any("location" in warning for warning in comparison.warnings)


def test_compare_applies_lead_and_prop_kinds():
    log = generate_log(players=40, signal=1).with_columns(room=pl.col("location").str.slice(1))
    options = {**FAST_OPTIONS, "properties": [], "categorical": ["room"]}
    comparison = compare(log, lead=100, **options)
    assert comparison.settings["categorical"] == comparison.settings["properties"] == ["room"]
    intents = comparison.recognizers["mln"].intents
    assert intents.coverage > 0
    assert intents.called_in_time == 0


class AlwaysQuitsRecognizer(FakeRecognizer):
    """Its quit risk is 1. It has a struggle policy only if it was trained on the player "p0"."""

    has_quit_risk = True

    def __init__(self, corpus):
        if "p0" in corpus.players:
            self.struggle_policy = StrugglePolicy(smoothing=0)

    def step(self, events, state):
        scores, state = super().step(events, state)
        return np.column_stack([scores, np.ones(len(scores), np.float32)]), state


def build_log_with_one_quit_per_player():
    rows = [("go_cave", None), (None, "cave"), ("go_lab", None), (None, "lab"), ("go_lab", None)]
    rows = [(f"p{player}", *row) for player in range(4) for row in rows]
    return pl.DataFrame(rows, ["session", "action", "goal"], orient="row")


def test_out_of_fold_joins_folds_with_and_without_a_struggle_policy():
    corpus = out_of_fold(build_log_with_one_quit_per_player(), AlwaysQuitsRecognizer, jobs=1)
    assert score(corpus).struggle.recall == 3 / 4


def test_compare_counts_the_quits_of_a_fold_without_a_struggle_policy_as_missed():
    log = build_log_with_one_quit_per_player()
    (card,) = compare(log, recognizers=[AlwaysQuitsRecognizer], jobs=1).recognizers.values()
    assert (card.struggle.recall, card.struggle.coverage) == (3 / 4, 3 / 4)


def test_compare_does_not_name_a_prop_of_one_player():
    log = generate_log().with_columns(nickname=pl.when(session="s000").then(pl.lit("ann")))
    options = {"recognizers": ["majority"], "folds": 2, "jobs": 1}
    comparison = compare(log, properties=["location", "nickname"], **options)
    assert comparison.settings["properties"] == ["location"]
