"""Runs adapters/js in Node, and in a page that may reach only its own server."""

import json
import re
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "adapters/js"
_ONNXRUNTIME_PATH = "/node_modules/onnxruntime-web/dist/ort.wasm.bundle.min.mjs"
_IMPORT_MAP = json.dumps({"imports": {"onnxruntime-web/wasm": _ONNXRUNTIME_PATH}})
_RUN_VECTORS_IN_NODE = """import { readFile } from "node:fs/promises";
import { runVectors } from "./test/local-vectors.js";
const [, mode, directory] = process.argv;
console.log(JSON.stringify(await runVectors(mode, (name) => readFile(`${directory}/${name}`))));"""
_RUN_VECTORS_IN_PAGE = """async ([mode, directoryUrl]) => {
    const { runVectors } = await import("/test/local-vectors.js");
    const readFile = async (name) => (await fetch(directoryUrl + name)).arrayBuffer();
    return JSON.stringify(await runVectors(mode, readFile));
}"""


class _SiteHandler(SimpleHTTPRequestHandler):
    """Serves `directory`, and `data_directory` under /data/."""

    def __init__(self, *arguments, data_directory, **options):
        self._data_directory = data_directory
        super().__init__(*arguments, **options)

    def translate_path(self, path):
        if path.startswith("/data/"):
            return str(self._data_directory / Path(path).name)
        return super().translate_path(path)

    def log_message(self, *_):
        pass


def run_command(*command, cwd=PACKAGE):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install_package(directory):
    """Install the packed package, as a user does, without its optional peer dependency."""
    archive = run_command("npm", "pack", "--silent", PACKAGE, cwd=directory).strip()
    flags = ["--offline", "--no-audit", "--prefix=."]
    run_command("npm", "install", *flags, f"./{archive}", cwd=directory)


def find_guide_example(text):
    """Return the first code block of docs/javascript.md that contains `text`."""
    guide = (PACKAGE.parents[1] / "docs/javascript.md").read_text("utf-8")
    return next(code for code in re.findall(r"```\w+\n(.*?)```", guide, re.DOTALL) if text in code)


@contextmanager
def serve_site(directory=PACKAGE, data_directory=None):
    """Yield the URL of a loopback site, which is not cross-origin isolated."""
    handler = partial(_SiteHandler, directory=directory, data_directory=data_directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}/"
        finally:
            site.shutdown()


@contextmanager
def forbid_other_sites(context, site_url):
    """Block each HTTP request of `context` that is not for `site_url`, and then fail."""
    blocked_urls = []

    def block_request(route):
        blocked_urls.append(route.request.url)
        route.abort()

    context.route(lambda url: not url.startswith(site_url), block_request)
    yield
    assert blocked_urls == []


def open_package_page(page, site_url):
    """Load a page of the site of `PACKAGE`, with an import map and no bundler."""
    page.goto(site_url)
    page.add_script_tag(type="importmap", content=_IMPORT_MAP)


def run_vectors_in_node(mode, directory):
    """Return the result of each vector in `directory`. `mode` is "vectors" or "time"."""
    command = ["node", "--input-type=module", "-e", _RUN_VECTORS_IN_NODE, mode, directory]
    result = subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return json.loads(result.stdout)


def run_vectors_in_page(page, mode, directory):
    """Like `run_vectors_in_node`."""
    with serve_site(data_directory=directory) as url, forbid_other_sites(page.context, url):
        open_package_page(page, url)
        return json.loads(page.evaluate(_RUN_VECTORS_IN_PAGE, [mode, "/data/"]))
