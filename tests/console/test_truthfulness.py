"""The transcript says what happened, also after a reload. Every model here is scripted."""

import re
import threading

from playwright.sync_api import expect

from tests.console.test_browser import PIXEL, await_turns, button, double_click, open_task, say
from tests.console.test_commands import page  # noqa: F401
from tests.support.console import Console
from tests.support.scripted import call, delta, raw, reply, sse

# ruff: noqa: F811


def test_a_stopped_reply_and_waiting_messages_outlive_the_page(page, server):
    never = threading.Event()
    priced = reply(calls=[call("fs-search", glob="*")], cost=0.0113)
    server.script(priced, raw([*sse(delta(content="Half a thou")), never]), reply(hold=never))
    say(page, "Begin")
    expect(page.get_by_text("Half a thou")).to_be_visible()
    say(page, "be brief", "Steer")
    expect(page.get_by_text("Steering: be brief")).to_be_visible()
    button(page, "Take back").click()
    expect(page.get_by_label("Message")).to_have_value("be brief")
    button(page, "Stop").click()
    await_turns(page, 1)

    say(page, "Again")
    say(page, "Later", "Queue")
    say(page, "/close", "Queue")
    await_turns(page, 2)
    page.reload()
    expect(page.get_by_text("Half a thou")).to_be_visible()
    expect(page.locator(".turn-end").first).to_contain_text("at least $0.0113")
    expect(page.get_by_text("Not sent: Later")).to_be_visible()
    page.get_by_label("Message").fill("/comp")  # the task is closed
    expect(page.locator(".suggestions code")).to_have_text(["/compact"])
    never.set()


def test_a_long_diff_has_true_counts_and_output_shows_as_it_comes(page, server, project, configure):
    configure(num_ctx=200_000)
    content = "".join(f"line {n} {'x' * 40}\n" for n in range(3000))
    waits = "echo $((6 * 7)); until test -e go; do sleep 0.05; done"
    server.script(
        call("fs-write", path="big.txt", content=content),
        call("shell-exec", command=waits),
        "Done.",
    )
    say(page, "Write it")
    expect(page.locator(".tool .stat")).to_have_text("+3000 −0")
    expect(page.locator(".tool pre.output")).to_have_text("42")
    (project / "go").touch()
    await_turns(page, 1)


def test_files_go_before_a_message_that_is_sent_while_they_are_asked_about(page, server):
    server.script("Both.")
    files = [
        {"name": f"{word}.txt", "mimeType": "text/plain", "buffer": word.encode() * 2}
        for word in ("plum", "pear")
    ]
    page.locator("input[type=file]").set_input_files(files)
    expect(page.get_by_role("group", name="Question")).to_contain_text("plum.txt")
    page.get_by_label("Message").fill("Read them")
    page.keyboard.press("Enter")
    for name in ("plum.txt", "pear.txt"):
        expect(page.get_by_role("group", name="Question")).to_contain_text(name)
        button(page, "Allow").click()
    await_turns(page, 1)
    assert b"plumplum" in server.requests[0].body and b"pearpear" in server.requests[0].body

    server.script("None.")
    page.locator("input[type=file]").set_input_files({**files[0], "buffer": b"limelime"})
    button(page, "Allow").click()
    button(page, "Remove").click()
    expect(page.get_by_text("and removed")).to_be_visible()
    say(page, "And now?")
    await_turns(page, 2)
    assert b"limelime" not in server.requests[1].body


def test_new_task_survives_a_double_click_and_keeps_its_text(page):
    double_click(button(page, "New task"), 50)
    page.get_by_label("Task", exact=True).fill("Half written")
    expect(page.get_by_role("dialog")).to_have_count(1)
    page.keyboard.press("Escape")
    button(page, "New task").click()
    expect(page.get_by_label("Task", exact=True)).to_have_value("Half written")


def test_a_task_that_ends_while_another_window_has_the_focus_says_so(page, server):
    # A browser without a screen neither loses the focus nor shows notifications.
    page.evaluate("""() => {
      document.hasFocus = () => false;
      window.told = [];
      window.Notification = class {
        static permission = "granted";
        constructor(title, { body }) { told.push(`${title}: ${body}`); }
      };
    }""")
    go = threading.Event()
    server.script(reply("Done.", hold=go))
    say(page, "Tidy up")
    expect(page.locator(".task-link")).to_contain_text("Working")
    go.set()
    expect(page.locator(".task-link")).to_contain_text("Just now")
    assert page.evaluate("told") == ["Has ended: Tidy up"]


def test_attempts_in_workspaces_stand_side_by_side(page, console, server, project):
    numbers = iter(range(3))
    server.always(
        lambda asked: (
            "Done."
            if asked.messages[-1]["role"] == "tool"
            else call("fs-write", path="a.txt", content=f"v{next(numbers)}\n")
        )
    )
    task = console.call("session.open", repo=str(project), strategy="best-of-n")["id"]
    console.call("run.start", id=task, text="Try", until="grep -q v1 a.txt")
    page.get_by_role("link", name="Try").click()
    expect(page.locator(".attempt")).to_have_count(3)
    expect(page.locator(".attempt", has_text="check failed")).to_have_count(2)
    expect(page.locator(".attempt.kept")).to_contain_text(re.compile(r"check passed.*tokens.*\+v1"))
    await_turns(page, 1)


