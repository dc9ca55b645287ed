"""The team's secret with which a model file marks its training players; see `overlap`."""

import os
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from goalie_sdk.environment import read_secret
from goalie_sdk.errors import GoalieError

_KEY_VARIABLE = "GOALIE_TRAINING_KEY"
_KEY_PATH = "~/.goalie/training-key"
_MIN_KEY_CHARS = 32


def read_training_key(*, create: bool = False) -> bytes | None:
    """Return the environment's key, else the user's key file's; None if neither is available.

    Args:
        create: Write a random key if the key file does not exist.
    """
    if key := read_secret(_KEY_VARIABLE):
        if len(key) < _MIN_KEY_CHARS:
            raise GoalieError(
                f"{_KEY_VARIABLE} must have at least {_MIN_KEY_CHARS} characters, got {len(key)}."
            )
        return key.encode()
    with suppress(OSError, RuntimeError):  # a container's home may be read-only or undefined
        path = Path(_KEY_PATH).expanduser()
        if create and not path.exists():
            path.parent.mkdir(mode=0o700, exist_ok=True)
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with os.fdopen(descriptor, "w") as file:
                file.write(token_hex(_MIN_KEY_CHARS))
        if len(stored_key := path.read_bytes().strip()) >= _MIN_KEY_CHARS:
            return stored_key
    return None
