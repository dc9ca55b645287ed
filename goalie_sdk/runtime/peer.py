"""The interface between the engine and a source of messages."""

from collections import deque

from goalie_sdk.events import Start
from goalie_sdk.protocol import Error, Hello, IncomingMessage, Reply

MAX_DEFERRED_MESSAGES = 1024  # a peer whose `deferred_count` reaches this is not read


class Peer:
    """A source of messages: a connection, or the game that embeds the runtime.

    Attributes:
        player: If set, the peer may access only this player's sessions.
        is_throttled: While true, its events are refused with `rate_limited`. Admission sets it if
            the quota of `player` is exhausted, and `fill_inbox` clears it.
        is_disconnected: True once replies can no longer be delivered.
        deferred_count: The number of its messages that wait in suspended sessions.
        connect_time: The Unix time at which a client that can fail over connected.
        encodes_replies: Whether its replies are serialized, or passed to the game as objects.
    """

    encodes_replies = True

    def __init__(self) -> None:
        self.inbox: deque[IncomingMessage] = deque()
        self.outbox: list[Reply] = []
        self.player: str | None = None
        self.is_throttled = self.is_disconnected = False
        self.deferred_count = 0
        self.connect_time = 0.0

    def fill_inbox(self, quota: int) -> None:
        """Move received messages to `inbox` until it holds `quota` of them."""

    def flush(self) -> bool:
        """Deliver and clear `outbox`. Return whether more input is waiting."""
        raise NotImplementedError

    def abort_pending(self) -> None:
        """Clear `inbox` and `outbox` after `Engine.process_batch` raised.

        Subclasses also fail their pending requests.
        """
        self.inbox.clear()
        self.outbox.clear()

    def check_new_session(self, start: Start) -> Error | None:
        """Return the error reply if this peer's credentials may not open a session now."""
        return None

    def handle_hello(self, hello: Hello) -> Reply:
        """Return the reply to a `hello` message."""
        raise NotImplementedError
