"""Settings in a real browser. The server is scripted."""

import re

from playwright.sync_api import expect

from nodwyn.config.grants import Grant, Grants
from tests.console.test_browser import PHONE, button, double_click, open_task, pair, say
from tests.support.console import Console
from tests.support.scripted import ScriptedServer, error


def test_the_welcome_offers_the_services_and_fills_in_size_and_prices(console, new_page, server):
    pricing = {"prompt": "0.000003", "completion": "0.000015"}
    server.routes["/v1/models"] = {
        "data": [{"id": "m", "context_length": 9000, "pricing": pricing}]
    }
    page = new_page()
    page.goto(console.link)
    page.get_by_role("link", name="Settings").click()
    page.get_by_label("Service").select_option(label="Anthropic")
    expect(page.get_by_label("Protocol")).to_have_value("anthropic")
    expect(page.get_by_label("Address")).to_have_value("https://api.anthropic.com")
    page.get_by_label("Service").select_option(label="OpenRouter")
    page.get_by_label("Address").fill(server.url)
    button(page, "Continue").click()
    page.get_by_label("Model id").fill("m")
    button(page, "Finish").click()
    page.wait_for_url("**/#/")
    control = console.call("settings.read")["control"]
    assert (control["num_ctx"], control["price_output"]) == (9000, 15)

    page.get_by_role("link", name="Settings").click()
    button(page, "Edit the default model").click()
    page.get_by_text("Context, prices").click()
    page.get_by_label("Input price").fill("0,15")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("“Input price” must be a number")
    page.get_by_label("Input price").fill("")
    page.get_by_label("Output price").fill("-1")
    page.get_by_text("Context, prices").click()  # folded away
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("“Output price” must be a number")
    page.evaluate("history.back()")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_the_welcome_finds_ollama_and_has_a_way_back_from_the_servers(
    home, new_page, server, monkeypatch
):
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.port}")
    server.routes["/v1/models"] = {"data": [{"id": "scripted", "owned_by": "library"}]}
    with Console(home) as console:
        page = new_page()
        page.goto(console.link)
        button(page, "New task").click()
        expect(page.get_by_role("alert")).to_have_text("Choose a model first.")
        page.get_by_label("Service").select_option(label="Ollama")
        expect(page.get_by_label("Address")).to_have_value(server.ollama_url)
        page.get_by_label("Protocol").select_option("openai")
        page.get_by_label("Address").fill(server.url)
        button(page, "Continue").click()
        expect(page.get_by_text("This server is Ollama")).to_be_visible()
        page.get_by_role("link", name="Edit the server").click()
        page.get_by_role("link", name="Next: choose the default model").click()
        page.get_by_label("Model id").fill("scripted")
        button(page, "Finish").click()
        page.wait_for_url("**/#/")
        saved = console.call("settings.read")["servers"]["ollama"]
        assert (saved["provider"], saved["url"]) == ("ollama", server.ollama_url)

        page.get_by_role("link", name="Settings").click()
        page.get_by_role("link", name="Servers").click()
        button(page, "Edit ollama").click()
        button(page, "Remove").click()
        button(page, "Remove for good?").click()
        expect(page.get_by_role("alert")).to_contain_text("the server of the default model")


def test_a_task_that_fails_for_its_key_leads_to_the_form_that_mends_it(
    home, new_page, server, project, monkeypatch
):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    server.key = "typed-into-the-form"
    server.script("Let in.")
    with Console(home) as console, ScriptedServer() as other:
        console.call("settings.server.write", name="work", provider="openai", url=server.url)
        console.call("settings.control.write", server="work", model="scripted")
        console.call("session.open", repo=str(project))
        page = new_page()
        page.goto(console.link)
        open_task(page)
        say(page, "Hello")
        expect(page.locator(".turn-end")).to_contain_text("key. Enter one under Settings > Servers")
        expect(page.get_by_text("no context size")).to_have_count(0)
        page.get_by_role("link", name="Open Settings › Servers").click()
        button(page, "Edit work").click()
        page.get_by_label("API key").fill(server.key)
        button(page, "Save").click()
        open_task(page)
        say(page, "Again")
        expect(page.get_by_text("Let in.")).to_be_visible()

        console.call("settings.server.write", name="work", url=other.url)
        page.get_by_role("link", name="Settings", exact=True).click()
        advice = "give that server its own key, or none .* If it is the same service, run"
        expect(page.locator(".why")).to_have_text(re.compile(advice))
        assert not other.all_requests


def test_a_server_that_is_down_is_not_said_to_lack_a_size(console, new_page, configure, project):
    with ScriptedServer() as gone:
        configure(url=gone.url, num_ctx=None)
    console.call("session.open", repo=str(project))
    page = new_page()
    page.goto(console.link)
    button(page, "New task").click()
    page.get_by_label("Project").fill("nowhere")
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text("A folder must be given as an absolute path")
    button(page, "Close").click()
    open_task(page)
    say(page, "Hello")
    expect(page.locator(".transcript")).to_contain_text("Cannot reach", ignore_case=True)
    expect(page.get_by_text("context size")).to_have_count(0)


def test_long_names_fit_a_small_phone(console, new_page, configure, server):
    name = "n" * 63
    configure(
        f'[servers.{name}]\nprovider = "openai"\nurl = "{server.url}"\n'
        f'[models.{name}]\nserver = "{name}"\nmodel = "scripted"'
    )
    page = new_page(**PHONE | {"viewport": {"width": 360, "height": 740}})
    page.goto(console.link)
    page.get_by_role("link", name="Settings").click()
    for tab in ("Servers", "Models"):
        page.get_by_role("link", name=tab).click()
        expect(page.get_by_text(name, exact=True)).to_be_in_viewport(ratio=1)
        button(page, f"Edit {name}").click()
        expect(button(page, "Close")).to_be_in_viewport(ratio=1)
        button(page, "Close").click()


