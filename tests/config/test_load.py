import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodwyn.config import files
from nodwyn.config.load import MODEL_RULES, LiveConfig, parse_config
from nodwyn.config.paths import Paths
from nodwyn.config.schema import Config, Limits, Model
from nodwyn.errors import ConfigError

ROUTER = '[servers.router]\nprovider = "openai"\nurl = "https://r.example/v1"\ncredential = "r"\n'
OWN = 'provider = "ollama"\nurl = "http://localhost:1"\nmodel = "m"\n'
ON_ROUTER = 'server = "router"\nmodel = "m"\n'


def load(text):
    return parse_config(text, "my.toml")


def test_control_and_a_named_model_have_one_shape():
    fields = OWN + (
        'credential = "c"\nnum_ctx = 4096\nmax_output = 100\ntemperature = 0\nseed = -1\n'
        'keep_alive = "10m"\nstream = false\nvision = true\nlabels = ["a"]\nefforts = ["low"]\n'
        'effort = "low"\ndescription = "d"\nprice_input = 1\nprice_cached_input = 0.1\n'
        "price_output = 2.5\n"
    )
    config = load(f"[control]\n{fields}[models.other]\n{fields}")
    for name in ("control", "other"):
        assert config.model(name) == Model(
            name=name, provider="ollama", url="http://localhost:1", model="m", credential="c",
            num_ctx=4096, max_output=100, temperature=0, seed=-1, keep_alive="10m", stream=False,
            vision=True, labels=("a",), efforts=("low",), effort="low", description="d",
            price_input=1, price_cached_input=0.1, price_output=2.5,
        )  # fmt: skip


def test_hosts_secrets_and_tools_are_read_in_one_spelling():
    config = load(
        '[sandbox]\nhosts = ["PyPI.org", "*.a.example:8443", "[::1]:80"]\n'
        'secrets = ["./.env", "~/x"]\n[mcp.a]\ncommand = "x"\ntools = ["get_*"]'
    )
    assert config.sandbox.hosts == (("pypi.org", None), ("*.a.example", 8443), ("::1", 80))
    assert config.sandbox.secrets == (".env", str(Path.home() / "x"))
    assert config.mcp["a"].offers("get_row") and not config.mcp["a"].offers("drop")


def test_every_field_of_a_model_has_a_rule():
    assert set(MODEL_RULES) == set(Model.__struct_fields__) - {"name"}


def test_there_is_no_built_in_model_and_the_error_gives_a_table_that_loads():
    with pytest.raises(ConfigError, match=r"nodwyn init.*my\.toml") as caught:
        load("").model("control")
    assert load(str(caught.value).split("\n\n")[1]).control.provider == "ollama"


