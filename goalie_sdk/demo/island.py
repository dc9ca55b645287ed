"""Sessions of a small open-world game. They are simulated: no person played them."""

from collections.abc import Iterable, Iterator

import polars as pl

from goalie_sdk.corpus import Corpus, SessionEvents, load
from goalie_sdk.demo.player import Player
from goalie_sdk.events import Abandoned, Achieved, Action, End, Start

__all__ = ["Player", "build_corpus", "build_log", "play"]


def play(player: int, *, seed: int = 0) -> SessionEvents:
    """Simulate one session without hints. The result depends only on `player` and `seed`."""
    simulated = Player(player, seed=seed)
    start = Start(simulated.id, simulated.id, context=simulated.context)
    return SessionEvents(start, list(simulated.play()))


def build_corpus(player_count: int, *, seed: int = 0) -> Corpus:
    """Simulate `player_count` sessions. Different values of `seed` give disjoint players."""
    return load(build_log(play(player, seed=seed) for player in range(player_count)))


def build_log(sessions: Iterable[SessionEvents]) -> pl.DataFrame:
    """Return `sessions` as a log with the standard columns."""
    rows = [
        {"session": session.start.session, **cells}
        for session in sessions
        for cells in _iter_rows(session)
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _iter_rows(session: SessionEvents) -> Iterator[dict[str, object]]:
    yield {"goalie_event": "start", **(session.start.context or {})}
    for event in session.events:
        match event:
            case Action():
                yield {"time": event.t, "action": event.action, **(event.props or {})}
            case Achieved():
                yield {"time": event.t, "goal": event.goal}
            case Abandoned():
                yield {"goalie_event": "abandoned", "time": event.t, "goal": event.goal}
            case End():
                yield {"goalie_event": "end", "goalie_finished": event.finished}
