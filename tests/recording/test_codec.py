import random

from hypothesis import given
from hypothesis import strategies as st

from goalie_sdk.events import Action, Start
from goalie_sdk.recording.block import convert_chunks
from goalie_sdk.recording.codec import decode_block, encode_block
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.recording.records import Chunk, Record, RecordBatch
from tests.support.corpus_samples import WORLD
from tests.support.recordings import list_chunks

names = st.text(min_size=1, max_size=3)
seqs = st.integers(0, 2**53 - 1)
times = st.none() | st.floats(-1e18, 1e18) | st.integers(0, 10**6).map(lambda ticks: ticks / 100)
values = st.sampled_from(
    [1, 1.0, True, "1", 0.0, -0.0, None, "", -(2**63), 2**53 + 1, 300.0]
) | st.one_of(times, st.floats(), st.integers(-999, 999), names)
name_lists = st.none() | st.lists(names, max_size=2).map(tuple)
records = st.builds(
    Record,
    st.just("action"),
    seqs,
    times,
    names,
    st.none() | st.dictionaries(names, values, max_size=3),
    prediction=st.none() | names,
    confidence=st.none() | st.floats(0, 1),
    label=st.none() | names,
    args=name_lists,
) | st.one_of(
    st.builds(Record, st.just("start"), st.just(-1), goals=name_lists, world=st.just(WORLD)),
    st.builds(Record, st.just("gap"), seqs, name=names, missing=seqs),
)
chunks = st.builds(
    Chunk, names, names, st.floats(0, 2e9), st.lists(records, min_size=1, max_size=5)
)


@given(st.lists(chunks, min_size=1, max_size=3))
def test_block_round_trip_preserves_values_and_types(chunks):
    assert repr(list_chunks(decode_block(encode_block(convert_chunks(chunks))))) == repr(chunks)


def test_unknown_column_is_ignored_and_absent_column_is_null():
    chunks = [Chunk("s", "ann", 0.0, [Record("action", 0, name="walk")])]
    block = convert_chunks(chunks)
    arrays = block.columns.arrays
    arrays["future_column"] = arrays.pop("confidence")
    assert list_chunks(decode_block(encode_block(block))) == chunks


def test_filtered_block_stores_no_dictionary_value_of_the_removed_runs():
    chunks = [
        Chunk(name, name, 0.0, [Record("action", 0, name=name, props={name: name}, label=name)])
        for name in ("kept", "removed")
    ]
    block = decode_block(encode_block(convert_chunks(chunks).filter_runs([True, False])))
    assert list_chunks(block) == chunks[:1]
    assert "removed" not in repr(block)


def test_numeric_props_take_little_more_than_their_entropy():
    rng, records, position, gold = random.Random(0), [], 0.0, 1000
    for seq in range(4000):  # 8 bits for each of the two random steps
        position, gold = position + rng.randrange(-128, 128) / 100, gold + rng.randrange(256)
        records.append(Record("action", seq, props={"x": round(position, 2), "gold": gold}))
    data = encode_block(convert_chunks([Chunk("s", "ann", 0.0, records)]))
    assert list_chunks(decode_block(data))[0].records == records
    assert len(data) / len(records) < 3


def test_interleaved_players_take_under_25_bytes_per_action(tmp_path):
    rng, recorder, player_count, round_count = random.Random(0), Recorder(tmp_path), 2000, 12
    sessions = [recorder.open_session(Start(f"player{i}")).session for i in range(player_count)]
    for seq in range(round_count):
        batch = RecordBatch()
        for session in sessions:
            props = {"location": f"at{rng.randrange(84)}", "state": rng.randrange(16)}
            action = Action(session, seq, f"do{rng.randrange(126)}", props, 1.5 * seq)
            batch.append_event(action, f"goal{rng.randrange(12)}", rng.random(), None, "model")
        recorder.write_batch(batch)
    recorder.close()
    size_bytes = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert size_bytes / (player_count * round_count) < 25
