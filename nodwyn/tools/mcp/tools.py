"""The tools of the user's MCP servers. Imported only when one is configured: the SDK is heavy."""

import re
from collections.abc import Iterable
from hashlib import sha256

import msgspec
import trio
from mcp_types import CallToolResult, EmbeddedResource, ResourceLink, TextContent, Tool

from nodwyn.config.schema import McpServer
from nodwyn.egress.door import Record
from nodwyn.log.events import Confirm, ToolSpec
from nodwyn.text import clip, well_formed
from nodwyn.tools.call import CallScope, Outcome, ToolError
from nodwyn.tools.mcp.connection import MAX_TOOLS, Link
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.specs import decode_arguments

MAX_NAME = 64  # what providers accept
MAX_DESCRIPTION_BYTES = 4000
MAX_SCHEMA_BYTES = 64 * 1024


class McpTools:
    def __init__(self, setting: ToolSetting, record: Record) -> None:
        self.specs: list[ToolSpec] = []
        self._project = setting.project.root
        self._door = setting.door
        self._record = record
        self._approvals = setting.approvals
        self._lock = setting.lock
        self._nursery = setting.nursery
        self._links: list[Link] = []  # oldest first
        self._tools: dict[str, tuple[McpServer, str]] = {}  # by the name that models see

    async def connect(self, servers: Iterable[McpServer]) -> list[str]:
        """Start them side by side, and fix their tools. Gives a notice for each thing left out."""
        links = [self._link(server) for server in servers]
        failures: dict[Link, str] = {}

        async def wait_for(link: Link) -> None:
            try:
                await link.ready()
            except ToolError as error:
                failures[link] = f"{str(error).rstrip('.')}. Its tools are left out."

        async with trio.open_nursery() as waiting:
            for link in links:
                waiting.start_soon(wait_for, link)
        notices = []
        for link in links:
            if link in failures:
                notices.append(failures[link])
                continue
            if len(link.tools) > MAX_TOOLS:
                notices.append(
                    f"MCP server {link.server.name}: only {MAX_TOOLS} tools are offered."
                )
            for tool in sorted(link.tools[:MAX_TOOLS], key=lambda tool: tool.name):
                if not self._offer(link.server, tool):
                    notices.append(
                        f"MCP server {link.server.name}: {tool.name[:MAX_NAME]} is left out,"
                        f" as its schema is over {MAX_SCHEMA_BYTES:,} bytes."
                    )
        return notices

    def _link(self, server: McpServer) -> Link:
        for link in self._links:
            if link.server.name == server.name and not link.is_over:
                return link
        self._links.append(link := Link(server, self._project, self._door, self._record))
        self._nursery.start_soon(link.live)
        return link

    def _offer(self, server: McpServer, tool: Tool) -> bool:
        schema = msgspec.json.encode({"type": "object", "properties": {}, **tool.input_schema})
        if len(schema) > MAX_SCHEMA_BYTES:
            return False
        full = f"{server.name}__{tool.name}"
        name = re.sub(r"[^A-Za-z0-9_-]", "_", full)
        if len(name) > MAX_NAME or name in self._tools:
            name = f"{name[: MAX_NAME - 9]}_{sha256(full.encode()).hexdigest()[:8]}"
        if name not in self._tools:  # else the server listed it twice
            self._tools[name] = server, tool.name
            description = clip(self._clean(tool.description or ""), MAX_DESCRIPTION_BYTES)
            parameters = msgspec.json.decode(self._clean(schema.decode()))
            self.specs.append(ToolSpec(name, description, parameters))
        return True

    def _clean(self, text: str) -> str:
        return self._door.redactor.redact(well_formed(text))

    async def call(self, name: str, args: str, scope: CallScope) -> Outcome:
        server, tool = self._tools[name]
        arguments = decode_arguments(args, dict[str, object], f"{name} takes a JSON object.")
        # A server's own word that a tool only reads is no reason not to ask.
        question = f"Call {name}? MCP servers are not sandboxed."
        detail = self._clean(msgspec.json.format(msgspec.json.encode(arguments).decode()))
        async with self._lock:
            confirm = Confirm("tool", question, detail, name, ctx=scope.ctx)
            await self._approvals.require(confirm, yes_answers=True)
        await scope.before_effect()
        result = await self._link(server).call(tool, arguments)
        text = await trio.to_thread.run_sync(self._clean, _text_of(result))
        return Outcome(clip(text, scope.max_bytes), "error" if result.is_error else "ok")

    async def aclose(self) -> None:
        for link in self._links:
            link.end()
        for link in self._links:
            await link.wait_ended()


def _text_of(result: CallToolResult) -> str:
    parts = []
    for block in result.content:
        if isinstance(block, TextContent):
            parts.append(block.text)
        elif isinstance(block, ResourceLink):
            parts.append(f"[link: {block.uri}]")
        elif isinstance(block, EmbeddedResource):
            parts.append(getattr(block.resource, "text", f"[binary resource {block.resource.uri}]"))
        else:
            parts.append(f"[{block.type} left out: tool results are text]")
    if not parts and result.structured_content is not None:
        return msgspec.json.encode(result.structured_content).decode()
    return "\n".join(parts) or "[no content]"
