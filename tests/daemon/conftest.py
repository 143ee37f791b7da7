import pytest

from nodwyn.daemon.client import connect
from nodwyn.daemon.server import serving
from tests.support.daemon import Task, wire_to
from tests.support.keychain import keychain as keychain
from tests.support.scripted import ScriptedServer


@pytest.fixture(autouse=True)
def no_keychain(monkeypatch):
    """Only the `keychain` fixture's own can be reached, never the machine's."""
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")


@pytest.fixture
async def hub(home):
    """A daemon in this process, on its real socket."""
    async with serving(home) as hub:
        yield hub


@pytest.fixture
async def client(hub, home):
    async with connect(home) as client:
        assert client.remote
        yield client


@pytest.fixture
async def wire(hub, home):
    async with wire_to(home) as wire:
        yield wire


@pytest.fixture
def open_task(client, home, project):
    return lambda **params: Task.open(client, home, project, **params)


@pytest.fixture
def other():
    """A second scripted server, on another port."""
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture
def models(configure, server, other):
    """[control] is on `server`, and the named models are on `other`. Call it to add tables."""

    def write(extra="", **control):
        tables = f"""
[servers.far]
provider = "openai"
url = "{other.url}"

[models.strong]
server = "far"
model = "big"
num_ctx = 1048576
labels = ["strong", "code"]
efforts = ["low", "high"]

[models.small]
server = "far"
model = "little"
num_ctx = 8192
description = "Quick and cheap"
"""
        configure(tables + extra, **control)

    write()
    server.always("from the default")
    other.always("from afar")
    return write
