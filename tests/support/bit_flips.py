"""Flips bits of a recording file, and classifies what then loads."""

from collections import Counter

from goalie_sdk.recording.reader import RecordingReader
from tests.support.recordings import iter_chunks


def read_stored_records(path):
    """Return the multiset of a file's records, each with its owners, and the damage count."""
    reader = RecordingReader(path)
    records = Counter(
        (chunk.session, chunk.player, repr(record))
        for chunk in iter_chunks(reader)
        for record in chunk.records
    )
    return records, reader.damaged_count


def run_bit_flips(path, bit_indices):
    """Yield an outcome and the fraction of the records that load, for each flip in a copy."""
    content, copy_path = path.read_bytes(), path.with_name("flipped.copy")
    expected, _ = read_stored_records(path)
    for bit_index in bit_indices:
        damaged = bytearray(content)
        damaged[bit_index // 8] ^= 1 << bit_index % 8
        copy_path.write_bytes(damaged)
        actual, damaged_count = read_stored_records(copy_path)
        if actual.keys() - expected.keys():
            outcome = "different"
        elif damaged_count:
            outcome = "reported"
        else:
            outcome = "unchanged" if actual == expected else "unreported"
        yield outcome, len(actual) / len(expected)
