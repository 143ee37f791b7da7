"""Find the user's strategy files: init.scm, a trusted project's, then --strategy."""

from pathlib import Path

from msgspec import Struct

from nodwyn.config.paths import Paths
from nodwyn.config.trust import PROJECT_STRATEGY, is_trusted
from nodwyn.errors import UsageError
from nodwyn.interpreter.sources import Source, decode_source, read_source, scheme_dir
from nodwyn.text import did_you_mean

NO_STRATEGY = "default"


class UserFiles(Struct):
    sources: list[Source]
    notices: list[str] = []


def user_files(paths: Paths, repo: Path, strategies: list[str]) -> UserFiles:
    found = UserFiles([])
    if paths.init_file.exists():
        found.sources.append(read_source(paths.init_file))
    project = repo / PROJECT_STRATEGY
    if project.is_file() and project.resolve() != paths.init_file.resolve():
        content = project.read_bytes()  # read once, so that what is checked is what runs
        if is_trusted(paths, project, content):
            found.sources.append(decode_source(project, content))
        elif str(project) not in strategies:
            found.notices.append(
                f"{PROJECT_STRATEGY} was skipped, since this content is not trusted. "
                "To read and accept it, run: nodwyn trust"
            )
    found.sources += [read_source(_strategy_file(strategy)) for strategy in strategies]
    return found


def shipped_strategies() -> list[str]:
    return sorted(file.stem for file in (scheme_dir() / "strategies").glob("*.scm"))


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
    if (file := folder / Path(given).expanduser()).is_file():
        return str(file.resolve())
    names = [NO_STRATEGY, *shipped_strategies()]
    raise UsageError(
        f"there is no strategy file {given}{did_you_mean(given, names)}. "
        f"--strategy takes a file, or one of: {', '.join(names)}"
    )


def _strategy_file(strategy: str) -> Path:
    if Path(strategy).is_absolute():
        return Path(strategy)
    return scheme_dir() / "strategies" / f"{strategy}.scm"
