"""What attempts came to, kept on disk until their comparison is complete."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from nodwyn.checkpoints.system import remove_tree
from nodwyn.errors import Refused

# The last three say nothing of the strategy, so such an attempt is not scored, and is made again.
Verdict = Literal["passed", "failed", "server", "setup", "stopped"]


class Result(Struct, kw_only=True):
    task: str
    strategy: str
    repeat: int
    passed: bool = False
    verdict: Verdict = "stopped"
    session: str | None = None
    error: str | None = None  # how the turn ended, if not with an answer; or why there was none
    requests: int = 0
    prompt_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # USD; None when no price is known
    seconds: float = 0  # of the turn

    @property
    def key(self) -> tuple[str, str, int]:
        return self.task, self.strategy, self.repeat

    @property
    def is_scored(self) -> bool:
        return self.verdict in ("passed", "failed")

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.output_tokens


class Evidence(Struct):
    """Kept apart from the result, since it is large."""

    diff: str = ""
    check: str = ""


class Ledger:
    """A folder: a line of results.jsonl for each attempt, and a file for each one's evidence."""

    def __init__(self, folder: Path) -> None:
        self.results: list[Result] = []  # an attempt that was made again is here twice
        self._folder = folder
        self._file = folder / "results.jsonl"

    @contextmanager
    def opened(self, *, fresh: bool) -> Iterator[None]:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        with self._file.open("a+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refused("this very comparison is running in another process") from None
            if fresh:
                file.truncate(0)
            file.seek(0)
            for line in file:
                with suppress(msgspec.DecodeError):  # a crash tore it
                    self.results.append(msgspec.json.decode(line, type=Result))
            yield

    def add(self, result: Result, evidence: Evidence) -> None:
        if result.session:
            (self._folder / result.session).write_bytes(msgspec.json.encode(evidence))
        with self._file.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(result))  # a torn line ends at the next
            file.flush()
            os.fsync(file.fileno())
        self.results.append(result)

    def evidence(self, result: Result) -> Evidence:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(
                (self._folder / str(result.session)).read_bytes(), type=Evidence
            )
        return Evidence()

    def remove(self) -> None:
        remove_tree(self._folder)
