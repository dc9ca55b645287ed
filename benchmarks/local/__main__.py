"""The local runtimes' agreement with Python over a whole log, and their cost per action.

    python -m benchmarks.local LOG MODEL.onnx [--ports mono dotnet] [--no-timing]

Run it from the repository's root, with `mono`, `dotnet`, `node` and `chromium` on PATH, after `npm
install` in adapters/js. `dotnet` is the core compiled for .NET, with SIMD; `mono` and `dotnet-
standard` run its .NET Standard build. The time of an action includes validation, encoding, the
model, the intent and the callback, and a share of the session starts and goals. A bare onnxruntime
call is `InferenceSession.run` on one thread, from Python.
"""

import argparse
import json
import shutil
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.local.ports import PORTS
from goalie_sdk.corpus import iter_sessions, load
from goalie_sdk.recognizers.onnx_model import Model
from tests.support.local_vectors import play_game

_NEAR_TIE = 1e-4

type Json = dict[str, Any]


def build_game(log: Path, model: Model) -> list[Json]:
    """Return the log's sessions as calls, with each number as a game would pass it."""
    game = []
    for start, events in iter_sessions(load(log, properties=model.props)):
        game.append(msgspec.to_builtins(start) | {"distribution": True, "details": True})
        game += [msgspec.to_builtins(event) for event in events]
    for call in game:
        call.pop("seq", None)
        for name, text in (props := call.get("props") or {}).items():
            try:
                props[name] = msgspec.json.decode(text or "", type=float)
            except msgspec.DecodeError:
                continue
    return game


def compare_callbacks(expected: list[Json], actual: list[Json]) -> list[str]:
    """Return the largest difference, and the counts of differing goals, intents and struggles."""

    def select(callbacks: list[Json], kind: str) -> list[Json]:
        return [callback for callback in callbacks if callback["type"] == kind]

    def count_differences(kind: str) -> str:
        expected_set, actual_set = (
            {(c["session"], c["seq"], c["state"], c.get("goal")) for c in select(callbacks, kind)}
            for callbacks in (expected, actual)
        )
        return f"{len(expected_set ^ actual_set)} of {len(expected_set):,}"

    max_difference, goal_count, near_tie_count = 0.0, 0, 0
    pairs = list(zip(select(expected, "prediction"), select(actual, "prediction"), strict=True))
    for python, port in pairs:
        scores = python["distribution"]
        differences = [abs(p - port["distribution"][goal]) for goal, p in scores.items()]
        risk_difference = abs((python.get("quit_risk") or 0) - (port["quit_risk"] or 0))
        max_difference = max(max_difference, risk_difference, *differences)
        if python["goal"] != port["goal"]:
            goal_count += 1
            near_tie_count += python["confidence"] - scores.get(port["goal"], -1) < _NEAR_TIE
    goals = f"{goal_count} of {len(pairs):,} ({near_tie_count})"
    return [f"{max_difference:.1e}", goals, *map(count_differences, ("intent", "struggle"))]


def time_onnxruntime_call(model: Model) -> float:
    """Return the microseconds of one call with a batch of one."""
    session = model.file.inference_session
    inputs = {
        node.name: np.ones([1, *node.shape[1:]], np.int32 if "int" in node.type else np.float32)
        for node in session.get_inputs()
    }
    return min(timeit.repeat(lambda: session.run(None, inputs), number=1000, repeat=10)) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--ports", nargs="+", choices=PORTS, default=[*PORTS])
    parser.add_argument("--no-timing", action="store_true", help="only compare the answers")
    arguments = parser.parse_args()

    model = Model(arguments.model, device="cpu")
    game = build_game(arguments.log, model)
    expected = play_game(arguments.model, game)["callbacks"]
    columns = ("Largest difference", "Goals (near ties)", "Intents", "Struggles")
    parity_table = Table("Runtime", *columns, title="Differences from Python")
    cost_table = Table(
        "Runtime", "µs", "Ratio to onnxruntime", "Bytes allocated", title="One action"
    )
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        shutil.copy(arguments.model, directory / "model.onnx")
        (directory / "vectors.jsonl").write_text(json.dumps({"model": "model.onnx", "game": game}))
        for name in arguments.ports:
            report = PORTS[name]("vectors", directory)
            if report["log"]:
                raise SystemExit(f"{name}: {report['log'][0]}")
            parity_table.add_row(name, *compare_callbacks(expected, report["callbacks"]))
        Console().print(parity_table)
        if arguments.no_timing:
            return
        call_us = time_onnxruntime_call(model)
        cost_table.add_row("bare onnxruntime call", f"{call_us:.1f}", "1.00", "")
        for name in arguments.ports:
            cost = PORTS[name]("time", directory)
            us, byte_count = cost["us_per_action"], cost.get("bytes_per_action")
            allocated = "" if byte_count is None else f"{byte_count:.1f}"
            cost_table.add_row(name, f"{us:.1f}", f"{us / call_us:.2f}", allocated)
    Console().print(cost_table)


if __name__ == "__main__":
    main()
