"""Time reviewing, undoing and finding work through the command, the daemon and an editor (ACP).

The model is scripted. Arguments, if any, name the measurements to take.
"""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial, wraps
from unittest import mock

import trio
from daemon import serving
from features import record, tool_seconds
from model_server import write_files
from scratch import Scratch, ms, row, take

from nodwyn.log.events import LlmReq, UserMsg
from nodwyn.log.store import read_log
from tests.support.editor import Editor
from tests.support.scripted import call

Timings = Iterator[tuple[str, float]]

CHANGE_ALL = "sed -i s/quick/slow/ *.txt"
IN_A_WORKSPACE = """(define (agent-turn request)
  (let ((copy (new-workspace)))
    (with-workspace copy (lambda () (run-rounds "control")))
    (keep-workspace copy)
    "kept"))"""


def sizes(unit: str, *counts: int):
    """Makes a measurement of a function that times several things at one size."""

    def measurement_of(timings: Callable[[Scratch, int], Timings]) -> Callable[[Scratch], None]:
        @wraps(timings)
        def measurement(at: Scratch) -> None:
            columns = [dict(timings(at, count)) for count in counts]
            row(f"**{unit}**", *(f"**{count:,}**" for count in counts))
            for label in columns[0]:
                row(label, *(ms(column[label]) for column in columns))

        return measurement

    return measurement_of


def timed(work: Callable[..., object], *args: object, **params: object) -> float:
    began = time.monotonic()
    answer = work(*args, **params)
    if isinstance(answer, dict) and "code" in answer:
        raise SystemExit(f"the editor was refused: {answer}")
    return time.monotonic() - began


@contextlib.contextmanager
def editing(at: Scratch) -> Iterator[Editor]:
    with mock.patch.dict(os.environ, at.env, clear=True):
        editor = Editor(at.project)
    with contextlib.closing(editor):
        editor.call("initialize", protocolVersion=1)
        yield editor


@sizes("files changed by one command", 100, 1000)
def changes(at: Scratch, count: int) -> Timings:
    write_files(at.project, count)
    yield (
        "the command, with its checkpoint",
        *tool_seconds(at, call("shell-exec", command=CHANGE_ALL)),
    )
    yield "`diff`", at.run("diff").wall
    with serving(at.home) as daemon:
        yield "`session.diff`", timed(daemon.call, "session.diff", id=at.latest_log().stem)
    for command in ("undo", "redo"):
        yield f"`{command}`", at.run(command, "--yes").wall
    write_files(at.project, count)
    (strategy := at.home / "attempt.scm").write_text(IN_A_WORKSPACE)
    at.server.script(call("shell-exec", command=CHANGE_ALL), "done")
    yield "`run`, in a workspace that is kept", at.run("run", "--strategy", strategy, "go").wall
    assert "slow" in (at.project / "0000.txt").read_text()


@sizes("rounds in a session", 200, 2000)
def long_session(at: Scratch, count: int) -> Timings:
    write_files(at.project, 1000)
    session = trio.run(record, at, count)
    events = read_log(at.latest_log())
    first, last = (
        next(event.seq for event in order if isinstance(event, kind))
        for order, kind in ((events, UserMsg), (reversed(events), LlmReq))
    )
    with editing(at) as editor:
        yield "ACP `session/load`", timed(editor.open, "session/load", sessionId=session)
    with serving(at.home) as daemon:
        for method, params in (("request", {"seq": last}), ("rewind", {"seq": first})):
            ask = partial(daemon.call, f"session.{method}", id=session, **params)
            yield f"`session.{method}`", timed(ask)


@sizes("sessions", 500, 5000)
def lists(at: Scratch, count: int) -> Timings:
    at.server.script("done")
    at.run("run", "go")
    log = at.latest_log()
    for number in range(1, count):
        shutil.copy(log, log.with_stem(f"copy{number}"))
    yield "`sessions`", at.seconds("sessions")
    yield "`sessions --search`", at.run("sessions", "--search", "absent").wall
    with serving(at.home) as daemon:
        yield "`session.list`", timed(daemon.call, "session.list")
    with editing(at) as editor:
        yield "ACP `session/list`", timed(editor.call, "session/list", cwd=str(at.project))


@sizes("tokens in a reply", 10_000, 100_000)
def streaming(at: Scratch, count: int) -> Timings:
    at.server.script("ready", "word" * count)
    with editing(at) as editor:
        editor.open()
        editor.prompt("start")
        yield "ACP `session/prompt`", timed(editor.prompt, "write")


@sizes("MB from a command", 10, 100)
def output(at: Scratch, count: int) -> Timings:
    command = f"yes 'a line of a build log, which says nothing much' | head -c {count}000000"
    yield "`shell-exec`", *tool_seconds(at, call("shell-exec", command=command))


@sizes("skills", 10, 200)
def skills(at: Scratch, count: int) -> Timings:
    for number in range(count):
        (folder := at.project / f".agents/skills/skill-{number}").mkdir(parents=True, exist_ok=True)
        head = (
            f"---\nname: {folder.name}\ndescription: {'Use it for one kind of task. ' * 5}\n---\n"
        )
        (folder / "SKILL.md").write_text(head + "Do this, and then that.\n" * 200)
    at.server.always("done")
    yield "`run`", at.seconds("run", "go")
    assert b"skill-0" in at.server.requests[-1].body


if __name__ == "__main__":
    take([changes, long_session, lists, streaming, output, skills])
