import os
import re

import pytest

from tests.support.console import PATIENCE, Console, chromium, firefox
from tests.support.needs import need

BROWSERS = {"chromium": chromium, "firefox-esr": firefox}


def pytest_generate_tests(metafunc):
    """NODWYN_EVERY_BROWSER=1 runs all the tests in each browser, which takes minutes longer."""
    is_marked = metafunc.definition.get_closest_marker("every_browser")
    if "browser" in metafunc.fixturenames:
        programs = BROWSERS if is_marked or os.environ.get("NODWYN_EVERY_BROWSER") else ["chromium"]
        metafunc.parametrize("browser", list(programs), indirect=True, scope="module")


@pytest.fixture
def console(home):
    with Console(home) as running:
        yield running


@pytest.fixture(scope="module")
def browser(request, tmp_path_factory):
    program = getattr(request, "param", "chromium")
    downloads = tmp_path_factory.mktemp("downloads")
    with BROWSERS[program](need(program), downloads_path=downloads) as running:
        running.downloads = downloads  # Firefox's driver does not announce a link's download
        yield running


@pytest.fixture
def new_page(browser):
    """Opens a page in a browser profile of its own. A script error or policy breach fails."""
    contexts, faults = [], []

    def open_page(**options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(f"{error.message}\n{error.stack}"))
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    # Firefox counts a WebSocket that drops among a page's errors.
    assert not [fault for fault in faults if not re.search(r"connection to .*wss?://", fault)]
