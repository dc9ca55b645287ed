"""`goalie serve`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from goalie_sdk.cli.options import parse_pairs
from goalie_sdk.errors import GoalieError
from goalie_sdk.protocol import DEFAULT_PORT

if TYPE_CHECKING:
    from ssl import SSLContext

    from goalie_sdk.runtime.limits import Limits

_logger = logging.getLogger("goalie_sdk.server")


def _env_option(name: str, help: str, **kwargs: Any) -> Any:
    """Declare the option `--some-name`, which the variable GOALIE_SOME_NAME can also set."""
    variable = "GOALIE_" + name.split("/")[0].strip("-").upper().replace("-", "_")
    return typer.Option(name, help=help, envvar=variable, **kwargs)


def serve(
    model: Annotated[
        Path | None, _env_option("--model", "The model file. Without it, events are only recorded.")
    ] = None,
    record: Annotated[Path, _env_option("--record", "The recording directory.")] = Path(
        "recordings"
    ),
    no_record: Annotated[bool, _env_option("--no-record", "Disable recording.")] = False,
    host: Annotated[
        str, _env_option("--host", "The bind address. A non-loopback address requires a secret.")
    ] = "127.0.0.1",
    port: Annotated[
        int, _env_option("--port", "The TCP port; 0 selects a free port.", min=0, max=65535)
    ] = DEFAULT_PORT,
    device: Annotated[str, _env_option("--device", "auto, cpu, gpu, cuda or webgpu.")] = "auto",
    watch_model: Annotated[
        bool,
        _env_option("--watch-model", "Reload the model when its file changes, as SIGHUP does."),
    ] = False,
    intent: Annotated[
        list[str] | None,
        _env_option(
            "--intent", "Override the intent policy, as in enter=0.9.", metavar="NAME=VALUE"
        ),
    ] = None,
    holdout: Annotated[
        float | None,
        _env_option(
            "--holdout",
            "Tell this fraction of players nothing, as a control group.",
            metavar="FRACTION",
        ),
    ] = None,
    experiment: Annotated[
        str | None,
        _env_option(
            "--experiment",
            "The experiment's name, which selects its control group.",
            metavar="NAME",
        ),
    ] = None,
    limit: Annotated[
        list[str] | None,
        _env_option("--limit", "Override a limit, as in max_sessions=500.", metavar="NAME=VALUE"),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        _env_option(
            "--allow-origin", "Accept web pages from this origin with no token.", metavar="URL"
        ),
    ] = None,
    retention_days: Annotated[
        float | None, _env_option("--retention-days", "Delete sessions older than this.", min=0.001)
    ] = None,
    tls_cert: Annotated[
        Path | None, _env_option("--tls-cert", "Serve wss with this PEM certificate.")
    ] = None,
    tls_key: Annotated[
        Path | None, _env_option("--tls-key", "The certificate's private key.")
    ] = None,
    log_format: Annotated[
        Literal["text", "json"], _env_option("--log-format", "The format of log lines.")
    ] = "text",
) -> None:
    """Serve predictions over websockets, and record the sessions."""
    from goalie_sdk.recognizers.loader import load_recognizer
    from goalie_sdk.server.app import Server
    from goalie_sdk.server.auth import AuthConfig
    from goalie_sdk.server.process import run_server

    limits = _parse_limits(limit)
    tls = _create_tls_context(tls_cert, tls_key) if tls_cert or tls_key else None
    if not model and device not in ("auto", "cpu"):
        raise GoalieError(f"--device {device} needs a --model to run on it.")

    _configure_logging(log_format)
    recognizer = load_recognizer(model, device=device) if model else None
    server = Server(
        recognizer,
        record=None if no_record else record,
        host=host,
        port=port,
        device=device,
        access=AuthConfig.from_environment(tuple(url.rstrip("/") for url in allow_origin or ())),
        limits=limits,
        policy=parse_pairs("--intent", intent),
        retention_days=retention_days,
        tls=tls,
        holdout=holdout,
        experiment=experiment,
    )

    def log_startup() -> None:
        if recognizer:
            _logger.info("Model %s runs on %s", recognizer.id, recognizer.device)
        else:
            _logger.info("No model: actions get an ack and no prediction")
        _logger.info("Not recording" if no_record else f"Recording into {record.absolute()}")
        if holdout is not None:
            _logger.info("%g %% of players are in the control arm", 100 * holdout)
        _logger.info("Monitor at %s/", server.url.replace("ws", "http", 1))
        _logger.info("Listening on %s (paths /v1/json and /v1/msgpack)", server.url)

    run_server(server, model, watch_model=watch_model, on_ready=log_startup)


def _parse_limits(settings: list[str] | None) -> Limits:
    import msgspec

    from goalie_sdk.runtime.limits import Limits

    try:
        return msgspec.convert(parse_pairs("--limit", settings), Limits, strict=False)
    except msgspec.ValidationError as error:
        limit_names = ", ".join(Limits.__struct_fields__)
        raise GoalieError(f"--limit: {error}. The limits are {limit_names}.") from error


def _create_tls_context(cert: Path | None, key: Path | None) -> SSLContext:
    import ssl

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(cert or "", key)
    except OSError as error:
        raise GoalieError(f"Cannot use --tls-cert and --tls-key: {error}.") from error
    return context


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"time": record.created, "level": record.levelname.lower(), "logger": record.name}
        return json.dumps(fields | {"message": super().format(record)})


def _configure_logging(log_format: str) -> None:
    handler = logging.StreamHandler()
    text_formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_JsonFormatter() if log_format == "json" else text_formatter)
    logging.basicConfig(handlers=[handler])
    logging.getLogger("goalie_sdk").setLevel(logging.INFO)
