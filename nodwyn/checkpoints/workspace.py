"""Where a private copy of the project really is, as tools and the sandbox need to know it."""

from msgspec import Struct


class Workspace(Struct, frozen=True):
    """Commands and file tools see `path` at the project's own path. The names here are relative."""

    id: int
    path: str
    layers: str  # a folder beside `path`, for what commands write over the shared folders
    shared: tuple[str, ...]  # dependency folders: empty in the copy, and really the project's
    # Read-only places in the copy, each with the absolute path that is shown there: secrets files,
    # files too large to copy, and git's objects.
    borrowed: dict[str, str]
