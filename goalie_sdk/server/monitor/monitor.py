"""Selects the sessions that each monitor page displays, and sends it two snapshots a second.

Events are observed only while a page is open, at one dictionary lookup each. A snapshot reads a
bounded number of sessions, however many are open.
"""

import asyncio
import heapq
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import msgspec
from picows import WSCloseCode

from goalie_sdk.errors import Refused
from goalie_sdk.events import Event, Message, Name
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.pipeline.replies import StepResult
from goalie_sdk.protocol import Error, Hello
from goalie_sdk.runtime.engine import Engine
from goalie_sdk.server.auth import AuthConfig
from goalie_sdk.server.monitor.recent_events import RecentEvents
from goalie_sdk.server.monitor.search import Match, SessionSearch
from goalie_sdk.server.monitor.snapshot import Card, build_card, build_overview
from goalie_sdk.server.websocket import WebSocket

_MAX_VISIBLE_SESSIONS = 24
_SNAPSHOT_INTERVAL_S = 0.5
_INACTIVITY_TIMEOUT_S = 10.0  # after this, an active session may replace a visible one
_MAX_ERROR_CHARS = 200


class Force(Message, frozen=True):
    """Commit `session` to `goal`. None releases its intent."""

    session: Name
    goal: Name | None


class Watch(Message, frozen=True):
    """Sets a page's view.

    Attributes:
        text: If set, only forced sessions and those whose id or player contains it are displayed.
        pinned_ids: The sessions of the hovered and the focused card, which are never replaced.
    """

    text: Name | None = None
    pinned_ids: tuple[Name | None, Name | None] = msgspec.field(default=(None, None), name="held")


_decode_request = msgspec.json.Decoder(Hello | Force | Watch).decode


class Viewer:
    """The `Handler` of one open monitor page.

    Attributes:
        visible_ids: The sessions that the page displays.
    """

    def __init__(self, socket: WebSocket, monitor: Monitor, auth: AuthConfig) -> None:
        self._socket, self._monitor, self._auth = socket, monitor, auth
        self._pinned_ids: Sequence[str | None] = ()
        self._search: SessionSearch | None = None
        self.is_authenticated = False
        self.visible_ids: list[str] = []

    def handle_readable(self) -> None:
        while self._socket.messages and not self._socket.is_write_paused:
            self._handle_request(self._socket.pop_message())

    def handle_closed(self) -> None:
        self._monitor.viewers.discard(self)

    def select_sessions(self, active_ids: Iterable[str], forced_ids: Sequence[str]) -> None:
        """Update `visible_ids`. A session stays visible while it is active or pinned.

        Exact matches of a search come first. `forced_ids` are added, whatever the search.
        """
        sessions, search = self._monitor.engine.registry.sessions, self._search
        if search:
            new_ids = search.scan_slice(_MAX_VISIBLE_SESSIONS)
            candidate_ids = filter(search.match_session, [*self.visible_ids, *new_ids])
        else:
            new_ids = [*active_ids, *islice(reversed(sessions), _MAX_VISIBLE_SESSIONS)]
            candidate_ids = filter(sessions.__contains__, [*self.visible_ids, *new_ids])
        inactivity_cutoff = time.monotonic() - _INACTIVITY_TIMEOUT_S

        def get_priority(session_id: str) -> tuple[Match, bool, bool]:
            is_active = sessions[session_id].last_active_time > inactivity_cutoff
            return self._match_session(session_id), session_id in self._pinned_ids, is_active

        best_ids = heapq.nlargest(_MAX_VISIBLE_SESSIONS, dict.fromkeys(candidate_ids), get_priority)
        self.visible_ids = list(dict.fromkeys([*best_ids, *forced_ids]))

    def send_snapshot(self, overview: dict[str, object], cards: Mapping[str, Card]) -> None:
        """Send `overview`, the state of the search, and the visible ones of `cards`."""
        sessions = [
            {**cards[session_id], "match": self._match_session(session_id).name.lower()}
            for session_id in self.visible_ids
        ]
        is_searching = self._search is not None and not self._search.has_scanned_all
        self.send({**overview, "sessions": sessions, "searching": is_searching})

    def _match_session(self, session_id: str) -> Match:
        return self._search.match_session(session_id) if self._search else Match.NONE

    def send(self, message: object) -> None:
        """Send `message` as JSON, or drop it if the page is not reading."""
        if not self._socket.is_write_paused:
            self._socket.send(msgspec.json.encode(message), is_text=True)

    def _handle_request(self, payload: bytes) -> None:
        try:
            request = _decode_request(payload)
            if not self.is_authenticated:
                token = request.token if isinstance(request, Hello) else None
                self._auth.authenticate_operator(token)
                self.is_authenticated = True
                self._monitor.add_viewer(self)
            if isinstance(request, Force):
                self._monitor.engine.force_intent(request.session, request.goal)
            elif isinstance(request, Watch):
                self._update_view(request)
        except Refused as refusal:
            self.send(Error(refusal.code, refusal.message))
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            self.send(Error("invalid_message", str(error)[:_MAX_ERROR_CHARS]))
        if not self.is_authenticated:
            self._socket.close(WSCloseCode.POLICY_VIOLATION, "unauthorized")
            self._socket.discard_messages()

    def _update_view(self, watch: Watch) -> None:
        self._pinned_ids = watch.pinned_ids
        if watch.text is None:
            self._search = None
        elif not self._search or self._search.text != watch.text:
            self._search = SessionSearch(self._monitor.engine, watch.text)


