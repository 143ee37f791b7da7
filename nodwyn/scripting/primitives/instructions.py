"""Instructions, skills and prompt files."""

from collections.abc import Iterable
from typing import Any

from nodwyn.scripting.branch import Branch
from nodwyn.scripting.instruction_files import Found, in_project, of_user
from nodwyn.scripting.observation import Observes
from nodwyn.scripting.primitives.registry import Observe, primitive
from nodwyn.services import Services
from nodwyn.tools.project import Project
from nodwyn.tools.toolbox import Toolbox

Files = list[dict[str, Any]] | None


@primitive(observes=Observes(default=lambda state: None))
async def project_instruction_files(
    branch: Branch,
    project: Project,
    toolbox: Toolbox,
    observe: Observe,
    /,
    patterns: list[str],
    chars: int | None = None,
) -> Files:
    """The files that PATTERNS name, from the project's root, or #f if there are none. A pattern may
    have `*`. Each file has its `path`, and its `text`, cut to CHARS, or else a `problem`: it may
    lead outside the project, or hold secrets. Unlike `project-read`, this is no tool call."""

    def find_out() -> Files:
        found = [file for pattern in patterns for file in in_project(project, pattern)]
        if not all(file.path.endswith(".md") for file in found):
            toolbox.files.learn_secrets()  # an imported settings file may repeat one
        return _described(branch, found, chars)

    return await observe.now(Files, find_out, branch.clean(" ".join(patterns)))


@primitive(observes=Observes(scripted=True, default=lambda state: None))
async def user_instruction_files(
    branch: Branch,
    services: Services,
    observe: Observe,
    /,
    patterns: list[str],
    chars: int | None = None,
) -> Files:
    """The same for the user's own Markdown files. A pattern begins with `~/` or `/`, or else is
    from the folder of `config.toml`. A test sees none, unless it uses `given-returns`."""

    def find_out() -> Files:
        folder = services.paths.config_dir
        return _described(branch, (f for p in patterns for f in of_user(folder, p)), chars)

    return await observe.now(Files, find_out, branch.clean(" ".join(patterns)))


def _described(branch: Branch, found: Iterable[Found], chars: int | None) -> Files:
    return [
        {
            "path": branch.clean(file.path),
            "text": file.text and branch.clean(file.text)[:chars],
            "problem": file.problem,
        }
        for file in found
    ] or None
