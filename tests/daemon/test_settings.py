"""Editing the config over the socket. Every server here is scripted."""

import tomllib

import pytest
import trio

from nodwyn.config.load import MODEL_RULES
from nodwyn.daemon.client import connect
from nodwyn.daemon.methods.settings import ModelFields
from nodwyn.errors import ConfigError, NodwynError, Refused
from nodwyn.log import events as ev
from tests.support.daemon import Task, daemon_process
from tests.support.scripted import error

KEY, OTHER_KEY = "typed-9d2e.Hh41/one", "typed-7a0b.Jj52/two"
BY_HAND = """\
# My models.
[servers.mine]   # the one in the shed
provider = "openai"
url      = "{url}/"

# The good one.
[models.strong]
server = "mine"
model  = "big"  # costs money
num_ctx = 65536
labels = ["strong"]

[limits]
requests = 7
"""


def tables(home):
    return tomllib.loads(home.config_file.read_text())


@pytest.fixture
def by_hand(home, server):
    home.config_file.write_text(text := BY_HAND.format(url=server.url))
    return text


@pytest.fixture
async def keyed(keychain, home):
    """A client of a daemon in its own process, which has a real keychain."""
    with daemon_process():
        async with connect(home) as client:
            yield client


def test_every_field_of_a_model_can_be_written():
    assert set(ModelFields.__struct_fields__) == set(MODEL_RULES)


async def test_first_set_up_makes_a_server_named_after_its_host(client, home, server, open_task):
    empty = await client.call("settings.read")
    assert (empty["control"], empty["servers"], empty["error"]) == (None, {}, None)
    saved = await client.call(
        "settings.control.write", provider="openai", url=server.url, model="m"
    )
    assert saved["server"] == "127-0-0-1"
    assert tables(home) == {
        "servers": {"127-0-0-1": {"provider": "openai", "url": server.url}},
        "control": {"server": "127-0-0-1", "model": "m"},
    }
    server.script("hello")
    await (await open_task()).say("hello")


async def test_an_address_finds_the_server_that_was_just_added_by_hand(client, home, server):
    await client.call("settings.read")
    home.config_file.write_text(text := BY_HAND.format(url=server.url))
    saved = await client.call(
        "settings.control.write", provider="openai", url=server.url, model="m"
    )
    assert saved["server"] == "mine" and home.config_file.read_text().startswith(text)
    assert saved["settings"]["control"] == {"server": "mine", "model": "m"}


async def test_a_default_chosen_from_the_list_keeps_no_copy_of_its_labels(client, home, by_hand):
    await client.call("settings.control.write", name="strong")
    await client.call("settings.model.write", name="strong", labels=["code"])
    assert "labels" not in tables(home)["control"]
    rows = await client.call("models.status", probe=False)
    assert [(row["name"], row["labels"]) for row in rows] == [
        ("control", ["code"]),
        ("strong", ["code"]),
    ]


async def test_an_edit_changes_its_fields_and_no_other_byte(client, home, by_hand):
    await client.call("settings.model.write", name="strong", labels=["code"], num_ctx=None)
    wanted = by_hand.replace('["strong"]', '["code"]').replace("num_ctx = 65536\n", "")
    assert home.config_file.read_text() == wanted


@pytest.mark.parametrize(
    ("method", "params", "advice"),
    [
        ("model.write", {"name": "strong", "labels": ["Strong"]}, "labels must be"),
        ("model.write", {"name": "strong", "labels": ["a", "a"]}, "repeated"),
        ("model.write", {"name": "control", "server": "mine", "model": "m"}, "rename it"),
        ("model.write", {"name": "new", "server": "minee", "model": "m"}, "did you mean mine"),
        ("model.write", {"name": 'a"]\n[limits', "server": "mine", "model": "m"}, "needs a name"),
        ("model.remove", {"name": "storng"}, "did you mean strong"),
        ("server.write", {"name": "new", "provider": "openai"}, "lacks url"),
        ("server.remove", {"name": "mine"}, "server of strong"),
        ("control.write", {"server": "mine"}, "which model"),
    ],
)
async def test_an_edit_that_the_loader_would_refuse_changes_nothing(
    client, home, by_hand, method, params, advice
):
    with pytest.raises(NodwynError, match=advice):
        await client.call(f"settings.{method}", **params)
    assert home.config_file.read_text() == by_hand


async def test_models_and_servers_are_added_at_once_and_removed(client, home, by_hand, other):
    await client.call("settings.server.write", name="lab", provider="ollama", url=other.ollama_url)
    names = [f"qwen2.5-{n}" for n in range(8)]

    async def add(name):
        await client.call("settings.model.write", name=name, server="lab", model=name)

    async with trio.open_nursery() as nursery:
        for name in names:
            nursery.start_soon(add, name)
    assert set((await client.call("settings.read"))["models"]) == {"strong", *names}
    assert [row["name"] for row in await client.call("models.servers")] == ["mine", "lab"]

    for name in names:
        await client.call("settings.model.remove", name=name)
    await client.call("settings.server.remove", name="lab")
    assert home.config_file.read_text().rstrip() == by_hand.rstrip()


