"""Keys in a real keychain, a locked one, a silent one and none."""

import json
import socket
import subprocess
import sys

import pexpect
import pytest

from tests.support.keychain import keychain as keychain

KEY = "stored-4e1f.Lk88/qz"
LOCK = "import secretstorage as s; s.get_default_collection(s.dbus_init()).lock()"


def files_holding(folder, text):
    return [f for f in folder.rglob("*") if f.is_file() and text.encode() in f.read_bytes()]


def status(cli):
    [row] = json.loads(cli("models", "--json").stdout)
    return row["ok"], row["detail"]


def test_a_key_is_stored_used_and_removed_in_a_real_keychain(
    keychain, home, cli, server, configure
):
    configure(credential="main")
    server.key = KEY
    added = cli("keys", "add", "main", "--bind", "127.0.0.1", stdin=f"\ufeff{KEY}\r\n")
    assert added.returncode == 0, added.stderr
    assert status(cli) == (True, "listed")
    listed = cli("keys", "list")
    assert listed.stdout.split("\n")[1].split() == [
        "main",
        "keychain",
        "127.0.0.1",
        "(POST",
        "GET)",
    ]
    assert KEY not in added.stderr + listed.stdout and not files_holding(home.config_dir, KEY)

    assert cli("keys", "remove", "main").returncode == 0
    assert "[[bind]]" not in home.bindings_file.read_text()
    cli("keys", "bind", "main", "127.0.0.1")
    assert "Run `nodwyn keys add main`, or put it in NODWYN_KEY_MAIN" in status(cli)[1]


def test_a_running_process_takes_up_a_new_key_and_redacts_both(keychain, server, configure, bind):
    configure(credential="main")
    bind()
    program = f"""
import trio
from nodwyn.egress.door import Outbound
from nodwyn.egress.keys import save_key
from nodwyn.services import open_services
async def main():
    async with open_services() as services:
        door, get = services.door, Outbound("GET", "{server.url}/models", credential="main")
        await save_key(services.paths, "unbound", "{KEY}-0")
        await door.prepare()
        for number in (1, 2):
            await save_key(services.paths, "main", f"{KEY}-{{number}}")
            await door.fetch(get, id)
        print(door.redactor.redact("{KEY}-0 {KEY}-1 {KEY}-2"))
trio.run(main)
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.returncode == 0 and KEY not in ran.stdout, ran.stderr
    sent = [request.headers["Authorization"] for request in server.all_requests]
    assert sent == [f"Bearer {KEY}-1", f"Bearer {KEY}-2"]


def test_init_stores_binds_and_tries_a_key_that_is_never_shown(keychain, home, cli, server):
    server.key = KEY
    server.always("ready")
    terminal = pexpect.spawn(sys.executable, ["-m", "nodwyn", "init"], encoding="utf-8", timeout=60)
    shown = ""
    for question, answer in [("Choose", server.url), (r"not shown\): ", KEY), ("Which model", "")]:
        terminal.expect(question)
        shown += terminal.before
        terminal.sendline(answer)
    shown += terminal.read()
    assert terminal.wait() == 0 and "scripted: it answers" in shown and KEY not in shown
    assert f'dest = "127.0.0.1:{server.port}"' in home.bindings_file.read_text()
    assert status(cli) == (True, "listed") and not files_holding(home.config_dir, KEY)


def test_a_locked_keychain_gives_both_ways_out(keychain, cli, configure, server):
    configure(credential="main")
    assert cli("keys", "add", "main", "--bind", "127.0.0.1", stdin=KEY).returncode == 0
    subprocess.run([sys.executable, "-c", LOCK], check=True)
    assert "Unlock it, or put the key in NODWYN_KEY_MAIN" in status(cli)[1]
    assert not server.all_requests


def test_a_keychain_that_never_answers_is_given_up_on(home, monkeypatch):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(home.runtime_dir / "bus"))
        silent.listen()
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={home.runtime_dir}/bus")
        monkeypatch.delenv("PYTHON_KEYRING_BACKEND")
        program = (
            "import sys, nodwyn.cli.main as cli, nodwyn.egress.keychain as keychain\n"
            "keychain.KEYCHAIN_SECONDS = 0.5; sys.exit(cli.main())"
        )
        command = [sys.executable, "-c", program, "keys", "add", "main"]
        ran = subprocess.run(command, input=KEY, capture_output=True, text=True)
    assert ran.returncode == 1
    assert "did not answer, and may be locked. Unlock it, or put the key in" in ran.stderr


@pytest.mark.parametrize("backend", ["fail", "null"])
def test_without_a_keychain_a_key_is_kept_nowhere(home, cli, monkeypatch, backend):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", f"keyring.backends.{backend}.Keyring")
    added = cli("keys", "add", "my.key", "--bind", "a.example", stdin=KEY)
    assert added.returncode == 1 and "no keychain here. Start one" in added.stderr
    assert "NODWYN_KEY_MY_KEY and run `nodwyn keys bind my.key a.example`" in added.stderr
    assert not list(home.config_dir.iterdir())


@pytest.mark.parametrize("words", [["main", KEY], ["sk-" + "a" * 30]])
def test_a_key_given_as_an_argument_is_refused_and_not_repeated(cli, words):
    ran = cli("keys", "add", *words)
    assert ran.returncode == 2 and words[-1] not in ran.stderr
