"""The Chromium on PATH, headless, driven by Playwright."""

import shutil
from contextlib import contextmanager

import pytest

_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser(require):
    """Playwright's `Browser`; see `new_page`.

    Playwright occupies the thread's event loop until the module ends: put async tests elsewhere.
    """
    with launch_chromium(require(shutil.which("chromium"), "chromium on PATH")) as chromium:
        yield chromium


@contextmanager
def launch_chromium(path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)


@contextmanager
def new_page(browser, **options):
    """Yield a page in `browser.new_context(**options)`. Its uncaught errors fail the test."""
    errors = []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        yield page
    assert not errors
