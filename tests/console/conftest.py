import pytest

from tests.support.console import PATIENCE, Console, chromium
from tests.support.needs import need


@pytest.fixture
def console(home):
    with Console(home) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium(need("chromium")) as launched:
        yield launched


@pytest.fixture
def new_page(browser):
    """Opens a page in a browser profile of its own. A script error or policy breach fails."""
    contexts, faults = [], []

    def open_page(**options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
