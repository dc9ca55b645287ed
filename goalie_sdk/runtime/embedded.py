"""The runtime inside a Python game server. It does not configure the loop, signals or logging."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from typing import Self, Unpack

from goalie_sdk.errors import GoalieError, Refused
from goalie_sdk.events import Event, Prediction
from goalie_sdk.holdout import Holdout
from goalie_sdk.intents import PolicySource
from goalie_sdk.locking import call_with_lock
from goalie_sdk.protocol import Error, Reply, Started
from goalie_sdk.recognizers.loader import ModelSource
from goalie_sdk.runtime.embedded_engine import CLOSED_REASON, EmbeddedEngine
from goalie_sdk.runtime.embedded_lifecycle import INHERITED_REASON, open_engine
from goalie_sdk.runtime.factory import EngineFactory
from goalie_sdk.runtime.limits import Limits
from goalie_sdk.session import (
    PredictionFuture,
    Session,
    StartOptions,
    build_start_message,
)


class _BaseRuntime[ResultT]:
    """The part that both runtimes share. `ResultT` is what a `Session` method returns."""

    _use_threads: bool

    def __init__(
        self,
        model: ModelSource | None = None,
        *,
        record: str | os.PathLike[str] | None = None,
        device: str = "auto",
        policy: PolicySource | None = None,
        max_sessions: int = Limits().max_sessions,
        holdout: float | None = None,
        experiment: str | None = None,
    ) -> None:
        """Load the model and open the recording.

        Args:
            model: A model file or a `Recognizer`. With None, sessions are only recorded.
            record: The recording directory. With None, nothing is stored.
            device: "auto", "cpu", "gpu", "cuda" or "webgpu".
            policy: A `Policy` that replaces the model's, or a mapping of the fields to replace.
            max_sessions: The maximum number of open sessions.
            holdout: The fraction of players in the control arm, whose sessions are told nothing.
            experiment: The experiment's name. Each name selects its own control players.
        """
        if model is None and record is None:
            raise GoalieError("Pass `model` to predict, a `record` directory to record, or both.")
        limits = Limits(max_sessions=max_sessions)
        self._factory = EngineFactory(
            model, record=record, device=device, policy=policy, limits=limits,
            holdout=Holdout(holdout, experiment),
        )  # fmt: skip
        self._embedded = self._open_engine()

    @property
    def recording_failure(self) -> str | None:
        """The reason why events are not being stored, or None. Predictions continue either way."""
        return self._embedded.engine.recorder.failure

    def _open_engine(self) -> EmbeddedEngine:
        return open_engine(
            self, partial(self._factory.create_engine, use_threads=self._use_threads)
        )

    def _get_engine(self) -> EmbeddedEngine:
        """Return this process's engine. A forked child creates its own on first use."""
        call_with_lock(self._embedded.lock, self._replace_inherited_engine)
        return self._embedded

    def _replace_inherited_engine(self) -> None:
        if self._embedded.closed_reason != INHERITED_REASON:
            return
        if (recognizer := self._factory.recognizer) and recognizer.device != "cpu":
            raise GoalieError(
                f"A model on the device {recognizer.device!r} does not work after a fork. "
                "Create the runtime in the child process."
            )
        self._embedded = self._open_engine()

    def _close_engine(self) -> None:
        self._embedded.close()
        self._embedded.closed_reason = CLOSED_REASON  # also for an inherited engine

    def _convert_start_reply(
        self, send_event: Callable[[Event | Error], ResultT], reply: Reply
    ) -> Session[ResultT] | Refused:
        """Return the session's handle. A session has at most one."""
        if isinstance(reply, Error):
            return Refused(reply.code, reply.message)
        assert isinstance(reply, Started)
        peer = self._embedded.peer
        if (handle := peer.handles.get(reply.session)) is None:
            handle = Session(reply.session, send_event, self._embedded.lock, owner=self)
            peer.add_handle(handle)
        handle.next_seq = max(handle.next_seq, reply.next_seq)
        handle.arm = reply.arm
        return handle


class SyncRuntime(_BaseRuntime[Prediction | None]):
    """The runtime for a game with no event loop: each call returns its result. Thread-safe."""

    _use_threads = False

    def start(
        self, session: str | None = None, **options: Unpack[StartOptions]
    ) -> Session[Prediction | None]:
        """Open a session, or resume one that the recording holds."""
        start, embedded = build_start_message(session, options), self._get_engine()
        results: list[Session[Prediction | None] | Refused] = []

        def store_result(reply: Reply) -> None:
            results.append(self._convert_start_reply(embedded.send_event_blocking, reply))

        call_with_lock(embedded.lock, embedded.send_blocking, start, store_result)
        if isinstance(result := results.pop(), Refused):
            raise result
        return result

    def swap(self, model: ModelSource) -> None:
        """Switch to `model` and rebuild the open sessions. An invalid model changes nothing."""
        embedded, recognizer = self._get_engine(), self._factory.load_recognizer(model)
        swap = partial(self._factory.swap_recognizer, embedded.engine, recognizer)
        call_with_lock(embedded.lock, embedded.swap_recognizer, swap, embedded.process_pending)

    def close(self) -> None:
        """Close the recording."""
        self._close_engine()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Runtime(_BaseRuntime[PredictionFuture]):
    """The runtime for an asyncio game server. The events of one loop iteration form one batch."""

    _use_threads = True

    async def start(
        self, session: str | None = None, **options: Unpack[StartOptions]
    ) -> Session[PredictionFuture]:
        """Open a session, or resume one that the recording holds."""
        start, embedded = build_start_message(session, options), self._get_engine()
        convert_reply = partial(self._convert_start_reply, embedded.send_event_async)
        future = call_with_lock(embedded.lock, embedded.send_async, start, convert_reply)
        handle: Session[PredictionFuture] = await future
        return handle

    async def swap(self, model: ModelSource) -> None:
        """Switch to `model` and rebuild the open sessions. An invalid model changes nothing."""
        embedded = self._get_engine()
        recognizer = await asyncio.to_thread(self._factory.load_recognizer, model)
        swap = partial(self._factory.swap_recognizer, embedded.engine, recognizer)
        call_with_lock(embedded.lock, embedded.swap_recognizer, swap, embedded.schedule_batch)
        while embedded.engine.is_rebuilding and not embedded.closed_reason:
            await asyncio.sleep(0)

    async def close(self) -> None:
        """Answer the pending events, then close the recording."""
        embedded = self._embedded
        if not embedded.closed_reason:
            with embedded.lock:
                embedded.prepare_call()
            await embedded.schedule_batch().wait_until_idle()
        self._close_engine()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
