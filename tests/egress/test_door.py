import gc
import subprocess
import sys
import threading
import weakref

import pytest
import trio

from nodwyn.egress.door import Outbound
from nodwyn.egress.redact import MARKER
from nodwyn.errors import Halt, ModelError, Refused, UsageError
from tests.support.scripted import HANG_UP, ScriptedServer, error, raw, reply

CHAT = b'{"model": "m", "messages": []}'


def ignore(check):
    pass


def keyed(server, path="/models", **fields):
    return Outbound("GET", server.url + path, credential="main", **fields)


def plain(server, path="/models", **fields):
    return Outbound("GET", server.url + path, **fields)


async def test_a_bound_key_is_injected_after_the_check_is_recorded(door, server, bind, key):
    bind()
    checks = []
    await door.fetch(keyed(server), lambda check: checks.append((check, len(server.all_requests))))
    [(check, sent_before)] = checks
    assert (check.host, check.method) == (f"127.0.0.1:{server.port}", "GET")
    assert (check.allowed, check.credential, sent_before) == (True, "main", 0)
    assert server.all_requests[0].headers.get_all("Authorization") == [f"Bearer {key}"]


async def test_nothing_is_sent_if_the_check_cannot_be_recorded(door, server, bind):
    def full_disk(check):
        raise Halt("the log cannot be written")

    bind()
    with pytest.raises(Halt):
        await door.fetch(keyed(server), full_disk)
    assert not server.all_requests


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        ({"dest": "localhost"}, "is not bound to 127.0.0.1"),
        ({"dest": "127.0.0.1:1"}, "is not bound to 127.0.0.1"),
        ({"methods": ["POST"]}, "but not for GET"),
        ({"position": "header:X-Api-Key"}, "but not for GET at header:Authorization:Bearer"),
        ({"dest": '"'}, "bindings.toml is not valid TOML"),
    ],
)
async def test_another_host_method_or_position_or_a_damaged_file_denies(
    door, server, configure, bind, binding, message
):
    configure()
    bind(**binding)
    checks = []
    with pytest.raises(Refused, match=message) as caught:
        await door.fetch(keyed(server), checks.append)
    assert caught.value.kind == "egress"
    assert [(check.allowed, check.reason) for check in checks] == [(False, str(caught.value))]
    assert not server.all_requests


async def test_a_changed_binding_applies_to_the_very_next_request(door, server, bind):
    for _ in range(3):
        bind("127.0.0.1")
        assert (await door.fetch(keyed(server), ignore)).status == 200
        bind("127.0.0.2")
        with pytest.raises(Refused):
            await door.fetch(keyed(server), ignore)
    assert len(server.all_requests) == 3


async def test_a_key_can_be_bound_to_another_header(door, server, bind, key):
    bind(position="header:x-api-key")
    outbound = keyed(server, position="header:X-API-Key", headers={"x-api-key": "mine"})
    await door.fetch(outbound, ignore)
    assert server.all_requests[0].headers.get_all("X-Api-Key") == [key]


async def test_a_request_goes_only_to_an_origin_that_the_config_names(door, server, configure):
    configure()
    with ScriptedServer() as other:
        with pytest.raises(Refused, match=r"\[egress\] allow"):
            await door.fetch(plain(other), ignore)
        assert not other.all_requests
        configure(f'[egress]\nallow = ["{other.ollama_url}"]')
        assert (await door.fetch(plain(other), ignore)).status == 200
    await door.fetch(plain(server), ignore)
    assert "Authorization" not in server.all_requests[0].headers


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_a_redirect_is_reported_and_never_followed(door, server, bind, key, status):
    bind()
    server.routes["/v1/old"] = error(status, headers={"Location": f"{server.url}/models?k={key}"})
    with pytest.raises(ModelError) as caught:
        await door.fetch(keyed(server, "/old"), ignore)
    assert f"{server.url}/models?k={MARKER}" in str(caught.value)
    assert not caught.value.retryable and len(server.all_requests) == 1


async def test_an_echoed_key_is_redacted_in_headers_and_across_chunks(door, server, bind, key):
    bind()
    server.routes["/v1/echo"] = raw(["é ", *key, " ", key[:5]], headers={"X-Seen": key})
    async with door.open(keyed(server, "/echo"), ignore) as response:
        body = b"".join([chunk async for chunk in response.chunks()])
    assert body.decode() == f"é {MARKER} {key[:5]}"
    assert response.headers["x-seen"] == MARKER


