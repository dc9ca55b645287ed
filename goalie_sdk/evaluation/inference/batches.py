"""Runs a table of events through a `Pipeline`, in batches that span many sessions.

For a model file, the pipeline receives the table's columns, so no `Action` object is created.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from goalie_sdk.corpus import KIND, PROP_PREFIX
from goalie_sdk.corpus.conversion import (
    build_events,
    build_starts,
    encode_row_values,
    encode_rows,
    get_encoder_columns,
)
from goalie_sdk.corpus.table import find_run_starts
from goalie_sdk.encoding import UNSEEN, Encoder, Indices, UnseenCounter
from goalie_sdk.errors import DataError
from goalie_sdk.evaluation.inference.output_columns import OutputColumns
from goalie_sdk.evaluation.results.accumulator import UnseenCounts
from goalie_sdk.evaluation.results.timeline import Distributions
from goalie_sdk.events import Start
from goalie_sdk.pipeline.batch import (
    ABANDONED,
    ACHIEVED,
    ACTION,
    CANDIDATES,
    END,
    IGNORED,
    Columns,
    EventBatch,
    Kinds,
    RowIndices,
)
from goalie_sdk.pipeline.pipeline import Pipeline, build_prior_events
from goalie_sdk.pipeline.pipeline_session import PipelineSession
from goalie_sdk.pipeline.scheduling import INFERENCE_BATCH_SIZE, group_longest_first
from goalie_sdk.recognizers.base import IndexRecognizer
from goalie_sdk.recording.columns import expand_ranges

_KINDS = {
    "action": ACTION, "achieved": ACHIEVED, "abandoned": ABANDONED, "candidates": CANDIDATES,
    "end": END,
}  # fmt: skip


class BatchLimits(NamedTuple):
    """Limits on memory use, which do not affect the results.

    Attributes:
        open_sessions: The maximum number of sessions that are open in the pipeline at once.
        batch_events: The maximum events per batch, unless more sessions than this are open.
    """

    open_sessions: int = 2 * INFERENCE_BATCH_SIZE
    batch_events: int = 16_384


DEFAULT_LIMITS = BatchLimits()


def replay_table(
    table: pl.DataFrame,
    pipeline: Pipeline,
    timeline_sessions: Collection[str],
    limits: BatchLimits,
) -> tuple[pl.DataFrame, UnseenCounts, Distributions]:
    """Run each session of `table`, a corpus's events, through `pipeline` from its start.

    Returns:
        The columns `prediction`, `confidence`, `intent`, `model` and `likely_goals` as a server
        would record them, with `quit_risk` and `struggle` if the recognizer has those; the counts
        of unseen names; and the distributions of `timeline_sessions`.
    """
    replay = _TableReplay(table, pipeline, timeline_sessions)
    replay.run(limits)
    unseen = {column: Counter(counts) for column, counts in replay.unseen.items()}
    return replay.build_output_columns(), unseen, replay.distributions


class _TableReplay:
    """The inputs and outputs of one replay, as arrays that are indexed by table row."""

    def __init__(
        self, table: pl.DataFrame, pipeline: Pipeline, timeline_sessions: Collection[str]
    ) -> None:
        self.unseen = defaultdict[str, UnseenCounter](UnseenCounter)
        self.distributions: Distributions = {}
        self._table, self._pipeline = table, pipeline

        is_session_start = find_run_starts(table["session"])
        self._session_indices = is_session_start.cumsum() - 1
        self._starts = build_starts(table.filter(is_session_start))  # by session index
        self._sessions = np.empty(len(self._starts), object)  # likewise
        self._slots = np.empty(len(self._starts), np.intp)  # likewise
        self._is_timeline_session = np.array(
            [start.session in timeline_sessions for start in self._starts], np.bool_
        )
        self._kinds, self._times = encode_kinds(table), table["time"].to_numpy()
        candidate_rows = np.flatnonzero(self._kinds == CANDIDATES)
        candidates = table["candidates"].gather(candidate_rows).to_list()
        self._candidates = dict(zip(candidate_rows.tolist(), candidates, strict=True))
        self._inputs = self._encode_inputs()

        self._outputs = OutputColumns(pipeline.recognizer, self._kinds == ACTION)

    def run(self, limits: BatchLimits) -> None:
        """Process the sessions in groups of similar length."""
        event_rows = np.flatnonzero(self._kinds != IGNORED)
        lengths = np.bincount(self._session_indices[event_rows], minlength=len(self._starts))
        offsets = lengths.cumsum() - lengths
        for group in map(np.sort, group_longest_first(lengths, limits.open_sessions)):
            sessions = [self._open_session(self._starts[index]) for index in group.tolist()]
            self._sessions[group] = sessions
            self._step_prior_events(group)
            self._slots[group] = [session.slot for session in sessions]
            for event_indices in _iter_batches(offsets[group], lengths[group], limits.batch_events):
                self._step_rows(event_rows[event_indices])
            for session in sessions:
                self._pipeline.close_session(session)

    def build_output_columns(self) -> pl.DataFrame:
        """Return the columns of `replay_table`."""
        return self._outputs.build_frame(self._sessions, self._session_indices)

    def _encode_inputs(self) -> Columns:
        """Return `EventBatch.inputs` for the whole table."""
        table, recognizer = self._table, self._pipeline.recognizer
        if isinstance(recognizer, IndexRecognizer):
            indices = encode_rows(table, recognizer.encoder)
            self._count_unseen_indices(recognizer.encoder, indices)
            return indices, self._times[:, None], encode_row_values(table, recognizer.encoder)
        if recognizer.props is not None:
            prop_columns = {name for name in table.columns if name.startswith(PROP_PREFIX)}
            table = table.drop(prop_columns - {PROP_PREFIX + name for name in recognizer.props})
        events, is_input = np.empty(table.height, object), np.isin(self._kinds, [ACTION, ACHIEVED])
        events[is_input] = build_events(table.filter(is_input))
        return [events]

    def _count_unseen_indices(self, encoder: Encoder, indices: Indices) -> None:
        columns = zip(encoder.columns, get_encoder_columns(encoder), indices.T, strict=True)
        for column_encoder, column, column_indices in columns:
            if (is_unseen := (column_indices == UNSEEN) & (self._kinds != ABANDONED)).any():
                values = self._table[column].filter(is_unseen).cast(pl.String).rename("value")
                for value, count in values.value_counts().sort("value").iter_rows():
                    name = column_encoder.normalize(value)
                    assert name is not None  # otherwise its index would be ABSENT
                    self.unseen[column_encoder.name].add_name(name, count)

    def _open_session(self, start: Start) -> PipelineSession:
        try:
            return self._pipeline.allocate_session(start)
        except DataError as error:
            message = f"Cannot replay the session {start.session!r}: {error}"
            raise DataError(message) from error

    def _step_prior_events(self, session_indices: RowIndices) -> None:
        sessions, events = [], []
        for index in session_indices.tolist():
            prior_events = build_prior_events(self._starts[index])
            sessions += [self._sessions[index]] * len(prior_events)
            events += prior_events
        if events:
            self._pipeline.step(sessions, events)

    def _step_rows(self, rows: RowIndices) -> None:
        pipeline, session_indices = self._pipeline, self._session_indices[rows]
        kinds, inputs = self._kinds[rows], [column.take(rows, 0) for column in self._inputs]
        masks = {
            index: pipeline.build_candidate_mask(
                self._get_session(rows[index]), self._candidates[rows[index]]
            )
            for index in np.flatnonzero(kinds == CANDIDATES).tolist()
        }
        abandoned_goals = {
            index: pipeline.find_goal_index(
                self._get_session(rows[index]), self._table.item(rows.item(index), "goal")
            )
            for index in np.flatnonzero(kinds == ABANDONED).tolist()
        }
        slots, times = self._slots[session_indices], self._times[rows]
        batch = EventBatch(slots, kinds, times, inputs, masks, abandoned_goals)
        output = pipeline.step_batch(batch)
        self._outputs.add_batch(rows, output)

        is_timeline_action = self._is_timeline_session[session_indices] & (kinds == ACTION)
        timeline_rows = rows[is_timeline_action].tolist()
        for row, scores in zip(timeline_rows, output.scores[is_timeline_action], strict=True):
            session = self._get_session(row)
            key = session.session_id, self._table["seq"][row]
            self.distributions[key] = session.build_distribution(scores)
        if not isinstance(pipeline.recognizer, IndexRecognizer):
            for column, name in pipeline.find_unseen_names(batch, inputs[0].tolist()):
                self.unseen[column].add_name(name)

    def _get_session(self, row: int) -> PipelineSession:
        session: PipelineSession = self._sessions[self._session_indices[row]]
        return session


def encode_kinds(table: pl.DataFrame) -> Kinds:
    """Return each row's event kind. A row that the pipeline does not need is `IGNORED`."""
    lookup = np.array([_KINDS.get(name, IGNORED) for name in KIND.categories], np.int8)
    kinds: Kinds = lookup[table["kind"].to_physical().to_numpy()]
    return kinds


def _iter_batches(offsets: RowIndices, lengths: RowIndices, max_size: int) -> Iterator[RowIndices]:
    """Yield batches of indices that take equally from each unfinished range (offset, length).

    >>> [batch.tolist() for batch in _iter_batches(np.array([0, 10]), np.array([7, 1]), 4)]
    [[0, 1, 10], [2, 3, 4, 5], [6]]
    """
    while active_count := int(np.count_nonzero(lengths)):
        counts = np.minimum(lengths, max(max_size // active_count, 1))
        yield np.asarray(expand_ranges(offsets, counts), np.intp)
        offsets, lengths = offsets + counts, lengths - counts
