"""`nodwyn console` and `nodwyn devices`, as a client without a browser meets them."""

import json
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from nodwyn.cli.main import parser_for
from nodwyn.daemon.web.access import MAX_ATTEMPTS_PER_MINUTE
from nodwyn.daemon.web.listening import Where
from tests.support.console import PATIENCE, Console, secret_of
from tests.support.daemon import daemon_process


def test_only_a_token_from_the_consoles_own_page_opens_the_socket(console):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/#ticket=[\w-]{43}", console.link)
    token = console.token(console.link)
    assert console.fetch("/auth/ticket", {"secret": secret_of(console.link)}).status == 403
    refused = [
        {"token": None},
        {"token": "wrong"},
        {"token": secret_of(console.invitation())},
        {"token": token, "origin": None},
        {"token": token, "origin": "null"},
        {"token": token, "origin": f"http://127.0.0.1:{console.port + 1}"},
        {"token": token, "host": f"other.example:{console.port}"},
    ]
    for attempt in refused:
        with console.websocket(**attempt) as websocket:
            assert not websocket.accepted, attempt
    with console.websocket(token) as websocket:
        assert websocket.call("hello")["result"]["via"] == "local"


def test_pages_carry_the_policy_and_bad_requests_get_a_plain_refusal(console):
    page = console.fetch("/")
    policy = page.headers["Content-Security-Policy"]
    assert page.status == 200 and "default-src 'none'" in policy and "unsafe" not in policy
    assert console.fetch("/", Host="other.example").status == 403
    assert console.fetch("/../cli/main.py").status == 404
    ticket = {"secret": secret_of(console.link)}
    assert console.fetch("/auth/ticket", ticket, Origin="https://other.example").status == 403
    assert console.fetch("/auth/ticket", ticket, Origin=None).status == 403
    for body in (b"", b"\xff", b'{"secret": 1}', b'{"secret": "\\ud83d"}', b" " * 70_000):
        assert console.fetch("/auth/ticket", body).status == 400
    signed_in = console.fetch("/auth/ticket", ticket)
    assert signed_in.status == 200 and "Set-Cookie" not in signed_in.headers


def test_a_client_that_speaks_badly_or_hangs_up_disturbs_no_other(console):
    host = f"Host: 127.0.0.1:{console.port}\r\nOrigin: {console.origin}\r\n"
    requests = [
        b"\x16\x03\x01 https typed for http",
        f"GET /h\xe9llo HTTP/1.1\r\n{host}\r\n".encode(),
        f"GET /%ff%00 HTTP/1.1\r\n{host}\r\n".encode(),
        f"POST /auth/ticket HTTP/1.1\r\n{host}Content-Length: 9\r\n\r\n{{".encode(),
        f"GET /ws HTTP/1.1\r\n{host}Connection: upgrade\r\nUpgrade: websocket\r\n\r\n".encode(),
        b"GET / HTTP/1.0\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: \xff\r\n\r\n",
    ]
    with console.websocket(console.token(console.link)) as websocket:
        for request in requests:
            with socket.create_connection(("127.0.0.1", console.port), PATIENCE) as link:
                link.sendall(request)
                link.shutdown(socket.SHUT_WR)
                assert not link.recv(100).startswith((b"HTTP/1.1 200", b"HTTP/1.1 5"))
            assert websocket.call("hello")["result"]["via"] == "local", request


def test_failed_sign_ins_are_limited_without_signing_anyone_out(console):
    token = console.token(console.link)
    for _ in range(MAX_ATTEMPTS_PER_MINUTE):
        assert console.fetch("/auth/invitation", {"secret": "x", "name": "y"}).status == 403
    right = {"secret": secret_of(console.invitation()), "name": "Phone"}
    assert console.fetch("/auth/invitation", right).status == 429
    with console.websocket(token) as websocket:
        assert websocket.accepted


def test_a_passkey_is_enrolled_only_with_an_invitation_that_says_so(console):
    def step(name, **body):
        return console.fetch(f"/auth/passkey/{name}", {"name": "Phone", **body})

    assert step("enrol-options").status == 403
    assert step("enrol-options", secret=secret_of(console.invitation())).status == 403
    secret = secret_of(console.invitation(passkey=True))
    options = json.loads(step("enrol-options", secret=secret).text)
    assert options["authenticatorSelection"]["userVerification"] == "required"
    attempt = {"secret": secret, "challenge": options["challenge"], "credential": {"id": "x"}}
    assert "not accepted" in step("enrol", **attempt).text
    assert "expired" in step("enrol", **attempt).text  # a challenge serves once
    assert console.call("devices.list") == []


