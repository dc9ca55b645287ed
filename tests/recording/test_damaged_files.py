import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing, suppress

import pytest

import goalie_sdk as goalie
from goalie_sdk.errors import DataError, UnsupportedFormat
from goalie_sdk.recording.database import PAGE_BYTES, list_recording_files
from goalie_sdk.recording.erasure import expire
from goalie_sdk.recording.reader import RecordingReader
from goalie_sdk.recording.recorder import Recorder
from tests.support.bit_flips import read_stored_records, run_bit_flips
from tests.support.runtime_harness import create_peer, make_achieved, make_action, make_start


def play_session(peer, session):
    peer.send_messages(make_start(session, player=f"<{session}>"))
    for seq in range(3):
        peer.send_messages(make_action(seq, session=session, props={"hp": seq}))
    peer.send_messages(make_achieved(3, "lab") | {"session": session})


@pytest.fixture(scope="module")
def intact_path(tmp_path_factory):
    """A file in which the sessions a, b and c are in one block each, and d is in the journal."""
    directory, path = (
        tmp_path_factory.mktemp("intact"),
        tmp_path_factory.mktemp("copy") / "a.goalie",
    )
    for session in "abcd":
        peer = create_peer(directory)
        play_session(peer, session)
        if session == "d":
            with closing(sqlite3.connect(list_recording_files(directory)[0])) as db:
                db.execute("VACUUM INTO ?", (str(path),))
        peer.engine.close()
    assert len(read_stored_records(path)[0]) == 20
    return path


@pytest.fixture
def path(intact_path, tmp_path):
    return intact_path.copy(tmp_path / "a.goalie")


def execute_sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def test_bit_flip_never_changes_or_silently_hides_a_record(path):
    content, rng = path.read_bytes(), random.Random(0)
    used_offsets = [offset for offset, byte in enumerate(content) if byte]
    # The low byte of each page's cell count, whose damage hides a row without changing any.
    cell_count_offsets = range(PAGE_BYTES + 4, len(content), PAGE_BYTES)
    bits = [8 * offset + rng.randrange(8) for offset in rng.sample(used_offsets, 200)]
    bits += [8 * offset + bit for offset in cell_count_offsets for bit in range(3)]
    outcomes = Counter(outcome for outcome, _ in run_bit_flips(path, bits))
    assert outcomes.keys() <= {"reported", "unchanged"}
    assert outcomes["reported"] > 150


@pytest.mark.parametrize(
    ("statement", "expected_count"),
    [
        ("DELETE FROM blocks WHERE id = 3", 15),
        ("UPDATE blocks SET data = (SELECT data FROM blocks WHERE id = 1) WHERE id = 2", 15),
        ("DELETE FROM journal WHERE id = (SELECT min(id) FROM journal)", 19),
        ("UPDATE journal SET id = 1 << 40 WHERE id = (SELECT max(id) FROM journal)", 19),
        ("UPDATE state SET data = x'00'", 20),
        ("UPDATE block_index SET last_seq = 2 WHERE block = 1", 20),
    ],
)
def test_damaged_row_is_counted_and_the_other_rows_load(path, statement, expected_count):
    execute_sql(path, statement)
    records, damaged_count = read_stored_records(path)
    assert (records.total(), damaged_count) == (expected_count, 1)


DAMAGE = {
    "empty": lambda content: b"",
    "text": lambda content: b"session,action\n" * 999,
    "zeroed": lambda content: bytes(len(content)),
    "truncated": lambda content: content[: -PAGE_BYTES - 100],
    "first_page": lambda content: content[:PAGE_BYTES],
    "flipped": lambda content: content.replace(b"\x28\xb5\x2f\xfd", b"\x28\xb5\x2f\xfc", 1),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_file_is_reported_while_the_rest_loads_and_is_erasable(path, damage, caplog):
    directory, other_directory = path.parent, path.parent / "other"
    peer = create_peer(other_directory)
    play_session(peer, "intact")
    peer.engine.close()
    list_recording_files(other_directory)[0].move(directory / "b.goalie")
    shutil.rmtree(other_directory)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))

    loaded = goalie.load(directory)
    assert "<intact>" in loaded.players and len(loaded.players) < 5
    assert goalie.score(directory).left_out.damaged == loaded.left_out.damaged > 0
    assert "a.goalie" in caplog.text
    assert goalie.erase(directory, player="<intact>") == 1
    assert b"<intact>" not in (directory / "b.goalie").read_bytes()
    remaining = {player for _, player, *_ in read_stored_records(path)[0]}
    assert remaining == set(loaded.players) - {"<intact>"}


def test_erase_removes_damaged_rows_that_may_belong_to_the_player(path):
    execute_sql(path, "UPDATE journal SET data = CAST(data || x'00' AS BLOB)")
    assert b"<d>" in path.read_bytes()
    assert goalie.erase(path.parent, player="<d>") == 0
    assert b"<d>" not in path.read_bytes()
    assert goalie.load(path).players == ["<a>", "<b>", "<c>"]


@pytest.mark.parametrize("is_openable", [False, True])
def test_expire_removes_damaged_content_once_its_file_is_old_enough(path, is_openable):
    execute_sql(path, "UPDATE journal SET data = CAST(data || x'00' AS BLOB)")
    execute_sql(path, "DELETE FROM blocks")
    if not is_openable:
        path.write_bytes(bytes(100) + path.read_bytes()[100:])
    with suppress(DataError):
        expire(path.parent, older_than_s=1000)
    assert b"<d>" in path.read_bytes()
    expire(path.parent, older_than_s=-10)
    assert not any(b"<d>" in item.read_bytes() for item in path.parent.iterdir())


def test_newer_or_foreign_file_is_rejected_and_not_modified(path, tmp_path):
    execute_sql(path, "PRAGMA user_version = 9")
    (foreign_path := tmp_path / "foreign.goalie").write_text("session,action\n" * 99)
    with pytest.raises(UnsupportedFormat, match=r"a\.goalie is recording format 9"):
        goalie.load(path)
    with pytest.raises(DataError, match=r"foreign\.goalie is damaged"):
        goalie.load(foreign_path)
    original_contents = path.read_bytes(), foreign_path.read_bytes()
    Recorder(tmp_path).close()
    with pytest.raises(DataError, match="format 9"):
        goalie.erase(tmp_path, player="<a>")
    assert (path.read_bytes(), foreign_path.read_bytes()) == original_contents
    assert len(list_recording_files(tmp_path)) == 3


def test_server_does_not_append_to_a_file_with_a_damaged_journal(path):
    execute_sql(path, "PRAGMA journal_mode = WAL")
    execute_sql(path, "UPDATE journal SET data = x'00' WHERE id = (SELECT max(id) FROM journal)")
    assert create_peer(path.parent).send_messages(make_start("d"))[0]["next_seq"] == 3
    assert len(list_recording_files(path.parent)) == 2
    assert RecordingReader(path).damaged_count == 1
