"""The fault trial in which one player reconnects in a loop and sends junk labels and prop names."""

import base64
import multiprocessing
import os
import random
import time
from contextlib import ExitStack, contextmanager
from itertools import count

import numpy as np

import goalie_sdk as goalie
from benchmarks.load import LoadConnection, run_load
from benchmarks.loopback import run_server, start_sessions
from goalie_sdk.runtime.limits import Limits
from tests.support.training_logs import generate_log
from tests.support.websocket_client import WebSocketClient, encode_frame

PLAYER_KEY = "the player key of a server on loopback"
POLITE_PLAYER_COUNT, ACTIONS_PER_PLAYER_S = 100, 5
_TRAINING_OPTIONS = {"recognizer": "stream", "hidden": 200, "epochs": 3}
_ACTIONS_PER_FRAME, _FRAMES_PER_CONNECTION = 50, 10


def connect_player(port, player, session_id):
    client = WebSocketClient(port)
    client.request({"type": "hello", "token": goalie.player_token(player, key=PLAYER_KEY)})
    start_sessions(client, [session_id])
    return client


def generate_junk_action(rng, session_id, seq):
    def generate_text(byte_count):
        return base64.b64encode(rng.randbytes(byte_count)).decode()

    return {
        "type": "action",
        "session": session_id,
        "seq": seq,
        "action": generate_text(9),
        "label": generate_text(9),
        "props": {generate_text(18): generate_text(90) for _ in range(12)},
    }


def send_junk(port, barrier, duration_s, connection_count):
    """Send junk as fast as the server replies, on a new connection after each few frames."""
    os.nice(19)  # it shares a core with the polite clients, whose latency it must not add to
    rng = random.Random(0)
    barrier.wait()
    deadline = time.monotonic() + duration_s
    while time.monotonic() < deadline:
        connection_count.value += 1
        session_id, seqs = f"junk{connection_count.value}", count()
        with connect_player(port, "hostile", session_id) as client:
            for _ in range(_FRAMES_PER_CONNECTION):
                actions = [
                    generate_junk_action(rng, session_id, next(seqs))
                    for _ in range(_ACTIONS_PER_FRAME)
                ]
                client.request(*actions)
            client.request({"type": "end", "session": session_id, "seq": next(seqs)})


def generate_polite_frames(player, action_count):
    """Return labelled actions like those of `generate_log`, whose location suggests the goal."""
    rng, frames = random.Random(player), []
    for seq in range(action_count):
        if seq % 10 == 0:
            goal = rng.randrange(4)
        location = goal if rng.random() < 0.7 else rng.randrange(4)
        action = {"type": "action", "session": player, "seq": seq, "t": seq, "label": f"g{goal}"}
        action |= {"action": f"a{rng.randrange(5)}", "props": {"location": f"l{location}"}}
        frames.append(encode_frame([action]))
    return frames


@contextmanager
def record_play(model_path, duration_s, hostile_connection_count=None):
    """Yield the recording, the polite players' latencies and the seconds that the server ran."""
    with ExitStack() as stack:
        environment = {"GOALIE_PLAYER_KEY": PLAYER_KEY}
        server, directory = stack.enter_context(run_server(model_path, environment))
        players = []
        for player in map("player{}".format, range(POLITE_PLAYER_COUNT)):
            client = stack.enter_context(connect_player(server.port, player, player))
            frames = generate_polite_frames(player, ACTIONS_PER_PLAYER_S * duration_s)
            players.append(LoadConnection(client.socket, frames, 1))
        if hostile_connection_count is not None:
            context = multiprocessing.get_context("spawn")
            arguments = (server.port, barrier := context.Barrier(2), duration_s)
            process = context.Process(target=send_junk, args=(*arguments, hostile_connection_count))
            process.start()
            stack.callback(process.kill)
            barrier.wait(120)
        start_time = time.monotonic()
        latencies = run_load(players, requests_per_s=ACTIONS_PER_PLAYER_S * POLITE_PLAYER_COUNT)
        if hostile_connection_count is not None:
            process.join(120)
            assert process.exitcode == 0, f"the hostile client exited with {process.exitcode}"
        elapsed_s = time.monotonic() - start_time
        server.stop()
        yield directory, latencies, elapsed_s


def get_directory_bytes(directory):
    return sum(path.stat().st_size for path in directory.iterdir())


def compute_accuracies(directory, model_path):
    """Return the accuracy of the recorded predictions, and of a model trained on the recording."""
    goalie.train(directory, model_path, **_TRAINING_OPTIONS)
    held_out_log = generate_log(players=40, seed=1)
    scorecards = goalie.score(directory), goalie.score(held_out_log, model_path)
    return np.array([100 * scorecard.accuracy_rate for scorecard in scorecards])


def measure_hostile_player(model_path, scale):
    """Record the same polite play without and with the hostile player, under the default limits."""
    duration_s, limits = max(4, int(40 * scale)), Limits()
    served_path, retrained_path = map(model_path.with_name, ("polite.onnx", "retrained.onnx"))
    goalie.train(generate_log(players=40), served_path, **_TRAINING_OPTIONS)
    with record_play(served_path, duration_s) as (directory, _, _):
        polite_bytes = get_directory_bytes(directory)
        expected = compute_accuracies(directory, retrained_path)
    connection_count = multiprocessing.get_context("spawn").RawValue("i")
    with record_play(served_path, duration_s, connection_count) as result:
        directory, latencies, elapsed_s = result
        hostile_bytes = get_directory_bytes(directory) - polite_bytes
        outliers = list(goalie.inspect(directory).outliers)
        actual = compute_accuracies(directory, retrained_path)
    limit_bytes = limits.player_burst_bytes + limits.player_bytes_per_s * elapsed_s
    median_ms, p99_ms = np.percentile(latencies, [50, 99]) * 1e3
    return (
        f"{connection_count.value} connections in {elapsed_s:.0f} s stored "
        f"{hostile_bytes / 1e6:.1f} MB, of a limit of {limit_bytes / 1e6:.1f} MB; polite players: "
        f"median {median_ms:.1f} ms, p99 {p99_ms:.1f} ms; accuracy {expected[0]:.1f} -> "
        f"{actual[0]:.1f} % recorded, {expected[1]:.1f} -> {actual[1]:.1f} % retrained; "
        f"`inspect` names {outliers}"
    )
