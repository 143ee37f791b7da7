"""Scheme source files, and the library that ships with nodwyn."""

from collections.abc import Iterable
from hashlib import sha256
from io import BytesIO, TextIOWrapper
from os.path import normpath
from pathlib import Path
from typing import NamedTuple

from nodwyn.errors import UsageError

# Limit on a Scheme file: it is refused.
MAX_SOURCE_BYTES = 4 * 2**20

SHIPPED = "<shipped>/"


class Source(NamedTuple):
    name: str
    text: str
    includes: tuple["Source", ...] = ()  # every file that it includes, at any depth


def each_file(sources: Iterable[Source]) -> list[Source]:
    """The sources, each after those that it includes."""
    return [file for source in sources for file in (*source.includes, source)]


def read_source(path: Path | str) -> Source:
    return decode_source(path, read_content(path))


def read_content(path: Path | str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def decode_source(path: Path | str, content: bytes) -> Source:
    if len(content) > MAX_SOURCE_BYTES:
        raise UsageError(
            f"{path} is too large for a Scheme file (over {MAX_SOURCE_BYTES >> 20} MB)"
        )
    try:
        return Source(str(path), TextIOWrapper(BytesIO(content), "utf-8-sig").read())
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def included_name(includer: str, path: str) -> str:
    """The name of the file that `(include "path")` means in the file `includer`.
    A bare name is a shipped strategy's, and gives the same name wherever nodwyn is installed."""
    if "." not in path and "/" not in path:
        return f"{SHIPPED}{path}.scm"
    return normpath(Path(includer).parent / path)


def file_identity(name: str) -> str:
    """The name by which an include would know this file."""
    folder, _, file = name.rpartition("/")
    return SHIPPED + file if folder == str(scheme_dir() / "strategies") else name


def scheme_dir() -> Path:
    """Inside the package when it is installed, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / "scheme" if (package / "scheme").is_dir() else package.parent / "scheme"


def shipped_library() -> list[Source]:
    folder = scheme_dir()
    listing = folder / "library.txt"
    names = listing.read_text().split() if listing.exists() else []
    return [
        Source(name, read_source(folder / name).text) for name in names if (folder / name).is_file()
    ]


def digest(sources: Iterable[Source]) -> str:
    state = sha256()
    for name, text, _ in sources:
        state.update(f"{name}\0{len(text)}\0{text}".encode(errors="surrogatepass"))
    return state.hexdigest()
