"""Real TLS and real proxies, all on loopback. `model.test` is reached only through the proxy."""

import contextlib
import ssl

import pytest
import trio
import trustme

from nodwyn.egress.door import Outbound
from nodwyn.errors import ConfigError, ModelError
from tests.support.scripted import ScriptedServer


@pytest.fixture
def authority(monkeypatch, tmp_path):
    made = trustme.CA()
    made.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return made


@contextlib.contextmanager
def tls_server(authority, name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    server = ScriptedServer()
    server._listener.socket = context.wrap_socket(server._listener.socket, server_side=True)
    with server:
        yield server


class Proxy:
    """Tunnels every CONNECT to one loopback port, or answers 502."""

    def __init__(self):
        self.seen = b""
        self.onward_port = None

    async def serve(self, client):
        with contextlib.suppress(Exception):
            self.seen += await client.receive_some()
            if not self.onward_port:
                await client.send_all(b"HTTP/1.1 502 No\r\nContent-Length: 0\r\n\r\n")
                return
            async with await trio.open_tcp_stream("127.0.0.1", self.onward_port) as onward:
                await client.send_all(b"HTTP/1.1 200 OK\r\n\r\n")
                async with trio.open_nursery() as pumps:
                    pumps.start_soon(self.pump, client, onward)
                    pumps.start_soon(self.pump, onward, client)

    async def pump(self, source, sink):
        async for data in source:
            self.seen += data
            await sink.send_all(data)


@pytest.fixture
async def proxy(nursery, monkeypatch):
    made = Proxy()
    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    await nursery.start(trio.serve_listeners, made.serve, listeners)
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(
            name, f"http://me:p%40ss@127.0.0.1:{listeners[0].socket.getsockname()[1]}"
        )
    return made


async def get(door, origin):
    return await door.fetch(Outbound("GET", f"{origin}/v1/models", credential="main"), id)


async def test_a_key_goes_over_real_tls(door, bind, key, authority):
    bind()
    with tls_server(authority, "127.0.0.1") as server:
        server.key = key
        for _ in range(2):
            assert (await get(door, f"https://127.0.0.1:{server.port}")).status == 200


@pytest.mark.parametrize(("is_known", "name"), [(False, "127.0.0.1"), (True, "other.test")])
async def test_a_wrong_certificate_gets_no_key_and_no_retry(door, bind, authority, is_known, name):
    bind()
    with tls_server(authority if is_known else trustme.CA(), name) as server:
        with pytest.raises(ModelError, match="certificate is not trusted") as caught:
            await get(door, f"https://127.0.0.1:{server.port}")
        assert not caught.value.retryable and not server.all_requests


async def test_a_missing_certificate_file_is_named(door, bind, server, monkeypatch, tmp_path):
    bind()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(ConfigError, match=r"SSL_CERT_FILE names .*absent\.pem"):
        await get(door, f"https://127.0.0.1:{server.port}")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_loopback_skips_the_proxy(door, bind, server, proxy, host):
    bind(host)
    assert (await get(door, f"http://{host}:{server.port}")).status == 200
    assert proxy.seen == b""


async def test_other_hosts_use_the_proxy_which_never_sees_the_key(
    door, bind, key, authority, proxy
):
    bind("model.test")
    with pytest.raises(ModelError, match=r"the proxy 127\.0\.0\.1:\d+, .* answered 502"):
        await get(door, "https://model.test")
    with tls_server(authority, "model.test") as server:
        server.key, proxy.onward_port = key, server.port
        for _ in range(2):
            assert (await get(door, "https://model.test")).status == 200
    assert proxy.seen.count(b"CONNECT model.test:443 ") == 2
    assert b"Proxy-Authorization: Basic bWU6cEBzcw==" in proxy.seen
    assert key.encode() not in proxy.seen
