"""bindings.toml: which key may go to which host, with which methods, in which header."""

from pathlib import Path

from msgspec import Struct

from nodwyn.config.tables import KEY_CLASS, TEXT, Rule, checked, list_of, matching, parse_toml
from nodwyn.config.urls import Origin, join_host, split_host
from nodwyn.protocol_table import BEARER as BEARER

DEFAULT_METHODS = ("POST", "GET")
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
# These say where a request goes and how it is framed, which only the door decides.
RESERVED_HEADER = (
    "(?i:host|content-length|transfer-encoding|connection|upgrade|expect|accept-encoding|proxy-.*)"
)

METHOD = Rule("", lambda value: isinstance(value, str) and value.upper() in METHODS, str.upper)
POSITION = matching(rf"header:(?!{RESERVED_HEADER}(:|$))[A-Za-z0-9_-]+(:[A-Za-z0-9-]+)?", "")
BIND_RULES = {
    "class": KEY_CLASS,
    "dest": Rule('an exact host, such as "openrouter.ai"', TEXT.accepts, split_host),
    "methods": list_of(METHOD, f"a list from {', '.join(METHODS)}"),
    "positions": list_of(POSITION, f'a list of header:NAME[:SCHEME], as in ["{BEARER}"]'),
}
TOP_RULES = {"bind": Rule("written as [[bind]], in double brackets", lambda v: type(v) is list)}


class Binding(Struct, frozen=True):
    credential: str
    host: str
    port: int | None  # None: any
    methods: tuple[str, ...]
    positions: tuple[str, ...]

    @property
    def dest(self) -> str:
        return join_host(self.host, self.port)

    def covers(self, origin: Origin) -> bool:
        return self.host == origin.host and self.port in (None, origin.port)

    def names(self, origin: Origin) -> bool:
        """Whether it opens the origin to requests without a key, for which no port is not any."""
        return origin.is_private_channel and (self.host, self.port or 443) == (
            origin.host,
            origin.port,
        )

    def has_position(self, position: str) -> bool:
        return any(own.lower() == position.lower() for own in self.positions)


def parse_bindings(text: str, file: Path | str) -> tuple[Binding, ...]:
    tables = checked(parse_toml(text, file), TOP_RULES, str(file)).get("bind", [])
    return tuple(
        parse_binding(table, f"{file}: [[bind]] number {number}")
        for number, table in enumerate(tables, 1)
    )


def parse_binding(table: object, where: str) -> Binding:
    fields = checked(table, BIND_RULES, where, required=tuple(BIND_RULES))
    host, port = fields["dest"]
    return Binding(fields["class"], host, port, fields["methods"], fields["positions"])
