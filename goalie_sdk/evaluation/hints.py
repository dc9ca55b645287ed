"""Advice that names an option, for the errors and warnings of `score` and `inspect`."""

import csv
import io
from collections.abc import Sequence

from goalie_sdk.errors import Hint, format_flag


def format_option(flag: str, **mapping: object) -> str:
    """Spell an option for both interfaces, because a result's warnings are shown in either.

    >>> print(format_option("--blank=NA", blank=["NA"]))
    --blank=NA (in Python, mapping={'blank': ['NA']})
    """
    return f"{flag} (in Python, mapping={mapping})"


def format_list_option(key: str, names: Sequence[str]) -> str:
    """Spell the list `key` of a mapping as `format_option` does, quoted for `split_names`.

    >>> print(format_list_option("ignore", ["look", "go 3,4"]))
    --ignore 'look,"go 3,4"' (in Python, mapping={'ignore': ['look', 'go 3,4']})
    """
    return format_option(format_list_flag(key, names), **{key: list(names)})


def format_list_flag(key: str, names: Sequence[str]) -> str:
    """Spell the flag `key` with `names`, quoted for a shell and for `split_names`."""
    row = io.StringIO()
    csv.writer(row).writerow(names)
    return format_flag(f"--{key}", row.getvalue().removesuffix("\r\n"))


_ONLY_GOALS = (
    "A row with a `goal` is not an action. If that column holds the goal being pursued, add {}; "
    "if it uses NA for no goal, add {}."
)
ONLY_GOALS_HINT = Hint(
    python=_ONLY_GOALS.format("mapping={'label': 'goal'}", "mapping={'blank': ['NA']}"),
    cli=_ONLY_GOALS.format("--column label=goal", "--blank NA"),
)
ONLY_GOALS_WARNING = _ONLY_GOALS.format(
    format_option("--column label=goal", label="goal"), format_option("--blank NA", blank=["NA"])
)
