from itertools import batched
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from goalie_sdk.encoding import Rules
from goalie_sdk.events import Abandoned, Achieved, Ack, Action, Candidates, Message, Start
from goalie_sdk.intents import Policy
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.recognizers.onnx_model import Model
from tests.support.recognizers import ACTIONS, GOALS, FakeRecognizer, write_fake_model
from tests.support.risk_recognizer import RiskRecognizer

UNSMOOTHED_POLICY = Policy(enter=0.7, leave=0.4, smoothing=0, hold_actions=0)


def make_event(session_id, seq, spec):
    """A tuple or None makes `Candidates`, a goal name `Achieved`, and another name an `Action`."""
    if isinstance(spec, Message):
        return replace(spec, session=session_id, seq=seq)
    if isinstance(spec, tuple) or spec is None:
        return Candidates(session_id, seq, spec)
    return (Achieved if spec in GOALS else Action)(session_id, seq, spec)


def step_session(pipeline, session, *specs):
    events = [make_event(session.session_id, seq, spec) for seq, spec in enumerate(specs)]
    return pipeline.step([session] * len(events), events)


def run_session(*specs, recognizer=None, session_id="s", **start_fields):
    pipeline = Pipeline(recognizer or FakeRecognizer(), UNSMOOTHED_POLICY)
    return step_session(pipeline, pipeline.open_session(Start(session_id, **start_fields)), *specs)


EVENT_SPECS = st.sampled_from([*ACTIONS, *GOALS, ("lab",), None, "x"])


@given(st.lists(st.tuples(st.sampled_from("abcd"), EVENT_SPECS), max_size=40), st.integers(1, 40))
def test_step_batching_does_not_change_replies(script, batch_size):
    events = [make_event(session_id, seq, spec) for seq, (session_id, spec) in enumerate(script)]

    def collect_replies(batches):
        pipeline, replies = Pipeline(FakeRecognizer(), UNSMOOTHED_POLICY), set()
        sessions = {session_id: pipeline.open_session(Start(session_id)) for session_id in "abcd"}
        for batch in batches:
            result = pipeline.step([sessions[event.session] for event in batch], batch)
            replies.update(zip(result.replies, result.intents, strict=True))
        return replies

    expected = collect_replies([event] for event in sorted(events, key=attrgetter("session")))
    assert collect_replies(batched(events, batch_size, strict=False)) == expected


def test_step_restricts_predictions_to_current_candidates():
    result = run_session("go_cave", ("lab",), "go_cave", None, "go_cave", candidates=("tower",))
    actual = [(reply.goal, round(reply.confidence, 2)) for reply in result.replies[::2]]
    assert actual == [("tower", 1), ("lab", 1), ("cave", 0.94)]


def test_step_applies_goal_renames_to_candidates_and_replies_with_offered_name():
    recognizer = FakeRecognizer()
    recognizer.rules = Rules({"goal": {"laboratory": "lab"}})
    result = run_session("go_cave", recognizer=recognizer, candidates=("laboratory",))
    assert (result.replies[0].goal, result.offered_intents) == ("laboratory", ["laboratory"])
    assert (result.goals, result.intents) == (["lab"], ["lab"])


@pytest.mark.parametrize("candidates", [(), ("moon",)])
def test_step_without_known_candidate_predicts_no_goal(candidates):
    result = run_session("go_cave", candidates=candidates)
    assert (result.replies[0].goal, result.replies[0].confidence) == (None, 0)
    assert result.intents == [None]


def test_step_without_goal_commits_nothing_even_with_zero_threshold():
    pipeline = Pipeline(FakeRecognizer(), Policy(enter=0, leave=0))
    session = pipeline.open_session(Start("s", candidates=()))
    assert step_session(pipeline, session, "go_cave").intents == [None]


def test_step_breaks_ties_by_session_id_not_goal_order():
    def predict_tied_goals(goals):
        recognizer = FakeRecognizer()
        recognizer.goals = goals
        results = (run_session("x", session_id=f"s{i}", recognizer=recognizer) for i in range(30))
        return [result.replies[0].goal for result in results]

    assert predict_tied_goals(GOALS) == predict_tied_goals(GOALS[::-1])
    assert set(predict_tied_goals(GOALS)) == set(GOALS)


def test_step_large_batch_selects_same_goals_as_single_events():
    pipeline, actions = Pipeline(FakeRecognizer()), ["x", "go_cave", "x", "go_lab"] * 50
    starts = [Start(f"s{i}", candidates=None if i % 5 else ()) for i in range(200)]
    events = [Action(f"s{i}", 0, action) for i, action in enumerate(actions)]
    expected = [
        pipeline.step([pipeline.open_session(start)], [event]).replies[0]
        for start, event in zip(starts, events, strict=True)
    ]
    assert pipeline.step(list(map(pipeline.open_session, starts)), events).replies == expected
    assert {reply.goal for reply in expected[::2]} == {*GOALS, None}


