"""Derives each action's true goal and quit label; docs/logs.md states the rules.

A *segment* is a range of rows that ends at an `achieved` or `abandoned` event, or at the end of its
session. A *sequence* is a segment, or the part of one in which the label does not change.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

type Mask = NDArray[np.bool_]

_kind, _time = pl.col("kind"), pl.col("time")


class Labels(NamedTuple):
    """The result of `label_actions`.

    Attributes:
        columns: `truth`, `sequence` and, if some goals were achieved together, `truths`.
        excluded_counts: The actions that are not scored, by `ExclusionCounts` field.
    """

    columns: pl.DataFrame
    excluded_counts: dict[str, int]


def label_actions(events: pl.DataFrame, is_input: pl.Series, is_session_start: Mask) -> Labels:
    """Label the rows of `events` for which `is_input` is true. Goals must already be renamed."""
    kind, label = events["kind"], events["label"]
    is_abandonment = kind == "abandoned"
    is_start = is_session_start.copy()
    is_start[1:] |= ((kind == "achieved") | is_abandonment).to_numpy()[:-1]
    starts = np.flatnonzero(is_start)
    lengths = np.diff(starts, append=len(is_start))
    last_rows = starts + lengths - 1
    segment_ids = np.repeat(np.arange(len(starts), dtype=np.uint32), lengths)
    segment_goals = events["goal"].gather(last_rows).gather(segment_ids)
    truth, sequence_ids = segment_goals, segment_ids
    if events.select(pl.col("label").is_not_null().any()).item():
        truth = label.fill_null(segment_goals)
        input_truths = truth.filter(is_input)
        is_label_change = input_truths.ne_missing(input_truths.shift())
        is_start[is_input.arg_true().filter(is_label_change).to_numpy()] = True
        sequence_ids = np.cumsum(is_start, dtype=np.uint32)
    columns = pl.DataFrame({"truth": truth, "sequence": sequence_ids})
    if (groups := _find_simultaneous_goals(events, is_session_start)).height:
        columns = columns.with_columns(_build_truths(truth, label, groups, last_rows[segment_ids]))

    exclusions = {"unlabelled": truth.is_null()}  # an action counts under its first reason
    if is_abandonment.any():  # a label that names another goal still holds
        ends_abandoned = is_abandonment.gather(last_rows).gather(segment_ids)
        exclusions["abandoned"] = ends_abandoned & truth.eq_missing(segment_goals)
    if len(gap_rows := (kind == "gap").arg_true().to_numpy()):
        neighbor_rows = _find_gap_neighbors(gap_rows, is_input.arg_true().to_numpy(), segment_ids)
        exclusions["in_gaps"] = pl.Series(np.isin(sequence_ids, sequence_ids[neighbor_rows]))
    if events.select(pl.col("candidates").is_not_null().any()).item():
        exclusions["not_candidate"] = _find_non_candidates(events, columns, is_session_start)
    is_scored, excluded_counts = is_input, {}
    for reason, is_excluded in exclusions.items():
        excluded_counts[reason] = int((is_scored & is_excluded).sum())
        is_scored = is_scored & ~is_excluded
    return Labels(columns.select(pl.when(is_scored).then(pl.all()).name.keep()), excluded_counts)


def _find_simultaneous_goals(events: pl.DataFrame, is_session_start: Mask) -> pl.DataFrame:
    """Return the first `row` and the distinct `goals` of each group of goals achieved together."""
    kind = events["kind"]
    is_neutral = (kind == "achieved") | (kind == "abandoned") | (kind == "candidates")
    rows = is_neutral.arg_true().to_numpy()
    is_group_start = is_session_start[rows] | (np.diff(rows, prepend=-2) > 1)
    if is_group_start.all():
        return pl.DataFrame()
    is_simultaneous = _time.is_null() | (_time == _time.drop_nulls().first().over("group"))
    return (
        events[["kind", "goal", "time"]][rows]
        .with_columns(row=pl.Series(rows), group=pl.Series(is_group_start.cumsum()))
        .filter(_kind == "achieved")
        .filter(is_simultaneous)
        .group_by("group", maintain_order=True)
        .agg(pl.col("row").first(), goals=pl.col("goal").unique(maintain_order=True))
        .filter(pl.col("goals").list.len() > 1)
    )


def _build_truths(
    truth: pl.Series, label: pl.Series, groups: pl.DataFrame, last_rows: NDArray[np.intp]
) -> pl.Series:
    """Return each row's goals. `last_rows` holds the last row of each row's segment."""
    rows = pl.DataFrame({"truth": truth, "label": label, "row": last_rows.astype(np.uint32)})
    rows = rows.join(groups, "row", how="left", maintain_order="left")
    is_grouped = pl.col("goals").is_not_null() & pl.col("label").is_null()
    truths = pl.when(is_grouped).then("goals").otherwise(pl.concat_list("truth"))
    return rows.select(truths=truths).to_series()


def _find_non_candidates(
    events: pl.DataFrame, labels: pl.DataFrame, is_session_start: Mask
) -> pl.Series:
    """Return for each row whether the candidates at that row include none of its true goals."""
    sets_candidates = is_session_start | (events["kind"] == "candidates").to_numpy()
    setter_rows = np.flatnonzero(sets_candidates)[sets_candidates.cumsum() - 1]
    truths = pl.col("truths") if "truths" in labels else pl.concat_list("truth")
    # The result is constant within a run, and a list of candidates may be long.
    is_change = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    is_run_start = sets_candidates | labels.select(is_change).to_series().to_numpy()
    runs = labels.filter(is_run_start).with_columns(
        events["candidates"].gather(setter_rows[is_run_start])
    )
    is_disjoint = truths.list.set_intersection("candidates").list.len() == 0
    is_excluded = runs.select(is_disjoint.fill_null(False)).to_series()
    return is_excluded.gather(is_run_start.cumsum() - 1)


def _find_gap_neighbors(
    gap_rows: NDArray[np.uint32], action_rows: NDArray[np.uint32], segment_ids: NDArray[np.uint32]
) -> NDArray[np.uint32]:
    """Return the rows of the actions before and after each gap, within the gap's segment.

    The missing events may belong to the sequence of either action.
    """
    if not len(action_rows):
        return action_rows
    next_indices = np.searchsorted(action_rows, gap_rows)
    neighbor_indices = np.stack([next_indices - 1, next_indices])
    neighbor_rows: NDArray[np.uint32] = action_rows.take(neighbor_indices, mode="clip")
    return np.extract(segment_ids[neighbor_rows] == segment_ids[gap_rows], neighbor_rows)


def label_quits(
    events: pl.DataFrame,
    is_input: pl.Series,
    is_session_start: Mask,
    is_censored: pl.Series,
) -> pl.Series:
    """Return whether each action's session ended unfinished with no later goal; null if unknown."""
    session_ids = pl.lit(pl.Series(is_session_start.cumsum()))

    def is_followed_by(condition: pl.Expr) -> pl.Expr:
        next_session_id = pl.when(condition).then(session_ids).backward_fill()
        return next_session_id.eq_missing(session_ids)

    is_success = _kind == "achieved"
    if "finished" in events:
        is_success |= pl.col("finished")
    is_unknown = is_followed_by(_kind == "gap") | pl.lit(is_censored)
    if not events.select(is_success.any()).item():  # labels alone do not say what was achieved
        is_unknown |= pl.col("label").is_not_null()
    is_quit = pl.when(is_followed_by(is_success)).then(False).when(~is_unknown).then(True)
    return events.select(quit=pl.when(is_input).then(is_quit)).to_series()
