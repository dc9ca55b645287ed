"""The server's lifecycle: startup, model swaps and graceful shutdown."""

import asyncio
import logging
import os
import ssl
import time
from contextlib import AsyncExitStack, suppress
from typing import Self

from picows import WSCloseCode

from goalie_sdk.errors import GoalieError
from goalie_sdk.holdout import Holdout
from goalie_sdk.intents import PolicySource
from goalie_sdk.protocol import DEFAULT_PORT, Hello, Notice, Welcome
from goalie_sdk.recognizers.loader import ModelSource
from goalie_sdk.runtime.factory import EngineFactory
from goalie_sdk.runtime.limits import Limits
from goalie_sdk.runtime.scheduler import BatchScheduler
from goalie_sdk.server.auth import AuthConfig, is_loopback
from goalie_sdk.server.connection import Connection, ServerContext
from goalie_sdk.server.listener import Listener
from goalie_sdk.server.maintenance import enforce_retention, run_maintenance, start_background_task
from goalie_sdk.server.routes import Router

_DRAIN_TIMEOUT_S = 5.0
_DISCONNECT_TIMEOUT_S = 1.0
_DISCONNECT_POLL_INTERVAL_S = 0.01
_log = logging.getLogger(__name__)


class Server:
    """Serves protocol 1 on the running loop, for the duration of its `async with` block.

    Args:
        model: A model file or a `Recognizer`. With None, sessions are only recorded.
        record: The recording directory. With None, nothing is stored.
        port: 0 picks a free port; read it from `port` or `url`.
        access: The secrets and allowed origins; by default read from the environment.
        policy: A `Policy` that replaces the model's, or a mapping of the fields to replace.
        retention_days: Sessions older than this are removed from the recording, hourly.
        holdout: The fraction of players in the control arm, whose sessions are told nothing.
        experiment: The experiment's name. Each name selects its own control players.
    """

    def __init__(
        self,
        model: ModelSource | None = None,
        *,
        record: str | os.PathLike[str] | None = None,
        host: str = "127.0.0.1",
        port: int = DEFAULT_PORT,
        device: str = "auto",
        access: AuthConfig | None = None,
        limits: Limits | None = None,
        policy: PolicySource | None = None,
        retention_days: float | None = None,
        tls: ssl.SSLContext | None = None,
        holdout: float | None = None,
        experiment: str | None = None,
    ) -> None:
        self._auth = access or AuthConfig.from_environment()
        if not (is_loopback(host) or self._auth.requires_game_token):
            raise GoalieError(
                f"Listening on {host or 'every address'} needs authentication: set GOALIE_TOKEN "
                "for game servers, or GOALIE_PLAYER_KEY for game clients."
            )
        self.host, self.port, self._tls = host, port, tls
        self._limits, self._retention_days = limits or Limits(), retention_days
        self._factory = EngineFactory(
            model, record=record, device=device, policy=policy, limits=self._limits,
            holdout=Holdout(holdout, experiment),
        )  # fmt: skip

    @property
    def url(self) -> str:
        """The websocket address, to which a client adds `/v1/json` or `/v1/msgpack`."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'wss' if self._tls else 'ws'}://{host}:{self.port}"

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            # Bind first, so that a server that cannot start creates no files.
            self._listener = listener = Listener(self._limits, self._tls)
            self.port = await listener.bind_address(self.host, self.port)
            stack.callback(listener.close)

            self.engine = self._factory.create_engine()
            stack.callback(self.engine.close)
            self.engine.recorder.on_failure_change = self._broadcast_recording_status
            self._scheduler = BatchScheduler(self.engine)
            context = ServerContext(self.engine, self._scheduler, self._auth, self._limits)
            self._router = Router(context, listener.open_sockets)
            await listener.start_accepting(self._router.route_request)
            stack.push_async_callback(self._shut_down)

            coroutines = [run_maintenance(self.engine, listener.open_sockets, self._limits)]
            if (directory := self._factory.recording_directory) and self._retention_days:
                coroutines.append(enforce_retention(directory, self._retention_days))
            for coroutine in coroutines:
                stack.callback(start_background_task(coroutine).cancel)
            self._exit_stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exit_stack.aclose()

    async def swap(self, model: ModelSource) -> None:
        """Switch to `model` and rebuild the open sessions. An invalid model changes nothing."""
        try:
            recognizer = await asyncio.to_thread(self._factory.load_recognizer, model)
            self._factory.swap_recognizer(self.engine, recognizer)
        except GoalieError:
            self._router.failed_swap_count += 1
            raise
        self._scheduler.schedule_batch()
        _log.info("Now serving model %s", recognizer.id)
        message = f"The model is now {recognizer.id}"
        for connection in self._list_connections():
            welcome = connection.handle_hello(Hello())
            assert isinstance(welcome, Welcome)
            self._send_notice(connection, Notice("model_changed", message, welcome))

    async def _shut_down(self) -> None:
        """Answer the messages already received, then close every connection with code 1001."""
        open_sockets = self._listener.open_sockets
        self._router.is_shutting_down = True
        self._listener.close()
        for socket in open_sockets:
            socket.ignore_further_input()
        self.engine.cancel_rebuilds()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._scheduler.wait_until_idle(), _DRAIN_TIMEOUT_S)
        self._scheduler.close()

        for socket in list(open_sockets):
            socket.close(WSCloseCode.GOING_AWAY)
        deadline = time.monotonic() + _DISCONNECT_TIMEOUT_S
        while open_sockets and time.monotonic() < deadline:
            await asyncio.sleep(_DISCONNECT_POLL_INTERVAL_S)
        for socket in list(open_sockets):
            socket.abort_connection()

    def _broadcast_recording_status(self) -> None:
        if self.engine.recorder.failure:
            notice = Notice("recording_failed", "Events are answered but not stored")
        else:
            notice = Notice("recording_restored", "Events are stored again")
        for connection in self._list_connections():
            self._send_notice(connection, notice)

    def _list_connections(self) -> list[Connection]:
        """Return the authenticated connections of games."""
        handlers = (socket.handler for socket in self._listener.open_sockets)
        connections = (handler for handler in handlers if isinstance(handler, Connection))
        return [connection for connection in connections if connection.is_authenticated]

    def _send_notice(self, connection: Connection, notice: Notice) -> None:
        connection.outbox.append(notice)
        self._scheduler.schedule_batch(connection)
