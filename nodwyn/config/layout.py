"""Change a TOML file's text with tomlkit, leaving its comments, order and line endings alone."""

import codecs
import stat
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from nodwyn.config.files import locked, read_settings, write_atomically
from nodwyn.config.tables import parse_toml
from nodwyn.errors import ConfigError

Place = tuple[str | int, ...]  # of a table: ("models", "strong"), or ("bind", 0)


def rewrite(file: Path, change: Callable[[str], str], check: Callable[[str, Path], object]) -> None:
    """Apply `change` to the file as it is now. Nothing is written unless `check` accepts it."""
    with locked(file):
        before = read_settings(file)
        parse_toml(before, file)
        is_crlf = "\r\n" in before and before.count("\r\n") == before.count("\n")
        after = change(before.replace("\r\n", "\n") if is_crlf else before)
        after = after.replace("\n", "\r\n") if is_crlf else after
        check(after, file)
        if after == before:
            return
        mark, mode = b"", 0o600
        if file.exists():
            mark = codecs.BOM_UTF8 if file.read_bytes().startswith(codecs.BOM_UTF8) else b""
            mode = stat.S_IMODE(file.stat().st_mode)
        write_atomically(file, mark + after.encode(errors="replace"), mode)


def with_fields(text: str, place: Place, fields: Mapping[str, Any]) -> str:
    """Set fields of a table, which is added at the end if it is new. None removes a field."""
    import tomlkit
    from tomlkit.items import Array, InlineTable, Table

    document = tomlkit.parse(text)
    present = {key: _plain(key, value) for key, value in fields.items() if value is not None}
    parent, table = _find(document, place[:-1]), _find(document, place)
    if table is None and isinstance(parent, InlineTable):
        parent[str(place[-1])] = present
        return document.as_string()
    if table is None and isinstance(parent, Array):
        parent.append(present)
        return document.as_string()
    if table is None:
        nested: Any = present
        for step in reversed(place):
            nested = [nested] if isinstance(step, int) else {step: nested}
        return "\n\n".join(filter(None, (text.rstrip(), tomlkit.dumps(nested))))
    if not isinstance(table, dict):
        raise ConfigError(f"{'.'.join(map(str, place))} must be a table; fix it by hand")
    # The comments at a table's end are about the next one, so a new field goes above them.
    body = table.value.body if isinstance(table, Table) else []
    tail: list[Any] = []
    while body and body[-1][0] is None:
        tail.insert(0, body.pop())
    for key in fields:
        if key not in present:
            _remove(table, key)
        elif isinstance(table.get(key), Array) and isinstance(present[key], list):
            _edit_list(table, key, present[key])
        elif key not in table or _differs(table[key], present[key]):
            table[key] = present[key]
    body.extend(tail)
    return document.as_string()


def without_table(text: str, place: Place) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    parent = _find(document, place[:-1])
    if isinstance(parent, list) and len(parent) == 1:  # `bind = []` would bar a later [[bind]]
        return without_table(text, place[:-1])
    del parent[place[-1]]
    return _with_lost_comments(text.split("\n"), document.as_string().split("\n"))


def _remove(table: Any, key: str) -> None:
    """A field that has comments is commented out, so that they are not lost with it."""
    import tomlkit
    from tomlkit.items import Array, Table

    if key not in table:
        return
    item: Any = table.item(key) if isinstance(table, Table) else None
    is_commented = item is not None and (
        item.trivia.comment or (isinstance(item, Array) and "#" in item.as_string())
    )
    del table[key]
    if item is not None and is_commented:
        written = f"{key} = {item.as_string()}{item.trivia.comment_ws}{item.trivia.comment}"
        for line in written.split("\n"):
            table.add(tomlkit.comment(line))


def _edit_list(table: Any, key: str, wanted: list[str]) -> None:
    """In place where the order allows, so that the items which stay keep their comments."""
    kept = [item for item in table[key] if item in wanted]
    if kept != wanted[: len(kept)]:
        table[key] = wanted
        return
    for item in [item for item in table[key] if item not in wanted]:
        table[key].remove(item)
    table[key].extend(wanted[len(kept) :])


def _find(node: Any, place: Place) -> Any:
    try:
        for step in place:
            node = node[step]
    except (LookupError, TypeError):
        return None
    return node


def _differs(written: Any, value: Any) -> bool:
    old = written.unwrap() if hasattr(written, "unwrap") else written
    return bool(old != value or isinstance(old, bool) != isinstance(value, bool))


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return list(value)
    if isinstance(value, str | int | float):
        return value
    raise ConfigError(f"{key} must be text, a number, true or false, or a list of texts")


def _with_lost_comments(old: list[str], new: list[str]) -> str:
    """tomlkit counts the comments above a header as part of the table before: put them back."""
    lost = len(old) - len(new)
    for start, line in enumerate(old):
        if line.lstrip().startswith("[") and old[:start] + old[start + lost :] == new:
            end = start + lost
            while end > start and old[end - 1].lstrip()[:1] in ("#", ""):
                end -= 1
            while end < start + lost and not old[end].strip():
                end += 1
            return "\n".join(old[:start] + old[end:])
    return "\n".join(new)
