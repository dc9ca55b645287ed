"""The C# `LocalRuntime` with a URL: the model answers, and a real server records."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from goalie_sdk.corpus import load
from goalie_sdk.holdout import Holdout
from tests.support.csharp_compiler import RUNTIMES
from tests.support.local_uploads import build_calls, read_recorded_numbers
from tests.support.recognizers import GOALS, write_fake_model
from tests.support.servers import FlakyProxy, ServerProcess

pytestmark = pytest.mark.unity


@pytest.fixture
def start_game(csharp, model):
    @contextmanager
    def start(runtime, url, queue=None, **options):
        """Yield a function that runs one step of UploadRunner.cs. Afterwards, kill the game."""
        command, pipe = [runtime, csharp.path, "de-DE", "upload", model], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, **csharp.process_options) as game:

            def run_step(*calls, wait=1):
                print(json.dumps({"game": calls, "wait": wait}), file=game.stdin, flush=True)
                return json.loads(game.stdout.readline())

            options |= {"url": url, "queue": queue and str(queue)}
            print(json.dumps(options), file=game.stdin, flush=True)
            try:
                yield run_step
            finally:
                game.kill()

    return start


def list_queue_files(queue):
    return sorted(queue.glob("*.goaliequeue"))


@pytest.mark.parametrize("has_queue", [False, True])
def test_model_answers_and_server_records_with_arm(start_game, has_queue, tmp_path):
    server_model = write_fake_model(tmp_path / "reversed.onnx", weight=-3)
    players = [f"player {index}" for index in range(8)]
    calls = [call for p in players for call in build_calls(p, range(5), player=p, has_end=True)]
    calls += build_calls("private", range(5), record=False, player=players[0])
    queue = tmp_path / "queue" if has_queue else None
    with (
        ServerProcess("--model", server_model, "--record", tmp_path / "recording") as server,
        start_game("mono", server.url, queue, holdout=0.5) as run_step,
    ):
        report = run_step(*calls, wait="close")

    assert (report["delivered"], report["log"]) == (True, [])
    expected_arms = {player: Holdout(0.5).assign_arm(player) for player in players}
    events = load(tmp_path / "recording").events
    assert dict(events.select("session", "arm").unique().rows()) == expected_arms
    assert len(events.filter(kind="action")) == 5 * len(players)
    callbacks = [callback for callback in report["callbacks"] if callback["session"] != "private"]
    predictions = [(c["session"], c["goal"]) for c in callbacks if c["type"] == "prediction"]
    treated_players = [player for player in players if expected_arms[player] == "treatment"]
    assert predictions == [(player, GOALS[1]) for player in treated_players for _ in range(5)]
    assert 0 < len(treated_players) < len(players)


def test_server_holdout_assigns_no_arm_to_uploaded_sessions(start_game, tmp_path):
    with (
        ServerProcess("--record", tmp_path, "--holdout", 0.5) as server,
        start_game("mono", server.url) as run_step,
    ):
        report = run_step(*build_calls("a", [0]), *build_calls("b", [0]), wait="idle")
    events = load(tmp_path).events
    assert (report["log"], set(events["session"])) == ([], {"a", "b"})
    assert "arm" not in events


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_offline_play_is_recorded_once_after_kills(start_game, runtime, offline_url, tmp_path):
    """The id "reused" is played in three runs, and the server has its first events beforehand."""
    queue, recording = tmp_path / "queue", tmp_path / "recording"
    with ServerProcess("--record", recording) as server, FlakyProxy(server.port) as proxy:
        with start_game(runtime, server.url, queue) as run_step:
            run_step(*build_calls("reused", range(10)), wait="idle")
        with start_game(runtime, offline_url, queue) as run_step:
            calls = build_calls("reused", range(10, 3000))
            report = run_step(*calls, *build_calls("ended", range(50), has_end=True))
            assert sum(callback["type"] == "prediction" for callback in report["callbacks"]) == 3040
        file_count = len(list_queue_files(queue))
        assert file_count > 3
        with start_game(runtime, proxy.url, queue) as run_step:  # killed during the upload
            run_step(*build_calls("reused", range(3000, 3010)))
            while not proxy.cut_count:
                run_step(wait=5)
        with start_game(runtime, server.url, queue) as run_step:
            report = run_step(*build_calls("reused", [3010], has_end=True), wait="close")

    assert (report["delivered"], report["dropped"], report["log"]) == (True, 0, [])
    expected = {"reused": [*range(3011), "end"], "ended": [*range(50), "end"]}
    assert read_recorded_numbers(recording) == expected
    assert list_queue_files(queue) == []


def test_file_that_was_uploaded_but_not_deleted_is_not_recorded_again(start_game, tmp_path):
    queue, recording = tmp_path / "queue", tmp_path / "recording"
    with ServerProcess("--record", recording) as server:
        with start_game("mono", server.url, queue) as run_step:
            run_step(*build_calls("s", range(5)), wait="idle")
            (path,) = list_queue_files(queue)
            (backup := tmp_path / "backup").hardlink_to(path)
            run_step({"type": "end", "session": "s"}, wait="idle")
        backup.rename(path)
        server.kill()
        server.start()
        with start_game("mono", server.url, queue) as run_step:
            assert run_step(wait="close")["delivered"]
    assert read_recorded_numbers(recording) == {"s": [*range(5), "end"]}


def test_full_or_damaged_queue_loses_only_counted_or_damaged_events(
    start_game, offline_url, tmp_path
):
    queue, recording, max_bytes = tmp_path / "queue", tmp_path / "recording", 40_000
    with start_game("mono", offline_url, queue, max_queue_bytes=max_bytes) as run_step:
        report = run_step(*build_calls("s", range(2000)))
        with start_game("dotnet", offline_url, queue) as run_second_game_step:
            assert "Cannot use QueueDirectory" in run_second_game_step()["log"][0]
    paths = list_queue_files(queue)
    assert max_bytes / 2 < sum(path.stat().st_size for path in paths) <= max_bytes
    assert any("is full" in message for message in report["log"])
    paths[-1].write_bytes(paths[-1].read_bytes()[:-3])  # as if power failed during a write
    (queue / f"{10**9:018}.goaliequeue").write_bytes(bytes(100))

    with (
        ServerProcess("--record", recording) as server,
        start_game("mono", server.url, queue, max_queue_bytes=max_bytes) as run_step,
    ):
        assert ["damaged" in message for message in run_step(wait="idle")["log"]] == [True, True]
        start, *actions = build_calls("online", range(2000))  # more than the limit, in one session
        run_step(start)
        for index in range(0, len(actions), 100):
            assert run_step(*actions[index : index + 100], wait="idle")["dropped"] == 0
    expected = {"s": ["gap", *range(int(report["dropped"]), 1999)], "online": [*range(2000)]}
    assert read_recorded_numbers(recording) == expected
