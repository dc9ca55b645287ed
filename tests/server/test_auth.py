import asyncio
import json
import time
from types import SimpleNamespace

import jwt
import pytest

from goalie_sdk import erase
from goalie_sdk.client import Client
from goalie_sdk.errors import GoalieError, Refused
from goalie_sdk.server import auth
from goalie_sdk.server.app import Server
from goalie_sdk.server.auth import AuthConfig, player_token
from tests.support.runtime_harness import get_reply_kinds, make_action, make_start
from tests.support.servers import read_recorded_sessions
from tests.support.websocket_client import (
    ConnectionClosedError,
    WebSocketClient,
    http_get,
    read_metric,
)

GAME_TOKEN, OPERATOR_TOKEN, PLAYER_KEY = "g" * 16, "o" * 16, "k" * 32
ALL_SECRETS = AuthConfig(GAME_TOKEN, OPERATOR_TOKEN, PLAYER_KEY)


def make_hello(token):
    return {"type": "hello", "token": token}


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::"])
@pytest.mark.parametrize("access", [AuthConfig(), AuthConfig(operator_token=OPERATOR_TOKEN)])
def test_non_loopback_host_without_game_secret_is_refused(host, access):
    with pytest.raises(GoalieError, match="needs authentication"):
        Server(host=host, access=access)  # refused before any socket exists


def test_short_secret_is_refused_and_repr_hides_secrets():
    with pytest.raises(GoalieError, match="GOALIE_PLAYER_KEY needs 32"):
        AuthConfig(player_key="short")
    assert GAME_TOKEN not in repr(ALL_SECRETS)


@pytest.mark.parametrize(
    "first_message",
    [
        make_start(),
        make_hello(None),
        make_hello("wrong"),
        make_hello(OPERATOR_TOKEN),
        make_hello(PLAYER_KEY),
        make_hello(player_token("ann", key=PLAYER_KEY, lifetime_s=-60)),
        make_hello(player_token("ann", key="x" * 32)),
        make_hello(player_token("", key=PLAYER_KEY)),
        make_hello(jwt.encode({"sub": "ann", "aud": "goalie"}, jwt.Key.from_secret(PLAYER_KEY))),
        make_hello(
            jwt.encode({"sub": "ann", "aud": "shop", "exp": 2**40}, jwt.Key.from_secret(PLAYER_KEY))
        ),
        make_hello(jwt.encode({"sub": "ann", "aud": "goalie", "exp": 2**40}, None, "none")),
    ],
    ids=range(11),
)
def test_connection_without_valid_token_is_closed_and_applies_nothing(start_server, first_message):
    with WebSocketClient(port := start_server(ALL_SECRETS)) as client:
        client.send(first_message, make_hello(GAME_TOKEN), make_start())
        assert get_reply_kinds(client.receive()) == ["unauthorized"]
        with pytest.raises(ConnectionClosedError, match="1008"):
            client.receive()
    assert http_get(port, "/metrics", Authorization=f"Bearer {OPERATOR_TOKEN}")[0] == 200
    assert read_metric(port, "goalie_sessions", Authorization=f"Bearer {OPERATOR_TOKEN}") == 0


def test_player_token_opens_only_that_players_sessions(start_server):
    with WebSocketClient(port := start_server(ALL_SECRETS)) as host, WebSocketClient(port) as ann:
        replies = host.request(make_hello(GAME_TOKEN), make_start("bobs", player="bob"))
        assert get_reply_kinds(replies) == ["welcome", "started"]
        ann.request(make_hello(player_token("ann", key=PLAYER_KEY)))
        replies = ann.request(
            make_start(),
            make_action(0),
            make_hello(GAME_TOKEN),
            make_start("bobs"),
            make_action(0, session="bobs"),
        )
    assert get_reply_kinds(replies) == ["started", "prediction", "welcome", *["forbidden"] * 2]


def test_player_token_has_lower_frame_and_connection_limits(start_server):
    port = start_server(ALL_SECRETS, player_frame_bytes=1000, max_connections_per_player=1)
    large_start = make_start(padding="x" * 1000)
    with (
        WebSocketClient(port) as host,
        WebSocketClient(port) as older_client,
        WebSocketClient(port) as newer_client,
        WebSocketClient(port) as anonymous_client,
    ):
        host.request(make_hello(GAME_TOKEN))
        assert get_reply_kinds(host.request(large_start)) == ["started"]
        for ann in (older_client, newer_client):
            (welcome,) = ann.request(make_hello(player_token("ann", key=PLAYER_KEY)))
        assert welcome["limits"]["max_frame_bytes"] == 1000
        for client, close_code in (
            (older_client, "1008"),
            (newer_client, "1009"),
            (anonymous_client, "1009"),
        ):
            with pytest.raises(ConnectionClosedError, match=close_code):
                client.request(large_start)


