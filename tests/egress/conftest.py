import os

import pytest

from nodwyn.config.load import LiveConfig
from nodwyn.egress.door import Door


@pytest.fixture(autouse=True)
def sealed_off(monkeypatch, server):
    """No test may reach the machine's own Ollama, proxy or keychain."""
    monkeypatch.setenv("OLLAMA_HOST", server.ollama_url)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.endswith(("_CA_BUNDLE", "_CERT_FILE")):
            monkeypatch.delenv(name)


@pytest.fixture
def key(home, monkeypatch):
    """The key of class `main`. It has no well-known shape, so only its value gives it away."""
    value = "planted/7c1d+Zq09x.Wm4e"
    monkeypatch.setenv("NODWYN_KEY_MAIN", value)
    return value


@pytest.fixture
def bind(home):
    def write(dest="127.0.0.1", methods=("POST", "GET"), position="header:Authorization:Bearer"):
        home.bindings_file.write_text(
            f'[[bind]]\nclass = "main"\ndest = "{dest}"\n'
            f'methods = {list(methods)}\npositions = ["{position}"]\n'
        )

    return write


@pytest.fixture
async def door(home, key):
    door = Door(home, LiveConfig(home))
    yield door
    await door.aclose()
