import asyncio
import threading
from contextlib import ExitStack

import pytest

from goalie_sdk.runtime.limits import Limits
from goalie_sdk.server.app import Server
from goalie_sdk.server.auth import AuthConfig
from tests.support.recognizers import FakeRecognizer


@pytest.fixture
def loop():
    """The event loop of `start_server`."""
    return asyncio.new_event_loop()


@pytest.fixture
def start_server(loop):
    """`start_server(**limits)` returns the port of a server on a thread, stopped after the test."""
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def run_on_loop(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(60)

    def start(auth=None, *, tls=None, recognizer=FakeRecognizer, record=None, **limits):
        server = Server(
            recognizer(), port=0, record=record,
            access=auth or AuthConfig(), limits=Limits(**limits), tls=tls,
        )  # fmt: skip
        run_on_loop(server.__aenter__())
        stack.callback(lambda: run_on_loop(server.__aexit__()))
        return server.port

    with ExitStack() as stack:
        yield start
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
