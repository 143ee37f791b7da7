"""The connection to one MCP server. It lives in a task of its own, so its faults stay there."""

import logging
import os
import re
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, TextIO

import httpx2
import trio
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp_types import CONNECTION_CLOSED, CallToolResult, Tool

from nodwyn.config.schema import PROJECT_MARK, McpServer
from nodwyn.egress.door import Record
from nodwyn.errors import first_cause
from nodwyn.tools.call import ToolError
from nodwyn.tools.mcp.http import DoorTransport
from nodwyn.tools.mcp.schemas import portable
from nodwyn.tools.setting import ToolSetting

# Limit on the tools that are offered of one MCP server: the rest are left out, with a notice.
MAX_TOOLS = 200
STDERR_BYTES = 64 * 1024  # how much of its end is searched for the server's last words
# Behind a company's proxy, npx and uvx cannot so much as fetch a server without these.
_NETWORK_VARIABLES = re.compile(
    r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
    r"|NODE_(EXTRA_CA_CERTS|USE_ENV_PROXY|USE_SYSTEM_CA)|UV_NATIVE_TLS"
)

# Unhandled, the SDK's records would go to the terminal as tracebacks, and unredacted.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


async def _repair_schemas(
    message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]
) -> dict[str, Any]:
    """Before the SDK checks a list of tools, as it refuses all of them for one odd schema."""
    result = await send(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        for tool in (tool for tool in result["tools"] if isinstance(tool, dict)):
            schema = tool.get("inputSchema")
            tool["inputSchema"] = portable(schema if isinstance(schema, dict) else {})
            tool.pop("outputSchema", None)
    return result


_OPTIONS: dict[str, Any] = {
    "cache": None,
    "middleware": [_repair_schemas],
    "validate_tool_results": False,  # an odd result is still news of a call that had its effect
}


class Connection:
    """One life of a connection. Once it is over, a new one takes its place."""

    def __init__(self, server: McpServer, setting: ToolSetting, record: Record) -> None:
        self.server = server
        self.tools: list[Tool] = []
        self.instructions = ""
        self._setting = setting
        self._http = DoorTransport(setting.door, server.credential, record)
        self._stderr: int | None = None
        self._client: Client | None = None
        self._failure = "it was closed"
        self._life = trio.CancelScope()
        self._settled = trio.Event()  # it is connected, or has failed
        self._ended = trio.Event()

    @property
    def is_over(self) -> bool:
        return self._life.cancel_called or self._ended.is_set()

    async def live(self) -> None:
        try:
            with self._life, tempfile.TemporaryFile("w+") as stderr:
                try:
                    async with AsyncExitStack() as held:
                        self._stderr = stderr.fileno()
                        client = await held.enter_async_context(await self._connect(held, stderr))
                        await self._list_tools(client)
                        self._client, self.instructions = client, client.instructions or ""
                        self._settled.set()
                        await trio.sleep_forever()
                except Exception as error:
                    self._failure = self._explain(error)
                finally:
                    self._stderr = None
        except OSError as error:
            self._failure = str(error)
        finally:
            self._client = None
            self._settled.set()
            self._ended.set()

    async def _connect(self, held: AsyncExitStack, stderr: TextIO) -> Client:
        server = self.server
        if server.url:
            http = httpx2.AsyncClient(transport=self._http, timeout=None, trust_env=False)
            transport = streamable_http_client(
                server.url,
                http_client=await held.enter_async_context(http),
                terminate_on_close=not server.credential,  # a key is not usually bound for DELETE
                keep_open_on_network_error=True,
            )
            return Client(transport, **_OPTIONS)

        def expand(text: str) -> str:
            return text.replace(PROJECT_MARK, self._setting.project.start)

        environment = self._setting.environment.items()
        network = {name: value for name, value in environment if _NETWORK_VARIABLES.fullmatch(name)}
        # Not in the project: there `python -m` or `npx` would run the project's code, unasked.
        parameters = StdioServerParameters(
            command=os.path.expanduser(expand(server.command or "")),  # noqa: PTH111
            args=list(map(expand, server.args)),
            env=network | {name: expand(value) for name, value in server.env.items()},
            cwd=Path.home(),
        )
        return Client(stdio_client(parameters, errlog=stderr), **_OPTIONS)

    async def _list_tools(self, client: Client) -> None:
        cursor = None
        for _ in range(MAX_TOOLS):
            page = await client.list_tools(cursor=cursor)
            self.tools += (tool for tool in page.tools if self.server.offers(tool.name))
            cursor = page.next_cursor
            if not cursor or len(self.tools) > MAX_TOOLS:
                break

    async def ready(self) -> Client:
        with trio.move_on_after(self.server.timeout):
            await self._settled.wait()
        if not self._settled.is_set():
            self._failure = f"it did not start within {self.server.timeout:g} s{self._last_words()}"
            self.end()
        if self._client is None:
            raise self._error(self._failure)
        return self._client

    async def call(self, tool: str, arguments: dict[str, object]) -> CallToolResult:
        client = await self.ready()
        try:
            with trio.move_on_after(self.server.timeout):
                return await client.call_tool(tool, arguments)
        except Exception as error:
            problem, cause = self._explain(error), first_cause(error)
            closed = getattr(cause, "code", None) == CONNECTION_CLOSED
            if closed or isinstance(cause, ConnectionClosedError | SessionNotFoundError):
                self.end()
                problem += " The next call connects again."
            raise self._error(problem) from None
        problem = f"no answer within {self.server.timeout:g} s, so the outcome is unknown"
        if not self.server.url:  # a process that is stuck would fail every later call too
            self.end()
            problem += ". The next call starts it again."
        raise self._error(problem)

    def _error(self, problem: str) -> ToolError:
        return ToolError(f"MCP server {self.server.name}: {problem}")

    def _explain(self, error: Exception) -> str:
        cause = first_cause(error)
        if isinstance(cause, FileNotFoundError) and self.server.command:
            return f"{cause.filename} was not found; install it, or give its whole path."
        said = str(cause) or type(cause).__name__
        if self._http.problem:
            return f"{self._http.problem} ({said})."
        return f"{said}{self._last_words()}."

    def _last_words(self) -> str:
        if self._stderr is None:
            return ""
        start = max(os.fstat(self._stderr).st_size - STDERR_BYTES, 0)
        text = os.pread(self._stderr, STDERR_BYTES, start).decode(errors="replace")
        words = self._setting.door.redactor.redact(text).strip()[-400:]
        return f"; it last said: {words}" if words else ""

    def end(self) -> None:
        self._life.cancel()

    async def wait_ended(self) -> None:
        await self._ended.wait()
