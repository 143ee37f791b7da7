"""Time each feature through the command, on a small input and on one ten times the size.

The model is scripted. Arguments, if any, name the measurements to take.
"""

import itertools
import os
import shutil
import sys
import time
from statistics import median

import measure
import trio
from model_server import write_files
from scratch import Scratch, ms, row, seconds_of, take

from nodwyn.config.paths import Paths
from nodwyn.log import events as ev
from nodwyn.log.store import read_log
from nodwyn.models.protocols.decoder import Reply
from nodwyn.scripting.world import World
from nodwyn.services import open_services
from nodwyn.session.session import Options, Session
from tests.support.scripted import call, reply

HELPER = """(define-agent-tool "helper" "Help" '(("task" "string" "What to do"))
  (lambda (call args) (sub-agent "You help." (assoc-ref args 'task) '())))"""


def tool_seconds(at: Scratch, *calls: object, flags: tuple[str, ...] = ()) -> list[float]:
    """From each call's `tool.start` to its result."""
    at.server.script(reply(calls=calls), "done")
    at.run("run", "--yes", *flags, "go")
    events = read_log(at.latest_log())
    began = {event.call: event.ts for event in events if isinstance(event, ev.ToolStart)}
    results = [event for event in events if isinstance(event, ev.ToolResult)]
    assert [result.text for result in results if result.status != "ok"] == []
    return [result.ts - began[result.call] for result in results]


def start_up(at: Scratch) -> None:
    bare = seconds_of(sys.executable, "-c", "pass", repeat=15)
    row("`python -c pass`", ms(bare), "")
    libraries = seconds_of(sys.executable, "-c", "import trio, msgspec", repeat=15)
    row("`python -c 'import trio, msgspec'`", ms(libraries), "")
    for args in (["--help"], ["eval", "(+ 1 2)"]):
        seconds = at.seconds(*args, repeat=15)
        row(f"`nodwyn {' '.join(args)}`", ms(seconds), f"{seconds / bare:.1f}× that")


def rounds_with_a_key(at: Scratch) -> None:
    write_files(at.project, 200)
    at.env["NODWYN_KEY_BENCH"] = "sk-" + os.urandom(24).hex()
    with measure.model_server() as url:
        at.configure(url=url)
        at.run("keys", "bind", "bench", url.split("/")[2])
        for label, extra in (("without", ""), ("with", 'credential = "bench"')):
            at.configure(extra, url)
            cold, long = (
                median(at.run("run", f"ROUNDS={n} FILE={at.project}").cpu for _ in range(3))
                for n in (1, 200)
            )
            row(f"CPU a round over 200, {label} a key", ms((long - cold) / 199), "")
    last = [event for event in read_log(at.latest_log()) if isinstance(event, ev.LlmReq)][-1]
    size = at.latest_log().stat().st_size
    row("that log, against its last request", f"{size / last.bytes:.2f}×", "")


class Reading(World):
    """A model that reads a file a round, without the wire, to make long logs quickly."""

    rounds = 0

    async def reply(self, sending) -> Reply:
        self.rounds -= 1
        args = f'{{"path":"{self.rounds % 1000:04d}.txt"}}'
        if self.rounds < 0:
            return Reply("stop", "done")
        return Reply("stop", calls=[ev.Call("", "fs-read", args)])


async def record(at: Scratch, rounds: int) -> str:
    async with open_services(Paths.under(at.home)) as services:
        (world := Reading(services)).rounds = rounds
        session = await Session.create(services, Options(repo=at.project), world)
        assert (await session.run_turn("read")).outcome == "done"
        await session.close()
    return session.id


def long_logs(at: Scratch) -> None:
    write_files(at.project, 1000)
    at.configure(context=10**8)
    ids = [trio.run(record, at, rounds) for rounds in (1000, 10_000)]
    for label, args in {
        "`replay --window`": ["replay", "--window"],
        "`rerun`": ["rerun"],
        "`log`": ["log"],
        "`fork`": ["fork"],
        "resume, by `eval --resume`": ["eval", "1", "--resume"],
    }.items():
        row(f"{label}: 1,000 and 10,000 rounds", *(ms(at.seconds(*args, one)) for one in ids))


def helpers(at: Scratch) -> None:
    (at.home / "init.scm").write_text(HELPER)
    found = []
    for count, delay in ((50, 0), (500, 0), (8, 1)):
        calls = [call("helper", task=str(number)) for number in range(count)]
        batches = (reply(calls=calls[start : start + 50]) for start in range(0, count, 50))
        at.server.always(
            lambda request, delay=delay, batches=batches: (
                next(batches, "done") if request.tool_names else reply("found", delay=delay)
            )
        )
        found.append(ms(at.run("run", "go").wall))
    row("`run`: 50 and 500 sub-agents", *found[:2])
    row("`run`: 8 helpers on a model that takes 1 s", found[2], "")


