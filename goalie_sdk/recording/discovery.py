"""Finds the files that an erasure must process: at least those that a reader would read."""

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from goalie_sdk.recording.database import RECORDING_SUFFIX
from goalie_sdk.recording.tombstones import TOMBSTONE_FILENAME

_WAL_SUFFIX, _WAL_INDEX_SUFFIX = f"{RECORDING_SUFFIX}-wal", f"{RECORDING_SUFFIX}-shm"


@dataclass
class FoundFiles:
    """The files at some paths, with symbolic links followed. Hidden files count only if named.

    Attributes:
        recordings: By resolved path, the directories in which the recording or a link to it lies.
        other_files: For each file that is not part of a recording, whether it was named itself.
        errors: A message for each path that could not be examined, or that has no database.
        empty_names: The arguments of `find_files` at which there is no recording.
    """

    recordings: dict[Path, set[Path]] = field(default_factory=dict)
    other_files: dict[Path, bool] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    empty_names: list[str] = field(default_factory=list)
    _visited_directories: set[Path] = field(default_factory=set)

    def add_path(self, path: Path, *, is_named: bool = False) -> None:
        """Add a file, or the files in a directory and in its subdirectories."""
        try:
            if path.is_dir():
                self._add_directory(path)
            elif path.suffix == RECORDING_SUFFIX:
                real_path = path.resolve()
                directories = self.recordings.setdefault(real_path, set())
                directories |= {real_path.parent, path.parent.resolve()}
            elif path.suffix == _WAL_SUFFIX:
                if not path.with_suffix(RECORDING_SUFFIX).exists() and path.stat().st_size:
                    self.errors.append(f"{path} has records but no database. Delete that file.")
            elif path.suffix != _WAL_INDEX_SUFFIX and not path.name.startswith(TOMBSTONE_FILENAME):
                path.stat()  # unlike `is_dir`, it raises if the path is inaccessible
                self.other_files[path] = is_named
        except FileNotFoundError:  # a dangling link, or a file that was just deleted
            pass
        except OSError as error:
            self.errors.append(f"Cannot read {path}: {error.strerror}.")

    def _add_directory(self, directory: Path) -> None:
        if (real_path := directory.resolve()) not in self._visited_directories:
            self._visited_directories.add(real_path)
            for path in sorted(directory.iterdir()):
                if not path.name.startswith(".") and path.name != "__MACOSX":
                    self.add_path(path)


def find_files(names: Iterable[str | os.PathLike[str]]) -> FoundFiles:
    """Return the files that `names` refer to: paths of files or directories, or globs."""
    all_files = FoundFiles()
    for item in names:
        files, name = FoundFiles(), os.fspath(item)
        pattern = os.path.expanduser(name)  # noqa: PTH111
        if os.path.exists(pattern):  # noqa: PTH110
            files.add_path(Path(pattern), is_named=True)
        else:
            for match in sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207
                files.add_path(Path(match))
        for path, directories in files.recordings.items():
            all_files.recordings.setdefault(path, set()).update(directories)
        all_files.other_files |= files.other_files
        all_files.errors += files.errors
        if not files.recordings:
            all_files.empty_names.append(name)
    return all_files