def test_a_to_do_list_an_image_a_job_and_a_call_that_was_cut_short(
    page, console, server, project, home, configure
):
    configure(vision=True)
    (project / "dot.png").write_bytes(PIXEL)
    items = [{"text": "read", "status": "done"}, {"text": "fix", "status": "doing"}]
    serves = call("shell-exec", command="sleep 600", background=True)
    server.script(call("todo", items=items), call("fs-read", path="dot.png"), serves, "Serving.")
    task = console.call("session.open", repo=str(project), strategy="todo", yes=True)["id"]
    console.call("session.send", id=task, text="Begin")
    page.get_by_role("link", name="Begin").click()
    await_turns(page, 1)
    expect(page.locator(".pending")).to_have_text("1 of 2 done; now: fix")
    expect(page.get_by_role("img", name="dot.png")).to_have_attribute("width", "1")
    expect(page.get_by_text("interrupted")).to_have_count(0)
    page.get_by_text("in the background").click()
    expect(page.locator(".tool").last).to_contain_text("It was left running")
    expect(page.locator(".tool").last).not_to_contain_text("fs-read")

    say(page, "/jobs")
    expect(page.get_by_role("dialog", name="Background jobs")).to_contain_text("sleep 600")
    button(page, "End").click()
    expect(button(page, "End")).to_have_count(0)
    assert console.call("session.jobs", id=task) == []
    button(page, "Close").click()
    page.get_by_label("Message").press("Escape")
    page.get_by_label("Message").press("Escape")
    expect(page.get_by_role("dialog", name="Rewind")).to_contain_text("Begin")

    # The log as a crash during its first call would have left it.
    log = (home.sessions_dir / f"{task}.jsonl").read_text().replace(task, "0" * len(task))
    cut = log[: log.index('{"kind":"tool.result"')]
    (home.sessions_dir / f"{'0' * len(task)}.jsonl").write_text(cut)
    page.goto(f"{console.origin}/#/task/{'0' * len(task)}")
    expect(page.locator(".tool").get_by_text("interrupted")).to_be_visible()


def test_after_a_kill_a_command_did_not_run_and_a_queued_message_was_not_sent(
    configure, home, project, server, new_page
):
    configure(num_ctx=None)
    server.script(call("shell-exec", command="touch made"), "Going on.")
    page = new_page()
    with Console(home) as console:
        console.call("session.open", repo=str(project), mode="ask")
        page.goto(console.link)
        open_task(page)
        say(page, "Make it")
        expect(button(page, "Allow")).to_be_visible()
        say(page, "And then this", "Queue")
        console.process.kill()
        console.process.communicate()
    with Console(home) as console:
        page = new_page()
        page.goto(console.link)
        open_task(page)
        expect(page.locator(".tool").get_by_text("interrupted")).to_be_visible()
        expect(page.get_by_text("Not sent: And then this")).to_be_visible()
        say(page, "Go on")
        expect(page.get_by_text("Going on.")).to_be_visible()
        expect(page.locator(".tool .state")).to_have_text("not run")
        expect(page.get_by_text("And then this")).to_have_count(1)
        expect(page.get_by_text("has a context of")).to_have_count(1)


def test_schemes_question_can_be_reached_and_its_value_outlives_the_page(page):
    say(page, "/eval")
    page.get_by_label("Source").fill('(if (ask-user "Sure?") (* 6 7) 0)')
    button(page, "Evaluate").click()
    expect(page.get_by_role("group", name="Question")).to_contain_text("Sure?")
    button(page, "Yes").click()
    expect(page.get_by_text("⇒ 42")).to_be_visible()
    page.reload()
    expect(page.get_by_text("⇒ 42")).to_be_visible()


def test_the_picker_promises_no_switch_during_a_run_and_a_withheld_image_is_named(
    page, console, server, configure
):
    configure(vision=True)
    (task,) = (row["id"] for row in console.call("session.list"))
    image = {"name": "dot.png", "mimeType": "image/png", "buffer": PIXEL}
    page.locator("input[type=file]").set_input_files(image)
    button(page, "Allow").click()
    expect(page.get_by_text("Attached dot.png")).to_be_visible()
    configure(vision=False)
    server.script(reply(hold=threading.Event()))
    console.call("run.start", id=task, text="Look")
    expect(page.get_by_text("dot.png is withheld from")).to_be_visible()
    expect(page.get_by_text("unwatched run")).to_be_visible()
    page.locator(".model").click()
    expect(page.get_by_role("dialog")).to_contain_text("can be changed once the run")
