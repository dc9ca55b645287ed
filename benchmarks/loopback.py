"""A server process on loopback, and the clients that the fault trials connect to it."""

from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import load
from tests.support.servers import ServerProcess
from tests.support.websocket_client import WebSocketClient


@contextmanager
def run_server(model_path, env=None):
    """Yield a server on its own core, and its recording directory."""
    with TemporaryDirectory() as directory, ExitStack() as stack:
        server = ServerProcess("--model", model_path, "--record", directory, env=env)
        with load.pin_to_server_core():
            stack.enter_context(server)
        yield server, Path(directory)


def start_sessions(client, session_ids):
    return client.request(*({"type": "start", "session": name} for name in session_ids))


def connect_client(port, session_ids):
    client = WebSocketClient(port)
    start_sessions(client, session_ids)
    return client
