"""Every expected value is computed by hand from the definition of `Policy`."""

import math
from itertools import pairwise

import numpy as np
import pytest

from goalie_sdk.intents import Policy
from goalie_sdk.pipeline.batch import (
    ACHIEVED,
    ACTION,
    CANDIDATES,
    END,
    IGNORED,
    NO_GOAL,
    CandidateMask,
    EventBatch,
)
from goalie_sdk.pipeline.intent_tracker import IntentTracker

A, B = 0, 1
COMMIT_A, RELEASE_A, COMMIT_B = (NO_GOAL, A), (A, NO_GOAL), (NO_GOAL, B)


def make_policy(**fields):
    return Policy(**{"enter": 0.75, "leave": 0.5, "smoothing": 0, "hold_actions": 0} | fields)


def apply_predictions(policy, predictions, *, times=None, kinds=None, candidates=None):
    """Apply (goal, confidence) pairs to one session, and return the intent changes by row.

    `kinds` and `candidates` give, by row, the events that are not actions.
    """
    rows = range(len(predictions))
    masks = {
        row: CandidateMask(np.isin([A, B], list(goals)))
        for row, goals in (candidates or {}).items()
    }
    kinds = dict.fromkeys(masks, CANDIDATES) | (kinds or {})
    batch = EventBatch(
        np.zeros(len(rows), np.intp),
        np.array([kinds.get(row, ACTION) for row in rows], np.int8),
        np.array(times or [None] * len(rows), float),
        candidate_masks=masks,
    )
    goals, confidences = map(np.array, zip(*predictions, strict=True))
    intents = IntentTracker(policy, 1).update_intents(batch, goals, confidences)
    transitions = enumerate(pairwise([NO_GOAL, *intents]))
    return {row: (before, after) for row, (before, after) in transitions if before != after}


def compute_supports(policy, predictions):
    tracker, supports = IntentTracker(policy, 1), []
    batch = EventBatch(np.array([0]), np.array([ACTION], np.int8), np.array([np.nan]))
    for goal, confidence in predictions:
        tracker.update_intents(batch, np.array([goal]), np.array([confidence]))
        supports.append(tracker.supports[0])
    return supports


def test_update_intents_commits_at_enter_and_releases_below_leave():
    predictions = [(A, 0.74), (A, 0.75), (A, 0.5), (A, 0.49), (A, 0.74)]
    assert apply_predictions(make_policy(), predictions) == {1: COMMIT_A, 3: RELEASE_A}


def test_update_intents_changes_intent_at_most_once_per_event():
    changes = apply_predictions(make_policy(), [(A, 1), (B, 1), (B, 1)])
    assert changes == {0: COMMIT_A, 1: RELEASE_A, 2: COMMIT_B}


def test_update_intents_never_commits_no_goal():
    assert apply_predictions(make_policy(enter=0, leave=0), [(NO_GOAL, 0)] * 2) == {}


def test_support_is_moving_average_that_starts_at_first_confidence():
    # 0.4, then 0.75 * 0.4 + 0.25 * 0.8, then 0.75 * 0.5 + 0.25 * 0.9
    supports = compute_supports(make_policy(smoothing=0.75), [(A, 0.4), (A, 0.8), (A, 0.9)])
    assert supports == pytest.approx([0.4, 0.5, 0.6])


@pytest.mark.parametrize(
    ("confidence", "expected"),
    [(0.9, (0.3 + 0.9) / 2), (0.2, (0.2 + 0.2) / 2)],
    ids=["bounded_by_remainder", "bounded_by_confidence"],
)
def test_support_of_new_leading_goal_starts_at_most_at_remaining_probability(confidence, expected):
    supports = compute_supports(make_policy(smoothing=0.5), [(A, 0.7), (B, confidence)])
    assert supports == pytest.approx([0.7, expected])


@pytest.mark.parametrize(("confidence", "expected"), [(0.8, (1 + 0.2) / 2), (0.3, (1 + 0.3) / 2)])
def test_support_of_outranked_committed_goal_uses_its_upper_bound(confidence, expected):
    supports = compute_supports(make_policy(smoothing=0.5), [(A, 1), (B, confidence)])
    assert supports == pytest.approx([1, expected])


@pytest.mark.parametrize(("hold_actions", "release_row"), [(0, 1), (1, 1), (2, 2), (4, 4)])
def test_hold_actions_delays_release(hold_actions, release_row):
    predictions = [(A, 1)] + [(A, 0.1)] * 5
    changes = apply_predictions(make_policy(hold_actions=hold_actions), predictions)
    assert changes == {0: COMMIT_A, release_row: RELEASE_A}


@pytest.mark.parametrize(
    ("times", "release_row"),
    [
        pytest.param([100, 101, 109.5, 110], 3, id="exactly_hold_s_after_commit"),
        pytest.param([100, 100, 111, 112], 2, id="after_hold_s"),
        pytest.param([0, 1, 9.5, 10], 3, id="commit_at_time_zero"),
        pytest.param([100, 101, 99, 102], 2, id="time_before_commit"),
        pytest.param([100, 101, None, 102], 2, id="action_without_time"),
        pytest.param([100, 101, math.nan, 102], 2, id="action_with_nan_time"),
        pytest.param([None, 1, 2, 3], 1, id="commit_without_time"),
        pytest.param([math.nan, 1, 2, 3], 1, id="commit_with_nan_time"),
    ],
)
def test_hold_s_delays_release_only_between_timed_events(times, release_row):
    predictions = [(A, 1)] + [(A, 0.1)] * 3
    changes = apply_predictions(make_policy(hold_s=10), predictions, times=times)
    assert changes == {0: COMMIT_A, release_row: RELEASE_A}


