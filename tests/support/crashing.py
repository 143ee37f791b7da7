"""A session with helpers, commands, a compaction and a queued switch, and ways to kill it.

As a program: for each argument, `seq:N` or `ms:N`, a child plays the session in a folder of that
name, and is sent SIGKILL as it logs event N, or after that long. A delay may end in `/LABEL`.
"""

import itertools
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import trio

from nodwyn.log import events as ev
from nodwyn.log.index import Scope, list_sessions
from nodwyn.log.store import log_path
from nodwyn.services import open_services
from nodwyn.session.session import Options, Session
from tests.support.harness import assert_each_call_has_one_result, of
from tests.support.scripted import call, reply

STRATEGY = """
(define-agent-tool "helper" "Hand work on" '(("task" "string" "What to do"))
  (lambda (call args)
    (compact-next-round)
    (sub-agent "You help." (assoc-ref args 'task) '("shell-exec"))))
"""


def set_up(home, server, configure):
    """Script a model that answers by what it is sent, so that any number of runs can share it."""
    configure(f'[models.next]\nprovider="openai"\nurl="{server.url}"\nmodel="next"\nnum_ctx=32768')
    home.init_file.write_text(STRATEGY)
    numbers = itertools.count()

    def command():
        return call("shell-exec", command=f"echo {next(numbers)} >> ran")

    def answer(request):
        last = request.messages[-1]["content"]
        if last.endswith("begin"):
            return reply(calls=[command(), *(call("helper", task="private") for _ in range(2))])
        return command() if last.endswith(("private", "queued")) else "all done"

    server.always(answer)


def kill_runs(folder, deaths):
    argv = [sys.executable, "-m", "tests.support.crashing", str(folder), *deaths]
    subprocess.run(argv, check=True, cwd=Path(__file__).parents[2])


async def assert_recovers(home, server, project):
    """Gives whether the session had been cut short."""
    found = list_sessions(home.sessions_dir, Scope(project))
    if not found:
        return True  # killed before it was opened
    log = log_path(home.sessions_dir, found[0].id)
    survived = log.read_bytes().rpartition(b"\n")[0]
    async with open_services(home) as services:
        session = await Session.resume(services, log.stem, Options(yes=True, no_sandbox=True))
        started = {event.call for event in of(session, ev.ToolStart)}
        end = await session.run_turn("are you there?")
        await session.close()

    assert session.answer_of(end) == "all done"
    assert log.read_bytes().startswith(survived)
    assert_each_call_has_one_result(session.events)
    assert b"You help." not in server.requests[-1].body
    chose = bool(of(session, ev.ModelQueued))
    assert server.requests[-1].json["model"] == ("next" if chose else "scripted")
    ran = (project / "ran").read_text().split() if (project / "ran").exists() else []
    calls = [made for answer in of(session, ev.LlmResp) for made in answer.calls]
    logged = [made.args.split()[2] for made in calls if made.id in started]
    assert len(set(ran)) == len(ran), "a command ran twice"
    assert set(ran) <= set(logged), "a command ran unlogged"
    return len(of(session, ev.TurnEnd)) < 3 or any(
        end.outcome == "crashed" for end in of(session, ev.TurnEnd)
    )


async def play(project, on_event=lambda event: None):
    async with open_services() as services:
        session = await Session.create(services, Options(repo=project, yes=True, no_sandbox=True))
        session.listen(on_event)
        session.send("begin")
        await session.set_model(ev.Choice("next"))
        session.send("queued")
        await session.idle()
        await session.close()
    return session


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _play_until(project, death):
    unit, number = death.partition("/")[0].split(":")
    if unit == "ms":
        threading.Timer(int(number) / 1000, _die).start()
    fatal = int(number) if unit == "seq" else None
    trio.run(play, project, lambda event: getattr(event, "seq", 0) == fatal and _die())


def project_for(folder, death):
    return Path(folder) / death.replace(":", "-").replace("/", "-")


if __name__ == "__main__":
    import httpcore  # noqa: F401 - once, not in each child

    for death in sys.argv[2:]:
        project_for(sys.argv[1], death).mkdir()
        if (child := os.fork()) == 0:
            _play_until(project_for(sys.argv[1], death), death)
            os._exit(0)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) not in (0, -signal.SIGKILL):
            raise SystemExit(f"the run for {death} failed by itself")
