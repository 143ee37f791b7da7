import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trio

from nodwyn.tools.sandbox.bubblewrap import probe
from tests.support.needs import lacking, need
from tests.tools.conftest import either_view, open_tools, tools  # noqa: F401

GIT = "[user]\nname = Me\nemail = me@example.test\n[init]\ndefaultBranch = main\n"


@pytest.fixture(autouse=True)
def sandboxed():
    if why := trio.run(probe):
        lacking(f"bubblewrap: {why}")


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    folder = tmp_path / "user"
    folder.mkdir()
    (folder / ".gitconfig").write_text(GIT)
    monkeypatch.setenv("HOME", str(folder))
    for name in list(os.environ):
        if name.startswith("XDG_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    return folder


def on_host(folder, command):
    need("git")
    return subprocess.check_output(["bash", "-ec", command], cwd=folder, text=True).strip()


class Listener(ThreadingHTTPServer):
    """A web server on loopback that keeps each request. As a proxy, it plays every host itself."""

    def __init__(self):
        requests = self.requests = []

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                requests.append(f"{self.requestline}\n{self.headers}{body.decode('latin-1')}")
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nserved")

            do_POST = do_GET

            def do_CONNECT(self):
                requests.append(f"{self.requestline}\n{self.headers}")
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")

        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_port
        self.url = f"http://127.0.0.1:{self.port}/"


@pytest.fixture
def listener():
    need("curl")
    with Listener() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
