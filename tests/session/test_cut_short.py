"""What the log says of work that a stop or a crash cut short."""

import threading

import pytest

from nodwyn.errors import Refused
from nodwyn.log import events as ev
from nodwyn.log.store import log_path
from tests.support.harness import of, texts, until
from tests.support.scripted import call, reply


async def test_a_stopped_helper_that_changed_a_file_is_not_called_unexecuted(agent, server):
    never = reply("never", hold=threading.Event())
    server.script(call("help"), call("fs-write", path="a.txt", content="a"), never)
    session = await agent.open("""
        (define-agent-tool "help" "Get help." '()
          (lambda (call args) (sub-agent "You help." "write it" '("fs-write"))))""")
    session.send("go")
    await until(lambda: len(server.requests) == 3)
    session.abort()
    await session.idle()
    last = of(session, ev.ToolResult)[-1]
    assert (last.status, "Changes made for it so far remain" in last.text) == ("unknown", True)


async def test_a_stopped_replys_text_is_kept_for_people_only(agent, server):
    server.script(reply("Once upon a time there was", pause=threading.Event()), "ok")
    session, heard = await agent.open(), []
    session.listen(lambda item: isinstance(item, ev.Live) and heard.append(item.text))
    session.send("go")
    await until(lambda: any(heard))
    session.abort()
    await session.idle()
    assert [cut.text for cut in of(session, ev.LlmCut)] == ["".join(heard)]
    await session.run_turn("again")
    assert "assistant" not in dict(texts(server.requests[1]))


async def test_a_command_that_was_waiting_for_its_answer_at_a_crash_did_not_run(
    agent, server, home
):
    server.script(call("shell-exec", command="touch ran"))
    session = await agent.open(mode="ask")
    session.send("go")
    await until(lambda: of(session, ev.Confirm))
    log = log_path(home.sessions_dir, session.id)
    at_the_crash = log.read_bytes()
    await session.close()
    log.write_bytes(at_the_crash)
    (result,) = of(await agent.resume(session), ev.ToolResult)
    assert (result.status, result.text.startswith("not executed")) == ("skipped", True)


async def test_a_late_steer_gets_its_own_turn_and_a_queued_message_can_be_taken_back(agent, server):
    server.script(reply("one", hold=(hold := threading.Event())))
    server.always("ok")
    session = await agent.open()
    session.send("first")
    await until(lambda: server.requests)
    for text, mode in [("second", "queue"), ("be brief", "steer"), ("never mind", "queue")]:
        session.send(text, mode)
    session.unqueue(seq := session.events[-1].seq)
    with pytest.raises(Refused, match="no longer queued"):
        session.unqueue(seq)
    hold.set()
    await session.idle()
    assert [texts(request)[-1][1] for request in server.requests] == ["first", "second", "be brief"]
