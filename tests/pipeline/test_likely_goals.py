import numpy as np
import pytest

from goalie_sdk.pipeline.batch import NO_GOAL
from goalie_sdk.pipeline.likely_goals import select_likely_goals


def list_likely_goals(scores, top_goal, threshold):
    if top_goal == NO_GOAL:
        return []
    goals = [top_goal]
    for goal in sorted(range(len(scores)), key=lambda goal: -scores[goal]):
        total = sum(scores[listed_goal] for listed_goal in goals)
        is_likely = total < 0.9 if threshold is None else scores[goal] >= threshold
        if goal != top_goal and scores[goal] > 0 and is_likely:
            goals.append(goal)
    return goals


@pytest.mark.parametrize("threshold", [None, 0.0, 0.1, 0.25, 1.0])
@pytest.mark.parametrize(("row_count", "goal_count"), [(0, 3), (1, 3), (50, 1), (200, 6)])
def test_select_likely_goals_matches_oracle(threshold, row_count, goal_count):
    rng = np.random.default_rng(0)
    scores = rng.choice([0, 0, 0.05, 0.1, 0.25, 0.9, 0.95], (row_count, goal_count))
    scores = scores.astype(np.float32)
    top_goals = (scores + 0.01 * rng.random(scores.shape)).argmax(1)  # breaks ties at random
    top_goals[(scores.max(1) == 0) | (rng.random(row_count) < 0.1)] = NO_GOAL
    rows = zip(scores.tolist(), top_goals.tolist(), strict=True)
    expected = [list_likely_goals(*row, threshold) for row in rows]

    goals, counts = select_likely_goals(scores, top_goals, threshold)

    assert counts.tolist() == list(map(len, expected))
    assert goals.tolist() == [goal for row_goals in expected for goal in row_goals]
