"""Pseudonyms: keyed hashes under which players are recorded."""

import hmac
import re

from goalie_sdk.environment import PSEUDONYM_KEY_VARIABLE, read_secret
from goalie_sdk.errors import GoalieError

OLD_KEYS_VARIABLE = "GOALIE_OLD_PSEUDONYM_KEYS"
_MIN_KEY_CHARS = 16
PSEUDONYM_PATTERN = r"^p-[0-9a-f]{24}$"


def read_pseudonym_key() -> str | None:
    """Return the environment's key for recording, or None. Raise `GoalieError` if it is short."""
    key = read_secret(PSEUDONYM_KEY_VARIABLE)
    if key and len(key) < _MIN_KEY_CHARS:
        raise GoalieError(
            f"{PSEUDONYM_KEY_VARIABLE} must have at least {_MIN_KEY_CHARS} characters. If players "
            f"were recorded with this key, keep it in {OLD_KEYS_VARIABLE} for `erase` and `export`."
        )
    return key


def read_all_pseudonym_keys() -> list[str]:
    """Return the environment's current and old keys, of any length, for finding players."""
    old_keys = (read_secret(OLD_KEYS_VARIABLE) or "").splitlines()
    return list(filter(None, [read_secret(PSEUDONYM_KEY_VARIABLE), *map(str.strip, old_keys)]))


def compute_pseudonym(player: str, key: str) -> str:
    """Return the name under which `player` is recorded when the pseudonym key is `key`."""
    return "p-" + hmac.digest(key.encode(), player.encode(), "sha256")[:12].hex()


def compute_key_id(key: str) -> str:
    """Return the identifier that a recording stores with the pseudonyms that `key` produced."""
    return compute_pseudonym("", key)[-8:]


def is_pseudonym(name: str) -> bool:
    """Return whether `name` has the form of a result of `compute_pseudonym`."""
    return bool(re.fullmatch(PSEUDONYM_PATTERN, name))


def get_recorded_names(player: str) -> list[str]:
    """Return `player` and the player's pseudonym under each key in the environment."""
    return [player, *(compute_pseudonym(player, key) for key in read_all_pseudonym_keys())]
