"""Whole turns against scripted servers that stall, trickle, disconnect, flood or talk nonsense."""

import itertools
import json
import random
import re
import threading

import pytest
import trio

from nodwyn.egress import retry
from nodwyn.log import events as ev
from nodwyn.models import exchange
from nodwyn.models.protocols import decoder
from nodwyn.protocol_table import PROTOCOLS
from tests.support.harness import assert_each_call_has_one_result, of
from tests.support.scripted import HANG_UP, call, delta, error, ndjson, raw, reply, sse
from tests.support.vendor import WRITERS, Bill, Prefixes, Vendor

TURNS = 12
READ = call("fs-read", path="a.txt")
CUT_OFF = {"anthropic": "max_tokens", "responses": "max_output_tokens"}
STALL = threading.Event()  # never set
NONSENSE = [
    b"",
    b"<html>Bad gateway</html>",
    b"\xff\0" * 99,
    b"data: [1]\n\n",
    b"null\n",
    b"[" * 9999,
]


class Misbehaviour:
    """A step for the scripted server, which differs each time."""

    def __init__(self, provider, choose):
        self.provider, self.choose = provider, choose

    def text(self, piece):
        """A frame that more of its kind may follow."""
        if self.provider == "ollama":
            return ndjson({"message": {"content": piece}, "done": False})[0].encode()
        if self.provider == "openai":
            return sse(delta(content=piece))[0].encode()
        first = self.frames(reply("a"))[len(self.opening())]
        return first.replace('"a"', json.dumps(piece)).encode()

    def frames(self, step):
        ids = ["same"] * len(step.calls)
        return WRITERS[self.provider](step, ids, Prefixes(), Bill(9, 0, 0), stream=True).chunks

    def opening(self):
        """What comes before the first piece of text."""
        if self.provider not in WRITERS:
            return []
        return list(itertools.takewhile(lambda f: "delta" not in f, self.frames(reply("a"))))

    def body(self):
        """A sound reply, with a call."""
        if self.provider in WRITERS:
            return "".join(self.frames(reply("é🙂", [READ]))).encode()
        if self.provider == "ollama":
            function = {"name": READ.name, "arguments": json.loads(READ.arguments)}
            end = ndjson({"message": {"tool_calls": [{"function": function}]}, "done": True})
        else:
            function = {"name": READ.name, "arguments": READ.arguments}
            made = {"index": 0, "id": "same", "function": function}
            end = sse(delta(tool_calls=[made]), delta("tool_calls"), "[DONE]")
        return self.text("é🙂") + "".join(end).encode()

    def __call__(self, request):
        choose, body = self.choose, self.body()
        cut = choose.randrange(len(body))
        start, rest = body[:cut], body[cut:]
        frames = re.findall(rb"(?s).+?\n\n|.+?\n", body)
        lost = choose.randrange(len(frames))
        opening, cut_off = self.opening(), CUT_OFF.get(self.provider, "length")
        return choose.choice(
            [
                "an answer",
                READ,
                reply("Twice.", [READ, READ], "Some thought."),
                reply("", thinking="Nothing but thought."),
                call("no-such-tool"),
                reply(""),
                reply("cut of", thinking="Hm.", done=cut_off),
                reply(hold=STALL),
                raw([HANG_UP]),
                raw([start]),
                raw([start, HANG_UP]),
                raw([start, STALL]),
                raw([body, STALL]),
                raw([body, body]),
                raw(frames[:lost] + frames[lost + 1 :]),
                raw(frames[: lost + 1] + frames[lost:]),
                raw(choose.sample(frames, len(frames))),
                raw([start, choose.randbytes(3), rest]),
                raw([start, 0.02, *(bytes([byte]) for byte in rest)]),
                raw(itertools.chain(opening, itertools.cycle([self.text("a"), 0.01]))),
                raw(itertools.cycle([b"\n", 0.01])),
                raw(itertools.chain(opening, itertools.repeat(self.text("la " * 999)))),
                raw(itertools.chain([start], itertools.repeat(b"x" * 65536))),
                raw([choose.choice(NONSENSE)], choose.choice([200, 204, 400, 404, 500])),
                raw([body], headers={"Content-Encoding": "gzip"}),
                raw([start, STALL], 503),
                error(choose.choice([401, 413, 429, 502]), headers={"Retry-After": "0"}),
            ]
        )


@pytest.fixture
def server():
    with Vendor() as strict:
        yield strict


@pytest.mark.parametrize("provider", PROTOCOLS)
@pytest.mark.parametrize("seed", range(20))
async def test_each_turn_ends_and_the_session_goes_on(
    seed, provider, agent, server, home, project, monkeypatch
):
    """The `home` fixture then replays and reruns the log."""
    home.config_file.write_text(server.table(provider, num_ctx=32768))
    (project / "a.txt").write_text("hello")
    session = await agent.open()
    server.always(Misbehaviour(provider, random.Random(seed)))
    with monkeypatch.context() as patch:
        for name in ("SILENCE", "USAGE", "CLOSING", "ERROR"):
            patch.setattr(exchange, f"{name}_SECONDS", 0.15)
        patch.setattr(exchange, "REPLY_SECONDS", 0.4)
        patch.setattr(retry, "FIRST_WAIT_SECONDS", 0.001)
        patch.setattr(decoder, "MAX_REPLY_CHARS", 50_000)
        for number in range(TURNS):
            with trio.fail_after(60):
                end = await session.run_turn(f"task {number}")
            blamed = end.error_kind == "stuck" or f"127.0.0.1:{server.port}" in (end.error or "")
            assert end.outcome == "done" or blamed, end

    server.always("back to normal")
    assert (await session.run_turn("and now?")).outcome == "done"
    assert of(session, ev.LlmResp)[-1].content == "back to normal"
    assert_each_call_has_one_result(session.events)
    ends = [*of(session, ev.LlmResp), *of(session, ev.LlmError)]
    assert sorted(end.req for end in ends) == [each.seq for each in of(session, ev.LlmReq)]
    assert server.refusals == []  # nothing that came has spoiled the history
    print(f"{len(server.requests)} requests, {len(of(session, ev.LlmError))} failed")
