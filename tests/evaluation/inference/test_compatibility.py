import pytest
from msgspec.structs import replace

from goalie_sdk import replay, score
from goalie_sdk.corpus.problems import build_corpus
from goalie_sdk.errors import DataError
from tests.support.planning_domains import PROBLEMS, RULES, TOWNS

INCOMPATIBLE = [
    replace(PROBLEMS[0], episode=replace(PROBLEMS[0].episode, name=f"other {index}", world=TOWNS))
    for index in range(20)
]


def test_score_with_incompatible_session_counts_it_and_scores_the_others():
    card = score(build_corpus([*PROBLEMS, INCOMPATIBLE[0]]), RULES)
    expected = score(build_corpus(PROBLEMS), RULES)
    assert (card.sequences, card.ranked_first) == (2, expected.ranked_first)
    assert card.left_out.incompatible == 1
    assert any("replay a session" in text and "'town'" in text for text in card.warnings)


def test_replay_with_incompatible_session_writes_the_others(tmp_path):
    summary = replay(build_corpus([*PROBLEMS, INCOMPATIBLE[0]]), RULES, tmp_path / "out.jsonl")
    assert (summary.sessions, summary.predictions) == (2, 16)
    assert summary.warnings[0].startswith("Left out 1 session(s)")
    assert score(tmp_path / "out.jsonl").sequences == 2


def test_score_and_replay_with_only_incompatible_sessions_raise_with_a_few_reasons(tmp_path):
    corpus = build_corpus(INCOMPATIBLE)
    with pytest.raises(DataError, match="has the type 'town'") as score_error:
        score(corpus, RULES)
    with pytest.raises(DataError, match="has the type 'town'") as replay_error:
        replay(corpus, RULES, tmp_path / "out.jsonl")
    assert "'other 9'" not in f"{score_error.value} {replay_error.value}"
