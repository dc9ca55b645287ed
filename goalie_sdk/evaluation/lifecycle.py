"""`Lifecycle`: how the goals and sessions of a source end, and what its sessions start with."""

from dataclasses import astuple, dataclass
from typing import Self

import polars as pl

from goalie_sdk.corpus import PROP_PREFIX, Corpus


@dataclass(frozen=True, slots=True)
class Lifecycle:
    """Counts for `inspect`. The attributes are the JSON keys. `+` sums the counts of two parts.

    Attributes:
        abandoned: `abandoned` events.
        simultaneous: Sequences that end in several goals.
        finished: Sessions that completed the game.
        quit: Sessions that ended unfinished, with actions after their last goal.
        running: Sessions that may have continued after the source ends.
        with_context: Sessions that start with a context.
        with_achieved: Sessions that start with goals from earlier sessions.
    """

    abandoned: int = 0
    simultaneous: int = 0
    finished: int = 0
    quit: int = 0
    running: int = 0
    with_context: int = 0
    with_achieved: int = 0

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> Self:
        """Count the sessions of `corpus`."""
        rows = corpus.labelled
        starts = rows.filter(kind="start")
        props = [name for name in rows.columns if name.startswith(PROP_PREFIX)]
        has_prop = pl.any_horizontal(False, *(starts[name].is_not_null() for name in props))
        simultaneous = (
            rows.filter(pl.col("truths").list.len() > 1) if "truths" in rows else rows[:0]
        )
        return cls(
            abandoned=int((rows["kind"] == "abandoned").sum()),
            simultaneous=simultaneous["sequence"].n_unique(),
            finished=int(rows["finished"].sum()) if "finished" in rows else 0,
            quit=rows["session"].filter(corpus.quit_labels).n_unique(),
            running=rows["session"].filter(corpus.is_censored).n_unique(),
            with_context=starts.filter(has_prop).height,
            with_achieved=int((starts["achieved"].list.len() > 0).sum())
            if "achieved" in rows
            else 0,
        )

    def __add__(self, other: Lifecycle) -> Lifecycle:
        return Lifecycle(*map(sum, zip(astuple(self), astuple(other), strict=True)))
