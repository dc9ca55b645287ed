"""The monitor page and its websocket feed: snapshots to the page, forced intents from it."""

from importlib.resources import files

from goalie_sdk.server.monitor.monitor import Monitor, Viewer

__all__ = ["PAGE_FILES", "Monitor", "Viewer"]

_ASSETS = files(__name__) / "assets"
# By URL path. They hold no data: that comes over the authenticated websocket.
PAGE_FILES = {"/": _ASSETS / "monitor.html"} | {
    f"/monitor/{name}": _ASSETS / name
    for name in ("monitor.css", "monitor.js", "cards.js", "overview.js", "dom.js")
}
