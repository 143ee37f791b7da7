"""A real model on real servers, through the installed command. See servers.py for the set-up."""

import json
from itertools import pairwise

import pytest

from tests.live import servers

pytestmark = pytest.mark.timeout(1200)  # the first test downloads everything

TASK = "Read the file notes.txt and tell me the code word."
SMALL = servers.HERE / "small.scm"


@pytest.fixture(scope="module")
def ollama_url():
    with servers.ollama() as url:
        yield url


@pytest.fixture(scope="module")
def llama_url(ollama_url):
    with servers.llama_cpp() as url:
        yield url


@pytest.fixture(autouse=True)
def setting(home, project, llama_url, ollama_url):
    home.config_file.write_text(servers.config(llama_url, ollama_url))
    (project / "notes.txt").write_text("The code word is marmalade.\n")
    (project / "recipe.txt").write_text("The secret ingredient is saffron.\n")


@pytest.fixture
def run(cli):
    """Gives the session's events by kind, once every request has been seen to replay."""

    def run_task(task, *flags, strategy=SMALL, status=0):
        done = cli("run", task, "--strategy", strategy, *flags)
        print(done.stderr, done.stdout)
        assert status in (None, done.returncode)
        assert cli("replay", "--window", "last").returncode == 0
        events = {}
        for event in map(json.loads, cli("log", "last", "--json").stdout.splitlines()):
            events.setdefault(event["kind"], []).append(event)
        return events

    return run_task


@pytest.fixture
def ollama_alone(home, ollama_url):
    def configure(model=servers.MODEL, provider="ollama", extra=""):
        control = f'provider = "{provider}"\nurl = "{ollama_url}"\nmodel = "{model}"\n'
        home.config_file.write_text(f"[control]\n{control}max_output = 30\n{extra}")

    return configure


def answer(events):
    return events["llm.resp"][-1]["content"].lower()


@pytest.mark.parametrize("model", ["control", "ollama"], ids=["llama.cpp", "Ollama"])
def test_the_model_calls_a_tool_and_is_sent_its_result(run, cli, model):
    events = run(TASK, "--model", model)
    [call] = events["llm.resp"][0]["calls"]
    assert (call["name"], json.loads(call["args"])["path"]) == ("fs-read", "notes.txt")
    second = json.loads(cli("replay", "last", "--show", events["llm.req"][1]["seq"]).stdout)
    result = second["messages"][-1]
    assert result["tool_call_id"] == call["id"] and "marmalade" in result["content"]
    assert "marmalade" in answer(events)
    assert events["llm.req"][0]["num_ctx"] == {"control": servers.CONTEXT, "ollama": 8192}[model]


def test_the_prompt_cache_hits_from_round_to_round_and_after_a_resume(run):
    run(TASK)
    events = run("Read the file recipe.txt and tell me the secret ingredient.", "--resume", "last")
    assert "saffron" in answer(events)
    usages = [reply["usage"] for reply in events["llm.resp"]]
    print(usages)
    assert len(usages) >= 4
    for before, after in pairwise(usages):
        assert after["cached_tokens"] >= before["prompt_tokens"]


def test_a_conversation_moves_from_one_server_to_the_other(run):
    run(TASK, "--model", "ollama")
    task = "Read the file recipe.txt and tell me the secret ingredient."
    events = run(task, "--resume", "last", "--model", "control")
    assert events["llm.req"][-1]["shape"]["provider"] == "openai"
    assert "saffron" in answer(events)


def test_routing_plans_on_one_server_and_works_on_the_other(run, cli):
    events = run(TASK, strategy=servers.HERE / "small-route.scm", status=None)
    providers = [request["shape"]["provider"] for request in events["llm.req"]]
    planning = providers.index("ollama")
    assert set(providers[:planning]) == {"openai"} and set(providers[planning:]) == {"ollama"}
    # Whether so small a model then reads the right file is no promise of routing's.
    plan = events["llm.resp"][planning - 1]["content"]
    sent = json.loads(cli("replay", "last", "--show", events["llm.req"][planning]["seq"]).stdout)
    _, brief = sent["messages"]
    assert brief["content"].startswith(TASK) and brief["content"].endswith(plan)


def test_ollama_refuses_a_prompt_that_does_not_fit_rather_than_cut_it(run, ollama_alone, tmp_path):
    ollama_alone(extra="num_ctx = 1024\n")
    # Each digit is a token, so this passes nodwyn's estimate and reaches the server.
    task = "The code word is marmalade. " + "7" * 1200 + " What is it?"
    (once := tmp_path / "once.scm").write_text("(define (agent-turn request) (model-turn))")
    events = run(task, strategy=once, status=1)  # the default loop would compact and go on
    assert events["llm.error"][0]["error"] == "overflow"
    assert events["llm.error"][0]["status"] == 400


def test_ollamas_compatible_endpoint_needs_a_context_and_is_warned_of(run, cli, ollama_alone):
    ollama_alone(provider="openai")
    refused = cli("run", TASK)
    assert refused.returncode == 2 and 'provider = "ollama"' in refused.stderr
    ollama_alone(provider="openai", extra="num_ctx = 4096\n")
    assert any('provider = "ollama"' in note["text"] for note in run(TASK)["note"])


def test_a_server_that_refuses_tools_is_asked_again_without_them(run, ollama_alone):
    ollama_alone(servers.IMPORTED)
    events = run(TASK, status=None)  # this model may well make nothing of the tools' description
    assert [error["error"] for error in events["llm.error"]] == ["no-tools"]
    assert events["llm.req"][-1]["tools"] == [] and events["llm.resp"]


def test_both_models_are_seen_to_answer(cli):
    assert [row["ok"] for row in json.loads(cli("models", "--json").stdout)] == [True, True]
