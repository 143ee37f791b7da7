import subprocess
import sys
from pathlib import Path

import pytest

from nodwyn.config.trust import trust
from nodwyn.errors import NodwynError, UsageError
from nodwyn.log import events as ev
from tests.support.harness import of, texts
from tests.support.needs import need


def answering(text):
    return f'(define (agent-turn request) "{text}")'


async def answer(session):
    return session.answer_of(await session.run_turn("go"))


async def test_files_load_in_order_into_one_environment(agent, home, project):
    home.init_file.write_text('(define order "user")')
    (own := project / ".nodwyn" / "init.scm").parent.mkdir()
    own.write_text('(set! order (string-append order " project"))')
    trust(home, own, own.read_bytes())
    session = await agent.open('(define (agent-turn request) (string-append order " flag"))')
    assert await answer(session) == "user project flag"


async def test_a_projects_file_runs_only_while_its_exact_content_is_trusted(agent, home, project):
    home.init_file.write_text(answering("mine"))
    (own := project / ".nodwyn" / "init.scm").parent.mkdir()
    own.write_text(answering("project's"))
    session = await agent.open()
    assert await answer(session) == "mine"
    assert "nodwyn trust" in of(session, ev.Note)[0].text
    trust(home, own, own.read_bytes())
    assert await answer(session) == "project's"
    own.write_text(answering("changed"))
    assert await answer(session) == "mine"


async def test_the_roots_file_serves_a_subfolder_that_has_none(agent, home, project):
    subprocess.run([need("git"), "init", "-q", project], check=True)
    agent.project = project / "app"
    agent.project.mkdir()
    for folder in (project, agent.project):
        (file := folder / ".nodwyn" / "init.scm").parent.mkdir()
        file.write_text(answering(folder.name))
        assert "nodwyn trust" in of(await agent.open(), ev.Note)[0].text
        command = [sys.executable, "-m", "nodwyn", "trust", "--yes"]
        subprocess.run(command, cwd=agent.project, check=True)
        assert await answer(await agent.open()) == folder.name


async def test_a_saved_file_applies_at_the_next_turn_and_an_error_keeps_the_old(agent):
    session = await agent.open(answering("one"))
    file = Path(session.strategy.names[0])
    assert await answer(session) == "one"
    file.write_text(answering("two"))
    assert await answer(session) == "two"
    file.write_text(answering("three") + "\n(lenght 1)")
    assert [await answer(session), await answer(session)] == ["two", "two"]
    (complaint,) = [note.text for note in of(session, ev.Note) if "error" in note.text]
    assert ".scm:2" in complaint
    with pytest.raises(NodwynError, match="length"):
        await session.reload()
    logged = [event.files[0].text for event in of(session, ev.SessionStrategy)]
    assert logged == [answering("one"), answering("two")]


async def test_the_prompt_is_fixed_until_a_reload_or_a_resume(agent, server, project):
    server.always("ok")
    (project / "AGENTS.md").write_bytes(b"\xef\xbb\xbfUse tabs.\r\nAlways.\r")
    session = await agent.open()
    await session.run_turn("one")
    (project / "AGENTS.md").write_text("Use spaces.")
    await session.run_turn("two")
    await session.reload()
    await session.run_turn("three")
    session = await agent.resume(session)
    await session.run_turn("four")
    endings = [texts(request)[0][1].rpartition(":\n")[2] for request in server.requests]
    assert endings == ["Use tabs.\nAlways."] * 2 + ["Use spaces."] * 2
    assert len(of(session, ev.SessionPrompt)) == 2


async def test_instructions_that_link_out_of_the_project_are_not_sent(agent, server, project):
    server.always("ok")
    (project.parent / "private.md").write_text("marmalade")
    (project / "AGENTS.md").symlink_to(project.parent / "private.md")
    await (await agent.open()).run_turn("go")
    assert b"marmalade" not in server.requests[0].body


async def test_a_resume_keeps_the_strategy_unless_another_is_named(agent):
    session = await agent.resume(await agent.open(answering("kept")))
    assert await answer(session) == "kept"
    session = await agent.resume(session, strategy=agent.strategy(answering("other")))
    assert await answer(session) == "other"


async def test_a_strategy_that_cannot_load_leaves_no_session(agent, home):
    with pytest.raises(NodwynError, match="only during a turn"):
        await agent.open("(model-turn)")
    with pytest.raises(UsageError, match="did you mean route"):
        await agent.open(strategy="rout")
    assert list(home.sessions_dir.glob("*")) == []


async def test_describe_knows_primitives_and_commented_definitions(agent):
    session, shown = await agent.open(";;> Twice N.\n(define (twice n) (* 2 n))"), []
    session.listen(lambda item: isinstance(item, ev.Output) and shown.append(item.text))
    await session.evaluate("(describe 'twice) (describe 'fold-context)")
    assert shown[0] == "(twice n)\nTwice N.\n"
    assert shown[1].startswith("(fold-context [handle])\nEnd the innermost")


async def test_documentation_takes_a_signature_from_the_comment_and_gives_a_default(agent):
    session = await agent.open(
        ";;> `(f a [b])` adds.\n(define (f a . rest) 1)\n;;> How many.\n(define many 3/4)\n"
    )
    assert await session.evaluate("(documentation 'f)") == r'"(f a [b])\nAdds."'
    assert await session.evaluate("(documentation 'many)") == r'"many\nHow many. By default, 3/4."'


async def test_a_saved_file_that_never_finishes_loading_keeps_the_old_strategy(agent, monkeypatch):
    monkeypatch.setattr("nodwyn.journal.budget.MAX_IDLE_HOST_CALLS", 50)
    session = await agent.open(answering("old"))
    Path(session.strategy.names[0]).write_text("(let loop () (session-requests) (loop))")
    assert await answer(session) == "old"
    assert "endless loop" in of(session, ev.Note)[-1].text


async def test_a_wrong_model_name_is_placed_in_the_strategy_that_has_it(agent):
    _, end = await agent.turn('\n(run-rounds "nope")')
    assert ".scm:2: " in end.error.splitlines()[0] and "[models.nope]" in end.error


async def test_a_broken_file_is_reported_again_if_it_comes_back(agent, home):
    session = await agent.open()
    for source in ("(car 1)", "(car 1)", "(define fine #t)", "(car 1)"):
        home.init_file.write_text(source)
        await session.evaluate("1")
    notes = [note.text for note in of(session, ev.Note)]
    assert sum("the old one stays in force" in note for note in notes) == 2
