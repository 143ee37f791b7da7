import json

import pytest


@pytest.fixture
def models(configure, server):
    """Configure named models on the scripted server. Each one's model id is its name."""

    def write(control=None, **named):
        tables = []
        for name, fields in named.items():
            fields = {
                "provider": "openai",
                "url": server.url,
                "model": name,
                "num_ctx": 32768,
            } | fields
            tables += [f"[models.{name}]", *(f"{k} = {json.dumps(v)}" for k, v in fields.items())]
        configure("\n".join(tables), **(control or {}))

    return write


@pytest.fixture
def sent(server):
    """The bodies that a model id was sent, as text."""
    return lambda model: [r.body.decode() for r in server.requests if r.json["model"] == model]
