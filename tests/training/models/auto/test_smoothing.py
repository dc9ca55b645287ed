import numpy as np
import torch

from goalie_sdk.training.models.auto.smoothing import select_decay, smooth_logits
from tests.support.training_logs import encode_log, generate_log


def test_smooth_logits_is_a_moving_average_that_restarts_at_each_goal():
    _, dataset = encode_log(generate_log(players=2, actions=40))
    rows, logits = dataset.scored_rows, torch.randn(len(dataset), 4, generator=torch.Generator())
    expected = logits.clone()
    for row in np.flatnonzero(~dataset.is_achieved[:-1]) + 1:
        expected[row] = 0.6 * expected[row - 1] + 0.4 * logits[row]
    actual = smooth_logits(logits[rows], dataset, rows, 0.6)
    np.testing.assert_allclose(actual, expected[rows], atol=1e-5)


def test_select_decay_smooths_noise_but_does_not_delay_evidence():
    _, dataset = encode_log(generate_log())
    rows = dataset.scored_rows
    targets = dataset.targets[rows]
    exact_logits = torch.eye(4)[targets]
    noise = torch.randn(exact_logits.shape, generator=torch.Generator())
    assert select_decay(exact_logits + noise, dataset, rows, targets) == 0.6
    is_first_action = (dataset.is_session_start | np.roll(dataset.is_achieved, 1))[rows]
    exact_logits[is_first_action] *= -20
    assert select_decay(exact_logits, dataset, rows, targets) == 0
