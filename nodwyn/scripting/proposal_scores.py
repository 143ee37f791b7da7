"""Score a proposed strategy beside the project's present one, with `nodwyn compare`."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import trio

from nodwyn.config.paths import Paths
from nodwyn.config.trust import PROJECT_STRATEGY
from nodwyn.errors import NodwynError
from nodwyn.interpreter.sources import Source
from nodwyn.log.events import Choice
from nodwyn.scripting.sources import own_includes, trusted_project_strategy


async def score(
    proposal: Source, tasks: Path, project: Path, paths: Paths, choice: Choice | None
) -> str:
    """The table and its conclusion, or why there is none. It runs the proposal as trusted code."""
    with tempfile.TemporaryDirectory(prefix="nodwyn-proposal-") as folder:
        present = "default"
        with suppress(NodwynError):
            present = _copy(trusted_project_strategy(paths, project), project, folder, "present")
        names = [present, _copy(proposal, project, folder, "proposed")]
        command = [sys.executable, "-P", "-m", "nodwyn", "compare", str(tasks), *names]
        done = await trio.run_process(
            [*command, *_model_flags(choice)],
            cwd=folder,
            capture_stdout=True,
            capture_stderr=True,
            check=False,
        )
    lines = [done.stdout.decode(errors="replace").strip()]
    if done.returncode:
        lines += done.stderr.decode(errors="replace").splitlines()[-1:]
    return "\n".join(filter(None, lines))


def _copy(source: Source, project: Path, folder: str, name: str) -> str:
    """Lay out the very text that was shown, with its includes. Gives a file that loads it."""
    for file in (source, *own_includes(source)):
        copy = Path(folder, name, Path(file.name).relative_to(project))
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(file.text, encoding="utf-8")
    Path(folder, f"{name}.scm").write_text(f'(include "{name}/{PROJECT_STRATEGY}")')
    return f"{name}.scm"


def _model_flags(choice: Choice | None) -> list[str]:
    if choice is None:
        return []
    model = choice.name or (choice.server and f"{choice.server}/{choice.model}")
    given = {"model": model, "effort": choice.effort}
    return [f"--{flag}={value}" for flag, value in given.items() if value]
