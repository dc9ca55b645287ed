"""Converts the rows of a corpus to protocol events, or to a model's input indices."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from goalie_sdk.corpus.table import (
    PLANNING_COLUMNS,
    PROP_PREFIX,
    Corpus,
    find_run_starts,
    get_prefixed_names,
)
from goalie_sdk.encoding import ABSENT, MAX_MAGNITUDE, UNSEEN, Encoder, Values
from goalie_sdk.events import Abandoned, Achieved, Action, Candidates, End, Event, Start


class SessionEvents(NamedTuple):
    """The messages of one session. `seq` skips values only where the corpus has a gap."""

    start: Start
    events: list[Event]


def iter_sessions(corpus: Corpus, *, batch_rows: int = 50_000) -> Iterator[SessionEvents]:
    """Yield each session with all loaded props, converting about `batch_rows` rows at a time."""
    for part in corpus.split_sessions(batch_rows):
        rows = part.events
        is_event = ~rows["kind"].is_in(["start", "gap", "forced"])
        events = build_events(rows.filter(is_event))
        first_rows = np.flatnonzero(find_run_starts(rows["session"]))
        offsets = np.searchsorted(is_event.arg_true().to_numpy(), first_rows).tolist()
        event_ranges = pairwise([*offsets, len(events)])
        for start, (begin, end) in zip(build_starts(rows[first_rows]), event_ranges, strict=True):
            yield SessionEvents(start, events[begin:end])


def build_starts(rows: pl.DataFrame) -> list[Start]:
    """Build each session's `Start` message from `rows`, the first row of each session."""
    start_rows = rows.select(pl.when(pl.col("kind") == "start").then(pl.all()).name.keep())
    columns = (
        rows["session"],
        rows["player"],
        _get_goal_tuples(start_rows, "candidates"),
        _decode_planning_column(rows, "world"),
        _build_props(start_rows),
        _get_goal_tuples(start_rows, "achieved"),
        rows.get_column("arm", default=pl.repeat(None, rows.height, eager=True)),
    )
    return [
        Start(session, player, candidates, world=world, context=context, achieved=achieved, arm=arm)
        for session, player, candidates, world, context, achieved, arm in zip(*columns, strict=True)
    ]


def _get_goal_tuples(rows: pl.DataFrame, column: str) -> Iterable[tuple[str, ...] | None]:
    if column not in rows:
        return repeat(None, rows.height)
    return (None if goals is None else tuple(goals) for goals in rows[column].to_list())


def build_events(rows: pl.DataFrame) -> list[Event]:
    """Build one event per row. For speed, all start as actions and the others are replaced."""
    sessions, actions = _to_interned_list(rows["session"]), _to_interned_list(rows["action"])
    seqs, times, labels = (rows[name].to_list() for name in ("seq", "time", "label"))
    props, args = _build_props(rows), _decode_planning_column(rows, "args")
    events: list[Event] = list(
        map(Action, sessions, seqs, actions, props, times, labels, args, strict=True)
    )
    non_actions = rows.with_row_index().filter(pl.col("action").is_null())
    finished = pl.col("finished") if "finished" in rows else pl.lit(None)
    fields = non_actions.select("index", "kind", "goal", "candidates", finished=finished)
    for index, kind, goal, goals, is_finished in fields.rows():
        session, seq = sessions[index], seqs[index]
        if kind == "achieved":
            events[index] = Achieved(session, seq, goal, times[index])
        elif kind == "abandoned":
            events[index] = Abandoned(session, seq, goal, times[index])
        elif kind == "candidates":
            events[index] = Candidates(session, seq, None if goals is None else tuple(goals))
        else:
            events[index] = End(session, seq, bool(is_finished))
    return events


def _build_props(rows: pl.DataFrame) -> Iterable[Any]:
    """Return each row's non-null props as a dict, or None if it has none."""
    if not (names := get_prefixed_names(rows.columns, PROP_PREFIX)):
        return repeat(None, rows.height)

    def drop_nulls(props: dict[str, str | None]) -> dict[str, str] | None:
        return {name: value for name, value in props.items() if value is not None} or None

    structs = rows.select(pl.struct(rows[PROP_PREFIX + name].alias(name) for name in names))
    return _to_interned_list(structs.to_series(), drop_nulls)


def _decode_planning_column(rows: pl.DataFrame, column: str) -> Iterator[Any]:
    if column not in rows:
        return repeat(None, rows.height)
    decoder = msgspec.json.Decoder(PLANNING_COLUMNS[column] | None)
    return map(decoder.decode, rows[column].fill_null("null"))


def _to_interned_list(
    values: pl.Series, convert: Callable[[Any], Any] = lambda value: value
) -> list[Any]:
    """Return `convert(value)` for each value, with one shared object per distinct value."""
    rows = values.to_frame("value")
    distinct = rows.unique().with_row_index()
    indices = rows.join(distinct, "value", nulls_equal=True, maintain_order="left")["index"]
    objects = np.fromiter(map(convert, distinct["value"].to_list()), object, distinct.height)
    interned: list[Any] = objects[indices.to_numpy()].tolist()
    return interned


def get_encoder_columns(encoder: Encoder) -> list[str]:
    """Return the corpus column name for each of `encoder.columns`."""
    return ["action", *(PROP_PREFIX + column.name for column in encoder.columns[1:-1]), "goal"]


def encode_rows(rows: pl.DataFrame, encoder: Encoder) -> NDArray[np.int32]:
    """The columnar form of `encoder.encode_events`, with one lookup per distinct name."""
    indices = np.full((rows.height, len(encoder.columns)), ABSENT, np.int32)
    column_pairs = zip(encoder.columns, get_encoder_columns(encoder), strict=True)
    for column_index, (column_encoder, column) in enumerate(column_pairs):
        if column not in rows:
            continue
        is_encoded = pl.col("kind") == ("achieved" if column == "goal" else "action")
        names = rows.select(name=pl.when(is_encoded).then(pl.col(column).cast(pl.String)))
        groups = names.with_row_index().group_by("name").agg("index")
        name_indices = [column_encoder[name] for name in groups["name"].to_list()]
        row_indices, row_counts = groups["index"].explode(), groups["index"].list.len()
        indices[row_indices.to_numpy(), column_index] = np.repeat(name_indices, row_counts)
    indices[(rows["kind"] == "abandoned").to_numpy(), -1] = UNSEEN
    return indices


def encode_row_values(rows: pl.DataFrame, encoder: Encoder) -> Values:
    """The columnar form of `encoder.encode_values`."""
    values = np.full((rows.height, len(encoder.numeric_props)), np.nan, np.float32)
    for column_index, prop in enumerate(encoder.numeric_props):
        if (column := PROP_PREFIX + prop) in rows:
            numbers = pl.when(pl.col("kind") == "action").then(parse_numbers(pl.col(column)))
            values[:, column_index] = rows.select(numbers).to_series().to_numpy()
    return values


def parse_numbers(values: pl.Expr) -> pl.Expr:
    """The columnar form of `encoding.parse_number` for normalized values, with null for NaN."""
    numbers = values.cast(pl.String).cast(pl.Float64, strict=False)
    return pl.when(numbers.is_finite()).then(numbers.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE))
