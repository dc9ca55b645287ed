"""What `erase` and retention reach, whom they spare, and when they fail."""

import shutil
import time
import zipfile

import pytest

import goalie_sdk as goalie
from goalie_sdk.corpus.readers.inputs import expand_inputs
from goalie_sdk.errors import DataError, GoalieError
from goalie_sdk.events import Action, Start
from goalie_sdk.recording import privacy, tombstones
from goalie_sdk.recording.database import list_recording_files
from goalie_sdk.recording.erasure import expire
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.recording.records import RecordBatch

KEY, OTHER_KEY = "k" * 16, "o" * 16


def record_sessions(directory, key=None, connect_time=0.0, **players):
    """Record one action for each `session=player`."""
    recorder, batch = Recorder(directory, pseudonym_key=key), RecordBatch()
    for session, player in players.items():
        history = recorder.open_session(Start(session, player), connect_time)
        batch.append_event(history.start)
        batch.append_event(Action(session, history.next_seq, "walk"))
    recorder.write_batch(batch)
    recorder.close()


def load_owners(source):
    return set(goalie.load(source).events.select("session", "player").rows())


@pytest.fixture
def root(tmp_path):
    """Recordings in the directory, below it, and behind links to a directory and to a file."""
    root = tmp_path / "root"
    for name in ("root", "root/eu/1", "linked", "single"):
        record_sessions(tmp_path / name, **{f"{name}-ann": "ann", f"{name}-bob": "bob"})
    (root / "link").symlink_to(tmp_path / "linked")
    (root / "eu" / "file.goalie").symlink_to(list_recording_files(tmp_path / "single")[0])
    return root


@pytest.mark.parametrize("suffix", ["", "/*", "/**/*.goalie", "/e?"])
def test_erase_reaches_every_recording_that_a_reader_reads(root, suffix):
    source = f"{root}{suffix}"
    owners = load_owners(source)
    assert goalie.erase(source, player="ann") == len(expand_inputs([source])) > 1
    assert load_owners(source) == {owner for owner in owners if owner[1] == "bob"}
    assert goalie.load(root.parent / "single").players == ["bob"]


def test_expire_reaches_the_same_recordings_and_names_logs(root, caplog):
    (root / "eu" / "loop").symlink_to(root)
    (root / "old.csv").write_text("session,action\n")
    assert expire(root, older_than_s=-10) == 8
    assert goalie.load(root.parent / "single").events.is_empty()
    assert "old.csv" in caplog.text


@pytest.mark.parametrize("name", ["a.csv", "logs/a.jsonl.gz", "logs/a.parquet"])
def test_erase_fails_while_an_export_has_the_player(tmp_path, name):
    record_sessions(tmp_path, s1="=ann", s2="0")
    goalie.export(tmp_path, tmp_path / name)
    with pytest.raises(DataError, match=f"{name} contains the player"):
        goalie.erase(tmp_path, player="=ann")
    (tmp_path / name).unlink()
    goalie.export(tmp_path, tmp_path / name)
    assert goalie.erase(tmp_path, player="=ann") == 0


def test_erase_searches_logs_with_unknown_columns_and_archives(tmp_path):
    record_sessions(tmp_path, s1="ann")
    (tmp_path / "other.csv").write_text("user,verb\njoanna,walk\n")
    (tmp_path / "nested.jsonl").write_text('{"actor": {"id": "ann"}}\n' * 2)
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("a.csv", "user,verb\nann,walk\n")
    with zipfile.ZipFile(tmp_path / "backup.zip", "w") as archive:
        archive.write(list_recording_files(tmp_path)[0], "a.goalie")
    (tmp_path / "deleted.goalie-wal").write_text("ann")
    with pytest.raises(DataError) as raised:
        goalie.erase(tmp_path, player="ann")
    names = [
        line.split()[0].removeprefix(f"{tmp_path}/") for line in str(raised.value).splitlines()
    ]
    assert names[1:] == ["backup.zip", "deleted.goalie-wal", "logs.zip", "nested.jsonl"]


def test_erase_fails_for_a_path_without_recording_and_processes_the_others(tmp_path):
    record_sessions(tmp_path / "a", s1="ann")
    (tmp_path / "unmounted").mkdir()
    with pytest.raises(DataError, match="unmounted contains no recording"):
        goalie.erase(tmp_path / "unmounted", tmp_path / "a", player="ann")
    assert load_owners(tmp_path / "a") == set()


