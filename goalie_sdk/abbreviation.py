"""Short labels for long names, which stay distinct from each other."""

from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix


def abbreviate_names(names: Iterable[str], max_length: int) -> dict[str, str]:
    """Return a distinct label of at most `max_length` characters for each name.

    A long name loses its middle. Names that would then be equal show the part in which they
    differ, and are numbered if that is not enough.

    >>> names = ["a_very_long_goal_name", "deliver_to_north_gate", "deliver_to_south_gate"]
    >>> list(abbreviate_names(names, 14).values())
    ['a_very_lo…name', '…_to_north_ga…', '…_to_south_ga…']
    """
    labels = {name: _elide_middle(name, max_length) for name in names}
    for group in _find_duplicates(labels):
        labels |= _extract_differences(group, max_length)
    duplicates = (name for group in _find_duplicates(labels) for name in group)
    for number, name in enumerate(duplicates, 1):
        suffix = f" #{number}"
        labels[name] = _elide_middle(labels[name], max_length - len(suffix)) + suffix
    return labels


def _elide_middle(text: str, max_length: int) -> str:
    if len(text) <= max_length:
        return text
    tail_length = max_length // 3
    return f"{text[: max_length - tail_length - 1]}…{text[-tail_length:]}"


def _find_duplicates(labels: dict[str, str]) -> list[list[str]]:
    """Return the groups of names that have the same label."""
    names_by_label = defaultdict(list)
    for name, label in labels.items():
        names_by_label[label].append(name)
    return [names for names in names_by_label.values() if len(names) > 1]


def _extract_differences(names: list[str], max_length: int) -> dict[str, str]:
    """Remove the common prefix and suffix of `names`, except as much of them as fits."""
    prefix_length = len(commonprefix(names))  # noqa: RUF071 (these are not paths)
    suffix_length = len(commonprefix([name[prefix_length:][::-1] for name in names]))  # noqa: RUF071
    core_length = max_length - 2
    context_length = max(core_length - (max(map(len, names)) - prefix_length - suffix_length), 0)
    start = max(prefix_length - context_length // 2, 0)
    trailing_length = context_length - (prefix_length - start)
    cores = {name: name[start : len(name) - suffix_length + trailing_length] for name in names}
    return {name: f"…{_elide_middle(core, core_length)}…" for name, core in cores.items()}