def test_a_model_takes_its_address_and_key_class_from_its_server():
    model = load(f"{ROUTER}[control]\n{ON_ROUTER}").control
    assert (model.provider, model.url, model.credential) == ("openai", "https://r.example/v1", "r")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"[control]\n{OWN}num_cxt = 1", "[control] has an unknown key 'num_cxt' (did you mean"),
        (f"[models.a]\n{OWN}Vision = true", "'Vision' (did you mean vision?)"),
        (f"[model.a]\n{OWN}", "unknown key 'model' (did you mean models?)"),
        ("[limits]\ntoolcalls = 1", "'toolcalls' (did you mean tool_calls?)"),
        ("[sandbox]\nzzz = 1", "[sandbox] has an unknown key 'zzz'; it takes read, write, network"),
        ('[servers.s]\nbase_url = "x"', "'base_url' (did you mean url?)"),
        ("[control]\nmax_tokens = 1", "'max_tokens' (did you mean max_output?)"),
        ("[control]\ncontextLength = 1", "'contextLength' (did you mean num_ctx?)"),
        ('[control]\napi_key_env = "X"', "run `nodwyn keys add CLASS --bind HOST`"),
        (OWN, "provider is outside any table"),
        (f"[models]\n{OWN}", "[models] needs a name"),
        (f"[models.gpt-4.1]\n{OWN}", 'needs quotes: [models."gpt-4.1"]'),
        (f'[models."a/b"]\n{OWN}', "[models.a/b] needs a name"),
        (f"[[control]]\n{OWN}", "control must be a table"),
        (f"[models.control]\n{OWN}", "[models.control] takes the default model's name"),
        (f'[control]\n{OWN}num_ctx = "8192"', "[control] num_ctx must be a whole number"),
        (f"[control]\n{OWN}num_ctx = true", "[control] num_ctx must be a whole number"),
        (f"[control]\n{OWN}num_ctx = 0", "[control] num_ctx must be a whole number"),
        (f"[control]\n{OWN}num_ctx = 999\nmax_output = 999", "max_output must be below num_ctx"),
        (f"[control]\n{OWN}temperature = nan", "temperature must be a number"),
        (f"[control]\n{OWN}price_input = -1", "price_input must be a number, 0 or more"),
        (f'[control]\n{OWN}keep_alive = "-1"', "keep_alive must be seconds without quotes"),
        (f'[control]\n{OWN}stream = "false"', "stream must be true or false"),
        (f'[control]\n{OWN}labels = ["Code"]', "labels must be a list of words"),
        (f'[control]\n{OWN}labels = ["-a"]', "labels must be a list of words"),
        (f'[control]\n{OWN}labels = ["a\\n"]', "labels must be a list of words"),
        (f'[control]\n{OWN}labels = "code"', "labels must be a list of words"),
        (f'[control]\n{OWN}labels = ["a", "a"]', "labels: an item is repeated"),
        (f'[control]\n{OWN}efforts = ["low"]\neffort = "max"', "effort must be one of low"),
        ('[control]\nmodel = "m"', "[control] lacks provider and url"),
        ('[control]\nprovider = "ollama"', "[control] lacks model"),
        ('[servers.s]\nprovider = "vllm"', '[servers.s] provider must be one of "ollama" (Ol'),
        ('[servers.s]\nurl = "localhost:8080"', "url: a URL must start with http:// or https://"),
        ('[servers.s]\nurl = "http://h:99999"', "url: a URL needs a valid host and port"),
        (f'{ROUTER}[control]\n{ON_ROUTER}url = "http://h"', "names a server and also sets url"),
        (f'{ROUTER}[control]\n{ON_ROUTER}provider = "openai"', "also sets provider"),
        (f'{ROUTER}[control]\n{ON_ROUTER}credential = "c"', "also sets credential"),
        (f'{ROUTER}[control]\nserver = "ruoter"\nmodel = "m"', "ruoter] (did you mean router?)"),
        ('[sandbox]\nread = ["data"]', "read: a folder must start with / or ~/"),
        ('[egress]\nallow = ["https://a.example/x"]', "no path; write https://a.example"),
        ('[egress]\nallow = ["*.example"]', "allow: a URL needs a valid host"),
        ('[approvals]\nmode = "yolo"', 'mode must be "auto", "ask" or "plan"'),
        ('[approvals]\ndeny = "rm"', "deny must be a list"),
        ('[approvals]\ndeny = ["Bash(rm:*)"]', "deny: a rule is the first words of one command"),
        ('[approvals]\ndeny = ["git push:*"]', "deny: a rule is the first words of one command"),
        ('[approvals]\nask = ["curl | sh"]', "ask: a rule is the first words of one command"),
        ('[approvals]\ndeny = ["git\xa0push"]', "no-break space"),
        ('[approvals]\nallow = [" "]', "allow: a rule is the first words of one command"),
        ('[approvals]\nallow = ["echo \'a"]', "quote that is not closed"),
        ('[sandbox]\nhosts = ["https://a.example/x"]', "without its scheme or path: a.example"),
        ('[sandbox]\nhosts = ["*"]', "hosts: a host is one exact name"),
        ('[sandbox]\nenv = ["A=b"]', "env must be a list of names"),
        (f'[models.a]\n{OWN}[control]\nsame_as = "b"', "same_as names no [models.b]"),
        (f'[models.a]\n{OWN}[control]\nsame_as = "a"\nmodel = "m"', "also sets model"),
        ('[models.a]\nsame_as = "a"', "goes round in a circle"),
        ("[mcp.a]", "[mcp.a] needs either command or url"),
        ('[mcp.a]\ncommand = "x"\ncredential = "c"', "a key is never given to a program"),
        ("[control\n", "at the end of a table declaration (at line 1"),
        ("[control]\rmodel = 1", "; save it with LF or CRLF"),
        ("```toml\n[control]\n```", "; remove the ``` lines"),
        ("[control]\nmodel = “m”", "; use straight quotes"),
        ('[control]\r\nmodel =\xa0"m"\r\n', "no-break"),
        ("[control]\nprovider = ollama", "; put text in quotes"),
        ("a = " + "[" * 5000, "my.toml"),
        ("[limits]\ntokens = " + "9" * 5000, "is not valid TOML"),
    ],
    ids=lambda value: value[-40:],
)  # fmt: skip
def test_a_mistake_is_reported_with_its_file_table_and_cure(text, message):
    with pytest.raises(ConfigError) as caught:
        load(text)
    assert str(caught.value).startswith("my.toml")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "line",
    [
        'api_key = "{}"',
        'credential = "{}"',
        'credential = "sk-{}"',
        'url = "https://me:{}@h.example"',
        'url = "https://h.example/v1?key={}"',
    ],
)
def test_a_key_pasted_into_the_config_is_refused_and_not_repeated(line):
    pasted = "Q7w" * 11
    with pytest.raises(ConfigError) as caught:
        load("[servers.s]\n" + line.format(pasted))
    assert pasted not in str(caught.value)


