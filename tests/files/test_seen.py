"""fs-write replaces only text that the caller has seen, in real sessions."""

import os

import pytest

from nodwyn.log import events as ev
from tests.support.harness import of
from tests.support.scripted import call, reply

OLD, MINE, NEW = "x = 1\ny = 1\n", "x = 1\ny = 1\nmine = 1\n", "x = 2\n"
READ, WRITE = call("fs-read", path="a.py"), call("fs-write", path="a.py", content=NEW)
CAT = call("shell-exec", command="echo a.py:; cat a.py")
EDIT = call("fs-edit", path="a.py", old="y = 1", new="y = 3")
OWN_WRITE = '(call-tool "fs-write" \'((path . "a.py") (content . "x = 2\\n")))'


@pytest.fixture
def file(project):
    (path := project / "a.py").write_text(OLD)
    os.utime(path, (1, 1))
    return path


def page(offset):
    return call("fs-read", path="a.py", offset=offset, limit=1)


@pytest.mark.parametrize(
    ("steps", "refusal"),
    [
        ([READ], None),
        ([CAT], None),
        ([page(2), page(1)], None),
        ([READ, EDIT], None),
        ([READ, call("fs-write", path="a.py", content="z\n"), page(9)], None),
        ([], "have not seen"),
        ([EDIT], "have not seen"),
        ([page(1)], "more than the part"),
        ([call("fs-search", pattern="=")], "have not seen"),
        ([call("shell-exec", command="head -1 a.py")], "have not seen"),
        ([READ, MINE], "has changed"),
        ([READ, MINE, page(1)], "has changed"),
        ([READ, MINE, EDIT], "has changed"),
        ([READ, MINE, READ], None),
        ([READ, MINE, CAT], None),
        ([CAT, MINE], "have not seen"),
        ([CAT, "x = 1\n"], "have not seen"),  # a deletion, though what is left was shown
        ([READ, EDIT, OLD], "has changed"),  # the user took the edit back
    ],
)
async def test_a_write_needs_the_present_text_also_after_a_resume(
    agent, server, file, steps, refusal
):
    """A string among the steps is what the user saves."""
    session = await agent.open(yes=True, no_sandbox=True)
    for step in steps:
        if isinstance(step, str):
            file.write_text(step)
            os.utime(file, (now := session.events[-1].ts + 0.001, now))
        else:
            server.script(step, "ok")
            await session.run_turn("look")
    before = file.read_text()
    session = await agent.resume(session)
    server.script(WRITE, "ok")
    await session.run_turn("write")
    assert (refusal or "Wrote") in of(session, ev.ToolResult)[-1].text
    assert file.read_text() == (before if refusal else NEW)


async def test_a_read_in_the_same_reply_has_not_been_seen_but_a_write_has(agent, server, file):
    first, again = (call("fs-write", path="b", content=text) for text in "12")
    server.script(reply(calls=[READ, WRITE, first, again]), "ok")
    await (await agent.open()).run_turn("go")
    assert (file.read_text(), (file.parent / "b").read_text()) == (OLD, "2")


ROUND = "(run-calls (reply-calls (model-turn)))"


@pytest.mark.parametrize(
    ("between", "text"),
    [
        ('(narrow-context #f "helper" \'((inherit . #t)))', NEW),
        ('(narrow-context #f "helper") (add-message "write")', OLD),
        ('(narrow-context #f "helper") (add-message (project-read "a.py"))', NEW),
        ('(elide-results (map (lambda (r) (assoc-ref r \'id)) results) "gone")', OLD),
    ],
)
async def test_a_model_has_seen_what_is_in_its_context(agent, server, file, between, text):
    server.script(READ, WRITE)
    _, end = await agent.turn(f'(let ((results {ROUND})) {between} {ROUND} "")')
    assert (end.error, file.read_text()) == (None, text)


@pytest.mark.parametrize(
    ("first", "text"),
    [("", OLD), ('(project-read "a.py")', NEW), ('(call-tool "fs-read" \'((path . "a.py")))', NEW)],
)
async def test_a_strategy_reads_before_it_replaces(agent, file, first, text):
    await agent.turn(f'{first} {OWN_WRITE} ""')
    assert file.read_text() == text


async def test_a_strategys_read_is_not_its_models(agent, server, file):
    server.script(WRITE)
    await agent.turn(f'(project-read "a.py") {ROUND} ""')
    assert file.read_text() == OLD


async def test_pages_count_that_a_strategy_hands_on(agent, server, file):
    relay = """(let ((c (car (reply-calls (model-turn)))))
      (answer-call c (string-append "Here: "
        (assoc-ref (call-tool "fs-read" (assoc-ref c 'args)) 'text))))"""
    server.script(page(1), WRITE, page(2), WRITE)
    session, _ = await agent.turn(f'{relay} {ROUND} {relay} {ROUND} ""')
    results = of(session, ev.ToolResult)
    assert "more than the part" in results[2].text
    assert file.read_text() == NEW
