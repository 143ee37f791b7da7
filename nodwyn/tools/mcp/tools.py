"""The tools of the user's MCP servers. Imported only when one is configured: the SDK is heavy."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from hashlib import sha256

import msgspec
import trio
from mcp_types import Tool

from nodwyn.config.schema import McpServer
from nodwyn.egress.door import Record
from nodwyn.log.events import MCP_MARK, ToolSpec
from nodwyn.text import clip
from nodwyn.tools.call import CallScope, Outcome, ToolError
from nodwyn.tools.mcp.connection import MAX_TOOLS, Connection
from nodwyn.tools.mcp.results import contents
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.specs import decode_arguments

MAX_NAME = 64  # what providers accept
# Limit on an MCP tool's description, and on a server's instructions: its middle is left out.
MAX_DESCRIPTION_BYTES = 4000
# Limit on an MCP tool's schema: the tool is left out, with a notice.
MAX_SCHEMA_BYTES = 64 * 1024


class McpTools:
    def __init__(self, setting: ToolSetting, record: Record) -> None:
        self.specs: list[ToolSpec] = []
        self._setting = setting
        self._record = record
        self._connections: list[Connection] = []  # oldest first
        self._tools: dict[str, tuple[McpServer, str]] = {}  # by the name that models see

    async def connect(self, servers: Iterable[McpServer]) -> list[str]:
        """Start them side by side, and fix their tools. Gives a notice for each thing left out."""
        connections = [self._connection(server) for server in servers]
        failures: dict[Connection, str] = {}

        async def wait_for(connection: Connection) -> None:
            try:
                await connection.ready()
            except ToolError as error:
                failures[connection] = f"{str(error).rstrip('.')}. Its tools are left out."

        async with trio.open_nursery() as waiting:
            for connection in connections:
                waiting.start_soon(wait_for, connection)
        notices = []
        for connection in connections:
            notices += [failures[connection]] if connection in failures else self._add(connection)
        return notices

    def _add(self, connection: Connection) -> list[str]:
        server, tools, first = connection.server, connection.tools, len(self.specs)
        problems = [
            f"{tool.name[:MAX_NAME]} is left out, as its schema is over {MAX_SCHEMA_BYTES:,} bytes"
            for tool in sorted(tools[:MAX_TOOLS], key=lambda tool: tool.name)
            if not self._offer(server, tool)
        ]
        if len(tools) > MAX_TOOLS:
            problems.append(f"only {MAX_TOOLS} tools are offered; choose some with its tools key")
        for glob in server.tools or ():
            if not any(fnmatchcase(tool.name, glob) for tool in tools):
                problems.append(f"it has no tool {glob}, which its tools key names")
        # There they reach every agent that has the server's tools, whatever its system prompt.
        if (instructions := connection.instructions.strip()) and self.specs[first:]:
            text = clip(self._setting.clean(instructions), MAX_DESCRIPTION_BYTES)
            self.specs[first].description += f"\n\nFor all the tools of {server.name}: {text}"
        return [f"MCP server {server.name}: {problem}." for problem in problems]

    def _connection(self, server: McpServer) -> Connection:
        for connection in self._connections:
            if connection.server.name == server.name and not connection.is_over:
                return connection
        self._connections.append(connection := Connection(server, self._setting, self._record))
        self._setting.nursery.start_soon(connection.live)
        return connection

    def _offer(self, server: McpServer, tool: Tool) -> bool:
        schema = msgspec.json.encode(tool.input_schema)
        if len(schema) > MAX_SCHEMA_BYTES:
            return False
        full = f"{server.name}{MCP_MARK}{tool.name}"
        name = re.sub(r"[^A-Za-z0-9_-]", "_", full)
        if len(name) > MAX_NAME or name in self._tools:
            name = f"{name[: MAX_NAME - 9]}_{sha256(full.encode()).hexdigest()[:8]}"
        if name not in self._tools:  # else the server listed it twice
            self._tools[name] = server, tool.name
            description = clip(self._setting.clean(tool.description or ""), MAX_DESCRIPTION_BYTES)
            parameters = msgspec.json.decode(self._setting.clean(schema.decode()))
            self.specs.append(ToolSpec(name, description, parameters))
        return True

    async def call(self, name: str, args: str, scope: CallScope) -> Outcome:
        server, tool = self._tools[name]
        arguments = decode_arguments(args, dict[str, object], f"{name} takes a JSON object.")
        detail = self._setting.clean(msgspec.json.format(msgspec.json.encode(arguments).decode()))
        await self._setting.approvals.mcp_tool(name, detail, scope)
        await scope.before_effect()
        result = await self._connection(server).call(tool, arguments)
        text, images = await contents(name, result, scope)
        text = clip(await trio.to_thread.run_sync(self._setting.clean, text), scope.max_bytes)
        return Outcome(text, "error" if result.is_error else "ok", images=images)

    async def aclose(self) -> None:
        for connection in self._connections:
            connection.end()
        for connection in self._connections:
            await connection.wait_ended()
