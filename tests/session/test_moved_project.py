import shutil

import pytest

from nodwyn.errors import UsageError
from nodwyn.log.index import Scope, list_sessions
from nodwyn.log.moves import folder_identity
from tests.support.scripted import call


async def test_a_renamed_project_is_known_with_its_own_strategy(agent, server, home, project):
    (project / "loop.scm").write_text('(define system-prompt "Mine.")')
    server.script("first", call("fs-write", path="new.txt", content="x"), "second")
    session = await agent.open(strategy="loop.scm")
    await session.run_turn("go")
    agent.project = project.rename(project.with_name("renamed"))
    has_generation = folder_identity(str(agent.project))[1] != 0
    assert len(list_sessions(home.sessions_dir, Scope(agent.project))) == has_generation

    await (await agent.resume(session)).run_turn("go on")
    assert (agent.project / "new.txt").read_text() == "x"
    assert server.requests[-1].messages[0]["content"].startswith("Mine.")
    assert [one.id for one in list_sessions(home.sessions_dir, Scope(agent.project))] == [
        session.id
    ]


async def test_any_other_folder_is_taken_only_when_the_user_says_so(agent, server, home, project):
    server.always("ok")
    session = await agent.open()
    await session.run_turn("go")
    agent.project = shutil.copytree(project, project.with_name("copy"))
    with pytest.raises(UsageError, match="is still at"):
        await agent.resume(session, moved_here=True)
    project.rmdir()
    with pytest.raises(UsageError, match=f"nodwyn --resume {session.id} --moved-here"):
        await agent.resume(session)
    assert not list_sessions(home.sessions_dir, Scope(agent.project))

    session = await agent.resume(session, moved_here=True)
    moved, agent.project = agent.project, project.parent
    assert (await agent.resume(session)).repo == moved
    assert [one.id for one in list_sessions(home.sessions_dir, Scope(moved))] == [session.id]
