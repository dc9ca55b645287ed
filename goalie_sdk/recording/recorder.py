"""Recording policy: which sessions are stored, and how write failures become gap records."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from threading import RLock

from msgspec import structs

from goalie_sdk.events import Event, Start
from goalie_sdk.locking import call_with_lock
from goalie_sdk.recording import privacy, tombstones
from goalie_sdk.recording.database import STORAGE_ERRORS
from goalie_sdk.recording.fork import protect_from_fork
from goalie_sdk.recording.history import SessionHistory
from goalie_sdk.recording.journal import JournalEntry
from goalie_sdk.recording.lookup import SessionLookup
from goalie_sdk.recording.pending_events import PendingEvents
from goalie_sdk.recording.records import (
    START_SEQ,
    Forced,
    Record,
    RecordBatch,
    RecordedEvent,
    build_record,
)
from goalie_sdk.recording.writer import SEGMENT_BYTES, RecordingWriter

_log = logging.getLogger(__name__)


class Recorder:
    """Stores batches of events, and reads a session's events back. It raises no storage errors.

    Args:
        directory: The recording directory. If None, sessions keep only an in-memory history.
        pseudonym_key: If set, players are recorded under pseudonyms derived from this key.
        retry_interval_s: The minimum time between write attempts after a failure.
        segment_bytes: See `RecordingWriter`.

    Attributes:
        failure: The storage error's message while writes are failing, otherwise None.
        lost_event_count: The number of events that were not stored. Gap records cover them.
        goal_renames: The goal renames of the serving models, which readers need to compare the
            recorded predictions with the recorded goals.
        on_failure_change: Called when `failure` is set or cleared.
        lock: Held while the files are used, so that another thread can close them before a fork.
    """

    def __init__(
        self,
        directory: Path | None,
        *,
        pseudonym_key: str | None = None,
        retry_interval_s: float = 1.0,
        segment_bytes: int = SEGMENT_BYTES,
    ) -> None:
        self.directory, self._pseudonym_key = directory, pseudonym_key
        self._key_id = privacy.compute_key_id(pseudonym_key) if pseudonym_key else None
        self._segment_bytes, self.lock = segment_bytes, RLock()
        self._lookup: SessionLookup | None = None  # None while the files are closed
        self._open_histories: dict[str, SessionHistory] = {}
        self._pending_events = PendingEvents()
        self._retry_interval_s, self._next_retry_time = retry_interval_s, 0.0
        self._must_check_erasures = False
        self._tombstone_version: tuple[float, ...] | None = ()  # None forces a check
        self.failure: str | None = None
        self.lost_event_count = 0
        self.goal_renames: dict[str, str] = {}
        self.on_failure_change: Callable[[], None] = lambda: None
        if directory is not None:
            protect_from_fork(self)
            call_with_lock(self.lock, self._open_files)

    def _open_files(self, *, create: bool = False) -> SessionLookup:
        assert self.directory
        writer = RecordingWriter(self.directory, segment_bytes=self._segment_bytes, create=create)
        self._lookup, self._must_check_erasures = SessionLookup(writer), True
        return self._lookup

    def close_files(self) -> None:
        """Sync and close all files, and release the file lock. A later call opens them again."""
        call_with_lock(self.lock, self._close_lookup)

    def _close_lookup(self) -> None:
        lookup, self._lookup = self._lookup, None
        if lookup:
            lookup.close()

    def get_recorded_name(self, player: str) -> str:
        """Return `player`, or its pseudonym if a pseudonym key is set."""
        key = self._pseudonym_key
        return privacy.compute_pseudonym(player, key) if key else player

    def open_session(self, start: Start, connect_time: float = 0.0) -> SessionHistory:
        """Return a session's history, which continues the recorded session of that id, if any.

        Args:
            connect_time: The Unix time at which the client connected, if it can fail over.
        """
        player = self.get_recorded_name(start.player or start.session)
        history = SessionHistory(start, player, connect_time)
        self._open_histories[start.session] = history
        if not (self.directory and start.record):
            history.stop_recording()
            return history
        try:
            call_with_lock(self.lock, self._find_stored_session, history)
        except STORAGE_ERRORS as error:
            self._must_check_erasures, self._tombstone_version = True, None
            self._set_failure(error)
        return history

    def _find_stored_session(self, history: SessionHistory) -> None:
        lookup = self._lookup or self._open_files()
        if stored_session := lookup.find_session(history.session):
            player, last_seq = stored_session
            # A session that began before pseudonyms were enabled continues under a pseudonym.
            is_plain_name = player == history.sent_player or not privacy.is_pseudonym(player)
            history.player = self.get_recorded_name(player) if is_plain_name else player
            history.next_seq, history.exists_in_recording = last_seq + 1, True
        if tombstones.find_erased(lookup.writer.directory, [history]):
            history.stop_recording()

    def load_start(self, history: SessionHistory) -> None:
        """Replace `history.start` with the recorded `start`, if there is one."""
        first_page = self._read_page(history, START_SEQ - 1)
        if record := next((record for record in first_page if record.kind == "start"), None):
            history.start = record.to_start(history.session)

    def read_forced_events(self, history: SessionHistory) -> list[Forced | Event]:
        """Return the session's last `Forced`, if any, and the later events that can end it."""
        session, kinds = history.session, ("forced", "achieved", "abandoned", "end")
        records = self._read_records(lambda lookup: lookup.read_records(session, kinds))
        forced = next((item for item in reversed(records) if item.kind == "forced"), None)
        if not forced:
            return []
        events = {item.seq: item.to_event(session) for item in records if item.seq > forced.seq}
        return [Forced(session, forced.seq, forced.name), *filter(None, events.values())]

    def close_session(self, history: SessionHistory) -> None:
        """Stop tracking a session that has ended or been evicted."""
        del self._open_histories[history.session]

    def iter_events(self, history: SessionHistory) -> Iterator[Event]:
        """Yield a session's events lazily, including those written during the iteration."""
        records = self.iter_records(history, START_SEQ)
        return filter(None, (record.to_event(history.session) for record in records))

    def iter_records(self, history: SessionHistory, after_seq: int) -> Iterator[Record]:
        """Like `iter_events`, for the records with `seq > after_seq`."""
        while page := self._read_page(history, after_seq):
            after_seq = page[-1].seq
            yield from page

    def _read_page(self, history: SessionHistory, after_seq: int) -> list[Record]:
        if history.memory_buffers is not None:
            return history.read_buffered_records(after_seq)
        return self._read_records(lambda lookup: lookup.read_page(history.session, after_seq))

    def _read_records(self, read: Callable[[SessionLookup], list[Record]]) -> list[Record]:
        try:
            return call_with_lock(self.lock, lambda: read(self._lookup or self._open_files()))
        except STORAGE_ERRORS as error:
            self._set_failure(error)
            return []

    def write_batch(self, batch: RecordBatch) -> None:
        """Commit `batch`, whose sessions must be open."""
        if self.failure and time.monotonic() < self._next_retry_time:
            self._queue_gaps(batch)
            return
        try:
            call_with_lock(self.lock, self._commit_after_pending, batch)
        except STORAGE_ERRORS as error:
            self._set_failure(error)
            self._queue_gaps(batch)
            return
        if self.failure and self._lookup:
            self.failure = None
            message = "Recording works again; %d events in total are recorded as gaps"
            _log.warning(message, self.lost_event_count)
            self.on_failure_change()

    def check_storage(self) -> None:
        """Retry after a failure, and replace a deleted file. Call it periodically."""
        if lookup := self._lookup:
            call_with_lock(self.lock, lookup.check_files)
        self.write_batch(RecordBatch())

    def _commit_after_pending(self, batch: RecordBatch) -> None:
        if self._lookup and self._lookup.writer.needs_new_file:
            self._replace_file(self._lookup)
        if self._pending_events:
            self._commit_events(self._pending_events)
            self._pending_events.clear()
        self._commit_batch(self._open_histories, batch)

    def _replace_file(self, old_lookup: SessionLookup) -> None:
        """Continue in a new file, with the `start` of each open session and the last commits."""
        writer = self._open_files(create=True).writer
        entries = old_lookup.writer.read_unsynced_entries()
        old_lookup.close()
        message = "%s or a side file was deleted or is damaged. Recording continues in %s."
        _log.error(message, old_lookup.writer.path, writer.path)
        self._commit_events({history: [history.start] for history in self._open_histories.values()})
        for entry in entries:
            sessions = [event.session for event in entry.events]
            histories = (
                self._open_histories.get(session) or SessionHistory(Start(session), player)
                for session, player in zip(sessions, entry.players, strict=True)
            )
            if not tombstones.find_erased(writer.directory, histories):
                writer.append_entry(entry, sessions)

    def _commit_events(
        self, events_by_history: Mapping[SessionHistory, Sequence[RecordedEvent]]
    ) -> None:
        batch = RecordBatch()
        for event in chain.from_iterable(events_by_history.values()):
            batch.append_event(event)
        self._commit_batch({history.session: history for history in events_by_history}, batch)

    def _commit_batch(self, histories: dict[str, SessionHistory], batch: RecordBatch) -> None:
        if self.directory and batch.events and not self._lookup:
            self._open_files()
        while True:
            if self._must_check_erasures:
                self._stop_recording_erased_sessions()
            sessions, players = [], []
            for event in batch.events:
                if (history := histories[event.session]).memory_buffers is None:
                    sessions.append(history.session)
                    players.append(history.player)
            if len(sessions) < len(batch.events):
                batch = _buffer_unrecorded(histories, batch)
            if not (self._lookup and sessions):
                return
            entry = JournalEntry(
                time.time(), batch.events, players,
                batch.predictions, batch.confidences, batch.intents, batch.models,
                self.goal_renames, self._key_id,
                batch.quit_risks, batch.struggles, batch.likely_goals,
            )  # fmt: skip
            if self._lookup.writer.append_entry(entry, sessions):
                return
            self._must_check_erasures = True

    def _stop_recording_erased_sessions(self) -> None:
        assert self.directory
        version = tombstones.read_tombstone_version(self.directory)
        if version != self._tombstone_version:
            histories = {*self._open_histories.values(), *self._pending_events}
            for history in tombstones.find_erased(self.directory, histories):
                history.stop_recording()
        self._must_check_erasures, self._tombstone_version = False, version

    def _set_failure(self, error: Exception) -> None:
        self._next_retry_time = time.monotonic() + self._retry_interval_s
        if not self.failure:
            self.failure = str(error) or type(error).__name__
            _log.error("Recording failed: %s. Predictions continue unrecorded.", self.failure)
            self.on_failure_change()

    def _queue_gaps(self, batch: RecordBatch) -> None:
        """Count the lost events, and merge them into one pending gap per session."""
        for event in _buffer_unrecorded(self._open_histories, batch).events:
            self.lost_event_count += not isinstance(event, Start | Forced)
            self._pending_events.add_lost_event(self._open_histories[event.session], event)

    def close(self) -> None:
        """Try once more to write the pending gaps, and close the files."""
        self._next_retry_time = 0.0
        self.check_storage()
        self.close_files()


def _buffer_unrecorded(histories: dict[str, SessionHistory], batch: RecordBatch) -> RecordBatch:
    """Buffer the events of unrecorded sessions in memory, and return the remaining ones."""
    indices = []
    for index, event in enumerate(batch.events):
        if (history := histories[event.session]).memory_buffers is None:
            indices.append(index)
        else:
            history.buffer_record(build_record(event))
    if not indices:
        return RecordBatch()
    lists = structs.astuple(batch)
    return RecordBatch(
        *([items[index] for index in indices if index < len(items)] for items in lists)
    )
