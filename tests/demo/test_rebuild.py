"""Tests the packaged result of `goalie_sdk.demo.rebuild`."""

import pytest

from goalie_sdk.demo import MODEL, island
from goalie_sdk.demo.playtest import PLAYER_COUNT
from goalie_sdk.evaluation import score
from goalie_sdk.recognizers.onnx_model import Model
from goalie_sdk.runtime.embedded import SyncRuntime

TREASURE_ERRANDS = [("read", "ruins"), ("dig", "beach"), ("dive", "lagoon")]
SHELTER_ERRANDS = [("gather", "beach"), ("chop", "forest"), ("trade", "village")]


def collect_intents(steps, times=None, **props):
    """Send each (action, location) of `steps` with no position or context."""
    intents = []
    with SyncRuntime(MODEL) as runtime:
        session = runtime.start()
        session.on_intent = lambda intent: intents.append((intent.state, intent.goal))
        for (action, location), t in zip(steps, times or [None] * len(steps), strict=True):
            session.action(action, location=location, t=t, **props)
        return list(intents)


@pytest.mark.parametrize(
    ("steps", "times"),
    [
        pytest.param(SHELTER_ERRANDS[:2], [10, 12.5], id="README"),
        pytest.param(SHELTER_ERRANDS[:2], [0.0, 2.5], id="clients"),
        pytest.param([*SHELTER_ERRANDS, ("craft", "village")], None, id="javascript"),
    ],
)
def test_documented_examples_commit_to_build_shelter(steps, times):
    assert collect_intents(steps, times) == [("committed", "build_shelter")]


@pytest.mark.parametrize("click_interval_s", [None, 0.2, 2])
@pytest.mark.parametrize("click_count", [3, 5])
@pytest.mark.parametrize(
    ("errands", "goal"), [(TREASURE_ERRANDS, "find_treasure"), (SHELTER_ERRANDS, "build_shelter")]
)
def test_unity_sample_commits_to_the_clicked_quest(errands, goal, click_count, click_interval_s):
    steps = [errand for errand in errands for _ in range(click_count)]
    times = click_interval_s and [index * click_interval_s for index in range(len(steps))]
    assert collect_intents(steps, times, narrative_state="ashore") == [("committed", goal)]


def test_model_is_small_and_has_every_output():
    info = Model(MODEL).info
    assert info.vocabulary.numeric == ("failed_attempts", "x", "y")
    assert "difficulty" in info.vocabulary.props
    assert info.struggle_policy and info.likely_goals_threshold
    assert MODEL.stat().st_size < 300_000


def test_model_was_trained_on_other_players_and_is_accurate_on_the_current_island():
    assert Model(MODEL).info.training.session_marks
    card = score(island.build_corpus(PLAYER_COUNT), MODEL, detail=False, jobs=1)
    assert card.warnings == []
    assert card.intents.precision > 0.8
    assert card.intents.coverage > 0.4
    assert card.quit_risk.auc > 0.7
