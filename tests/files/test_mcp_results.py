"""What an MCP server says reaches the model. The server here speaks the protocol by hand."""

import base64
import json
import sys

import pytest
from jsonschema import Draft202012Validator

from nodwyn.checkpoints.workspace import Workspace
from nodwyn.tools.mcp.schemas import portable
from tests.files.test_pages import images_sent, picture
from tests.support.scripted import call
from tests.tools.test_mcp import start, stdio

SERVER = """
import json, os, sys
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
         "serverInfo": {"name": "s", "version": "1"}, "instructions": "Look before you buy."}
tools = [{"name": name, "inputSchema": {"type": "object"}, "outputSchema": {"type": "object"}}
         for name in ["say", "env", *map(str, range(300))]]
tools[1] |= {"inputSchema": {"anyOf": [{"properties": {"a": {"type": "array"}}}]}}
tools[2]["outputSchema"] = {}
tools[-1]["inputSchema"] = None
for message in map(json.loads, sys.stdin):
    params = message.get("params") or {}
    env = {"content": [], "structuredContent": dict(os.environ)}
    known = {"initialize": hello, "tools/list": {"tools": tools},
             "tools/call": params.get("arguments") or env}
    if "id" in message:
        answer = {"error": {"code": -32601, "message": "unknown"}}
        answer = {"result": known[message["method"]]} if message["method"] in known else answer
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""
SHOP = stdio("shop", "-c", SERVER, command=sys.executable, extra='tools = ["say", "e*", "299"]')


def text(words):
    return {"type": "text", "text": words}


async def test_the_chosen_tools_are_offered_with_the_servers_instructions(tools):
    notices = await start(tools, SHOP.replace('"299"', '"299", "sya"'))
    assert notices == ["MCP server shop: it has no tool sya, which its tools key names."]
    offered = tools.box.specs[5:]
    assert [spec.name for spec in offered] == ["shop__299", "shop__env", "shop__say"]
    assert offered[1].parameters["properties"] == {"a": {"type": "array", "items": {}}}
    assert "".join(spec.description for spec in offered).count("Look before you buy.") == 1


async def test_structured_content_arrives_unless_the_text_repeats_it(tools):
    await start(tools, SHOP)
    for words, data, expected in [
        (["Found 1."], {"orders": [7731]}, 'Found 1.\n{"orders":[7731]}'),
        (['{"a": 1, "b": 2}'], {"b": 2, "a": 1}, '{"a": 1, "b": 2}'),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
        (["in spite of its schema"], None, "in spite of its schema"),
    ]:
        outcome = await tools("shop__say", content=[*map(text, words)], structuredContent=data)
        assert outcome.text == expected


async def test_a_server_gets_the_proxy_settings_and_no_other_variable(tools, monkeypatch):
    given = {"https_proxy": "http://proxy.invalid:1", "NODE_EXTRA_CA_CERTS": "/ca.pem"}
    for name, value in (given | {"OTHER": "1"}).items():
        monkeypatch.setenv(name, value)
    await start(tools, SHOP)
    environment = json.loads((await tools("shop__env")).text)
    assert {name: environment.get(name) for name in [*given, "OTHER"]} == given | {"OTHER": None}


async def test_a_call_is_refused_in_a_workspace_and_in_plan_mode(tools):
    await start(tools, SHOP)
    scope = tools.use()
    scope.workspace = Workspace(1, str(tools.root), "", (), {})
    assert "workspace" in (await tools.box.run("shop__env", "{}", scope)).text
    tools.approvals.set_mode("plan")
    assert "plan mode" in (await tools("shop__env")).text
    assert not tools.syncs


async def test_a_model_with_vision_gets_a_servers_image(agent, configure, server):
    configure(SHOP, vision=True)
    png = picture((4, 4))
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png).decode()}
    server.script(
        call("shop__say", content=[text("The page:"), image, image | {"data": "A"}]), "ok"
    )
    await (await agent.open(yes=True)).run_turn("look")
    assert images_sent(server.requests[-1]) == [png]
    assert b"is not shown" in server.requests[-1].body


def branch(kind, other):
    return {"properties": {"kind": {"const": kind}, other: {}}, "required": ["kind", other]}


@pytest.mark.parametrize(
    ("schema", "valid", "names", "required"),
    [
        ({"type": "object"}, [{}], [], None),
        (
            {"oneOf": [branch("a", "x"), {"$ref": "#/$defs/b"}], "$defs": {"b": branch("b", "y")}},
            [{"kind": "a", "x": 1}, {"kind": "b", "y": 1}],
            ["kind", "x", "y"],
            None,
        ),
        (
            {"allOf": [branch("a", "x")], "not": {"required": ["z"]}},
            [{"kind": "a", "x": 1}],
            ["kind", "x"],
            ["kind", "x"],
        ),
    ],
)
def test_a_schema_becomes_an_object_that_takes_the_same_calls(schema, valid, names, required):
    fixed = portable(schema)
    assert (fixed["type"], [*fixed["properties"]], fixed.get("required")) == (
        "object",
        names,
        required,
    )
    assert not {"oneOf", "anyOf", "allOf", "not"} & {*fixed}
    assert all(Draft202012Validator(fixed).is_valid(arguments) for arguments in valid)


def test_every_array_gets_items_and_nothing_else_does():
    bare, example = {"type": ["array", "null"]}, {"default": {"type": "array"}}
    fixed = portable({"properties": {"items": {"anyOf": [bare]}, "type": example}})
    assert fixed["properties"] == {"items": {"anyOf": [bare | {"items": {}}]}, "type": example}