@pytest.mark.parametrize("session_count", [1, 50])
def test_step_nan_score_predicts_no_goal(session_count):
    class NanRecognizer(FakeRecognizer):
        def step(self, events, state):
            return np.tile([0.2, np.nan, 0.5], (len(events), 1)), state

    pipeline = Pipeline(NanRecognizer())
    sessions = [pipeline.open_session(Start(f"s{i}")) for i in range(session_count)]
    result = pipeline.step(sessions, [Action(session.session_id, 0, "x") for session in sessions])
    assert {(reply.goal, reply.confidence) for reply in result.replies} == {(None, 0)}


def test_step_includes_distribution_only_on_request():
    assert run_session("go_lab").replies[0].distribution is None
    (reply,) = run_session("go_lab", distribution=True, candidates=("lab", "cave")).replies
    assert reply.distribution == pytest.approx({"cave": 0.119, "lab": 0.881, "tower": 0}, abs=1e-3)


@pytest.mark.parametrize("last_event", ["cave", ("cave",)], ids=["achieved", "candidates"])
def test_step_releases_intent_on_achieved_goal_or_excluding_candidates(last_event):
    result = run_session("go_lab", ("lab", "cave"), None, last_event)
    assert result.intents == ["lab", "lab", "lab", None]


def test_step_ignored_action_is_acknowledged_and_changes_no_state():
    recognizer = FakeRecognizer()
    recognizer.rules = Rules(ignore=("go_cave",))
    replies = run_session("go_lab", "go_cave", "go_lab", recognizer=recognizer).replies
    assert replies[1] == Ack("s", 1)
    assert replies[2].confidence == run_session("go_lab", "go_lab").replies[1].confidence


def test_step_failure_changes_no_state():
    pipeline = Pipeline(FakeRecognizer())
    session = pipeline.open_session(Start("s"))
    with pytest.raises(RuntimeError):
        step_session(pipeline, session, "go_cave", "crash")
    assert step_session(pipeline, session, "go_lab").replies == run_session("go_lab").replies


def test_step_reports_only_its_own_unseen_names(tmp_path):
    model = Model(write_fake_model(tmp_path / "fake.onnx", ignore=("idle",)), device="cpu")
    for _ in range(2):
        result = run_session("idle", ("lab",), "fly", "go_lab", "fly", recognizer=model)
        assert result.unseen_names == [("action", "fly")] * 2
    assert run_session("go_lab", recognizer=model).unseen_names == []


def test_step_passes_each_events_session_state_to_find_unseen_names():
    class SessionVocabularyRecognizer(FakeRecognizer):
        """Knows only the action that equals the session id."""

        def start(self, context):
            return [*super().start(context), np.array([context.session], object)]

        def step(self, events, state):
            scores, (evidence,) = super().step(events, state)
            return scores, [evidence, state[1]]

        def find_unseen_names(self, events, state):
            for event, (known_action,) in zip(events, state[1], strict=True):
                if event.action != known_action:
                    yield "action", event.action

    pipeline = Pipeline(SessionVocabularyRecognizer())
    a, b = pipeline.open_session(Start("a")), pipeline.open_session(Start("b"))
    events = [Candidates("a", 0, None), Action("b", 0, "b"), Action("a", 1, "b")]
    assert pipeline.step([a, b, a], events).unseen_names == [("action", "b")]


def test_open_session_resets_reused_slot():
    pipeline = Pipeline(FakeRecognizer(), UNSMOOTHED_POLICY)
    old_session = pipeline.open_session(Start("old", candidates=("cave",)))
    step_session(pipeline, old_session, "go_cave")
    pipeline.close_session(old_session)
    new_session = pipeline.open_session(Start("s"))
    assert new_session.slot == old_session.slot
    assert pipeline.get_intent(new_session) is None
    assert step_session(pipeline, new_session, "go_lab").replies == run_session("go_lab").replies


def test_step_supports_different_goals_per_session():
    class LastGoalRecognizer(FakeRecognizer):
        def get_session_goals(self, context):
            return [f"{context.session}{i}" for i in range(len(context.session))]

        def step(self, events, state):
            goal_counts = [len(event.session) for event in events]
            return np.eye(max(goal_counts))[np.array(goal_counts) - 1], state

    pipeline = Pipeline(LastGoalRecognizer())
    sessions = list(map(pipeline.open_session, [Start("ab", candidates=("ab0",)), Start("xyz")]))
    result = pipeline.step(sessions, [Action("ab", 0, "x"), Action("xyz", 0, "x")])
    assert [reply.goal for reply in result.replies] == ["ab0", "xyz2"]


with_both_recognizer_types = pytest.mark.parametrize("recognizer", [FakeRecognizer, RiskRecognizer])


@pytest.mark.parametrize(
    ("candidates", "known_share"),
    [(("lab", "new"), 3 / 4), (("lab", "new", "new", "newer"), 3 / 5), ((*GOALS, "new"), 3 / 4)],
)
@pytest.mark.parametrize("action", ["go_lab", "go_cave", "x"])
def test_step_unknown_candidates_keep_a_share(action, candidates, known_share):
    unrestricted = run_session(action, distribution=True).replies[0].distribution
    at_start = run_session(action, candidates=candidates, distribution=True)
    for result in (at_start, run_session(candidates, action, distribution=True)):
        expected = known_share * unrestricted["lab"]
        assert result.replies[-1].distribution["lab"] == pytest.approx(expected)
        assert result.intents[-1] is None


