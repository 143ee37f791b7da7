"""The network gate between a command that misbehaves and a proxy that does.

Both are the test's own. The user's proxy plays every host, so no name is ever looked up.
"""

import os
import random
import socket
import socketserver
import struct
import threading
import time

import pytest
import trio

from nodwyn.log.events import ConfirmAnswer
from tests.sandbox.conftest import sandboxed, user_home  # noqa: F401
from tests.support.needs import need
from tests.tools.conftest import open_tools, tools  # noqa: F401

COMMANDS, CONNECTIONS = 4, 25
ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nserved"

# Sends each file on a connection of its own, all at once. By the end of its name, it then reads
# for a while, leaves at once, or stays until the command ends.
CLIENT = """
for file in requests/*; do
  (
    exec 9<>/dev/tcp/127.0.0.1/${http_proxy##*:}
    cat $file >&9
    case $file in *.reads) timeout 0.3 cat <&9;; *.stays) sleep 600 & ;; esac
  ) >/dev/null 2>&1 &
done
wait
"""


class Upstream(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 256

    def __init__(self, choose):
        self.choose, self.lines, self.is_sound = choose, [], False
        super().__init__(("127.0.0.1", 0), None)

    def finish_request(self, peer, address):
        self.lines.append(peer.recv(65536).partition(b"\r")[0])
        fault = (
            "none"
            if self.is_sound
            else self.choose.choice(["none", "cut", "junk", "reset", "stall", "flood"])
        )
        if fault == "reset":
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            peer.close()
        elif fault == "stall":
            while peer.recv(65536):
                pass
        elif fault == "flood":
            while True:
                peer.sendall(ANSWER * 1000)
                time.sleep(0.001)
        else:
            end = self.choose.randrange(len(ANSWER)) if fault == "cut" else None
            peer.sendall(self.choose.randbytes(99) if fault == "junk" else ANSWER[:end])

    def handle_error(self, peer, address):
        """The gate may hang up at any time."""


def odd_request(choose):
    """Its first line, which names the host, is sound or cut short."""
    host = choose.choice([b"allowed.test", b"refused.test"])
    line = choose.choice([b"GET http://%s/", b"POST http://%s/p", b"CONNECT %s:443"]) % host
    rest = choose.choice(
        [
            b"\r\n",
            b"Content-Length: 99\r\n\r\nshort",
            b"Content-Length: -1\r\n\r\n",
            b"Transfer-Encoding: chunked\r\n\r\nzz\r\n",
            b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nTrailer: b\r\n\r\n",
            b"Expect: 100-continue\r\nContent-Length: 300000\r\n\r\n" + b"x" * 300_000,
            b"Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n\x81\x00",
            b"Long: " + b"x" * 200_000,
            b"Odd: \xff\x00\r\n\r\n",
            choose.randbytes(50) + b"\r\n\r\n",
        ]
    )
    whole = line + b" HTTP/1.1\r\nHost: %s\r\n" % host + rest
    return whole[: choose.randrange(len(whole))] if choose.random() < 0.2 else whole


def open_sockets():
    links = (os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd"))  # noqa: PTH208
    return sum("socket:" in link for link in links)


@pytest.mark.parametrize("seed", range(40))
async def test_only_the_allowed_host_is_reached_and_nothing_is_left_open(seed, tools, monkeypatch):  # noqa: F811
    need("curl")
    choose = random.Random(seed)

    async def answer(confirm):
        await trio.sleep(choose.uniform(0, 0.05))
        return ConfirmAnswer(confirm.seq, "no" if "refused.test" in confirm.text else "yes")

    tools.approvals.ask = answer
    with Upstream(random.Random(seed)) as upstream:
        threading.Thread(target=upstream.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{upstream.server_address[1]}")
        await tools.sh("true")
        at_rest = open_sockets()
        for _ in range(COMMANDS):
            await tools.sh("rm -rf requests")
            for number in range(CONNECTIONS):
                manner = choose.choice(["reads", "leaves", "stays"])
                tools.put(f"requests/{number}.{manner}", odd_request(choose))
            with trio.fail_after(30):
                await tools.sh(CLIENT, timeout=2)
        upstream.is_sound = True
        assert (await tools.sh("curl -s http://allowed.test/")).text == "served\n[exit 0]"
        with trio.fail_after(10):
            while open_sockets() > at_rest:
                await trio.sleep(0.05)
        upstream.shutdown()

    asked = [line for line in upstream.lines if line]
    assert len(asked) > COMMANDS and all(b"allowed.test" in line for line in asked)
    logged = {(check.host.partition(":")[0], check.allowed) for check in tools.checks}
    assert logged == {("allowed.test", True), ("refused.test", False)}
