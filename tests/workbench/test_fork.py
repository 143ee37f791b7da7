import shutil

import pytest

from nodwyn.errors import UsageError
from nodwyn.log import events as ev
from nodwyn.log.index import Scope, list_sessions
from nodwyn.log.store import log_path
from nodwyn.session.session import Options, Session
from nodwyn.workbench.fork import fork
from tests.support.harness import assert_each_call_has_one_result, of, texts
from tests.support.scripted import ScriptedServer, call

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


async def test_a_fork_goes_on_from_any_event_and_leaves_the_original(agent, server, home):
    server.script(call("fs-search"), "helper's answer", "first")
    server.always("forked")
    original = await agent.open(
        """(define (agent-turn request)
             (let ((calls (assoc-ref (model-turn) 'tool-calls)))
               (when (pair? calls)
                 (answer-call (car calls) (sub-agent "s" "private task" '()))
                 (model-turn))))"""
    )
    await original.run_turn("one")
    before = log_path(home.sessions_dir, original.id).read_bytes()
    for event in original.events:
        copy = fork(home, original.id, event.seq)
        agent.sessions.append(session := await Session.resume(agent.services, copy, Options()))
        assert session.answer_of(await session.run_turn("two")) == "forked"
        assert session.events[1 : event.seq] == original.events[1 : event.seq]
        assert b"private task" not in server.requests[-1].body
        assert_each_call_has_one_result(session.events)
    assert log_path(home.sessions_dir, original.id).read_bytes() == before
    with pytest.raises(UsageError, match="has only"):
        fork(home, original.id, 999)


def test_a_fork_onto_another_host_does_not_take_the_image_there(
    cli, server, configure, project, home
):
    with ScriptedServer() as elsewhere:
        table = f'provider="openai"\nurl="{elsewhere.url}"\nmodel="far"\nnum_ctx=9999\nvision=true'
        configure(f"[models.far]\n{table}", vision=True)
        (project / "a.png").write_bytes(PNG)
        server.always("seen")
        elsewhere.always("unseen")
        cli("run", "--attach", "a.png", "look")
        assert cli("fork", "last", "--model", "nobody").returncode == 2
        assert len(list(home.sessions_dir.glob("*.jsonl"))) == 1
        copy = cli("fork", "last", "--model", "far").stdout.strip()
        assert cli("run", "--resume", copy, "again").stdout == "unseen\n"
    assert b"image/png" in server.requests[0].body
    assert b"image/png" not in elsewhere.requests[0].body
    assert "another host" in texts(elsewhere.requests[0])[1][1]


@pytest.mark.irreproducible
async def test_a_damaged_log_can_be_forked_from_before_the_damage(agent, server, home):
    server.script("ok")
    session = await agent.open()
    await session.run_turn("go")
    await session.close()
    with log_path(home.sessions_dir, session.id).open("ab") as file:
        file.write(b"\0\0\0\n")
    copy = fork(home, session.id, len(session.events))
    agent.sessions.append(again := await Session.resume(agent.services, copy, Options()))
    assert of(again, ev.LlmResp)[0].content == "ok"


async def test_a_fork_is_listed_where_its_project_has_moved(agent, server, home, project):
    server.always("ok")
    session = await agent.open()
    await session.run_turn("go")
    agent.project = shutil.copytree(project, project.with_name("copy"))
    project.rmdir()
    await agent.resume(session, moved_here=True)
    copy = fork(home, session.id, None)
    assert copy in [one.id for one in list_sessions(home.sessions_dir, Scope(str(agent.project)))]


@pytest.mark.parametrize("command", ["replay", "rerun", "fork"])
def test_with_no_id_a_command_takes_the_last_session(command, cli, configure, server, home):
    configure()
    assert "has no session yet" in cli(command).stderr
    server.always("Done.")
    cli("run", "first")
    cli("run", "second")
    last = list_sessions(home.sessions_dir)[0].id
    done = cli(command)
    assert done.returncode == 0, done.stderr
    named = list_sessions(home.sessions_dir)[0].forked_from if command == "fork" else done.stdout
    assert named.startswith(last)
