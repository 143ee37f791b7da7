"""The console as a person uses it, in each browser, against a scripted model."""

import base64
import contextlib
import hashlib
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import trustme
from playwright.sync_api import expect

from nodwyn.log import events as ev
from nodwyn.log.store import read_log
from tests.support.console import PATIENCE, Console, add_authenticator
from tests.support.keychain import keychain  # noqa: F401
from tests.support.scripted import ScriptedServer, call, delta, error, raw, reply, sse
from tests.support.terminal import ENTER, Terminal

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def models(configure, server):
    server.models |= {"big": 65536} | {f"vendor/model-{n}": 32768 for n in range(300)}
    configure(
        f'[servers.hub]\nprovider = "openai"\nurl = "{server.url}"\n'
        '[models.strong] # keep this\nserver = "hub"\nmodel = "big"\n'
        'labels = ["code"]\nefforts = ["low", "high"]\n[approvals]\nmode = "ask"\n',
        vision=True,
    )


@pytest.fixture
def task(models, console, project):
    return console.call("session.open", repo=str(project))["id"]


@pytest.fixture
def page(models, console, new_page):
    """This computer's browser, signed in."""
    page = new_page()
    page.goto(console.link)
    expect(button(page, "New task")).to_be_visible()
    return page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


SECOND_CLICK = """([x, y]) => ["mousedown", "click"].forEach((type) =>
  document.elementFromPoint(x, y).dispatchEvent(new MouseEvent(type, { bubbles: true, detail: 2 })))
"""


