"""Run a file of Scheme tests. Each gets a real session of its own, in a temporary folder."""

import contextlib
import re
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import NoReturn, TypeVar

import trio
from msgspec import Struct

from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError, UsageError
from nodwyn.interpreter.failures import SchemeError
from nodwyn.interpreter.machine import Interpreter
from nodwyn.interpreter.sources import Source, read_source, scheme_dir
from nodwyn.interpreter.values import Value
from nodwyn.scripting.includes import read_strategy
from nodwyn.services import open_services
from nodwyn.workbench.rerun.recorded_world import OfflineCatalog
from nodwyn.workbench.testing.kit_host import Stage

S = TypeVar("S", bound=Stage)

# Limit on one Scheme test: it fails.
TEST_SECONDS = 60
TEST_SUFFIX = "-test.scm"


class Verdict(Struct, omit_defaults=True):
    file: str
    name: str
    failure: str | None = None
    line: int | None = None
    output: str = ""  # what the test and its strategy displayed


def kit_source() -> Source:
    return Source("kit.scm", read_source(scheme_dir() / "testing" / "kit.scm").text)


def find_test_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(path.rglob(f"*{TEST_SUFFIX}")):
        return files
    raise UsageError(f"{path} has no test file; their names end in {TEST_SUFFIX}")


async def run_file(file: Path, matching: str, report: Callable[[Verdict], None]) -> None:
    """Run the tests whose names contain `matching`. A file that does not load is one failure."""
    tests = _TestFile(file)
    try:
        names = await tests.load()
    except NodwynError as error:
        report(tests.failed("(loading the file)", error))
        return
    try:
        for index, name in enumerate(names):
            if matching in name:
                report(await tests.run(index, name))
    finally:
        tests.close()


class _Recorder(Stage):
    """While the file loads, what it gives is noted, to be given again to each test."""

    given: list[tuple[str, list[Value]]]

    async def call(self, name: str, args: list[Value], where: Callable[[], str]) -> Value:
        self.given.append((name, args))
        return await super().call(name, args, where)

    async def _opened(self, resume: str | None = None) -> NoReturn:
        raise UsageError('a turn belongs inside a test: (test "what it shows" ...)')


class _TestFile:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._source = read_strategy(file)
        self._interpreter: Interpreter | None = None
        self._given: list[tuple[str, list[Value]]] = []

    async def load(self) -> list[str]:
        self.close()
        interpreter = self._interpreter = Interpreter(Stage.primitives())
        async with self._staged(_Recorder) as stage:
            self._given = stage.given = []
            await interpreter.load(kit_source(), stage)
            await interpreter.load(self._source, stage)
            names: list[Value] = await interpreter.call("%test-names", [], stage)
        if not names or not all(isinstance(name, str) for name in names):
            raise UsageError('write each test as (test "what it shows" body ...)')
        return names

    async def run(self, index: int, name: str) -> Verdict:
        if self._interpreter is None or self._interpreter.broken:
            await self.load()
        assert self._interpreter
        verdict = Verdict(self._source.name, name)
        async with self._staged(Stage) as stage:
            try:
                for primitive, args in self._given:
                    await stage.call(primitive, args, str)
                with trio.move_on_after(TEST_SECONDS) as clock:
                    await self._interpreter.call("%run-test", [index], stage)
                if clock.cancelled_caught:
                    raise NodwynError(f"the test did not end in {TEST_SECONDS} s")
                stage.check_script_is_used()
            except NodwynError as error:
                verdict = self.failed(name, error, stage.last_call)
        verdict.output = "".join(stage.output)
        return verdict

    def failed(self, name: str, error: NodwynError, last_call: str = "") -> Verdict:
        """The line is the innermost in the test file: of the error, or else of the last call."""
        is_scheme = isinstance(error, SchemeError)
        trace = str(error) if is_scheme else last_call
        found = re.search(rf"(?m)^\s*{re.escape(self._source.name)}:(\d+)", trace)
        message = error.message if isinstance(error, SchemeError) else str(error)
        return Verdict(self._source.name, name, message, int(found[1]) if found else None)

    def close(self) -> None:
        if self._interpreter:
            self._interpreter.close()
            self._interpreter = None

    @contextlib.asynccontextmanager
    async def _staged(self, kind: type[S]) -> AsyncIterator[S]:
        with tempfile.TemporaryDirectory(prefix="nodwyn-test-") as folder:
            home, project = Path(folder, "home"), Path(folder, "project")
            home.mkdir()
            project.mkdir()
            async with open_services(Paths.under(home), OfflineCatalog) as services:
                stage = kind(services, project, self._file)
                try:
                    yield stage
                finally:
                    await stage.close()