async def test_a_broken_file_is_reported_and_never_written_over(client, home):
    home.config_file.write_text("[control\n")
    assert "not valid TOML" in (await client.call("settings.read"))["error"]
    with pytest.raises(ConfigError, match="not valid TOML"):
        await client.call("settings.model.write", name="a", model="b")
    assert home.config_file.read_text() == "[control\n"


async def test_status_says_which_models_answer(client, models, other):
    other.models = {"big": None}
    rows = {row["name"]: row for row in await client.call("models.status")}
    assert [rows[name]["ok"] for name in ("control", "strong", "small")] == [True, True, False]
    assert rows["strong"]["host"] == f"127.0.0.1:{other.port}"
    assert rows["strong"]["efforts"] == ["low", "high"]
    assert "does not list little" in rows["small"]["detail"]


async def test_a_server_that_will_not_list_says_so_and_an_id_can_be_typed(
    client, models, other, open_task
):
    other.routes["/v1/models"] = error(404, "no list here")
    offered = await client.call("models.offered", server="far")
    assert offered["models"] == [] and "no list here" in offered["error"]
    await (await open_task(server="far", model="typed")).say("hello")
    with pytest.raises(ConfigError, match="did you mean far"):
        await client.call("models.offered", server="fra")


async def test_a_key_is_bound_as_it_is_saved_and_never_comes_back(keyed, home, project, server):
    server.key = KEY
    server.script("hello")
    address = {"provider": "openai", "url": server.url}
    saved = await keyed.call("settings.control.write", **address, model="scripted", key=KEY + "\n")
    state = saved["settings"]["servers"][saved["server"]]
    assert (state["has_key"], state["bound"], saved["notice"]) == (True, True, None)

    offered = await keyed.call("models.offered", server=saved["server"])
    assert [model["id"] for model in offered["models"]] == ["scripted"]
    await (await Task.open(keyed, home, project)).say("hello")
    assert KEY not in repr([saved, await keyed.call("settings.read")])
    files = [file for file in home.data_dir.rglob("*") if file.is_file()]
    assert [file for file in files if KEY.encode() in file.read_bytes()] == []

    server.key = OTHER_KEY
    await keyed.call("settings.control.write", key=OTHER_KEY)
    assert (await keyed.call("models.status"))[0]["ok"]


async def test_a_key_does_not_follow_its_server_to_another_address(
    keyed, home, project, server, other
):
    write = "settings.server.write"
    await keyed.call(write, name="a", provider="openai", url=server.url, key=KEY)
    await keyed.call(write, name="b", provider="openai", url=server.url, credential="a")
    moved = await keyed.call(write, name="a", url=other.url)
    assert "not bound" in moved["notice"] and not moved["settings"]["servers"]["a"]["bound"]
    task = await Task.open(keyed, home, project, server="a", model="m")
    await task.call("session.send", text="hello")
    assert "not bound" in (await task.next(ev.TurnEnd)).error
    assert other.all_requests == []

    # Nor does the key that is given for the new address go to the old one.
    assert (await keyed.call(write, name="a", key=OTHER_KEY))["notice"] is None
    for name in ("a", "b"):
        await keyed.call("models.offered", server=name)
    sent = [host.all_requests[-1].headers["Authorization"] for host in (server, other)]
    assert sent == [f"Bearer {KEY}", f"Bearer {OTHER_KEY}"]
    assert (
        "nodwyn keys remove a" in (await keyed.call("settings.server.remove", name="b"))["notice"]
    )


async def test_with_no_keychain_nothing_is_saved_and_the_error_says_what_to_do(
    client, home, by_hand
):
    with pytest.raises(Refused, match="NODWYN_KEY_MINE"):
        await client.call("settings.control.write", server="mine", model="m", key=KEY)
    assert home.config_file.read_text() == by_hand and not home.bindings_file.exists()


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("server.write", {"name": "mine", "key": f"{KEY} {KEY}"}),
        ("server.write", {"name": "mine", "key": [KEY]}),
        ("server.write", {"name": KEY, "key": KEY}),
        ("server.write", {"name": "mine", "credential": KEY, "key": KEY}),
        ("server.write", {"name": "mine", "url": "http://unencrypted.invalid", "key": KEY}),
        ("server.write", {"name": "mine", KEY: 1, "key": KEY}),
        ("control.write", {"server": KEY, "model": "m", "key": KEY}),
        ("model.write", {"name": "strong", "key": KEY}),
    ],
)
async def test_no_error_repeats_a_key(client, home, by_hand, method, params):
    with pytest.raises(NodwynError) as raised:
        await client.call(f"settings.{method}", **params)
    assert KEY not in str(raised.value) and raised.value.kind != "internal"
    assert home.config_file.read_text() == by_hand