def test_hold_s_does_not_release_goal_whose_support_recovered():
    predictions = [(A, 1), (A, 0.1), (A, 0.6)]
    assert apply_predictions(make_policy(hold_s=10), predictions, times=[0, 5, 20]) == {0: COMMIT_A}


@pytest.mark.parametrize(
    ("times", "release_row"), [([0, 50, 60, 70], 2), ([0, 1, 2, 10], 3)], ids=["actions", "seconds"]
)
def test_release_waits_for_both_hold_limits(times, release_row):
    policy, predictions = make_policy(hold_actions=2, hold_s=10), [(A, 1)] + [(A, 0.1)] * 3
    changes = apply_predictions(policy, predictions, times=times)
    assert changes == {0: COMMIT_A, release_row: RELEASE_A}


@pytest.mark.parametrize("hold", [{"hold_actions": 2}, {"hold_s": 2}])
def test_hold_limits_restart_at_each_commit(hold):
    predictions = [(A, 1), (A, 0.1), (A, 0.1)] * 2
    changes = apply_predictions(make_policy(**hold), predictions, times=range(6))
    assert changes == {0: COMMIT_A, 2: RELEASE_A, 3: COMMIT_A, 5: RELEASE_A}


def test_candidates_without_committed_goal_release_it_despite_hold_limits():
    policy, predictions = make_policy(hold_actions=9, hold_s=9), [(A, 1)] * 3
    changes = apply_predictions(policy, predictions, times=[0] * 3, candidates={1: {A}, 2: {B}})
    assert changes == {0: COMMIT_A, 2: RELEASE_A}


def test_row_without_prediction_does_not_count_towards_hold_actions():
    predictions = [(A, 1)] + [(A, 0.1)] * 3
    changes = apply_predictions(make_policy(hold_actions=2), predictions, kinds={1: IGNORED})
    assert changes == {0: COMMIT_A, 3: RELEASE_A}


@pytest.mark.parametrize(
    ("kind", "expected"), [(IGNORED, {}), (ACHIEVED, {2: COMMIT_A}), (END, {2: COMMIT_A})]
)
def test_achieved_goal_or_end_resets_support(kind, expected):
    # The last support is (0.4 + 0.8) / 2 if it is retained, and 0.8 after a reset.
    predictions = [(A, 0.4), (NO_GOAL, 0), (A, 0.8)]
    policy = make_policy(smoothing=0.5)
    assert apply_predictions(policy, predictions, kinds={1: kind}) == expected


def track_one_session(policy, rows):
    """The oracle: yield the intent after each (kind, t, goal, confidence, candidate mask)."""
    intent = leader = NO_GOAL
    support, held_times = 0, []
    for kind, t, goal, confidence, mask in rows:
        is_excluded = kind == CANDIDATES and intent != NO_GOAL and not mask[intent]
        if kind in (ACHIEVED, END) or is_excluded:
            intent = leader = NO_GOAL
        elif kind == ACTION and intent == NO_GOAL:
            if goal != leader:
                support = confidence if leader == NO_GOAL else min(confidence, 1 - support)
            leader, support = goal, confidence + policy.smoothing * (support - confidence)
            intent, held_times = (goal if support >= policy.enter else NO_GOAL), [t]
        elif kind == ACTION:
            probability = confidence if goal == intent else min(confidence, 1 - confidence)
            support = probability + policy.smoothing * (support - probability)
            is_held = (
                len(held_times) < policy.hold_actions or 0 <= t - held_times[0] < policy.hold_s
            )
            intent = intent if is_held or support >= policy.leave else NO_GOAL
            held_times.append(t)
        yield intent


@pytest.mark.parametrize("batch_size", [1, 7, 2000])
@pytest.mark.parametrize("policy", [Policy(0.6, 0.45), Policy(0.7, 0.5, 0.3, 1, hold_s=0.4)])
def test_update_intents_of_interleaved_sessions_matches_oracle(policy, batch_size):
    rng, row_count, session_count = np.random.default_rng(0), 2000, 6
    slots = rng.integers(session_count, size=row_count)
    kinds = rng.choice([ACTION] * 20 + [ACHIEVED, IGNORED, CANDIDATES, END], row_count)
    times = np.where(rng.random(row_count) < 0.2, np.nan, rng.random(row_count))
    goals, confidences = rng.choice([A, A, A, B], row_count), rng.random(row_count) ** 0.5
    masks = rng.random((row_count, 2)) < 0.5

    tracker, actual = IntentTracker(policy, session_count), np.empty(row_count, int)
    for rows in np.array_split(np.arange(row_count), row_count // batch_size):
        batch_masks = {
            i: CandidateMask(masks[row]) for i, row in enumerate(rows) if kinds[row] == CANDIDATES
        }
        batch = EventBatch(slots[rows], kinds[rows], times[rows], candidate_masks=batch_masks)
        actual[rows] = tracker.update_intents(batch, goals[rows], confidences[rows])
    assert set(actual) == {NO_GOAL, A, B}
    for slot in range(session_count):
        columns = [column[slots == slot] for column in (kinds, times, goals, confidences, masks)]
        expected = track_one_session(policy, zip(*columns, strict=True))
        assert actual[slots == slot].tolist() == list(expected)
