"""What the chat and the console are given of commands. The model is scripted."""

import pytest
import trio

from nodwyn.errors import UsageError
from nodwyn.log import events as ev
from tests.daemon.conftest import hub  # noqa: F401
from tests.support.daemon import Task, device
from tests.support.harness import of, until
from tests.support.scripted import call

KEY = "ghp_" + "Zy9x" * 9


async def test_output_is_shown_while_a_command_runs_redacted_and_in_whole_lines(tools):
    heard = []
    tools.journal.listen(lambda item: isinstance(item, ev.LiveOutput) and heard.append(item.text))
    wait = "until [ -e {} ]; do sleep 0.02; done".format
    command = f"echo one; printf {KEY[:9]}; {wait('a')}; echo {KEY[9:]}; {wait('b')}; seq 99999"
    async with trio.open_nursery() as nursery:
        nursery.start_soon(tools.sh, f"{command}; {wait('c')}")
        for name, last in [("a", "one\n"), ("b", "]\n"), ("c", "\n99999\n")]:
            await until(lambda last=last: heard and heard[-1].endswith(last))
            tools.put(name, "")
    assert heard[:2] == ["one\n", "[redacted by nodwyn]\n"]
    assert max(map(len, heard)) <= 16 * 1024
    numbers = list(map(int, heard[-1].split()))
    assert numbers == list(range(numbers[0], 100000))


async def test_the_users_own_command_is_a_turn_that_the_model_sees(agent, server, project):
    session = await agent.open()
    assert (await session.run_turn("/shell echo made | tee a")).outcome == "done"
    assert not server.requests
    assert "+made" in of(session, ev.ToolResult)[0].diff
    server.script("Seen.")
    await session.run_turn("What happened?")
    assert "$ echo made | tee a\\nmade\\n[exit 0]" in server.requests[0].body.decode()


async def test_a_client_lists_and_ends_background_commands(
    hub,  # noqa: F811
    home,
    project,
    server,
    configure,
):
    configure()
    server.script(call("shell-exec", command=f": {KEY}; sleep 600", background=True), "Started.")
    async with device(hub, "local") as client:
        task = await Task.open(client, home, project)
        assert await task.call("session.jobs") == []
        await task.say("Start it.")
        [job] = await task.call("session.jobs")
        assert job == {"number": 1, "command": ": [redacted by nodwyn]; sleep 600"}
        await task.call("session.jobs.end", number=1)
        assert await task.call("session.jobs") == []
        with pytest.raises(UsageError, match="no background command 1"):
            await task.call("session.jobs.end", number=1)


def test_an_unwatched_run_says_once_why_a_host_was_declined(cli, configure, server, listener):
    configure()
    server.script(call("shell-exec", command=f"curl -s {listener.url}"), "Done.")
    shown = cli("run", "Fetch it.").stderr
    assert shown.count("nobody is there to ask") == 1
    assert f"did not let this reach localhost:{listener.port}.\n" in shown
