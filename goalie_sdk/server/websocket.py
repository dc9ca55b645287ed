"""One websocket connection, on picows: message assembly, backpressure, timeouts and closing.

Reading pauses while over 64 KiB of messages are queued. That soon happens if the client does not
read its replies, so a client can fill only its own socket buffers.
"""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Protocol

from picows import WSCloseCode, WSFrame, WSListener, WSMsgType, WSTransport

from goalie_sdk.runtime.limits import Limits

_MAX_QUEUED_BYTES = 64 << 10
_MESSAGE_OVERHEAD_BYTES = 64  # the memory of a queued message, apart from its payload
_CLOSE_TIMEOUT_S = 2.0
_HEADER_PADDING = bytearray(14)  # picows writes the frame header into the end of this prefix
_TEXT, _BINARY = WSMsgType.TEXT, WSMsgType.BINARY


class Handler(Protocol):
    """The application side of a `WebSocket`.

    Attributes:
        is_authenticated: Until this is true, `hello_timeout_s` applies.
    """

    is_authenticated: bool

    def handle_readable(self) -> None:
        """Called when a message arrives or writing resumes. Call `pop_message` now or soon."""

    def handle_closed(self) -> None:
        """Called when the transport has closed."""


class WebSocket(WSListener):
    """A client's connection. It is a member of `open_sockets` until its transport closes.

    Attributes:
        messages: The complete messages that wait for `pop_message`.
        is_write_paused: True while the write buffer is full because the client is not reading.
        is_read_paused: True while `messages` is over its size limit.
    """

    __slots__ = (
        "_age_s", "_can_send", "_fragments", "_ignores_input", "_limits", "_open_sockets",
        "_pending_ping", "_queued_bytes", "_silence_s", "_transport", "handler", "is_read_paused",
        "is_write_paused", "messages",
    )  # fmt: skip
    handler: Handler

    def __init__(self, open_sockets: set[WebSocket], limits: Limits) -> None:
        self._open_sockets, self._limits = open_sockets, limits
        self.messages: deque[bytes] = deque()
        self.is_read_paused = self.is_write_paused = False
        self._can_send = self._ignores_input = False
        self._fragments: bytearray | None = None
        self._pending_ping: bytes | None = None
        self._queued_bytes = 0
        self._age_s = self._silence_s = 0.0

    def on_ws_connected(self, transport: WSTransport) -> None:
        self._transport, self._can_send = transport, True
        self._open_sockets.add(self)

    def on_ws_disconnected(self, transport: WSTransport) -> None:
        self._open_sockets.discard(self)
        self._can_send = self.is_write_paused = False
        self.handler.handle_closed()
        del self.handler  # the reference cycle would keep the buffers until a garbage collection

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        opcode = frame.msg_type
        if self._ignores_input:
            if opcode == WSMsgType.CLOSE and not self._can_send:  # the reply to our close frame
                transport.disconnect()
            return
        self._silence_s = 0.0
        if frame.fin and opcode in (_BINARY, _TEXT) and self._fragments is None:
            self._queue_message(frame.get_payload_as_bytes())
        elif opcode == WSMsgType.CLOSE:
            self.close(WSCloseCode.OK)
            transport.disconnect()
        elif opcode == WSMsgType.PING:
            if self._pending_ping is None:  # RFC 6455 requires a pong only for the latest ping
                asyncio.get_running_loop().call_soon(self._send_pong)
            self._pending_ping = frame.get_payload_as_bytes()
        elif opcode != WSMsgType.PONG:
            self._add_fragment(frame)

    def pause_writing(self) -> None:
        self.is_write_paused = True

    def resume_writing(self) -> None:
        self.is_write_paused = False
        self._send_pong()
        self.handler.handle_readable()

    def pop_message(self) -> bytes:
        """Remove and return the first of `messages`. Reading resumes when none is left."""
        message = self.messages.popleft()
        self._queued_bytes -= len(message) + _MESSAGE_OVERHEAD_BYTES
        if self.is_read_paused and not self.messages:
            self.is_read_paused = False
            if not (transport := self._transport.underlying_transport).is_closing():
                transport.resume_reading()
        return message

    def send(self, payload: bytes, *, is_text: bool) -> None:
        """Send one message, unless the connection is closing."""
        if self._can_send:
            # Above 8 KiB, picows' `send` queues a view of a header that the next frame overwrites.
            opcode, buffer = _TEXT if is_text else _BINARY, _HEADER_PADDING + payload
            self._transport.send_reuse_external_bytearray(opcode, buffer, len(_HEADER_PADDING))

    def apply_timeouts(self, elapsed_s: float) -> None:
        """Advance the timers. Pinging a silent client also stops proxies from timing it out."""
        self._age_s += elapsed_s
        self._silence_s += elapsed_s
        if not self.handler.is_authenticated:
            if self._age_s > self._limits.hello_timeout_s:
                self.close(WSCloseCode.POLICY_VIOLATION, "no message within hello_timeout_s")
        elif self.is_read_paused and not self.is_write_paused:
            self._silence_s = 0.0  # the server is behind; the client is not silent
        elif self._silence_s > self._limits.silence_timeout_s:
            self.abort_connection()
        elif self._silence_s > self._limits.silence_timeout_s / 3 and self._can_send:
            self._transport.send_ping()

    def ignore_further_input(self) -> None:
        """Discard the frames that arrive from now on. The client resends them on reconnecting."""
        self._ignores_input = True

    def discard_messages(self) -> None:
        """Clear `messages`."""
        while self.messages:
            self.pop_message()

    def close(self, code: WSCloseCode, reason: str = "") -> None:
        """Send a close frame, and keep the transport until the client replies or times out.

        Closing TCP with unread input resets the connection, and Godot 4 discards the frames that
        it reads together with a TLS `close_notify`. Either would lose `code` and `reason`.
        """
        if not self._can_send:
            return
        self._can_send, self._ignores_input = False, True
        transport = self._transport.underlying_transport
        if not transport.is_closing():
            self._transport.send_close(code, reason)
            if transport.can_write_eof():
                with suppress(OSError):  # the client may have reset the connection
                    transport.write_eof()
        asyncio.get_running_loop().call_later(_CLOSE_TIMEOUT_S, transport.abort)

    def abort_connection(self) -> None:
        """Close the transport now, with no close frame."""
        self._can_send = False
        self._transport.disconnect(graceful=False)

    def _add_fragment(self, frame: WSFrame) -> None:
        is_continuation = frame.msg_type == WSMsgType.CONTINUATION
        if is_continuation != (self._fragments is not None):
            self.close(WSCloseCode.PROTOCOL_ERROR, "fragments out of order")
            return
        message = self._fragments or bytearray()
        message += frame.get_payload_as_memoryview()
        self._fragments = None if frame.fin else message
        if len(message) > self._limits.max_frame_bytes:
            self.close(WSCloseCode.MESSAGE_TOO_BIG, "the frame is too large")
        elif frame.fin:
            self._queue_message(bytes(message))

    def _queue_message(self, message: bytes) -> None:
        self.messages.append(message)
        self._queued_bytes += len(message) + _MESSAGE_OVERHEAD_BYTES
        if self._queued_bytes > _MAX_QUEUED_BYTES and not self.is_read_paused:
            self.is_read_paused = True
            self._transport.underlying_transport.pause_reading()
        self.handler.handle_readable()

    def _send_pong(self) -> None:
        if self._pending_ping is not None and self._can_send and not self.is_write_paused:
            payload, self._pending_ping = self._pending_ping, None
            self._transport.send_pong(payload)
