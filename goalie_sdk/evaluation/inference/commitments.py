"""Explains the commitments of the report's timelines, at a bounded cost."""

import logging
from collections.abc import Iterable, Mapping
from operator import attrgetter

from msgspec.structs import replace

from goalie_sdk.corpus import Corpus
from goalie_sdk.evaluation.inference.ablation import Explanation, iter_explanations
from goalie_sdk.evaluation.results.timeline import Cause, Timeline
from goalie_sdk.recognizers.base import Recognizer

# (actions to remove per commitment, commitments to explain per timeline)
_FAST_LIMITS = 8, 50
_SLOW_LIMITS = 3, 2
_MAX_CAUSES = 3  # of each kind
_MIN_EFFECT = 0.01

_log = logging.getLogger(__name__)


def explain_timelines(
    timelines: Iterable[Timeline], recognizer: Recognizer
) -> tuple[Timeline, ...]:
    """Return `timelines` with the causes of their first commitments, and without `events`."""
    return tuple(_explain_timeline(timeline, recognizer) for timeline in timelines)


def _explain_timeline(timeline: Timeline, recognizer: Recognizer) -> Timeline:
    assert timeline.events is not None
    window, max_count = _SLOW_LIMITS if recognizer.slow else _FAST_LIMITS
    action_seqs = timeline.events.filter(kind="action")["seq"].to_list()
    indices_by_seq = {seq: index for index, seq in enumerate(action_seqs)}
    commitments = list(timeline.commitments)
    seqs = [action_seqs[commitment.index] for commitment in commitments[:max_count]]
    explanations = iter_explanations(recognizer, Corpus(timeline.events), seqs, window)
    try:
        for index, explanation in enumerate(explanations if seqs else ()):
            if explanation.goal == commitments[index].goal:
                causes = _select_causes(explanation, indices_by_seq)
                commitments[index] = replace(commitments[index], causes=causes)
    except Exception as error:  # the scores are valid even if the recognizer rejects a variant
        _log.warning("Cannot explain a commitment: %s raised %r.", recognizer.id, error)
    return replace(timeline, commitments=commitments, events=None)


def _select_causes(explanation: Explanation, indices_by_seq: Mapping[int, int]) -> list[Cause]:
    """A prop's value is omitted, because it may identify the player."""
    actions, props = explanation.contributions[:_MAX_CAUSES], explanation.props[:_MAX_CAUSES]
    causes = [
        *(Cause(item.action, indices_by_seq[item.seq], round(item.effect, 3)) for item in actions),
        *(Cause(item.prop, None, round(item.effect, 3)) for item in props),
    ]
    strong_causes = [cause for cause in causes if cause.effect >= _MIN_EFFECT]
    return sorted(strong_causes, key=attrgetter("effect"), reverse=True)
