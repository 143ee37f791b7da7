"""JSON-RPC on the socket: good frames, bad frames, and their order."""

import json
import os
import tempfile
from pathlib import Path

import pytest
import trio
import trio.testing
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from nodwyn.config.paths import Paths
from nodwyn.daemon import connection
from nodwyn.daemon import wire as frames
from nodwyn.daemon.client import talking
from nodwyn.daemon.methods.every import METHODS
from nodwyn.daemon.server import serving
from nodwyn.daemon.sockets import Lines
from nodwyn.errors import NodwynError, UsageError
from nodwyn.log import events as ev
from tests.support.daemon import eventually, request, wire_to

DEEP = b"[" * 100_000 + b"]" * 100_000
FOREVER = "(sleep 1000)"


@pytest.mark.parametrize(
    ("frame", "code", "answered_id"),
    [
        (b"{", -32700, None),
        (b"GET / HTTP/1.1", -32700, None),
        (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}', -32700, None),
        (b"\0\0\0", -32700, None),
        (DEEP, -32700, None),
        (b'{"jsonrpc":"2.0","id":1,"method":"hello","params":{"a":%b}}' % DEEP, -32700, None),
        (b"7", -32600, None),
        (b"[]", -32600, None),
        ([request(1, "hello")] * 101, -32600, None),
        ({"id": 1, "method": "hello"}, -32600, 1),
        ({"jsonrpc": "2.0", "id": "a", "method": 5}, -32600, "a"),
        ({"jsonrpc": "2.0", "id": {}, "method": "hello"}, -32600, None),
        (request(2, "session.opn"), -32601, 2),
        (request(3, "session.info"), -32602, 3),
        (request(4, "session.info", id=5), -32602, 4),
        (request(5, "hello", via="local"), -32602, 5),
        (request(6, "session.subscribe", id="a", after=-1), -32602, 6),
        (request(7, "session.attach", id="a", name="a", data="not base64!"), -32602, 7),
        (request(8, "session.info") | {"params": ["a"]}, -32602, 8),
        (request(9, "session.info", id="../config"), -32002, 9),
        (request(10, "session.open", repo="relative"), -32002, 10),
        (request(11, "session.open", repo="/no/such/folder"), -32002, 11),
    ],
    ids=lambda value: repr(value)[:40],
)
async def test_a_bad_frame_gets_an_error_and_the_connection_goes_on(wire, frame, code, answered_id):
    answer = await wire.ask(frame)
    assert (answer["error"]["code"], answer["id"]) == (code, answered_id)
    assert (await wire.ask(request(99, "hello")))["result"]["pid"] == os.getpid()


async def test_an_error_names_the_fix(client):
    with pytest.raises(UsageError, match=r"did you mean session\.open"):
        await client.call("session.opn")
    takes = '`id` string, `text` string, `mode\\?` "queue" or "steer"'
    for wrong in ({"txet": "b"}, {"text": "b", "mode": "now"}, {"text": 5}):
        with pytest.raises(UsageError, match=takes):
            await client.call("session.send", id="a", **wrong)
    with pytest.raises(UsageError, match=r"`confirm` integer.*event with this seq"):
        await client.call("session.answer", id="a", answer=True)


async def test_an_oversized_frame_is_refused_and_the_next_is_read(wire):
    answer = await wire.ask(request(1, "hello", padding="x" * (frames.MAX_FRAME_BYTES + 2**20)))
    assert answer["error"]["code"] == -32600 and "32 MiB" in answer["error"]["message"]
    assert (await wire.ask(request(2, "hello")))["id"] == 2


async def test_a_line_without_end_is_never_held_whole():
    ours, theirs = trio.testing.memory_stream_pair()
    lines, found = Lines(theirs, limit=10), []

    async def read():
        found.extend([await lines.receive(), await lines.receive()])

    async with trio.open_nursery() as nursery:
        nursery.start_soon(read)
        for piece in [b"x" * 8] * 100 + [b"\nnext\n"]:
            await ours.send_all(piece)
            await trio.testing.wait_all_tasks_blocked()
    assert found == [b"x" * 16, b"next"]


async def test_frames_as_people_write_them_work(wire):
    await wire.stream.send_all(b'\r\n\n {"jsonrpc": "2.0", "id": null, "method": "hello"}\r\n')
    assert "result" in await wire.receive()
    for nothing in (None, [], {}):
        assert "result" in await wire.ask(request(1.5, "hello") | {"params": nothing})


async def test_half_an_emoji_is_replaced_and_the_rest_is_kept(wire, open_task, models):
    task = await open_task()
    text = "\ud83d \U0001f600 \\ud83d \u2028 \ude00"
    assert "result" in await wire.ask(request(1, "session.send", id=task.id, text=text))
    assert (await task.next(ev.UserMsg)).text == "\ufffd \U0001f600 \\ud83d \u2028 \ufffd"


async def test_a_notification_gets_no_answer_even_when_it_fails(wire):
    quiet = [{"jsonrpc": "2.0", "method": name} for name in ("hello", "nothing", "session.info")]
    await wire.send(*quiet, quiet, request(1, "hello"))
    await wire.stream.send_eof()
    assert (await wire.receive())["id"] == 1
    assert await wire.receive() is None


async def test_a_batch_is_answered_as_one(wire):
    quiet = {"jsonrpc": "2.0", "method": "hello"}
    answers = await wire.ask([request(1, "session.list"), quiet, 3, request(2, "nothing")])
    assert [(each["id"], "result" in each) for each in answers] == [
        (1, True),
        (None, False),
        (2, False),
    ]


