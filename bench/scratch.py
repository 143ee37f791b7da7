"""A throw-away home and project, in which the benchmarks run the real command."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import median

import measure

sys.path.append(str(Path(__file__).resolve().parents[1]))  # for the tests' scripted model

from tests.support.scripted import ScriptedServer

NODWYN = str(Path(sys.executable).with_name("nodwyn"))


class Scratch:
    def __init__(self, folder: Path, server: ScriptedServer) -> None:
        self.home, self.project, self.server = folder / "home", folder / "project", server
        self.home.mkdir()
        self.project.mkdir()
        self.env = measure.clean_env(folder) | {"NODWYN_HOME": str(self.home)}
        self.configure()

    def configure(self, extra: str = "", url: str | None = None, context: int = 10**7) -> None:
        (self.home / "config.toml").write_text(
            "[limits]\nrequests = 100000\ntool_calls = 100000\n"
            f'[control]\nprovider = "openai"\nurl = "{url or self.server.url}"\n'
            f'model = "scripted"\nnum_ctx = {context}\n{extra}'
        )

    def run(self, *args: object) -> measure.Usage:
        usage = measure.run([NODWYN, *map(str, args)], self.env, self.project, 600)
        if usage.status:
            raise SystemExit(f"nodwyn {args[0]} failed: {usage.output[-2000:]}")
        return usage

    def seconds(self, *args: object, repeat: int = 3) -> float:
        return median(self.run(*args).wall for _ in range(repeat))

    def latest_log(self) -> Path:
        return max((self.home / "sessions").glob("*.jsonl"), key=lambda log: log.stat().st_mtime)


@contextlib.contextmanager
def scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, ScriptedServer() as server:
        yield Scratch(Path(folder).resolve(), server)


def take(measurements: Iterable[Callable[[Scratch], None]]) -> None:
    """Those that the arguments name, or else all, each in a scratch of its own."""
    print("| | | |\n|---|--:|--:|")
    for measurement in measurements:
        if measurement.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with scratch() as place:
                measurement(place)


def seconds_of(*argv: object, cwd: Path | None = None, repeat: int = 3) -> float:
    def once() -> float:
        began = time.monotonic()
        subprocess.run(list(map(str, argv)), cwd=cwd, stdout=subprocess.DEVNULL, check=True)
        return time.monotonic() - began

    return median(once() for _ in range(repeat))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.02 else 0}f} ms"
