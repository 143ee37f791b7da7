import pytest

from nodwyn.config.load import LiveConfig
from nodwyn.config.schema import Server
from nodwyn.egress.door import Door
from nodwyn.errors import ConfigError, ModelError
from nodwyn.models.catalog import Catalog, Facts, OfferedModel
from tests.support.scripted import error, raw


@pytest.fixture
async def catalog(home):
    door = Door(home, LiveConfig(home))
    yield Catalog(door)
    await door.aclose()


@pytest.fixture
def model(home, configure):
    def configured(**fields):
        configure(**{"num_ctx": None} | fields)
        return LiveConfig(home)().control

    return configured


def facts(catalog, model):
    return catalog.facts(model, lambda check: None)


async def test_a_configured_context_needs_no_request(catalog, model, server):
    assert await facts(catalog, model(num_ctx=4096, vision=True)) == Facts(4096, True)
    assert server.all_requests == []


LLAMA = {"id": "any.gguf", "owned_by": "llamacpp"}
STUDIO = {"id": "scripted", "max_context_length": 9000, "loaded_context_length": 512}


@pytest.mark.parametrize(
    ("entry", "more"),
    [
        *(({key: 512}, {}) for key in ("context_length", "max_model_len", "context_window")),
        ({"id": "models/scripted", "max_context_length": 512}, {}),
        (LLAMA | {"meta": {"n_ctx": 512, "n_ctx_train": 8192}}, {}),
        (
            LLAMA | {"meta": {"n_ctx_train": 8192}},
            {"/props": {"default_generation_settings": {"n_ctx": 512}}},
        ),
        ({"owned_by": "organization_owner"}, {"/api/v0/models": {"data": [STUDIO]}}),
    ],
)
async def test_the_context_is_found_where_each_server_keeps_it(catalog, model, server, entry, more):
    server.routes = {"/v1/models": {"data": [{"id": "scripted"} | entry]}, **more}
    found = await facts(catalog, model())
    assert found.num_ctx == 512 and "512" in found.note


async def test_an_answer_is_remembered_until_it_is_forgotten(catalog, model, server):
    chosen = model()
    await facts(catalog, chosen)
    server.models["scripted"] = 2048
    assert (await facts(catalog, chosen)).num_ctx == 32768
    catalog.forget(chosen)
    assert (await facts(catalog, chosen)).num_ctx == 2048


@pytest.mark.parametrize(("status", "later"), [(503, 32768), (404, None)])
async def test_only_a_passing_failure_is_asked_about_again(catalog, model, server, status, later):
    server.routes["/v1/models"] = error(status)
    unknown = await facts(catalog, model())
    assert unknown.num_ctx is None and "num_ctx" in unknown.note
    server.routes.clear()
    assert (await facts(catalog, model())).num_ctx == later


@pytest.mark.parametrize(
    ("trained", "configured", "given", "why"),
    [
        (8192, None, 8192, "trained size"),
        (131072, None, 32768, "default"),
        (None, None, 32768, "default"),
        (8192, 32768, 8192, "rather than the num_ctx of 32768"),
        (131072, 65536, 65536, None),
    ],
)
async def test_an_ollama_model_always_has_a_context_that_it_will_honour(
    catalog, model, server, trained, configured, given, why
):
    server.models["scripted"] = trained
    found = await facts(catalog, model(provider="ollama", num_ctx=configured))
    assert found.num_ctx == given and (why in found.note if why else found.note is None)


async def test_a_modelfiles_context_is_honoured(catalog, model, server):
    server.routes["/api/show"] = {"parameters": 'stop "x"\nnum_ctx                  65536'}
    assert (await facts(catalog, model(provider="ollama"))).num_ctx == 65536


async def test_ollama_says_which_models_see(catalog, model, server):
    server.models["seer"], server.vision = 4096, {"seer"}
    assert (await facts(catalog, model(provider="ollama", model="seer"))).vision
    assert not (await facts(catalog, model(provider="ollama", vision=True))).vision


async def test_an_ollama_model_that_cannot_be_sized_is_an_error(catalog, model):
    with pytest.raises(ModelError, match="ollama pull absent"):
        await facts(catalog, model(provider="ollama", model="absent"))
    sized = model(provider="ollama", model="absent", num_ctx=4096)
    assert await facts(catalog, sized) == Facts(4096, False)


async def test_ollama_behind_chat_completions_is_refused_without_a_context(catalog, model, server):
    server.routes["/v1/models"] = {"data": [{"id": "scripted", "owned_by": "library"}]}
    with pytest.raises(ConfigError, match='provider = "ollama"'):
        await facts(catalog, model())
    assert (await facts(catalog, model(num_ctx=4096))).num_ctx == 4096


async def test_an_ollama_too_old_to_refuse_a_long_prompt_is_named(catalog, model, server):
    server.routes["/api/version"] = {"version": "0.12.5"}
    chosen = model(provider="ollama", num_ctx=4096)
    assert "upgrade" in (await facts(catalog, chosen)).note
    assert not (await catalog.status(chosen)).ok


@pytest.mark.parametrize(("provider", "context"), [("openai", 9), ("ollama", None)])
async def test_a_server_offers_its_models_in_order(catalog, model, server, provider, context):
    server.models = {"b": 9, "a": 9}
    offered = await catalog.offered(Server("s", provider, model().url))
    assert offered.models == [OfferedModel("a", context), OfferedModel("b", context)]


@pytest.mark.parametrize("answer", [error(403), raw(["<html>"]), {"hello": 1}])
async def test_a_server_that_will_not_list_says_why(catalog, model, server, answer):
    server.routes["/v1/models"] = answer
    offered = await catalog.offered(Server("s", "openai", model().url))
    assert offered.models == [] and offered.error.startswith(f"127.0.0.1:{server.port}")


async def test_statuses_say_which_models_answer_and_spend_no_tokens(catalog, model, server):
    models = [model(), model(model="scriptd"), model(provider="ollama")]
    models.append(model(provider="ollama", model="absent"))
    found = await catalog.statuses(models)
    assert [status.ok for status in found] == [True, False, True, False]
    assert "did you mean scripted" in found[1].detail and server.requests == []
    server.close()
    assert not (await catalog.status(models[0])).ok


@pytest.mark.parametrize(
    ("provider", "offered", "configured", "doubt"),
    [
        ("openai", 8192, 8192, None),
        ("openai", None, 8192, None),
        ("openai", None, None, "set num_ctx"),
        ("openai", 8192, 32768, "its context is 8192 tokens"),
        ("openai", 2048, None, "little room"),
        ("ollama", 8192, 512, "little room"),
    ],
)
async def test_a_status_doubts_a_context_that_will_not_do(
    catalog, model, server, provider, offered, configured, doubt
):
    server.models["scripted"] = offered
    status = await catalog.status(model(provider=provider, num_ctx=configured))
    assert (status.ok, status.is_doubtful) == (True, bool(doubt))
    assert (doubt or "listed") in status.detail
