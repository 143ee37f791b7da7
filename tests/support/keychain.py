"""A real Secret Service: gnome-keyring, unlocked and empty, on a session bus of the test's own."""

import os
import signal
import subprocess
import tempfile

import pytest

from tests.support.needs import need

START = """
printf password | gnome-keyring-daemon --foreground --unlock --components=secrets >/dev/null &
until dbus-send --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.NameHasOwner \
    string:org.freedesktop.secrets | grep -q true; do sleep 0.02; done
echo "$DBUS_SESSION_BUS_ADDRESS"
wait
"""


@pytest.fixture
def keychain(home, monkeypatch):
    need("gnome-keyring-daemon")
    with tempfile.TemporaryDirectory(prefix="keychain-") as folder:
        bus = subprocess.Popen(
            [need("dbus-run-session"), "--", "sh", "-c", START],
            env={"PATH": os.environ["PATH"], "HOME": folder, "XDG_RUNTIME_DIR": folder},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        try:
            monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus.stdout.readline().strip())
            monkeypatch.delenv("PYTHON_KEYRING_BACKEND", raising=False)
            yield
        finally:
            os.killpg(bus.pid, signal.SIGKILL)
            bus.communicate()
