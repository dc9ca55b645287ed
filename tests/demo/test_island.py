import polars as pl
import pytest
from msgspec.structs import replace

from goalie_sdk.corpus import iter_sessions
from goalie_sdk.demo import island
from goalie_sdk.evaluation.leakage import find_target_leaks
from goalie_sdk.events import Action


@pytest.fixture(scope="module")
def corpus():
    return island.build_corpus(40)


def test_session_depends_only_on_player_and_seed():
    assert island.play(3, seed=1) == island.play(3, seed=1)
    first, second = island.build_corpus(2, seed=1), island.build_corpus(2, seed=2)
    assert not set(first.players) & set(second.players)
    assert first.events["action"].to_list() != second.events["action"].to_list()


def test_build_corpus_contains_the_events_of_play(corpus):
    def drop_props(event):
        return replace(event, props=None) if isinstance(event, Action) else event

    for index, session in enumerate(iter_sessions(corpus)):
        start, events = island.play(index)
        assert session.start == start
        assert list(map(drop_props, session.events)) == list(map(drop_props, events))
    expected_x = [event.props["x"] for event in events if isinstance(event, Action)]
    actual_x = [float(event.props["x"]) for event in session.events if isinstance(event, Action)]
    assert actual_x == expected_x


def test_corpus_has_abandoned_quests_quits_and_finished_games(corpus):
    assert corpus.left_out.abandoned > 0
    sessions = corpus.events.group_by("session").agg(
        pl.col("finished").any(), goal_count=(pl.col("kind") == "achieved").sum()
    )
    assert (sessions["finished"] == (sessions["goal_count"] == 7)).all()
    assert 0.3 < sessions["finished"].mean() < 0.7


def test_goals_take_about_sixty_actions_and_occur_in_many_orders(corpus):
    scored_actions = corpus.labelled.drop_nulls("sequence")
    assert scored_actions["truth"].n_unique() == 7
    assert 50 < len(scored_actions) / scored_actions["sequence"].n_unique() < 75
    goal_orders = corpus.events.group_by("session").agg(pl.col("goal").drop_nulls())
    assert goal_orders["goal"].n_unique() > 25


def test_corpus_has_no_target_leakage(corpus):
    assert find_target_leaks(corpus) == []
    last_actions = corpus.labelled.drop_nulls("sequence").group_by("sequence").last()
    assert last_actions.group_by("action", "props.location").n_unique()["truth"].max() > 1
    counts = last_actions.group_by("action", "props.location", "truth").len()
    max_correct_count = counts.group_by("action", "props.location").max()["len"].sum()
    assert max_correct_count < 0.7 * len(last_actions)