def images(at: Scratch) -> None:
    at.configure("vision = true")
    found = []
    for count in (2, 20):
        flags = []
        for number in range(count):
            (at.project / f"{number}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + os.urandom(2**20))
            flags += ["--attach", f"{number}.png"]
        at.server.script(*(call("fs-search", glob=f"{number}*") for number in range(10)), "done")
        found.append(ms(at.run("run", *flags, "look").cpu))
    row("`run`, CPU: 10 rounds with 2 and 20 images of 1 MB", *found)


def search(at: Scratch) -> None:
    ours, theirs, numbers = [], [], itertools.count()
    for more in (10_000, 90_000):
        for number in itertools.islice(numbers, more):
            (folder := at.project / f"d{number // 100}").mkdir(exist_ok=True)
            (folder / f"{number}.py").write_text(f"def f{number}():\n    return {number}\n" * 10)
        ours.append(ms(median(tool_seconds(at, *[call("fs-search", pattern=r"f4242\(")] * 3))))
        if shutil.which("rg"):
            theirs.append(ms(seconds_of("rg", r"f4242\(", ".", cwd=at.project)))
    row("`fs-search`: 10,000 and 100,000 files", *ours)
    row("ripgrep alone, the same", *theirs)


def big_files(at: Scratch) -> None:
    block, first, last = (b"x" * 99 + b"\n") * 10_000, [], []
    for megabytes in (100, 1000):
        with (at.project / "big.txt").open("wb") as file:
            file.writelines([block] * megabytes)
        pages = (call("fs-read", path="big.txt", offset=at_) for at_ in (1, megabytes * 9_999))
        for found, seconds in zip((first, last), tool_seconds(at, *pages), strict=True):
            found.append(ms(seconds))
    row("`fs-read`, first page: 100 MB and 1 GB", *first)
    row("`fs-read`, by line number near the end: the same", *last)


def big_edit(at: Scratch) -> None:
    times, memory = [], []
    for megabytes in (3, 30):
        with (at.project / "big.txt").open("wb") as file:
            file.writelines([b"old\r\n", *[b"x = 1234\r\n" * 100_000] * megabytes])
        at.server.script(call("fs-edit", path="big.txt", old="old", new="new"), "done")
        used = at.run("run", "go")
        times.append(ms(used.cpu))
        memory.append(f"{used.rss_mb:.0f} MB")
    row("a run with one `fs-edit`, CPU: 3 and 30 MB of short CRLF lines", *times)
    row("its peak memory: the same", *memory)


def commands(at: Scratch) -> None:
    for label, flags in (("in the sandbox", ()), ("with `--no-sandbox`", ("--no-sandbox",))):
        _, *seconds = tool_seconds(at, *[call("shell-exec", command="env true")] * 11, flags=flags)
        row(f"`shell-exec` of `env true`, {label}", ms(median(seconds)), "")


def redaction(at: Scratch) -> None:
    from nodwyn.egress.redact import Redactor

    line, found = "task-list sk-not-a-key 3f2a9c1e ghp_" + "a1" * 18 + " plain words\n" * 50, []
    for size in (10**6, 10**7):
        text, began = line * (size // len(line)), time.monotonic()
        Redactor().redact(text)
        found.append(ms(time.monotonic() - began))
    row("redacting 1 MB and 10 MB, with a token in each KB", *found)


def strings(at: Scratch) -> None:
    program = """(let* ((text (string-join (make-list {} "a line of héllo text") "\\n"))
                        (lines (string-lines (string-replace text "line" "row"))))
                   (string-bytes (json-parse (json-emit (string-trim (string-join lines))))))"""
    found = [ms(at.seconds("eval", program.format(lines))) for lines in (5000, 50_000)]
    row("`eval`: 100 KB and 1 MB through the string and JSON helpers", *found)


def checking(at: Scratch) -> None:
    found = []
    for count in (100, 1000):
        forms = (f"(define (f{n} x)\n  (if (> x {n}) (model-turn) (f{n} 1)))" for n in range(count))
        (at.project / "big.scm").write_text("\n".join(forms))
        found.append(ms(at.seconds("check", "big.scm")))
    row("`check`: 100 and 1,000 definitions", *found)


def prefixes(at: Scratch) -> None:
    """The share of all request bytes that repeat the start of a recent request to that model."""
    write_files(at.project, 20)
    labels = '["worker", "reviewer", "fallback"]'
    at.configure(
        f'[models.other]\nprovider = "openai"\nurl = "{at.server.url}"\nmodel = "other"\n'
        f"num_ctx = 1000000\nlabels = {labels}"
    )

    def answer(request):
        rounds = sum(message["role"] == "tool" for message in request.messages)
        working = request.tool_names and rounds < (20 if "fs-write" in request.tool_names else 3)
        return call("fs-read", path=f"{rounds:04d}.txt") if working else "APPROVED"

    at.server.always(answer)
    for strategy in ("default", "plan", "route", "review", "best-of-n", "fallback"):
        at.server.requests.clear()
        at.run("run", "--strategy", strategy, "fix the tests")
        sent, repeated, before = at.server.requests, 0, {}
        for request in sent:
            recent = before.setdefault(request.json["model"], [b""])  # branches take turns
            shared = (os.path.commonprefix([body, request.body]) for body in recent[-8:])  # noqa: RUF071
            repeated += max(map(len, shared))
            recent.append(request.body)
        share = repeated / sum(len(request.body) for request in sent)
        first = f"{len(sent[0].body):,} B"
        row(f"`{strategy}`: first request; repeated prefix", first, f"{share:.0%}")


MEASUREMENTS = (
    big_edit,  # first, as a child's peak memory starts from this process's
    *(start_up, rounds_with_a_key, long_logs, helpers, images, search, big_files),
    *(commands, redaction, strings, checking, prefixes),
)

if __name__ == "__main__":
    take(MEASUREMENTS)
