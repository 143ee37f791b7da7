"""Change a TOML file's text with tomlkit, leaving its comments, order and line endings alone."""

import codecs
import re
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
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


def renamed(text: str, table: str, place: tuple[str, str]) -> str | None:
    """Give a top-level table another header, and change nothing else. None if it has no header."""
    import tomlkit

    group, name = place
    expected = parse_toml(text, table)
    expected.setdefault(group, {})[name] = expected.pop(table)
    header = f"[{group}.{tomlkit.key(name).as_string()}]"
    for found in re.finditer(rf"""(?m)^[ \t]*(\[[ \t]*["']?{table}["']?[ \t]*\])""", text):
        changed = text[: found.start(1)] + header + text[found.end(1) :]
        with suppress(ConfigError):  # as when the group is an inline table
            if parse_toml(changed, table) == expected:
                return changed
    return None


def _remove(table: Any, key: str) -> None:
    """A field that has comments is commented out, so that they are not lost with it."""
    written, comments = _as_written(table, key)
    table.pop(key, None)
    if comments:
        _add_comments(table, written.split("\n"))


def _edit_list(table: Any, key: str, wanted: list[str]) -> None:
    """In place where the order allows, so that the items which stay keep their comments."""
    _, comments = _as_written(table, key)
    kept = [item for item in table[key] if item in wanted]
    if kept == wanted[: len(kept)]:
        for item in [item for item in table[key] if item not in wanted]:
            table[key].remove(item)
        table[key].extend(wanted[len(kept) :])
    else:
        table[key] = wanted
    _, still_there = _as_written(table, key)
    _add_comments(table, [text for text in comments if text not in still_there])


def _as_written(table: Any, key: str) -> tuple[str, list[str]]:
    """A field's lines, and the text of the comments among them."""
    from tomlkit.items import Array, Table

    if not isinstance(table, Table) or key not in table:
        return "", []
    item: Any = table.item(key)
    value, trivia = item.as_string(), item.trivia
    commented = f"{value if isinstance(item, Array) else ''}\n{trivia.comment}"  # no item has a #
    return f"{key} = {value}{trivia.comment_ws}{trivia.comment}", re.findall("# ?(.*)", commented)


def _add_comments(table: Any, lines: list[str]) -> None:
    import tomlkit

    for line in lines:
        table.add(tomlkit.comment(line))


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
    """tomlkit counts the comments above a header as part of the table before. Here they go with
    the table below them, except at the top of the file, where they may be about all of it."""
    lost = len(old) - len(new)
    for start, line in enumerate(old):
        if line.lstrip().startswith("[") and old[:start] + old[start + lost :] == new:
            end, top = start + lost, start
            while end > start and old[end - 1].lstrip()[:1] in ("#", ""):
                end -= 1
            while end < start + lost and not old[end].strip():
                end += 1
            while top and old[top - 1].lstrip().startswith("#"):
                top -= 1
            above = old[:top] if top or not start else [*old[:start], ""]
            return "\n".join(above + old[end:])
    return "\n".join(new)
