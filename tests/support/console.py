"""Aids for tests of the web console: the real command, a real browser, and a bare client."""

import contextlib
import http.client
import json
import socket
import subprocess
import sys
from urllib.parse import urlsplit

from wsproto import ConnectionType, WSConnection, events

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
PATIENCE = 30


@contextlib.contextmanager
def _launched(engine, program, **options):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright[engine].launch(executable_path=program, **options)
        yield browser
        browser.close()


def chromium(program, **options):
    return _launched("chromium", program, args=CHROMIUM_FLAGS, **options)


def firefox(program, **options):
    """A stock Firefox, which Playwright drives over WebDriver BiDi."""
    return _launched("firefox", program, channel="moz-firefox", **options)


def add_authenticator(page):
    """Chromium's virtual authenticator, standing in for a phone's fingerprint reader."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("WebAuthn.enable")
    options = {
        "protocol": "ctap2",
        "transport": "internal",
        "hasResidentKey": True,
        "hasUserVerification": True,
        "isUserVerified": True,
    }
    devtools.send("WebAuthn.addVirtualAuthenticator", {"options": options})


class Console:
    """`nodwyn console`, once it has printed its address."""

    def __init__(self, paths, *options, **popen):
        command = [sys.executable, "-m", "nodwyn", "console", "--no-open", *map(str, options)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.paths = paths
        self.process = subprocess.Popen(command, text=True, **pipes, **popen)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.communicate()[1]
        self.origin = self.link.partition("/#")[0]
        self.port = urlsplit(self.origin).port

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.stop()

    def stop(self):
        if self.process.returncode is None:
            self.process.terminate()
            try:
                self.said = self.process.communicate(timeout=PATIENCE)[1]
            finally:
                self.process.kill()
            assert "Traceback" not in self.said, self.said

    def call(self, method, /, **params):
        """Ask over the daemon's socket, as this computer."""
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as lines:
            link.connect(str(self.paths.socket))
            link.sendall(_request(method, params).encode() + b"\n")
            answer = json.loads(lines.readline())
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def invitation(self, passkey=False):
        return self.call("devices.invite", passkey=passkey)["url"]

    def fetch(self, path, body=None, **headers):
        """Gives the response, with `.text`. A header of None is left out."""
        headers = {"Origin": self.origin} | headers
        data = body if isinstance(body, bytes | None) else json.dumps(body)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as link:
            given = {name: value for name, value in headers.items() if value is not None}
            link.request("GET" if body is None else "POST", path, data, given)
            response = link.getresponse()
            response.text = response.read().decode()
            return response

    def token(self, link, name="Phone"):
        step = "ticket" if "#ticket=" in link else "invitation"
        response = self.fetch(f"/auth/{step}", {"secret": secret_of(link), "name": name})
        assert response.status == 200, response.text
        return json.loads(response.text)["token"]

    def websocket(self, token, origin="", host=None):
        link = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        origin = self.origin if origin == "" else origin
        return WebSocket(link, host or f"127.0.0.1:{self.port}", origin, token)


class WebSocket:
    def __init__(self, link, host, origin, token):
        self._link, self._protocol = link, WSConnection(ConnectionType.CLIENT)
        headers = [(b"origin", origin.encode())] if origin else []
        names = ["nodwyn", f"token.{token}"] if token else []
        self._send(events.Request(host, "/ws", extra_headers=headers, subprotocols=names))
        self.accepted = isinstance(self._next(), events.AcceptConnection)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._link.close()

    def call(self, method, /, **params):
        self._send(events.TextMessage(_request(method, params)))
        return self.receive()

    def receive(self):
        """The next frame, or None once the daemon has closed the connection."""
        text = ""
        while isinstance(event := self._next(), events.TextMessage):
            text += event.data
            if event.message_finished:
                return json.loads(text)
        return None

    def _send(self, event):
        self._link.sendall(self._protocol.send(event))

    def _next(self):
        while (event := next(self._protocol.events(), None)) is None:
            self._protocol.receive_data(self._link.recv(65536) or None)
        return event


def secret_of(link):
    return link.partition("=")[2]


def _request(method, params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
