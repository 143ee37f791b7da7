"""The task file."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from nodwyn.config.files import read_settings
from nodwyn.config.paths import expand_user
from nodwyn.config.tables import parse_toml
from nodwyn.errors import UsageError
from nodwyn.text import did_you_mean

# Limit on a task's check, unless it sets check_wall: the attempt fails.
CHECK_SECONDS = 300

Text = Annotated[str, Meta(pattern=r"\S")]
Seconds = Annotated[float, Meta(gt=0, le=10**6)]


class Task(Struct, frozen=True, kw_only=True):
    name: Text
    repo: Text  # a folder; absolute, once read
    prompt: Text
    check: Text
    until: Text | None = None
    hidden: Text | None = None  # a folder; absolute, once read
    setup: Text | None = None
    wall: Seconds | None = None
    check_wall: Seconds = CHECK_SECONDS


def read_tasks(file: Path) -> list[Task]:
    if not file.is_file():
        raise UsageError(f"there is no task file {file}")
    document = parse_toml(read_settings(file), file)
    tables = document.pop("task", None)
    if document or not tables or not isinstance(tables, list):
        stray = f", and remove {min(document)}" if document else ""
        raise UsageError(f"{file}: begin each task with [[task]]{stray}")
    tasks = []
    for number, table in enumerate(tables, 1):
        try:
            tasks.append(_task(table, file.parent))
        except (UsageError, msgspec.ValidationError) as error:
            raise UsageError(f"{file}: task {number}: {_plainly(error)}") from None
    name, count = Counter(task.name for task in tasks).most_common(1)[0]
    if count > 1:
        raise UsageError(f"{file}: {count} tasks are named {name!r}; give each its own name")
    return tasks


def _task(table: Any, folder: Path) -> Task:
    keys = Task.__struct_fields__
    for key in msgspec.convert(table, dict[str, Any]).keys() - keys:
        raise UsageError(f"no key {key}{did_you_mean(key, keys)}; there are: {', '.join(keys)}")
    task = msgspec.convert(table, Task)
    repo = _folder("repo", task.repo, folder)
    hidden = task.hidden and _folder("hidden", task.hidden, folder)
    if hidden and Path(repo).is_relative_to(hidden):
        raise UsageError("hidden holds the repo itself; give it a folder of its own")
    return msgspec.structs.replace(task, repo=repo, hidden=hidden)


def _folder(key: str, name: str, beside: Path) -> str:
    path = os.path.realpath(beside / expand_user(name))
    if not Path(path).is_dir():
        raise UsageError(f"its {key}, {path}, is not a folder; paths start from the task file's")
    return path


def _plainly(error: Exception) -> str:
    text = str(error)
    if "matching regex" in text:
        return f"{text.rpartition('$.')[2].strip('`')} is empty"
    text = re.sub(r"Expected `float[^`]*`, got `str`", "write a number without quotes", text)
    return text.replace("Object missing required field", "it needs").replace("`$.", "`")
