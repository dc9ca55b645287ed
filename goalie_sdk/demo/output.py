"""The demo's output directory, in which it replaces only the files that it wrote."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path

from goalie_sdk.demo import MODEL
from goalie_sdk.errors import GoalieError, Hint
from goalie_sdk.files import write_atomically

RECORDINGS_DIRECTORY, REPORT_FILENAME = "recordings", "report.html"
EXPERIMENT_DIRECTORY, EXPERIMENT_REPORT_FILENAME = "experiment", "experiment.html"
_MANIFEST_FILENAME = ".goalie-demo"  # the digests of the files that the demo wrote, and may replace
_OUTPUT_HINT = Hint(
    python="Pass another `output_directory`.", cli="Choose another directory with --out."
)


def verify_previous_output(directory: Path) -> list[str]:
    """Return the digests of an earlier demo's files; raise if one is not in its manifest."""
    if directory.exists() and not directory.is_dir():
        raise GoalieError(f"{directory} is a file, not a directory.", hint=_OUTPUT_HINT)
    manifest_path = directory / _MANIFEST_FILENAME
    manifest = manifest_path.read_text("latin-1").split() if manifest_path.exists() else []
    paths = [directory / name for name in (MODEL.name, REPORT_FILENAME, EXPERIMENT_REPORT_FILENAME)]
    for name in (RECORDINGS_DIRECTORY, EXPERIMENT_DIRECTORY):
        paths += [directory / name, *(directory / name).rglob("[!.]*")]
    digests = []
    for path in paths:
        # Reading a recording leaves an empty write-ahead log and its "-shm" index.
        if path.is_file() and path.stat().st_size and not path.name.endswith("-shm"):
            if (digest := _compute_digest(path)) not in manifest:
                raise GoalieError(
                    f"{path} was modified, or was not written by the demo. The demo neither "
                    "replaces your files nor adds simulated players to your recordings.",
                    hint=_OUTPUT_HINT,
                )
            digests.append(digest)
    return digests


def write_output(directory: Path, sources: Mapping[str, Path], previous_digests: list[str]) -> None:
    """Copy each file of `sources` to its key, a path relative to `directory`."""
    # The manifest lists the old and the new files, so an interrupted copy can be run again.
    digests = [*previous_digests, *map(_compute_digest, sources.values())]
    with write_atomically(directory / _MANIFEST_FILENAME) as temporary_path:
        temporary_path.write_text("\n".join(digests), "ascii")
    for name, source in sources.items():
        with write_atomically(directory / name) as temporary_path:
            shutil.copyfile(source, temporary_path)


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
