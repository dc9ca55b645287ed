"""`goalie serve` as a process: signals, restarts, a full disk, model reloads and invalid flags."""

import random
import resource
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.recognizers import ACTIONS, GOALS, write_fake_model
from tests.support.runtime_harness import (
    create_peer,
    get_predictions,
    get_reply_kinds,
    make_action,
    make_start,
)
from tests.support.servers import ServerProcess, read_recorded_sessions, wait_until
from tests.support.websocket_client import WebSocketClient, http_get, read_metric


@pytest.fixture
def model_path(tmp_path):
    return write_fake_model(tmp_path / "model.onnx")


@pytest.fixture
def recording_directory(tmp_path):
    return tmp_path / "recordings"


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_restart_loses_no_answered_event_and_matches_uninterrupted_run(
    model_path, recording_directory, signal_number
):
    rng = random.Random(0)
    events = [make_action(seq, rng.choice(ACTIONS)) for seq in range(3000)]
    expected_exit_code = 0 if signal_number == signal.SIGTERM else -signal_number
    last_answered_seq = -1
    with ServerProcess("--model", model_path, "--record", recording_directory) as server:
        for _ in range(3):
            with WebSocketClient(server.port) as client:
                next_seq = client.request(make_start())[0]["next_seq"]
                assert next_seq > last_answered_seq
                client.send(*events[next_seq : next_seq + 900])
                last_answered_seq = client.receive(rng.randint(1, 500))[-1]["seq"]
                assert server.stop(signal_number) == expected_exit_code
                with suppress(ConnectionError):
                    while True:
                        last_answered_seq = client.receive()[0]["seq"]
            assert signal_number == signal.SIGKILL or last_answered_seq == next_seq + 899
            server.start()
    records = read_recorded_sessions(recording_directory)["s"]
    assert [record.seq for record in records] == list(range(len(records)))
    assert len(records) > last_answered_seq
    uninterrupted = get_predictions(create_peer().send_messages(make_start(), *events))
    expected = [prediction["confidence"] for prediction in uninterrupted[: len(records)]]
    assert [record.confidence for record in records] == pytest.approx(expected, abs=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_full_disk_is_reported_and_recorded_as_gap_while_predictions_continue(
    model_path, recording_directory
):
    with (
        ServerProcess("--model", model_path, "--record", recording_directory) as server,
        WebSocketClient(server.port) as client,
    ):
        client.request(make_start(), make_action(0, "x"))
        _, hard_limit = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, hard_limit))
        client.send(make_action(1, "x"), make_action(2, "x"))
        replies = client.receive(3, skip=())
        assert get_reply_kinds(replies) == ["prediction", "prediction", "recording_failed"]
        assert http_get(server.port, "/readyz") == (503, "the recording is failing\n")
        assert read_metric(server.port, "goalie_recording_lost_events_total") == 2
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (hard_limit, hard_limit))
        assert get_reply_kinds(client.receive(skip=())) == ["recording_restored"]
        client.request(make_action(3, "x"))
        assert read_metric(server.port, 'goalie_unseen_total{column="action"}') == 4
    assert "ERROR Recording failed" in "".join(server.log)
    records = read_recorded_sessions(recording_directory)["s"]
    stored = [(record.kind, record.missing) for record in records]
    assert stored == [("action", 0), ("gap", 2), ("action", 0)]


@pytest.mark.parametrize("watch_flags", [[], ["--watch-model"]])
def test_reload_swaps_valid_model_under_open_session_and_rejects_invalid_file(
    model_path, recording_directory, watch_flags
):
    def replace_model(path):
        path.replace(model_path)
        if not watch_flags:
            server.process.send_signal(signal.SIGHUP)

    flags = ["--model", model_path, "--record", recording_directory, *watch_flags]
    with ServerProcess(*flags) as server, WebSocketClient(server.port) as client:
        client.request(make_start(), make_action(0, "go_cave"))
        (invalid_path := model_path.with_name("invalid.onnx")).write_text("not a model")
        replace_model(invalid_path)
        wait_until(lambda: read_metric(server.port, "goalie_failed_swaps_total"))
        assert client.request(make_action(1, "x"))[0]["goal"] == "cave"
        replace_model(write_fake_model(model_path.with_name("new.onnx"), goals=(*GOALS, "moon")))
        assert get_reply_kinds(client.receive(skip=())) == ["model_changed"]
        assert client.request(make_action(2, "x"))[0]["goal"] == "cave"
    model_ids = [record.model for record in read_recorded_sessions(recording_directory)["s"]]
    assert model_ids[0] == model_ids[1] != model_ids[2]


def test_intent_flag_overrides_policy(model_path):
    flags = ["--model", model_path, "--no-record", "--intent", "enter=0.5"]
    with ServerProcess(*flags) as server, WebSocketClient(server.port) as client:
        client.send(make_start(), make_action(0))
        assert get_reply_kinds(client.receive(3, skip=())) == ["started", "prediction", "committed"]


@pytest.mark.parametrize(
    ("flags", "expected_text"),
    [
        (["--model", "missing.onnx"], "missing.onnx: No such file"),
        (["--limit", "sessions=1"], "The limits are max_frame_bytes"),
        (["--model", "model.onnx", "--intent", "enter=0.1"], "must not be above enter"),
        (["--model", "model.onnx", "--device", "cuda"], "onnxruntime-gpu"),
        (["--tls-cert", "missing.pem"], "--tls-cert"),
        ([], "Address already in use"),
    ],
)
def test_invalid_flags_print_one_line_and_create_no_files(
    model_path, tmp_path, flags, expected_text
):
    with socket.create_server(("127.0.0.1", 0)) as occupied_socket:
        port = occupied_socket.getsockname()[1]
        command = [sys.executable, "-m", "goalie_sdk", "serve", f"--port={port}"]
        result = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert expected_text in result.stderr
    assert list(tmp_path.iterdir()) == [model_path]


def test_holdout_flags_assign_arms_and_swap_sends_new_welcome(model_path):
    flags = "--model", model_path, "--no-record", "--holdout", 0.5, "--experiment", "hints"
    with ServerProcess(*flags) as server, WebSocketClient(server.port) as client:
        starts = client.request(make_start("ann"), make_start("bob", details=True))
        assert [reply["arm"] for reply in starts] == ["control", "treatment"]
        ack, prediction = client.request(
            make_action(0, session="ann"), make_action(0, session="bob")
        )
        assert (ack["type"], prediction["goal"], prediction["quit_risk"]) == ("ack", "lab", None)
        write_fake_model(model_path, goals=("moon", "lab"))
        server.process.send_signal(signal.SIGHUP)
        (notice,) = client.receive(skip=())
        assert (notice["code"], notice["welcome"]["goals"]) == ("model_changed", ["moon", "lab"])
