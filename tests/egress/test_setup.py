"""`init`, `models` and `doctor`. OLLAMA_HOST is always the scripted server."""

import json
import socket

import pytest

from nodwyn.cli.setup.candidate import typed_address
from nodwyn.config.load import LiveConfig
from nodwyn.config.presets import ollama_address
from tests.support.scripted import call, error


def test_init_finds_ollama_and_lists_its_models(home, cli, server):
    server.models = {"alpha:1b": 4096, "beta:8b": 8192}
    ran = cli("init", stdin="\n2\n")
    assert ran.returncode == 0 and "(2 models)" in ran.stderr and "alpha:1b" in ran.stderr
    control = LiveConfig(home)().control
    assert control.identity == ("ollama", server.ollama_url, "beta:8b")


def test_init_searches_a_long_list_and_asks_again_after_a_bad_address(home, cli, server):
    server.models = {f"vendor/model-{number}": 8192 for number in range(300)}
    ran = cli("init", stdin=f"7\nftp://x\n{server.url}\n\nvendor 299\n\n")
    assert "must start with http" in ran.stderr and "280 more" in ran.stderr
    assert LiveConfig(home)().control.identity == ("openai", server.url, "vendor/model-299")


def test_init_takes_a_typed_id_where_the_server_will_not_list(home, cli, server):
    server.routes["/v1/models"] = error(404)
    server.script("ready")
    ran = cli("init", stdin=f"{server.url}\n\nhidden\n")
    assert "hidden: it answers" in ran.stderr
    assert LiveConfig(home)().control.model == "hidden"


def test_init_suggests_the_small_strategy_only_for_a_model_that_makes_no_call(cli, server):
    server.script("ready", call("note", text="ready"))
    flags = ("init", "--url", server.url, "--model", "unlisted")
    assert ["--strategy small" in cli(*flags).stderr for _ in range(2)] == [True, False]


def test_init_without_a_keychain_keeps_the_key_for_this_run_only(home, cli, server):
    server.key = "typed-at-the-prompt"
    server.script("ready")
    ran = cli("init", stdin=f"{server.url}\n{server.key}\n\n")
    assert ran.returncode == 0 and "export NODWYN_KEY_127_0_0_1" in ran.stderr
    assert LiveConfig(home)().control.credential == "127-0-0-1"
    assert server.key not in home.config_file.read_text() + home.bindings_file.read_text()


def test_init_asks_before_it_sends_a_key_that_only_shares_the_hosts_name(cli, server, monkeypatch):
    monkeypatch.setenv("NODWYN_KEY_127_0_0_1", "meant-for-another")
    assert cli("init", "--url", server.url).returncode == 0
    assert "Send your key '127-0-0-1' to" in cli("init", stdin=f"{server.url}\nn\n\n\n").stderr
    assert not any(request.headers["Authorization"] for request in server.all_requests)
    server.script("ready")
    assert cli("init", stdin=f"{server.url}\ny\n\n").returncode == 0
    assert server.requests[0].headers["Authorization"] == "Bearer meant-for-another"


def test_init_with_nobody_to_answer_names_its_flags_and_writes_nothing(home, cli):
    ran = cli("init")
    assert ran.returncode == 2 and "--url URL --model ID" in ran.stderr
    assert not list(home.config_dir.iterdir())


@pytest.mark.parametrize(("flag", "value"), [("--model", "padded "), ("--num-ctx", 2**53)])
def test_init_names_a_flag_that_is_wrong_before_it_binds_a_key(home, cli, server, flag, value):
    flags = ("--url", server.url, "--model", "m", "--credential", "main", "--no-check")
    ran = cli("init", *flags, flag, value)
    assert ran.returncode == 2 and f"{flag} must be" in ran.stderr
    assert "config.toml" not in ran.stderr and not list(home.config_dir.iterdir())


def test_init_names_its_flags_when_the_model_needs_another_provider(home, cli, server):
    server.always(error(400, "This model is only supported in v1/responses."))
    ran = cli("init", "--url", server.url, "--model", "unlisted")
    assert ran.returncode == 1 and 'provider = "responses"' in ran.stderr
    assert "--provider" in ran.stderr and "config.toml" not in ran.stderr
    assert not home.config_file.exists()


