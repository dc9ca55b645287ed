"""The limits on the resources that clients can use. docs/operations.md describes each one."""

from typing import Annotated

from msgspec import Meta, Struct

_Count = Annotated[int, Meta(gt=0)]
_Seconds = Annotated[float, Meta(gt=0)]


class Limits(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The configurable limits. The fixed limits on one message are constants in `events`."""

    max_frame_bytes: _Count = 1 << 20
    player_frame_bytes: _Count = 128 << 10
    max_connections: _Count = 20_000
    max_connections_per_player: _Count = 8
    max_sessions: _Count = 100_000
    max_sessions_per_player: _Count = 32
    events_per_s: _Count = 500_000
    player_events_per_s: _Count = 500
    burst_events: _Count = 20_000
    player_bytes_per_s: _Count = 8 << 10
    player_burst_bytes: _Count = 32 << 20
    hello_timeout_s: _Seconds = 10.0
    silence_timeout_s: _Seconds = 60.0
    idle_session_s: _Seconds = 600.0
    abandoned_session_s: _Seconds = 60.0
