"""Collects the outputs of a replay's batches, and converts them to corpus columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goalie_sdk.pipeline.batch import NO_GOAL, BatchOutput, RowIndices
from goalie_sdk.pipeline.likely_goals import select_likely_goals
from goalie_sdk.pipeline.pipeline_session import PipelineSession
from goalie_sdk.recognizers.base import Recognizer


class OutputColumns:
    """The outputs of `recognizer` for a table, whose actions are marked by `is_action`."""

    def __init__(self, recognizer: Recognizer, is_action: NDArray[np.bool_]) -> None:
        self._recognizer, self._is_action, row_count = recognizer, is_action, len(is_action)
        self._top_goals = np.full(row_count, NO_GOAL, np.int32)
        self._confidences = np.zeros(row_count, np.float32)
        self._intents = np.full(row_count, NO_GOAL, np.int32)
        self._quit_risks = np.zeros(row_count, np.float32)
        self._struggles = np.zeros(row_count, np.bool_)
        # For each action with a top goal: its row, its number of likely goals, and those goals.
        self._likely_batches = [(np.zeros(0, np.intp),) * 3]

    def add_batch(self, rows: RowIndices, output: BatchOutput) -> None:
        """Store `output`, the result for the table's `rows`."""
        is_action = self._is_action[rows]
        self._top_goals[rows] = top_goals = np.where(is_action, output.goals, NO_GOAL)
        intents = np.fromiter(output.intents, np.int32, len(rows))
        self._intents[rows] = np.where(is_action, intents, NO_GOAL)
        self._confidences[rows] = output.confidences
        if output.quit_risks is not None:
            self._quit_risks[rows] = output.quit_risks
        if output.struggles is not None:
            self._struggles[rows] = output.struggles
        threshold = self._recognizer.likely_goals_threshold
        goals, counts = select_likely_goals(output.scores, top_goals, threshold)
        self._likely_batches.append((rows[counts > 0], counts[counts > 0], goals))

    def build_frame(
        self, sessions: Iterable[PipelineSession], session_indices: RowIndices
    ) -> pl.DataFrame:
        """Return the columns, which are null except on actions.

        Args:
            session_indices: Each row's index into `sessions`.
        """
        goal_names, session_offsets = _concatenate_goal_names(sessions)
        offsets, recognizer = session_offsets[session_indices], self._recognizer
        when_action = pl.when(pl.Series(self._is_action))
        columns: dict[str, pl.Series | pl.Expr] = {
            "prediction": _gather_items(goal_names, offsets + self._top_goals),
            "confidence": when_action.then(pl.Series(self._confidences, dtype=pl.Float64)),
            "intent": _gather_items(goal_names, offsets + self._intents),
            "model": _gather_items(pl.Series([None, recognizer.id]), self._is_action),
            "likely_goals": self._build_likely_goals(goal_names, offsets),
        }
        if recognizer.has_quit_risk:
            columns["quit_risk"] = when_action.then(pl.Series(self._quit_risks, dtype=pl.Float64))
            if recognizer.struggle_policy:
                columns["struggle"] = when_action.then(pl.Series(self._struggles))
        return pl.select(column.alias(name) for name, column in columns.items())

    def _build_likely_goals(self, goal_names: pl.Series, offsets: RowIndices) -> pl.Series:
        """Return one list per action. `offsets` locates each row's goals in `goal_names`."""
        rows, counts, goals = map(np.concatenate, zip(*self._likely_batches, strict=True))
        list_indices = np.arange(len(rows), dtype=np.uint32)
        names = _gather_items(goal_names, offsets[rows].repeat(counts) + goals)
        items = pl.DataFrame({"list": list_indices.repeat(counts), "goal": names})
        lists = items.set_sorted("list").group_by("list", maintain_order=True).agg("goal")["goal"]
        default_lists = pl.Series([None, []], dtype=lists.dtype)  # indexed by `_is_action`
        indices = self._is_action.astype(np.uint32)
        indices[rows] = list_indices + len(default_lists)
        return _gather_items(pl.concat([default_lists, lists], rechunk=True), indices)


def _gather_items(values: pl.Series, indices: NDArray[Any]) -> pl.Series:
    """Return `values[indices]`. NumPy converts to polars' index type faster than polars does."""
    return values[pl.Series(indices.astype(np.uint32, copy=False))]


def _concatenate_goal_names(sessions: Iterable[PipelineSession]) -> tuple[pl.Series, RowIndices]:
    """Return the distinct goal lists as one series, and the offset of each session's list.

    A null precedes each list, so that `offset + NO_GOAL` selects null.
    """
    names: list[str | None] = []
    offsets_by_goals: dict[tuple[str, ...], int] = {}
    offsets = []
    for session in sessions:
        if (goals := tuple(session.goals)) not in offsets_by_goals:
            offsets_by_goals[goals] = len(names) - NO_GOAL
            names += None, *goals
        offsets.append(offsets_by_goals[goals])
    return pl.Series(names, dtype=pl.String), np.array(offsets, np.intp)
