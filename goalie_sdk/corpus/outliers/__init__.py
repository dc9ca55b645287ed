"""Keeps one player's labels, goal names or prop names from dominating a source.

A `Census` of the unmerged events selects the players who are large enough to matter. If there are
any, `find_outliers` compares their labelled actions with those of the other players.
"""

from goalie_sdk.corpus.outliers.census import Census
from goalie_sdk.corpus.outliers.removal import drop_outliers

__all__ = ["Census", "drop_outliers"]