def test_step_uses_offered_names_from_their_candidates_event_on():
    recognizer = FakeRecognizer()
    recognizer.rules = Rules({"goal": {"old": "lab"}})
    specs = "go_lab", ("old", "cave"), "go_lab", None, "go_lab", ("old", "lab"), "go_lab"
    result = run_session(*specs, recognizer=recognizer)
    assert [reply.goal for reply in result.replies[::2]] == ["lab", "old", "old", "lab"]
    options = {"candidates": ("old",), "distribution": True, "details": True}
    result = run_session("go_lab", recognizer=recognizer, **options)
    assert (result.replies[0].likely_goals, result.likely_goals) == (["old"], [["lab"]])
    assert result.replies[0].distribution == {"cave": 0, "old": 1, "tower": 0}


@pytest.mark.parametrize(
    ("props", "expected"),
    [
        (None, ("lab", 0.5)),
        ({"near": "cave"}, ("cave", 0.5)),
        ({"near": "", "risk": 0}, ("lab", 0)),
        ({"near": None, "risk": "0.25"}, ("lab", 0.25)),
    ],
)
def test_step_fills_absent_props_from_context(props, expected):
    options = {"context": {"near": "lab", "risk": 0.5}, "details": True}
    result = run_session(Action("s", 0, "x", props), recognizer=RiskRecognizer(), **options)
    assert (result.replies[0].goal, result.replies[0].quit_risk) == expected


def test_open_session_steps_earlier_goals_in_order():
    options = {"recognizer": RiskRecognizer(), "distribution": True}
    actual = run_session("x", achieved=("lab", "cave"), **options).replies[0].distribution
    assert actual == run_session("lab", "cave", "x", **options).replies[-1].distribution
    assert actual["cave"] < actual["lab"] == actual["tower"]


@with_both_recognizer_types
@pytest.mark.parametrize(("goal", "expected"), [("lab", None), ("cave", "lab"), ("moon", "lab")])
def test_step_abandoned_goal_releases_only_its_own_intent(recognizer, goal, expected):
    result = run_session("go_lab", Abandoned("s", 0, goal), "x", recognizer=recognizer())
    assert result.intents[:2] == ["lab", expected]
    assert (result.replies[1], result.unseen_names.count(("goal", goal))) == (Ack("s", 1), 0)
    is_evidence_reset = result.replies[2].confidence == pytest.approx(1 / 3)
    assert is_evidence_reset == (recognizer is RiskRecognizer)


def test_step_reports_struggle_with_hysteresis_until_goal_is_achieved():
    high, low = Action("s", 0, "x", {"risk": 1}), Action("s", 0, "x", {"risk": 0.25})
    # The supports are 0.5, 0.75, 0.5, 0.375, 0.6875, 0.84375, the same, 0 and 0.5.
    specs = high, high, low, low, high, high, Abandoned("s", 0, "lab"), "lab", high
    result = run_session(*specs, recognizer=RiskRecognizer())
    assert [row for row, state in enumerate(result.struggles) if state] == [1, 2, 5, 6]


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [(None, ["lab", "cave"]), (0.01, ["lab", "cave", "tower"]), (0.99, ["lab"])],
)
def test_step_includes_likely_goals_only_on_request(threshold, expected):
    recognizer = FakeRecognizer()
    recognizer.likely_goals_threshold = threshold
    # The probabilities are 0.245, 0.665 and 0.090.
    reply = run_session("go_cave", "go_lab", recognizer=recognizer, details=True).replies[1]
    assert (reply.likely_goals, reply.quit_risk) == (expected, None)
    assert run_session("go_lab", recognizer=recognizer).replies[0].likely_goals is None


def test_step_commits_at_each_goals_own_threshold():
    policy = replace(UNSMOOTHED_POLICY, enter=0.8, enter_by_goal={"lab": 0.7, "cave": 0.9})
    pipeline = Pipeline(FakeRecognizer(), policy)
    session = pipeline.open_session(Start("s"))
    # The first action on a goal gives it 0.787, and the second 0.909.
    specs = "go_lab", "lab", "go_tower", "go_tower", "lab", "go_cave", "go_cave"
    expected = ["lab", None, None, "tower", None, None, "cave"]
    assert step_session(pipeline, session, *specs).intents == expected


def test_fork_session_copies_state_and_candidates():
    pipeline = Pipeline(FakeRecognizer())
    session = pipeline.open_session(Start("s"))
    step_session(pipeline, session, "go_lab", ("lab", "cave", "new"))
    forks = [pipeline.fork_session(session) for _ in range(3)]
    expected = run_session("go_lab", ("lab", "cave", "new"), "go_cave").replies[-1].confidence
    for each_session in (*forks, session):
        assert step_session(pipeline, each_session, "go_cave").confidences == [expected]
