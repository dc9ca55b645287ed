"""adapters/js in Node and in Chromium, against a real server."""

import json
import os
import re
import signal
import subprocess
import threading

import pytest
from websockets.headers import build_authorization_basic
from websockets.sync.server import serve

from goalie_sdk.server.auth import player_token
from tests.support.client_reports import assert_delivered_exactly_once
from tests.support.client_transcripts import TRANSCRIPTS
from tests.support.fault_injection import (
    ACTION_BATCHES,
    BACKLOG_ACTIONS,
    PLAYER_KEY,
    create_certificate,
    get_unused_url,
    run_rate_limited_server,
    run_restartable_server,
)
from tests.support.js_program import PACKAGE, find_guide_example, install_package, run_command
from tests.support.servers import ServerProcess, read_recorded_sessions

pytestmark = pytest.mark.js

SESSION_IDS = ["s0", "s1", "s2"]
PLAY_IN_PAGE = """async ([url, actionBatches, options]) => {
    const { playGame } = await import("/test/fault-injection.js");
    return playGame(url, actionBatches, globalThis.restartServer, options);
}"""
SEND_BACKLOG = """import { Client } from "./src/index.js";
const [url, token, actions] = JSON.parse(process.argv[1]);
const client = new Client(url, { token, log: { warn: console.log } });
const session = client.start({ session: "s0" });
for (const action of actions) session.action(action);
session.end();
await client.close({ timeoutS: 60 });"""


def play_in_node(node, url, action_batches, restart_server=None, *, env=(), **options):
    """Return the game's report. Node must exit by itself: `close` may leave no timer or socket."""
    arguments = [url, json.dumps(action_batches), json.dumps(options)]
    command = [node, "test/fault-injection-node.js", *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=PACKAGE, env=os.environ | dict(env), **pipes) as game:
        try:
            while (line := game.stdout.readline()) == b"restart\n":
                restart_server()
                game.stdin.write(b"\n")
                game.stdin.flush()
            assert game.wait(20) == 0
        finally:
            game.kill()
    return json.loads(line)


def get_connection_warning(node, url):
    """The first line that the client logs when it cannot connect to `url`."""
    return play_in_node(node, url, [["go_lab"]], waitForLog=True, timeoutS=0)["logLines"][0]


def get_predicted_goals(report):
    return [prediction["goal"] for prediction in report["predictions"]]


def assert_everything_delivered(report, recording_directories):
    assert report["pending"] == report["dropped"] == 0
    assert_delivered_exactly_once(report, recording_directories, SESSION_IDS)


def test_node_suite_and_transcripts_pass(node):
    assert int(re.search(r"pass (\d+)", run_command("npm", "test"))[1]) > len(TRANSCRIPTS)


def test_source_matches_type_declarations(node, require):
    require((PACKAGE / "node_modules/typescript").is_dir(), "`npm install` in adapters/js")
    run_command("npm", "run", "check")


def test_node_with_disconnects_and_restarts_delivers_exactly_once(node, tmp_path):
    with run_restartable_server(tmp_path) as (url, restart_server, recording_directories):
        report = play_in_node(node, url, ACTION_BATCHES, restart_server)
        assert_everything_delivered(report, recording_directories)


def test_browser_with_disconnects_and_restarts_delivers_exactly_once(page, tmp_path):
    flags = ["--allow-origin", page.url]
    with run_restartable_server(tmp_path, *flags) as (url, restart_server, recording_directories):
        page.expose_function("restartServer", restart_server)
        report = page.evaluate(PLAY_IN_PAGE, [url, ACTION_BATCHES, {}])
        assert_everything_delivered(report, recording_directories)