def double_click(target, pause_ms=0):
    page, box = target.page, target.bounding_box()
    if page.context.browser.browser_type.name == "chromium":
        target.dblclick(delay=pause_ms)
    else:  # Firefox's driver counts each click as a first one
        target.click()
        page.wait_for_timeout(pause_ms)
        page.evaluate(SECOND_CLICK, [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def open_task(page):
    page.locator(".task-link").first.click()
    expect(page.locator(".model")).not_to_be_empty()


def say(page, text, how="Send"):
    page.get_by_label("Message").fill(text)
    button(page, how).click()
    expect(page.get_by_label("Message")).to_have_value("")


def await_turns(page, count):
    expect(page.locator(".turn-end")).to_have_count(count)
    expect(button(page, "Stop")).to_be_hidden()


def choose(page, words, effort=None):
    page.get_by_label("Search models").fill(words)
    expect(page.locator('.choice[aria-selected="true"]')).to_contain_text(words)
    if effort:
        page.get_by_label("Effort").select_option(effort)
    button(page, "Use model").click()


def pair(page, link, action="Pair device"):
    page.goto(link)
    page.get_by_label("Device name").fill("Phone")
    button(page, action).click()
    expect(button(page, "New task")).to_be_visible()
    return page


def logged(home, kind):
    (log,) = home.sessions_dir.glob("*.jsonl")
    return [event for event in read_log(log) if isinstance(event, kind)]


@pytest.mark.usefixtures("keychain")
@pytest.mark.every_browser
def test_the_first_set_up_leads_from_no_config_to_a_reply(home, server, project, new_page):
    server.key = "sk-a-key-typed-in-the-browser"
    server.script("Hello from the **scripted** model.")
    page = new_page()
    heard = Cable(page).heard
    with Console(home, cwd=project) as console:
        page.goto(console.link)
        page.get_by_label("Name").fill("mine")
        page.get_by_label("Address").fill("not an address")
        page.get_by_label("API key").fill(server.key)
        button(page, "Continue").click()
        expect(page.get_by_role("alert")).to_contain_text("http")
        page.get_by_label("Address").fill(server.url)
        button(page, "Continue").click()
        expect(page.get_by_text("The server offers 1 model.")).to_be_visible()
        page.get_by_label("Model id").fill("scripted")
        button(page, "Finish").click()
        button(page, "Start a task").click()
        expect(page.get_by_label("Project")).to_have_value(str(project))
        page.get_by_label("Task", exact=True).click()
        page.keyboard.type("Say hello")
        page.keyboard.press("Control+Enter")
        expect(page.locator(".reply strong")).to_have_text("scripted")
        page.get_by_role("link", name="Settings").click()
        page.get_by_role("link", name="Servers").click()
        expect(page.get_by_text("Has a key, bound to this address")).to_be_visible()
    assert "ticket" not in page.url and page.context.cookies() == []
    assert heard and server.key not in "".join(heard) + home.config_file.read_text()


@pytest.mark.parametrize("has_snaps", [False, True])
@pytest.mark.every_browser
def test_the_browser_is_signed_in_through_a_private_file(home, tmp_path, new_page, has_snaps):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    os.mkfifo(opened)
    browser.write_text(f'#!/bin/sh\nprintf %s "$*" > {opened}\n')
    browser.chmod(0o700)
    if has_snaps:
        (tmp_path / "snap").mkdir()
    command = [sys.executable, "-m", "nodwyn", "console"]
    environment = os.environ | {"BROWSER": str(browser), "HOME": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, umask=0) as process:
        try:
            address = opened.read_text()
            file = Path(address.removeprefix("file://"))
            assert file.parent == (tmp_path if has_snaps else home.runtime_dir)
            assert file.stat().st_mode & 0o777 == 0o600
            page = new_page()
            page.goto(address, wait_until="commit")
            expect(page.get_by_role("link", name="Settings")).to_be_visible()
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 130
        finally:
            process.kill()
    assert not file.exists() and not home.socket.exists()


@pytest.mark.every_browser
def test_a_task_waits_on_a_confirm_and_shows_its_diff_and_its_request(
    browser, page, task, server, project
):
    (project / "a.txt").write_text("one\n-- two\n")
    server.script(
        call("fs-read", path="a.txt"),
        call("fs-edit", path="a.txt", old="-- two", new="<b>2</b>"),
        call("shell-exec", command="touch declined"),
        call("shell-exec", command="touch allowed"),
        reply("All done.", cost=0.25),
    )
    open_task(page)
    say(page, "Change it")
    question = page.get_by_role("group", name="Question")
    expect(question).to_contain_text("touch declined")
    expect(page.locator(".task-link")).to_contain_text("Needs an answer")
    expect(page).to_have_title("(1) Change it · nodwyn")
    expect(page.locator(".diff .removed")).to_have_text("--- two")
    expect(page.locator(".diff .added")).to_have_text("+<b>2</b>")
    page.keyboard.press("Alt+n")
    expect(question).to_contain_text("touch allowed")
    button(page, "Allow").click()
    await_turns(page, 1)
    assert sorted(file.name for file in project.iterdir()) == ["a.txt", "allowed"]
    expect(page.locator(".tool", has_text="touch declined").locator(".state")).to_have_text(
        "declined"
    )
    expect(page.locator(".turn-end")).to_contain_text("at least $0.25")
    page.locator(".tool", has_text="Read").locator("summary").click()
    expect(page.locator(".tool pre.output")).to_contain_text("one\n-- two")

    page.get_by_text("All done.").click()
    seen = page.get_by_role("dialog", name="What the model saw")
    expect(seen.locator(".verdict")).to_contain_text("matches")
    expect(seen).to_contain_text(f"{server.url}/chat/completions")
    expect(seen).to_contain_text(hashlib.sha256(server.requests[-1].body).hexdigest())

    def holds_the_request(file):
        with contextlib.suppress(FileNotFoundError):  # it is renamed once it is whole
            return file.read_bytes() == server.requests[-1].body

    button(page, "Download").click()
    deadline = time.monotonic() + PATIENCE
    while not any(map(holds_the_request, browser.downloads.iterdir())):
        assert time.monotonic() < deadline
        page.wait_for_timeout(20)


def test_a_switch_during_a_turn_is_queued_and_then_answers(page, task, server):
    release = threading.Event()
    server.script(reply("From the first.", hold=release), "From the second.")
    open_task(page)
    gauge = page.get_by_role("meter", name="Context")
    say(page, "First")
    expect(page.locator(".task-link")).to_contain_text("Working")
    expect(gauge).to_have_attribute("aria-valuemax", "18432")
    page.keyboard.press("Alt+m")
    choose(page, "strong", "high")
    expect(page.get_by_text("Switches to strong · high when this turn ends")).to_be_visible()
    expect(button(page, "Model: scripted")).to_be_visible()
    say(page, "Second", "Queue")
    expect(page.get_by_text("Queued: Second")).to_be_visible()
    release.set()
    await_turns(page, 2)
    expect(button(page, "Model: strong · high")).to_be_visible()
    expect(gauge).to_have_attribute("aria-valuemax", "36864")
    expect(page.locator(".pending")).to_be_empty()
    asked = [(each.json["model"], each.json.get("reasoning_effort")) for each in server.requests]
    assert asked == [("scripted", None), ("big", "high")]


def test_the_gauge_waits_for_the_models_size_and_keeps_it_once_the_task_closes(
    page, console, configure, server, project
):
    configure(num_ctx=None)
    server.script("Sized.")
    task = console.call("session.open", repo=str(project))["id"]
    open_task(page)
    gauge = page.locator(".gauge")
    expect(gauge).to_be_hidden()
    say(page, "Hello")
    await_turns(page, 1)
    console.call("session.close", id=task)
    page.reload()
    expect(gauge).to_be_visible()
    expect(gauge).to_have_attribute("aria-valuemax", "18432")


def test_the_picker_searches_a_server_and_says_why_a_model_is_refused_or_gone(
    page, task, console, server
):
    server.models["tiny"] = 2048
    server.script("Read.")
    open_task(page)
    say(page, "word " * 3000)
    await_turns(page, 1)
    button(page, "Model: scripted").click()
    expect(page.get_by_text("273 more.")).to_be_visible()
    choose(page, "tiny")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("compact")
    expect(page.get_by_label("Search models")).to_be_in_viewport(ratio=1)
    page.get_by_label("Search models").fill("model-29")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(button(page, "Model: vendor/model-290")).to_be_visible()

    console.call("session.model.set", id=task, name="strong")
    console.call("session.close", id=task)
    console.call("settings.model.remove", name="strong")
    console.call("session.resume", id=task)
    expect(page.locator(".dock .problem")).to_contain_text("strong")
    page.locator(".model").click()
    choose(page, "default")
    expect(page.locator(".dock .problem")).to_be_hidden()


def test_a_label_edited_in_settings_reaches_a_task_that_is_open(page, server, project, home):
    server.always(
        lambda asked: (
            "Listed." if asked.messages[-1]["role"] == "tool" else call("delegate", task="")
        )
    )
    button(page, "New task").click()
    page.get_by_label("Project").fill(str(project))
    expect(page.get_by_role("group", name="Helpers")).to_contain_text("reach the helper's provider")
    page.get_by_role("checkbox", name="strong").check()
    page.get_by_label("Task", exact=True).fill("Who can help?")
    page.mouse.click(5, 5)  # a stray click outside the dialog loses nothing
    button(page, "Start").click()
    await_turns(page, 1)
    page.get_by_label("Message").fill("And now?")

    page.get_by_role("link", name="Settings").click()
    button(page, "Edit strong").click()
    page.get_by_label("Labels").fill("Not A Label!")
    button(page, "Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(
        "label", ignore_case=True
    )
    page.get_by_label("Labels").fill("code, careful")
    button(page, "Save").click()
    expect(page.locator(".chip", has_text="careful")).to_be_visible()
    open_task(page)
    button(page, "Send").click()  # the draft was kept
    await_turns(page, 2)
    first, last = server.requests[1], server.requests[3]
    assert (
        "careful" not in first.messages[-1]["content"] and "careful" in last.messages[-1]["content"]
    )
    assert last.body.startswith(first.body.removesuffix(b"]}"))
    assert "# keep this" in home.config_file.read_text()

    button(page, "New task").click()
    expect(page.get_by_label("Project")).to_have_value(str(project))
    expect(page.get_by_role("checkbox", name="strong")).to_be_checked()


def test_servers_and_models_are_added_made_the_default_and_removed(page, console):
    page.get_by_role("link", name="Settings").click()
    with ScriptedServer() as other:
        page.get_by_role("link", name="Servers").click()
        button(page, "Add server").click()
        page.get_by_label("Name").fill("hub")
        page.get_by_label("Address").fill(other.url)
        button(page, "Save").click()
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("already")
        page.get_by_label("Name").fill("spare")
        button(page, "Save").click()
        page.get_by_role("link", name="Models").click()
        button(page, "Add model").click()
        page.get_by_label("Name").fill("cheap")
        page.get_by_label("Server").select_option("spare")
        page.get_by_label("Model id").fill("scripted")
        page.get_by_text("Context, prices").click()
        page.get_by_label("Output price").fill("0.5")
        button(page, "Save").click()
        button(page, "Change").click()
        choose(page, "strong")
        expect(page.get_by_role("dialog")).to_have_count(0)
        settings = console.call("settings.read")
    assert settings["control"]["model"] == "big"
    assert settings["models"]["cheap"] == {
        "server": "spare",
        "model": "scripted",
        "price_output": 0.5,
    }
    for tab, name in (("Models", "cheap"), ("Servers", "spare")):
        page.get_by_role("link", name=tab).click()
        button(page, f"Edit {name}").click()
        button(page, "Remove").click()
        button(page, "Remove for good?").click()
        expect(button(page, f"Edit {name}")).to_have_count(0)
    assert list(console.call("settings.read")["servers"]) == ["hub"]


def test_helpers_and_compactions_are_folded_spans_with_their_model_and_cost(
    page, console, server, project
):
    both = [call("delegate", task=task, model="strong") for task in ("Look left", "Look right")]
    server.script(
        reply(calls=both),
        "Both looked.",
        reply("The note.", cost=0.07),
        "Going on.",
        model="scripted",
    )
    server.always(
        lambda asked: (
            reply("Nothing left.", cost=0.5)
            if "left" in asked.messages[-1]["content"]
            else error(401)
        ),
        model="big",
    )
    console.call("session.open", repo=str(project), delegates=["strong"])
    open_task(page)
    for turn, text in enumerate(("Look around", "/compact", "Go on"), 1):
        say(page, text)
        await_turns(page, turn)
    for _ in ("as it happened", "as read from the log"):
        # Helpers that run side by side may begin in either order.
        left, right = (page.locator(".span", has_text=f"Look {way}") for way in ("left", "right"))
        compaction = page.locator(".span").nth(2)
        expect(left).to_have_text(
            re.compile(rf"Look leftstrong \(big\) · 127.0.0.1:{server.port} · .* tokens · \$0\.50$")
        )
        expect(right).to_contain_text(f"strong (big) · 127.0.0.1:{server.port}failed")
        expect(page.locator(".span")).to_have_count(3)
        expect(compaction).to_have_text(re.compile(r"Compaction.*scripted · .* tokens · \$0\.07$"))
        expect(page.locator(".reply .prose p")).to_have_text(["Both looked.", "Going on."])
        left.locator("summary").click()
        expect(left.get_by_text("Nothing left.")).to_have_count(1)
        page.reload()


@pytest.mark.every_browser
def test_steering_stopping_and_attaching_an_image(page, task, server):
    release, never = threading.Event(), threading.Event()
    server.script(
        reply(calls=[call("fs-search", glob="*")], hold=release),
        raw([*sse(delta(content="Half a thou")), never]),
        "A dot.",
    )
    open_task(page)
    say(page, "Begin")
    say(page, "Use tabs", "Steer")
    release.set()
    expect(page.get_by_text("Half a thou")).to_be_visible()
    assert server.requests[1].messages[-1]["content"].endswith("Use tabs")
    say(page, "Later", "Queue")
    button(page, "Stop").click()
    await_turns(page, 1)
    never.set()
    expect(page.locator(".turn-end")).to_contain_text("Stopped")
    expect(page.get_by_text("Not sent: Later")).to_be_visible()

    page.locator("input[type=file]").set_input_files(
        {"name": "dot.png", "mimeType": "image/png", "buffer": PIXEL}
    )
    expect(page.get_by_role("group", name="Question")).to_contain_text(f"127.0.0.1:{server.port}")
    button(page, "Allow").click()
    expect(page.get_by_text("Attached dot.png")).to_be_visible()
    expect(page.get_by_role("img", name="dot.png")).to_have_attribute("width", "1")
    say(page, "What is it?")
    await_turns(page, 2)
    assert base64.b64encode(PIXEL) in server.requests[-1].body


def test_the_menu_runs_unwatched_undoes_edits_and_evaluates_scheme(page, task, server, project):
    def act(action):
        button(page, "More").click()
        page.get_by_role("button", name=action).click()

    server.script(call("fs-write", path="new.txt", content="x"), "Written.")
    open_task(page)
    act("Start an unwatched run")
    page.get_by_label("Task", exact=True).fill("Write it")
    page.get_by_label("Until this passes").fill("test -e new.txt")
    button(page, "Start").click()
    await_turns(page, 1)
    assert (project / "new.txt").exists()
    act("Undo /undo")
    button(page, "Undo").click()
    expect(page.get_by_text("Removed new.txt")).to_be_visible()
    assert not (project / "new.txt").exists()
    act("Evaluate Scheme")
    page.get_by_label("Source").fill("(* 6 7)")
    button(page, "Evaluate").click()
    expect(page.get_by_text("⇒ 42")).to_be_visible()


@pytest.mark.every_browser
def test_an_invited_phone_works_a_task_but_is_refused_the_model(
    console, task, new_page, server, home
):
    server.script(call("shell-exec", command="touch made"), "Made.")
    link = console.invitation()
    phone = pair(new_page(**PHONE), link)
    expect(phone.get_by_role("link", name="Settings")).to_have_count(0)
    button(phone, "New task").click()
    expect(phone.get_by_role("dialog")).to_contain_text("cannot choose")
    expect(phone.get_by_role("checkbox")).to_have_count(0)
    button(phone, "Close").click()
    open_task(phone)
    expect(phone.locator("span.model")).to_have_text("scripted")
    say(phone, "Make it")
    button(phone, "Allow").click()
    await_turns(phone, 1)
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    assert [event.by for event in logged(home, ev.UserMsg | ev.ConfirmAnswer)] == ["invite"] * 2

    with console.websocket(phone.evaluate("localStorage['nodwyn.token']")) as websocket:
        refusal = websocket.call("session.model.set", id=task, name="strong")["error"]
    assert refusal["data"]["kind"] == "forbidden" and not logged(home, ev.SessionModel)

    second = new_page()
    second.goto(link)
    expect(second.get_by_role("alert")).to_contain_text("was used or has expired")


def test_a_passkey_device_over_tls_chooses_the_model_until_it_is_revoked(
    models, home, project, browser, new_page, tmp_path
):
    if browser.browser_type.name != "chromium":
        pytest.skip("only Chromium lets a test add an authenticator")
    pem = tmp_path / "localhost.pem"
    certificate = trustme.CA().issue_cert("localhost")
    certificate.private_key_and_cert_chain_pem.write_to_path(pem)
    with Console(home, "--cert", pem, "--key", pem, "--name", "localhost") as console:
        console.call("session.open", repo=str(project))
        link = console.invitation(passkey=True)
        assert link.startswith("https://localhost:")
        phone = new_page(ignore_https_errors=True, **PHONE)
        add_authenticator(phone)
        pair(phone, link, "Create passkey")
        phone.evaluate("localStorage.clear()")
        phone.reload()
        button(phone, "Sign in with a passkey").click()
        expect(phone.get_by_text("This is a passkey device")).to_be_visible()
        open_task(phone)
        button(phone, "Model: scripted").click()
        choose(phone, "strong", "low")
        expect(
            phone.get_by_text("Model set to strong · low effort, from a passkey device")
        ).to_be_visible()
        assert [event.by for event in logged(home, ev.SessionModel)] == ["passkey"]
        button(phone, "More").click()
        expect(phone.get_by_role("dialog")).to_contain_text("/undo")
        expect(phone.get_by_role("dialog")).not_to_contain_text(re.compile("/(eval|run|reload)"))

        console.call("devices.revoke", device="Phone")
        button(phone, "Sign in with a passkey").click()
        expect(phone.get_by_role("alert").last).to_contain_text("not enrolled, or was revoked")


def test_revoking_a_device_in_settings_drops_it_at_once(page, task, new_page):
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="Devices").click()
    button(page, "Invite").click()
    expect(page.get_by_role("img", name="QR code")).to_be_visible()
    phone = pair(new_page(), page.locator(".invitation").text_content())
    open_task(phone)
    expect(page.get_by_role("dialog")).to_have_count(0)  # a spent invitation goes by itself
    button(page, "Revoke Phone").click()
    button(page, "Revoke").click()
    expect(phone.get_by_text("This browser is signed out")).to_be_visible()
    expect(phone.locator(".transcript")).to_have_count(0)
    expect(page.get_by_text("No devices are paired.")).to_be_visible()


class Cable:
    """Stands between a page and the daemon, and can lose what is in flight."""

    def __init__(self, page):
        self.sockets, self.heard, self.lost, self.working = [], [], [], True
        self._checks = []
        page.route_web_socket("**/ws", self._connect)
        page.route("**/auth/check", self._check)

    def mend(self):
        self.working = True
        while self._checks:
            self._checks.pop().abort()

    def _check(self, route):
        """The page asks this before it connects again, so holding it keeps the page offline."""
        if self.working:
            route.abort()
        else:
            self._checks.append(route)

    def _connect(self, socket):
        self.sockets.append(socket)
        socket.connect_to_server().on_message(lambda frame: self._pass_on(frame, socket))

    def _pass_on(self, frame, socket):
        (self.heard if self.working else self.lost).append(frame)
        if self.working:
            socket.send(frame)


@pytest.mark.every_browser
def test_a_dropped_connection_loses_and_doubles_nothing(console, task, new_page, server):
    gap, more, end = threading.Event(), threading.Event(), threading.Event()
    search = {"index": 0, "id": "a", "function": {"name": "fs-search", "arguments": '{"glob":"*"}'}}
    first = [
        *sse(delta(content="One, ")),
        gap,
        *sse(delta("tool_calls", content="two.", tool_calls=[search]), "[DONE]"),
    ]
    second = [*sse(delta(content="Three, ")), more, *sse(delta(content="four, ")), end]
    second += sse(delta("stop", content="five."), "[DONE]")
    server.script(raw(first), raw(second))
    page = new_page()
    cable = Cable(page)
    page.goto(console.link)
    open_task(page)
    say(page, "Count")
    replies = page.locator(".reply .prose")
    expect(replies).to_have_text(["One,"])
    expect(button(page, "Stop")).to_be_visible()  # it comes with the details, a little later

    def reconnect():
        cable.working = False
        cable.sockets[-1].close()
        expect(page.get_by_text("Reconnecting")).to_be_visible()
        page.get_by_label("Message").fill("Kept")
        button(page, "Queue").click()
        expect(page.get_by_role("alert")).to_contain_text("Not connected")
        cable.mend()
        expect(page.get_by_text("Reconnecting")).to_be_hidden()

    cable.working = False
    gap.set()
    while not any("Three" in frame for frame in cable.lost):
        page.wait_for_timeout(20)
    reconnect()
    expect(replies).to_have_text(["One, two.", "Three,"])
    reconnect()  # in the middle of a reply whose start is already on the page
    more.set()
    expect(replies).to_have_text(["One, two.", "Three, four,"])
    end.set()
    await_turns(page, 1)
    expect(replies).to_have_text(["One, two.", "Three, four, five."])
    expect(page.locator(".message, .tool")).to_have_count(2)
    expect(page.get_by_label("Message")).to_have_value("Kept")


def test_a_message_that_arrived_as_the_connection_dropped_leaves_the_box(
    console, task, new_page, server
):
    server.script("Once.")
    page = new_page()
    cable = Cable(page)
    page.goto(console.link)
    open_task(page)
    cable.working = False
    page.get_by_label("Message").fill("Count")
    button(page, "Send").click()
    while not any("Once." in frame for frame in cable.lost):
        page.wait_for_timeout(20)
    cable.sockets[-1].close()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    expect(page.get_by_label("Message")).to_have_value("Count")
    cable.mend()
    await_turns(page, 1)
    expect(page.get_by_label("Message")).to_have_value("")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert len(server.requests) == 1


def test_a_helpers_question_names_it_and_helpers_can_be_changed_back(
    page, console, server, project
):
    server.script(call("delegate", task="Tidy", model="strong"), model="scripted")
    server.script(call("shell-exec", command="echo long;" * 200), model="big")
    console.call("session.open", repo=str(project), delegates=["strong"])
    open_task(page)
    say(page, "Begin")
    expect(page.get_by_text("A helper asks: Delegate · strong (big) · Tidy")).to_be_visible()
    page.set_viewport_size({"width": 844, "height": 390})  # a phone on its side
    expect(button(page, "Decline")).to_be_in_viewport(ratio=1)
    button(page, "Stop").click()
    await_turns(page, 1)
    expect(page.locator(".span .error")).to_be_visible()
    for is_ticked, said in (False, "Helpers: none"), (True, "Helpers: strong"):
        button(page, "More").click()
        page.get_by_role("button", name="Change helpers").click()
        page.get_by_role("checkbox", name="strong").set_checked(is_ticked)
        button(page, "Save").click()
        expect(page.locator(".notice").last).to_have_text(said)


def test_a_chat_in_a_terminal_is_followed_and_answered(models, home, new_page, server, project):
    server.script(call("shell-exec", command="touch made"), "Made it.", "You are welcome.")
    with contextlib.closing(Terminal(cwd=project)) as chat:
        chat.see("›", "% of")  # with no daemon yet, it holds the session itself
        chat.type("Make a file")
        chat.see("Make a file")
        chat.type(ENTER)
        with Console(home) as console:
            page = new_page()
            page.goto(console.link)
            expect(page.locator(".task-link")).to_contain_text("in a terminal")
            open_task(page)
            button(page, "Allow").click()
            await_turns(page, 1)
            expect(page.get_by_text("Made it.")).to_be_visible()
            say(page, "Thank you")
            chat.see("Thank you", "You are welcome.")
            await_turns(page, 2)
            chat.close()
            expect(page.locator(".task-link")).not_to_contain_text("in a terminal")
    assert (project / "made").exists()


@pytest.mark.every_browser
def test_a_long_task_shows_its_end_and_reaches_back_to_its_start(page, task, console):
    notes = "(for-each (lambda (n) (log-note (number->string n))) (iota 600))"
    console.call("session.eval", id=task, source=notes)
    open_task(page)
    shown = page.locator(".notice")
    expect(shown.last).to_have_text("599")
    expect(shown.last).to_be_in_viewport()
    assert shown.count() < 300
    while (earlier := page.get_by_role("button", name="Show earlier")).is_visible():
        earlier.click()
    assert shown.all_text_contents()[-600:] == [str(n) for n in range(600)]


@pytest.mark.every_browser
def test_text_from_a_model_or_a_file_stays_text_and_loads_nothing(page, task, server, project):
    image = f"{server.ollama_url}/seen.png"
    markup = f'<img src="{image}"><script>document.title="ran"</script>'
    (project / "a.html").write_text(markup)
    server.script(
        call("fs-read", path="a.html"),
        call("shell-exec", command="echo safe \u202e; touch x"),
        f"{markup} ![chart]({image}) [click](javascript:alert(1))",
    )
    open_task(page)
    say(page, markup)
    expect(page.get_by_role("group", name="Question")).to_contain_text(r"safe \u202e; touch")
    button(page, "Decline").click()
    await_turns(page, 1)
    page.locator(".tool summary").first.click()
    expect(page.locator(".tool pre.output")).to_contain_text(markup)
    expect(page.locator(".reply").last).to_contain_text(markup)
    expect(page.get_by_role("link", name="Image: chart")).to_have_attribute("href", image)
    expect(page.locator("main img, main script, a[href^=javascript]")).to_have_count(0)
    assert "/seen.png" not in [request.path for request in server.all_requests]
