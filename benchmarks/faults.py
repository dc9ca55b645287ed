"""`goalie serve` under kills, abusive clients, many sessions, malformed input, swaps and damage.

    python -m benchmarks.faults [kills neighbours hostile memory malformed swap flips] [--scale 1]

Needs Linux and two cores: the server gets one, and all clients share the other. Everything runs
on loopback, with a 200-unit `stream` model and recording on.
"""

import argparse
import multiprocessing
import random
import resource
import shutil
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgpack
import numpy as np
import psutil

from benchmarks import load
from benchmarks.hostile_player import measure_hostile_player
from benchmarks.load import LoadConnection, generate_action, generate_batches, run_load
from benchmarks.loopback import connect_client, run_server, start_sessions
from goalie_sdk.recording.database import list_recording_files
from tests.support.bit_flips import run_bit_flips
from tests.support.servers import read_recorded_sessions, wait_until
from tests.support.websocket_client import WebSocketClient, encode_frame, read_metric


def connect_players(stack, port, *, player_count, action_count):
    """Return one `LoadConnection` for each player, with one action in each request."""
    connections = []
    for index in range(player_count):
        session_ids = [f"player{index}"]
        client = stack.enter_context(connect_client(port, session_ids))
        batches = generate_batches(session_ids, 1, action_count, seed=index)
        connections.append(LoadConnection(client.socket, list(map(encode_frame, batches)), 1))
    return connections


def play_until_disconnected(client, next_seqs, rng, confidences):
    """Send random batches, and store each answered event's confidence in `confidences`."""
    with suppress(ConnectionError):
        while True:
            batch = []
            for session_id in rng.choices(list(next_seqs), k=rng.randint(1, 64)):
                batch.append(generate_action(rng, session_id, next_seqs[session_id]))
                next_seqs[session_id] += 1
            client.send(*batch)
            for _ in batch:
                (reply,) = client.receive()
                confidences[reply["session"], reply["seq"]] = reply["confidence"]


def measure_kills(model_path, scale):
    """Kill the server at random times under load; the client resumes from `next_seq`."""
    rng, kill_count = random.Random(0), int(200 * scale)
    answered_confidences, rewound_count = {}, 0
    with run_server(model_path) as (server, directory):
        for kill_index in range(kill_count):
            # Each session spans 20 kills.
            session_ids = [f"s{index}" for index in range(kill_index * 2, kill_index * 2 + 40)]
            with WebSocketClient(server.port) as client:
                replies = start_sessions(client, session_ids)
                next_seqs = {reply["session"]: reply["next_seq"] for reply in replies}
                rewound_count += sum(key in answered_confidences for key in next_seqs.items())
                threading.Timer(rng.uniform(0, 0.4), server.process.kill).start()
                play_until_disconnected(client, next_seqs, rng, answered_confidences)
            server.kill()
            with load.pin_to_server_core():
                server.start()
        versions = [
            (session_id, record.seq, record.name, record.confidence)
            for session_id, records in read_recorded_sessions(directory).items()
            for record in records
        ]
    stored = {(session_id, seq): confidence for session_id, seq, _, confidence in versions}
    missing_count = sum(stored.get(key) != value for key, value in answered_confidences.items())
    return (
        f"{kill_count} kills, {len(answered_confidences):,} events answered: "
        f"{rewound_count + missing_count} lost, {len(versions) - len(stored)} duplicated"
    )


def send_flood(port, session_prefix, reads_replies, barrier, duration_s):
    session_ids = [f"{session_prefix}{index}" for index in range(200)]
    frames = list(map(encode_frame, generate_batches(session_ids, 500, int(400 * duration_s))))
    client = connect_client(port, session_ids)

    def discard_replies():
        while client.socket.recv(1 << 20):
            pass

    if reads_replies:
        threading.Thread(target=discard_replies, daemon=True).start()
    barrier.wait()
    for frame in frames:
        client.socket.sendall(frame)


