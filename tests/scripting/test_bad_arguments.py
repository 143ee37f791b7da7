"""Whatever a primitive or a tool is given, the answer is a value or an error that blames it."""

import json
import random

import msgspec
import pytest
from msgspec import inspect

from nodwyn.errors import NodwynError
from nodwyn.scripting.primitives.registry import PRIMITIVES
from nodwyn.tools.specs import SPECS

NUMBERS = [0, 1, -1, 2**31, 2**63 - 1, 2**63, 10**19, -(10**19), 10**30, 10**400]
TEXTS = ["", "a.txt", ".", "a\0b", "\0", "*\0", "/\0.md", "x" * 5000, "*/" * 600, "**a", "~x/a"]
TRIES = 40
# These wait for a person or a clock, or would go on to the network.
LEFT_OUT = {"ask-user", "ask-about-plan", "propose-strategy", "sleep", "egress"}


def scheme_value(kind, chance):
    match kind:
        case inspect.UnionType():
            return scheme_value(chance.choice(kind.types), chance)
        case inspect.IntType() | inspect.FloatType():
            return str(chance.choice(NUMBERS))
        case inspect.NoneType() | inspect.BoolType():
            return "#f"
        case inspect.ListType():
            return f"({scheme_value(kind.item_type, chance)})"
        case inspect.DictType():
            return f"((key . {scheme_value(kind.value_type, chance)}))"
        case inspect.StructType():
            some = [
                f for f in kind.fields if f.required or chance.random() < 1.5 / len(kind.fields)
            ]
            pairs = (f"({f.encode_name} . {scheme_value(f.type, chance)})" for f in some)
            return f"({' '.join(pairs)})"
        case inspect.AnyType() | inspect.CustomType() if chance.random() < 0.5:
            return str(chance.choice(NUMBERS))
    return json.dumps(chance.choice(TEXTS)).replace("\\u0000", "\\x0;")


async def test_no_argument_of_a_primitive_is_a_fault_in_nodwyn(agent, server, project):
    (project / "a.txt").write_text("one\ntwo\n")
    server.always("Fine.")
    chance, faults = random.Random(1), {}
    for name, known in sorted(PRIMITIVES.items()):
        if name in LEFT_OUT or not known.parameters:
            continue
        session = await agent.open(attended=False)
        kinds = [msgspec.inspect.type_info(kind) for _, kind in known.parameters]
        for _ in range(TRIES):
            code = f"({name} {' '.join(chr(39) + scheme_value(kind, chance) for kind in kinds)})"
            try:
                await session.evaluate(f'(add-message "go") (model-turn) {code}', "test")
            except NodwynError as error:
                if error.kind == "internal":
                    faults[name, str(error)[:200]] = code[:200]
        await session.close()
    assert faults == {}


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
async def test_no_argument_of_a_tool_fails_unexpectedly(agent, project, spec):
    (project / "a.txt").write_text("one\ntwo\n")
    sound = {"path": "a.txt", "content": "x", "old": "x", "new": "y", "command": "true"}
    sound |= {"pattern": "one"}
    values = {"string": TEXTS, "integer": NUMBERS, "number": NUMBERS}
    properties, session, faults = spec.parameters["properties"], await agent.open(), {}
    for name, schema in properties.items():
        for value in values.get(schema["type"], []):
            args = json.dumps({k: v for k, v in sound.items() if k in properties} | {name: value})
            said = await session.evaluate(f'(call-tool "{spec.name}" {json.dumps(args)})', "test")
            if "unexpectedly" in said:
                faults[name, str(value)[:30]] = said[:200]
    assert faults == {}


@pytest.mark.parametrize(
    "params", ['(("a"))', '((1 "string" "d"))', '((("a") "string" "d"))', "(())"]
)
async def test_malformed_params_from_a_redefined_agent_tool_specs_are_named(agent, params):
    source = f"""(define (agent-tool-specs) '(((name . "t") (params . {params}))))"""
    end = await (await agent.open(source)).run_turn("go")
    assert end.error_kind == "usage" and "write a parameter as" in end.error


@pytest.mark.parametrize(
    "given",
    [
        r"""(given-files '("a\x0;b" . "text"))""",
        r"""(given-strategy "a\x0;b")""",
        r"""(given-strategy (make-string 5000 #\a))""",
        r"""(given-files (cons (make-string 5000 #\a) "text"))""",
    ],
)
def test_a_name_that_no_file_can_have_fails_only_its_test(cli, project, given):
    (project / "a-test.scm").write_text(f'(test "bad" {given}) (test "good" #t)')
    done = cli("test", "a-test.scm")
    assert "1 passed, 1 failed" in done.stdout + done.stderr and "Traceback" not in done.stderr
