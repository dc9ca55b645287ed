from contextlib import contextmanager

import pytest

from goalie_sdk.report.html import write_report
from tests.support.browser import new_page


@pytest.fixture
def open_report(browser, tmp_path):
    """Open a result's report, and assert that it logs no error and requests no other URL."""

    @contextmanager
    def open_page(result, width=1200, *, has_touch=False, **options):
        write_report(result, path := tmp_path / "report.html", **options)
        viewport = {"width": width, "height": 800}
        with new_page(browser, viewport=viewport, offline=True, has_touch=has_touch) as page:
            requests, errors = [], []
            page.on("request", lambda request: requests.append(request.url))
            page.on("console", lambda line: line.type == "error" and errors.append(line.text))
            page.goto(path.as_uri())
            for chart in page.locator(".chart:visible").all():
                chart.locator(".trace, .hm").first.wait_for(state="attached")
            yield page
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert {url for url in requests if url[:5] != "data:"} == {path.as_uri()}
            assert not errors

    return open_page
