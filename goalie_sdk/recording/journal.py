"""A journal entry: the events of one commit, in the form that is cheapest to encode."""

from collections.abc import Sequence
from typing import Any

import lz4.frame  # type: ignore[import-untyped]
from msgspec import Raw, Struct, msgpack

from goalie_sdk.events import Abandoned, Achieved, Candidates, End, Message
from goalie_sdk.recording.records import Forced, Gap, RecordedStart

_LZ4_MAGIC, _MIN_COMPRESSED_BYTES = b"\x04\x22\x4d\x18", 512
_NIL = Raw(msgpack.encode(None))


class StoredAction(Message, frozen=True, tag="action"):
    """A decoded `Action`. Its props stay encoded, so that equal props are decoded only once."""

    session: str
    seq: int
    action: str
    props: Raw = _NIL
    t: float | None = None
    label: str | None = None
    args: tuple[str, ...] | None = None


class JournalEntry[EventType](Struct, array_like=True, omit_defaults=True, gc=False):
    """A `RecordBatch`, with the recorded player of each event.

    Attributes:
        written: The Unix time of the commit.
        goal_renames: Maps a goal's name in the game to its name in `predictions` and `intents`.
        key_id: The `privacy.compute_key_id` of the server's pseudonym key.
    """

    written: float
    events: list[EventType]
    players: list[str]
    predictions: list[str | None]
    confidences: list[float | None]
    intents: list[str | None]
    models: list[str | None]
    goal_renames: dict[str, str]
    key_id: str | None = None
    quit_risks: list[float | None] = []
    struggles: list[bool | None] = []
    likely_goals: list[Sequence[str] | None] = []


_StoredEvent = StoredAction | RecordedStart | Achieved | Abandoned | Candidates | End | Gap | Forced
encode_entry = msgpack.Encoder().encode
_decode_entry = msgpack.Decoder(JournalEntry[_StoredEvent]).decode


def compress_blob(blob: bytes) -> bytes:
    """Wrap MessagePack or pickle data in an LZ4 frame, unless it is short."""
    return blob if len(blob) < _MIN_COMPRESSED_BYTES else lz4.frame.compress(blob)


def decompress_blob(blob: bytes) -> bytes:
    """Reverse `compress_blob`."""
    return lz4.frame.decompress(blob) if blob[:4] == _LZ4_MAGIC else blob


def decode_entry(blob: bytes) -> JournalEntry[Any]:
    """Reverse `encode_entry` and `compress_blob`."""
    return _decode_entry(decompress_blob(blob))