def test_the_commands_invite_list_and_revoke_a_device(console, cli):
    invited = cli("devices", "invite")
    assert "█▀▀▀▀▀█" in invited.stderr and "once, within 10 minutes" in invited.stderr
    token = console.token(invited.stdout.strip(), "Phone\x1b[2J")
    assert (
        console.fetch(
            "/auth/invitation", {"secret": secret_of(invited.stdout.strip()), "name": "x"}
        ).status
        == 403
    )
    with console.websocket(token) as websocket:
        hello = websocket.call("hello")["result"]
        assert hello["via"] == "invite"  # though it comes from loopback
        for closed in ("session.model.set", "devices.invite", "console.serve", "settings.read"):
            assert closed not in hello["methods"]
            assert websocket.call(closed)["error"]["data"]["kind"] == "forbidden"
        listed = cli("devices", "list").stdout
        assert re.fullmatch(r"ID .*\n\w{8}  invite +connected +Phone\\x1b\[2J\n", listed)
        assert cli("devices", "revoke", listed.split()[4]).returncode == 0
        assert websocket.receive() is None
    with console.websocket(token) as websocket:
        assert not websocket.accepted


def test_a_restart_keeps_devices_and_forgets_this_computers_tokens(home, cli):
    with Console(home) as first:
        ours, theirs = first.token(first.link), first.token(first.invitation())
    assert first.process.returncode == 0
    assert [device["name"] for device in json.loads(cli("devices", "list", "--json").stdout)] == [
        "Phone"
    ]
    assert "start nodwyn console first" in cli("devices", "invite").stderr
    with Console(home) as second, second.websocket(ours) as old, second.websocket(theirs) as kept:
        assert (old.accepted, kept.accepted) == (False, True)


def test_it_joins_a_daemon_which_serves_the_web_only_while_it_runs(home, cli):
    with daemon_process() as daemon, Console(home) as first, Console(home) as second:
        assert first.origin == second.origin and first.link != second.link
        assert "already served" in cli("console", "--no-open", "--port", first.port).stderr
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait(PATIENCE) == 130
        with second.websocket(second.token(second.link)) as websocket:
            assert websocket.call("hello")["result"]["pid"] == daemon.pid
            second.stop()
            assert websocket.receive() is None
        with Console(home) as third:
            assert third.fetch("/").status == 200
            daemon.terminate()
            assert third.process.wait(PATIENCE) == 0


def test_a_port_in_use_or_a_missing_certificate_is_explained(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = cli("console", "--no-open", "--port", taken.getsockname()[1])
    assert refused.returncode == 1 and "choose another --port" in refused.stderr
    refused = cli(
        "console", "--no-open", "--cert", "a.pem", "--key", "b.pem", "--name", "localhost"
    )
    assert (
        refused.returncode == 2 and "a.pem" in refused.stderr and "Traceback" not in refused.stderr
    )


def test_behind_a_proxy_its_name_is_accepted_and_invitations_use_it(home):
    # Bound, but not listening, it keeps the port from other tests until the console takes it.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        if sys.platform != "linux":
            pytest.skip("only Linux lets two sockets share a port in this way")
        proxy = "https://box.example"
        console = Console(home, "--port", reserved.getsockname()[1], "--proxy", proxy)
    with console:
        link = console.invitation()
        assert link.startswith(f"{proxy}/#invite=")
        token = console.token(link)
        with console.websocket(token, origin=proxy, host="box.example") as websocket:
            assert websocket.call("hello")["result"]["via"] == "invite"
        with console.websocket(token, origin="http://box.example", host="box.example") as websocket:
            assert not websocket.accepted


def test_the_method_table_loads_without_the_web_stack():
    stack = "{'hypercorn', 'starlette', 'webauthn', 'segno'}"
    code = f"import sys, nodwyn.daemon.methods.every; print({stack} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_manuals_commands_are_accepted():
    manual = (Path(__file__).parents[2] / "docs" / "console.md").read_text()
    examples = re.findall(r"^nodwyn ((?:console|devices).*)", manual.replace("\\\n", ""), re.M)
    assert examples
    for example in examples:
        name, *words = shlex.split(example, comments=True)
        args = parser_for(name).parse_args(words)
        if name == "console":
            Where(**{field: getattr(args, field) for field in Where.__struct_fields__}).check()


def test_revoking_fails_while_the_daemon_cannot_drop_the_device(console, cli):
    console.token(console.invitation())
    console.process.send_signal(signal.SIGSTOP)
    try:
        done = cli("devices", "revoke", "Phone")
    finally:
        console.process.send_signal(signal.SIGCONT)
    assert done.returncode == 1 and "Nothing was revoked" in done.stderr
    assert "Phone" in cli("devices", "list").stdout
