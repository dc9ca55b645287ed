"""Atomic file writes, and detection of text that is not UTF-8."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from goalie_sdk.errors import DataError, GoalieError

TEMPORARY_DIRECTORY_PREFIX = ".goalie-"
_WINDOWS_FILE_IN_USE_ERRORS = (5, 32)  # ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION
_REPLACE_RETRY_INTERVAL_S = 0.05


@contextmanager
def write_atomically(path: Path, *, replace_timeout_s: float = 5.0) -> Iterator[Path]:
    """Yield a temporary path with the same file name, which replaces `path` if the block succeeds.

    Enter the block before any long computation, so that an unwritable `path` fails early.

    Args:
        replace_timeout_s: How long to retry on Windows while another process has either file open.
    """
    if path.is_dir():
        raise GoalieError(f"{path} is a directory. Specify a file path.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not `tempfile`: its mode 0o700 is an owner-only ACL on Windows, which the file would inherit
    # and keep after the rename. With the default mode, the file inherits the ACL of `path.parent`.
    temporary_directory = path.parent / f"{TEMPORARY_DIRECTORY_PREFIX}{token_hex(6)}"
    temporary_directory.mkdir()
    try:
        temporary_path = temporary_directory / path.name
        yield temporary_path
        _replace_with_retry(temporary_path, path, replace_timeout_s)
    finally:
        # Windows cannot delete an open file, and that error must not mask the block's own.
        shutil.rmtree(temporary_directory, ignore_errors=True)


def _replace_with_retry(source: Path, target: Path, timeout_s: float) -> None:
    """Rename `source` to `target`, waiting for readers such as a server or a virus scanner."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_FILE_IN_USE_ERRORS:
                raise
            if time.monotonic() >= deadline:
                raise GoalieError(
                    f"Cannot replace {target}: it is read-only or open in another program."
                ) from error
        time.sleep(_REPLACE_RETRY_INTERVAL_S)


def reject_wide_encoding(text: str, source: object) -> None:
    """Raise `DataError` if `text` is UTF-16 or UTF-32 data that was decoded as UTF-8."""
    if "\0" in text[:4]:
        raise DataError(f"{source} is not text in UTF-8. Save it in that encoding.")
