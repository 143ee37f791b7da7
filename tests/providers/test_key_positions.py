"""A key goes in a header that its protocol takes, and only one for which it is bound."""

import pytest

from nodwyn.egress import keys
from nodwyn.protocol_table import BEARER

KEY = "k" * 30


@pytest.mark.parametrize(
    ("provider", "positions", "sent"),
    [
        ("anthropic", ["header:x-api-key"], {"x-api-key": KEY}),
        ("anthropic", [BEARER], {"authorization": f"Bearer {KEY}"}),
        ("anthropic", [BEARER, "header:x-api-key"], {"x-api-key": KEY}),
        ("responses", ["header:api-key"], {"api-key": KEY}),
        ("responses", ["header:x-api-key"], None),
    ],
)
async def test_the_key_goes_where_it_is_bound(
    agent, use, vendor, home, monkeypatch, provider, positions, sent
):
    monkeypatch.setenv("NODWYN_KEY_VENDOR", KEY)
    keys.bind(home, "vendor", vendor.ollama_url, positions=positions)
    use(provider, credential="vendor")
    vendor.script("ok")
    _, end = await agent.turn('(model-turn) ""')
    carried = [
        {name.lower(): value for name, value in request.headers.items() if KEY in value}
        for request in vendor.all_requests
    ]
    assert carried == ([sent] * 2 if sent else [])  # the list of models, and the question
    assert end.error is None if sent else "nodwyn keys bind vendor" in end.error
