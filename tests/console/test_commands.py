"""Commands, changes and modes in the console, against a scripted model."""

import msgspec
import pytest
import trio
from playwright.sync_api import expect

from nodwyn.log import events as ev
from nodwyn.session.commands import COMMANDS
from nodwyn.tools.sandbox.bubblewrap import probe
from tests.console.test_browser import await_turns, button, double_click, logged, open_task, say
from tests.support.every_event import story, unsaid, unworded
from tests.support.needs import lacking, need
from tests.support.scripted import call, error, reply

SHOW = """async (events) => {
  const { Transcript } = await import("/js/transcript.js");
  const transcript = new Transcript({});
  for (const event of events) transcript.take(event);
  transcript.show(false);
  return transcript.rows.node.textContent;
}"""


@pytest.fixture
def page(configure, console, project, new_page):
    """This computer's browser, on a new task."""
    configure()
    console.call("session.open", repo=str(project))
    page = new_page()
    page.goto(console.link)
    open_task(page)
    return page


def test_every_command_has_an_action_and_every_kind_of_event_is_told_of(page):
    actions = page.evaluate("async () => Object.keys((await import('/js/commands.js')).ACTIONS)")
    assert actions == [command.name for command in COMMANDS]

    events, said = story()
    text = page.evaluate(SHOW, [*msgspec.to_builtins(events), {"kind": "a.b", "why": "so"}])
    assert not unsaid(said, text, but=["session.model.queued"])  # that is shown by the message box
    assert not unworded(events, text) and 'a.b: {"why":"so"}' in text


def test_commands_come_from_one_list_and_a_mistyped_one_is_not_sent(page, server, home):
    box = page.get_by_label("Message")
    box.fill("/re")
    expect(page.locator(".suggestions code")).to_have_text(
        ["/redo", "/rewind", "/reload", "/resume", "/rename"]
    )
    box.fill("/modle big")
    button(page, "Send").click()
    expect(page.get_by_role("alert")).to_contain_text("did you mean /model?")
    expect(box).to_have_value("/modle big")
    say(page, "/help")
    expect(page.get_by_role("dialog", name="Commands")).to_contain_text("/compact")
    page.keyboard.press("Escape")
    say(page, ":eval (* 6 7)")
    expect(page.get_by_text("⇒ 42")).to_be_visible()
    say(page, ":compact")
    expect(page.get_by_text("nothing to compact")).to_be_visible()
    assert [said.text for said in logged(home, ev.UserMsg)] == ["/compact"] and not server.requests
    say(page, "!echo @home")
    expect(page.locator(".message").last).to_have_text("!echo @home")


@pytest.mark.every_browser
def test_a_plan_is_sent_back_and_then_edited_and_accepted(page, server):
    server.script("1. Delete <b>all</b>.", "1. Mend it.", "Mended.")
    say(page, "/plan Fix the cart")
    page.get_by_label("Reason for declining").fill("Delete nothing")
    button(page, "No").click()
    expect(page.get_by_text("Mend it.")).to_be_visible()
    assert "Delete nothing" in server.requests[-1].body.decode()
    page.get_by_text("Edit the plan").click()
    page.get_by_label("Plan", exact=True).fill("1. Mend it gently.")
    button(page, "Yes").click()
    expect(page.get_by_text("Mended.")).to_be_visible()
    assert "Mend it gently" in server.requests[-1].body.decode()


def test_a_commands_changes_are_shown_undone_redone_rewound_and_deleted(
    page, server, project, home
):
    (project / "a.txt").write_text("old\n")
    commands = "sed -i s/old/new/ a.txt", "echo x > b.txt"
    server.script(reply(calls=[call("shell-exec", command=each) for each in commands]), "Done.")
    say(page, "Rename it")
    await_turns(page, 1)
    expect(page.locator(".tool + .changes .added")).to_have_text(["+new", "+x"])
    say(page, "/diff")
    expect(page.get_by_role("dialog").locator(".removed")).to_have_text("-old")
    for action, text, ask in (
        ("Undo", "old\n", button(page, "Undo…").click),
        ("Redo", "new\n", lambda: say(page, "/redo")),
    ):
        ask()
        expect(page.get_by_role("dialog", name=action)).to_contain_text("b.txt")
        assert (project / "a.txt").read_text() != text
        button(page, action).click()
        expect(page.get_by_text(f"{action} · Restored a.txt")).to_be_visible()
        assert (project / "a.txt").read_text() == text

    (project / "b.txt").write_text("mine\n")
    button(page, "Rewind to before this").click()
    expect(page.get_by_role("dialog", name="Rewind")).to_contain_text("left as is: b.txt")
    button(page, "Rewind").click()
    expect(page.get_by_label("Message")).to_have_value("Rename it")
    expect(page.locator(".message.struck")).to_be_visible()
    assert [file.read_text() for file in sorted(project.glob("*.txt"))] == ["old\n", "mine\n"]

    say(page, "/rename Tidying")
    page.get_by_label("Filter tasks").fill("nothing like it")
    expect(page.get_by_text("No task matches.")).to_be_visible()
    page.get_by_label("Filter tasks").fill("done")  # what the model said
    expect(page.locator(".task-link")).to_contain_text("Tidying")
    page.get_by_label("Filter tasks").fill("")

    button(page, "More").click()
    page.get_by_role("button", name="Delete the task").click()
    button(page, "Delete").click()
    expect(page.get_by_text("No tasks yet.")).to_be_visible()
    assert not list(home.sessions_dir.glob("*.jsonl"))


