"""The row view of recordings, for assertions."""

from goalie_sdk.recording.reader import ALL_SESSIONS
from goalie_sdk.recording.records import Chunk


def list_chunks(block):
    """Return each run of `block` with an object for each record."""
    records = block.columns.to_records()
    ranges = zip(block.run_offsets.tolist(), block.run_lengths.tolist(), strict=True)
    runs = (records[offset : offset + length] for offset, length in ranges)
    owners = (block.sessions, block.players, block.written.tolist())
    return list(map(Chunk, *owners, runs, strict=True))


def iter_chunks(reader, shard=ALL_SESSIONS):
    for block in reader.iter_blocks(shard):
        yield from list_chunks(block)
