"""A game's connection: decodes frames, authenticates, applies rate limits and sends replies."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from msgspec import structs
from picows import WSCloseCode

from goalie_sdk import events
from goalie_sdk.errors import Refused
from goalie_sdk.protocol import (
    PROTOCOL_VERSION,
    Codec,
    Error,
    Hello,
    IncomingMessage,
    Reply,
    Welcome,
)
from goalie_sdk.runtime.engine import Engine
from goalie_sdk.runtime.limits import Limits
from goalie_sdk.runtime.peer import Peer
from goalie_sdk.runtime.scheduler import BatchScheduler
from goalie_sdk.server.auth import TOKEN_EXPIRED_MESSAGE, AuthConfig, Credentials
from goalie_sdk.server.websocket import WebSocket

_FRAME_BYTES_PER_TOKEN = 1024  # a frame costs one token for each of these, plus one per message
_EXPIRED_CLOSE_DELAY_S = 1.0  # Godot 4 discards the replies that it reads together with a close
_FIXED_LIMITS = {
    "max_name_chars": events.MAX_NAME_CHARS,
    "max_value_chars": events.MAX_VALUE_CHARS,
    "max_props": events.MAX_PROPS,
    "max_candidates": events.MAX_CANDIDATES,
}


@dataclass(frozen=True)
class ServerContext:
    """The objects that a server's connections share.

    Attributes:
        connections_by_player: The connections made with each player's tokens, oldest first.
    """

    engine: Engine
    scheduler: BatchScheduler
    auth: AuthConfig
    limits: Limits
    connections_by_player: dict[str, list[Connection]] = field(default_factory=dict)


class Connection(Peer):
    """The `Handler` and `Peer` that speaks protocol 1 over one websocket."""

    def __init__(self, socket: WebSocket, codec: Codec, context: ServerContext) -> None:
        super().__init__()
        self.connect_time = time.time()
        self._socket, self._codec, self._context = socket, codec, context
        self._frame_remainder: Iterator[IncomingMessage] | None = None  # what exceeded the quota
        self._rate_tokens, self._last_refill_time = context.limits.burst_events, time.monotonic()
        self._max_frame_bytes = context.limits.max_frame_bytes
        if context.auth.requires_game_token:
            self._max_frame_bytes = min(self._max_frame_bytes, context.limits.player_frame_bytes)
        self._credentials = Credentials()
        self.is_authenticated = False

    def handle_readable(self) -> None:
        self._context.scheduler.schedule_batch(self)

    def handle_closed(self) -> None:
        self.is_disconnected = True
        self._context.scheduler.schedule_batch(self)  # messages already received are still applied
        connections_by_player = self._context.connections_by_player
        if self.player and self in (connections := connections_by_player.get(self.player, [])):
            connections.remove(self)
            if not connections:
                del connections_by_player[self.player]

    def fill_inbox(self, quota: int) -> None:
        socket, inbox = self._socket, self.inbox
        if socket.is_read_paused:
            quota //= 2  # it sends faster than it is served; a smaller quota protects other peers
        initial_count, size_cost = len(inbox), 0
        while (capacity := quota - len(inbox)) > 0 and not socket.is_write_paused:
            if self._frame_remainder is not None:
                inbox.extend(islice(self._frame_remainder, capacity))
                if len(inbox) < quota:
                    self._frame_remainder = None
            elif socket.messages:
                frame = socket.pop_message()
                if (frame_bytes := len(frame)) > self._max_frame_bytes:
                    self._reject_connection(WSCloseCode.MESSAGE_TOO_BIG, "the frame is too large")
                    return
                size_cost += frame_bytes // _FRAME_BYTES_PER_TOKEN
                messages = self._codec.decode(frame)
                if type(messages) is list and len(messages) <= capacity:
                    inbox.extend(messages)
                else:
                    self._frame_remainder = iter(messages)
            else:
                break
            if inbox and not self.is_authenticated:
                self._authenticate_client()
        self._apply_rate_limit(size_cost + len(inbox) - initial_count)

    def flush(self) -> bool:
        socket = self._socket
        if self.outbox:
            socket.send(self._codec.encode(self.outbox), is_text=self._codec.is_text)
            self.outbox.clear()
        if socket.is_write_paused:
            return False
        return bool(self.inbox or self._frame_remainder or socket.messages)

    def abort_pending(self) -> None:
        super().abort_pending()
        self._reject_connection(WSCloseCode.INTERNAL_ERROR, "reconnect and resume")

    def handle_hello(self, hello: Hello) -> Reply:
        engine = self._context.engine
        limits = structs.asdict(self._context.limits) | _FIXED_LIMITS
        limits["max_frame_bytes"] = self._max_frame_bytes
        is_recording = engine.recorder.directory is not None
        if (model := engine.recognizer) is None:
            return Welcome(PROTOCOL_VERSION, None, [], is_recording, limits, None)
        goals = list(model.goals)
        return Welcome(PROTOCOL_VERSION, model.id, goals, is_recording, limits, model.props)

    def check_new_session(self, start: events.Start) -> Error | None:
        """Refuse `start` if the token has expired, and have the client reconnect with a new one.

        Later messages are not applied, so the client's resend of them gets their predictions.
        """
        if not self._credentials.has_expired():
            return None
        self._discard_input()
        asyncio.get_running_loop().call_later(
            _EXPIRED_CLOSE_DELAY_S, self._socket.close, WSCloseCode.POLICY_VIOLATION, "unauthorized"
        )
        return Error("unauthorized", TOKEN_EXPIRED_MESSAGE, start.session, retry=True)

    def _authenticate_client(self) -> None:
        """Check the token of the first message, and close the connection if it is refused."""
        context, first_message = self._context, self.inbox[0]
        token = first_message.token if isinstance(first_message, Hello) else None
        try:
            self._credentials = context.auth.authenticate_game(token)
        except Refused as refusal:
            context.engine.error_counts[refusal.code] += 1
            self.outbox.append(Error(refusal.code, refusal.message))
            self.flush()
            self._reject_connection(WSCloseCode.POLICY_VIOLATION, refusal.code)
            return
        self.is_authenticated, self.player = True, self._credentials.player
        if self.player is None:
            self._max_frame_bytes = context.limits.max_frame_bytes
        elif not self.is_disconnected:
            connections = context.connections_by_player.setdefault(self.player, [])
            connections.append(self)
            if len(connections) > context.limits.max_connections_per_player:
                oldest = connections.pop(0)  # the most likely to be half-open
                oldest._reject_connection(WSCloseCode.POLICY_VIOLATION, "too many connections")

    def _reject_connection(self, code: WSCloseCode, reason: str) -> None:
        self._discard_input()
        self._socket.close(code, reason)

    def _discard_input(self) -> None:
        self.inbox.clear()
        self._frame_remainder = None
        self._socket.ignore_further_input()
        self._socket.discard_messages()

    def _apply_rate_limit(self, cost: int) -> None:
        """Take `cost` from the connection's token bucket, or set `is_throttled` and take nothing.

        The bucket is refilled only when it is short, which avoids reading the clock per batch.
        """
        if cost > self._rate_tokens:
            limits, now = self._context.limits, time.monotonic()
            if new_tokens := int((now - self._last_refill_time) * limits.events_per_s):
                capacity = max(cost, limits.burst_events)
                self._rate_tokens = min(self._rate_tokens + new_tokens, capacity)
                self._last_refill_time = now
        self.is_throttled = cost > self._rate_tokens
        if not self.is_throttled:
            self._rate_tokens -= cost
