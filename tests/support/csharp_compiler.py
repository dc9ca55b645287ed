"""Compiles C# 9 against .NET Standard, as Unity does. Both Mono and .NET run the output."""

import json
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "adapters" / "unity"
CORE = PACKAGE / "Runtime" / "Core"
CORE_SOURCES = sorted(CORE.rglob("*.cs"))
EXAMPLE = ROOT / "examples" / "unity_bridge"
RUNTIMES = ("mono", "dotnet")
ENV = {**os.environ, "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "MONO_DEBUG": "no-gdb-backtrace"}


def compile_csharp(
    output: Path, sources: list[Path], *flags: str, for_dotnet: bool = False
) -> Path:
    """Build a .dll or an .exe with csc, which is faster than MSBuild. Warnings are errors.

    `for_dotnet` targets the installed .NET instead, as Godot and MonoGame projects do.
    """
    dotnet_root = Path(shutil.which("dotnet") or "dotnet").resolve().parent
    csc = max(dotnet_root.glob("sdk/*/Roslyn/bincore/csc.dll"))
    is_program = output.suffix == ".exe"
    command = ["dotnet", str(csc), "-nologo", "-noconfig", "-nostdlib", "-langversion:9.0"]
    command += ["-optimize", "-warnaserror", f"-target:{'exe' if is_program else 'library'}"]
    references = [csc.parents[2] / "ref" / "netstandard.dll"]
    if for_dotnet:
        reference_pack = max(dotnet_root.glob("packs/Microsoft.NETCore.App.Ref/*"))
        references = [*reference_pack.glob("ref/*/*.dll")]
        command.append("-define:NETCOREAPP")
    command += [*(f"-reference:{reference}" for reference in references), f"-out:{output}"]
    command += [*flags, *map(str, sources)]
    result = subprocess.run(command, env=ENV, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    if is_program:
        framework = {"name": "Microsoft.NETCore.App", "version": "6.0.0"}
        config = {"runtimeOptions": {"framework": framework, "rollForward": "LatestMajor"}}
        output.with_suffix(".runtimeconfig.json").write_text(json.dumps(config))
    return output
