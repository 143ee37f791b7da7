import json

import pytest

from nodwyn.config.schema import Server
from nodwyn.egress import keys
from nodwyn.errors import ConfigError, Refused, UsageError

FILE = """\
# For the router.
[[bind]]
class = "main"
dest = "a.example"
methods = ["POST"]  # chat only
positions = ["header:Authorization:Bearer"]

# For the search service.
[[bind]]
class = "search"
dest = "b.example:8443"
methods = ["GET"]
positions = ["header:X-Api-Key"]
"""


def test_binding_again_widens_the_binding_in_place(home):
    home.bindings_file.write_text(FILE)
    for _ in range(2):
        keys.bind(home, "main", "https://A.example/v1")
    assert home.bindings_file.read_text() == FILE.replace('["POST"]', '["POST", "GET"]')


def test_unbinding_removes_one_table_and_keeps_the_others_comments(home):
    home.bindings_file.write_text(FILE)
    assert keys.unbind(home, "main", "b.example") == []
    assert [old.dest for old in keys.unbind(home, "main", "a.example")] == ["a.example"]
    assert home.bindings_file.read_text().endswith(FILE[FILE.index("# For the search") :])
    keys.unbind(home, "search", "b.example")
    assert home.bindings_file.read_text().strip() == "# For the router."  # the file's first


@pytest.mark.parametrize("text", ["bind = []", "", "# none yet"])
def test_a_binding_can_be_added_to_any_empty_file(home, text):
    home.bindings_file.write_text(text)
    keys.bind(home, "main", "::1")
    keys.bind(home, "main", "b.example")
    assert [binding.dest for binding in keys.read_bindings(home)] == ["[::1]", "b.example"]


def test_unbinding_a_servers_address_removes_every_binding_that_covers_it(home):
    for dest in ("a.example", "a.example:8443", "a.example:9443"):
        keys.bind(home, "main", dest)
    keys.unbind(home, "main", "a.example:8443")
    assert keys.why_unbound(home, "main", Server("a", "openai", "https://a.example:8443"))
    assert not keys.why_unbound(home, "main", Server("a", "openai", "https://a.example:9443"))


def test_a_damaged_bindings_file_is_not_written_over(home):
    home.bindings_file.write_text(FILE + "[[bind]]\n")
    with pytest.raises(ConfigError, match=r"\[\[bind\]\] number 3 lacks class"):
        keys.bind(home, "main", "c.example")
    assert home.bindings_file.read_text() == FILE + "[[bind]]\n"


def test_a_new_servers_key_never_replaces_one_that_goes_elsewhere(home):
    home.bindings_file.write_text(FILE)
    assert keys.class_for(home, Server("main", "openai", "https://c.example")) == "main-2"
    assert keys.class_for(home, Server("main", "openai", "https://a.example")) == "main"
    assert keys.class_for(home, Server("Main", "openai", "https://c.example")) == "Main-2"


@pytest.mark.parametrize("value", ["", "two words", "line\nbreak", "ключ", "x" * 9000])
async def test_what_cannot_be_a_key_is_refused_before_the_keychain_is_asked(home, value):
    with pytest.raises(UsageError, match="key is"):
        await keys.save_key(home, "main", value)


async def test_a_key_for_an_unencrypted_address_is_refused(home):
    with pytest.raises(Refused, match="unencrypted"):
        await keys.save_server_key(home, Server("lan", "openai", "http://lan.example"), "value")


def test_the_commands_bind_list_and_unbind_a_key_from_the_environment(cli, key):
    flags = ("--method", "put", "--position", "header:X-Api-Key")
    assert cli("keys", "bind", "main", "a.example", *flags).returncode == 0
    bound = {"dest": "a.example", "methods": ["PUT"], "positions": ["header:X-Api-Key"]}
    assert cli("keys", "--json").stdout == cli("keys", "list", "--json").stdout
    assert json.loads(cli("keys", "list", "--json").stdout) == [
        {"class": "main", "source": "environment", "bindings": [bound]}
    ]
    mistaken = cli("keys", "unbind", "main", "b.example")
    assert mistaken.returncode == 1 and "it may go to a.example" in mistaken.stderr
    assert cli("keys", "unbind", "main", "a.example").returncode == 0
