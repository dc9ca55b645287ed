import shutil
import socket

import pytest

from tests.support.browser import new_page
from tests.support.csharp_compiler import RUNTIMES
from tests.support.csharp_program import build_test_program
from tests.support.fault_injection import create_certificate
from tests.support.js_program import PACKAGE, run_command, serve_site
from tests.support.local_vectors import write_vectors
from tests.support.recognizers import write_fake_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_fake_model(tmp_path_factory.mktemp("model") / "model.onnx")


@pytest.fixture
def localhost_certificate(tmp_path):
    """Mono and Godot 3 match a certificate by host name, not by IP address."""
    return create_certificate(tmp_path, host="localhost")


@pytest.fixture(scope="session")
def csharp(require, tmp_path_factory):
    """The C# test program, with Unity's Input Manager enabled."""
    for runtime in RUNTIMES:
        require(shutil.which(runtime), f"{runtime} on PATH")
    return build_test_program(tmp_path_factory.mktemp("csharp"), "ENABLE_LEGACY_INPUT_MANAGER")


@pytest.fixture(scope="session")
def local_vectors(tmp_path_factory):
    """The directory of the local runtimes' conformance vectors, and the vectors."""
    directory = tmp_path_factory.mktemp("vectors")
    return directory, write_vectors(directory)


@pytest.fixture(scope="module")
def node(require):
    executable = require(shutil.which("node"), "node on PATH")
    major_version = int(run_command(executable, "-p", "parseInt(process.versions.node)"))
    require(major_version >= 26, f"Node 26 or later, not {major_version}")
    return executable


@pytest.fixture(scope="module")
def onnxruntime_web(node, require):
    directory = PACKAGE / "node_modules/onnxruntime-web"
    require(directory.is_dir(), "`npm install` in adapters/js")
    return directory


@pytest.fixture
def offline_url():
    """The URL of a port that is bound, and refuses connections."""
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        yield f"ws://127.0.0.1:{closed_port.getsockname()[1]}"


@pytest.fixture
def page(browser):
    """A browser page on a loopback site that serves adapters/js."""
    with serve_site() as url, new_page(browser, ignore_https_errors=True) as page:
        page.goto(url)
        yield page
