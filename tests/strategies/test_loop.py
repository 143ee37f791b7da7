"""The default loop and what wraps it, through real tools and a scripted server."""

import shutil

import pytest

from nodwyn.interpreter import sources
from nodwyn.scripting.host import BranchHost
from tests.support.harness import texts
from tests.support.scripted import call, raw_call, reply

TEN_LINES = """
(define (agent-turn request)
  (let* ((reply (model-turn))
         (calls (assoc-ref reply 'tool-calls)))
    (cond ((null? calls) (assoc-ref reply 'content))
          (else (run-tools calls)
                (agent-turn request)))))
"""


async def test_the_first_request_is_lean(agent, server):
    server.script("Hello.")
    await (await agent.open()).run_turn("hi")
    (request,) = server.requests
    assert len(request.messages[0]["content"].encode()) <= 800
    assert len(request.body) <= 2750
    assert len(request.tool_names) == 5


async def test_each_request_extends_the_last_though_agents_md_changes(agent, server, project):
    (project / "AGENTS.md").write_text("Use tabs.")
    server.script("", call("fs-write", path="AGENTS.md", content="Use spaces."), "Done.", "Yes.")
    session = await agent.open(yes=True)
    await session.run_turn("change the rules")
    await session.run_turn("done?")
    assert {request.messages[0]["content"][-9:] for request in server.requests} == {"Use tabs."}
    for before, after in zip(server.requests[1:], server.requests[2:], strict=False):
        assert after.body.startswith(before.body[:-2])


async def test_a_round_makes_five_host_calls(agent, server, monkeypatch):
    names, real = [], BranchHost.call
    monkeypatch.setattr(BranchHost, "call", lambda *args: names.append(args[1]) or real(*args))
    server.script(*(call("fs-read", path=str(number)) for number in range(3)), "Done.")
    await (await agent.open()).run_turn("go")
    first, second, *_ = [at for at, name in enumerate(names) if name == "model-turn"]
    assert second - first == 5


async def test_a_call_that_was_cut_off_is_not_run_and_the_model_goes_on(agent, server, project):
    cut = reply(calls=[raw_call("fs-write", '{"path": "a", "content": "on')], done="length")
    server.script(cut, call("fs-write", path="a", content="one"), "Done.")
    assert (await (await agent.open()).run_turn("go")).outcome == "done"
    assert "smaller steps" in texts(server.requests[1])[-1][1]
    assert (project / "a").read_text() == "one"


async def test_a_model_that_circles_is_stopped_long_before_the_limits(agent, server):
    server.always(call("fs-read", path="missing"))
    end = await (await agent.open()).run_turn("go")
    assert (end.error_kind, len(server.requests)) == ("stuck", 7)


@pytest.mark.parametrize("source", [None, TEN_LINES], ids=["default", "ten lines"])
async def test_until_runs_the_real_command_and_commands_work(agent, server, project, source):
    server.script("Done?", call("fs-write", path="made", content="x"), "Done.")
    session = await agent.open(source, no_sandbox=True)
    assert "/compact" in session.answer_of(await session.run_turn("/help"))
    end = await session.run_turn("make it", until="cat made")
    assert session.answer_of(end) == "Done."
    assert "No such file" in texts(server.requests[1])[-1][1]


async def test_until_goes_on_to_the_limits_if_nothing_is_a_stall(agent, server, configure):
    configure("[limits]\nrequests = 15")
    server.always("Done.")
    session = await agent.open("(define until-stall-limit #f)", no_sandbox=True)
    end = await session.run_turn("go", until="false")
    assert (end.outcome, len(server.requests)) == ("limit", 15)


@pytest.mark.irreproducible  # a rerun would have the library back
@pytest.mark.parametrize(
    "kept", [(), ("basics", "hooks", "messages", "commands")], ids=["none", "commands"]
)
async def test_without_the_library_ten_lines_are_a_working_agent(
    agent, server, project, tmp_path, monkeypatch, kept
):
    bare = tmp_path / "scheme"
    bare.mkdir()
    for name in ["library.txt", *(f"{name}.scm" for name in kept)]:
        shutil.copy(sources.scheme_dir() / name, bare)
    monkeypatch.setattr(sources, "scheme_dir", lambda: bare)
    (project / "a.py").write_text("x = 1\n")
    server.script(
        call("fs-read", path="a.py"), call("fs-edit", path="a.py", old="1", new="2"), "Done."
    )

    session = await agent.open(TEN_LINES)
    assert session.answer_of(await session.run_turn("make it 2")) == "Done."
    assert (project / "a.py").read_text() == "x = 2\n"
    assert not {"plan-gate", "route", "maybe-compact", "sub-agent"} & set(session.names())


async def test_a_hook_cannot_allow_what_the_approvals_decline(agent, server, project):
    server.script(call("shell-exec", command="touch made"), "Done.")
    session = await agent.open(
        "(add-hook! 'before-tool (lambda (call) #t))", attended=False, mode="ask"
    )
    await session.run_turn("go")
    assert "Declined" in texts(server.requests[1])[-1][1]
    assert not (project / "made").exists()