def test_init_leads_with_a_server_that_is_down_and_not_with_the_model(home, cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ran = cli("init", "--url", f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert ran.returncode == 2 and ran.stderr.startswith("nodwyn: cannot reach")
    assert "--model ID" in ran.stderr


def test_init_by_flags_proves_the_key_with_a_question_before_it_saves(home, cli, server, key):
    flags = ("init", "--url", server.url, "--credential", "main", "--num-ctx", 4096)
    server.script(error(401, f"bad key {key}"), "ready")
    refused = cli(*flags)
    assert refused.returncode == 1 and key not in refused.stderr
    assert not home.config_file.exists()
    assert cli(*flags).returncode == 0
    control = LiveConfig(home)().control
    assert (control.model, control.credential, control.num_ctx) == ("scripted", "main", 4096)
    assert server.requests[1].headers["Authorization"] == f"Bearer {key}"


def test_init_knows_openrouters_address_and_binds_its_key(home, cli, monkeypatch):
    flags = ("init", "--provider", "openrouter", "--model", "v/m", "--no-check")
    assert "NODWYN_KEY_OPENROUTER" in cli(*flags).stderr
    monkeypatch.setenv("NODWYN_KEY_OPENROUTER", "not-a-real-key")
    assert cli(*flags).returncode == 0
    assert LiveConfig(home)().control.url == "https://openrouter.ai/api/v1"
    assert 'dest = "openrouter.ai"' in home.bindings_file.read_text()


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("", "http://localhost:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":9", "http://localhost:9"),
        ("::", "http://[::1]:11434"),
        ("box.example:9/", "http://box.example:9"),
        ("https://box.example", "https://box.example"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, given, url):
    monkeypatch.setenv("OLLAMA_HOST", given)
    assert ollama_address() == url


def test_a_typed_address_is_https_unless_it_is_this_computers():
    assert typed_address("a.example/v1/") == "https://a.example/v1"
    assert typed_address("localhost:9") == "http://localhost:9"
    assert typed_address("0.0.0.0:9") == typed_address("http://0.0.0.0:9") == "http://127.0.0.1:9"


def test_models_says_which_answer_and_what_a_server_offers(cli, server, configure):
    configure(
        f'[servers.local]\nprovider = "openai"\nurl = "{server.url}"\n'
        '[models.gone]\nserver = "local"\nmodel = "absent"\nlabels = ["code"]'
    )
    rows = json.loads(cli("models", "--json").stdout)
    assert [(row["name"], row["labels"], row["ok"]) for row in rows] == [
        ("control", [], True),
        ("gone", ["code"], False),
    ]
    assert cli("models", "local").stdout.split("\n")[1].split() == ["local/scripted", "32768"]


def diagnosis(cli, *flags):
    ran = cli("doctor", "--json", *flags)
    findings = json.loads(ran.stdout)
    amiss = {f["topic"]: f["detail"] for f in findings if f["status"] != "ok"}
    amiss.pop("sandbox", None)  # the machine's affair
    return ran.returncode, amiss


def test_doctor_passes_a_good_set_up(home, cli, configure, bind, key):
    configure(credential="main")
    bind()
    home.init_file.write_text('(define (agent-turn request) "hello")')
    assert diagnosis(cli) == (0, {})


def test_doctor_finds_several_faults_at_once_each_with_its_cure(home, cli, configure, project):
    configure(credential="main")
    home.sessions_dir.write_text("a file in the folder's place")
    (project / ".nodwyn").mkdir()
    (project / ".nodwyn/init.scm").write_text("(define (agent-turn request)\n  (model-trun))")
    status, amiss = diagnosis(cli)
    assert status == 1
    assert "nodwyn keys bind main 127.0.0.1:" in amiss["bindings"]
    assert "NODWYN_KEY_MAIN" in amiss["keychain"]
    assert "not bound" in amiss["models"]
    assert "init.scm:2" in amiss["strategies"] and "model-turn" in amiss["strategies"]
    assert "nodwyn trust" in amiss["trust"]
    assert "NODWYN_HOME" in amiss["data"]


def test_doctor_goes_on_past_broken_files(home, cli):
    home.config_file.write_text("[limts]")
    home.bindings_file.write_text("[[bind]")
    ran = cli("doctor")
    assert ran.returncode == 1
    assert "did you mean limits?" in ran.stdout and "bindings.toml is not valid" in ran.stdout
    assert "  sandbox  " in ran.stdout and "ok    interpreter" in ran.stdout


OLLAMAS_LIST = {"data": [{"id": "scripted", "owned_by": "library"}]}
NO_TOOLS = {"capabilities": ["completion"]}
LLAMAS_LIST = {"data": [{"id": "scripted", "owned_by": "llamacpp", "meta": {"n_ctx": 8192}}]}
NO_SUCH_PATH = {"error": "Unexpected endpoint or method."}  # LM Studio's, with the status 200


@pytest.mark.parametrize(
    ("routes", "path", "provider"),
    [
        ({}, "", "ollama"),
        ({"/v1/models": OLLAMAS_LIST}, "/v1/", "ollama"),
        ({"/v1/models": OLLAMAS_LIST}, "/v1/chat/completions", "ollama"),
        ({"/api/tags": LLAMAS_LIST}, "", "openai"),
        ({"/api/tags": NO_SUCH_PATH}, "", "openai"),
    ],
)
def test_init_tells_ollama_from_its_imitators(home, cli, server, routes, path, provider):
    server.routes = routes
    assert cli("init", "--url", server.ollama_url + path).returncode == 0
    assert LiveConfig(home)().control.identity == (provider, server.ollama_url, "scripted")


def test_init_finds_an_ollama_that_wants_a_key(home, cli, server):
    server.key = "typed-at-the-prompt"
    server.script("ready")
    assert cli("init", stdin=f"{server.ollama_url}\n{server.key}\n\n").returncode == 0
    control = LiveConfig(home)().control
    assert (control.provider, control.credential) == ("ollama", "127-0-0-1")
    assert server.requests[0].json["truncate"] is False


@pytest.mark.parametrize(
    ("provider", "routes", "cure"),
    [
        ("ollama", {"/api/show": NO_SUCH_PATH}, 'provider = "openai"'),
        ("openai", {"/v1/models": OLLAMAS_LIST}, 'provider = "ollama"'),
    ],
)
def test_a_default_model_that_cannot_do_a_task_fails_init_and_doctor(
    home, cli, server, configure, provider, routes, cure
):
    server.routes = routes
    ran = cli("init", "--provider", provider, "--url", server.url)
    assert ran.returncode == 1 and cure in ran.stderr and not home.config_file.exists()
    configure(provider=provider, num_ctx=None)
    status, amiss = diagnosis(cli)
    assert status == 1 and cure in amiss["models"]


def test_a_model_without_tools_is_saved_with_a_warning(cli, server):
    server.routes = {"/api/show": NO_TOOLS}
    ran = cli("init", "--provider", "ollama", "--url", server.url)
    assert ran.returncode == 0 and "cannot call tools" in ran.stderr


def test_doctor_asks_a_model_only_when_told_to(cli, server, configure):
    configure(model="unlisted")
    status, amiss = diagnosis(cli)
    assert status == 1 and "doctor --ask" in amiss["models"] and not server.requests
    server.script(error(400, "stream_options is not supported"), "ready")
    assert diagnosis(cli, "--ask") == (0, {})
    configure()
    server.script(error(500, "tools param requires --jinja flag"))
    assert "Start llama-server with --jinja" in diagnosis(cli, "--ask")[1]["models"]
    assert server.requests[-1].tool_names


def test_doctor_names_a_proxy_that_stands_before_a_server(cli, server, configure, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.ollama_url)  # it answers a proxy's requests with 404
    configure(provider="ollama", url="http://box.test")
    assert f"the proxy 127.0.0.1:{server.port}, which NO_PROXY" in diagnosis(cli)[1]["models"]
