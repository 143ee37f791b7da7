"""Scheme source files, and the library that ships with nodwyn."""

from collections.abc import Iterable
from hashlib import sha256
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import NamedTuple

from nodwyn.errors import UsageError

MAX_SOURCE_BYTES = 4 << 20


class Source(NamedTuple):
    name: str
    text: str


def read_source(path: Path | str) -> Source:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    return decode_source(path, content)


def decode_source(path: Path | str, content: bytes) -> Source:
    if len(content) > MAX_SOURCE_BYTES:
        raise UsageError(
            f"{path} is too large for a Scheme file (over {MAX_SOURCE_BYTES >> 20} MB)"
        )
    try:
        return Source(str(path), TextIOWrapper(BytesIO(content), "utf-8-sig").read())
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None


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
    for name, text in sources:
        state.update(f"{name}\0{len(text)}\0{text}".encode(errors="surrogatepass"))
    return state.hexdigest()
