"""The demo: a playtest that scores the model, then an experiment that measures its hints."""

import asyncio
import os
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import NamedTuple

from goalie_sdk.client import Client
from goalie_sdk.demo import MODEL, output
from goalie_sdk.demo.player import Player
from goalie_sdk.evaluation import Scorecard, score
from goalie_sdk.evaluation.experiment import Outcomes, outcomes
from goalie_sdk.events import Abandoned, Achieved, Action, End
from goalie_sdk.recording.database import RECORDING_SUFFIX, list_recording_files
from goalie_sdk.report.html import write_report
from goalie_sdk.runtime.embedded import Runtime
from goalie_sdk.server.app import Server
from goalie_sdk.server.auth import AuthConfig

PLAYER_COUNT, EXPERIMENT_PLAYER_COUNT = 30, 200
SIMULATION_NOTE = (
    "These players are simulated, so the scores say nothing about real people. "
    "The model was trained on other simulated players."
)
EXPERIMENT_NOTE = (
    "These players are simulated, and so is their response to hints. "
    "The effect says nothing about real people."
)
_EXPERIMENT_SEED = 1
_RECORDING_FILENAME = f"simulated-island{RECORDING_SUFFIX}"


class DemoResult(NamedTuple):
    """The scores of the playtest, and the effect of hints in the experiment."""

    scorecard: Scorecard
    outcomes: Outcomes


def run_demo(
    output_directory: str | os.PathLike[str] = "goalie-demo",
    *,
    player_count: int = PLAYER_COUNT,
    experiment_player_count: int = EXPERIMENT_PLAYER_COUNT,
) -> DemoResult:
    """Run the playtest on a free loopback port, and the experiment in an embedded runtime.

    Writes `island.onnx`, `recordings/`, `report.html`, `experiment/` and `experiment.html` into
    `output_directory`. The call blocks: from async code, use `asyncio.to_thread`.

    Raises:
        GoalieError: One of those paths has content that the demo did not write.
    """
    output_directory = Path(output_directory)
    previous_digests = output.verify_previous_output(output_directory)
    output_directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as name:
        staging_directory = Path(name)
        result = DemoResult(
            _run_playtest(staging_directory, player_count),
            _run_experiment(staging_directory, experiment_player_count),
        )
        output.write_output(output_directory, _list_results(staging_directory), previous_digests)
    return result


def _run_playtest(directory: Path, player_count: int) -> Scorecard:
    recording_directory = directory / output.RECORDINGS_DIRECTORY
    asyncio.run(_serve_players(recording_directory, player_count))
    scorecard = score(recording_directory, MODEL, jobs=1)  # the model explains each commitment
    assert isinstance(scorecard, Scorecard)
    title = "Simulated players on the demo island"
    write_report(scorecard, directory / output.REPORT_FILENAME, title=title, note=SIMULATION_NOTE)
    return scorecard


def _run_experiment(directory: Path, player_count: int) -> Outcomes:
    recording_directory = directory / output.EXPERIMENT_DIRECTORY
    asyncio.run(_serve_hints(recording_directory, player_count))
    result = outcomes(recording_directory)
    report_path = directory / output.EXPERIMENT_REPORT_FILENAME
    write_report(result, report_path, title="Hints on the demo island", note=EXPERIMENT_NOTE)
    return result


def _list_results(directory: Path) -> dict[str, Path]:
    """Return the files to keep, by their path in the output directory."""
    paths = {MODEL.name: MODEL} | {path.name: path for path in directory.glob("*.html")}
    for name in (output.RECORDINGS_DIRECTORY, output.EXPERIMENT_DIRECTORY):
        (paths[f"{name}/{_RECORDING_FILENAME}"],) = list_recording_files(directory / name)
    return paths


async def _serve_players(recording_directory: Path, player_count: int) -> None:
    token = token_hex(16)
    auth = AuthConfig(token)
    server = Server(MODEL, record=recording_directory, port=0, device="cpu", access=auth)

    async def connect_player(player: Player) -> None:
        async with Client(server.url, token=token) as client:
            await _play_session(client, player, show_hints=False)

    async with server:
        await asyncio.gather(*(connect_player(Player(index)) for index in range(player_count)))


async def _serve_hints(recording_directory: Path, player_count: int) -> None:
    players = [Player(index, seed=_EXPERIMENT_SEED) for index in range(player_count)]
    async with Runtime(
        MODEL, record=recording_directory, device="cpu", holdout=0.5, experiment="hints"
    ) as runtime:
        await asyncio.gather(
            *(_play_session(runtime, player, show_hints=True) for player in players)
        )


async def _play_session(runtime: Client | Runtime, player: Player, *, show_hints: bool) -> None:
    """Send the events of `player`, as a game would. The code is the same for both arms."""
    session = await runtime.start(player.id, player=player.id, context=player.context, details=True)
    for event in player.play():
        match event:
            case Action():
                await session.action(event.action, event.props, t=event.t)
            case Achieved():
                await session.achieved(event.goal, t=event.t)
            case Abandoned():
                await session.abandoned(event.goal, t=event.t)
            case End():
                await session.end(finished=event.finished)
        player.hint = session.intent if show_hints and session.struggling else None
