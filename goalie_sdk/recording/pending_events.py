"""What a recorder keeps of the events that it could not store."""

from goalie_sdk.recording.history import SessionHistory
from goalie_sdk.recording.records import Forced, Gap, RecordedEvent, RecordedStart

_MAX_PENDING_SESSIONS = 100_000  # further sessions get no gap record, only missing `seq` values


class PendingEvents(dict[SessionHistory, list[RecordedEvent]]):
    """The records to write when storage recovers: each session's `start`, gap and last `forced`."""

    def add_lost_event(self, history: SessionHistory, event: RecordedEvent) -> None:
        """Keep `event`, or merge it into the session's gap."""
        if history not in self and len(self) >= _MAX_PENDING_SESSIONS:
            return
        queue = self.setdefault(history, [])
        if not isinstance(event, RecordedStart | Forced):
            missing = event.missing if isinstance(event, Gap) else 1
            missing += sum(item.missing for item in queue if isinstance(item, Gap))
            event = Gap(event.session, event.seq, "recording_failed", missing)
        queue[:] = [*(item for item in queue if type(item) is not type(event)), event]
