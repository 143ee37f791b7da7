import itertools
import json
import threading

import pytest

from nodwyn.config.load import LiveConfig
from nodwyn.egress.door import Door
from nodwyn.egress.redact import MARKER
from nodwyn.errors import ModelError
from nodwyn.models import exchange as limits
from nodwyn.models.exchange import exchange
from nodwyn.models.protocols import decoder
from nodwyn.models.protocols.protocol import Settings
from nodwyn.models.protocols.table import protocol_for
from nodwyn.window.messages import UserMessage
from tests.support.scripted import HANG_UP, call, delta, error, raw, raw_call, reply, sse

KEY = "opaque-value-0123456789"
STALL = threading.Event()  # never set


@pytest.fixture
def live():
    return []


@pytest.fixture
async def ask(home, configure, server, live, monkeypatch):
    configure(credential="test")
    home.bindings_file.write_text(
        '[[bind]]\nclass = "test"\ndest = "127.0.0.1"\nmethods = ["POST"]\n'
        'positions = ["header:Authorization:Bearer"]\n'
    )
    monkeypatch.setenv("NODWYN_KEY_TEST", KEY)
    door = Door(home, LiveConfig(home))
    await door.prepare()

    async def send(step, provider="openai", stream=True, on_live=lambda *new: live.append(new)):
        server.script(step)
        protocol = protocol_for(provider)
        shape = protocol.shape(Settings(server.ollama_url, "scripted", stream))
        body = protocol.body(shape, "", [], [UserMessage("hi")])
        return await exchange(door, shape, body, "test", lambda check: None, on_live)

    yield send
    await door.aclose()


async def failure(attempt):
    with pytest.raises(ModelError) as caught:
        await attempt
    return caught.value


def joined(live):
    return tuple("".join(pieces) for pieces in zip(*live, strict=True))


@pytest.mark.parametrize("provider", ["openai", "ollama"])
@pytest.mark.parametrize("stream", [True, False])
async def test_a_reply_arrives_whole_and_live_without_the_key(ask, live, provider, stream):
    step = reply(f"it is {KEY}, sk", [call("read", n=1)], f"{KEY}?", prompt_tokens=42)
    got = await ask(step, provider, stream)
    assert (got.done, got.calls[0].name, got.usage.prompt_tokens) == ("tool_calls", "read", 42)
    assert got.content.startswith("it is ") and got.content.endswith(", sk")
    assert KEY[:10] not in got.content + got.thinking
    assert joined(live) == (got.content, got.thinking)


@pytest.mark.parametrize("spelled", [KEY, KEY.replace("-", "\\u002d")])
async def test_arguments_lose_the_users_key_and_nothing_else(ask, spelled):
    fixture = "ghp_" + "a1B2" * 9  # of a known shape, but not the user's
    arguments = f'{{"a": "{fixture}\\n{spelled}", "{spelled}": 1}}'
    [made] = (await ask(raw_call("write", arguments))).calls
    assert json.loads(made.args) == {"a": f"{fixture}\n{MARKER}", MARKER: 1}


async def test_no_field_of_a_reply_keeps_the_key(ask):
    thought = [delta(reasoning_details=[{"text": half}]) for half in (KEY[:9], KEY[9:])]
    made = {"id": KEY, "function": {"name": KEY}, "extra_content": {KEY: [KEY]}}
    events = sse(*thought, delta(KEY, tool_calls=[made], extra_content=KEY))
    got = await ask(raw([event.replace("-", "\\u002d") for event in events]))
    assert got.opaque == {"reasoning_details": [{"text": MARKER}], "extra_content": MARKER}
    assert got.calls[0].extra == {MARKER: [MARKER]} and KEY[:12] not in repr(got)


async def test_text_is_shown_before_the_reply_ends(ask):
    shown = threading.Event()
    got = await ask(reply("one two three four", pause=shown), on_live=lambda *new: shown.set())
    assert got.content == "one two three four"


async def test_live_text_never_holds_half_an_emoji(ask, live):
    await ask(raw(sse(delta(content="a\ud83d"), delta(content="\ude00"), "[DONE]")))
    assert joined(live) == ("a😀", "")


@pytest.mark.parametrize("step", [error(401, f"bad key {KEY}"), raw(sse({"error": KEY}))])
async def test_an_error_that_echoes_the_key_is_redacted(ask, step):
    assert KEY not in str(await failure(ask(step)))


@pytest.mark.parametrize("before", [[], sse(delta(content="Hel"))], ids=["at once", "midway"])
async def test_a_dropped_connection_is_worth_another_try(ask, before):
    assert (await failure(ask(raw([*before, HANG_UP])))).retryable


@pytest.mark.parametrize("last", [delta("stop"), "[DONE]"])
@pytest.mark.parametrize("then", [HANG_UP, STALL], ids=["dropped", "left open"])
async def test_a_finished_reply_is_kept_whatever_happens_next(ask, monkeypatch, last, then):
    monkeypatch.setattr(limits, "USAGE_SECONDS", 0.05)
    monkeypatch.setattr(limits, "CLOSING_SECONDS", 0.05)
    assert (await ask(raw([*sse(delta(content="Hi"), last), then]))).content == "Hi"
    assert (await ask("Again")).content == "Again"


@pytest.mark.parametrize(
    "step",
    [
        reply(hold=STALL),
        reply("a long enough answer", pause=STALL),
        raw(itertools.cycle([": keep-alive\n\n", 0.01])),
        raw(itertools.cycle([*sse(delta(content="")), 0.01])),
        raw(itertools.chain(["data: "], itertools.cycle(["x", 0.01]))),
    ],
    ids=["no response", "midway", "comments", "empty deltas", "a byte at a time"],
)
async def test_a_server_that_makes_no_progress_is_given_up(ask, monkeypatch, step):
    monkeypatch.setattr(limits, "SILENCE_SECONDS", 0.1)
    stalled = await failure(ask(step))
    assert stalled.retryable and "wrote nothing" in str(stalled)


async def test_a_reply_that_trickles_for_ever_is_given_up(ask, monkeypatch):
    monkeypatch.setattr(limits, "REPLY_SECONDS", 0.1)
    slow = await failure(ask(raw(itertools.cycle([*sse(delta(content="a")), 0.01]))))
    assert not slow.retryable and "had not finished" in str(slow)


async def test_a_reply_that_floods_is_given_up(ask, monkeypatch):
    monkeypatch.setattr(decoder, "MAX_REPLY_CHARS", 50_000)
    flood = await failure(ask(raw(itertools.cycle(sse(delta(content="la " * 300))))))
    assert "max_output" in str(flood)


@pytest.mark.parametrize(
    "chunks", [itertools.repeat("x" * 4096), ["x", STALL], ["x", HANG_UP]], ids=range(3)
)
async def test_an_error_whose_body_misbehaves_is_still_reported(ask, monkeypatch, chunks):
    monkeypatch.setattr(limits, "ERROR_SECONDS", 0.1)
    refused = await failure(ask(raw(chunks, status=429, headers={"Retry-After": "3"})))
    assert (refused.kind, refused.retry_after) == ("rate-limit", 3) and len(str(refused)) < 1000
