"""Protocol 1: the control messages, message validation and the frame codecs. No I/O.

A frame of valid messages is decoded and validated in one call. Any other frame is split, so that
an invalid message does not affect the others. docs/protocol.md is the specification.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from goalie_sdk.events import (
    Ack,
    Arm,
    Event,
    Intent,
    Message,
    Name,
    Prediction,
    Seq,
    Snapshot,
    Start,
    Struggle,
)

PROTOCOL_VERSION = 1
DEFAULT_PORT = 8765
_MAX_REASON_CHARS = 200


class Hello(Message, frozen=True):
    """A client's first message."""

    token: str | None = None


class Welcome(Message, frozen=True):
    """The reply to `Hello`."""

    protocol: int
    model: str | None
    goals: Sequence[str]
    recording: bool
    limits: dict[str, float]
    props: Sequence[str] | None = None


class Started(Message, frozen=True):
    """The reply to `Start`. The client continues from `next_seq`.

    `arm` is None if the session is in no experiment.
    """

    session: str
    next_seq: int
    arm: Arm | None = None


class PredictionWithNullRisk(Prediction, frozen=True, tag="prediction"):
    """A `Prediction` whose `quit_risk` is encoded even if it is None, as `details` requires."""

    quit_risk: float | None = 0.0  # only a value that is the default is omitted


class Ping(Message, frozen=True):
    """A keepalive message, for clients that cannot send websocket pings."""


class Pong(Message, frozen=True):
    """The reply to `Ping`."""


class Notice(Message, frozen=True):
    """A server status change, sent to every client. `model_changed` includes a new `welcome`."""

    code: str
    message: str
    welcome: Welcome | None = None


class Error(Message, frozen=True):
    """The reply to a rejected message. If `retry` is set, the client must send it again."""

    code: str
    message: str
    session: str | None = None
    seq: int | None = None
    retry: bool = False


Request = Hello | Ping | Start | Event
SessionUpdate = Intent | Struggle | Snapshot  # not the answer to any one message
Reply = Welcome | Pong | Started | Prediction | Ack | SessionUpdate | Notice | Error
IncomingMessage = Request | Error  # an `Error` replaces a message that is invalid

_DECODE_ERRORS = (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError)


def _convert_numpy_scalar(value: object) -> object:
    """Convert a numpy scalar to the equivalent Python value."""
    if (item := getattr(value, "item", None)) is None:
        raise TypeError(f"Expected text, a number or a boolean, got `{type(value).__name__}`")
    return item()


_encode_msgpack = msgspec.msgpack.Encoder(enc_hook=_convert_numpy_scalar).encode
_decode_request = msgspec.msgpack.Decoder(Request).decode


def validate_message(message: Any) -> IncomingMessage:
    """Return a validated copy of a message or of a dict of its fields, or else an `Error`.

    >>> validate_message({"type": "end", "session": "s", "seq": 3.0})
    End(session='s', seq=3, finished=False)
    >>> validate_message({"type": "achieved", "session": "s", "seq": 4}).message
    'Object missing required field `goal`'
    """
    try:
        request: Request = _decode_request(_encode_msgpack(message))
    except _DECODE_ERRORS as error:
        if not isinstance(message, dict):
            session, seq = getattr(message, "session", None), getattr(message, "seq", None)
            return _build_invalid_message_error(session, seq, error)
        if isinstance(seq := message.get("seq"), float) and seq.is_integer():
            return validate_message({**message, "seq": int(seq)})
        return _build_invalid_message_error(message.get("session"), seq, error)
    return request


def _build_invalid_message_error(session: object, seq: object, error: Exception) -> Error:
    reason = "Text must be valid Unicode" if isinstance(error, UnicodeError) else str(error)
    return Error(
        "invalid_message",
        reason[:_MAX_REASON_CHARS],
        _validate_field(session, Name),
        _validate_field(seq, Seq),
    )


def _validate_field(value: object, schema: Any) -> Any:
    """Return `value` if it matches `schema`, otherwise None."""
    try:
        return msgspec.msgpack.decode(_encode_msgpack(value), type=schema)
    except _DECODE_ERRORS:
        return None


def _split_json(frame: bytes) -> Iterator[IncomingMessage]:
    # Unlike msgspec, `json` accepts NaN and invalid Unicode, so they are rejected per message.
    messages = json.loads(frame.decode(errors="surrogateescape"))
    return map(validate_message, messages if isinstance(messages, list) else [messages])


class _EventId(msgspec.Struct):
    session: Any = None
    seq: Any = None


def _split_msgpack(frame: bytes) -> Iterator[IncomingMessage]:
    try:
        messages = msgspec.msgpack.decode(frame, type=list[msgspec.Raw])
    except msgspec.ValidationError:
        messages = [msgspec.msgpack.decode(frame, type=msgspec.Raw)]
    return map(_validate_raw_message, messages)


def _validate_raw_message(message: msgspec.Raw) -> IncomingMessage:
    try:
        return validate_message(msgspec.msgpack.decode(message))
    except _DECODE_ERRORS as error:
        try:
            event_id = msgspec.msgpack.decode(message, type=_EventId)
        except _DECODE_ERRORS:
            event_id = _EventId()
        return _build_invalid_message_error(event_id.session, event_id.seq, error)


@dataclass(frozen=True, slots=True)
class Codec:
    """A frame encoding: JSON or MessagePack."""

    name: str
    is_text: bool
    encode: Callable[[Sequence[Any]], bytes]
    _decode_valid: Callable[[bytes], Any]
    _split_frame: Callable[[bytes], Iterator[IncomingMessage]]

    def decode(self, frame: bytes) -> Iterable[IncomingMessage]:
        """Return a client frame's messages in order, with an `Error` for each invalid one."""
        try:
            messages = self._decode_valid(frame)
        except _DECODE_ERRORS:
            pass
        else:
            return messages if type(messages) is list else [messages]
        try:
            return self._split_frame(frame)
        except RecursionError:
            return [Error("bad_frame", "The frame is nested too deeply")]
        except _DECODE_ERRORS as error:
            reason = f"The frame is not {self.name}: {error}"
            return [Error("bad_frame", reason[:_MAX_REASON_CHARS])]


def _create_codec(
    name: str, module: Any, split_frame: Callable[[bytes], Iterator[IncomingMessage]]
) -> Codec:
    decoder = module.Decoder(list[Request] | Request)
    return Codec(name, module is msgspec.json, module.Encoder().encode, decoder.decode, split_frame)


JSON = _create_codec("JSON", msgspec.json, _split_json)
MSGPACK = _create_codec("MessagePack", msgspec.msgpack, _split_msgpack)
CODECS = {"/v1/json": JSON, "/v1/msgpack": MSGPACK}
