"""Decides for each message whether it joins the batch, is answered directly or must wait.

While a session has pending events, any message other than its next event waits for a later batch.
So no reply depends on how the messages are batched.
"""

from collections.abc import Iterable

from goalie_sdk.events import Ack, Action, End, Event, Start
from goalie_sdk.protocol import Error, Hello, IncomingMessage, Ping, Pong, Reply
from goalie_sdk.recording.records import Gap
from goalie_sdk.runtime.batch import Batch
from goalie_sdk.runtime.live_session import LiveSession
from goalie_sdk.runtime.peer import MAX_DEFERRED_MESSAGES, Peer
from goalie_sdk.runtime.registry import FORBIDDEN_MESSAGE, RATE_LIMITED_MESSAGE, SessionRegistry

_UNKNOWN_SESSION_MESSAGE = "The session is not open: send `start`"


def admit_messages(
    registry: SessionRegistry, peers: Iterable[Peer], quota: int, batch: Batch
) -> None:
    """Fill each peer's inbox, and take up to `quota` messages from it, in order."""
    get_session, events, sessions = registry.sessions.get, batch.events, batch.sessions
    for peer in peers:
        peer.fill_inbox(quota)
        inbox, remaining_count = peer.inbox, quota
        player_quota = registry.player_quotas[peer.player] if peer.player else None
        while inbox and remaining_count:
            if player_quota and player_quota.is_exhausted(batch.start_time):
                peer.is_throttled = True
            message = inbox.popleft()
            remaining_count -= 1
            if (  # the fast path: an in-order action from the session's current peer
                type(message) is Action
                and (session := get_session(message.session)) is not None
                and (seq := message.seq) == (window := session.window).next_seq
                and seq - window.first_pending_seq < window.max_pending_count
                and session.peer is peer
                and not peer.is_throttled
            ):
                window.next_seq = seq + 1
                events.append(message)
                sessions.append(session)
                if player_quota:
                    player_quota.charge_message(message, batch.start_time)
            elif not _handle_message(registry, peer, message, batch):
                inbox.appendleft(message)
                break


def _handle_message(
    registry: SessionRegistry, peer: Peer, message: IncomingMessage, batch: Batch
) -> bool:
    """Admit, answer or defer `message`. Return False if it must stay in the inbox."""
    if isinstance(message, Hello | Ping):
        batch.add_reply(peer, peer.handle_hello(message) if isinstance(message, Hello) else Pong())
        return True
    session_id, seq = message.session, getattr(message, "seq", None)
    session = registry.sessions.get(session_id) if session_id else None
    if session is None:
        if isinstance(message, Start):
            registry.open_session(peer, message, batch)
        elif isinstance(message, Error):  # the codec's substitute for an invalid message
            batch.add_reply(peer, message)
        else:
            error = Error("unknown_session", _UNKNOWN_SESSION_MESSAGE, session_id, seq)
            batch.add_reply(peer, error)
    elif not registry.can_access(peer, session.history, message):
        batch.add_reply(peer, Error("forbidden", FORBIDDEN_MESSAGE, session_id, seq))
    elif session.is_suspended:
        if peer.deferred_count >= MAX_DEFERRED_MESSAGES:
            return False
        session.defer_message(peer, message)
    elif session.window.has_pending_events and not _can_follow_pending(peer, session, message):
        return False
    elif isinstance(message, Start):
        registry.reattach_session(peer, message, session, batch)
    elif isinstance(message, Error) and seq is None:
        batch.add_reply(peer, message)
    else:
        session.peer, session.last_active_time = peer, batch.start_time
        if reply := _admit_event(registry, peer, session, message, batch):
            batch.add_reply(peer, reply)
            for snapshot in session.intents.publish_snapshot(session.window.first_pending_seq):
                batch.add_reply(peer, snapshot)  # the last resent event may be invalid
    return True


def _can_follow_pending(peer: Peer, session: LiveSession, message: IncomingMessage) -> bool:
    """Return whether `message` may join the batch that holds the session's pending events."""
    return (
        isinstance(message, Event)
        and session.window.can_extend_batch(message.seq)
        and session.peer is peer
        and not peer.is_throttled
    )


def _admit_event(
    registry: SessionRegistry, peer: Peer, session: LiveSession, event: Event | Error, batch: Batch
) -> Reply | None:
    """Add `event` to the batch and return None, or return its direct reply.

    An `Error` stands for an invalid event. It and any skipped `seq` values are recorded as a gap.
    """
    session_id, seq, window = session.start.session, event.seq, session.window
    assert seq is not None
    if seq < window.next_seq:
        return event if isinstance(event, Error) else Ack(session_id, seq)
    if peer.is_throttled:
        window.require_resend()
        return Error("rate_limited", RATE_LIMITED_MESSAGE, session_id, seq, retry=True)
    if window.awaits_resend and seq > window.next_seq:
        message = f"Resend from seq {window.next_seq}"
        return Error("unavailable", message, session_id, seq, retry=True)
    window.awaits_resend = False
    if peer.player:
        registry.player_quotas[peer.player].charge_message(event, batch.start_time)
    if isinstance(event, Error):
        _record_gap(session, seq + 1, "invalid_message", batch)
        return event
    if seq > window.next_seq:
        _record_gap(session, seq, "skipped", batch)
    window.admit_event(is_last=isinstance(event, End))
    batch.add_event(session, event)
    return None


def _record_gap(session: LiveSession, end_seq: int, reason: str, batch: Batch) -> None:
    """Record the events from `next_seq` up to, but excluding, `end_seq` as missing."""
    missing_count = end_seq - session.window.next_seq
    session.window.reset_to(end_seq)
    batch.records.append_event(Gap(session.start.session, end_seq - 1, reason, missing_count))
