from collections import Counter
from dataclasses import replace

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from goalie_sdk.corpus import SCHEMA, Corpus, ExclusionCounts
from goalie_sdk.encoding import Rules


def parse_token(token):
    """Parse `a:x` (a labelled action), `!x@1` (achieved at time 1), `~x` (abandoned), `=xy` and
    `=*` (candidates), `?` (a gap), `.` (an end) or `$` (a finished end)."""
    name, _, time = token[1:].partition("@")
    return {
        "a": {"kind": "action", "action": "a", "label": name[1:] or None},
        "!": {"kind": "achieved", "goal": name, "time": float(time) if time else None},
        "~": {"kind": "abandoned", "goal": name},
        "=": {"kind": "candidates", "candidates": None if name == "*" else list(name)},
        "?": {"kind": "gap"},
        ".": {"kind": "end"},
        "$": {"kind": "end", "finished": True},
    }[token[0]]


def build_corpus(*sessions, **fields):
    rows = [
        {"session": f"s{index}", "player": f"p{index}", **parse_token(token)}
        for index, session in enumerate(sessions)
        for token in session.split()
    ]
    return Corpus(pl.DataFrame(rows, {**SCHEMA, "finished": pl.Boolean}), **fields)


def list_truths(corpus):
    """Return the goals of each action as a string, or None if it is not scored."""
    actions = corpus.labelled.filter(kind="action")
    truths = actions["truths"].list.join("") if "truths" in actions else actions["truth"]
    assert truths.str.head(1).to_list() == actions["truth"].to_list()
    return truths.to_list()


def list_quits(corpus):
    is_action = corpus.events["kind"] == "action"
    assert corpus.quit_labels.filter(~is_action).count() == 0
    return corpus.quit_labels.filter(is_action).to_list()


def test_goals_achieved_together_are_all_true():
    corpus = build_corpus("a !x !y a !z", "a !x@1 =* !y@1 !z@2", "a !x", "!y")
    assert list_truths(corpus) == ["xy", "z", "xy", "x"]
    assert "truths" not in build_corpus("a !x@1 !y@2 a !z !z").labelled


def test_action_is_excluded_while_its_goal_is_not_a_candidate():
    corpus = build_corpus("=f a a a =m a !m", "a !x")
    assert list_truths(corpus) == [None, None, None, "m", "x"]
    assert corpus.left_out == ExclusionCounts(not_candidate=3)


def test_candidates_are_compared_after_renames():
    corpus = build_corpus("=x a !y", "=y a !x", rules=Rules({"goal": {"x": "y"}}))
    assert list_truths(corpus) == ["y", "y"]


def test_abandoned_goal_excludes_its_actions_but_not_those_of_another_label():
    corpus = build_corpus("a a ~x a !y", "a:y a:x ~x")
    assert list_truths(corpus) == [None, None, "y", "y", None]
    assert corpus.left_out == ExclusionCounts(abandoned=3)


def test_quit_labels_are_true_only_after_the_last_goal_of_an_unfinished_session():
    corpus = build_corpus("a !x a .", "a $", "a !x a", "a ? a", running_sessions=frozenset({"s2"}))
    assert list_quits(corpus) == [False, True, False, False, None, None, True]


def test_quit_labels_are_unknown_in_a_log_with_only_labels():
    assert list_quits(build_corpus("a:x a:x", "a:y")) == [None] * 3


def find_reference_truths(rows, index):
    """Return the goals of the action at `index`, or the reason for excluding it."""
    label = rows[index]["label"]
    end = next((i for i in range(index, len(rows)) if "goal" in rows[i]), None)
    goals = [] if end is None else [rows[end]["goal"]]
    if goals and rows[end]["kind"] == "abandoned" and label in (None, goals[0]):
        return "abandoned"
    times = []
    for row in rows[end:] if goals else ():
        if row["kind"] == "action":
            break
        if row["kind"] == "achieved":
            times += [] if row["time"] is None else [row["time"]]
            if (row["time"] is None or row["time"] == times[0]) and row["goal"] not in goals:
                goals.append(row["goal"])
    if not (goals := [label] if label else goals):
        return "unlabelled"
    lists = [row["candidates"] for row in rows[:index] if row["kind"] == "candidates"]
    if lists and lists[-1] is not None and not set(goals) & set(lists[-1]):
        return "not_candidate"
    return "".join(goals)


_TOKENS = [
    "a",
    "a",
    "a",
    "a",
    "a:x",
    "!x",
    "!y",
    "!z",
    "!x@1",
    "!y@1",
    "!z@2",
    "~x",
    "~y",
    "=x",
    "=yz",
    "=",
    "=*",
]
_SESSIONS = st.tuples(
    st.lists(st.sampled_from(_TOKENS), min_size=1, max_size=15), st.sampled_from(["", ".", "$"])
).map(lambda parts: " ".join([*parts[0], parts[1]]))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(_SESSIONS, max_size=4), st.frozensets(st.sampled_from(["s1", "s2"])))
def test_labels_match_a_naive_oracle(sessions, running_sessions):
    sessions = ["a !x", *sessions]
    corpus = replace(build_corpus(*sessions), running_sessions=running_sessions)
    outcomes, quits = [], []
    for number, session in enumerate(sessions):
        rows = list(map(parse_token, session.split()))
        for index in (index for index, row in enumerate(rows) if row["kind"] == "action"):
            outcomes.append(find_reference_truths(rows, index))
            succeeds = any(row["kind"] == "achieved" or "finished" in row for row in rows[index:])
            quits.append(False if succeeds else None if f"s{number}" in running_sessions else True)
    reasons = {"abandoned", "unlabelled", "not_candidate"}
    assert list_truths(corpus) == [None if outcome in reasons else outcome for outcome in outcomes]
    assert corpus.left_out == ExclusionCounts(**Counter(filter(reasons.__contains__, outcomes)))
    assert list_quits(corpus) == quits