def test_erase_removes_the_copy_that_an_interrupted_rewrite_left(tmp_path):
    record_sessions(tmp_path, s1="ann")
    (copy_directory := tmp_path / ".goalie-0123").mkdir()
    shutil.copy(list_recording_files(tmp_path)[0], copy_directory)
    assert goalie.erase(tmp_path, player="ann") == 1
    assert not copy_directory.exists()


def test_erase_keeps_and_still_records_another_player_with_the_same_session_id(tmp_path):
    record_sessions(tmp_path / "a", s="ann")
    record_sessions(tmp_path / "b", s="bob")
    assert goalie.erase(tmp_path / "a", tmp_path / "b", player="bob") == 1
    for name in "ab":
        record_sessions(tmp_path / name, s="ann")
    assert load_owners(tmp_path) == {("s", "ann")}
    assert goalie.load(tmp_path).events["seq"].max() == 1
    assert load_owners(tmp_path / "b") == {("s", "ann")}


@pytest.mark.parametrize("key", [None, KEY])
@pytest.mark.parametrize("earlier_player", ["ann", "bob"])
def test_resend_after_failover_is_not_recorded_if_directories_were_erased_separately(
    tmp_path, monkeypatch, key, earlier_player
):
    record_sessions(tmp_path / "a", live="ann")
    record_sessions(tmp_path / "b", earlier=earlier_player, other="cat")
    for name in "ab":
        goalie.erase(tmp_path / name, player="ann")
    record_sessions(tmp_path / "b", key, connect_time=time.time(), live="ann")
    assert "live" not in dict(load_owners(tmp_path))

    later = time.time() + tombstones.PLAYER_TOMBSTONE_LIFETIME_S
    monkeypatch.setattr(time, "time", lambda: later)
    record_sessions(tmp_path / "a", key, connect_time=later, live="ann", new="ann")
    assert dict(load_owners(tmp_path / "a")).keys() == {"new"}


async def test_server_records_new_sessions_only_on_a_connection_from_before_the_erasure(tmp_path):
    async def play_session(client, session_id):
        await (await client.start(session_id, player="ann")).action("walk")

    async with (
        goalie.Server(record=tmp_path, port=0) as server,
        goalie.Client(server.url) as client,
    ):
        await play_session(client, "erased")
        assert goalie.erase(tmp_path, player="ann") == 1
        await play_session(client, "new")
        async with goalie.Client(server.url) as failed_over_client:
            await play_session(failed_over_client, "resent")
    assert load_owners(tmp_path) == {("new", "ann")}


def test_erase_fails_without_each_pseudonym_key(tmp_path, monkeypatch):
    record_sessions(tmp_path, plain="ann", other="bob")
    record_sessions(tmp_path, "short", first="ann")
    record_sessions(tmp_path, KEY, second="ann")
    with pytest.raises(DataError, match="Set GOALIE_PSEUDONYM_KEY"):
        goalie.erase(tmp_path, player="ann")
    monkeypatch.setenv("GOALIE_PSEUDONYM_KEY", KEY)
    with pytest.raises(DataError, match=r"another key.*GOALIE_OLD_PSEUDONYM_KEYS"):
        goalie.erase(tmp_path, player="ann")
    monkeypatch.setenv("GOALIE_OLD_PSEUDONYM_KEYS", f"{OTHER_KEY}\nshort")
    assert goalie.erase(tmp_path, player="ann") == 1
    assert load_owners(tmp_path) == {("other", "bob")}


def test_erase_by_pseudonym_needs_the_key_only_to_find_plain_names(tmp_path, monkeypatch):
    record_sessions(tmp_path, KEY, s1="ann", s2="bob")
    assert goalie.erase(tmp_path, player=privacy.compute_pseudonym("bob", KEY)) == 1
    record_sessions(tmp_path, s3="ann")
    with pytest.raises(DataError, match="GOALIE_PSEUDONYM_KEY"):
        goalie.erase(tmp_path, player=privacy.compute_pseudonym("ann", KEY))
    monkeypatch.setenv("GOALIE_PSEUDONYM_KEY", KEY)
    assert goalie.erase(tmp_path, player=privacy.compute_pseudonym("ann", KEY)) == 1


def test_short_pseudonym_key_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setenv("GOALIE_PSEUDONYM_KEY", "k")
    with pytest.raises(GoalieError, match="GOALIE_PSEUDONYM_KEY must have at least 16"):
        goalie.SyncRuntime(record=tmp_path)
