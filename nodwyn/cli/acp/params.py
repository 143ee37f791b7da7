"""The parameters of an editor's requests. Those that are not named here are passed over."""

import re

from msgspec import Struct

from nodwyn.config.schema import McpServer
from nodwyn.errors import UsageError
from nodwyn.log.events import Mode


class Params(Struct, rename="camel", kw_only=True):
    pass


class _SessionCapabilities(Params):
    notices: object = None


class _Capabilities(Params):
    session: _SessionCapabilities | None = None


class Initialize(Params):
    protocol_version: int
    client_capabilities: _Capabilities | None = None

    @property
    def takes_notices(self) -> bool:
        able = self.client_capabilities
        return bool(able and able.session and able.session.notices is not None)


class _Variable(Params):
    name: str
    value: str


class _Server(Params):
    name: str
    command: str | None = None
    args: tuple[str, ...] = ()
    env: list[_Variable] = []

    def as_configured(self) -> McpServer:
        if not self.command:
            raise UsageError(
                f"the MCP server {self.name} has no command. Only stdio servers can come from an "
                "editor; give any other an [mcp.NAME] table in config.toml"
            )
        env = {variable.name: variable.value for variable in self.env}
        return McpServer(re.sub(r"[^\w-]", "_", self.name)[:40], self.command, self.args, env)


class NewSession(Params):
    cwd: str
    mcp_servers: list[_Server] = []
    additional_directories: list[str] = []


class Target(Params, kw_only=True):
    session_id: str


class LoadSession(NewSession, kw_only=True):
    session_id: str


class ListSessions(Params):
    cwd: str | None = None
    cursor: str | None = None


class SetMode(Target, kw_only=True):
    mode_id: Mode


class SetTitle(Target, kw_only=True):
    title: str


class SetOption(Target, kw_only=True):
    config_id: str
    value: str


class _Resource(Params):
    uri: str
    text: str | None = None
    blob: bytes | None = None


class Content(Params):
    type: str
    text: str = ""
    uri: str | None = None
    data: bytes | None = None
    resource: _Resource | None = None


class Prompt(Target, kw_only=True):
    prompt: list[Content]
