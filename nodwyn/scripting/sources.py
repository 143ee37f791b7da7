"""Find the user's strategy files: init.scm, a trusted project's, then --strategy."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from nodwyn.config.paths import Paths, expand_user
from nodwyn.config.trust import PROJECT_STRATEGY, is_trusted
from nodwyn.errors import NodwynError, UsageError
from nodwyn.interpreter.sources import SHIPPED, Source, decode_source, read_content, scheme_dir
from nodwyn.log.events import SourceFile
from nodwyn.scripting.includes import read_strategy, shipped_strategies, with_includes
from nodwyn.text import did_you_mean
from nodwyn.tools.project import project_root

NO_STRATEGY = "default"


class UserFiles(Struct):
    sources: list[Source]
    notices: list[str] = []


def user_files(paths: Paths, repo: Path, strategies: list[str]) -> UserFiles:
    found = UserFiles([])
    if paths.init_file.exists():
        found.sources.append(read_strategy(paths.init_file))
    project = (repo := strategy_folder(repo)) / PROJECT_STRATEGY
    if project.is_file() and project.resolve() != paths.init_file.resolve():
        try:
            found.sources.append(trusted_project_strategy(paths, repo))
        except NodwynError as error:
            if str(project) not in strategies:
                found.notices.append(f"{PROJECT_STRATEGY} was skipped, since {error}")
    found.sources += [read_strategy(strategy_file(strategy)) for strategy in strategies]
    return found


def strategy_folder(start: Path) -> Path:
    """Where the project's strategy is: in `start`, unless only the project's root has one."""
    root = Path(project_root(str(start)))
    has_own, root_has = ((folder / PROJECT_STRATEGY).is_file() for folder in (start, root))
    return root if root_has and not has_own else start


def project_strategy(repo: Path) -> tuple[Source, bytes]:
    """The project's strategy, and the content that its trust covers: the file's own bytes, and
    then each file that it includes. Each is read once, so that what is checked is what runs."""
    file = repo / PROJECT_STRATEGY
    content = read_content(file)
    source = with_includes(decode_source(file, content), repo)
    for name, text, _ in own_includes(source):
        content += os.fsencode(f"\0{os.path.relpath(name, repo)}\0{len(text)}\0") + text.encode()
    return source, content


def own_includes(source: Source) -> list[Source]:
    """A shipped strategy is part of nodwyn, so it needs no trust, and an upgrade undoes none."""
    return [file for file in source.includes if not file.name.startswith(SHIPPED)]


def trusted_project_strategy(paths: Paths, repo: Path) -> Source:
    source, content = project_strategy(repo)
    if not is_trusted(paths, repo / PROJECT_STRATEGY, content):
        raise UsageError("this content is not trusted. To read and accept it, run: nodwyn trust")
    return source


def to_logged(source: Source, clean: Callable[[str], str] = str) -> SourceFile:
    includes = [to_logged(file, clean) for file in source.includes]
    return SourceFile(source.name, clean(source.text), includes)


def from_logged(file: SourceFile) -> Source:
    return Source(file.name, file.text, tuple(map(from_logged, file.includes)))


def strategy_list(given: str | list[str] | None) -> list[str]:
    """Clients and the log give one strategy alone, and several as a list."""
    return [given] if isinstance(given, str) else given or []


def resolve_strategies(given: str | list[str] | None, folder: Path) -> list[str]:
    """In order, and each once."""
    resolved = (resolve_strategy(one, folder) for one in strategy_list(given) if one)
    return list(dict.fromkeys(filter(None, resolved)))


def resolve_strategy(given: str, folder: Path) -> str | None:
    """A shipped strategy's name, or a file's absolute path. A name never means a project's file."""
    if given == NO_STRATEGY:
        return None
    if given in shipped_strategies():
        return given
    # Path.is_file raises for a name that is too long.
    if os.path.isfile(file := folder / expand_user(given)):  # noqa: PTH113
        return str(file.resolve())
    names = [NO_STRATEGY, *shipped_strategies()]
    raise UsageError(
        f"there is no strategy file {given}{did_you_mean(given, names)}. "
        f"Give a file, or one of: {', '.join(names)}"
    )


def strategy_file(strategy: str) -> Path:
    """Of what `resolve_strategy` gave."""
    if Path(strategy).is_absolute():
        return Path(strategy)
    return scheme_dir() / "strategies" / f"{strategy}.scm"
