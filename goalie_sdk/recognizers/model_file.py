"""The model file, format 2: a self-contained ONNX graph that steps a batch of sessions.

    inputs   indices        int32   (batch, columns)  see `goalie_sdk.encoding`
             elapsed        float32 (batch, 1)        optional; see `compute_elapsed_seconds`
             values         float32 (batch, numeric)  optional; see `parse_number`
             <state>        float32 (batch, ...)      every other input; initially zeros
    outputs  probabilities  float32 (batch, goals)
             quit_risk      float32 (batch, 1)        optional
             next_<state>   the same shape as <state>

Format 1 is the same without `values` and `quit_risk`.

The metadata entry `goalie` is a JSON-encoded `ModelInfo`. The optional entry `goalie_sha256` is the
file's SHA-256, computed with that entry's 64 characters set to "0".
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta, Struct, field

from goalie_sdk.encoding import Vocabulary
from goalie_sdk.errors import GoalieError, ModelError, UnsupportedFormat
from goalie_sdk.intents import Policy, StrugglePolicy
from goalie_sdk.recognizers.base import Recognizer
from goalie_sdk.recognizers.device_selection import LIVE_WORKLOAD, Workload

FORMAT_VERSION = 2
_INFO_KEY, _DIGEST_KEY = "goalie", "goalie_sha256"
_PLACEHOLDER_DIGEST = "0" * 64
_MAX_ERROR_CHARS = 200


class TrainingSummary(Struct, frozen=True):
    """A summary of a model's training data.

    Attributes:
        majority_goal: The most frequently achieved goal, which is the baseline prediction.
        player_marks: Only in format 1: hashes of training players' ids.
        held_out: Metrics on the players that were held out from fitting.
        session_marks: Hashes that detect training data when scoring; see `evaluation.overlap`.
        keyed_marks: Likewise for training players, but only for a holder of the training key.
    """

    players: int = 0
    sessions: int = 0
    sequences: int = 0
    actions: int = 0
    majority_goal: str | None = None
    player_marks: tuple[str, ...] = ()
    held_out: dict[str, float | None] = field(default_factory=dict)
    session_marks: tuple[str, ...] = ()
    keyed_marks: tuple[str, ...] = ()


class ModelInfo(Struct, frozen=True, kw_only=True):
    """A model file's metadata. If `domain` is set, `recognizers.facts` gives the signature."""

    format: int = FORMAT_VERSION
    recognizer: str
    vocabulary: Vocabulary
    settings: dict[str, Any] = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)
    likely_goals_threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    struggle_policy: StrugglePolicy | None = None
    training: TrainingSummary = field(default_factory=TrainingSummary)
    domain: str | None = None


class _Header(Struct):
    format: int


class ModelFile:
    """A model file of either signature, loaded on a device and verified against its digest.

    It is pickled as its content and device, so the unpickling process needs no file.

    Attributes:
        path: The file's path, used in error messages.
        content: The file's bytes.
        id: The first 12 hex digits of the SHA-256 of `content`.
        info: The metadata.
        inference_session: The onnxruntime session.
        device: "cpu", "cuda" or "webgpu".
    """

    def __init__(
        self, path: str | os.PathLike[str], device: str, workload: Workload = LIVE_WORKLOAD
    ) -> None:
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            raise ModelError(f"Cannot read the model {path}: {error.strerror}.") from error
        self._load(content, device, Path(path), workload)

    @classmethod
    def from_bytes(
        cls,
        content: bytes,
        device: str,
        path: Path = Path("<bytes>"),
        workload: Workload = LIVE_WORKLOAD,
    ) -> Self:
        """Load a serialized model. `path` is not read; it names the model in error messages."""
        file = cls.__new__(cls)
        file._load(content, device, path, workload)
        return file

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.content, self.device, self.path)

    def _load(self, content: bytes, device: str, path: Path, workload: Workload) -> None:
        # Imported here so that code that only uses `ModelInfo` does not load onnxruntime.
        from goalie_sdk.recognizers.devices import create_inference_session

        self.path, self.content = path, content
        try:
            self.inference_session, self.device = create_inference_session(
                content, device, workload
            )
            entries = self.inference_session.get_modelmeta().custom_metadata_map
        except GoalieError:
            raise
        except Exception as error:  # onnxruntime's errors have no common base class
            raise ModelError(
                f"{path} is damaged or not an ONNX model: {summarize_error(error)}"
            ) from error
        self.info = _decode_info(path, entries)
        _verify_digest(path, content, entries.get(_DIGEST_KEY, _PLACEHOLDER_DIGEST))
        self.id = hashlib.sha256(content).hexdigest()[:12]


class FileRecognizer(Recognizer):
    """A recognizer that is constructed from a `ModelFile`.

    A pickled copy has the same class and attributes, also for a user's subclass. The private
    attributes of the SDK's class, which hold native resources, are derived from the file again.
    """

    file: ModelFile

    def __reduce__(self) -> tuple[Any, ...]:
        sdk_class: Any = next(cls for cls in type(self).__mro__ if FileRecognizer in cls.__bases__)
        derived_names = {name for name in vars(sdk_class(self.file)) if name.startswith("_")}
        attributes = {name: vars(self)[name] for name in vars(self) if name not in derived_names}
        return _restore_recognizer, (type(self), sdk_class, attributes)


def _restore_recognizer(
    recognizer_class: type[FileRecognizer], sdk_class: Any, attributes: dict[str, Any]
) -> FileRecognizer:
    """Do not call `recognizer_class`, because a subclass's constructor may take any arguments."""
    recognizer = object.__new__(recognizer_class)
    vars(recognizer).update(vars(sdk_class(attributes["file"])) | attributes)
    return recognizer


def metadata(info: ModelInfo) -> dict[str, str]:
    """Return the metadata entries to set on an ONNX model before serializing it for `sealed`."""
    return {_INFO_KEY: msgspec.json.encode(info).decode(), _DIGEST_KEY: _PLACEHOLDER_DIGEST}


def sealed(content: bytes) -> bytes:
    """Return the serialized model `content` with its placeholder digest replaced by its SHA-256."""
    return _replace_last(content, _PLACEHOLDER_DIGEST, hashlib.sha256(content).hexdigest())


def summarize_error(error: Exception) -> str:
    """Return an onnxruntime error's message without its status prefix, truncated."""
    return str(error).rsplit(" : ", 1)[-1].strip()[:_MAX_ERROR_CHARS]


def _decode_info(path: Path, entries: Mapping[str, str]) -> ModelInfo:
    if _INFO_KEY not in entries:
        raise ModelError(
            f"{path} is an ONNX file with no GOALIE metadata. Create a model with `goalie train`."
        )
    try:
        version = msgspec.json.decode(entries[_INFO_KEY], type=_Header).format
        if version > FORMAT_VERSION:
            raise UnsupportedFormat(path, "model", version, FORMAT_VERSION)
        return msgspec.json.decode(entries[_INFO_KEY], type=ModelInfo)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ModelError(f"{path} has damaged metadata: {error}.") from error


def _verify_digest(path: Path, content: bytes, expected_digest: str) -> None:
    if expected_digest == _PLACEHOLDER_DIGEST:
        return
    unsealed_content = _replace_last(content, expected_digest, _PLACEHOLDER_DIGEST)
    if hashlib.sha256(unsealed_content).hexdigest() != expected_digest:
        raise ModelError(f"{path} is damaged: its SHA-256 does not match `{_DIGEST_KEY}`.")


def _replace_last(content: bytes, old: str, new: str) -> bytes:
    return new.encode().join(content.rsplit(old.encode(), 1))
