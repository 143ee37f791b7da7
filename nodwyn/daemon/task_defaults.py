"""What a new task starts from: the projects used so far, and the choices made last."""

from pathlib import Path

import msgspec
import trio
from msgspec import Struct

from nodwyn.config.files import write_atomically
from nodwyn.config.paths import Paths
from nodwyn.daemon.hub import Hub
from nodwyn.log.events import Choice, Via
from nodwyn.log.index import list_sessions
from nodwyn.scripting.sources import strategy_file
from nodwyn.session.session import Options


class NewTask(Struct):
    repo: str | None = None
    name: str | None = None
    server: str | None = None
    model: str | None = None
    effort: str | None = None
    judge: str | None = None
    delegates: list[str] = []
    strategy: list[str] = []  # files by their whole path: another project may have the same name
    projects: list[str] = []  # never stored: the logs say


async def projects(hub: Hub) -> list[str]:
    """The folders that have a session and still exist, the latest first."""
    summaries = await trio.to_thread.run_sync(list_sessions, hub.paths.sessions_dir)
    used = dict.fromkeys(each.repo for each in summaries if each.repo)
    return [repo for repo in used if Path(repo).is_dir()]


async def remember(paths: Paths, options: Options, strategies: list[str]) -> None:
    """Keep what this caller may choose, and leave the rest as it was."""
    last = _read(paths)
    last.repo = str(options.repo)
    if options.by != "invite":
        _choose(last, options.choice or Choice())
    if options.by == "local":
        last.judge, last.delegates = options.judge, options.delegates or []
        last.strategy = strategies
    await trio.to_thread.run_sync(write_atomically, _file(paths), msgspec.json.encode(last))


async def recall(hub: Hub, via: Via) -> NewTask:
    """The last choices, less those that this caller may not make or the config no longer has."""
    last, config = _read(hub.paths), hub.services.config()
    names = {*config.models, "control"}
    offered = last.server in config.servers if last.server else (last.name or "control") in names
    if via == "invite" or not offered:
        _choose(last, Choice())
    mine = names if via == "local" else set()
    last.judge = last.judge if last.judge in mine else None
    last.delegates = [name for name in last.delegates if name in mine]
    usable = (one for one in last.strategy if via == "local" and strategy_file(one).is_file())
    last.strategy = list(usable)
    last.projects = await projects(hub)
    if last.repo not in last.projects:
        last.repo = next(iter(last.projects), None)
    return last


def _choose(task: NewTask, choice: Choice) -> None:
    task.name, task.server, task.model, task.effort = msgspec.structs.astuple(choice)


def _file(paths: Paths) -> Path:
    return paths.data_dir / "newtask.json"


def _read(paths: Paths) -> NewTask:
    try:
        return msgspec.json.decode(_file(paths).read_bytes(), type=NewTask)
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        return NewTask()  # only defaults for a form are lost
