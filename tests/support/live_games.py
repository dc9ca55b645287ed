"""One scripted game for each client, and a server in the test's own process.

Each `start_*_game` yields `run_step(*calls, **step)`. It makes the calls, which are written as in
the conformance transcripts; with `until="acknowledged"` it waits for their answers. It returns the
state of the `sessions`, and the `callbacks` and `log` since the previous step.
"""

import asyncio
import json
import subprocess
import threading
from contextlib import contextmanager
from itertools import chain, count, repeat

import msgspec

from goalie_sdk.client import Client
from goalie_sdk.server.app import Server
from tests.support import fault_injection
from tests.support.client_transcripts import ADAPTERS
from tests.support.godot_project import GAME_SETTINGS, TEST_SCRIPTS, GodotProject
from tests.support.servers import wait_until


class ThreadedServer:
    """Runs one `Server` at a time on a background thread, always on the same port."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self.current = None

    def run_coroutine(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def call_on_thread(self, function, *arguments):
        """Return `function(*arguments)`, called on the server's thread."""

        async def call_function():
            return function(*arguments)

        return self.run_coroutine(call_function())

    def serve_model(self, model, **options):
        """Stop the current server, if any, and start `Server(model, **options)`."""
        port = self.current.port if self.current else 0
        self.stop_serving()
        self.current = self.run_coroutine(Server(model, port=port, **options).__aenter__())

    def stop_serving(self):
        if self.current:
            self.run_coroutine(self.current.__aexit__())
        self.current = None

    def close(self):
        self.stop_serving()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@contextmanager
def start_python_game(server, tokens, caplog):
    client = Client(
        server.current.url, token=chain(tokens, repeat(tokens[-1])).__next__, timeout_s=60
    )
    sessions, callbacks = {}, []

    def record_prediction(future):
        if prediction := future.result():
            callbacks.append(prediction)

    async def apply_call(type, session, **fields):
        if type == "start":
            sessions[session] = handle = await client.start(session, **fields)
            handle.on_intent = handle.on_struggle = callbacks.append
            return
        arguments = [fields.pop("action")] if type == "action" else []
        getattr(sessions[session], type)(*arguments, **fields).add_done_callback(record_prediction)

    async def run_step(*calls, until=None):
        for call in calls:
            await apply_call(**call)
        await fault_injection.wait_until(lambda: not (until and client.pending))
        await asyncio.sleep(0)  # lets the futures run their callbacks
        report = {
            "callbacks": msgspec.to_builtins(callbacks),
            "log": [row.message for row in caplog.records if row.name == "goalie_sdk.client"],
            "sessions": {
                session_id: {key: getattr(handle, key) for key in ("arm", "intent", "struggling")}
                for session_id, handle in sessions.items()
            },
        }
        callbacks.clear()
        caplog.clear()
        return report

    try:
        yield lambda *calls, **step: server.run_coroutine(run_step(*calls, **step))
    finally:
        server.run_coroutine(client.close())


@contextmanager
def start_js_game(url, tokens):
    command = ["node", ADAPTERS / "js/test/live-game.js", url, json.dumps(tokens)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as game:

        def run_step(*calls, **step):
            print(json.dumps({"game": calls, **step}), file=game.stdin, flush=True)
            return json.loads(game.stdout.readline())

        yield run_step
    assert game.returncode == 0


@contextmanager
def start_godot_game(url, tokens, major_version, directory):
    project = GodotProject(major_version, directory)
    project.add_files(
        *(TEST_SCRIPTS / n for n in ("live_game.gd", "scripted_game.gd", "menu.tscn"))
    )
    project.write_settings(f'{GAME_SETTINGS}[autoload]\nGame="*res://live_game.gd"\n')
    step_names = (f"step{index}.json" for index in count())

    def run_step(*calls, **step):
        (temporary_path := directory / "next.tmp").write_text(json.dumps({"game": calls, **step}))
        temporary_path.rename(directory / (name := next(step_names)))
        return wait_until(lambda: project.reports.get(name))

    with project.start_process(project.build_command(), {"url": url, "tokens": tokens}):
        yield run_step
        run_step(quit=True)
