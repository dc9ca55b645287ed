"""The peer through which `Runtime` and `SyncRuntime` talk to their engine."""

import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, get_args

from goalie_sdk.events import Event, Start
from goalie_sdk.protocol import Error, Reply, SessionUpdate
from goalie_sdk.runtime.peer import Peer
from goalie_sdk.runtime.registry import SessionRegistry
from goalie_sdk.session import Session

type SessionMessage = Start | Event | Error

_UPDATE_TYPES = frozenset(get_args(SessionUpdate))


class EmbeddedPeer(Peer):
    """The host game as a peer. A session's replies arrive in the order of its messages.

    Attributes:
        callbacks: By session id, one callback for each message that has no reply yet.
        handles: The `Session` objects that the game still references, by id.
        interrupted_ids: The sessions whose message was in progress when an exception, such as
            `KeyboardInterrupt`, ended a call or a batch.
    """

    encodes_replies = False

    def __init__(self, registry: SessionRegistry) -> None:
        super().__init__()
        self._registry = registry
        self.callbacks: dict[str | None, deque[Callable[[Reply], None]]] = {}
        self.handles: weakref.WeakValueDictionary[str, Session[Any]] = weakref.WeakValueDictionary()
        self.interrupted_ids: set[str | None] = set()
        self._unreferenced_ids: deque[str] = deque()
        self._undelivered_updates: deque[SessionUpdate] = deque()

    def add_handle(self, handle: Session[Any]) -> None:
        """Deliver updates to `handle`, and remove its session once it is garbage-collected."""
        self.handles[handle.id] = handle
        weakref.finalize(handle, self._unreferenced_ids.append, handle.id)

    def fill_inbox(self, quota: int) -> None:
        """Remove the unreferenced sessions with no pending work. The runtime fills `inbox`."""
        unreferenced_ids = self._unreferenced_ids
        while unreferenced_ids and unreferenced_ids[0] not in self.callbacks:
            session_id = unreferenced_ids.popleft()
            session = self._registry.sessions.get(session_id)
            if session and session_id not in self.handles:
                if session.is_suspended:
                    unreferenced_ids.append(session_id)
                    break
                self._registry.remove_session(session)

    def abort_pending(self) -> None:
        self.interrupted_ids.update(self.callbacks)
        super().abort_pending()
        pending_callbacks, self.callbacks = self.callbacks, {}
        for session_id, callbacks in pending_callbacks.items():
            for callback in callbacks:
                callback(Error("unavailable", "The runtime was interrupted", session_id))

    def flush(self) -> bool:
        reply: Any
        for reply in self.outbox:
            if type(reply) in _UPDATE_TYPES:
                self._undelivered_updates.append(reply)
            else:
                callbacks = self.callbacks[reply.session]
                callbacks.popleft()(reply)
                if not callbacks:
                    del self.callbacks[reply.session]
        self.outbox.clear()
        # Updates go last, because their callbacks may send events and so re-enter this method.
        while self._undelivered_updates:
            update = self._undelivered_updates.popleft()
            if handle := self.handles.get(update.session):
                handle.handle_update(update)
        return bool(self.inbox)
