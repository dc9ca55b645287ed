"""A `goalie serve` process on loopback, a proxy that drops connections, and a recording reader."""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

from goalie_sdk.recording.database import list_recording_files
from goalie_sdk.recording.reader import RecordingReader
from tests.support.recordings import iter_chunks


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


class ServerProcess:
    """`with ServerProcess("--model", path) as server:`. After a restart it has the same port."""

    def __init__(self, *flags, env=None):
        self.flags, self.env = [str(flag) for flag in flags], {**os.environ, **(env or {})}
        self.port, self.log = 0, []

    @property
    def url(self):
        return f"ws://127.0.0.1:{self.port}"

    def start(self):
        command = [sys.executable, "-m", "goalie_sdk", "serve", *self.flags, f"--port={self.port}"]
        self.process = subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True)
        for line in self.process.stderr:
            self.log.append(line)
            if match := re.search(r"Listening on wss?://\S+:(\d+)", line):
                self.port = int(match[1])
                self._log_thread = threading.Thread(
                    target=self.log.extend, args=[self.process.stderr]
                )
                self._log_thread.start()
                return self
        raise AssertionError(f"the server did not start: {''.join(self.log)}")

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        exit_code = self.process.wait(60)
        self._log_thread.join()
        self.process.stderr.close()
        return exit_code

    def kill(self):
        self.stop(signal.SIGKILL)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class FlakyProxy:
    """A loopback TCP proxy to `port` that drops each connection after a seeded number of bytes."""

    def __init__(self, port, *, seed=0, cut_after_bytes=(2_000, 30_000)):
        self._target_port, self._rng, self.cut_after_bytes = (
            port,
            random.Random(seed),
            cut_after_bytes,
        )
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"ws://127.0.0.1:{self._listener.getsockname()[1]}"
        self.cut_count = 0
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    upstream = socket.create_connection(("127.0.0.1", self._target_port))
                except OSError:
                    client.close()
                    continue
                for pair in ((client, upstream), (upstream, client)):
                    remaining_bytes = self._rng.randint(*self.cut_after_bytes)
                    threading.Thread(
                        target=self._forward_bytes, args=(*pair, remaining_bytes), daemon=True
                    ).start()

    def _forward_bytes(self, source, sink, remaining_bytes):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while remaining_bytes > 0 and (data := source.recv(min(remaining_bytes, 65536))):
                sink.sendall(data)
                remaining_bytes -= len(data)
        self.cut_count += remaining_bytes <= 0
        for connection in (source, sink):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        source.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def read_recorded_sessions(directory):
    """Return each session's records in storage order, without `start`."""
    sessions = {}
    for path in list_recording_files(directory):
        reader = RecordingReader(path)
        assert not reader.damaged_count, reader.error
        for chunk in iter_chunks(reader):
            records = sessions.setdefault(chunk.session, [])
            records += [record for record in chunk.records if record.kind != "start"]
    return sessions
