"""The local runtimes under test. Each runs a directory with one conformance vector."""

import json
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tests.support.browser import launch_chromium, new_page
from tests.support.csharp_compiler import CORE_SOURCES, ENV, compile_csharp
from tests.support.csharp_program import TEST_SOURCES
from tests.support.js_program import run_vectors_in_node, run_vectors_in_page

type Port = Callable[[str, Path], dict[str, Any]]
"""Takes a mode and the directory. "vectors" returns the conformance report, and "time" returns
`us_per_action` and, if the runtime can measure it, `bytes_per_action`."""


def run_csharp(runtime: str, mode: str, directory: Path, *, for_dotnet: bool) -> dict[str, Any]:
    program = directory / ("ReplayDotnet.exe" if for_dotnet else "ReplayStandard.exe")
    if not program.exists():
        runner_sources = [TEST_SOURCES / "VectorRunner.cs", TEST_SOURCES / "ScriptedGame.cs"]
        sources = [*CORE_SOURCES, *runner_sources, Path(__file__).with_name("Replay.cs")]
        compile_csharp(program, sources, for_dotnet=for_dotnet)
    output = subprocess.check_output([runtime, program, mode, directory], cwd=directory, env=ENV)
    report: dict[str, Any] = json.loads(output)
    return report


def run_node(mode: str, directory: Path) -> dict[str, Any]:
    report: dict[str, Any] = run_vectors_in_node(mode, directory)[0]
    return report


def run_chromium(mode: str, directory: Path) -> dict[str, Any]:
    with launch_chromium(shutil.which("chromium")) as browser, new_page(browser) as page:
        report: dict[str, Any] = run_vectors_in_page(page, mode, directory)[0]
    return report


PORTS: dict[str, Port] = {
    "mono": partial(run_csharp, "mono", for_dotnet=False),
    "dotnet": partial(run_csharp, "dotnet", for_dotnet=True),
    "dotnet-standard": partial(run_csharp, "dotnet", for_dotnet=False),
    "node": run_node,
    "chromium": run_chromium,
}