def test_labels_and_efforts_come_from_another_entry_for_the_same_model_only_when_absent():
    config = load(
        f'{ROUTER}[control]\nprovider = "openai"\nurl = "https://R.example:443/v1/"\nmodel = "m"\n'
        f'[models.a]\n{ON_ROUTER}labels = ["strong"]\nefforts = ["low", "high"]\n'
        f'[models.b]\n{ON_ROUTER}labels = ["own"]\n'
        '[models.c]\nserver = "router"\nmodel = "another"\n'
    )
    assert [(model.labels, model.efforts) for model in config.entries] == [
        (("strong",), ("low", "high")),
        (("strong",), ("low", "high")),
        (("own",), ("low", "high")),
        ((), ()),
    ]


def test_any_model_on_a_server_can_be_chosen_and_takes_its_entrys_settings():
    config = load(f"{ROUTER}[models.a]\n{ON_ROUTER}num_ctx = 4096")
    assert (config.model_on("router", "m").name, config.model_on("router", "m").num_ctx) == (
        "router/m",
        4096,
    )
    assert (config.model_on("router", "x").credential, config.model_on("router", "x").num_ctx) == (
        "r",
        None,
    )
    with pytest.raises(ConfigError, match="did you mean router"):
        config.model_on("rooter", "m")


def test_limits_sandbox_egress_and_mcp_are_read():
    config = load(
        '[limits]\ncost = 0.5\n[sandbox]\nwrite = ["~/out"]\nnetwork = false\n'
        '[egress]\nallow = ["Docs.example", "http://localhost:81/"]\n'
        '[mcp.db]\ncommand = "db"\nargs = ["-r"]\n[mcp.db.env]\nA = "b"\n'
    )
    assert config.limits == Limits(tool_calls=500, requests=1000, cost=0.5)
    assert (config.sandbox.write, config.sandbox.network) == ((str(Path.home() / "out"),), False)
    assert config.egress_allow == ("https://docs.example", "http://localhost:81")
    assert (config.mcp["db"].args, config.mcp["db"].env) == (("-r",), {"A": "b"})


VALUES = st.booleans() | st.integers() | st.text(max_size=8) | st.lists(st.text(max_size=3))


@given(st.dictionaries(st.sampled_from(list(MODEL_RULES)), VALUES, max_size=2))
def test_any_value_in_any_field_loads_or_gets_a_config_error(fields):
    table = {"provider": "ollama", "url": "http://h", "model": "m"} | fields
    try:
        config = load("[control]\n" + "\n".join(f"{k} = {json.dumps(v)}" for k, v in table.items()))
    except ConfigError as error:
        assert str(error).startswith("my.toml")
    else:
        assert config.control.model == table["model"]


def test_a_hand_edit_is_seen_at_once_even_with_the_same_size(home):
    config = LiveConfig(home)
    assert config() == Config(file=str(home.config_file))
    for requests in range(1, 10):
        home.config_file.write_text(f"[limits]\nrequests = {requests}")
        assert config().limits.requests == requests
    home.config_file.write_text("[limits")
    for _ in range(2):
        with pytest.raises(ConfigError):
            config()
    home.config_file.unlink()
    assert config().limits == Limits()


def test_a_settled_file_is_not_read_again(home, monkeypatch):
    home.config_file.write_text("[limits]\nrequests = 1")
    monkeypatch.setattr(files, "COARSEST_TICK_NS", -(10**9))
    monkeypatch.setattr(files, "FINE_TICK_NS", -(10**9))
    config = LiveConfig(home)
    first = config()
    monkeypatch.setattr(files, "read_settings", None)
    assert config() is first


def test_a_file_with_a_bom_crlf_and_other_scripts_loads(home):
    text = f'\ufeff[models."モデル"]\n{OWN}description = "größer"'.replace("\n", "\r\n")
    home.config_file.write_bytes(text.encode())
    assert LiveConfig(home)().model("モデル").description == "größer"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda file: file.write_bytes("[limits]".encode("utf-16")), "save it as UTF-8"),
        (lambda file: file.write_bytes(b"#" * (files.MAX_SETTINGS_BYTES + 1)), "larger than 1 MB"),
        (Path.mkdir, "not a regular file"),
        (os.mkfifo, "not a regular file"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(home, make, message):
    make(home.config_file)
    with pytest.raises(ConfigError, match=message):
        LiveConfig(home)()


def test_the_platforms_folders_are_used_without_nodwyn_home(monkeypatch, tmp_path):
    monkeypatch.delenv("NODWYN_HOME", raising=False)
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    for kind in ("CONFIG", "DATA", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind))
    paths = Paths.find()
    assert paths.config_file == tmp_path / "CONFIG/nodwyn/config.toml"
    assert paths.sessions_dir == tmp_path / "DATA/nodwyn/sessions"
    assert paths.socket == tmp_path / "DATA/nodwyn/daemon.sock"
    assert not list(tmp_path.iterdir())


def test_a_home_under_an_unknown_user_is_a_plain_path():
    assert Paths.under("~no-such-user/x").config_dir.parts[-2:] == ("~no-such-user", "x")
