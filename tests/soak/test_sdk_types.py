"""Every kind of request that nodwyn makes, against the request types of the official SDKs."""

import json
from collections.abc import Iterator

import pytest

from tests.support.scripted import call, reply
from tests.support.vendor import PNG, Vendor

SCHEMA = json.dumps(json.dumps({"type": "object", "additionalProperties": False}))
ROUND = "(run-calls (assoc-ref (model-turn \"{}\" '({})) 'tool-calls))"
OPTIONS = (
    "",
    '(effort . "high")',
    '(effort . "none")',
    f'(temperature . 0.5) (seed . 1) (stop "a") (max-output . 4000) (schema . {SCHEMA})',
    *(f'(tool-choice . "{choice}")' for choice in ("fs-read", "required", "none")),
    '(tools "fs-read")',  # an edit, after which replies go without their reasoning
    "(tools . #f)",
)


def request_type(provider):
    if provider == "anthropic":
        from anthropic.types import MessageCreateParams as Type
    elif provider == "responses":
        from openai.types.responses import ResponseCreateParams as Type
    else:
        from openai.types.chat import CompletionCreateParams as Type
    return Type


def forced(value):
    """Pydantic checks an iterable only as it is read."""
    if isinstance(value, dict):
        return {key: forced(item) for key, item in value.items()}
    return [forced(item) for item in value] if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("provider", ["anthropic", "responses", "openai"])
async def test_requests_are_of_the_sdks_types(agent, home, project, provider, stream):
    from pydantic import TypeAdapter

    (project / "a.png").write_bytes(PNG)
    calls = [call("fs-read", path=path) for path in ("a.png", "missing", *"." * 9)]
    with Vendor() as vendor:
        vendor.models["scripted"] = 200_000
        other = "openai" if provider != "openai" else "anthropic"
        tables = vendor.table(provider, vision=True, stream=stream), vendor.table(other, "other")
        home.config_file.write_text("".join(tables))
        vendor.always(reply("Looking.", calls, "Hm." if provider != "openai" else ""))
        rounds = [ROUND.format("other", ""), *(ROUND.format("control", one) for one in OPTIONS)]
        session = await agent.open(f'(define (agent-turn _) {" ".join(rounds)} "")', yes=True)
        await session.attach("a.png", PNG, confirmed=True)
        assert (await session.run_turn("go")).error is None and vendor.refusals == []
    validator = TypeAdapter(request_type(provider))
    for request in vendor.requests[1:]:
        # A key that the type lacks is dropped, and so shows as a difference.
        assert forced(validator.validate_python(request.json)) == request.json
