"""The JavaScript `LocalRuntime` with no server, in Node and in Chromium."""

import re
import shutil
import subprocess

import pytest

from goalie_sdk import demo
from tests.support.browser import new_page
from tests.support.js_program import (
    PACKAGE,
    find_guide_example,
    forbid_other_sites,
    install_package,
    run_command,
    run_vectors_in_node,
    run_vectors_in_page,
    serve_site,
)
from tests.support.local_vectors import check_reports

pytestmark = [pytest.mark.js, pytest.mark.usefixtures("onnxruntime_web")]

VITE = PACKAGE / "node_modules/vite/bin/vite.js"
EXPECTED_HINT = "Show find_treasure"


@pytest.fixture(scope="module")
def project(onnxruntime_web, tmp_path_factory):
    """A game with the guide's first example, as `game.mjs` for Node and as `main.js` for a page."""
    directory = tmp_path_factory.mktemp("game")
    install_package(directory)
    for name in ("goalie-demo", "public"):
        (directory / name).mkdir()
        shutil.copy(demo.MODEL, directory / name / "island.onnx")
    example = find_guide_example("readFile")
    (directory / "game.mjs").write_text(example)
    result = subprocess.run(["node", "game.mjs"], cwd=directory, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr.count("npm install onnxruntime-web") == 1

    copy = directory / "node_modules/onnxruntime-web"
    unused_builds = shutil.ignore_patterns("*.map", "*jsep*", "*jspi*", "*asyncify*", "ort.all*")
    shutil.copytree(onnxruntime_web, copy, ignore=unused_builds)
    page_example = re.sub(r"const runtime.*", find_guide_example("arrayBuffer"), example)
    (directory / "main.js").write_text(page_example.split("\n", 1)[1])
    (directory / "index.html").write_text('<script type="module" src="main.js"></script>')
    return directory


def assert_page_shows_hint(browser, site_url, path=""):
    with new_page(browser) as page, forbid_other_sites(page.context, site_url):
        with page.expect_console_message(lambda line: re.match("Show|GOALIE", line.text)) as hint:
            page.goto(site_url + path)
        assert hint.value.text == EXPECTED_HINT
        assert page.evaluate("indexedDB.databases()") == []
        assert not page.evaluate("crossOriginIsolated") and not page.workers


def test_node_passes_vectors(local_vectors):
    directory, vectors = local_vectors
    check_reports(vectors, run_vectors_in_node("vectors", directory))


def test_chromium_passes_vectors(local_vectors, page):
    directory, vectors = local_vectors
    check_reports(vectors, run_vectors_in_page(page, "vectors", directory))


def test_guide_example_runs_in_node(project):
    assert run_command("node", "game.mjs", cwd=project).strip() == EXPECTED_HINT


def test_guide_example_runs_with_import_map(project, browser):
    html = find_guide_example("importmap") + (project / "index.html").read_text()
    (project / "unbundled.html").write_text(html)
    shutil.copy(demo.MODEL, project / "island.onnx")
    with serve_site(project) as url:
        assert_page_shows_hint(browser, url, "unbundled.html")


def test_guide_example_runs_after_vite_build(project, browser):
    run_command("node", VITE, "build", cwd=project)
    with serve_site(project / "dist") as url:
        assert_page_shows_hint(browser, url)


def test_guide_example_runs_on_vite_development_server(project, browser):
    command = ["node", VITE, "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as vite:
        try:
            lines = (re.sub(r"\x1b\[\d+m", "", line) for line in vite.stdout)
            url = next(line.split()[-1] for line in lines if "http://" in line)
            assert_page_shows_hint(browser, url)
        finally:
            vite.kill()
