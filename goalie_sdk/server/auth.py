"""Authentication. With a secret set, clients need a token; with none, they must be local."""

import hmac
import ipaddress
import math
import time
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

import msgspec

from goalie_sdk.environment import read_secret
from goalie_sdk.errors import GoalieError, Refused
from goalie_sdk.events import MAX_NAME_CHARS, Name

TOKEN_EXPIRED_MESSAGE = "The token has expired"
_AUDIENCE = "goalie"
_MIN_TOKEN_CHARS = 16
_MIN_KEY_CHARS = 32
_EXPIRY_LEEWAY_S = 10
_NOT_BEFORE_LEEWAY_S = 300  # for an issuer whose clock is ahead


@dataclass(frozen=True, slots=True)
class Credentials:
    """The access that a game's token grants.

    Attributes:
        player: The only player whose sessions it may access; None for every session.
        expiry_time: The Unix time from which it opens no connection or session.
    """

    player: str | None = None
    expiry_time: float = math.inf

    def has_expired(self) -> bool:
        """Return whether `expiry_time` has passed."""
        return time.time() >= self.expiry_time


@dataclass(frozen=True)
class AuthConfig:
    """A server's secrets, and the web origins that it accepts when it has none.

    Attributes:
        token: Gives a game server access to every session.
        operator_token: Gives an operator access to the monitor and the metrics.
        player_key: Signs the tokens that give one player access to that player's sessions.
        origins: Web origins, such as "http://localhost:5173", that may play with no token.
    """

    token: str | None = field(default=None, repr=False)
    operator_token: str | None = field(default=None, repr=False)
    player_key: str | None = field(default=None, repr=False)
    origins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_length("GOALIE_TOKEN", self.token, _MIN_TOKEN_CHARS)
        _check_length("GOALIE_OPERATOR_TOKEN", self.operator_token, _MIN_TOKEN_CHARS)
        _check_length("GOALIE_PLAYER_KEY", self.player_key, _MIN_KEY_CHARS)

    @classmethod
    def from_environment(cls, origins: tuple[str, ...] = ()) -> Self:
        """Read GOALIE_TOKEN, GOALIE_OPERATOR_TOKEN and GOALIE_PLAYER_KEY, or their _FILE forms."""
        variables = ("GOALIE_TOKEN", "GOALIE_OPERATOR_TOKEN", "GOALIE_PLAYER_KEY")
        token, operator_token, player_key = map(read_secret, variables)
        return cls(token, operator_token, player_key, origins)

    @property
    def requires_game_token(self) -> bool:
        """Whether games need a token."""
        return bool(self.token or self.player_key)

    @property
    def requires_operator_token(self) -> bool:
        """Whether the monitor and the metrics need a token."""
        return bool(self.operator_token) or self.requires_game_token

    def authenticate_game(self, token: str | None) -> Credentials:
        """Return the access that `token` grants.

        Raises:
            Refused: With code `unauthorized`, if a token is required and `token` is not valid.
        """
        if not self.requires_game_token or _is_same_secret(token, self.token):
            return Credentials()
        if not token:
            raise Refused("unauthorized", "This server needs a token in `hello`")
        if not self.player_key:
            raise Refused(
                "unauthorized",
                "The token is not this server's GOALIE_TOKEN, and GOALIE_PLAYER_KEY is not set",
            )
        return _decode_player_token(token, self.player_key)

    def authenticate_operator(self, token: str | None) -> None:
        """Raise `Refused` if an operator token is required and `token` is not that token."""
        if self.requires_operator_token and not _is_same_secret(token, self.operator_token):
            raise Refused("unauthorized", "This needs the server's GOALIE_OPERATOR_TOKEN")

    def check_browser_origin(self, host: str, origin: str | None, *, is_operator: bool) -> None:
        """Where no token is required, refuse requests that other sites' pages send to loopback.

        `host` and `origin` are the request's headers. The `host` check prevents DNS rebinding.
        """
        if self.requires_operator_token if is_operator else self.requires_game_token:
            return
        try:
            hostname = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            hostname = ""
        if not is_loopback(hostname):
            raise Refused("forbidden", "With no token set, the Host header must be a loopback name")
        is_same_origin = origin in (None, f"http://{host}", f"https://{host}")
        if not is_same_origin and (is_operator or origin not in self.origins):
            raise Refused("forbidden", "Pages of this origin need `goalie serve --allow-origin`")


