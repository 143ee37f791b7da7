import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nodwyn.config import edit
from nodwyn.config.load import LiveConfig
from nodwyn.errors import ConfigError, Refused

FILE = """\
# My models.
[servers.router]   # the hosted one
provider = "openai"
url      = "https://r.example/v1"

# Everyday work.
[control]
server = "router"
model = 'small'  # cheap
num_ctx = 8_192

# For hard things.
[models.strong]
server = "router"
model = "big"
labels = ["strong"]  # used by route.scm
efforts = ["low", "high"]
price_input = 3

# Keep the bill down.
[limits]
cost = 2
"""


@pytest.fixture
def config(home):
    home.config_file.write_text(FILE)
    return LiveConfig(home)


def test_editing_a_model_changes_only_its_own_lines(home, config):
    fields = {"labels": ["strong", "code"], "price_input": None, "vision": True, "model": "big"}
    edit.write_model(home, "strong", fields)
    assert home.config_file.read_text() == FILE.replace('["strong"]', '["strong", "code"]').replace(
        "price_input = 3", "vision = true"
    )


def test_a_default_that_was_chosen_by_name_follows_its_entry_and_outlasts_it(home, config):
    edit.write_control(home, name="strong", effort="low")
    home.config_file.write_text(home.config_file.read_text().replace("input = 3", "input = 100"))
    edit.write_model(home, "strong", {"model": "bigger"})
    for _ in range(2):
        control = config().control
        assert (control.model, control.price_input, control.effort) == ("bigger", 100, "low")
        if control.same_as:
            edit.remove_model(home, "strong")
    assert config().model("small").num_ctx == 8192 and "strong" not in config().models


def test_comments_outlast_a_change_to_a_list_and_the_removal_of_their_field(home, config):
    listed = 'labels = [\n  "strong",  # for route.scm\n  "old",\n]'
    text = FILE.replace('labels = ["strong"]  # used by route.scm', listed)
    home.config_file.write_text(text.replace("price_input = 3", "price_input = 3  # in March"))
    edit.write_model(home, "strong", {"labels": ["strong", "code"], "price_input": None})
    text, strong = home.config_file.read_text(), config().model("strong")
    assert (strong.labels, strong.price_input) == (("strong", "code"), None)
    assert '"strong",  # for route.scm\n' in text
    assert "# price_input = 3  # in March\n\n# Keep the bill down.\n[limits]" in text
    edit.write_model(home, "strong", {"labels": None})
    assert "# for route.scm" in home.config_file.read_text()
    assert config().model("strong").labels == ()


def test_a_new_model_goes_at_the_end_and_its_removal_restores_the_file(home, config):
    edit.write_model(home, "gpt-4.1", {"server": "router", "model": "x"})
    added = '\n[models."gpt-4.1"]\nserver = "router"\nmodel = "x"\n'
    assert home.config_file.read_text() == FILE + added
    edit.write_model(home, "gpt-4.1", {"num_ctx": 4096})
    assert home.config_file.read_text() == FILE + added + "num_ctx = 4096\n"
    edit.remove_model(home, "gpt-4.1")
    assert home.config_file.read_text().rstrip() == FILE.rstrip()


def test_removing_a_table_keeps_the_comment_above_the_next(home, config):
    edit.remove_model(home, "strong")
    assert config().models == {}
    assert "# Keep the bill down.\n[limits]" in home.config_file.read_text()


