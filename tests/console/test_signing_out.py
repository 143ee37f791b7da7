"""What a device can still do once its standing has ended. The model is scripted."""

import socket
import threading
import time

import trio

from nodwyn.daemon.client import connect
from nodwyn.daemon.devices import Passkey
from nodwyn.daemon.server import serving
from nodwyn.daemon.web import access
from nodwyn.daemon.web.site import SITES
from tests.support.console import PATIENCE, Console, WebSocket
from tests.support.scripted import reply


def test_a_revoked_devices_queued_message_is_not_sent(console, configure, server, project):
    configure()
    server.script(reply("slow", hold=(release := threading.Event())))
    server.always("done")
    task = console.call("session.open", repo=str(project))["id"]
    console.call("session.send", id=task, text="first")
    for name in ("Lost", "Kept"):
        with console.websocket(console.token(console.invitation(), name)) as phone:
            assert phone.call("session.send", id=task, text=f"from {name}")["result"]["queued"]
    console.call("devices.revoke", device="Lost")
    release.set()
    deadline = time.monotonic() + PATIENCE
    while (info := console.call("session.info", id=task))["busy"] or info["queued"]:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert [request.messages[-1]["content"] for request in server.requests] == [
        "first",
        "from Kept",
    ]


async def test_an_open_page_is_disconnected_when_its_passkey_sign_in_ends(home, monkeypatch):
    async with serving(home) as hub, connect(home) as client:
        await client.call("console.serve")
        site = SITES[hub]
        token = site.access.passkey_token(site.access.devices.add("Phone", Passkey("id", b"", 0)))
        port, later = site.listening.ports[0], time.time() + access.PASSKEY_TOKEN_SECONDS + 1

        def use_page():
            link = socket.create_connection(("127.0.0.1", port), PATIENCE)
            with WebSocket(link, f"127.0.0.1:{port}", site.listening.local, token) as page:
                assert "result" in page.call("hello")
                monkeypatch.setattr(site.access._tokens, "_clock", lambda: later)
                assert page.receive() is None

        await trio.to_thread.run_sync(use_page)
        assert home.console_ports_file.read_text() == str(port)
    assert not home.console_ports_file.exists()


def test_a_restart_keeps_the_port_that_paired_browsers_know_unless_it_is_taken(home):
    with Console(home) as first:
        token = first.token(first.invitation())
    with Console(home) as second, second.websocket(token) as page:
        assert second.port == first.port and page.accepted
    with socket.create_server(("127.0.0.1", first.port)), Console(home) as third:
        assert third.port != first.port
