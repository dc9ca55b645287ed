import polars as pl
import pytest

from goalie_sdk import corpus, export, inspect, score
from goalie_sdk.corpus import ExclusionCounts
from goalie_sdk.recording.privacy import compute_pseudonym
from goalie_sdk.recording.records import Record
from tests.support.corpus_samples import (
    achieved_record,
    action_record,
    gap_record,
    get_event_rows,
    get_load_error,
    write_file,
    write_recording,
)


def load_action_names(source, **options):
    return "".join(corpus.load(source, **options).events["action"])


@pytest.mark.parametrize(
    "text",
    [
        "session,seq,time,action\ns,30,1,c\ns,9,2,a\ns,10,3,b\n",
        "session,seq,time,action\ns,,2,c\ns,,1,b\ns,,1,a\n",
        "session,time,action\ns,1,a\ns,,b\ns,2,c\n",
        "session,action\nt,c\ns,a\ns,b\n",
        "session,seq,time,action\ns,2,1,b\ns,1,2,a\nt,,1,c\n",
    ],
)
def test_sort_uses_seq_then_time_then_row_order(tmp_path, text):
    assert load_action_names(write_file(tmp_path, text)) == "abc"


def test_sort_rejects_null_key_in_unsorted_session(tmp_path):
    path = write_file(tmp_path, "session,time,action\ns,1,a\ns,,b\ns,3,c\ns,2,d\ns,4,e\n")
    assert f"a row has no time: see {path}, row 3." in get_load_error(path)


def test_log_seq_is_renumbered_without_gaps_and_deduplicated(tmp_path):
    loaded = corpus.load(
        write_file(tmp_path, "session,seq,action,goal\ns,10,a,\ns,20,,x\ns,10,a,\n")
    )
    assert get_event_rows(loaded, "seq") == [("action", 0), ("achieved", 1)]
    assert loaded.left_out == ExclusionCounts(duplicates=1)


def test_conflicting_seq_names_both_files_unless_keep_apart(tmp_path):
    first = write_file(tmp_path, "session,seq,action\ns,0,a\n", "may/log.csv")
    second = write_file(tmp_path, "session,seq,action\nt,0,c\ns,0,b\n", "june/log.csv")
    assert f"{first}, row 2 and {second}, row 3. If the files reuse" in get_load_error(
        [first, second]
    )
    loaded = corpus.load(tmp_path, keep_apart=True)
    assert loaded.players == ["june/log.csv/s", "june/log.csv/t", "may/log.csv/s"]


def test_files_without_seq_may_repeat_or_continue_but_not_overlap(tmp_path):
    first = write_file(tmp_path, "session,time,action\ns,1,a\ns,2,b\ns,2,b\n", "1.csv")
    continuation = write_file(
        tmp_path, "session,time,action\ns,1,a\ns,2,b\ns,2,b\ns,3,c\n", "2.csv"
    )
    overlapping = write_file(tmp_path, "session,time,action\ns,1.5,x\ns,4,y\n", "3.csv")
    assert (
        load_action_names([first, continuation])
        == load_action_names([continuation, first])
        == "abbc"
    )
    assert "keep_apart=True" in get_load_error([first, overlapping])
    untimed = [write_file(tmp_path, f"session,action\ns,{name}\n", f"{name}.csv") for name in "ab"]
    assert "keep_apart=True" in get_load_error(untimed)


def test_session_with_two_players_is_rejected(tmp_path):
    assert corpus.load(write_file(tmp_path, "session,player,action\ns,,a\ns,ann,b\n")).players == [
        "ann"
    ]
    path = write_file(tmp_path, "session,player,action\n1,ann,a\n1,bob,b\n")
    assert "two players, 'ann' and 'bob'" in get_load_error(path)
    assert corpus.load(path, mapping={"session": "{session}/{player}"}).players == ["ann", "bob"]


def test_candidates_on_an_action_row_become_a_preceding_event(tmp_path):
    rows = ["x|y", "", "\"['x', 'y']\"", "z", "*"]
    text = "session,action,candidates\n" + "".join(f"s,a,{cell}\n" for cell in rows) + "s,,x;z\n"
    assert get_event_rows(
        corpus.load(write_file(tmp_path, text + "t,a,\n")), "seq", "candidates"
    ) == [
        ("start", None, ["x", "y"]),
        *[("action", seq, None) for seq in range(3)],
        ("candidates", 3, ["z"]),
        ("action", 4, None),
        ("candidates", 5, None),
        ("action", 6, None),
        ("candidates", 7, ["x", "z"]),
        ("action", 0, None),
    ]


