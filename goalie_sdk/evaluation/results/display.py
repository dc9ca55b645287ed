"""How results appear in a Python console and in a notebook, and the ids that they omit."""

import re
from collections.abc import Iterable
from html import escape

_STRING_REPR = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_QUOTED_ID = re.compile(rf"\b(the )?(session|player) {_STRING_REPR}", re.IGNORECASE)
_QUOTED_PLAYER_PAIR = re.compile(rf"(?<=players), {_STRING_REPR} and {_STRING_REPR}")


def format_value(value: object) -> str:
    """Format a number for a table cell, and anything else as `str` does."""
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else "n/a" if value is None else str(value)


def join_names(names: Iterable[str]) -> str:
    """Join one or more `names` as in "a, b and c"."""
    *initial, last = names
    return f"{', '.join(initial)} and {last}" if initial else last


def format_repr(result: object, **fields: object) -> str:
    """Return a one-line `repr` of `result` that shows only `fields`.

    >>> format_repr([], rate=2 / 3, name="a")
    "<list rate=0.667 name='a'>"
    """
    texts = (
        f"{name}={round(value, 3) if isinstance(value, float) else value!r}"
        for name, value in fields.items()
    )
    return f"<{type(result).__name__} {' '.join(texts)}>"


def render_html_table(
    caption: str, headers: Iterable[str], rows: Iterable[Iterable[object]]
) -> str:
    """Return a table in which all text is escaped."""

    def render_row(tag: str, cells: Iterable[object]) -> str:
        html = "".join(f"<{tag}>{escape(format_value(cell))}</{tag}>" for cell in cells)
        return f"<tr>{html}</tr>"

    return (
        f"<table><caption>{escape(caption)}</caption><thead>{render_row('th', headers)}</thead>"
        f"<tbody>{''.join(render_row('td', row) for row in rows)}</tbody></table>"
    )


def render_paragraphs(texts: Iterable[str]) -> str:
    """Return an HTML paragraph for each of `texts`, escaped."""
    return "".join(f"<p>{escape(text)}</p>" for text in texts)


def remove_ids(warnings: Iterable[str]) -> list[str]:
    """Return the distinct `warnings` without the session and player ids that they quote.

    >>> remove_ids(["Session 's' has two players, 'a' and 'b'.", "Cannot replay the session 't'."])
    ['A session has two players.', 'Cannot replay a session.']
    """

    def replace_id(match: re.Match[str]) -> str:
        return f"{'A' if match[0][0].isupper() else 'a'} {match[2].lower()}"

    warnings = (_QUOTED_PLAYER_PAIR.sub("", warning) for warning in warnings)
    return list(dict.fromkeys(_QUOTED_ID.sub(replace_id, warning) for warning in warnings))
