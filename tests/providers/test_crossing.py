"""One history, carried from server to server. The servers are scripted, and each refuses what
its real namesake is reported to refuse."""

import json
import re
from contextlib import ExitStack

import pytest

from nodwyn.log import events as ev
from tests.support.harness import of
from tests.support.scripted import ScriptedServer, delta, error, ndjson, raw, sse

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(100))
READ = {"name": "fs-read", "arguments": '{"path": "x"}'}
SIGNED = {"google": {"thought_signature": "c2ln"}}
BLOCK = {"type": "reasoning.text", "text": "hm", "signature": "S", "index": 0}


def calls(message):
    return message.get("tool_calls", [])


def assistants(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


def common_faults(body, fields, id_pattern):
    roles = " ".join(message["role"] for message in body["messages"])
    if not re.fullmatch("system user( assistant( user|( tool)+))*", roles):
        yield f"Conversation roles must alternate: {roles}"
    ids = [made["id"] for message in assistants(body) for made in calls(message)]
    if len(set(ids)) < len(ids) or not all(re.fullmatch(id_pattern, id) for id in ids):
        yield f"Tool call ids must be unique, and match {id_pattern}"
    for message in assistants(body):
        for field in set(message) - {"role", "content", "tool_calls", *fields}:
            yield f"property '{field}' is unsupported"
        if not (message["content"] or calls(message)) or str(message["content"]).isspace():
            yield "text content blocks must contain non-whitespace text"
        for made in calls(message):
            if not re.fullmatch("[A-Za-z0-9_-]{1,64}", made["function"]["name"]):
                yield "Invalid function.name: string does not match pattern"
            if "extra_content" in made and "extra_content" not in fields:
                yield "property 'extra_content' is unsupported"
    if "images" not in fields and re.search('"(image_url|images)"', json.dumps(body)):
        yield "image input is not supported"


def mistral(body):
    yield from common_faults(body, (), "[A-Za-z0-9]{9}")
    if "stream_options" in body:
        yield "body.stream_options: Extra inputs are not permitted"


def groq(body):
    yield from common_faults(body, (), ".{1,40}")


def deepseek(body):
    yield from common_faults(body, ["reasoning_content"], ".+")
    if any(calls(m) and not m.get("reasoning_content") for m in assistants(body)):
        yield "The `reasoning_content` in the thinking mode must be passed back to the API."


def gemini(body):
    yield from common_faults(body, ["extra_content"], ".+")
    if any(calls(m) and "extra_content" not in calls(m)[0] for m in assistants(body)):
        yield "Function call is missing a thought_signature in functionCall parts."


def openrouter(body):
    yield from common_faults(body, ["reasoning", "reasoning_details", "images"], r"[\w-]+")
    for message in assistants(body):
        is_own = any(made["id"].startswith("toolu") for made in calls(message))
        if is_own and message.get("reasoning_details") != [BLOCK]:
            yield "Invalid `signature` in `thinking` block"


def ollama(body):
    yield from common_faults(body, ["thinking"], ".+")
    for message in body["messages"]:
        arguments = [made["function"]["arguments"] for made in calls(message)]
        if not isinstance(message["content"], str) or {*map(type, arguments)} - {dict}:
            yield "json: cannot unmarshal"


def completion(call_id, function=READ, extra=None, **fields):
    made = {"id": call_id, "function": function, "extra_content": extra}
    return raw(sse(delta(**fields), delta("stop", tool_calls=[made])))


GARBLED = {"name": "functions.fs-read<|channel|>" + "x" * 60, "arguments": '{"path":'}
NATIVE = {"thinking": "hm", "tool_calls": [{"function": READ | {"arguments": {"path": "x"}}}]}
HABITS = {
    openrouter: completion("toolu_" + "v" * 40, reasoning="hm", reasoning_details=[BLOCK]),
    groq: completion("functions.fs-read:0", GARBLED, reasoning="hm", content="\n\n"),
    ollama: raw(ndjson({"message": NATIVE, "done": True})),
    deepseek: completion("call_0", reasoning_content="hm"),
    gemini: completion("", extra=SIGNED),
    mistral: completion("a1B2c3D4e", content=[{"type": "thinking", "thinking": [{"text": "hm"}]}]),
}


def strictly(faults):
    def answer(request):
        if fault := next(faults(request.json), None):
            return error(400, fault)
        return "done" if request.messages[-1]["role"] == "tool" else HABITS[faults]

    return answer


@pytest.fixture
def servers():
    with ExitStack() as stack:
        started = {faults.__name__: stack.enter_context(ScriptedServer()) for faults in HABITS}
        for faults in HABITS:
            started[faults.__name__].always(strictly(faults))
        yield started


async def test_a_history_is_taken_by_every_server_twice_round(agent, configure, servers, project):
    configure(
        "".join(
            f'[models.{name}]\nprovider = "{"ollama" if name == "ollama" else "openai"}"\n'
            f'url = "{server.url}"\nmodel = "scripted"\nvision = {json.dumps(name != "mistral")}\n'
            for name, server in servers.items()
        )
    )
    (project / "x").write_text("file x")
    session = await agent.open(choice=ev.Choice(name="openrouter"))
    await session.attach("a.png", PNG, confirmed=True)
    for name in [*servers] * 2:
        session = await agent.resume(session, choice=ev.Choice(name=name))
        end = await session.run_turn(f"read x, {name}")
        assert (end.outcome, end.error) == ("done", None), name
    assert len(of(session, ev.ToolResult)) == 2 * len(servers)
    assert b"image_url" in servers["openrouter"].requests[-1].body
