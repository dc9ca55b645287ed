"""Masking and selection on whole batches, against an oracle that handles one row at a time."""

import hashlib
import math

import numpy as np
import pytest

from goalie_sdk.events import Start
from goalie_sdk.pipeline.batch import ACTION, CANDIDATES, NO_GOAL, CandidateMask, EventBatch
from goalie_sdk.pipeline.pipeline_session import GoalTable, PipelineSession
from goalie_sdk.pipeline.selection import CandidateMasks, select_top_goals

SESSION_COUNT = 5
ROW_COUNTS = (0, 1, 1, 2, 7, 300, 1)


def build_batch(slots, masks=None):
    masks = masks or {}
    kinds = np.array([CANDIDATES if row in masks else ACTION for row in range(len(slots))], np.int8)
    return EventBatch(slots, kinds, np.zeros(len(slots)), candidate_masks=masks)


def select_one_goal(session, scores):
    if any(map(math.isnan, scores)) or max(scores) <= 0:
        return NO_GOAL, 0
    keys = (f"{session.session_id}\0{goal}".encode() for goal in session.goals)
    digests = [hashlib.blake2b(key, digest_size=8).digest() for key in keys]
    goal = min(range(len(scores)), key=lambda goal: (-scores[goal], digests[goal]))
    return goal, scores[goal]


@pytest.mark.parametrize("goal_count", [1, 2, 5, 40])
def test_select_top_goals_matches_oracle(goal_count):
    rng, table = np.random.default_rng(0), GoalTable([f"g{i}" for i in range(goal_count)])
    sessions = {i: PipelineSession(Start(f"s{i}"), i, table) for i in range(SESSION_COUNT)}
    values, weights = [np.nan, -1, 0, 0.25, 0.5, 1], [0.02, 0.28, 0.3, 0.2, 0.15, 0.05]
    for row_count in ROW_COUNTS * 5:
        slots = rng.integers(SESSION_COUNT, size=row_count)
        scores = rng.choice(values, (row_count, goal_count), p=weights).astype(np.float32)
        rows = zip(slots.tolist(), scores.tolist(), strict=True)
        expected = [select_one_goal(sessions[slot], row_scores) for slot, row_scores in rows]
        goals, confidences = select_top_goals(build_batch(slots), scores, sessions)
        assert list(zip(goals.tolist(), confidences.tolist(), strict=True)) == expected


@pytest.mark.parametrize("zero_means_impossible", [False, True])
def test_restrict_scores_matches_oracle(zero_means_impossible):
    rng, goal_count, current_masks = np.random.default_rng(0), 3, {}
    candidates = CandidateMasks(zero_means_impossible=zero_means_impossible)
    candidates.grow_to(SESSION_COUNT, goal_count)
    for row_count in ROW_COUNTS * 5:
        slots = rng.integers(SESSION_COUNT, size=row_count)
        scores = rng.choice([0, 0.125, 0.5], (row_count, goal_count)).astype(np.float32)
        masks = {
            row: CandidateMask(rng.random(goal_count) < 0.5, rng.choice([0, 0, 0.25]))
            if rng.random() < 0.7
            else None
            for row in range(row_count)
            if rng.random() < 0.2
        }
        actual = candidates.restrict_scores(build_batch(slots, masks), scores)
        for row, (slot, expected) in enumerate(zip(slots, scores, strict=True)):
            if row in masks:
                current_masks[slot] = masks[row]
            elif (mask := current_masks.get(slot)) is not None:
                weights = expected * mask.is_candidate
                if mask.unknown_prior:
                    expected = weights * (1 - mask.unknown_prior)
                elif weights.any() or zero_means_impossible:
                    expected = weights / (weights.sum() or 1)
                else:
                    expected = mask.is_candidate / (mask.is_candidate.sum() or 1)
            assert actual[row] == pytest.approx(expected, abs=1e-6)
