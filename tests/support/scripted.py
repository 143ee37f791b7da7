"""A scripted stand-in for a model server, on loopback. It speaks chat completions and Ollama.

    with ScriptedServer() as server:
        server.script(call("fs-read", path="a.txt"), "It says hello.")
        ...  # point a client at server.url or server.ollama_url
        assert server.requests[1].messages[-1]["role"] == "tool"

A step is a string, a `call`, a `reply`, an `error`, a `raw` body, or a function from the request
to a step. Like real servers, this one refuses a history whose calls and results do not pair up.
"""

import contextlib
import itertools
import json
import socket
import socketserver
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler

CHAT_PATHS = ("/v1/chat/completions", "/api/chat")
JSON, SSE, NDJSON = "application/json", "text/event-stream", "application/x-ndjson"
HANG_UP = object()  # among a raw step's chunks: drop the connection here


@dataclass
class Request:
    method: str
    path: str
    headers: object  # names are case-insensitive
    body: bytes

    @cached_property
    def json(self):
        return json.loads(self.body)

    @property
    def messages(self):
        return self.json["messages"]

    @property
    def tool_names(self):
        return [tool["function"]["name"] for tool in self.json.get("tools", [])]


@dataclass
class Call:
    name: str
    arguments: str
    id: str | None = None  # by default call_1, call_2, ... over the server's life


@dataclass
class Reply:
    content: str = ""
    calls: list | tuple = ()
    thinking: str = ""
    done: str | None = None
    delay: float = 0  # seconds before the reply begins
    hold: threading.Event | None = None  # the reply begins once this is set
    pause: threading.Event | None = None  # a stream stops after its first piece until this is set
    prompt_tokens: int | None = None  # by default a third of the request's bytes
    output_tokens: int = 10
    cached_tokens: int = 0
    cost: float | None = None


@dataclass
class Raw:
    """A chunk is bytes, text, a JSON value, an Event or a float to wait for, or HANG_UP."""

    chunks: object  # any iterable, an endless one too
    status: int = 200
    content_type: str = SSE
    headers: dict = field(default_factory=dict)


reply, raw, raw_call = Reply, Raw, Call


def call(name, /, **args):
    return Call(name, json.dumps(args))


def error(status, body="scripted failure", headers=None):
    """A string is wrapped as servers wrap it. Bytes and JSON values go as they are."""
    body = {"error": {"message": body}} if isinstance(body, str) else body
    return Raw([body], status, JSON, headers or {})


