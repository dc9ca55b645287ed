"""The files that Unity reads: manifests, assembly definitions, .meta files and the scene."""

import json
import re
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.csharp_compiler import EXAMPLE, PACKAGE, ROOT

pytestmark = pytest.mark.unity
FILES = [*PACKAGE.rglob("*"), *(EXAMPLE / "Assets").rglob("*")]
ASSETS = [path for path in FILES if path.suffix != ".meta" and not path.name.endswith("~")]


def read_guid(asset):
    return re.search(r"^guid: ([0-9a-f]{32})$", Path(f"{asset}.meta").read_text(), re.M)[1]


def test_each_asset_has_meta_file_with_unique_guid():
    meta_files = {path for path in FILES if path.suffix == ".meta"}
    assert meta_files == {Path(f"{asset}.meta") for asset in ASSETS}
    assert len(set(map(read_guid, ASSETS))) == len(ASSETS)


def test_manifest_matches_project_version_samples_and_license():
    manifest = json.loads((PACKAGE / "package.json").read_text())
    assert manifest["version"] == version("goalie-sdk")
    sample_directories = [PACKAGE / sample["path"] for sample in manifest["samples"]]
    assert sample_directories == list(PACKAGE.glob("Samples~/*/"))
    assert (PACKAGE / "LICENSE.md").read_text() == (ROOT / "LICENSE").read_text()


def test_assemblies_have_valid_references_and_use_no_reflection():
    assemblies = {
        asset.parent: json.loads(asset.read_text()) for asset in ASSETS if asset.suffix == ".asmdef"
    }
    assembly_names = {assembly["name"] for assembly in assemblies.values()}
    for directory, assembly in assemblies.items():
        pattern = "**/*.cs" if assembly.get("noEngineReferences") else "*.cs"
        code = "".join(path.read_text() for path in directory.glob(pattern))
        assert set(assembly.get("references", ())) <= assembly_names
        assert ("using Unity" not in code) == assembly.get("noEngineReferences", False)
        assert not re.search(r"System\.Reflection|Activator|\bdynamic\b|Linq\.Expressions", code)


def test_example_references_package_instead_of_copying_it():
    packages = EXAMPLE / "Packages"
    source = json.loads((packages / "manifest.json").read_text())["dependencies"]["com.goalie.sdk"]
    assert (packages / source.removeprefix("file:")).resolve() == PACKAGE
    for path in EXAMPLE.glob("Assets/**/*.cs"):
        assert "namespace GoalieSdk" not in path.read_text()


def test_example_scene_references_existing_scripts_and_fields():
    scene = EXAMPLE / "Assets" / "Scenes" / "Island.unity"
    build_settings = EXAMPLE / "ProjectSettings" / "EditorBuildSettings.asset"
    assert read_guid(scene) in build_settings.read_text()
    assets_by_guid = {read_guid(asset): asset for asset in ASSETS}
    scripts = re.findall(r"m_Script: .*guid: (\w+).*\n((?:  .*\n)*)", scene.read_text())
    assert {assets_by_guid[guid].stem for guid, _ in scripts} == {"GoalieBehaviour", "IslandView"}
    for guid, settings in scripts:
        fields = re.findall(r"public \w+ (\w+)(?:;| = )", assets_by_guid[guid].read_text())
        assert set(re.findall(r"^  (?!m_)(\w+):", settings, re.M)) <= set(fields)