def test_missing_seq_in_a_recording_becomes_a_gap(tmp_path):
    sessions = {
        "s": [
            action_record(2),
            gap_record(3),
            achieved_record(6, "x"),
            gap_record(7),
            gap_record(9, 2),
        ]
    }
    assert get_event_rows(corpus.load(write_recording(tmp_path / "a.goalie", sessions)), "seq") == [
        ("gap", 1),
        ("action", 2),
        ("gap", 5),
        ("achieved", 6),
        ("gap", 9),
    ]


def test_gap_is_filled_by_another_file(tmp_path):
    write_recording(
        tmp_path / "a.goalie", {"s": [action_record(0), gap_record(2, 2), achieved_record(3, "x")]}
    )
    assert corpus.load(tmp_path).left_out == ExclusionCounts(in_gaps=1, gaps=1)
    write_recording(tmp_path / "b.goalie", {"s": [action_record(2)]})
    assert corpus.load(tmp_path).left_out == ExclusionCounts(in_gaps=2, gaps=1)
    write_recording(tmp_path / "c.goalie", {"s": [action_record(1)]})
    assert corpus.load(tmp_path).labelled["truth"].to_list() == ["x", "x", "x", None]


def test_duplicate_keeps_the_prediction_written_first(tmp_path):
    start = Record("start", -1)
    write_recording(tmp_path / "b.goalie", {"s": [start, action_record(0, prediction="first")]})
    resent = [start, action_record(0, prediction="again"), action_record(1, prediction="second")]
    write_recording(tmp_path / "a.goalie", {"s": resent}, written=1.0)
    loaded = corpus.load(tmp_path)
    assert get_event_rows(loaded, "prediction") == [("action", "first"), ("action", "second")]
    assert loaded.left_out.duplicates == 1


@pytest.mark.parametrize(
    ("name", "player", "reason"),
    [("dig", "ann", "two different events at seq 0"), ("walk", "bob", "two players")],
)
def test_conflicting_session_is_left_out_but_exported(tmp_path, name, player, reason):
    directory, output_path = tmp_path / "recordings", tmp_path / "out.csv"
    records = [Record("start", -1), action_record(0, prediction="x"), achieved_record(1, "x")]
    first = write_recording(directory / "a.goalie", {"s": records, "t": records})
    second = write_recording(directory / "b.goalie", {"s": [action_record(0, name)]}, player)
    assert corpus.load(directory).events["session"].unique().to_list() == ["t"]
    for result in (score(directory), inspect(directory)):
        assert result.left_out == ExclusionCounts(conflicting=1)
        assert "Left out 1 session(s)" in result.warnings[0]
        assert f" has {reason}" in result.warnings[1]
        assert f"see {first} and {second}" in result.warnings[1]
    assert "'s' has" in inspect(directory).warnings[1]
    assert "'" not in score(directory).warnings[1]  # a shared report quotes no session or player

    export(directory, output_path)
    exported = pl.read_csv(output_path).filter(session="s", goalie_event="action")
    assert exported.select("player", "action").rows() == [("ann", "walk"), (player, name)]
    assert score(output_path).left_out == ExclusionCounts(conflicting=1)


def test_session_recorded_with_and_without_pseudonym_merges(tmp_path):
    pseudonym = compute_pseudonym("ann", "key")
    write_recording(tmp_path / "a.goalie", {"s": [action_record(0)]})
    records = [action_record(0), achieved_record(1, "x")]
    write_recording(tmp_path / "b.goalie", {"s": records}, pseudonym)
    loaded = corpus.load(tmp_path)
    assert (loaded.players, loaded.left_out) == ([pseudonym], ExclusionCounts(duplicates=1))
    write_recording(tmp_path / "c.goalie", {"s": records}, "bob")
    assert corpus.load(tmp_path).left_out == ExclusionCounts(conflicting=1)


def test_forced_rows_are_dropped_by_default(tmp_path):
    records = [
        Record("forced", -1, name="y"),
        action_record(0),
        Record("forced", 0),
        achieved_record(1, "x"),
    ]
    loaded = corpus.load(write_recording(tmp_path / "a.goalie", {"s": records}))
    assert get_event_rows(loaded, "seq") == [("action", 0), ("achieved", 1)]
