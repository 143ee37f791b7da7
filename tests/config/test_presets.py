"""Setting up a hosted service. Its address is never asked: the servers here are scripted."""

import pytest

from nodwyn.config.load import LiveConfig
from nodwyn.config.presets import HOSTED
from nodwyn.config.schema import Server
from nodwyn.egress import keys
from nodwyn.models.presets import model_defaults
from nodwyn.models.protocols.listings import OfferedModel

MODELS = {
    "openrouter": "anthropic/claude-sonnet-4.5",
    "openai": "gpt-5.5",
    "anthropic": "claude-sonnet-4-5",
    "gemini": "models/gemini-2.5-pro",
    "deepseek": "deepseek-chat",
}


@pytest.mark.parametrize("name", HOSTED)
def test_each_service_is_saved_with_its_protocol_key_size_and_prices(home, cli, monkeypatch, name):
    monkeypatch.setenv(f"NODWYN_KEY_{name.upper()}", "not-a-real-key")
    ran = cli("init", "--provider", name, "--model", MODELS[name], "--no-check")
    assert ran.returncode == 0 and "Filled in: num_ctx = " in ran.stderr
    control = LiveConfig(home)().control
    assert (control.server, control.credential) == (name, name)
    assert control.provider == {"openai": "responses", "anthropic": "anthropic"}.get(name, "openai")
    assert control.num_ctx >= 64_000 and control.price_output > control.price_input > 0
    assert not keys.why_unbound(home, name, control) and control.max_output is None


def test_openai_moves_to_responses_with_the_key_that_it_had(home, cli):
    home.config_file.write_text(
        '[servers.openai]\nprovider = "openai"\nurl = "https://api.openai.com/v1"\n'
        'credential = "mine"\n'
    )
    assert cli("init", "--url", "api.openai.com", "--model", "m", "--no-check").returncode == 0
    control = LiveConfig(home)().control
    assert (control.provider, control.credential) == ("responses", "mine")


def test_a_listed_size_and_prices_are_written_and_the_users_own_are_kept(home, cli, server):
    pricing = {"prompt": "0.000003", "completion": "0.000015"}
    server.routes["/v1/models"] = {
        "data": [{"id": "m", "context_length": 9000, "pricing": pricing}]
    }
    assert cli("init", "--url", server.url).returncode == 0
    control = LiveConfig(home)().control
    assert (control.num_ctx, control.price_input, control.price_output) == (9000, 3, 15)
    text = home.config_file.read_text().replace("9000", "8000").replace("price_input = 3.0", "")
    home.config_file.write_text(text)
    assert cli("init", "--url", server.url).returncode == 0
    control = LiveConfig(home)().control
    assert (control.num_ctx, control.price_input) == (8000, None)


async def test_the_servers_word_comes_first_and_compaction_comes_before_a_price_step():
    openai = Server("o", "responses", HOSTED["openai"].url)
    found = await model_defaults(openai, "gpt-5.5", [OfferedModel("gpt-5.5", 5000)])
    assert (found["num_ctx"], found["vision"]) == (5000, True)
    assert 190_000 <= found["high_water"] < 272_000
    assert await model_defaults(openai, "not-published", []) == {}


async def test_a_server_of_ones_own_gets_no_vendors_figures():
    for url in ("http://localhost:8080/v1", "https://gpu.example/v1"):
        own = Server("own", "openai", url)
        assert await model_defaults(own, "gpt-4o", [OfferedModel("gpt-4o", 4096)]) == {}
