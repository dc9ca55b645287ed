import numpy as np
import polars as pl

from goalie_sdk.evaluation import score
from goalie_sdk.events import Action
from goalie_sdk.intents import Policy
from tests.support.recognizers import FakeRecognizer
from tests.support.risk_recognizer import RiskRecognizer


class EagerRecognizer(FakeRecognizer):
    policy = Policy(enter=0.7, leave=0.4, smoothing=0, hold_actions=0)
    row_count = 0

    def step(self, events, state):
        self.row_count += len(events)
        return super().step(events, state)


def build_lab_log(sequence_count, actions=("walk", "go_lab"), **props):
    rows = [*({"action": action, **props} for action in actions), {"goal": "lab"}] * sequence_count
    return pl.DataFrame(rows).with_columns(session=pl.lit("s"))


def get_commitments(log, recognizer, **options):
    return score(log, recognizer, **options).detail.timelines[0].commitments


def test_each_commitment_to_same_goal_has_its_own_cause():
    commitments = get_commitments(build_lab_log(3, ["go_lab"]), EagerRecognizer())
    causes = [(item.index, item.causes[0].name, item.causes[0].index) for item in commitments]
    assert causes == [(0, "go_lab", 0), (1, "go_lab", 1), (2, "go_lab", 2)]


def test_prop_that_settles_goal_is_strongest_cause():
    (commitment,) = get_commitments(
        build_lab_log(1, ["walk"], near="lab", risk=0.1), RiskRecognizer()
    )
    assert ("near", None) in [(cause.name, cause.index) for cause in commitment.causes]
    assert "risk" not in [cause.name for cause in commitment.causes]


def test_base_rate_of_goal_is_not_attributed_to_first_action():
    class BiasedRecognizer(EagerRecognizer):
        def start(self, context):
            return [np.array([0, 8, 0], np.float32)]

    (commitment,) = get_commitments(build_lab_log(1, ["walk"]), BiasedRecognizer())
    assert (commitment.goal, commitment.causes) == ("lab", [])


def test_slow_recognizer_steps_few_additional_events():
    recognizer = EagerRecognizer()
    recognizer.slow = True
    commitments = get_commitments(build_lab_log(100), recognizer)
    assert [item.causes is not None for item in commitments] == [True] * 2 + [False] * 98
    assert recognizer.row_count < 300 + 40


def test_recognizer_that_requires_prop_is_explained_by_actions():
    class StrictRecognizer(EagerRecognizer):
        props = ("location",)

        def step(self, events, state):
            assert all(event.props["location"] for event in events if isinstance(event, Action))
            return super().step(events, state)

    (commitment,) = get_commitments(build_lab_log(1, location="beach"), StrictRecognizer())
    assert [cause.name for cause in commitment.causes] == ["go_lab"]


def test_recognizer_that_rejects_variant_is_still_scored(caplog):
    class OrderedRecognizer(EagerRecognizer):
        def step(self, events, state):
            for event, evidence in zip(events, state[0], strict=True):
                if getattr(event, "action", None) == "go_lab" and not evidence.any():
                    raise ValueError("go_lab needs an earlier action")
            return super().step(events, state)

    log = build_lab_log(1, ["go_tower", "go_lab", "go_lab", "go_lab"])
    assert get_commitments(log, OrderedRecognizer())[-1].causes is None
    assert "go_lab needs an earlier action" in caplog.text
