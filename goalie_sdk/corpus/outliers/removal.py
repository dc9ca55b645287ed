"""Removes the outliers' sessions and props from the parts of a source."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from goalie_sdk.corpus.outliers.census import Census
from goalie_sdk.corpus.outliers.detection import find_outliers
from goalie_sdk.corpus.table import PROP_PREFIX, Corpus, ExclusionCounts

_PROPS_REASON = "many prop names that no other player uses"


def drop_outliers(
    parts: Iterable[Corpus],
    second_pass: Iterable[Corpus],
    census: Census,
    requested_props: Collection[str],
) -> Iterator[Corpus]:
    """Yield `parts` without the outliers, which are counted in `dropped_rows`.

    Args:
        second_pass: The same parts, read lazily. They are consumed only if there are suspects.
        census: Complete once `parts` has yielded its first part.
        requested_props: These are never removed.
    """
    players: dict[str, str] = {}
    props: dict[str, str] = {}
    for index, part in enumerate(parts):
        if index == 0:
            props = census.find_outlier_props()
            props = {name: owner for name, owner in props.items() if name not in requested_props}
            if suspects := census.find_suspects():
                players = find_outliers(second_pass, suspects)
        if not (players or props):
            yield part
            continue
        dropped_columns = {PROP_PREFIX + name for name in props}
        events = part.events[[name for name in part.events.columns if name not in dropped_columns]]
        is_outlier = events["player"].is_in(list(players))
        dropped_rows = ExclusionCounts(
            outlier_actions=events["action"].filter(is_outlier).count(),
            outlier_props=len(props) if index == 0 else 0,
        )
        yield replace(
            part,
            events=events.filter(~is_outlier),
            properties=tuple(name for name in part.properties if name not in props),
            dropped_rows=part.dropped_rows + dropped_rows,
            outliers=dict.fromkeys(props.values(), _PROPS_REASON) | players,
        )
