"""What a person has answered "always" to. It is kept in the data folder, out of tools' reach."""

from hashlib import sha256
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from nodwyn.config.files import MAX_SETTINGS_BYTES, Watched, locked, write_atomically
from nodwyn.config.paths import Paths
from nodwyn.errors import ConfigError, Refused, UsageError

# "flagged" is a command or a call that a rule or a hook asks about.
Kind = Literal["command", "unsandboxed", "flagged", "host", "secret", "tool"]


class Grant(Struct, frozen=True):
    kind: Kind
    what: str
    project: str | None  # None: every project

    @property
    def id(self) -> str:
        return sha256(msgspec.json.encode(self)).hexdigest()[:8]


class GrantRow(Struct):
    id: str
    kind: Kind
    what: str
    project: str | None


class Grants:
    """The file is read as it is now, so a grant that is revoked ends in open sessions too."""

    def __init__(self, paths: Paths) -> None:
        self._file = paths.data_dir / "permissions.json"
        self._read = Watched(self._file, _parse)

    def has(self, grant: Grant) -> bool:
        granted = self._read()
        return grant in granted or Grant(grant.kind, grant.what, None) in granted

    def rows(self, project: str | None = None) -> list[GrantRow]:
        """Those in force in a project; with none given, all."""
        return [
            _row(grant)
            for grant in self._read()
            if not (project and grant.project) or Path(grant.project).is_relative_to(project)
        ]

    def add(self, grants: list[Grant]) -> None:
        with locked(self._file):
            self._write(list(self._read() | dict.fromkeys(grants)))

    def revoke(self, ids: list[str]) -> list[GrantRow]:
        """All of them, or none if one is unknown."""
        with locked(self._file):
            known = {grant.id: grant for grant in self._read()}
            if unknown := [id for id in ids if id not in known]:
                raise UsageError(
                    f"no permission has the id {unknown[0]!r}; see `nodwyn permissions --all`"
                )
            self._write([grant for id, grant in known.items() if id not in ids])
        return [_row(known[id]) for id in dict.fromkeys(ids)]

    def _write(self, grants: list[Grant]) -> None:
        data = msgspec.json.format(msgspec.json.encode(grants)) + b"\n"
        if len(data) > MAX_SETTINGS_BYTES:
            raise Refused(f"{self._file} is full; revoke some with `nodwyn permissions revoke`")
        write_atomically(self._file, data)


def _row(grant: Grant) -> GrantRow:
    return GrantRow(grant.id, grant.kind, grant.what, grant.project)


def _parse(text: str, file: Path) -> dict[Grant, None]:
    """An ordered set."""
    try:
        return dict.fromkeys(msgspec.json.decode(text or "[]", type=list[Grant]))
    except (msgspec.DecodeError, RecursionError) as error:
        raise ConfigError(
            f"{file} is damaged ({error}); remove it, and you will be asked again"
        ) from None