def sse(*events):
    return [f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n" for e in events]


def ndjson(*lines):
    return [json.dumps(line) + "\n" for line in lines]


def delta(finish=None, **fields):
    """One event of a chat-completions stream."""
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def unpaired(messages):
    """What is wrong with the pairing of calls and results, if anything."""
    waiting = []
    for message in [*messages, {"role": "the end"}]:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return f"the result {message.get('tool_call_id')} answers no call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return f"the call {waiting[0]} has no result"
        else:
            waiting = [made.get("id") for made in message.get("tool_calls", [])]
    return None


def as_step(step, request):
    """A Reply or a Raw."""
    while callable(step):
        step = step(request)
    if isinstance(step, Raw | Reply):
        return step
    return Reply(step) if isinstance(step, str) else Reply(calls=[step])


def pieces(text):
    size = max(8, len(text) // 50)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _as_completion(step, ids, prompt_tokens, stream):
    finish = step.done or ("tool_calls" if step.calls else "stop")
    usage = {
        "prompt_tokens": prompt_tokens,
        "completion_tokens": step.output_tokens,
        "prompt_tokens_details": {"cached_tokens": step.cached_tokens},
        "cost": step.cost,
    }
    calls = [
        {"id": id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for id, c in zip(ids, step.calls, strict=True)
    ]
    if not stream:
        message = {"content": step.content, "reasoning_content": step.thinking, "tool_calls": calls}
        whole = {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}
        return Raw([whole], content_type=JSON)
    events = [delta(reasoning_content=piece) for piece in pieces(step.thinking)]
    events += [delta(content=piece) for piece in pieces(step.content)]
    for index, made in enumerate(calls):
        function = made["function"]
        opening = made | {"index": index, "function": function | {"arguments": ""}}
        events.append(delta(tool_calls=[opening]))
        for piece in pieces(function["arguments"]):
            events.append(delta(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
    return Raw(sse(*events, delta(finish), {"choices": [], "usage": usage}, "[DONE]"))


def _as_ollama(step, ids, prompt_tokens, stream):
    last = {
        "done": True,
        "done_reason": step.done or "stop",
        "prompt_eval_count": prompt_tokens,
        "eval_count": step.output_tokens,
    }
    calls = [
        {"id": id, "function": {"name": c.name, "arguments": json.loads(c.arguments)}}
        for id, c in zip(ids, step.calls, strict=True)
    ]
    if not stream:
        message = {"content": step.content, "thinking": step.thinking, "tool_calls": calls}
        return Raw([{"message": message} | last], content_type=JSON)
    parts = [{"thinking": piece} for piece in pieces(step.thinking)]
    parts += [{"content": piece} for piece in pieces(step.content)]
    parts += [{"tool_calls": [made]} for made in calls]
    lines = [{"message": {"role": "assistant"} | part, "done": False} for part in parts]
    return Raw(ndjson(*lines, {"message": {"content": ""}} | last), content_type=NDJSON)


class ScriptedServer:
    def __init__(self):
        self.requests = []  # the chat requests
        self.all_requests = []
        self.models = {"scripted": 32768}  # id -> context, or None; a chat may name any model
        self.vision = set()
        self.key = None  # if set, every request must carry it
        self.routes = {}  # path -> a JSON value, an `error` or a `raw`, in place of the usual
        self._queues = defaultdict(deque)
        self._always = {}
        self._call_numbers = itertools.count(1)
        self._arrival = threading.Condition()
        self._listener = _Listener(self)
        self.port = self._listener.server_address[1]
        self.ollama_url = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.ollama_url}/v1"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.close()

    def close(self):
        self._listener.close()

    def script(self, *steps, model=None):
        self._queues[model].extend(steps)

    def always(self, step, model=None):
        """The step to take when the script has run out."""
        self._always[model] = step

    def wait_for_requests(self, count, timeout=60):
        """Block until that many chat requests have come."""
        with self._arrival:
            came = self._arrival.wait_for(lambda: len(self.requests) >= count, timeout)
        assert came, f"{len(self.requests)} of {count} requests came"

    def _answer(self, request):
        self.all_requests.append(request)
        if self.key and request.headers["Authorization"] != f"Bearer {self.key}":
            return error(401, "Incorrect API key provided")
        if request.method == "POST" and request.path in CHAT_PATHS:
            return self._chat(request)
        found = self.routes.get(request.path) or self._listing(request)
        return found if isinstance(found, Raw) else Raw([found], content_type=JSON)

    def _listing(self, request):
        if request.path == "/v1/models":
            return {"data": [{"id": id, "context_length": n} for id, n in self.models.items()]}
        if request.path == "/api/tags":
            return {"models": [{"name": id, "model": id} for id in self.models]}
        if request.path == "/api/version":
            return {"version": "0.24.0"}
        if request.path != "/api/show":
            return Raw(["404 page not found"], 404, "text/plain")
        id = request.json["model"]
        if id not in self.models:
            return error(404, {"error": f"model '{id}' not found"})
        info = {"general.architecture": "toy", "toy.context_length": self.models[id]}
        able = ["completion", "tools", *(["vision"] if id in self.vision else [])]
        return {"model_info": info, "capabilities": able}

    def _chat(self, request):
        fault = unpaired(request.messages)
        with self._arrival:
            self.requests.append(request)
            step = error(400, fault) if fault else self._next_step(request.json["model"])
            self._arrival.notify_all()
        step = as_step(step, request)
        return step if isinstance(step, Raw) else self._as_wire(request, step)

    def _as_wire(self, request, step):
        self._listener.wait(float(step.delay))
        if step.hold:
            self._listener.wait(step.hold)
        ollama = request.path == "/api/chat"
        ids = [made.id or f"call_{next(self._call_numbers)}" for made in step.calls]
        tokens = len(request.body) // 3 if step.prompt_tokens is None else step.prompt_tokens
        write = _as_ollama if ollama else _as_completion
        wire = write(step, ids, tokens, request.json.get("stream", ollama))
        if step.pause:
            wire.chunks.insert(1, step.pause)
        return wire

    def _next_step(self, model):
        for name in (model, None):
            if self._queues[name]:
                return self._queues[name].popleft()
            if name in self._always:
                return self._always[name]
        return error(400, f"the script has no more replies for {model}")


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, scripted):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripted = scripted
        self.connections = set()
        self.closed = threading.Event()

    def wait(self, until):
        if isinstance(until, float):
            self.closed.wait(until)
        else:
            while not (until.wait(0.05) or self.closed.is_set()):
                pass

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):  # the client may leave at any time
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        size = int(self.headers["Content-Length"] or 0)
        body = self.rfile.read(size)
        if len(body) < size:
            raise ConnectionError
        self._send(
            self.server.scripted._answer(Request(self.command, self.path, self.headers, body))
        )

    do_POST = do_GET

    def _send(self, wire):
        if wire.chunks == [HANG_UP]:  # before any response
            raise ConnectionError
        self.send_response(wire.status)
        fixed = {"Content-Type": wire.content_type, "Transfer-Encoding": "chunked"}
        for name, value in (fixed | wire.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in wire.chunks:
            if chunk is HANG_UP:
                raise ConnectionError
            if isinstance(chunk, float | threading.Event):
                self.server.wait(chunk)
            elif chunk not in ("", b""):
                text = chunk if isinstance(chunk, str | bytes) else json.dumps(chunk)
                data = text.encode() if isinstance(text, str) else text
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *words):
        pass
