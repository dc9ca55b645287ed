"""Retrains the demo's model: `python -m goalie_sdk.demo.rebuild`.

The training players use a different seed from the demo's players, so the two sets are disjoint.
"""

import random

from msgspec.structs import replace

from goalie_sdk.corpus import SessionEvents
from goalie_sdk.demo import MODEL, island
from goalie_sdk.events import Action, Event

_PLAYER_COUNT = 400
_SEED = 1000
_MINIMAL_LOGGING_FRACTION = 0.4


def simulate_training_session(player: int) -> SessionEvents:
    """Simulate a session. Some have as few props as the examples in the docs and adapters."""
    start, events = island.play(player, seed=_SEED)
    rng = random.Random(player)
    if rng.random() > _MINIMAL_LOGGING_FRACTION:
        return SessionEvents(start, events)
    prop_names = rng.choice([("location",), ("location", "narrative_state")])
    omitted_action = rng.choice(["walk", None])
    events = [
        _select_props(event, prop_names)
        for event in events
        if not (isinstance(event, Action) and event.action == omitted_action)
    ]
    return SessionEvents(replace(start, context=None), events)


def _select_props(event: Event, names: tuple[str, ...]) -> Event:
    if isinstance(event, Action) and event.props:
        return replace(event, props={name: event.props[name] for name in names})
    return event


if __name__ == "__main__":
    from goalie_sdk.training import train

    log = island.build_log(map(simulate_training_session, range(_PLAYER_COUNT)))
    train(log, MODEL, hidden=64, precision=0.85)
