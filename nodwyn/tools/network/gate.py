"""The ways between the commands' network and this machine's. Each way out passes `Visit.admit`.

Out: a proxy for each command; a forwarder at each loopback address where this machine has a
server; and one for each host that the config names, for programs that use no proxy.
In: a background command's servers also listen on this machine's loopback, for the user's browser.
"""

import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from ipaddress import IPv4Address

import trio

from nodwyn.errors import NodwynError
from nodwyn.tools.network.sockets import Address, Network, relay, serve
from nodwyn.tools.network.upstream import upstream_for
from nodwyn.tools.network.visit import Visit
from nodwyn.tools.sandbox.namespaces import Namespaces
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.shell.job import Job

# Limit on the servers that are forwarded into or out of the sandbox: the highest ports are not.
MAX_FORWARDED = 256
REFRESH_SECONDS = 0.2

_PROXY_VARIABLES = "http_proxy https_proxy HTTP_PROXY HTTPS_PROXY YARN_HTTP_PROXY YARN_HTTPS_PROXY"
_OWN_LOOPBACK = "localhost,127.0.0.1,::1"
_FIRST_ALIAS = IPv4Address("127.77.0.1")
_DNS_PORT = 53  # a resolver would carry out whatever is put in a name

Listeners = dict[Address, trio.socket.SocketType]


class Gate:
    def __init__(self, setting: ToolSetting, namespaces: Namespaces, *, publishes: bool) -> None:
        self._setting = setting
        self._publishes = publishes
        self._inside, self._outside = Network(namespaces.socket), Network(socket.socket)
        self._visits: list[Visit] = []
        self._background = 0
        self._proxies: set[Address] = set()
        self._forwarders: Listeners = {}
        self._published: Listeners = {}
        self._aliases: dict[str, str] = {}  # a configured host's address inside
        self._nursery: trio.Nursery

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        try:
            async with trio.open_nursery() as self._nursery:
                task_status.started()
                await trio.sleep_forever()
        finally:
            self._inside.close()
            self._outside.close()

    def close(self) -> None:
        self._nursery.cancel_scope.cancel()

    @property
    def aliases(self) -> Mapping[str, str]:
        """What the commands' /etc/hosts must say."""
        return {host: ip for host, ip in self._aliases.items() if host != ip}

    @property
    def published_ports(self) -> list[int]:
        return sorted({port for _, port in self._published})

    @asynccontextmanager
    async def visit(self, job: Job) -> AsyncIterator[dict[str, str]]:
        """For as long as one command runs. Gives the variables that name its own proxy, by which
        its connections are known. At the end, the job is told of the hosts that it missed."""
        visit = Visit(self._setting, job, self._outside)
        listener = self._inside.listen(("127.0.0.1", 0))
        address = listener.getsockname()
        variables = {
            **dict.fromkeys(_PROXY_VARIABLES.split(), f"http://127.0.0.1:{address[1]}"),
            **dict.fromkeys(("no_proxy", "NO_PROXY"), _OWN_LOOPBACK),
            "NODE_USE_ENV_PROXY": "1",
        }
        self._visits.append(visit)
        self._proxies.add(address)
        self._background += job.background
        try:
            self.refresh()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(serve, listener, partial(self._proxy, visit), nursery)
                with job.every(REFRESH_SECONDS, partial(self._refresh_for, visit)):
                    yield variables
                    was_heard_out = await visit.hear_out()
                if was_heard_out and not visit.refusals:
                    job.refused.append("It gave up on a host that is now allowed: run it again.")
                nursery.cancel_scope.cancel()
        finally:
            visit.end()
            job.refused += visit.refusals.values()
            listener.close()
            self._visits.remove(visit)
            self._proxies.remove(address)
            self._background -= job.background
            if self._published:
                self.refresh()

    def _refresh_for(self, visit: Visit) -> None:
        if visit is self._visits[0]:  # the oldest does it for all
            self.refresh()

    def refresh(self) -> None:
        """Follow the servers that have started and ended, on either side."""
        local = self._outside.servers() - self._published.keys()
        ways_out = {address: address[0] for address in local if address[1] != _DNS_PORT}
        with suppress(NodwynError):  # a damaged config is reported by the next command
            ways_out |= self._configured()
        handlers = {address: partial(self._forward, host) for address, host in ways_out.items()}
        self._follow(self._forwarders, handlers, self._inside)
        servers = self._inside.servers() if self._publishes and self._background else set()
        servers -= self._forwarders.keys() | self._proxies
        self._follow(self._published, dict.fromkeys(servers, self._let_in), self._outside)

    def _configured(self) -> dict[Address, str]:
        ways_out: dict[Address, str] = {}
        for host, port in self._setting.config().sandbox.hosts:
            if re.search(r"^localhost$|^127\.|[*:]", host):
                continue
            if host not in self._aliases:
                is_number = re.fullmatch(r"[\d.]+", host)
                with suppress(OSError, ValueError):
                    if is_number:
                        self._inside.add_address(host, len(self._aliases))
                self._aliases[host] = host if is_number else str(_FIRST_ALIAS + len(self._aliases))
            ways_out |= {(self._aliases[host], p): host for p in ([port] if port else (80, 443))}
        return ways_out

    def _follow(
        self,
        listeners: Listeners,
        wanted: Mapping[Address, Callable[[Address, trio.SocketStream], Awaitable[None]]],
        network: Network,
    ) -> None:
        for address in listeners.keys() - wanted.keys():
            listeners.pop(address).close()
        for address in sorted(wanted.keys() - listeners.keys(), key=lambda address: address[1]):
            with suppress(OSError):  # that side has a server of its own there
                if len(listeners) < MAX_FORWARDED:
                    listeners[address] = listener = network.listen(address)
                    handle = partial(wanted[address], address)
                    self._nursery.start_soon(serve, listener, handle, self._nursery)

    async def _proxy(self, visit: Visit, client: trio.SocketStream) -> None:
        from nodwyn.tools.network.proxy import answer

        await answer(visit, self._inside, self._setting.environment, client)

    async def _forward(self, host: str, address: Address, client: trio.SocketStream) -> None:
        """Nothing tells which command this is from, so the newest answers for it."""
        if not self._visits:
            return
        visit, port = self._visits[-1], address[1]
        with suppress(NodwynError):
            await visit.admit(host, port, "TCP", "\n".join(each.command for each in self._visits))
            is_web = port in (80, 443) and host in self._aliases
            upstream = is_web and upstream_for("https", host, port, self._setting.environment)
            if upstream:
                await relay(client, await upstream.tunnel(host, port))
            else:
                await relay(client, await visit.connect(host, port, "TCP"))

    async def _let_in(self, address: Address, client: trio.SocketStream) -> None:
        await relay(client, await self._inside.connect([address]))
