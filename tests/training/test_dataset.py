from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from goalie_sdk import SyncRuntime
from goalie_sdk.corpus import iter_sessions, load
from goalie_sdk.encoding import (
    ABSENT,
    UNKNOWN_ELAPSED,
    UNSEEN,
    Encoder,
    Rules,
    compute_elapsed_seconds,
)
from goalie_sdk.events import Achieved, Action
from goalie_sdk.recognizers.base import IndexRecognizer
from goalie_sdk.training.dataset import UNSCORED, build_dataset
from goalie_sdk.training.vocabulary import PropKinds, build_vocabulary
from tests.support.recognizers import FakeRecognizer
from tests.support.training_logs import encode_log, generate_log


def test_build_dataset_with_rules_matches_the_live_encoder():
    rules = Rules(
        renames={"action": {"a0": "a1"}, "goal": {"g0": "g1"}}, bins={"hp": (3, 6)}, ignore=("a2",)
    )
    log = generate_log(players=3).with_columns(hp=pl.int_range(pl.len()) % 10)
    corpus = replace(load(log, properties=["location", "hp"]), rules=rules)
    vocabulary, _ = build_vocabulary(corpus)
    assert vocabulary.actions == ("a1", "a3", "a4")
    assert set(vocabulary.props["hp"]) == {"<3", "3..6", ">=6"}
    assert vocabulary.goals == ("g1", "g2", "g3")
    events = [
        event
        for session in iter_sessions(corpus)
        for event in session.events
        if isinstance(event, Achieved) or (isinstance(event, Action) and event.action != "a2")
    ]
    expected = Encoder(vocabulary).encode_events(events)
    assert (build_dataset(corpus, vocabulary).indices == expected).all()


def play_sessions(runtime):
    """Play three sessions that use every kind of model input."""
    for index in range(3):
        context = {"class": "mage", "hp": 7.5}
        session = runtime.start(f"s{index}", context=context, achieved=["tower", "cave"][:index])
        session.action("walk", t=1, hp=30.25 + index)
        session.action("walk", t=1.5, hp=None, **{"class": "thief"})
        session.achieved("cave", t=4)
        session.achieved("lab", t=4)
        session.action("dig", hp="n/a")
        session.abandoned("tower", t=6)
        session.action("dig", t=9, hp=" 12")
        session.achieved("tower", t=10)
        session.action("walk", t=11, hp=True)
        if index < 2:
            session.end(finished=index == 1)


@pytest.fixture(scope="module")
def recorded_corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recording")
    with SyncRuntime(FakeRecognizer(), record=directory) as runtime:
        play_sessions(runtime)
    return load(directory)


class InputSpy(IndexRecognizer):
    id = "spy"

    def __init__(self, vocabulary):
        self.goals, self.encoder, self.rows = vocabulary.goals, Encoder(vocabulary), []

    def start(self, context):
        return [np.full(1, np.nan)]

    def step_encoded(self, indices, t, values, state):
        elapsed, last_times = compute_elapsed_seconds(t, state[0])
        self.rows.append(np.hstack([indices, elapsed, values]))
        return np.full((len(t), len(self.goals)), 1 / len(self.goals)), [last_times]


def test_build_dataset_equals_the_inputs_of_a_served_model(recorded_corpus):
    vocabulary, _ = build_vocabulary(recorded_corpus, PropKinds(numeric=("hp",)))
    assert (vocabulary.numeric, vocabulary.props) == (("hp",), {"class": ("mage", "thief")})
    spy, dataset = InputSpy(vocabulary), build_dataset(recorded_corpus, vocabulary)
    with SyncRuntime(spy) as runtime:
        play_sessions(runtime)
    expected = np.column_stack([dataset.indices, dataset.elapsed, dataset.values])
    assert expected.shape == (30, 5)
    np.testing.assert_array_equal(np.vstack(spy.rows), expected)


def test_build_dataset_has_the_targets_of_the_labelling_rules(recorded_corpus):
    vocabulary, _ = build_vocabulary(recorded_corpus)
    dataset = build_dataset(recorded_corpus, vocabulary)
    is_action, none = ~dataset.is_achieved, UNSCORED
    assert vocabulary.goals == ("cave", "lab", "tower")
    expected = [[0, 1], [0, 1], [none, none], [2, none], [none, none]]
    assert dataset.target_sets[is_action].tolist() == 3 * expected
    quit_targets = dataset.quit_targets[is_action].reshape(3, 5)
    assert not quit_targets[:, :4].any()
    assert quit_targets[:, 4].tolist() == [1, 0, UNSCORED]  # ended, finished, still running


def test_select_targets_keeps_the_rows_after_the_last_goal_that_have_a_quit_target(recorded_corpus):
    dataset = build_dataset(recorded_corpus, build_vocabulary(recorded_corpus)[0])
    selected = dataset.select_targets(dataset.session_ids == 0)
    assert (len(selected), selected.quit_targets[-1]) == (9, 1)


def test_split_validation_separates_players():
    _, dataset = encode_log(generate_log(players=20))
    training_set, validation_set = dataset.split_validation(np.random.default_rng(0))
    assert len(set(validation_set.player_ids)) == 2
    assert not set(validation_set.player_ids) & set(training_set.player_ids)
    scored_count = len(training_set.scored_rows) + len(validation_set.scored_rows)
    assert scored_count == len(dataset.scored_rows)


def test_split_validation_with_one_player_separates_sequences():
    _, dataset = encode_log(generate_log(players=1, sequences=50))
    training_ids, validation_ids = (
        set(subset.sequence_ids[subset.scored_rows])
        for subset in dataset.split_validation(np.random.default_rng(0))
    )
    assert 0 < len(validation_ids) < 10
    assert training_ids == set(range(50)) - validation_ids


def test_augmentation_adds_unseen_names_missing_props_and_missing_times():
    _, dataset = encode_log(generate_log(players=100))
    augmented = dataset.augment_with_missing_values(np.random.default_rng(0))
    assert (augmented.indices == UNSEEN).any(0).all()
    assert (augmented.indices[~dataset.is_achieved, 1] == ABSENT).any()
    assert (augmented.elapsed[~dataset.is_session_start] == UNKNOWN_ELAPSED).any()
    assert (augmented.is_achieved == dataset.is_achieved).all()
    assert (augmented.indices == dataset.indices).mean() > 0.95
