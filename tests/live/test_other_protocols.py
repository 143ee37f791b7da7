"""Anthropic Messages, OpenAI Responses and a reply's schema, with a real, tiny model."""

import json
from contextlib import nullcontext

import pytest

from nodwyn.log import events as ev
from nodwyn.log.store import read_log
from tests.live import servers
from tests.support.harness import of

pytestmark = pytest.mark.timeout(1200)  # the first test downloads everything
PROVIDERS = ("anthropic", "responses")
TASK = "Read the file notes.txt and tell me the code word."


@pytest.fixture(scope="module")
def llama_url():
    with servers.llama_cpp() as url:
        yield url


@pytest.fixture
def run(cli, home, project, llama_url):
    """Gives the session's replies. The `home` fixture then replays and reruns it."""
    (project / "notes.txt").write_text("The code word is marmalade.\n")

    def run_task(provider, strategy, stream=True):
        table = (
            f'url = "{llama_url}"\nmodel = "{servers.MODEL}"\ntemperature = 0\nmax_output = 60\n'
        )
        table += f"stream = {json.dumps(stream)}\n"
        named = (f'[models.{name}]\nprovider = "{name}"\n{table}' for name in PROVIDERS)
        home.config_file.write_text(f'[control]\nprovider = "{provider}"\n{table}{"".join(named)}')
        done = cli("run", TASK, "--strategy", strategy)
        assert done.returncode == 0, done.stderr
        events = read_log(*home.sessions_dir.glob("*.jsonl"))
        assert not of(events, ev.LlmError) and of(events, ev.LlmReq)[0].num_ctx == servers.CONTEXT
        return of(events, ev.LlmResp)

    return run_task


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_model_calls_a_tool_and_answers_from_its_result(run, provider, stream):
    calling, answer = run(provider, servers.HERE / "small.scm", stream)
    [call] = calling.calls
    assert (call.name, json.loads(call.args)["path"]) == ("fs-read", "notes.txt")
    assert "marmalade" in answer.content.lower() and answer.usage.prompt_tokens


@pytest.mark.parametrize(("first", "second"), [PROVIDERS, PROVIDERS[::-1]])
def test_a_call_made_on_one_protocol_is_answered_on_the_other(run, tmp_path, first, second):
    (strategy := tmp_path / "crossing.scm").write_text(
        (servers.HERE / "small.scm").read_text()
        + f"""(define (agent-turn request)
                (run-calls (assoc-ref (model-turn "control" '((tools "fs-read"))) 'tool-calls))
                (run-rounds "{second}" '((tools "fs-read"))))"""
    )
    assert "marmalade" in run(first, strategy)[-1].content.lower()


@pytest.mark.parametrize("provider", ["ollama", "openai"])
async def test_a_reply_keeps_to_its_schema(agent, configure, llama_url, provider):
    colour = {"type": "object", "properties": {"colour": {"enum": ["red", "blue"]}}}
    schema = json.dumps(
        json.dumps(colour | {"required": ["colour"], "additionalProperties": False})
    )
    options = f"(tools . #f) (temperature . 0) (seed . 1) (max-output . 30) (schema . {schema})"
    ask = f'(narrow-context "Be brief.") (add-message request) (model-turn "control" \'({options}))'
    with servers.ollama() if provider == "ollama" else nullcontext(llama_url) as url:
        configure(provider=provider, url=url, model=servers.MODEL, num_ctx=512)
        session, _ = await agent.turn(f'{ask} ""', "What colour is the sky?")
    assert json.loads(of(session, ev.LlmResp)[0].content)["colour"] in ("red", "blue")