def is_loopback(host: str) -> bool:
    """Return whether `host` is "localhost" or a loopback address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def player_token(player: str, *, key: str | None = None, lifetime_s: float = 900) -> str:
    """Return a token for the sessions of `player`. `key` defaults to GOALIE_PLAYER_KEY."""
    import jwt

    if not (key := key or read_secret("GOALIE_PLAYER_KEY")):
        raise GoalieError("Set GOALIE_PLAYER_KEY to the same value as on the server.")
    _check_length("GOALIE_PLAYER_KEY", key, _MIN_KEY_CHARS)
    claims = {"sub": player, "aud": _AUDIENCE, "exp": int(time.time() + lifetime_s)}
    return jwt.encode(claims, jwt.Key.from_secret(key), "HS256")


def _decode_player_token(token: str, key: str) -> Credentials:
    import jwt

    try:
        claims = jwt.decode(
            token,
            jwt.Key.from_secret(key),
            ["HS256"],
            {
                "require": ["exp", "sub"],
                "verify_sub": False,  # it rejects a numeric id
                "verify_iat": False,
                "verify_jti": False,
            },
            audience=_AUDIENCE,
            leeway=_NOT_BEFORE_LEEWAY_S,
        )
    except (jwt.PyJWTError, RecursionError) as error:
        raise Refused("unauthorized", _describe_token_error(error)) from None
    credentials = Credentials(_parse_subject(claims["sub"]), int(claims["exp"]) + _EXPIRY_LEEWAY_S)
    if credentials.has_expired():
        raise Refused("unauthorized", TOKEN_EXPIRED_MESSAGE)
    return credentials


def _parse_subject(subject: object) -> str:
    """Return the player id in a `sub` claim, which is a string or an integer."""
    player = str(subject) if type(subject) is int else subject
    try:
        return msgspec.json.decode(msgspec.json.encode(player), type=Name)
    except msgspec.ValidationError, UnicodeError:
        message = f"The token's `sub` claim must be an integer or 1 to {MAX_NAME_CHARS} characters"
        raise Refused("unauthorized", message) from None


def _describe_token_error(error: Exception) -> str:
    """Name the cause without quoting the token."""
    import jwt

    match error:
        case jwt.ExpiredSignatureError():
            return TOKEN_EXPIRED_MESSAGE
        case jwt.ImmatureSignatureError():
            return (
                f"The token's `nbf` claim is over {_NOT_BEFORE_LEEWAY_S} s after the server's "
                "time: check the clocks of the server and of the token's issuer"
            )
        case jwt.InvalidSignatureError():
            return "The token is not signed with this server's GOALIE_PLAYER_KEY"
        case jwt.InvalidAlgorithmError():
            return "The token's algorithm must be HS256"
        case jwt.InvalidAudienceError():
            return f"The token's `aud` claim must be {_AUDIENCE!r}"
        case jwt.MissingRequiredClaimError():
            return f"The token has no `{error.claim}` claim"
    return "The token is neither GOALIE_TOKEN nor a well-formed JWT with numeric `exp` and `nbf`"


def _is_same_secret(actual: str | None, expected: str | None) -> bool:
    """Compare in constant time. A missing or empty secret matches nothing."""
    if not (actual and expected):
        return False
    return hmac.compare_digest(actual.encode(errors="replace"), expected.encode(errors="replace"))


def _check_length(variable: str, secret: str | None, min_chars: int) -> None:
    if secret is not None and len(secret) < min_chars:
        raise GoalieError(
            f"{variable} needs {min_chars} characters or more, got {len(secret)}. "
            "Generate one with `openssl rand -hex 32`."
        )
