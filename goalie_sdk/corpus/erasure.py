"""`erase`: removes a player from recordings, and checks the logs that lie with them."""

import os
from collections.abc import Collection
from pathlib import Path

import polars as pl

from goalie_sdk.corpus.logs.export_format import KIND_HEADER, unescape_cells
from goalie_sdk.corpus.readers.archives import ARCHIVE_SUFFIX, open_archive
from goalie_sdk.corpus.readers.blocks import Block
from goalie_sdk.corpus.readers.cells import CellError, cast_to_string
from goalie_sdk.corpus.readers.formats import read_blocks
from goalie_sdk.corpus.readers.log_file import EmptyLogError, has_log_suffix
from goalie_sdk.corpus.readers.options import ReadLimits
from goalie_sdk.errors import DataError
from goalie_sdk.recording.database import RECORDING_SUFFIX
from goalie_sdk.recording.discovery import find_files
from goalie_sdk.recording.erasure import Eraser
from goalie_sdk.recording.fork import block_fork


@block_fork()
def erase(*directories: str | os.PathLike[str], player: str) -> int:
    """Permanently remove a player's sessions from recordings, and return their number.

    Each directory keeps keyed hashes, so that a resend is not recorded again, even if the session
    began on another server. Damaged rows are removed too, because they may belong to the player.

    Args:
        directories: Directories, with their subdirectories; files; or globs.
        player: The id that the game sent, or its pseudonym.

    Raises:
        DataError: Some of the player's data may remain: a pseudonym key is missing, a file cannot
            be opened or stayed locked, or a log has the player. The other files were processed.
    """
    files = find_files(directories)
    eraser = Eraser(files)
    names = eraser.find_recorded_names(player)
    session_count = eraser.erase_player(names)
    for path, is_named in files.other_files.items():
        with eraser.collect_error():
            if is_named or _may_contain_events(path):
                _check_log(path, names)
    eraser.errors.update(f"{name} contains no recording." for name in files.empty_names)
    eraser.raise_errors()
    return session_count


def _may_contain_events(path: Path) -> bool:
    if path.suffix.lower() != ARCHIVE_SUFFIX:
        return has_log_suffix(path) and path.is_file()
    with open_archive(path) as members:
        return any(
            has_log_suffix(member.path)
            or member.path.suffix.lower() in (RECORDING_SUFFIX, ARCHIVE_SUFFIX)
            for member in members
        )


def _check_log(path: Path, names: Collection[str]) -> None:
    """Raise `DataError` unless the log or archive at `path` is known not to have the player."""
    try:
        blocks = read_blocks(path, str(path), "utf-8", lambda header: True, ReadLimits())
        has_player = any(_contains_player(block, names) for block in blocks)
    except EmptyLogError:
        return
    except (DataError, CellError) as error:
        message = f"{path} cannot be checked for the player. Delete it or move it away, and retry."
        raise DataError(f"{message} The cause: {error}") from error
    if has_player:
        raise DataError(
            f"{path} contains the player, and logs are not modified. Delete that file or the "
            "player's rows in it, and retry."
        )


def _contains_player(block: Block, names: Collection[str]) -> bool:
    """Search an export's `player` column, or, since the mapping is unknown, all of another log."""
    if KIND_HEADER in block.header and "player" in block.header:
        players = cast_to_string(block.read_column(block.header.index("player")))
        return (players.is_in(list(names)) | unescape_cells(players).is_in(list(names))).any()
    pattern = rf"(^|\W)({'|'.join(map(pl.escape_regex, names))})($|\W)"
    columns = map(block.read_column, range(len(block.header)))
    return pl.Series(block.header, dtype=pl.String).is_in(list(names)).any() or any(
        cast_to_string(column).str.contains(pattern).any() for column in columns
    )