def send_oversized_frames(port, barrier, duration_s):
    frame = encode_frame(b"x" * (2 << 20))
    barrier.wait()
    for _ in range(int(20 * duration_s)):
        with suppress(OSError), WebSocketClient(port) as client:
            client.socket.sendall(frame)
        time.sleep(0.05)


def measure_neighbours(model_path, scale):
    """Measure 100 players' latency beside two flooders and a sender of oversized frames."""
    duration_s = max(1, int(8 * scale))
    with run_server(model_path) as (server, _), ExitStack() as stack:
        context, port = multiprocessing.get_context("spawn"), server.port
        barrier = context.Barrier(4)
        abusive_clients = [
            context.Process(target=send_flood, args=(port, "flood", True, barrier, duration_s)),
            context.Process(target=send_flood, args=(port, "unread", False, barrier, duration_s)),
            context.Process(target=send_oversized_frames, args=(port, barrier, duration_s)),
        ]
        for process in abusive_clients:
            process.start()
            stack.callback(process.kill)
        barrier.wait(120)
        players = connect_players(stack, port, player_count=100, action_count=5 * duration_s)
        latencies = run_load(players, requests_per_s=500)
        assert abusive_clients[0].is_alive(), "the flood ended early"
        flood_rate = (read_metric(port, "goalie_events_total") - len(latencies)) / duration_s
    median_ms, p99_ms = np.percentile(latencies, [50, 99]) * 1e3
    return (
        f"beside {flood_rate:,.0f} flood events/s: median {median_ms:.1f} ms, p99 {p99_ms:.1f} ms"
    )


def get_rss_mb(server):
    return psutil.Process(server.process.pid).memory_info().rss / 1e6


def measure_memory(model_path, scale):
    """Measure memory with many connected sessions, and after many have opened and ended."""
    rng, connection_count = random.Random(0), int(10_000 * scale)
    with run_server(model_path) as (server, _), ExitStack() as stack:
        for index in range(connection_count):
            client = stack.enter_context(connect_client(server.port, [f"s{index}"]))
            client.request(*(generate_action(rng, f"s{index}", seq) for seq in range(10)))
        connected_mb = get_rss_mb(server)
    with run_server(model_path) as (server, _), WebSocketClient(server.port) as client:
        sizes_mb, round_count = [], int(2000 * scale)
        for round_index in range(round_count):
            session_ids = [f"s{round_index}-{index}" for index in range(500)]
            start_sessions(client, session_ids)
            client.request(*(generate_action(rng, name, 0) for name in session_ids))
            client.request(*({"type": "end", "session": name, "seq": 1} for name in session_ids))
            sizes_mb.append(get_rss_mb(server))
    samples = (f"{sizes_mb[int(round_count * fraction) - 1]:.0f}" for fraction in (0.1, 0.5, 1))
    return (
        f"{connection_count:,} connected sessions: {connected_mb:.0f} MB; after 10, 50 and 100 % "
        f"of {round_count * 500:,} opened and closed: {', '.join(samples)} MB"
    )


def generate_malformed_frame(rng, seq):
    """Return a frame that holds exactly one invalid message."""
    event = generate_action(rng, "malformed", seq)
    if rng.random() < 0.3:
        payload = msgpack.packb(event)
        truncated = payload[: rng.randrange(len(payload))]
        return encode_frame(rng.choice([truncated, b"\xc1" + rng.randbytes(40)]))
    invalid_value = rng.choice([[], {"a": []}, float("nan"), "x" * 2000, b"\xff", True])
    return encode_frame([event | {rng.choice(list(event)): invalid_value}])


