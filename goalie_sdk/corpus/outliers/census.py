"""`Census`: each player's number of actions, and the goal and prop names that only they use."""

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

from goalie_sdk.corpus.readers.batch import HAS_NATIVE_SEQ
from goalie_sdk.corpus.table import PROP_PREFIX, get_prefixed_names, is_model_action
from goalie_sdk.encoding import Rules
from goalie_sdk.recording.block import Block

MAX_EXCLUSIVE_NAMES = 20
_MIN_SUSPECT_ACTIONS = 200
_MIN_SUSPECT_FRACTION = 0.01  # of all actions; fewer cannot move a score by a point
_MIN_SUSPECT_RATIO = 2  # to `compute_typical_count`


def compute_typical_count(counts: Collection[int]) -> int:
    """Return the 90th percentile, which is never the maximum of several distinct `counts`."""
    return int(np.quantile(list(counts) or [0], 0.9, method="lower"))


class _NameOwners:
    """Maps each name to the only player who uses it, or to None if several do."""

    def __init__(self) -> None:
        self.owners: dict[str, str | None] = {}

    def is_shared(self, name: str) -> bool:
        return self.owners.get(name, "") is None

    def add_uses(self, uses: Iterable[tuple[str, str]]) -> None:
        for name, player in uses:
            if self.owners.setdefault(name, player) != player:
                self.owners[name] = None

    def find_excessive_owners(self, players: Collection[str]) -> set[str]:
        """Return those of `players` who have far more exclusive names than is typical."""
        counts = Counter(filter(None, self.owners.values()))
        if max(counts.values(), default=0) <= MAX_EXCLUSIVE_NAMES:
            return set()
        typical_count = compute_typical_count([counts[player] for player in players])
        limit = max(MAX_EXCLUSIVE_NAMES, _MIN_SUSPECT_RATIO * typical_count)
        return {player for player, count in counts.items() if count > limit}


class Census:
    """Accumulates over a whole source. A name that is known to be shared costs no further work.

    Args:
        rules: Actions that these ignore are not counted.
        includes_props: Whether the scan reads props that the caller did not name.
    """

    def __init__(self, rules: Rules, *, includes_props: bool) -> None:
        self._rules, self._includes_props = rules, includes_props
        self._action_counts = Counter[str]()
        self._goals, self._props = _NameOwners(), _NameOwners()

    def add_events(self, events: pl.DataFrame) -> None:
        """Count one unmerged batch of a log."""
        players = events["session"]
        if "player" in events:
            players = events["player"]
            if players.has_nulls():
                session_player = pl.col("player").first(ignore_nulls=True).over("session")
                players = events.select(pl.coalesce(session_player, "session")).to_series()
        runs = players.rle().struct.unnest()
        is_action = events.select(is_model_action(self._rules)).to_series().to_numpy()
        run_lengths = runs["len"].to_numpy().astype(np.int64)
        counts = np.add.reduceat(is_action, run_lengths.cumsum() - run_lengths, dtype=np.int64)
        totals = runs.with_columns(len=counts).group_by("value").sum()
        self._action_counts.update(dict(totals.iter_rows()))

        for goals in (events[name] for name in ("goal", "label") if name in events):
            names = [
                name for name in goals.drop_nulls().unique() if not self._goals.is_shared(name)
            ]
            if names:
                uses = pl.DataFrame({"goal": goals, "player": players}).filter(goals.is_in(names))
                self._goals.add_uses(uses.unique().iter_rows())
        if self._includes_props and events[HAS_NATIVE_SEQ].any():
            for name in get_prefixed_names(events.columns, PROP_PREFIX):
                if not self._props.is_shared(name):
                    users = players.filter(events[PROP_PREFIX + name].is_not_null()).unique()
                    self._props.add_uses((name, player) for player in users.head(2))

    def add_block(self, block: Block) -> None:
        """Count one block of a recording."""
        columns = block.columns
        is_action = columns.get_codes_mask("kind", (None, "action"))
        counts = np.add.reduceat(is_action, block.run_offsets, dtype=np.int64)
        for player, count in zip(block.players, counts.tolist(), strict=True):
            self._action_counts[player] += count

        def add_names(owners: _NameOwners, column: str, is_counted: np.ndarray | bool) -> None:
            codes = columns.arrays[column] * is_counted
            for code in np.flatnonzero(np.bincount(codes)[1:]) + 1:
                entry = columns.dictionaries[column][code]
                names = [entry] if isinstance(entry, str) else entry
                if not all(map(owners.is_shared, names)):
                    rows = np.flatnonzero(codes == code)
                    runs = np.unique(np.searchsorted(block.run_offsets, rows, "right") - 1)
                    owners.add_uses((name, block.players[run]) for name in names for run in runs)

        add_names(self._goals, "name", columns.get_codes_mask("kind", ("achieved",)))
        if "label" in columns.arrays:
            add_names(self._goals, "label", True)
        if self._includes_props:
            add_names(self._props, "prop_names", True)

    def find_suspects(self) -> set[str]:
        """Return the players who have enough actions or exclusive goals to distort the results."""
        counts = self._action_counts
        limit = max(
            _MIN_SUSPECT_ACTIONS,
            _MIN_SUSPECT_FRACTION * counts.total(),
            _MIN_SUSPECT_RATIO * compute_typical_count(counts.values()),
        )
        large_players = {player for player, count in counts.items() if count > limit}
        return large_players | self._goals.find_excessive_owners(counts)

    def find_outlier_props(self) -> dict[str, str]:
        """Map to its player each exclusive prop of the players who have too many of them."""
        players = self._props.find_excessive_owners(self._action_counts)
        return {name: owner for name, owner in self._props.owners.items() if owner in players}

    def list_props(self) -> list[str]:
        """Return all prop names, in order of appearance."""
        return list(self._props.owners)
