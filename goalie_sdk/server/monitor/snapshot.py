"""The content of a monitor snapshot. Every list and text in it has a size limit."""

import heapq
import time
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter

from goalie_sdk.abbreviation import abbreviate_names
from goalie_sdk.encoding import normalize_prop_value
from goalie_sdk.events import Action
from goalie_sdk.runtime.engine import Engine
from goalie_sdk.runtime.live_session import LiveSession
from goalie_sdk.server.monitor.recent_events import DisplayedEvent, LatestPrediction, RecentEvents

type Card = dict[str, object]

_MAX_CARD_GOALS = 4
_MAX_EVENT_DETAILS = 4
_MAX_UNSEEN_NAMES = 6  # per column
_MAX_SUGGESTED_GOALS = 200
_MAX_TEXT_CHARS = 48
_MAX_UNSEEN_NAME_CHARS = 256
_MAX_GOAL_LABEL_CHARS = 22
_NO_PREDICTION = LatestPrediction({}, [], None)

_abbreviate_names = lru_cache(maxsize=64)(abbreviate_names)


def build_overview(engine: Engine) -> dict[str, object]:
    """Return the fields of a snapshot that are the same for every viewer."""
    recognizer, recorder = engine.recognizer, engine.recorder
    unseen = {}
    for column, counts in engine.unseen_counts.items():
        most_common = counts.most_common(_MAX_UNSEEN_NAMES)
        unseen[_truncate_text(column)] = [
            (_truncate_text(name, _MAX_UNSEEN_NAME_CHARS), count) for name, count in most_common
        ]
    return {
        "type": "snapshot",
        "clock_s": time.monotonic(),
        "model": recognizer.id if recognizer else None,
        "goals": list(recognizer.goals[:_MAX_SUGGESTED_GOALS]) if recognizer else [],
        "recording": recorder.directory is not None,
        "recording_failure": recorder.failure,
        "lost": recorder.lost_event_count,
        "open_sessions": len(engine.registry.sessions),
        "events": engine.event_count,
        "errors": dict(engine.error_counts),
        "unseen": list(unseen.items()),
    }


def build_card(session: LiveSession, recent: RecentEvents) -> Card:
    """Return the data of one session's card. A control session's has what it would be told."""
    intent, is_struggling = session.intents.published_goal, session.intents.is_struggling
    pipeline, pipeline_session = session.pipeline, session.pipeline_session
    if session.start.arm == "control" and pipeline and pipeline_session:
        intent = pipeline.get_intent(pipeline_session)
        is_struggling = pipeline.is_struggling(pipeline_session)
    probabilities, likely_goals, quit_risk = recent.build_prediction(session) or _NO_PREDICTION
    top_goals = heapq.nlargest(_MAX_CARD_GOALS, probabilities.items(), key=itemgetter(1))
    labels = _build_goal_labels(session, [intent, *map(itemgetter(0), top_goals)])
    return {
        "session": session.start.session,
        "player": session.history.player,
        "arm": session.start.arm,
        "next_seq": session.window.next_seq,
        "connected": not session.peer.is_disconnected,
        "intent": intent,
        "intent_label": labels.get(intent or ""),
        "forced": session.intents.forced_goal is not None,
        "forced_hint": _build_forced_goal_hint(session),
        "struggling": is_struggling,
        "quit_risk": quit_risk,
        "likely_goal_count": len(likely_goals),
        "goals": [
            {"goal": goal, "label": labels[goal], "probability": p, "likely": goal in likely_goals}
            for goal, p in top_goals
            if p > 0
        ],
        "events": [_summarize_event(event) for event in reversed(recent.events)],
    }


def _build_goal_labels(session: LiveSession, goals: list[str | None]) -> dict[str, str]:
    """Return labels for `goals` that also differ from those of the session's other goals."""
    other_goals = session.pipeline_session.goals if session.pipeline_session else ()
    names = frozenset(filter(None, [*other_goals[:_MAX_SUGGESTED_GOALS], *goals]))
    return _abbreviate_names(tuple(sorted(names)), _MAX_GOAL_LABEL_CHARS)


def _build_forced_goal_hint(session: LiveSession) -> str | None:
    """Return a hint if neither the model nor the session's candidates have the forced goal."""
    if (goal := session.intents.forced_goal) is None:
        return None
    candidates = (
        session.last_candidates.goals if session.last_candidates else session.start.candidates
    )
    known_goals = [*(candidates or ())]
    if session.pipeline and session.pipeline_session:
        known_goals += session.pipeline_session.goals
        goal = goal if goal in known_goals else session.pipeline.recognizer.rules.rename_goal(goal)
    if goal in known_goals or not known_goals:
        return None
    hint = "Unknown to the model." if session.pipeline else "Not a candidate."
    if similar_goals := get_close_matches(goal, known_goals[:_MAX_SUGGESTED_GOALS], n=1):
        hint += f" Did you mean {similar_goals[0]}?"
    return hint


def _summarize_event(event: DisplayedEvent) -> dict[str, object]:
    if not isinstance(event, Action):
        return {"seq": event.seq, "kind": type(event).__name__.lower(), "name": event.goal}
    args = map(_truncate_text, event.args or ())
    props = (
        f"{_truncate_text(name)}={_truncate_text(text)}"
        for name, value in (event.props or {}).items()
        if (text := normalize_prop_value(value))
    )
    details = " ".join(islice(chain(args, props), _MAX_EVENT_DETAILS))
    name = _truncate_text(event.action)
    return {"seq": event.seq, "kind": "action", "name": name, "details": details}


def _truncate_text(text: str, max_length: int = _MAX_TEXT_CHARS) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
