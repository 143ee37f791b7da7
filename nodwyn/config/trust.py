"""Which project strategies the user has accepted: one exact content, at one place."""

import os
from hashlib import sha256
from pathlib import Path

from nodwyn.config.files import write_atomically
from nodwyn.config.paths import Paths

PROJECT_STRATEGY = Path(".nodwyn/init.scm")


def is_trusted(paths: Paths, file: Path, content: bytes) -> bool:
    """Pass the very bytes that will be run, so that the file cannot change in between."""
    try:
        return _record(paths, file).read_bytes() == _digest(content)
    except OSError:
        return False


def trust(paths: Paths, file: Path, content: bytes) -> None:
    write_atomically(_record(paths, file), _digest(content))


def distrust(paths: Paths, file: Path) -> None:
    _record(paths, file).unlink(missing_ok=True)


def _record(paths: Paths, file: Path) -> Path:
    # Only the project's folder is resolved: a link to another project's strategy borrows no trust.
    place = file.absolute().parent.parent.resolve() / file.parent.name / file.name
    return paths.trust_dir / sha256(os.fsencode(place)).hexdigest()


def _digest(content: bytes) -> bytes:
    return sha256(content).hexdigest().encode()