def test_the_mode_is_chosen_and_a_decline_says_why(page, server):
    server.script(call("shell-exec", command="npm install"), "I will.")
    page.get_by_label("Mode", exact=True).select_option("ask")
    expect(page.get_by_text("Mode set to ask")).to_be_visible()
    page.get_by_label("Message").fill("Install it")
    double_click(button(page, "Send"), 100)  # Stop takes its place
    page.get_by_label("Reason for declining").fill("use pnpm")
    page.keyboard.press("Enter")
    expect(page.get_by_text("I will.")).to_be_visible()
    expect(page.get_by_text("Declined: npm install · use pnpm")).to_be_visible()
    assert "use pnpm" in server.requests[1].messages[-1]["content"]


@pytest.mark.every_browser
def test_a_mention_is_completed_and_attached_and_a_secrets_file_asks_first(page, server, project):
    (project / "src").mkdir()
    files = {"src/my notes.txt": "PLUM", "src/notes.md": "PEAR", ".env": "K=FIG"}
    for name, text in files.items():
        (project / name).write_text(text)
    server.always("Seen.")
    box = page.get_by_label("Message")
    box.fill("Read @NOT")
    expect(page.locator(".suggestions code")).to_have_text(["@src/notes.md", '@"src/my notes.txt"'])
    box.press("ArrowUp")
    box.press("Enter")
    expect(box).to_have_value('Read @"src/my notes.txt" ')
    box.press("Enter")
    await_turns(page, 1)
    expect(page.get_by_text("Attached my notes.txt")).to_be_visible()
    assert b"PLUM" in server.requests[0].body and b"PEAR" not in server.requests[0].body

    button(page, "New task").click()
    page.get_by_label("Project").fill(str(project))
    page.get_by_label("Task", exact=True).fill("Compare @src/notes.md with @.env, me@example.com")
    button(page, "Start").click()
    expect(page.get_by_role("group", name="Question")).to_contain_text(".env")
    button(page, "Decline").click()
    expect(page.get_by_role("alert")).to_contain_text(".env is not attached")
    await_turns(page, 1)
    assert b"PEAR" in server.requests[1].body and b"FIG" not in server.requests[1].body


@pytest.mark.parametrize("start", ["!", "/shell "])
def test_a_command_of_ones_own_attaches_no_file_that_it_names(page, server, project, home, start):
    (project / "body.json").write_text("PLUM")
    say(page, f"{start}echo @body.json done")
    await_turns(page, 1)
    assert "@body.json done" in logged(home, ev.ToolResult)[0].text
    assert not logged(home, ev.Attach)
    server.always("Seen.")
    say(page, "Read @body.json")
    await_turns(page, 2)
    assert [each.name for each in logged(home, ev.Attach)] == ["body.json"]


def test_a_new_task_takes_strategies_and_refuses_an_unknown_one(page, server, project):
    (project / "mine.scm").write_text('(define system-prompt "Answer in French.")')
    server.script("Bonjour.")
    button(page, "New task").click()
    page.get_by_label("Project").fill(str(project))
    page.get_by_label("Task", exact=True).fill("Greet me")
    page.get_by_label("Strategy").fill("tood")
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text("did you mean todo")
    page.get_by_label("Strategy").fill("mine.scm, todo,")
    button(page, "Start").click()
    expect(page.get_by_text("Bonjour.")).to_be_visible()
    (request,) = server.requests
    assert request.messages[0]["content"].startswith("Answer in French.")
    assert any("todo" in tool["function"]["name"] for tool in request.json["tools"])


def test_a_long_line_of_a_diff_is_wrapped_on_a_phone(page, server):
    page.set_viewport_size({"width": 390, "height": 800})
    server.script(call("fs-write", path="a.txt", content="word" * 40 + "\n"), "Done.")
    say(page, "Write it")
    expect(page.locator(".diff .added")).to_be_visible()
    assert page.locator(".diff").evaluate("diff => diff.scrollWidth <= diff.clientWidth")


def test_the_answers_about_a_host_each_say_how_far_they_reach(page, server):
    if why := trio.run(probe):
        lacking(f"bubblewrap: {why}")
    need("nsenter")
    server.script(call("shell-exec", command=f"{need('curl')} -s {server.url}/models"), "Done.")
    page.get_by_label("Mode", exact=True).select_option("auto")
    say(page, "Fetch it")
    answers = page.get_by_role("group", name="Question").get_by_role("button")
    expect(answers).to_have_text(["This task", "This project", "Every project", "Decline"])


def test_new_task_starts_from_the_last_strategies_that_still_exist(page, server, project):
    (project / "mine.scm").write_text("")
    server.script("Done.")
    button(page, "New task").click()
    page.get_by_label("Task", exact=True).fill("Greet me")
    page.get_by_label("Strategy").fill("mine.scm, todo")
    button(page, "Start").click()
    await_turns(page, 1)
    button(page, "New task").click()
    # In another project, the bare name could be a stranger's file.
    expect(page.get_by_label("Strategy")).to_have_value(f"{project}/mine.scm, todo")
    page.keyboard.press("Escape")
    (project / "mine.scm").unlink()
    button(page, "New task").click()
    expect(page.get_by_label("Strategy")).to_have_value("todo")


def test_a_refused_message_leads_to_rewind(page, server):
    server.script(error(401, "bad key"), error(400, "not allowed"), "Hello to you.")
    say(page, "first")
    await_turns(page, 1)
    say(page, "boom")
    await_turns(page, 2)
    page.locator(".turn-end").get_by_role("button", name="Rewind").click()
    page.get_by_role("dialog").get_by_role("button", name="Rewind").click()
    expect(page.get_by_label("Message")).to_have_value("boom")
    say(page, "hello")
    expect(page.get_by_text("Hello to you.")).to_be_visible()
    assert b"boom" not in server.requests[-1].body