async def test_a_key_in_a_malformed_response_is_not_in_the_error(door, server, bind, key):
    bind()
    server.routes["/v1/echo"] = raw([], headers={f"bad name {key}": "x"})
    with pytest.raises(ModelError, match="bad name") as caught:
        await door.fetch(keyed(server, "/echo"), ignore)
    assert key not in str(caught.value)


async def test_a_fetched_body_is_redacted_and_otherwise_exact(door, server, configure, key):
    configure()
    server.routes["/v1/file"] = raw([b"\xff\x00 ", key, " ü"])
    fetched = await door.fetch(plain(server, "/file"), ignore)
    assert fetched.body == b"\xff\x00 " + f"{MARKER} ü".encode()


@pytest.mark.parametrize(
    "headers", [{"Host": "a"}, {"content-length": "1"}, {"A": "b\r\nC: d"}, {"A B": "c"}]
)
async def test_a_header_cannot_change_where_a_request_goes(door, server, configure, headers):
    configure()
    with pytest.raises(UsageError):
        await door.fetch(plain(server, headers=headers), ignore)
    assert not server.all_requests


async def test_a_fetch_is_bounded_in_size_and_time(door, server, configure):
    configure()
    server.routes["/v1/endless"] = raw(iter(lambda: b"x" * 9999, None))
    server.routes["/v1/stalled"] = raw(["x", threading.Event()])
    with pytest.raises(Refused, match="more than 50000 bytes"):
        await door.fetch(plain(server, "/endless"), ignore, max_bytes=50000)
    with pytest.raises(ModelError, match=r"did not answer within 0\.1 seconds"):
        await door.fetch(plain(server, "/stalled"), ignore, timeout=0.1)
    assert (await door.fetch(plain(server), ignore)).status == 200


@pytest.mark.parametrize(
    ("chunks", "message"), [([HANG_UP], "cannot reach"), (["x", HANG_UP], "was cut off")]
)
async def test_a_dropped_connection_can_be_retried(door, server, configure, chunks, message):
    configure()
    server.routes["/v1/drop"] = raw(chunks)
    with pytest.raises(ModelError, match=message) as caught:
        await door.fetch(plain(server, "/drop"), ignore)
    assert (caught.value.kind, caught.value.retryable) == ("unreachable", True)


async def test_a_server_that_is_not_running_is_named(door, configure):
    with trio.socket.socket() as reserved:
        await reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        configure(url=url)
        with pytest.raises(ModelError, match=f"cannot reach {url}: .*is the server running"):
            await door.fetch(Outbound("GET", url), ignore)


async def test_one_connection_serves_one_request_after_another(door, server, configure):
    configure()
    seen = set()
    for _ in range(5):
        await door.fetch(plain(server), ignore)
        seen |= server._listener.connections
    assert len(seen) == 1


async def test_150_requests_are_under_way_at_once(door, server, configure):
    configure()
    release = threading.Event()
    server.always(reply("hi", hold=release))
    async with trio.open_nursery() as nursery:
        for _ in range(150):
            chat = Outbound("POST", f"{server.url}/chat/completions", CHAT)
            nursery.start_soon(door.fetch, chat, ignore)
        await trio.to_thread.run_sync(server.wait_for_requests, 150)
        release.set()


async def test_a_request_is_freed_without_the_cycle_collector(door, server, configure):
    class Headers(dict):
        pass

    configure()
    server.always("hi")
    body, headers = CHAT + b" " * 1000, Headers()
    holders, gone = sys.getrefcount(body), weakref.ref(headers)
    gc.disable()
    try:
        for _ in range(3):
            url = f"{server.url}/chat/completions"
            await door.fetch(Outbound("POST", url, body, headers), ignore)
        del headers
        assert (sys.getrefcount(body), gone()) == (holders, None)
    finally:
        gc.enable()


def test_a_key_in_the_environment_and_plain_http_need_no_keychain_or_certificates(
    server, configure, bind, key
):
    configure(credential="main")
    bind()
    program = f"""
import ssl, sys, trio
from nodwyn.egress.door import Outbound
from nodwyn.services import open_services
ssl.create_default_context = None
async def main():
    async with open_services() as services:
        await services.door.prepare()
        await services.door.fetch(Outbound("GET", "{server.url}/models", credential="main"), id)
trio.run(main)
print(sorted({{"keyring", "tomlkit"}} & set(sys.modules)))
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("[]\n", "")
