"""/optimize on real logs, with the real check and rerun in their sandbox."""

import re

from nodwyn.log import events as ev
from tests.support.harness import of, texts, until
from tests.support.needs import need
from tests.support.scripted import ScriptedServer, call

PROPOSAL = '(set! system-prompt (string-append system-prompt " Tests run with make test."))\n'


def read_the_first_session(request):
    return call("read-session", id=re.search(r"- (\S+):", request.messages[1]["content"])[1])


async def answer_next_confirm(session, answer):
    await until(lambda: session.details().waiting or not session.busy)
    (confirm,) = session.details().waiting
    session.answer(confirm.seq, answer)
    await session.idle()
    return confirm


async def test_a_proposal_is_checked_shown_and_inert_until_trusted(agent, server, project):
    need("bwrap")
    server.script(call("fs-read", path="WASTED"), "Not there.", "The note.")
    earlier = await agent.open()
    await earlier.run_turn("find it")
    await earlier.run_turn("/compact")

    server.script(
        read_the_first_session,
        call("propose-strategy", source=PROPOSAL.replace("string-append", "string-apend")),
        call("propose-strategy", source=PROPOSAL),
        "I proposed a line.",
        "Hello.",
    )
    session = await agent.open()
    session.send("/optimize")
    confirm = await answer_next_confirm(session, "yes")
    log, problems, written = [text for role, text in texts(server.requests[-1]) if role == "tool"]
    assert "WASTED" in log and "compaction" in log
    assert "did you mean string-append?" in problems
    assert f"+{PROPOSAL.strip()}" in confirm.detail and "differs" in confirm.text
    assert "nodwyn trust" in written
    assert (project / ".nodwyn" / "init.scm").read_text() == PROPOSAL

    await session.run_turn("hi")
    assert (
        b"make test" not in server.requests[-1].body and b"WASTED" not in server.requests[-1].body
    )
    assert any("nodwyn trust" in note.text for note in of(session, ev.Note))


async def test_a_log_goes_to_a_new_host_only_with_consent(agent, server, models):
    server.script("Ok.")
    await (await agent.open()).run_turn("PRIVATE")
    with ScriptedServer() as remote:
        models(remote={"url": remote.url})
        remote.script(read_the_first_session, "Nothing to change.")
        session = await agent.open(choice=ev.Choice("remote"))
        session.send("/optimize")
        confirm = await answer_next_confirm(session, "no")
        assert f"127.0.0.1:{remote.port}" in confirm.text and remote.requests == []
        session.send("/optimize")
        await answer_next_confirm(session, "yes")
        assert "user.msg PRIVATE" in texts(remote.requests[-1])[-1][1]
