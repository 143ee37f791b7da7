"""One command's use of the network: each host that it wants is checked, logged and reached."""

import math
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address

import trio

from nodwyn.config.urls import join_host
from nodwyn.errors import NodwynError, Refused
from nodwyn.log.events import EgressCheck
from nodwyn.tools.network.sockets import Address, Network
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.shell.job import Job


class Visit:
    def __init__(self, setting: ToolSetting, job: Job, outside: Network) -> None:
        self.refusals: dict[str, str] = {}  # by host, why the command did not get there
        self.command = setting.door.redactor.redact(job.command)
        self._setting = setting
        self._scope = job.scope
        self._timer = job.timer
        self._outside = outside
        self._logged: set[tuple[str, bool]] = set()
        self._questions: set[trio.CancelScope] = set()
        self._seconds_left = math.inf

    async def admit(self, host: str, port: int, method: str, suspects: str = "") -> None:
        """Return once the host is allowed and that is logged; else raise Refused.

        `suspects` are the commands to show in the question, if it may not be this one's.
        """
        approvals, name = self._setting.approvals, join_host(host, port)
        check = EgressCheck(name, method, False, reason="the command ended before the answer")
        try:
            if self._is_console(host, port):
                raise Refused("That is nodwyn's console, which no command can reach.")
            with self._question():
                await approvals.host(host, port, self._scope.ctx, suspects or self.command)
                check.allowed, check.reason = True, None
        except NodwynError as refusal:
            check.reason = str(refusal)
        try:
            if (name, check.allowed) not in self._logged:
                self._scope.record(check)
                self._logged.add((name, check.allowed))
        except NodwynError as failure:
            check.reason = str(failure)
        if check.reason:
            name = f"localhost:{port}" if host in ("127.0.0.1", "::1") else name  # as it was asked
            self.refusals[name] = f"The sandbox did not let this reach {name}. {check.reason}"
            raise Refused(self.refusals[name], kind="egress")

    async def connect(self, host: str, port: int, method: str) -> trio.SocketStream:
        """To a host that was admitted. A name must not be a way into this machine."""
        found = await trio.socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # IPv4 first: an IPv6 route that leads nowhere is the commoner fault.
        addresses: list[Address] = [(str(e[4][0]), port) for e in sorted(found, key=lambda e: e[0])]
        for number, _ in addresses:
            ip = ip_address(number)
            ip = getattr(ip, "ipv4_mapped", None) or ip
            is_near = ip.is_loopback or ip.is_unspecified or ip.is_link_local
            if number != host and (is_near or self._is_console(number, port)):
                await self.admit("localhost" if ip.is_unspecified else str(ip), port, method)
        return await self._outside.connect(addresses)

    def _is_console(self, host: str, port: int) -> bool:
        with suppress(OSError, ValueError):
            if str(port) in self._setting.paths.console_ports_file.read_text().split():
                ip_address(host)  # a name is checked by the addresses that it has
                self._outside.listen((host, 0)).close()  # only this machine's can be bound
                return True
        return False

    @contextmanager
    def _question(self) -> Iterator[None]:
        """The command's timeout stands still while a person thinks."""
        if not self._questions:
            self._seconds_left = self._timer.deadline - trio.current_time()
            self._timer.deadline = math.inf
        with trio.CancelScope() as question:
            self._questions.add(question)
            try:
                yield
            finally:
                self._questions.remove(question)
                if not self._questions:
                    self._timer.deadline = trio.current_time() + self._seconds_left

    async def hear_out(self) -> bool:
        """Wait for the answers that the command gave up on. Gives whether there were any."""
        were_any = bool(self._questions)
        while self._questions:
            await trio.sleep(0.05)
        return were_any

    def end(self) -> None:
        for question in self._questions:
            question.cancel()
