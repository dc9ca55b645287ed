"""Finds open sessions by a part of their id or player."""

import heapq
from enum import IntEnum

from goalie_sdk.runtime.engine import Engine

_SESSIONS_SEARCHED_PER_SNAPSHOT = 10_000


class Match(IntEnum):
    """How closely a session's id or player matches a search text, ignoring case."""

    NONE = 0
    PARTIAL = 1
    EXACT = 2


class SessionSearch:
    """Scans the open sessions repeatedly, newest first, one slice per snapshot.

    Attributes:
        has_scanned_all: True after the first complete scan.
    """

    def __init__(self, engine: Engine, text: str) -> None:
        self._sessions = engine.registry.sessions
        self.text, self._folded_text = text, text.casefold()
        self._recorded_name = engine.recorder.get_recorded_name(text)
        self._remaining_ids: list[str] = []
        self.has_scanned_all = False

    def scan_slice(self, max_count: int) -> list[str]:
        """Return the ids of the best `max_count` matches in the next slice."""
        self._remaining_ids = remaining_ids = self._remaining_ids or list(self._sessions)
        slice_ids = remaining_ids[-_SESSIONS_SEARCHED_PER_SNAPSHOT:]
        del remaining_ids[-_SESSIONS_SEARCHED_PER_SNAPSHOT:]
        self.has_scanned_all |= not remaining_ids
        best_ids = heapq.nlargest(max_count, [self.text, *reversed(slice_ids)], self.match_session)
        return list(filter(self.match_session, best_ids))

    def match_session(self, session_id: str) -> Match:
        """Return `Match.NONE` also if the session is not open."""
        if (session := self._sessions.get(session_id)) is None:
            return Match.NONE
        player, text = session.history.player, self._folded_text
        folded_id, folded_player = session_id.casefold(), player.casefold()
        if player == self._recorded_name or text in (folded_id, folded_player):
            return Match.EXACT
        return Match.PARTIAL if text in folded_id or text in folded_player else Match.NONE
