"""What is fuzzed. A target gives its seeds, and a function that raises at a fault."""

import io
import json
import re
import shutil
import socket
import tempfile
import threading
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue

import msgspec
import trio

from nodwyn.cli.main import module_of, parser_for
from nodwyn.config.paths import Paths
from nodwyn.daemon.client import connect
from nodwyn.daemon.methods import every  # noqa: F401  (fills METHODS)
from nodwyn.daemon.server import serving
from nodwyn.daemon.table import METHODS
from nodwyn.errors import NodwynError
from nodwyn.interpreter import bridge, stepper, wire
from nodwyn.interpreter.failures import SchemeError
from nodwyn.interpreter.sources import scheme_dir
from nodwyn.interpreter.values import Pair, Symbol, Vector
from nodwyn.models.protocols.decoder import Reply
from nodwyn.text import printable
from tests.support.daemon import Task, request
from tests.support.interpreter import Scheme
from tests.support.scripted import ScriptedServer, call, delta, ndjson, reply, sse
from tests.support.vendor import WRITERS, Bill, Prefixes
from tests.support.wire import failures, outcome

CALL = {"index": 0, "id": "a", "function": {"name": "tool", "arguments": '{"n": 1}'}}
MESSAGE = {"content": "é <think>a</think>", "thinking": "hm", "tool_calls": [CALL]}
USAGE = {"prompt_tokens": 9, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 2}}
ERROR = {"error": {"message": "context length is 9 tokens", "code": 400, "param": "max_tokens"}}
COMPLETIONS = [
    sse(delta(**MESSAGE), delta("stop"), {"choices": [], "usage": USAGE | {"cost": 0.5}}, "[DONE]"),
    sse(delta(reasoning="a", reasoning_details=[{"index": 0, "text": "a", "signature": "s"}])),
    sse(delta(content=[{"type": "text", "text": "a"}]), delta(tool_calls=[CALL]), ERROR),
    ndjson({"choices": [{"message": MESSAGE, "finish_reason": "length"}], "usage": USAGE}),
    ndjson(ERROR),
]
LAST = {"done": True, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 1}
OLLAMA_CALL = {"function": {"name": "tool", "arguments": {"n": [1]}}}
OLLAMA_REPLIES = [
    ndjson({"message": MESSAGE | {"tool_calls": [OLLAMA_CALL]}, "done": False}, LAST),
    ndjson({"message": {"content": "a"}} | LAST),
    ndjson({"message": {"content": "a"}}, {"error": "it broke"}),
]


def block_replies(provider):
    step = reply("é", [call("a", n=1), call("b")], "hm")
    write = partial(WRITERS[provider], step, ["x", "y"], Prefixes(), Bill(9, 2, 1))
    return [write(True).chunks, ndjson(*write(False).chunks)]


def replies(provider, seeds):
    """A body gives a reply that the log can hold, or an error; the same however it is split."""

    def attempt(body):
        whole, size = outcome([body], provider), 1 + sum(body) % 40
        pieces = [body[start : start + size] for start in range(0, len(body), size)]
        split = outcome(pieces, provider)
        if isinstance(whole, Reply):
            assert split == whole == msgspec.json.decode(msgspec.json.encode(whole), type=Reply)
        else:  # an error may quote as much as had come
            assert split[:2] == whole[:2] and whole[2].encode()
        refusal = str(failures(provider).refusal(400, {}, body))
        assert refusal.splitlines() == [printable(refusal)]

    return ["".join(chunks).encode() for chunks in seeds], attempt


def log():
    """The commands that read a log print it or refuse it, and leave it as it was."""
    folder = Paths.find().sessions_dir
    shutil.copytree(Path(__file__).parents[1] / "log" / "format-1", folder)
    (file,) = folder.glob("*.jsonl")
    commands = [
        partial(module_of(name).main, parser_for(name).parse_args(arguments))
        for name, *arguments in [["log", "--full", file.stem], ["replay", "--window", file.stem]]
    ]

    def attempt(data):
        if len(data) % 8:  # or else nearly every change to the lines ends at the check of seq
            numbers = iter(range(1, len(data)))
            data = re.sub(rb'"seq": ?\d+', lambda _: b'"seq":%d' % next(numbers), data)
        file.write_bytes(data)
        for command in commands:
            shown = io.StringIO()
            with redirect_stdout(shown), redirect_stderr(shown), suppress(NodwynError):
                command()
            assert "\x1b" not in shown.getvalue()
        assert file.read_bytes() == data

    lines = file.read_bytes().splitlines(keepends=True)
    return [b"".join(lines[:count]) for count in (20, 60, None)], attempt


