"""Converts a `BatchOutput` to the replies and the recorded outputs of live events."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from msgspec import Struct

from goalie_sdk.encoding import UnseenNames
from goalie_sdk.events import Ack, Candidates, Event, Prediction
from goalie_sdk.pipeline.batch import BatchOutput
from goalie_sdk.pipeline.likely_goals import select_likely_goals
from goalie_sdk.pipeline.pipeline_session import PipelineSession
from goalie_sdk.recognizers.base import Recognizer, Scores


class StepResult(Struct, gc=False):
    """The result of `Pipeline.step`. All but `unseen_names` have one item per event.

    `replies` and `offered_intents` use `PipelineSession.offered_names`; the others, the model's.

    Attributes:
        goals, confidences: The fields of a `Prediction`; None for an `Ack`.
        intents, offered_intents: The committed goal after the event.
        unseen_names: The names in the events that the recognizer does not know. The caller counts
            them for new events and ignores them when it replays a session's history.
        quit_risks, struggles: See `BatchOutput`. Empty if the recognizer has no such output.
        likely_goals: For an action of a session with `include_details`, otherwise None. May be
            empty if there is no such action.
    """

    replies: list[Prediction | Ack]
    goals: list[str | None]
    confidences: list[float | None]
    intents: list[str | None]
    offered_intents: list[str | None]
    scores: Scores
    unseen_names: UnseenNames
    quit_risks: Sequence[float] = ()
    struggles: Sequence[bool] = ()
    likely_goals: Sequence[list[str] | None] = ()


def build_step_result(
    recognizer: Recognizer,
    sessions: Sequence[PipelineSession],
    events: Sequence[Event],
    ack_rows: list[int],
    output: BatchOutput,
    unseen_names: UnseenNames,
) -> StepResult:
    """Return the result for `events`, of which those at `ack_rows` get no prediction."""
    confidences, goals, intents = output.confidences.tolist(), [], []
    replies: list[Prediction | Ack] = []
    custom_rows: Any = []
    outputs = output.goals.tolist(), confidences, output.intents
    for session, event, goal_index, confidence, intent in zip(sessions, events, *outputs):  # noqa: B905
        if session.has_custom_replies:
            custom_rows.append(len(replies))
        names = session.goal_names
        goals.append(goal := names[goal_index])
        intents.append(names[intent])
        replies.append(Prediction(event.session, event.seq, goal, confidence))
    for row in ack_rows:
        replies[row], confidences[row] = Ack(events[row].session, events[row].seq), None
        if type(events[row]) is Candidates and "goal" in recognizer.rules.renames:
            custom_rows = range(len(events))  # it may change the offered names of later rows
    result = StepResult(replies, goals, confidences, intents, intents, output.scores, unseen_names)
    if output.quit_risks is not None:
        result.quit_risks, result.struggles = output.quit_risks.tolist(), output.struggles or ()
    if custom_rows:
        _customize_replies(recognizer, sessions, events, custom_rows, output, result)
    return result


def _customize_replies(
    recognizer: Recognizer,
    sessions: Sequence[PipelineSession],
    events: Sequence[Event],
    rows: Sequence[int],
    output: BatchOutput,
    result: StepResult,
) -> None:
    """Add the optional fields and the offered names to `result` at `rows`."""
    detail_rows = [row for row in rows if sessions[row].include_details]
    likely_indices = _find_likely_goals(output, detail_rows, recognizer.likely_goals_threshold)
    recorded_goals: list[Any] = [None] * len(events) if detail_rows else []
    result.offered_intents, result.likely_goals = list(result.intents), recorded_goals
    for row in rows:
        session, event, reply = sessions[row], events[row], result.replies[row]
        if isinstance(event, Candidates):
            session.update_offered_names(event.goals, recognizer.rules)
        names: Any = session.offered_names
        result.offered_intents[row] = names[output.intents[row]]
        if isinstance(reply, Ack):
            continue
        distribution = likely_goals = quit_risk = None
        if session.include_distribution:
            distribution = session.build_distribution(output.scores[row])
        if session.include_details:
            likely_goals = [names[goal] for goal in likely_indices[row]]
            recorded_goals[row] = [session.goals[goal] for goal in likely_indices[row]]
            quit_risk = result.quit_risks[row] if result.quit_risks else None
        goal = names[output.goals.item(row)]
        result.replies[row] = Prediction(
            reply.session, reply.seq, goal, reply.confidence, distribution, likely_goals, quit_risk
        )


def _find_likely_goals(
    output: BatchOutput, rows: list[int], threshold: float | None
) -> dict[int, list[int]]:
    """Return the indices of the likely goals of each of `rows`."""
    if not rows:
        return {}
    goals, counts = select_likely_goals(output.scores[rows], output.goals[rows], threshold)
    remaining_goals = iter(goals.tolist())
    row_counts = zip(rows, counts.tolist(), strict=True)
    return {row: list(islice(remaining_goals, count)) for row, count in row_counts}
