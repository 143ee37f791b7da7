"""A server that refuses one tool, or the number of tools, does not break the session."""

import pytest

from nodwyn.errors import ModelError
from nodwyn.log import events as ev
from nodwyn.models.adjustments import Adjustments
from tests.support.harness import of
from tests.support.scripted import error

SHAPE = ev.Shape("openai", "http://h", "m", 1, {})
TOOLS = [ev.ToolSpec(name, "", {}) for name in ("fs-read", *(f"s__t{n}" for n in range(130)))]
TOOLS.append(ev.ToolSpec("delegate", "", {}, agent=True))
SURPLUS = [f"s__t{n}" for n in range(126, 130)]


@pytest.mark.parametrize(
    ("complaint", "dropped"),
    [
        ("Invalid schema for function 's__t7': array schema missing items.", ["s__t7"]),
        ("tools.3.custom.input_schema: JSON schema is invalid.", ["s__t2"]),
        ("Invalid 'tools[12].function.description': too long. Expected at most 64", ["s__t11"]),
        ("tools[0].function_declarations[5].parameters.items: missing field.", ["s__t4"]),
        ("Invalid 'tools': array too long. Expected maximum length 128, but got 132.", SURPLUS),
        ("'tools' : maximum number of items is 128", SURPLUS),
        ("tools[0].strict is not supported", []),
        ("The call to 's__t7' has no result", []),
        ("temperature must be at most 2", []),
    ],
)
def test_only_the_tools_at_fault_are_left_out(complaint, dropped):
    adjustments = Adjustments()
    refusal = ModelError("refused", kind="request", status=400, complaint=complaint)
    said = adjustments.learn(SHAPE, TOOLS, refusal)
    assert adjustments.refused_tools(SHAPE) == set(dropped)
    assert dropped[0] in said if dropped else said is None


async def test_the_session_goes_on_without_the_tool_and_says_so(agent, server):
    def answer(request):
        is_offered = "odd" in request.tool_names
        return error(400, "Invalid schema for function 'odd': no.") if is_offered else "ok"

    server.always(answer)
    session = await agent.open('(define-agent-tool "odd" "Odd." \'() (lambda (call args) ""))')
    assert [(await session.run_turn("go")).outcome for _ in range(2)] == ["done", "done"]
    assert len(server.requests) == 3 and "fs-read" in server.requests[-1].tool_names
    assert any("refused the tool odd" in note.text for note in of(session, ev.Note))