async def test_a_client_that_stops_writing_still_gets_its_answers(wire, project):
    await wire.stream.send_all(json.dumps(request(1, "session.open", repo=str(project))).encode())
    await wire.stream.send_eof()
    assert (await wire.receive())["result"]["repo"] == str(project)
    assert await wire.receive() is None


async def test_quick_methods_answer_in_order_past_a_slow_one(wire, open_task):
    task = await open_task()
    quick = [request(n, *(["hello"] if n % 2 else ["sessions.watch"])) for n in range(1, 200)]
    quick += [request(n, "session.info", id=task.id) for n in range(200, 400)]
    await wire.send(request(0, "session.eval", id=task.id, source=FOREVER), *quick)
    answers = []
    while len(answers) < len(quick):
        if "id" in (frame := await wire.receive()):
            answers.append(frame)
    assert [each["id"] for each in answers] == list(range(1, 400))
    assert answers[-1]["result"]["busy"]


async def test_requests_for_a_session_that_must_be_resumed_keep_their_order(
    wire, open_task, models
):
    task = await open_task()
    await task.call("session.close")
    await wire.send(*(request(n, "session.send", id=task.id, text=f"m{n}") for n in range(5)))
    assert [(await wire.receive())["id"] for _ in range(5)] == list(range(5))
    assert [(await task.next(ev.UserMsg)).text for _ in range(5)] == [f"m{n}" for n in range(5)]


async def test_what_a_client_asked_before_it_left_is_done(home, open_task, models):
    task = await open_task()
    async with wire_to(home) as hasty:
        hellos = [request(n, "hello") for n in range(50)]
        await hasty.send(*hellos, request(50, "session.send", id=task.id, text="last words"))
    assert (await task.next(ev.UserMsg)).text == "last words"


async def test_a_full_connection_refuses_slow_calls_but_can_still_abort(
    wire, open_task, monkeypatch
):
    monkeypatch.setattr(connection, "MAX_CALLS_UNDER_WAY", 1)
    task = await open_task()
    await wire.send(request(1, "session.eval", id=task.id, source=FOREVER))
    await eventually(lambda: task.logged(ev.Eval))
    assert "under way" in (await wire.ask(request(2, "session.list")))["error"]["message"]
    assert (await wire.ask(request(3, "session.abort", id=task.id)))["id"] == 3
    assert (await wire.receive())["error"]["data"]["kind"] == "stopped"


async def test_a_fault_in_a_method_is_an_answer_and_its_trace_holds_no_key(
    client, monkeypatch, capsys
):
    async def faulty(caller, params):
        raise ZeroDivisionError(params.key)

    name = "settings.server.write"
    monkeypatch.setitem(METHODS, name, structs.replace(METHODS[name], handler=faulty))
    with pytest.raises(NodwynError, match="ZeroDivisionError") as raised:
        await client.call(name, name="a", key="hush-" + "hush")
    trace = capsys.readouterr().err
    assert raised.value.kind == "internal" and "ZeroDivisionError: [key]" in trace
    assert await client.call("session.list") == []


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
AWKWARD = st.sampled_from(["", "last", "control", "\0", "/\0", "..", "\ud800", "x" * 5000, "é"])
# Without these, no call can name a server, reach a keychain or read a file.
FUZZED = {
    name: [field for field in each.params.__struct_fields__ if field not in ("url", "key", "path")]
    for name, each in METHODS.items()
    if not name.startswith(("console.", "devices."))
}


@st.composite
def calls(draw):
    name = draw(st.sampled_from(sorted(FUZZED)))
    required = {field.name for field in structs.fields(METHODS[name].params) if field.required}
    value = AWKWARD | st.text(max_size=8) | VALUES
    values = dict.fromkeys(FUZZED[name], value) | {"id": st.just("SESSION") | value}
    wanted = {field: values[field] for field in FUZZED[name] if field in required}
    others = {field: values[field] for field in FUZZED[name] if field not in required}
    params = draw(st.fixed_dictionaries(wanted, optional=others))
    return json.dumps(request(1, name, **params)).encode()


@st.composite
def mangled(draw):
    frame = draw(calls())
    cut = draw(st.integers(0, len(frame)))
    return frame[:cut] + draw(st.binary(max_size=4)) + frame[cut + draw(st.integers(0, 4)) :]


@settings(max_examples=25)
@given(st.lists(calls() | mangled() | st.binary(min_size=1), min_size=10, max_size=30))
def test_no_frame_causes_a_fault_or_ends_the_connection(frames):
    async def fuzz(home, project):
        async with serving(home), wire_to(home) as wire:
            opened = await wire.ask(request(0, "session.open", repo=project))
            session_id = opened["result"]["id"].encode()
            await wire.send(*(frame.replace(b"SESSION", session_id) for frame in frames))
            await wire.send(request("end", "hello"))
            await wire.stream.send_eof()
            answers = []
            while answer := await wire.receive():
                answers += answer if isinstance(answer, list) else [answer]
        assert "end" in [answer.get("id") for answer in answers]
        assert not [each for each in answers if each.get("error", {}).get("code") == -32603]

    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
        trio.run(fuzz, Paths.under(Path(home)), project)


async def test_a_frame_that_is_cut_off_only_ends_the_connection():
    ours, theirs = map(trio.SocketStream, trio.socket.socketpair())
    async with talking(ours, remote=True) as client:
        async with theirs:
            await theirs.send_all(b'{"jsonrpc":"2.0","method":"session.event","params":{"id":"a')
        assert [item async for item in client.events] == []
        with pytest.raises(NodwynError, match="has ended"):
            await client.call("hello")