@pytest.mark.parametrize("access", [ALL_SECRETS, AuthConfig(GAME_TOKEN, player_key=PLAYER_KEY)])
def test_metrics_refuse_game_and_player_tokens(start_server, access):
    port = start_server(access)
    for token in ("", GAME_TOKEN, player_token("ann", key=PLAYER_KEY)):
        assert http_get(port, "/metrics", Authorization=f"Bearer {token}")[0] == 401


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/v1/json", {"origin": "http://localhost:5173"}, 101),
        ("/v1/json", {"origin": "https://page.example"}, 403),
        ("/v1/json", {"origin": "null"}, 403),
        ("/v1/json", {"host": "page.example"}, 403),
        ("/v1/monitor", {"origin": "http://localhost:5173"}, 403),
        ("/v1/monitor", {"host": "page.example"}, 403),
        ("/v1/monitor", {"host": "localhost"}, 101),
    ],
)
def test_server_without_token_refuses_other_origins_and_hosts(start_server, path, headers, status):
    port = start_server(AuthConfig(origins=("http://localhost:5173",)))
    with WebSocketClient(port, path, **headers) as page:
        assert page.response.status_code == status


def encode_token(key=PLAYER_KEY, algorithm="HS256", **claims):
    """Sign `claims` over valid defaults; None removes one. A time is in seconds from now."""
    claims = {"sub": "ann", "aud": "goalie", "exp": 900} | claims
    claims = {name: value for name, value in claims.items() if value is not None}
    for name in claims.keys() & {"exp", "iat", "nbf"}:
        claims[name] += int(time.time())
    signing_key = jwt.Key.from_secret(key, algorithm)
    return jwt.api_jws.encode(json.dumps(claims).encode(), signing_key, algorithm)


@pytest.mark.parametrize(
    ("claims", "player"),
    [
        ({"sub": 76561198000000001}, "76561198000000001"),
        ({"sub": 0, "jti": 7}, "0"),
        ({"iat": 30, "nbf": 30, "exp": 930}, "ann"),
        ({"iat": 3600}, "ann"),
    ],
)
def test_token_with_numeric_subject_or_from_a_fast_clock_is_accepted(claims, player):
    assert ALL_SECRETS.authenticate_game(encode_token(**claims)).player == player


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"exp": -30}, "has expired"),
        ({"exp": -3000}, "has expired"),
        ({"exp": None}, "no `exp` claim"),
        ({"nbf": 3000}, "`nbf` claim is over 300 s after"),
        ({"sub": None}, "no `sub` claim"),
        *(
            ({"sub": sub}, "`sub` claim must be")
            for sub in ("", "x" * 257, "\ud800", True, 1.5, [])
        ),
        ({"aud": None}, "no `aud` claim"),
        ({"aud": "shop"}, "`aud` claim must be 'goalie'"),
        ({"key": "x" * 32}, "not signed with this server's GOALIE_PLAYER_KEY"),
        ({"key": "k" * 64, "algorithm": "HS512"}, "must be HS256"),
    ],
)
def test_refused_token_names_the_cause(options, cause):
    with pytest.raises(Refused, match=cause):
        ALL_SECRETS.authenticate_game(encode_token(**options))


def test_token_that_is_no_jwt_names_the_cause():
    with pytest.raises(Refused, match="neither GOALIE_TOKEN nor a well-formed JWT"):
        ALL_SECRETS.authenticate_game("Bearer " + encode_token())
    with pytest.raises(Refused, match="GOALIE_PLAYER_KEY is not set"):
        AuthConfig(GAME_TOKEN).authenticate_game(encode_token())


@pytest.fixture
def expire_tokens(monkeypatch):
    """`expire_tokens()` advances the clock of `auth` past the default lifetime of a token."""
    clock = SimpleNamespace(time=lambda: time.time() + 1000)
    return lambda: monkeypatch.setattr(auth, "time", clock)


def test_expired_token_continues_open_sessions_and_opens_no_other(start_server, expire_tokens):
    with WebSocketClient(port := start_server(ALL_SECRETS)) as ann:
        ann.request(make_hello(encode_token()), make_start())
        expire_tokens()
        assert get_reply_kinds(ann.request(make_start(), make_action(0))) == [
            "started",
            "prediction",
        ]
        ann.send(make_action(1), make_start("new"), make_start("other"), make_action(2))
        replies = []
        with pytest.raises(ConnectionClosedError, match="1008"):
            while True:
                replies += ann.receive()
    assert [kind for kind in get_reply_kinds(replies) if kind != "intent"] == [
        "prediction",
        "unauthorized",
    ]
    assert (replies[-1]["session"], replies[-1]["retry"]) == ("new", True)
    assert read_metric(port, "goalie_sessions", Authorization=f"Bearer {OPERATOR_TOKEN}") == 1


@pytest.mark.parametrize("session_id", ["erased", "new"])
async def test_expired_token_after_erase_records_nothing(expire_tokens, tmp_path, session_id):
    async with (
        Server(record=tmp_path, port=0, access=ALL_SECRETS) as server,
        Client(server.url, token=encode_token(), close_timeout_s=0) as client,
    ):
        await (await client.start("erased")).end()
        await asyncio.to_thread(erase, tmp_path, player="ann")
        expire_tokens()
        session = await client.start(session_id)
        await session.action("go_cave")
        assert client.pending == 1
    assert read_recorded_sessions(tmp_path) == {}