def test_wss_with_a_token_admits_node_and_any_origin(node, page, model, tmp_path):
    expired_token, valid_token = (
        player_token("ann", key=PLAYER_KEY, lifetime_s=seconds) for seconds in (-60, 600)
    )
    authority, chain = create_certificate(tmp_path)
    flags = ["--model", model, "--no-record", "--tls-cert", chain]
    with ServerProcess(*flags, env={"GOALIE_PLAYER_KEY": PLAYER_KEY}) as server:
        url = server.url.replace("ws:", "wss:")
        env = {"NODE_EXTRA_CA_CERTS": str(authority)}
        report = play_in_node(node, url, [["go_lab"]], env=env, tokens=[expired_token, valid_token])
        assert "expired" in report["logLines"][0]
        assert get_predicted_goals(report) == ["lab"] * 3
        report = page.evaluate(PLAY_IN_PAGE, [url, [["go_cave"]], {"token": valid_token}])
        assert get_predicted_goals(report) == ["cave"] * 3
        assert "certificate" in get_connection_warning(node, url)


def test_backlog_above_player_limits_is_delivered(node, tmp_path):
    with run_rate_limited_server(tmp_path) as (url, token):
        argument = json.dumps([url, token, BACKLOG_ACTIONS])
        output = run_command(node, "--input-type=module", "-e", SEND_BACKLOG, argument)
        assert "rate_limited" in output


def test_page_with_a_rejected_origin_logs_the_flag(page):
    options = {"waitForLog": True, "timeoutS": 0}
    with ServerProcess("--no-record") as server:
        report = page.evaluate(PLAY_IN_PAGE, [server.url, [["go_lab"]], options])
    assert f"goalie serve --allow-origin {page.url.rstrip('/')}`" in report["logLines"][0]


def test_wrong_url_path_logs_the_http_status(node):
    with ServerProcess("--no-record") as server:
        warning = get_connection_warning(node, f"{server.url}/wrong")
    assert re.search(r"the handshake failed with HTTP 404 '.*/v1/json", warning)


def test_url_with_credentials_logs_the_cause_but_not_the_password(node):
    def check_credentials(connection, request):
        if request.headers.get("Authorization") == build_authorization_basic("ann", "s3cret"):
            return connection.respond(502, "No backend")
        return connection.respond(401, "Unauthorized")

    with serve(None, "127.0.0.1", 0, process_request=check_credentials) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        address = f"127.0.0.1:{proxy.socket.getsockname()[1]}"
        warning = get_connection_warning(node, f"ws://ann:s3cret@{address}")
    assert f"at {address}: the handshake failed with HTTP 502 'No backend'" in warning
    assert "s3cret" not in warning


def test_game_without_server_continues_and_logs_the_cause(node):
    report = play_in_node(node, get_unused_url(), [["go_lab"] * 10], waitForLog=True, timeoutS=0.6)
    outage, closing = report["logLines"]
    assert "Cannot connect" in outage and "ECONNREFUSED" in outage
    assert "33 events" in closing


def test_node_exits_after_closing_on_an_unresponsive_server(node):
    with ServerProcess("--no-record") as server:
        try:
            report = play_in_node(
                node,
                server.url,
                [["go_lab"] * 40, ["go_lab"]],  # the first batch waits for the connection
                lambda: server.process.send_signal(signal.SIGSTOP),
                timeoutS=0.2,
            )
        finally:
            server.process.send_signal(signal.SIGCONT)
    assert report["pending"] > 0


def test_guide_example_runs_on_the_packed_package(node, model, tmp_path):
    install_package(tmp_path)
    assert [path.name for path in tmp_path.glob("node_modules/[!.]*")] == ["goalie-sdk"]
    example = find_guide_example("import { Client }")
    with ServerProcess("--model", model, "--record", tmp_path / "recordings") as server:
        (tmp_path / "game.mjs").write_text(example.replace("ws://127.0.0.1:8765", server.url))
        assert "confidence" in run_command(node, "game.mjs", cwd=tmp_path)
    (records,) = read_recorded_sessions(tmp_path / "recordings").values()
    assert [record.kind for record in records][-2:] == ["achieved", "end"]
