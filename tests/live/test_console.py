"""The console in Chromium, from the welcome screen to an answer, on a real Ollama."""

import pytest
from playwright.sync_api import expect

from tests.console.conftest import browser, new_page  # noqa: F401
from tests.console.test_browser import button, say
from tests.live import servers
from tests.support.console import Console

pytestmark = pytest.mark.timeout(1200)  # the first test downloads everything

ANSWER_MS = 300_000


def test_a_newcomer_sets_up_ollama_and_watches_it_use_a_tool(
    home,
    project,
    new_page,  # noqa: F811
    monkeypatch,
):
    (project / "notes.txt").write_text("The code word is marmalade.\n")
    home.init_file.write_text((servers.HERE / "small.scm").read_text())
    with servers.ollama() as url:
        monkeypatch.setenv("OLLAMA_HOST", url)
        with Console(home, cwd=project) as console:
            page = new_page()
            page.goto(console.link)
            page.get_by_label("Service").select_option(label="Ollama")
            expect(page.get_by_label("Address")).to_have_value(url)
            button(page, "Continue").click()
            expect(page.get_by_text("The server offers")).to_be_visible()
            page.get_by_label("Model id").fill(servers.MODEL)
            button(page, "Finish").click()
            page.wait_for_url("**/#/")
            console.call("settings.control.write", temperature=0, max_output=60)
            task = console.call("session.open", repo=str(project))["id"]

            page.goto(f"{console.origin}/#/task/{task}")
            say(page, "Read the file notes.txt and tell me the code word.")
            answer = page.locator(".prose").last
            expect(answer).to_contain_text("marmalade", ignore_case=True, timeout=ANSWER_MS)
            expect(button(page, "Send")).to_be_visible(timeout=ANSWER_MS)
            page.reload()
            expect(answer).to_contain_text("marmalade", ignore_case=True)
            assert console.call("session.info", id=task)["model"]["model"] == servers.MODEL