class Monitor:
    """Observes an engine for as long as it has viewers."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.viewers: set[Viewer] = set()
        self._recent_events: dict[str, RecentEvents] = {}  # by session id
        self._free_capacity = 0  # of `_recent_events`, for sessions that no page displays yet

    def add_viewer(self, viewer: Viewer) -> None:
        """Start sending snapshots to `viewer`."""
        self.viewers.add(viewer)
        if self.engine.observer is None:
            self.engine.observer = self._observe_step
            self._publish_periodically()

    def publish_snapshots(self) -> None:
        """Send each viewer a snapshot, and discard the events of sessions that none displays."""
        sessions, forced_ids = self.engine.registry.sessions, self._find_forced_ids()
        for viewer in self.viewers:
            viewer.select_sessions(self._recent_events, forced_ids)
        self._recent_events = {
            session_id: self._recent_events.get(session_id) or RecentEvents()
            for viewer in self.viewers
            for session_id in viewer.visible_ids
        }
        self._free_capacity = 2 * _MAX_VISIBLE_SESSIONS
        cards = {}
        for session_id, recent in self._recent_events.items():
            recent.load_history(sessions[session_id], self.engine.recorder)
            cards[session_id] = build_card(sessions[session_id], recent)
        overview = build_overview(self.engine)
        for viewer in list(self.viewers):
            viewer.send_snapshot(overview, cards)

    def _find_forced_ids(self) -> list[str]:
        registry = self.engine.registry
        registry.forced_ids = {
            session_id
            for session_id in registry.forced_ids
            if registry.sessions[session_id].intents.forced_goal
        }
        return heapq.nsmallest(_MAX_VISIBLE_SESSIONS, registry.forced_ids)

    def _publish_periodically(self) -> None:
        if self.viewers:
            asyncio.get_running_loop().call_later(_SNAPSHOT_INTERVAL_S, self._publish_periodically)
        else:
            self.engine.observer = None
        self.publish_snapshots()

    def _observe_step(
        self, events: Sequence[Event], pipeline: Pipeline | None, result: StepResult | None
    ) -> None:
        recent_events = self._recent_events
        for index, event in enumerate(events):
            if (recent := recent_events.get(event.session)) is None:
                if not self._free_capacity:
                    continue
                self._free_capacity -= 1
                recent = recent_events[event.session] = RecentEvents()
            recent.add_event(event, pipeline, result, index)
