"""What config.toml says, once it has been checked and its references resolved."""

from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct, structs

from nodwyn.errors import ConfigError
from nodwyn.protocol_table import PROTOCOLS
from nodwyn.text import did_you_mean

PROJECT_MARK = "${project}"  # in an MCP server's command, args and env
CONTROL = "control"


class Server(Struct, frozen=True):
    name: str
    provider: str
    url: str
    credential: str | None = None


class Model(Struct, frozen=True, kw_only=True):
    name: str  # "control", the entry's name, or "SERVER/MODEL-ID" for a choice with no entry
    same_as: str | None = None  # the entry whose settings it takes
    server: str | None = None
    provider: str
    url: str
    credential: str | None = None
    model: str
    num_ctx: int | None = None
    labels: tuple[str, ...] = ()
    efforts: tuple[str, ...] = ()
    effort: str | None = None
    description: str | None = None
    vision: bool | None = None
    max_output: int | None = None
    high_water: int | None = None  # the tokens at which to compact
    temperature: float | None = None
    seed: int | None = None
    keep_alive: int | float | str | None = None
    stream: bool = True
    price_input: float | None = None  # USD per million tokens
    price_cached_input: float | None = None
    price_cache_write: float | None = None
    price_output: float | None = None

    @property
    def identity(self) -> tuple[str, str, str]:
        """Equal for two entries that reach the same model."""
        return self.provider, self.url, self.model


class Limits(Struct, frozen=True):
    tool_calls: int = 500
    requests: int = 1000
    tokens: int | None = None
    cost: float | None = None  # USD
    wall: float | None = None  # seconds


class Sandbox(Struct, frozen=True):
    read: tuple[str, ...] = ()  # absolute paths
    write: tuple[str, ...] = ()
    network: bool | None = None  # None: each host is asked about
    hosts: tuple[tuple[str, int | None], ...] = ()  # a name, maybe *.domain; no port is any port
    secrets: tuple[str, ...] = ()  # globs, absolute or from the project's root
    env: tuple[str, ...] = ()  # globs


class ApprovalRules(Struct, frozen=True):
    mode: Literal["auto", "ask", "plan"] = "auto"
    allow: tuple[str, ...] = ()  # each is the first words of a command
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class McpServer(Struct, frozen=True):
    name: str
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None
    credential: str | None = None
    timeout: float = 60
    tools: tuple[str, ...] | None = None  # globs; None is all

    def offers(self, tool: str) -> bool:
        return self.tools is None or any(fnmatchcase(tool, glob) for glob in self.tools)


Host = Server | Model | McpServer  # a table that may have an address and a key


class Config(Struct, frozen=True):
    control: Model | None = None
    models: dict[str, Model] = {}
    servers: dict[str, Server] = {}
    limits: Limits = Limits()
    approvals: ApprovalRules = ApprovalRules()
    sandbox: Sandbox = Sandbox()
    egress_allow: tuple[str, ...] = ()  # origins
    mcp: dict[str, McpServer] = {}
    file: str = "config.toml"

    @property
    def entries(self) -> list[Model]:
        """The default model, if there is one, then the named ones."""
        return [*([self.control] if self.control else []), *self.models.values()]

    @property
    def hosts(self) -> list[Host]:
        return [*self.servers.values(), *self.entries, *self.mcp.values()]

    @property
    def destinations(self) -> list[tuple[str, str | None]]:
        """Each configured address, with the class of the key that it is sent."""
        return list(dict.fromkeys((host.url, host.credential) for host in self.hosts if host.url))

    def model(self, name: str) -> Model:
        if found := self.control if name == CONTROL else self.models.get(name):
            return found
        if name == CONTROL:
            raise ConfigError(
                f"no default model is set up. Run `nodwyn init`, or add this to {self.file}:\n\n"
                '[control]\nprovider = "ollama"'
                f"  # one of {', '.join(PROTOCOLS)}\n"
                'url = "http://localhost:11434"\nmodel = "MODEL-ID"'
            )
        known = [entry.name for entry in self.entries]
        raise ConfigError(f"{self.file} has no [models.{name}]{_alternatives(name, known)}")

    def server(self, name: str) -> Server:
        if found := self.servers.get(name):
            return found
        known = list(self.servers)
        raise ConfigError(f"{self.file} has no [servers.{name}]{_alternatives(name, known)}")

    def model_on(self, server: str, model_id: str) -> Model:
        """Any model of a configured server, with the settings of an entry for it, if any."""
        host = self.server(server)
        if not model_id.strip():
            raise ConfigError(f"choose a model on {server} by its id")
        chosen = Model(
            name=f"{server}/{model_id}",
            server=server,
            provider=host.provider,
            url=host.url,
            credential=host.credential,
            model=model_id,
        )
        for entry in (*self.models.values(), self.control):
            if entry and entry.identity == chosen.identity:
                return structs.replace(
                    entry, name=chosen.name, server=server, credential=host.credential
                )
        return chosen


def _alternatives(name: str, known: list[str]) -> str:
    return did_you_mean(name, known) or (f"; it has {', '.join(known)}" if known else "")
