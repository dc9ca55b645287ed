"""A model's step on a GPU beside one CPU core: agreement, and time for each batch size.

    python -m benchmarks.devices MODEL.onnx... [--device webgpu] [--batch-sizes 1 256]

Inputs are random. State is copied to and from the device in every step, as in serving and replay.
"""

import argparse
import statistics
import timeit
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np

from goalie_sdk.events import Start
from goalie_sdk.recognizers.onnx_model import Model

AGREEMENT_STEPS, AGREEMENT_BATCH_SIZE = 200, 64


def iter_step_scores(model: Model, batch_size: int) -> Iterator[np.ndarray]:
    """Step `batch_size` sessions without end, on inputs that are the same for every device."""
    sizes = model.info.vocabulary.column_sizes
    index_batches = np.random.default_rng(0).integers(
        sizes, size=(16, batch_size, len(sizes)), dtype=np.int32
    )
    shape = batch_size, len(model.info.vocabulary.numeric)
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    state = [np.stack([row] * batch_size) for row in model.start(Start("benchmark"))]
    for step in count():
        times = np.full((batch_size, 1), float(step))
        scores, state = model.step_encoded(index_batches[step % 16], times, values, state)
        yield scores


def measure_max_difference(cpu_model: Model, gpu_model: Model) -> float:
    cpu_scores, gpu_scores = (
        np.array(list(islice(iter_step_scores(model, AGREEMENT_BATCH_SIZE), AGREEMENT_STEPS)))
        for model in (cpu_model, gpu_model)
    )
    return float(np.abs(cpu_scores - gpu_scores).max())


def measure_step_us(model: Model, batch_size: int) -> float:
    steps = iter_step_scores(model, batch_size)
    return 1e6 * statistics.median(timeit.repeat(lambda: next(steps), number=1, repeat=25))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[1, 64, 256, 1024, 4096])
    arguments = parser.parse_args()
    print("model, max difference, then CPU / GPU µs a step for batches of", arguments.batch_sizes)
    for path in arguments.models:
        models = Model(path, device="cpu"), Model(path, device=arguments.device)
        cells = [
            " / ".join(f"{measure_step_us(model, batch_size):,.0f}" for model in models)
            for batch_size in arguments.batch_sizes
        ]
        print(path.stem, f"{measure_max_difference(*models):.0e}", *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
