"""Finds the sessions that have two players, or two different events with one `seq`.

In a third-party log that is an error, which a mapping resolves. A recorded session has no such
remedy, so it is reported as a conflict and the other sessions load.
"""

import json
from collections.abc import Sequence

import polars as pl

from goalie_sdk.corpus.logs.mapping import Mapping
from goalie_sdk.corpus.merge.rows import (
    IS_FILE_CHANGE,
    IS_SAME_SESSION,
    KEEP_APART_HINT,
    PAYLOAD,
    RANK,
    describe_rows,
    find_first_row,
    reject_missing_keys,
    session_has_value,
)
from goalie_sdk.corpus.readers.batch import HAS_NATIVE_SEQ, ORIGIN_INDEX, WRITE_TIME
from goalie_sdk.corpus.table import count_non_null, replace_names
from goalie_sdk.errors import DataError, Hint, format_flag
from goalie_sdk.recording.privacy import PSEUDONYM_PATTERN

_DISABLE_SEQ_HINT = Hint(
    python='If `seq` does not order this log, disable it with mapping={"seq": ""}.',
    cli='If `seq` does not order this log, disable it with --column "seq=".',
)

_kind, _seq, _player = pl.col("kind"), pl.col("seq"), pl.col("player")
_is_event = (_kind != "start") & (_kind != "gap")


class ConflictDetector:
    """Merges the players and the numbered events of each session, and collects the conflicts.

    Attributes:
        ranks: The `RANK` of each conflicting session.
        warnings: One example of each kind of conflict.
    """

    def __init__(self, origins: Sequence[str]) -> None:
        self.ranks: set[int] = set()
        self.warnings: list[str] = []
        self._origins = origins

    def merge_players(self, events: pl.DataFrame, mapping: Mapping) -> pl.DataFrame:
        """Fill null players from the same session, or else with the session id.

        A session that was recorded under one name and one pseudonym takes the pseudonym.
        """
        if not count_non_null(events, "player"):
            return events.with_columns(player="session")
        if events["player"].has_nulls():
            session_player = _player.forward_fill().backward_fill().over(RANK)
            events = events.with_columns(player=pl.coalesce(session_player, "session"))
        is_player_change = IS_SAME_SESSION & (_player != _player.shift())
        if find_first_row(events, is_player_change) is None:
            return events

        is_pseudonym = pl.col(HAS_NATIVE_SEQ) & _player.str.contains(PSEUDONYM_PATTERN)
        pseudonyms = _player.filter(is_pseudonym)
        is_renamed = (_player.n_unique() == 2) & (pseudonyms.n_unique() == 1)
        pseudonym = pl.when(is_renamed).then(pseudonyms.first()).over(RANK)
        events = events.with_columns(player=pl.coalesce(pseudonym, _player))
        reason = "has two players, {0[player]!r} and {1[player]!r}"
        self._add_conflicts(events, is_player_change, reason, _build_player_hint(mapping))
        return events

    def merge_by_seq(
        self, events: pl.DataFrame, goal_renames: dict[str, str]
    ) -> tuple[pl.DataFrame, int]:
        """Sort by `seq`, keep one row per `seq`, and count the copies outside of conflicts.

        An event is preferred to a gap, then a row with a prediction, then the row written first.
        Copies are compared after `goal_renames`, which an export has applied and a recording not.
        """
        events = _sort_by_seq(events, self._origins)
        is_repeat = (IS_SAME_SESSION & (_seq == _seq.shift())).fill_null(False)
        if find_first_row(events, is_repeat) is None:
            return events, 0
        preference = (_kind == "gap", pl.col("prediction").is_null(), WRITE_TIME)
        events = events.with_columns(event_id=(~is_repeat).cum_sum())
        events = events.sort("event_id", *preference, maintain_order=True).drop("event_id")
        kind = _kind.replace("ignored", "action")
        differs = pl.any_horizontal(PAYLOAD.ne_missing(PAYLOAD.shift()), kind != kind.shift())
        reason = "has two different events at seq {1[seq]}"
        decoded = events.with_columns(pl.col("candidates").str.json_decode(pl.List(pl.String)))
        renamed = replace_names(decoded, ["goal", "label", "candidates"], goal_renames)
        self._add_conflicts(renamed, is_repeat & _is_event & differs, reason, _DISABLE_SEQ_HINT)
        is_copy = is_repeat & _is_event & ~pl.col(RANK).is_in(self.ranks)
        return events.filter(~is_repeat), events.select(is_copy.sum()).item()

    def _add_conflicts(
        self, events: pl.DataFrame, condition: pl.Expr, reason: str, same_file_hint: Hint
    ) -> None:
        """Record the sessions of the rows that meet `condition`, or raise for a third-party log.

        Args:
            condition: Whether a row contradicts the previous row.
            reason: A format string whose two arguments are those rows, as dicts.
        """
        if (first_index := find_first_row(events, condition)) is None:
            return
        is_recorded = pl.col(HAS_NATIVE_SEQ) & pl.col(HAS_NATIVE_SEQ).shift()
        log_index = find_first_row(events, condition & ~is_recorded)
        pair = events.slice((log_index or first_index) - 1, 2)
        message = describe_rows(pair, self._origins, reason.format(*pair.to_dicts()))
        if log_index is not None:
            is_same_file = pair[ORIGIN_INDEX].n_unique() == 1
            raise DataError(message, hint=same_file_hint if is_same_file else KEEP_APART_HINT)
        self.ranks.update(events.select(pl.col(RANK).filter(condition).unique())[RANK])
        self.warnings.append(
            f"{message} If separate directories reuse session ids, add --keep-apart (in Python, "
            "keep_apart=True)."
        )


def _build_player_hint(mapping: Mapping) -> Hint:
    """Advise a session template that joins the columns of the session and the player."""
    specs = (mapping.session or "session", mapping.player or "player")
    template = "/".join(spec if "{" in spec else f"{{{spec}}}" for spec in specs)
    return Hint(
        python=f"For one session per player, pass mapping={json.dumps({'session': template})}.",
        cli=f"For one session per player, add {format_flag('--column', f'session={template}')}.",
    )


def _sort_by_seq(events: pl.DataFrame, origins: Sequence[str]) -> pl.DataFrame:
    """Sort the sessions that have `seq`. One with a null `seq` must need no sorting."""
    if not count_non_null(events, "seq"):
        return events
    has_seq = session_has_value(events, "seq")
    key = _seq.forward_fill().over(RANK) if events["seq"].has_nulls() else _seq
    needs_sort = has_seq & ((IS_SAME_SESSION & (key < key.shift())) | IS_FILE_CHANGE)
    if find_first_row(events, needs_sort) is None:
        return events
    if events["seq"].has_nulls():
        rows = events.with_columns(needs_sort=needs_sort)
        is_unsortable = _seq.is_null() & pl.col("needs_sort").any().over(RANK)
        reject_missing_keys(rows, is_unsortable, origins, "seq")
    return events.sort(RANK, key, maintain_order=True)
