"""Replay of a large recording and one embedded call, each beside the bare ONNX step.

    python -m benchmarks.replay [--sessions 4000] [--models auto stream]

The models are trained on simulated players of the demo island. The recording holds other players,
with about 500 actions a session. Commands are timed from start to exit. The bare step is timed
again in each round, and a figure is the median of its rounds. Needs Linux.
"""

import argparse
import os
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec import structs

from benchmarks.load import measure_bare_step_s
from benchmarks.processes import measure_python
from goalie_sdk import SyncRuntime, train
from goalie_sdk.demo import island
from goalie_sdk.events import Action, End, Start
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.recording.records import RecordBatch

BATCH_SIZE = 256
DISTINCT_PLAYERS, TRAINING_PLAYERS = 100, 40
EMBEDDED_SESSIONS, EMBEDDED_CALLS = 50, 2000
EMBEDDED_ROUNDS, COMMAND_ROUNDS = 15, 3
MODELS = {
    "auto": {},
    "stream": {"recognizer": "stream", "epochs": 2},
    "stream-200": {"recognizer": "stream", "epochs": 2, "hidden": 200},
}


def write_recording(directory: Path, session_count: int) -> int:
    """Write `session_count` sessions, all with the same prediction; return the action count."""
    players = [island.play(index, seed=7) for index in range(min(session_count, DISTINCT_PLAYERS))]
    outputs = "build_shelter", 0.75, "build_shelter", "0123456789ab"
    recorder, action_count = Recorder(directory), 0
    for index in range(session_count):
        history, batch = recorder.open_session(Start(f"session-{index:06}")), RecordBatch()
        batch.append_event(history.start)
        for event in players[index % len(players)].events:
            if not isinstance(event, End):
                batch.append_event(structs.replace(event, session=history.session), *outputs)
                action_count += isinstance(event, Action)
        recorder.write_batch(batch)
        recorder.close_session(history)
    recorder.close()
    return action_count


def measure_embedded(model_path: Path) -> Iterator[tuple[float, float]]:
    """Yield, for each round, the µs of a recorded `SyncRuntime` action and of a bare call."""
    event_lists = (island.play(index, seed=7).events for index in range(DISTINCT_PLAYERS))
    actions = (event for events in event_lists for event in events if isinstance(event, Action))
    with (
        TemporaryDirectory() as directory,
        SyncRuntime(model_path, record=directory, device="cpu") as runtime,
    ):
        sessions = [runtime.start() for _ in range(EMBEDDED_SESSIONS)]
        for round_index in range(EMBEDDED_ROUNDS):
            calls = list(enumerate(islice(actions, EMBEDDED_CALLS), round_index * EMBEDDED_CALLS))
            start_time = time.perf_counter()
            for t, event in calls:
                sessions[t % EMBEDDED_SESSIONS].action(event.action, event.props, t=t)
            call_s = (time.perf_counter() - start_time) / len(calls)
            yield 1e6 * call_s, 1e6 * measure_bare_step_s(model_path, 1)


def measure_command(
    command: list, model_path: Path, action_count: int
) -> Iterator[tuple[float, float]]:
    """Yield, for each round, the actions per second of `command` and of the bare step."""
    for _ in range(COMMAND_ROUNDS):
        result = measure_python("-m", "goalie_sdk", *command, "--model", model_path, "--device=cpu")
        yield action_count / result.wall_s, BATCH_SIZE / measure_bare_step_s(model_path, BATCH_SIZE)


def compute_medians(rounds: Iterator[tuple[float, float]]) -> np.ndarray:
    """Return the medians of the SDK's figure, of the bare step's, and of their ratio."""
    return np.median([(figure, bare, figure / bare) for figure, bare in rounds], 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=4000)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    all_cores = os.sched_getaffinity(0)
    with TemporaryDirectory() as directory:
        recording, model_path = Path(directory, "recording"), Path(directory, "model.onnx")
        action_count = write_recording(recording, arguments.sessions)
        score, replay = ["score", recording, "--json"], ["replay", recording, "--out"]
        commands = {
            "score --model": ({0}, score),
            "replay to Parquet": ({0}, [*replay, Path(directory, "out.parquet")]),
            "replay to CSV": ({0}, [*replay, Path(directory, "out.csv")]),
            f"score --model, {len(all_cores)} cores": (all_cores, score),
        }
        print(f"{action_count:,} actions")
        for name in arguments.models:
            train(island.build_corpus(TRAINING_PLAYERS), model_path, **MODELS[name])
            os.sched_setaffinity(0, {0})
            call_us, bare_us, ratio = compute_medians(measure_embedded(model_path))
            print(f"{name:11} embedded {call_us:.0f} µs, bare call {bare_us:.0f} µs: {ratio:.1f}x")
            for title, (cores, command) in commands.items():
                os.sched_setaffinity(0, cores)
                rounds = measure_command(command, model_path, action_count)
                rate, bare, ratio = compute_medians(rounds)
                print(f"{name:11} {title:24} {rate:9,.0f} of {bare:9,.0f} actions/s {ratio:5.0%}")


if __name__ == "__main__":
    main()
