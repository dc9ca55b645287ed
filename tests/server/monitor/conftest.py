import pytest

from tests.support.browser import new_page


@pytest.fixture
def page(browser):
    with new_page(browser) as page:
        console_lines = []
        page.on("console", lambda line: console_lines.append(line.text))
        yield page
        assert not [text for text in console_lines if "Content Security Policy" in text]
