"""Builds and runs the C# test program of tests/adapters/csharp."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.csharp_compiler import CORE_SOURCES, ENV, EXAMPLE, PACKAGE, ROOT, compile_csharp

TEST_SOURCES = ROOT / "tests" / "adapters" / "csharp"
UNITY_SCRIPTS = [*PACKAGE.glob("Runtime/*.cs"), *PACKAGE.glob("Samples~/*/*.cs")]
EDITOR_SCRIPTS = [*PACKAGE.glob("Editor/*.cs")]


class CSharpProgram:
    """Runs the scenarios of Program.cs on "mono" or "dotnet"."""

    def __init__(self, path):
        self.path = path
        self.process_options = {"cwd": path.parent, "env": ENV, "encoding": "utf-8"}

    def run_scenario(self, runtime, *arguments, culture="de-DE", input=""):
        """Return the JSON documents that the scenario prints."""
        command = [runtime, self.path, culture, *arguments]
        result = subprocess.run(command, input=input, capture_output=True, **self.process_options)
        assert (result.returncode, result.stderr) == (0, ""), result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    def rebuild_for_dotnet(self, output_directory):
        """Return a copy of the program whose core is compiled for .NET, and so uses SIMD."""
        shutil.copytree(self.path.parent, output_directory, dirs_exist_ok=True)
        sources = [*CORE_SOURCES, TEST_SOURCES / "AssemblyInfo.cs"]
        compile_csharp(output_directory / "Goalie.Core.dll", sources, for_dotnet=True)
        return CSharpProgram(output_directory / self.path.name)

    @contextmanager
    def start_game(self, runtime, url, *, env=None, **client_options):
        """Yield a function that runs one step of LiveRunner.cs and returns its report."""
        command, pipe = [runtime, self.path, "tr-TR", "live", url], subprocess.PIPE
        process_options = self.process_options | {"env": ENV | (env or {})}
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, **process_options) as game:

            def run_step(*calls, **step_options):
                print(json.dumps({"game": calls, **step_options}), file=game.stdin, flush=True)
                return json.loads(game.stdout.readline())

            print(json.dumps(client_options), file=game.stdin, flush=True)
            yield run_step
        assert game.returncode == 0


def build_test_program(output_directory, *symbols):
    """Compile the core as a library, then the Unity scripts and tests with `symbols` defined."""
    assembly_info = TEST_SOURCES / "AssemblyInfo.cs"
    core = compile_csharp(output_directory / "Goalie.Core.dll", [*CORE_SOURCES, assembly_info])
    test_sources = set(TEST_SOURCES.glob("*.cs")) - {assembly_info}
    sources = [*test_sources, *EXAMPLE.glob("Assets/**/*.cs"), *UNITY_SCRIPTS, *EDITOR_SCRIPTS]
    flags = [f"-reference:{core}", *(f"-define:{symbol}" for symbol in symbols)]
    return CSharpProgram(compile_csharp(output_directory / "Tests.exe", sources, *flags))
