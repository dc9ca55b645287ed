"""Builds the engine of a `Server`, `Runtime` or `SyncRuntime` from their shared arguments."""

import os
from pathlib import Path

from goalie_sdk.holdout import Holdout
from goalie_sdk.intents import PolicyOverrides, PolicySource
from goalie_sdk.recognizers.base import Recognizer
from goalie_sdk.recognizers.loader import ModelSource, load_recognizer
from goalie_sdk.recording.privacy import read_pseudonym_key
from goalie_sdk.recording.recorder import Recorder
from goalie_sdk.runtime.engine import Engine
from goalie_sdk.runtime.limits import Limits


class EngineFactory:
    """Validates the arguments and loads the model. Only `create_engine` creates files.

    Attributes:
        recording_directory: The absolute path of `record`, or None.
        recognizer: The recognizer of the next engine: that of `model`, or of the latest swap.
    """

    def __init__(
        self,
        model: ModelSource | None,
        *,
        record: str | os.PathLike[str] | None,
        device: str,
        policy: PolicySource | None,
        limits: Limits,
        holdout: Holdout,
    ) -> None:
        self._device, self._limits, self._holdout = device, limits, holdout
        self._policy_overrides = PolicyOverrides(policy)
        self._pseudonym_key = read_pseudonym_key()
        self.recording_directory = None if record is None else Path(record).absolute()
        self.recognizer = None if model is None else self.load_recognizer(model)

    def load_recognizer(self, model: ModelSource) -> Recognizer:
        """Load `model` on `device`, and check that `policy` is consistent with its own policy."""
        recognizer = load_recognizer(model, device=self._device)
        self._policy_overrides.apply_to(recognizer.policy)
        return recognizer

    def create_engine(self, *, use_threads: bool = True) -> Engine:
        """Open the recording and return an engine that serves `recognizer`."""
        recorder = Recorder(self.recording_directory, pseudonym_key=self._pseudonym_key)
        engine = Engine(
            recorder,
            self._limits,
            policy_overrides=self._policy_overrides,
            holdout=self._holdout,
            use_threads=use_threads,
        )
        if self.recognizer:
            engine.set_recognizer(self.recognizer)
        return engine

    def swap_recognizer(self, engine: Engine, recognizer: Recognizer) -> None:
        """Make `recognizer` the current one, both in `engine` and for later engines."""
        engine.set_recognizer(recognizer)
        self.recognizer = recognizer
