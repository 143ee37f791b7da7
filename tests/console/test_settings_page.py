"""Settings in Chromium. The server is scripted."""

from playwright.sync_api import expect

from nodwyn.config.grants import Grant, Grants


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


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
    expect(page.get_by_role("alert")).to_contain_text("Input price must be a number")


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
