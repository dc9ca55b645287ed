import numpy as np
import pytest
from msgspec.structs import replace

from goalie_sdk.encoding import (
    ABSENT,
    UNSEEN,
    Encoder,
    Rules,
    UnseenCounter,
    Vocabulary,
    compute_elapsed_seconds,
    normalize_prop_value,
)
from goalie_sdk.events import Achieved, Action

VOCABULARY = Vocabulary(("talk", "walk"), {"room": ("lab", "3", "true"), "hp": ("<10",)}, ("win",))


def make_action(name="talk", **props):
    return Action("s", 0, name, props)


def find_unseen_names(encoder, events):
    return encoder.find_unseen_names(events, encoder.encode_events(events))


def test_encode_events_numbers_each_column_from_two():
    events = [make_action("walk", room="lab"), Achieved("s", 1, "win")]
    indices = Encoder(VOCABULARY).encode_events(events)
    assert indices.tolist() == [[3, 2, ABSENT, ABSENT], [ABSENT, ABSENT, ABSENT, 2]]
    assert VOCABULARY.column_sizes == [4, 5, 3, 3]


@pytest.mark.parametrize(
    ("value", "expected_index"),
    [(3, 3), (3.0, 3), ("3", 3), ("3.0", 3), (True, 4), ("True", 4), (" lab", 2), (1, UNSEEN),
     ("03", UNSEEN), (None, ABSENT), ("", ABSENT), (float("nan"), ABSENT)],
)  # fmt: skip
def test_encode_events_equivalent_values_have_same_index(value, expected_index):
    assert Encoder(VOCABULARY).encode_events([make_action(room=value)])[0, 1] == expected_index


def test_encode_events_applies_rules_before_lookup():
    renames = {"action": {"chat": "talk", "walk": "talk"}, "goal": {"won": "win"}}
    encoder = Encoder(replace(VOCABULARY, rules=Rules(renames, bins={"hp": (10,)})))
    events = [make_action("chat", hp=4), make_action("walk", hp="10"), Achieved("s", 2, "won")]
    assert encoder.encode_events(events).tolist() == [[2, 0, 2, 0], [2, 0, UNSEEN, 0], [0, 0, 0, 2]]


def test_encode_events_unseen_names_do_not_grow_lookup_table():
    encoder = Encoder(VOCABULARY)
    original_table = dict(encoder.columns[0])
    indices = encoder.encode_events([make_action(f"new{index}") for index in range(1500)])
    assert (indices[:, 0] == UNSEEN).all()
    assert encoder.columns[0] == original_table


def test_find_unseen_names_returns_each_occurrence_normalized_on_every_call():
    encoder = Encoder(replace(VOCABULARY, rules=Rules({"action": {"soar": "fly"}}, {"hp": (10,)})))
    events = [
        make_action("fly", room=7.0, unread="x"),
        make_action(room="lab"),
        make_action("soar", hp=12),
        Achieved("s", 3, "lose"),
    ]
    expected = [
        ("action", "fly"), ("room", "7"), ("action", "fly"), ("hp", ">=10"), ("goal", "lose"),
    ]  # fmt: skip
    assert find_unseen_names(encoder, events) == expected
    assert find_unseen_names(encoder, events) == expected


def test_find_unseen_names_large_vocabulary_has_no_false_positive():
    # Index 256 followed by ABSENT contains the bytes of UNSEEN at an unaligned offset.
    actions = tuple(map(str, range(600)))
    encoder = Encoder(Vocabulary(actions, {}, ("win",)))
    assert find_unseen_names(encoder, [make_action(name) for name in actions]) == []


def test_unseen_counter_merges_names_beyond_limit():
    counter = UnseenCounter()
    for name in ["fly", *(f"new{index}" for index in range(1500)), "fly"]:
        counter.add_name(name)
    assert (counter["fly"], counter["…"], counter.total(), len(counter)) == (2, 1000, 1502, 502)


def test_unseen_counter_counts_a_frequent_name_that_follows_junk_names():
    counter = UnseenCounter()
    for index in range(5000):
        counter.add_name(f"junk{index}")
        if index >= 2000 and index % 10 == 0:
            counter.add_name("typo")
    assert counter["typo"] >= 299
    assert (counter.total(), len(counter) <= 1000) == (5300, True)


def test_column_encoder_cache_distinguishes_one_from_true():
    column = Encoder(Vocabulary((), {"n": ("1", "3", "true")}, ())).columns[1]
    assert [column[value] for value in (1, True, 3, 3.0) * 2] == [2, 4, 3, 3] * 2


def test_get_ignored_actions_includes_old_names():
    rules = Rules({"action": {"step": "move"}}, ignore=("move",))
    assert rules.get_ignored_actions() == {"step", "move"}


def test_normalize_prop_value_keeps_large_integers_exact():
    expected = "90000000000000001"
    assert normalize_prop_value(int(expected)) == normalize_prop_value(expected) == expected


def test_compute_elapsed_seconds_unix_time_equals_game_time():
    t = np.array([0.0, 0.125, 7.5])
    expected, _ = compute_elapsed_seconds(t[1:], t[:-1])
    actual, _ = compute_elapsed_seconds(t[1:] + 1.8e9, t[:-1] + 1.8e9)
    assert actual.tolist() == expected.tolist() == [0.125, 7.375]


def test_compute_elapsed_seconds_single_row_equals_batch():
    times = [np.nan, -1e18, 0, 0.1, 7, 1.8e9, 1e18]
    t, previous = (grid.reshape(-1, 1) for grid in np.meshgrid(times, times))
    row_results = [compute_elapsed_seconds(t[[row]], previous[[row]]) for row in range(len(t))]
    batch_result = compute_elapsed_seconds(t, previous)
    for rows, expected in zip(zip(*row_results, strict=True), batch_result, strict=True):
        np.testing.assert_array_equal(np.vstack(rows), expected, strict=True)
