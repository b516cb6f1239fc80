import pytest
from playwright.sync_api import sync_playwright

from tests.emulator.offline import loopback_only


@pytest.fixture(scope="module")
def browser():
    with loopback_only(), sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium")


@pytest.fixture
def visit(browser):
    """Opens a file. Any console error, dialog or request for anything else fails the test."""
    faults = []

    def opened(path, **options):
        page = browser.new_page(**options)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        allowed = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda it: it.url.startswith(allowed) or faults.append(it.url))
        page.goto(path.as_uri())
        page.wait_for_function("() => !document.querySelector('.flame:empty')")
        return page

    yield opened
    assert faults == []