def test_a_bom_crlf_the_mode_and_a_link_survive(home, tmp_path):
    real = tmp_path / "dotfile.toml"
    real.write_bytes(("\ufeff" + FILE).replace("\n", "\r\n").encode())
    real.chmod(0o640)
    home.config_file.symlink_to(real)
    edit.write_model(home, "strong", {"seed": 1})
    expected = "\ufeff" + FILE.replace("price_input = 3\n", "price_input = 3\nseed = 1\n")
    assert real.read_bytes() == expected.replace("\n", "\r\n").encode()
    assert home.config_file.is_symlink() and real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    "models",
    [
        'models = { a = { server = "s", model = "m" } }\n',
        'models.a.server = "s"\nmodels.a.model = "m"\n',
        '[models]\na = { server = "s", model = "m" }\n',
    ],
)
def test_inline_and_dotted_tables_can_be_edited(home, models):
    home.config_file.write_text(models + '[servers.s]\nprovider = "ollama"\nurl = "http://h"')
    edit.write_model(home, "a", {"seed": 7})
    edit.write_model(home, "b", {"server": "s", "model": "n"})
    assert LiveConfig(home)().model("a").seed == 7
    edit.remove_model(home, "a")
    assert list(LiveConfig(home)().models) == ["b"]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("strong", {"labels": ["Bad"]}),
        ("strong", {"server": "absent"}),
        ("strong", {"num_cxt": 1}),
        ("strong", {"labels": [{"a": None}]}),
        ("control", {"server": "router", "model": "m"}),
        ("x]\n[control", {"server": "router", "model": "m"}),
        ("", {"server": "router", "model": "m"}),
    ],
)
def test_an_edit_that_the_loader_refuses_changes_nothing(home, config, name, fields):
    with pytest.raises(ConfigError):
        edit.write_model(home, name, fields)
    assert home.config_file.read_text() == FILE


def test_a_broken_file_is_never_written_over(home):
    home.config_file.write_text("[control")
    with pytest.raises(ConfigError, match="not valid TOML"):
        edit.write_control(home, provider="ollama", url="http://h", model="m")
    assert home.config_file.read_text() == "[control"


def test_an_address_names_the_server_that_the_file_has_there_now(home, config):
    name = edit.write_control(home, provider="openai", url="https://R.example/v1/", model="small")
    assert name == "router"
    assert home.config_file.read_text() == FILE


def test_a_new_address_gets_a_server_named_after_its_host_and_takes_no_others_name(home, config):
    names = [
        edit.write_control(home, provider="openai", url=url, model="m")
        for url in ("https://api.router.example/v1", "https://api.openai.com/v1", "http://[::1]:9")
    ]
    assert names == ["router-2", "openai", "1"]
    assert config().servers["router"].url == "https://r.example/v1"
    assert config().control.server == "1"


def test_a_credential_given_with_the_model_becomes_the_servers(home, config):
    edit.write_control(home, server="router", model="small", credential="r")
    assert config().model("strong").credential == "r"


def test_a_model_with_its_own_address_keeps_its_key_when_it_gets_a_server(home):
    home.config_file.write_text(
        '[control]\nprovider = "openai"\nurl = "https://a.example"\ncredential = "k"\nmodel = "m"'
    )
    edit.write_control(home, provider="openai", url="https://a.example", model="n")
    control = LiveConfig(home)().control
    assert (control.server, control.model, control.credential) == ("a", "n", "k")


def test_another_model_does_not_inherit_the_last_ones_context(home, config):
    edit.write_control(home, server="router", model="other")
    assert config().control.num_ctx is None


@pytest.mark.parametrize("choice", [{"name": "strong"}, {"server": "router", "model": "big"}])
def test_a_default_chosen_from_the_list_keeps_no_copy_of_the_labels(home, config, choice):
    edit.write_control(home, **choice)
    assert (config().control.labels, config().control.price_input) == (("strong",), 3)
    edit.write_model(home, "strong", {"labels": ["new"], "efforts": ["max"]})
    assert (config().control.labels, config().control.efforts) == (("new",), ("max",))


def test_a_server_is_added_and_is_removed_only_when_no_model_needs_it(home, config):
    edit.write_server(home, "local", {"provider": "ollama", "url": "http://localhost:1"})
    edit.write_model(home, "strong", {"server": "local"})
    with pytest.raises(Refused, match="server of strong"):
        edit.remove_server(home, "local")
    edit.remove_model(home, "strong")
    edit.remove_server(home, "local")
    assert list(config().servers) == ["router"]


def test_edits_made_at_once_are_all_kept(home, config):
    fields = {"server": "router", "model": "m"}
    writers = [
        threading.Thread(target=edit.write_model, args=(home, f"m{n}", fields)) for n in range(8)
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert len(config().models) == 9


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text())
def test_any_description_is_read_back_as_it_was_written(home, config, text):
    edit.write_model(home, "strong", {"description": text})
    assert config().model("strong").description == text


def test_an_escape_character_is_written_as_every_toml_reader_takes_it(home, config):
    edit.write_model(home, "strong", {"description": "a\x1bb\\e"})
    assert config().model("strong").description == "a\x1bb\\e"
