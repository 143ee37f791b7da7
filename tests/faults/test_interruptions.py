"""The shipped strategies, with a user who interrupts at random events and a model that wanders."""

import contextlib
import itertools
import random
import zlib

import pytest
import trio

from nodwyn.errors import Refused
from nodwyn.log import events as ev
from nodwyn.log.store import blobs_dir
from nodwyn.models.replay import each_request
from tests.support.harness import assert_each_call_has_one_result, of
from tests.support.scripted import call, error, reply, unpaired

STRATEGIES = ("default", "plan", "route", "review", "best-of-n", "fallback")
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
HELPER = """(define-agent-tool "helper" "Hand work on" '(("task" "string" "What to do"))
  (lambda (call args) (sub-agent "You help." (assoc-ref args 'task) '("fs-read"))))"""


def wandering_model(seed):
    numbers = itertools.count()

    def answer(request):
        number = next(numbers)
        dice = random.Random(zlib.crc32(f"{seed} {number}".encode()))
        if dice.random() < 0.08:
            return dice.choice([error(503, headers={"Retry-After": "0"}), error(400), reply("")])
        calls = [
            call(name, path=f"{dice.randrange(4)}.txt")
            if name == "fs-read"
            else call(name, task=f"part {number}")
            for name in request.tool_names * 2
            if name in ("fs-read", "helper", "delegate") and dice.random() < 0.35
        ]
        return reply(f"reply {number} " + "word " * dice.randrange(200), calls)

    return answer


async def interrupt(session, dice):
    events = len(session.events) + dice.randrange(40)
    while session.busy and len(session.events) < events:
        await trio.lowlevel.checkpoint()
    with contextlib.suppress(Refused):
        match dice.choice(["stop", "stop", "steer", "steer", "queue", "switch", "command"]):
            case "stop":
                session.abort()
            case "steer" | "queue" as mode:
                session.send(f"{mode} {events}", mode)
            case "switch":
                await session.set_model(ev.Choice(dice.choice(["control", "small", "large"])))
            case "command":
                session.send("/compact")


async def play(seed, agent, server, configure, home):
    dice = random.Random(seed)
    server.models["large"] = 16000
    configure(
        f"""[limits]\nrequests = {dice.choice([3, 8, 25])}\ntool_calls = {dice.choice([4, 40])}
        [models.small]\nprovider = "openai"\nurl = "{server.url}"\nmodel = "small"
        num_ctx = 5000\nlabels = ["worker", "fallback"]
        [models.large]\nprovider = "ollama"\nurl = "{server.ollama_url}"\nmodel = "large"
        num_ctx = 16000\nlabels = ["strong", "reviewer"]""",
        num_ctx=8000,
        vision=True,
    )
    home.init_file.write_text(HELPER + dice.choice(["", "(set! compact-threshold #f)"]))
    for number in range(4):
        (agent.project / f"{number}.txt").write_text(f"line of file {number}\n" * 40 * number)
    server.always(wandering_model(seed))
    session = await agent.open(strategy=STRATEGIES[seed % 6], delegates=["small"], yes=True)

    for turn in range(6):
        with contextlib.suppress(Refused):
            match dice.choice(["resume", "reload", "attach", "eval", "nothing"]):
                case "resume":
                    session = await agent.resume(session, yes=True)
                case "reload":
                    await session.reload()
                case "attach":
                    await session.attach("a", dice.choice([PNG, b"notes"]), confirmed=True)
                case "eval":
                    await session.evaluate(f'(add-message "by hand {turn}")')
        session.send(f"task {turn}")
        for _ in range(dice.randrange(3)):
            await interrupt(session, dice)
        if dice.random() < 0.15:
            session = await agent.resume(session, yes=True)
        await session.idle()

    assert [end.error for end in of(session, ev.TurnEnd) if end.error_kind == "internal"] == []
    assert [r for r in server.requests if "/v1/" in r.path and unpaired(r.messages)] == []
    assert_each_call_has_one_result(session.events)
    assert_prefixes_repeat(session.events, blobs_dir(home.sessions_dir, session.id))


def assert_prefixes_repeat(events, blobs):
    previous = {}
    for request, body in each_request(events, blobs):
        key = (request.ctx, request.shape.model, str(request.tools), request.elided)
        now = bytes(body)
        assert now.startswith(previous.get(key, b"")), f"request {request.seq} changed its prefix"
        previous[key] = now[: now.rindex(b'{"role":')]


@pytest.mark.parametrize("seed", range(6))
async def test_no_interruption_breaks_a_session(seed, agent, server, configure, home):
    await play(seed, agent, server, configure, home)  # `home` replays and reruns the log
