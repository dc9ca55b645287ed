from random import Random

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from goalie_sdk import corpus
from goalie_sdk.encoding import Rules
from goalie_sdk.evaluation.inference.batches import BatchLimits
from goalie_sdk.evaluation.inference.prediction import replay_corpus
from goalie_sdk.events import Achieved
from goalie_sdk.intents import Policy
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.recognizers.onnx_model import Model
from tests.support.evaluation_logs import build_log
from tests.support.recognizers import ACTIONS, GOALS, FakeRecognizer, write_fake_model
from tests.support.risk_recognizer import RiskRecognizer
from tests.support.runtime_harness import (
    create_peer,
    make_abandoned,
    make_achieved,
    make_action,
    make_candidates,
    make_end,
    make_start,
)

POLICY = Policy(enter=0.6, hold_s=2)


class PerSessionGoalsRecognizer(FakeRecognizer):
    """Each session has one, two or three goals."""

    rules, policy = Rules(ignore=("idle",)), POLICY

    def get_session_goals(self, context):
        return GOALS[: 1 + int(context.session[1:]) % 3]

    def start(self, context):
        return [*super().start(context), np.array(len(self.get_session_goals(context)))]

    def step(self, events, state):
        (scores, next_state), goal_counts = super().step(events, state), state[1]
        width = goal_counts.max()
        scores = scores[:, :width] * (np.arange(width) < goal_counts[:, None])
        return scores / scores.sum(1, keepdims=True), [*next_state, goal_counts]


def generate_messages(session, length, rng):
    """Yield messages with gaps, candidates, ties, ignored actions, missing times and restarts."""
    goals, seq, t = [*GOALS, "moon"], 0, rng.choice([0, 1.7e9])

    def sample_candidates():
        return rng.choice([None, None, [], rng.sample(goals, 2)])

    context = rng.choice([None, {"near": rng.choice(GOALS), "risk": 0.9}])
    options = {"context": context, "achieved": rng.sample(goals, rng.randrange(3)), "details": True}
    yield make_start(session, candidates=sample_candidates(), **options)
    action = "wait"
    for _ in range(length):
        seq, t = seq + rng.choice([1] * 20 + [3]), t + rng.uniform(-0.3, 2)
        time, sample = rng.choice([t, t, None]), rng.random()
        if sample < 0.1:
            yield make_achieved(seq, rng.choice(goals), session) | {"t": time}
        elif sample < 0.15:
            yield make_candidates(seq, sample_candidates(), session)
        elif sample < 0.18:
            yield from (make_end(seq, session), make_start(session, details=True))
        elif sample < 0.22:
            yield make_abandoned(seq, rng.choice(goals), session) | {"t": time}
        else:
            action = rng.choice([*ACTIONS, "idle", "wait"]) if sample < 0.5 else action
            props = {"location": rng.choice([3.0, "x"]), "risk": rng.choice([None, "", 0.3, 1])}
            yield make_action(seq, action, session, t=time, props=props)


@pytest.fixture(params=["class", "file", "quit_risk"])
def recognizer(request, tmp_path):
    if request.param == "class":
        return PerSessionGoalsRecognizer()
    if request.param == "quit_risk":
        return RiskRecognizer()
    return Model(write_fake_model(tmp_path / "m", ignore=("idle",), policy=POLICY), device="cpu")


@pytest.mark.parametrize("limits", [BatchLimits(7, 20), BatchLimits()])
def test_replay_matches_server_recording(tmp_path, recognizer, limits):
    rng = Random(0)
    sessions = [list(generate_messages(f"s{length}", length, rng)) for length in range(40)]
    send_order = [messages for messages in sessions for _ in messages]
    rng.shuffle(send_order)
    peer = create_peer(tmp_path / "recording", lambda: recognizer)
    peer.send_messages(*(messages.pop(0) for messages in send_order))
    peer.engine.close()

    recording = corpus.load(tmp_path / "recording")
    actual = replay_corpus(recording, recognizer, limits=limits).corpus.events
    columns = ["session", "seq", "kind", "prediction", "confidence", "intent", "model"]
    columns += ["likely_goals", *["quit_risk", "struggle"] * recognizer.has_quit_risk]
    assert_frame_equal(actual[columns], recording.events[columns])
    assert {"ignored", "abandoned", "gap", "candidates", "end"} <= set(recording.events["kind"])
    assert recording.events["intent"].count() > 50


@pytest.mark.parametrize("limits", [BatchLimits(1, 1), BatchLimits(3, 7), BatchLimits(512, 9999)])
def test_replay_matches_stepping_each_session_alone(limits):
    source, expected = corpus.load(build_log(players=10)[:-1]), []
    for start, events in corpus.iter_sessions(source):
        pipeline = Pipeline(FakeRecognizer())
        session = pipeline.open_session(start)
        for event in events:
            (reply,) = pipeline.step([session], [event]).replies
            if isinstance(event, Achieved):
                expected.append((None,) * 4)
            else:
                intent = pipeline.get_intent(session)
                expected.append((reply.goal, reply.confidence, intent, FakeRecognizer.id))
    actual = replay_corpus(source, FakeRecognizer(), limits=limits).corpus.events
    assert actual["prediction", "confidence", "intent", "model"].rows() == expected
    assert actual["intent"].count() > 10


def test_replay_counts_unseen_names_that_custom_recognizer_reports():
    class ReportingRecognizer(FakeRecognizer):
        def find_unseen_names(self, events, state):
            return [("goal", event.goal) for event in events if isinstance(event, Achieved)]

    table = build_log()
    result = replay_corpus(corpus.load(table), ReportingRecognizer(), limits=BatchLimits(3, 7))
    assert result.unseen == {"goal": dict(table["goal"].drop_nulls().value_counts().rows())}
