import csv

import pytest
from polars.testing import assert_frame_equal

from goalie_sdk import corpus, score
from goalie_sdk.corpus.export import export
from goalie_sdk.environment import PSEUDONYM_KEY_VARIABLE
from goalie_sdk.errors import GoalieError
from goalie_sdk.events import Achieved, Action, Candidates, Start
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.recording.records import Record, RecordBatch
from goalie_sdk.runtime.embedded import SyncRuntime
from tests.support.corpus_samples import (
    CLEAN_CSV,
    achieved_record,
    action_record,
    write_file,
    write_recording,
)
from tests.support.recognizers import FakeRecognizer


def read_csv_columns(path, *names):
    with path.open(newline="", encoding="utf-8") as file:
        return [tuple(row[name] for name in names) for row in csv.DictReader(file)]


def test_export_reads_a_recording_that_is_still_open(tmp_path):
    with SyncRuntime(FakeRecognizer(), record=tmp_path / "play") as runtime:
        session = runtime.start("s", player="ann")
        session.action("go_lab", location="hall")
        session.achieved("lab")
        assert export(tmp_path / "play", output_path := tmp_path / "out.csv") == 2
    assert read_csv_columns(
        output_path, "seq", "action", "location", "goal", "prediction", "model"
    ) == [
        ("0", "go_lab", "hall", "", "lab", "toy"),
        ("1", "", "", "lab", "", ""),
    ]


def test_export_includes_forced_rows_without_changing_labels(tmp_path):
    records = [
        action_record(0),
        Record("forced", 0, name="y"),
        Record("forced", 0),
        achieved_record(1, "x"),
    ]
    path = write_recording(tmp_path / "a.goalie", {"s": records})
    export(path, output_path := tmp_path / "out.csv")
    assert read_csv_columns(output_path, "goalie_event", "goal", "intent") == [
        ("action", "", ""),
        ("forced", "", "y"),
        ("forced", "", ""),
        ("achieved", "x", ""),
    ]
    assert_frame_equal(corpus.load(output_path).labelled, corpus.load(path).labelled)


def test_export_player_matches_id_and_pseudonym(tmp_path, monkeypatch):
    for key in ("", "k" * 32):
        monkeypatch.setenv(PSEUDONYM_KEY_VARIABLE, key)
        with SyncRuntime(record=tmp_path / "play") as runtime:
            for player in ("ann", "bob"):
                runtime.start(player=player).action(f"{player} walks", **{f"{player}_hp": 1})
    assert export(tmp_path / "play", output_path := tmp_path / "ann.csv", player="ann") == 2
    assert "bob" not in output_path.read_text()
    with pytest.raises(GoalieError, match="no session of that player"):
        export(tmp_path / "play", tmp_path / "eve.csv", player="eve")
    assert not (tmp_path / "eve.csv").exists()


def test_export_rejects_an_input_as_output(tmp_path):
    path = write_file(tmp_path, CLEAN_CSV)
    with pytest.raises(GoalieError, match="is also an input"):
        export(tmp_path, path)
    assert path.read_text("utf-8") == CLEAN_CSV


def record_renamed_goal(directory):
    recorder, batch = Recorder(directory), RecordBatch()
    recorder.goal_renames["old_lab"] = "lab"
    batch.append_event(recorder.open_session(Start("s")).start)
    batch.append_event(Candidates("s", 0, ("old_lab", "cave")))
    batch.append_event(Action("s", 1, "walk", label="old_lab"), "lab", 0.9, None, "model")
    batch.append_event(Achieved("s", 2, "old_lab"))
    recorder.write_batch(batch)
    recorder.close()


def test_export_with_renamed_goals_merges_with_its_recording(tmp_path):
    record_renamed_goal(tmp_path / "recording")
    export(tmp_path / "recording", tmp_path / "out.csv")
    card = score([tmp_path / "recording", tmp_path / "out.csv"])
    assert (card.accuracy_rate, card.left_out) == (1, corpus.ExclusionCounts(duplicates=3))


def test_export_of_a_loaded_recording_scores_like_the_recording(tmp_path):
    record_renamed_goal(tmp_path / "recording")
    export(corpus.load(tmp_path / "recording"), tmp_path / "out.csv")
    assert score(tmp_path / "out.csv").accuracy_rate == 1
