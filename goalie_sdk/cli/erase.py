"""`goalie erase`."""

from typing import Annotated

import typer

from goalie_sdk.errors import DataError


def erase(
    directories: Annotated[
        list[str],
        typer.Argument(
            metavar="DIR...", help="Recording directories, with subdirectories; files; or globs."
        ),
    ],
    player: Annotated[str, typer.Option(help="The player's id, as the game sent it.")],
) -> None:
    """Permanently delete one player's sessions from recordings, even those being written."""
    from goalie_sdk.corpus import erasure

    if not (count := erasure.erase(*directories, player=player)):
        raise DataError(
            "No session of that player was found. Unless you have already erased them, check "
            "--player. Sessions that the player resends after a failover will not be recorded here."
        )
    typer.echo(f"Erased {count} session{'s' * (count != 1)}.")
