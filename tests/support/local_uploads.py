"""Numbered actions for the local runtimes to upload, and what a recording has of them."""

from tests.support.servers import read_recorded_sessions


def build_calls(session, numbers, *, has_end=False, **start_fields):
    """Return a start, and an action for each of `numbers`, which is also its time."""
    calls = [{"type": "start", **start_fields}]
    calls += [{"type": "action", "action": "go_lab", "t": number} for number in numbers]
    return [call | {"session": session} for call in calls + [{"type": "end"}] * has_end]


def read_recorded_numbers(directory):
    """Return each session's action times, and the kind of each other record."""
    return {
        session: [record.t if record.kind == "action" else record.kind for record in records]
        for session, records in read_recorded_sessions(directory).items()
    }
