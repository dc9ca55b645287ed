"""Tell a game which goal each player is pursuing, early enough to adapt.

docs/python.md lists the public names. Each is imported on first use, so that a game loads only the
modules that it uses.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from goalie_sdk.client import Client as Client
    from goalie_sdk.client import play as play
    from goalie_sdk.corpus import load as load
    from goalie_sdk.corpus.erasure import erase as erase
    from goalie_sdk.corpus.export import export as export
    from goalie_sdk.errors import GoalieError as GoalieError
    from goalie_sdk.errors import Refused as Refused
    from goalie_sdk.evaluation import replay as replay
    from goalie_sdk.evaluation import score as score
    from goalie_sdk.evaluation.experiment import outcomes as outcomes
    from goalie_sdk.evaluation.explanation import explain as explain
    from goalie_sdk.evaluation.inspection import inspect as inspect
    from goalie_sdk.events import Intent as Intent
    from goalie_sdk.events import Prediction as Prediction
    from goalie_sdk.events import Struggle as Struggle
    from goalie_sdk.events import World as World
    from goalie_sdk.intents import Policy as Policy
    from goalie_sdk.recognizers.base import Recognizer as Recognizer
    from goalie_sdk.recognizers.onnx_model import Model as Model
    from goalie_sdk.report.html import write_report as write_report
    from goalie_sdk.runtime.embedded import Runtime as Runtime
    from goalie_sdk.runtime.embedded import SyncRuntime as SyncRuntime
    from goalie_sdk.server.app import Server as Server
    from goalie_sdk.server.auth import player_token as player_token
    from goalie_sdk.session import Session as Session
    from goalie_sdk.training import train as train
    from goalie_sdk.training.comparing import compare as compare

_NAMES_BY_MODULE = {
    "intents": ["Policy"],
    "client": ["Client", "play"],
    "corpus": ["load"],
    "corpus.erasure": ["erase"],
    "corpus.export": ["export"],
    "evaluation.experiment": ["outcomes"],
    "evaluation.explanation": ["explain"],
    "evaluation.inspection": ["inspect"],
    "errors": ["GoalieError", "Refused"],
    "evaluation": ["replay", "score"],
    "events": ["Intent", "Prediction", "Struggle", "World"],
    "recognizers.base": ["Recognizer"],
    "recognizers.onnx_model": ["Model"],
    "report.html": ["write_report"],
    "runtime.embedded": ["Runtime", "SyncRuntime"],
    "server.auth": ["player_token"],
    "server.app": ["Server"],
    "session": ["Session"],
    "training": ["train"],
    "training.comparing": ["compare"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [name for names in _NAMES_BY_MODULE.values() for name in names]
