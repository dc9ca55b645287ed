"""The set of open sessions: opening, resuming, ownership checks, limits and removal."""

from collections import Counter

from msgspec import structs

from goalie_sdk.errors import Refused
from goalie_sdk.events import Start
from goalie_sdk.holdout import Holdout
from goalie_sdk.protocol import Error, IncomingMessage, Started
from goalie_sdk.recording.history import SessionHistory
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.runtime.batch import Batch
from goalie_sdk.runtime.executors.base import Executor
from goalie_sdk.runtime.failures import build_start_error
from goalie_sdk.runtime.limits import Limits
from goalie_sdk.runtime.live_session import LiveSession
from goalie_sdk.runtime.peer import Peer
from goalie_sdk.runtime.player_quota import PlayerQuotas

FORBIDDEN_MESSAGE = "The session belongs to another player"
RATE_LIMITED_MESSAGE = "The player or connection exceeds its limit of events or bytes per second"


class SessionRegistry:
    """Opens and removes sessions.

    Attributes:
        sessions: The open sessions by id, oldest first.
        forced_ids: Includes every open session that has a forced intent.
        executor: Holds the recognizer state of the sessions.
        player_quotas: The usage of each player who connects with a player token.
        woken_peers: The peers that a resumed session gave input or output during this batch.
    """

    def __init__(
        self, recorder: Recorder, limits: Limits, executor: Executor, holdout: Holdout
    ) -> None:
        self._holdout = holdout
        self._recorder, self._limits, self.executor = recorder, limits, executor
        self._session_counts: Counter[str] = Counter()  # by `LiveSession.owner`
        self.sessions: dict[str, LiveSession] = {}
        self.player_quotas = PlayerQuotas(limits)
        self.forced_ids: set[str] = set()
        self.woken_peers: set[Peer] = set()

    def can_access(self, peer: Peer, history: SessionHistory, message: IncomingMessage) -> bool:
        """Return whether any player that `peer` or `message` names is the player of `history`."""
        players = {peer.player, message.player if isinstance(message, Start) else None}
        get_recorded_name = self._recorder.get_recorded_name
        return all(get_recorded_name(player) == history.player for player in players if player)

    def open_session(self, peer: Peer, start: Start, batch: Batch) -> None:
        """Handle a `start` for a session that is not open. It resumes if the recording has it."""
        if refusal := self._check_start(peer, start):
            batch.add_reply(peer, refusal)
            return
        start = structs.replace(start, player=peer.player or start.player)
        history = self._recorder.open_session(start, peer.connect_time)
        if peer.player:
            quota = self.player_quotas[peer.player]
            quota.charge_opening(start, history.next_seq, batch.start_time)
        try:
            session = self._create_session(peer, start, history)
            can_confirm = self.executor.open_session(session)
        except Exception as error:
            self._recorder.close_session(history)
            batch.add_reply(peer, build_start_error(start.session, error))
            return
        if session.owner:
            self._session_counts[session.owner] += 1
        self.sessions[start.session] = session
        if session.intents.forced_goal:
            self.forced_ids.add(start.session)
        session.last_active_time = batch.start_time
        if can_confirm:
            self.confirm_start(session, None, batch)

    def confirm_start(
        self, session: LiveSession, error: BaseException | None, batch: Batch
    ) -> None:
        """Reply to a new session's `start`. If the executor raised `error`, remove the session."""
        session_id = session.start.session
        if error:
            batch.add_reply(session.peer, build_start_error(session_id, error))
            self.remove_session(session)
            return
        if not session.history.exists_in_recording:
            batch.records.append_event(session.history.start)
        _send_started(session, batch)

    def reattach_session(
        self, peer: Peer, start: Start, session: LiveSession, batch: Batch
    ) -> None:
        """Handle a `start` for an open session: `peer` takes it over."""
        session.peer, session.last_active_time = peer, batch.start_time
        session.window.awaits_resend = False
        session.update_reply_options(start)
        if not start.record:
            session.history.stop_recording()
        _send_started(session, batch)

    def remove_session(self, session: LiveSession) -> None:
        """Remove `session` from memory. A later `start` resumes it from the recording."""
        del self.sessions[session.start.session]
        self.forced_ids.discard(session.start.session)
        self.executor.close_session(session)
        if session.is_suspended:
            session.resume_processing()
        self._recorder.close_session(session.history)
        if session.owner:
            self._session_counts[session.owner] -= 1
            if not self._session_counts[session.owner]:
                del self._session_counts[session.owner]

    def _check_start(self, peer: Peer, start: Start) -> Error | None:
        """Return the error reply if `peer` may not open another session now."""
        session_id, limits = start.session, self._limits
        if refusal := peer.check_new_session(start):
            return refusal
        if peer.player and start.player not in (None, peer.player):
            return Error("forbidden", "The token is for another player", session_id)
        if peer.is_throttled:
            return Error("rate_limited", RATE_LIMITED_MESSAGE, session_id, retry=True)
        if len(self.sessions) >= limits.max_sessions:
            message = f"The limit of {limits.max_sessions} open sessions is reached"
            return Error("too_many_sessions", message, session_id, retry=True)
        if peer.player and self._session_counts[peer.player] >= limits.max_sessions_per_player:
            message = f"A player may have {limits.max_sessions_per_player} sessions open"
            return Error("too_many_sessions", message, session_id, retry=True)
        return None

    def _create_session(self, peer: Peer, start: Start, history: SessionHistory) -> LiveSession:
        """A resumed session keeps the model inputs and the arm of its first `start`."""
        if not self.can_access(peer, history, start):
            raise Refused("forbidden", FORBIDDEN_MESSAGE)
        player = start.player or start.session
        if arm := start.arm or (None if start.local else self._holdout.assign_arm(player)):
            fraction = None if start.arm else self._holdout.fraction
            history.start = structs.replace(
                history.start, arm=arm, experiment=self._holdout.experiment, holdout=fraction
            )
        if history.exists_in_recording:
            self._recorder.load_start(history)
        first = history.start
        start = structs.replace(
            start, candidates=first.candidates, world=first.world, context=first.context,
            achieved=first.achieved, arm=first.arm,
        )  # fmt: skip
        if pipeline := self.executor.pipeline:
            pipeline.recognizer.get_session_goals(start)  # raises if it rejects `start.world`
        session = LiveSession(start, history, peer, self.woken_peers)
        if history.exists_in_recording:
            forced_events = self._recorder.read_forced_events(history)
            session.intents.restore_forced(forced_events, history.next_seq)
        return session


def _send_started(session: LiveSession, batch: Batch) -> None:
    """Reply to a `start`. The state of a suspended session is restated after its rebuild."""
    next_seq = session.window.next_seq
    batch.add_reply(session.peer, Started(session.start.session, next_seq, session.start.arm))
    if not session.is_suspended:
        for update in session.intents.restate_updates(next_seq):
            batch.add_reply(session.peer, update)
