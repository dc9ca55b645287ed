"""Maps each request's path to an HTTP response or a websocket handler."""

from collections.abc import Sized
from http import HTTPStatus
from pathlib import PurePath

from picows import WSUpgradeRequest, WSUpgradeResponse

from goalie_sdk.errors import Refused
from goalie_sdk.protocol import CODECS
from goalie_sdk.server.connection import Connection, ServerContext
from goalie_sdk.server.monitor import PAGE_FILES, Monitor, Viewer
from goalie_sdk.server.websocket import Handler, WebSocket

_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PAGE_CSP_DIRECTIVES = (
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src data:",
)


class Router:
    """Routes the requests of one server.

    Attributes:
        is_shutting_down: While true, every request gets 503.
        failed_swap_count: The value of `goalie_failed_swaps_total`.
    """

    def __init__(self, context: ServerContext, open_sockets: Sized) -> None:
        self._context, self._open_sockets = context, open_sockets
        self._monitor = Monitor(context.engine)
        self.is_shutting_down = False
        self.failed_swap_count = 0

    def route_request(
        self, socket: WebSocket, request: WSUpgradeRequest
    ) -> WSUpgradeResponse | Handler:
        """Return the response to `request`, or the handler to upgrade `socket` with."""
        context, path = self._context, request.path.decode("latin-1").partition("?")[0]
        if self.is_shutting_down:
            return _build_response(HTTPStatus.SERVICE_UNAVAILABLE, "The server is shutting down.\n")
        if path == "/healthz":
            return _build_response(HTTPStatus.OK, "ok\n")
        if path == "/readyz":
            return self._build_readiness_response()

        codec = CODECS.get(path)
        host, origin = _get_header(request, "Host"), _get_header(request, "Origin") or None
        try:
            context.auth.check_browser_origin(host, origin, is_operator=codec is None)
            if path == "/metrics":
                token = _get_header(request, "Authorization").removeprefix("Bearer ")
                context.auth.authenticate_operator(token)
                return self._build_metrics_response()
        except Refused as refusal:
            context.engine.error_counts[refusal.code] += 1
            return _build_response(HTTPStatus[refusal.code.upper()], f"{refusal.message}.\n")

        if self._is_full:
            message = f"The limit of {context.limits.max_connections} connections is reached.\n"
            return _build_response(HTTPStatus.SERVICE_UNAVAILABLE, message)
        if codec:
            return Connection(socket, codec, context)
        if path == "/v1/monitor":
            return Viewer(socket, self._monitor, context.auth)
        if page_file := PAGE_FILES.get(path):
            content_type = _CONTENT_TYPES[PurePath(page_file.name).suffix]
            body = page_file.read_text("utf-8")
            return _build_response(HTTPStatus.OK, body, content_type, _PAGE_CSP_DIRECTIVES)
        return _build_response(HTTPStatus.NOT_FOUND, f"Games connect to {' or '.join(CODECS)}.\n")

    @property
    def _is_full(self) -> bool:
        return len(self._open_sockets) >= self._context.limits.max_connections

    def _build_readiness_response(self) -> WSUpgradeResponse:
        if self._is_full:
            return _build_response(HTTPStatus.SERVICE_UNAVAILABLE, "full\n")
        if self._context.engine.recorder.failure:
            return _build_response(HTTPStatus.SERVICE_UNAVAILABLE, "the recording is failing\n")
        return _build_response(HTTPStatus.OK, "ready\n")

    def _build_metrics_response(self) -> WSUpgradeResponse:
        from goalie_sdk.server.prometheus import render_metrics  # its imports would delay startup

        body = render_metrics(
            self._context.engine,
            connection_count=len(self._open_sockets),
            failed_swap_count=self.failed_swap_count,
        )
        return _build_response(HTTPStatus.OK, body, "text/plain; version=0.0.4")


def _get_header(request: WSUpgradeRequest, name: str) -> str:
    return ", ".join(request.headers.getall(name, ()))


def _build_response(
    status: HTTPStatus,
    body: str,
    content_type: str = "text/plain",
    csp_directives: tuple[str, ...] = (),
) -> WSUpgradeResponse:
    """Return a response whose headers forbid caching, framing and content type sniffing."""
    directives = ("default-src 'none'", "frame-ancestors 'none'", *csp_directives)
    headers = {
        "Content-Type": f"{content_type}; charset=utf-8",
        "Cache-Control": "no-store",
        "Content-Security-Policy": "; ".join(directives),
        "X-Content-Type-Options": "nosniff",
    }
    response: WSUpgradeResponse = WSUpgradeResponse.create_ok_response(body.encode(), headers)
    response.status = status
    return response