# The other methods could be given an address, a path or a command, which no fuzzer should choose.
HARMLESS_CALLS = {
    "hello": {},
    "settings.read": {},
    "sessions.watch": {},
    "session.info": {"id": "ID"},
    "session.subscribe": {"id": "ID", "after": 2},
    "session.unsubscribe": {"id": "ID"},
    "session.request": {"id": "ID", "seq": 5},
    "session.answer": {"id": "ID", "confirm": 1, "answer": "yes"},
    "session.delegates.set": {"id": "ID", "delegates": []},
    "session.commands": {"id": "ID"},
    "session.abort": {"id": "ID"},
    "run.stop": {"id": "ID"},
}


def daemon():
    """A real daemon answers in JSON-RPC, never with an internal error, and lets a client leave."""
    paths, opened = Paths.find(), SimpleQueue()
    # Signals belong to the main thread, which is the fuzzer's.
    trio.open_signal_receiver = lambda *_: trio.open_memory_channel(0)[1]

    async def serve():
        with ScriptedServer() as server:
            server.always("scripted")
            paths.config_file.write_text(
                f'[control]\nprovider = "openai"\nurl = "{server.url}"\nmodel = "scripted"'
            )
            async with serving(paths):
                async with connect(paths) as client:
                    task = await Task.open(client, paths, tempfile.mkdtemp())
                    await task.say("hello")
                for name in METHODS.keys() - HARMLESS_CALLS.keys():
                    del METHODS[name]
                opened.put(task.id.encode())
                await trio.sleep_forever()

    threading.Thread(target=trio.run, args=[serve], daemon=True).start()
    session = opened.get(timeout=60)

    def attempt(data):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(paths.socket))
            client.sendall(data.replace(b"ID", session) + b"\n" + last)
            client.shutdown(socket.SHUT_WR)
            frames = [json.loads(line) for line in client.makefile("rb")]
        answers = [each for one in frames for each in (one if isinstance(one, list) else [one])]
        for answer in answers:
            assert answer["jsonrpc"] == "2.0"
            assert "error" not in answer or answer["error"]["data"]["kind"] != "internal", answer
        assert any(answer.get("id") == "last" and "result" in answer for answer in answers)

    last = json.dumps(request("last", "hello")).encode() + b"\n"
    calls = [request(1, name, **params) for name, params in HARMLESS_CALLS.items()]
    return [json.dumps(each).encode() for each in [*calls, calls[:5]]], attempt


def value_from(source, depth=0):
    def text():
        return source.ConsumeUnicodeNoSurrogates(source.ConsumeIntInRange(0, 12))

    def items():
        return [value_from(source, depth + 1) for _ in range(source.ConsumeIntInRange(0, 4))]

    atoms = [
        source.ConsumeBool,
        source.ConsumeFloat,
        text,
        lambda: Symbol(text().replace("\0", "")),  # Chibi compares names only up to a NUL
        lambda: source.ConsumeInt(source.ConsumeIntInRange(1, 20)),
        lambda: source.ConsumeBytes(source.ConsumeIntInRange(0, 12)),
    ]
    containers = [items, lambda: Vector(items()), lambda: Pair(items(), text())]
    return source.PickValueInList(atoms + containers * (depth < 30))()


def values():
    """A value comes back from Scheme as it went, and so does JSON, with frequent collections."""
    from atheris import FuzzedDataProvider

    bridge.COLLECT_EVERY = 199
    scheme = Scheme()
    trio.run(scheme, "(define (reformat text) (json-emit (json-parse text)))")

    async def attempt(data):
        value = value_from(FuzzedDataProvider(data))
        assert wire.encode(await scheme.call("echo", value)) == wire.encode(value)
        try:
            once = await scheme.call("reformat", data.decode(errors="replace"))
        except SchemeError as error:
            assert error.kind in ("json", "range"), error
        else:
            assert await scheme.call("reformat", once) == once

    seeds = [b'{"a": [1.5, null, true, {"": "\\u00e9"}], "b": {}}', bytes(range(256))]
    return seeds, partial(trio.run, attempt)


def source():
    """Any text is a program that gives a value, or an error with its line."""
    stepper.MAX_CPU_SECONDS, bridge.MAX_HEAP_BYTES = 0.2, 32 << 20

    async def attempt(data):
        scheme = Scheme()
        try:
            await scheme(data.decode(errors="replace"))
        except SchemeError as error:
            assert error.place.startswith("mine.scm:") and "failed inside" not in str(error), error
        finally:
            scheme.interpreter.close()

    shipped = "\n\n".join(file.read_text() for file in sorted(scheme_dir().glob("*.scm")))
    forms = re.findall(r"(?ms)^\(define .*?\n\n", shipped)[::8]
    forms += ['\'(#0=(a . #0#) #u8(1) #\\x41 |a b| 1/2 #e1.5e3 `(,@b) #;c "\\n")']
    return [form.encode() for form in forms], partial(trio.run, attempt)


TARGETS = {
    "openai": partial(replies, "openai", COMPLETIONS),
    "ollama": partial(replies, "ollama", OLLAMA_REPLIES),
    **{name: partial(replies, name, block_replies(name)) for name in WRITERS},
    "log": log,
    "daemon": daemon,
    "values": values,
    "source": source,
}
