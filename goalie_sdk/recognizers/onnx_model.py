"""The recognizer that runs a model file with the step signature."""

import os

import numpy as np

from goalie_sdk.encoding import Encoder, Indices, Times, Values, compute_elapsed_seconds
from goalie_sdk.errors import ModelError
from goalie_sdk.events import Start
from goalie_sdk.recognizers.base import IndexRecognizer, Scores, State
from goalie_sdk.recognizers.io_binding import GraphRunner
from goalie_sdk.recognizers.model_file import FileRecognizer, ModelFile, summarize_error

_BATCH_STATE_BYTES = 256 << 10  # a call with more state than this misses the CPU's L2 cache
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 256, 512  # with fewer rows, the overhead of a call costs more


class Model(IndexRecognizer, FileRecognizer):
    """A loaded and validated model file.

    Attributes:
        info: The file's metadata.
        device: "cpu", "cuda" or "webgpu".

    Raises:
        ModelError: The file is missing, damaged or does not follow the step signature.
        UnsupportedFormat: The file's format version is newer than this SDK's.
        DeviceError: The requested device is unavailable.
    """

    def __init__(self, path: str | os.PathLike[str] | ModelFile, *, device: str = "auto") -> None:
        self.file = file = path if isinstance(path, ModelFile) else ModelFile(path, device)
        self.path, self.info, self.id = file.path, file.info, file.id
        self._inference_session, self.device = file.inference_session, file.device
        if self.info.domain:
            raise ModelError(
                f"{self.path} is a planning network, which `Model` cannot run. "
                "Pass its path as the `model` argument instead."
            )
        vocabulary = self.info.vocabulary
        self.goals, self.rules, self.policy = vocabulary.goals, vocabulary.rules, self.info.policy
        self.props, self.encoder = (*vocabulary.props, *vocabulary.numeric), Encoder(vocabulary)
        self.likely_goals_threshold = self.info.likely_goals_threshold
        self.struggle_policy = self.info.struggle_policy
        try:
            self._read_signature()
            self._validate_outputs()
        except Exception as error:
            raise ModelError(
                f"{self.path} does not follow the step signature: {summarize_error(error)}"
            ) from error

    def _read_signature(self) -> None:
        """Derive the runner, the initial state and `batch_size` from the graph's inputs."""
        shapes = {node.name: node.shape[1:] for node in self._inference_session.get_inputs()}
        self._has_elapsed_input = shapes.pop("elapsed", None) is not None
        if shapes.pop("indices", None) is None:
            raise ValueError("it has no input named `indices`.")
        self._has_values_input = bool(self.encoder.numeric_props and shapes.pop("values", None))
        outputs = self._inference_session.get_outputs()
        self.has_quit_risk = any(node.name == "quit_risk" for node in outputs)
        input_names = ["indices", *shapes, *["elapsed"] * self._has_elapsed_input]
        input_names += ["values"] * self._has_values_input
        output_names = ["probabilities", *(f"next_{name}" for name in shapes)]
        output_names += ["quit_risk"] * self.has_quit_risk
        runner = GraphRunner(self._inference_session, self.device, input_names, output_names)
        self._run_graph = runner.run
        self._initial_state: list[np.ndarray] = [
            np.zeros(shape, np.float32) for shape in shapes.values()
        ]
        if self.device == "cpu":
            row_count = _BATCH_STATE_BYTES // (sum(row.nbytes for row in self._initial_state) or 1)
            self.batch_size = min(max(row_count, _MIN_BATCH_SIZE), _MAX_BATCH_SIZE)
        if self._has_elapsed_input:  # an extra state array stores the last event time
            self._initial_state.append(np.full(1, np.nan))

    def _validate_outputs(self) -> None:
        """Run a batch with the minimum and maximum indices, then a row of absent inputs."""
        sizes = np.array(self.info.vocabulary.column_sizes, np.int32)
        min_indices, max_indices = np.zeros_like(sizes), sizes - 1
        goal_count, numeric_count = len(self.goals), len(self.encoder.numeric_props)
        for indices in (np.stack([min_indices, max_indices]), min_indices[None]):
            row_count = len(indices)
            state = [np.stack([row] * row_count) for row in self._initial_state]
            values = np.full((row_count, numeric_count), np.nan, np.float32)
            scores, new_state = self.step_encoded(indices, np.zeros((row_count, 1)), values, state)
            actual = [array.shape for array in (scores, *new_state)]
            expected = [(row_count, goal_count + self.has_quit_risk)]
            expected += [array.shape for array in state]
            if actual != expected or not self.goals:
                raise ValueError(
                    f"a batch of {row_count} returned shapes {actual}, expected {expected}."
                )
        probabilities, quit_risks = np.split(scores[0], [goal_count])
        if not (probabilities.min() >= 0 and abs(probabilities.sum() - 1) < 1e-3):
            raise ValueError("`probabilities` must be non-negative and sum to 1.")
        if not all(0 <= quit_risk <= 1 for quit_risk in quit_risks):
            raise ValueError("`quit_risk` must be between 0 and 1.")
        if len(set(self.goals)) < len(self.goals):
            raise ValueError("`vocabulary.goals` contains a duplicate name.")

    def start(self, context: Start) -> State:
        return self._initial_state

    def step_encoded(
        self, indices: Indices, t: Times, values: Values, state: State
    ) -> tuple[Scores, State]:
        inputs = [indices, *state]
        if self._has_elapsed_input:
            inputs[-1], last_times = compute_elapsed_seconds(t, state[-1])
        if self._has_values_input:
            inputs.append(values)
        scores, *new_state = self._run_graph(inputs)
        if self.has_quit_risk:
            scores = np.concatenate((scores, new_state.pop()), 1)
        if self._has_elapsed_input:
            new_state.append(last_times)
        return scores, new_state