def test_devices_of_one_name_have_ids_and_a_missing_passkey_is_explained(
    console, new_page, configure
):
    configure()
    phone = pair(new_page(), console.invitation())
    console.token(console.invitation(), "Phone")
    page = settings_tab(console, new_page, "Devices")
    here, away = (device["id"] for device in console.call("devices.list"))
    expect(page.get_by_text(f"Connected · paired just now · id {here}")).to_be_visible()
    expect(page.get_by_text(f"Seen just now · paired just now · id {away}")).to_be_visible()

    # With no screen, a browser cannot show the prompt that a person would cancel.
    phone.evaluate("localStorage.clear()")
    phone.reload()
    phone.evaluate("""() => {
      navigator.credentials.get = () => Promise.reject(new DOMException("w3", "NotAllowedError"));
    }""")
    button(phone, "Sign in with a passkey").click()
    expect(phone.get_by_role("alert")).to_contain_text("No passkey was used")


def test_an_edit_keeps_what_changed_in_the_file_and_can_drop_the_key(
    console, new_page, home, server
):
    table = '[servers.work]\nprovider = "openai"\nurl = "{}"\ncredential = "work"\n'
    home.config_file.write_text(table.format(f"http://127.0.0.1:{server.port}/old"))
    page = new_page()
    page.goto(console.link)
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="Edit the server").click()
    button(page, "Edit work").click()
    home.config_file.write_text(table.format(f"http://127.0.0.1:{server.port}/new"))
    page.get_by_label("Send no key").check()
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    work = console.call("settings.read")["servers"]["work"]
    assert (work["url"], work["credential"]) == (f"http://127.0.0.1:{server.port}/new", None)


def test_grants_are_listed_and_revoked(console, new_page, home, configure):
    configure()
    Grants(home).add(
        [Grant("command", "echo '<b>' " + "x" * 200, "/p"), Grant("host", "pypi.org", None)]
    )
    page = new_page()
    page.goto(console.link)
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="Permissions").click()
    expect(page.get_by_text("echo '<b>'")).to_be_visible()
    button(page, "Revoke pypi.org").click()
    expect(page.get_by_text("pypi.org")).to_have_count(0)
    assert [row.kind for row in Grants(home).rows()] == ["command"]


def settings_tab(console, new_page, tab):
    page = new_page()
    page.goto(console.link)
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name=tab, exact=True).click()
    return page


def test_without_a_keychain_a_typed_key_serves_until_the_console_ends(
    home, new_page, server, monkeypatch
):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    server.key = "typed-into-the-form"
    with Console(home) as console:
        page = new_page()
        page.goto(console.link)
        page.get_by_label("Name").fill("My server")
        page.get_by_label("Address").fill(server.url)
        page.get_by_label("API key").fill(server.key)
        button(page, "Continue").click()
        expect(page.get_by_role("alert")).to_contain_text("“Name” must be one word")
        page.get_by_label("Name").fill("work")
        button(page, "Continue").click()
        expect(page.get_by_text("export NODWYN_KEY_WORK")).to_be_visible()
        expect(page.get_by_text("The server offers 1 model")).to_be_visible()
    assert server.key not in home.config_file.read_text() + home.bindings_file.read_text()
    monkeypatch.setenv("NODWYN_KEY_WORK", server.key)
    with Console(home) as console:
        assert console.call("models.offered", server="work")["models"]


def test_the_page_follows_the_file_and_a_server_that_comes_back(
    console, new_page, configure, server
):
    configure(price_input=3)
    page = settings_tab(console, new_page, "Servers")
    server.routes["/v1/models"] = error(503, "warming up")
    tables = f'[servers.gpu]\nprovider = "openai"\nurl = "{server.url}"\n'
    configure(tables + '[models.big]\nserver = "gpu"\nmodel = "scripted"', price_input=3)
    expect(page.get_by_text("warming up")).to_be_visible()
    del server.routes["/v1/models"]
    expect(page.get_by_text("warming up")).to_have_count(0)

    page.get_by_role("link", name="Models").click()
    button(page, "Edit big").click()
    double_click(button(page, "Remove"))
    expect(button(page, "Remove for good?")).to_be_visible()
    page.get_by_text("Context, prices").click()
    page.get_by_label("Context, in tokens").fill("32")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_have_text(re.compile("^“Context, in tokens” must be a"))
    page.get_by_label("Context, in tokens").fill("")
    page.get_by_label("Input price").fill("100")
    button(page, "Save").click()
    button(page, "Change").click()
    page.get_by_role("option", name="big").click()
    button(page, "Use model").click()
    expect(page.get_by_text("Same as big · $100 in")).to_be_visible()
    expect(page.get_by_text("The old default is kept as the model scripted")).to_be_visible()
    assert console.call("settings.read")["models"]["scripted"]["price_input"] == 3


def test_pairing_outlasts_a_reload_and_lists_a_browser_once(console, new_page):
    phone, links = new_page(), [console.invitation(), console.invitation()]
    for link in links:
        phone.goto(link)
        expect(button(phone, "Pair device")).to_be_visible()
        phone.reload()
        button(phone, "Pair device").click()
        expect(button(phone, "New task")).to_be_visible()
    assert len(console.call("devices.list")) == 1
    phone.goto(links[0])
    phone.wait_for_url(lambda url: "invite" not in url)
    expect(button(phone, "New task")).to_be_visible()

    stranger = new_page()
    stranger.goto(links[0])
    expect(stranger.get_by_role("alert")).to_contain_text("was used or has expired")
    stranger.goto(console.origin)
    expect(stranger.get_by_role("link", name=f"localhost:{console.port}")).to_be_visible()