def measure_malformed(model_path, scale):
    """Compare a valid client's replies with and without a sender of malformed messages."""
    rng, error_counts = random.Random(0), Counter()
    events = [batch[0] for batch in generate_batches(["valid"], 1, int(1000 * scale))]
    with run_server(model_path) as (server, _), connect_client(server.port, ["valid"]) as client:
        expected_replies = client.request(*events)
    with (
        run_server(model_path) as (server, _),
        connect_client(server.port, ["valid"]) as client,
        connect_client(server.port, ["malformed"]) as malformed_client,
    ):
        replies = []
        for index, event in enumerate(events):
            seqs = range(100 * index, 100 * (index + 1))
            frames = b"".join(generate_malformed_frame(rng, seq) for seq in seqs)
            malformed_client.socket.sendall(frames)
            replies += client.request(event)
            error_counts.update(reply.get("code") for reply in malformed_client.receive(100))
        is_running = server.process.poll() is None
    reply_pairs = zip(replies, expected_replies, strict=True)
    changed_count = sum(actual != expected for actual, expected in reply_pairs)
    return (
        f"errors {dict(error_counts)}; server running: {is_running}; "
        f"valid client's replies changed: {changed_count}"
    )


def measure_swap(model_path, scale):
    """Swap while 500 sessions, each with a history of 500 events, send 5,000 actions a second."""
    player_count, history_length = int(500 * scale), 500
    served_path = Path(shutil.copy(model_path, model_path.with_name("served.onnx")))
    new_model_path = load.train_model(model_path.with_name("new.onnx"), seed=1)
    with run_server(served_path) as (server, directory), ExitStack() as stack:
        players = connect_players(
            stack, server.port, player_count=player_count, action_count=history_length + 100
        )
        histories = []
        for player in players:
            requests = [player.requests.popleft() for _ in range(history_length)]
            histories.append(LoadConnection(player.socket, requests, 1))
        run_load(histories, in_flight=4)
        new_model_path.replace(served_path)
        threading.Timer(1, server.process.send_signal, [signal.SIGHUP]).start()
        latencies = run_load(players, requests_per_s=10 * player_count)
        wait_until(lambda: not read_metric(server.port, "goalie_rebuilding"))
        sessions = read_recorded_sessions(directory).values()
        swapped_count = sum(records[0].model != records[-1].model for records in sessions)
    # `run_load` returns only if every action got a prediction, so none got an error.
    return (
        f"{len(latencies):,} predictions, no error, slowest {max(latencies) * 1e3:.0f} ms; "
        f"{swapped_count} of {player_count} sessions on the new model"
    )


def measure_bit_flips(model_path, scale):
    """Flip one random bit at a time in a copy of a server's file, and read that copy."""
    rng, session_ids = random.Random(0), [f"s{index}" for index in range(100)]
    with run_server(model_path) as (server, directory):
        with connect_client(server.port, session_ids) as client:
            for batch in generate_batches(session_ids, 100, 200):
                client.request(*batch)
        server.stop()
        (path,) = list_recording_files(directory)
        bits = [rng.randrange(8 * path.stat().st_size) for _ in range(int(1000 * scale))]
        outcomes, fractions = zip(*run_bit_flips(path, bits), strict=True)
    return (
        f"{len(bits):,} flips: {outcomes.count('different')} load as different data, "
        f"{outcomes.count('unreported')} hide records unreported, {outcomes.count('reported')} are "
        f"reported; {np.mean(fractions):.0%} of the records load on average"
    )


TRIALS = {
    "kills": measure_kills,
    "neighbours": measure_neighbours,
    "hostile": measure_hostile_player,
    "memory": measure_memory,
    "malformed": measure_malformed,
    "swap": measure_swap,
    "flips": measure_bit_flips,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", default=list(TRIALS))
    parser.add_argument("--scale", type=float, default=1, help="below 1 for a quick run")
    arguments = parser.parse_args()
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with TemporaryDirectory() as directory:
        model_path = load.train_model(Path(directory, "stream.onnx"))
        for name in arguments.trials:
            print(f"{name:11} {TRIALS[name](model_path, arguments.scale)}", flush=True)


if __name__ == "__main__":
    main()
