"""`goalie token`."""

from typing import Annotated

import typer


def token(
    player: Annotated[str, typer.Option(help="The id of the player that the token authorizes.")],
    minutes: Annotated[
        float, typer.Option(help="How long the token opens connections and sessions.", min=0)
    ] = 15,
) -> None:
    """Print a player's token, signed with GOALIE_PLAYER_KEY."""
    from goalie_sdk.server.auth import player_token

    typer.echo(player_token(player, lifetime_s=minutes * 60))
