"""The project, the network and the clock."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from nodwyn.config.bindings import BEARER
from nodwyn.config.paths import expand_user
from nodwyn.config.schema import CONTROL
from nodwyn.egress.door import Outbound
from nodwyn.errors import UsageError
from nodwyn.interpreter.values import UNSPECIFIED, Record
from nodwyn.log.events import Observed
from nodwyn.models.choice import ModelChoice
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.calling import scope_for
from nodwyn.scripting.instruction_files import in_project
from nodwyn.scripting.observation import Observes
from nodwyn.scripting.primitives.models import profile_for
from nodwyn.scripting.primitives.registry import Observe, primitive
from nodwyn.scripting.world import World
from nodwyn.services import Services
from nodwyn.tools.project import Project, within
from nodwyn.tools.toolbox import Toolbox
from nodwyn.window.context import BYTES_PER_TOKEN

# Limit on an `egress` reply: error.
MAX_EGRESS_BYTES = 4 * 2**20
# Limit on the `timeout` of `egress`, which is 30 s by default: error.
MAX_EGRESS_SECONDS = 300
# Limit on `(sleep)`: error.
MAX_SLEEP_SECONDS = 86_400


class EgressOptions(Struct, forbid_unknown_fields=True):
    method: str | None = None
    headers: dict[str, str] = {}
    body: str | None = None
    credential: str | None = None
    position: str = BEARER
    timeout: Annotated[float, Meta(gt=0, le=MAX_EGRESS_SECONDS)] = 30


@primitive(acts=True, observes=Observes(waits=True, scripted=True))
async def egress(
    branch: Branch,
    services: Services,
    observe: Observe,
    /,
    url: str,
    options: EgressOptions | None = None,
) -> dict[str, Any]:
    """Make an HTTP request to an origin that the user's config names: a server, a binding, or
    `[egress] allow`. Returns `status`, `headers` and `body`, redacted. No redirect is followed.

    Options: `method` (GET, or POST when there is a body); `headers`, an alist; `body`; `timeout`
    in seconds; `credential`, the class of a key, which is added only where it is bound and is
    never shown to the strategy; `position`, as in the binding, if it is not the Bearer header."""
    options, clean = options or EgressOptions(), branch.clean
    method = (options.method or ("GET" if options.body is None else "POST")).upper()
    headers = {name: clean(value) for name, value in options.headers.items()}
    body = clean(options.body or "").encode()
    outbound = Outbound(method, clean(url), body, headers, options.credential, options.position)

    async def find_out() -> dict[str, Any]:
        branch.journal.sync()
        fetched = await services.door.fetch(
            outbound, branch.record, timeout=options.timeout, max_bytes=MAX_EGRESS_BYTES
        )
        return {
            "status": fetched.status,
            "headers": {clean(name): clean(value) for name, value in fetched.headers.items()},
            "body": clean(fetched.body.decode(errors="replace")),
        }

    return await observe(dict[str, Any], find_out, f"{method} {outbound.url}")


@primitive(observes=Observes(repeatable=True))
async def project_info(
    branch: Branch, world: World, project: Project, observe: Observe, /
) -> dict[str, Any]:
    """The project's `root`; the `folder` in it where commands and relative paths start; the `added`
    folders, which tools may write too; the `platform`; `instructions`, the text of the nearest
    AGENTS.md or #f; and `start`, which is `project-state` as the session first saw it, with
    `changed`, the count of uncommitted files. That stays the same after a resume, so a system
    prompt can hold it."""

    async def find_out() -> dict[str, Any]:
        earlier = (e for e in branch.journal.events if isinstance(e, Observed) and not e.error)
        if first := next((e for e in earlier if e.key == "project-info"), None):
            start = first.value.get("start")
        else:
            start = await world.project_state(project.root, count_changes=True)
        return {
            "root": project.root,
            "folder": project.start,
            "added": project.writable_folders()[1:],
            "platform": sys.platform,
            "instructions": _instructions(branch, project),
            "start": start,
        }

    info = await observe(dict[str, Any], find_out)
    return Record(info, optional=("folder", "added", "start"))  # which older logs lack


@primitive(observes=Observes(repeatable=True))
async def project_state(
    world: World, project: Project, observe: Observe, /
) -> dict[str, Any] | None:
    """Today's `date`, and git's `branch` (a short commit if detached, #f outside git). In a test
    it is #f."""
    return await observe(
        dict[str, Any] | None, lambda: world.project_state(project.root, count_changes=False)
    )


@primitive(observes=Observes(repeatable=True))
async def path_from_root(branch: Branch, project: Project, observe: Observe, /, path: str) -> str:
    """PATH, spelt in any way that the file tools take, as a path from the project's root. One that
    lies outside the project is given whole. Links are not followed."""

    def find_out() -> str:
        spelt = expand_user(path) if path.startswith("~/") else path
        whole = os.path.normpath(Path(project.start, spelt))
        inside = within(whole, project.root)
        return branch.clean(os.path.relpath(whole, project.root) if inside else whole)

    return await observe.now(str, find_out, branch.clean(path))


@primitive()
async def glob_matches(glob: str, path: str) -> bool:
    """Whether GLOB selects the file PATH, as it would in `fs-search`: it reads like a line of
    `.gitignore`, with braces, and a leading `!` selects all other files."""
    from nodwyn.tools.files.globs import check_glob, compile_glob

    check_glob(glob)
    anchored = glob[1:] if glob.startswith("./") else glob
    return compile_glob(anchored)(path.lstrip("/"))


@primitive(acts=True)
async def session_until(branch: Branch, /) -> str | None:
    """The command that `--until` says must pass, or #f."""
    return branch.job.message.until if branch.job.message else None


@primitive(acts=True, observes=Observes(waits=True, scripted=True))
async def check_until(
    branch: Branch, models: ModelChoice, toolbox: Toolbox, observe: Observe, /
) -> dict[str, Any]:
    """Run the `--until` command, which counts as a tool call. Returns `passed` and `output`."""
    command = branch.job.until
    if not command:
        raise UsageError("check-until: this turn has no --until; test (session-until) first")
    branch.job.budget.before_tool_call()
    cap = int(
        (await profile_for(branch, models, CONTROL)).marks.max_result_tokens * BYTES_PER_TOKEN
    )

    async def find_out() -> dict[str, Any]:
        passed, output = await toolbox.check(command, scope_for(branch, cap))
        return {"passed": passed, "output": output}

    return await observe(dict[str, Any], find_out)


@primitive(observes=Observes(repeatable=True))
async def current_second(world: World, observe: Observe, /) -> float:
    """Unix time, in seconds. A rerun is given the time that was recorded."""
    return await observe.now(float, world.now)


@primitive(acts=True, observes=Observes(waits=True, repeatable=True))
async def sleep(
    world: World, observe: Observe, /, seconds: Annotated[float, Meta(ge=0, le=MAX_SLEEP_SECONDS)]
) -> object:
    """Wait, while other branches go on. A test or a rerun does not wait."""

    async def wake() -> float:
        await world.sleep(seconds)
        return world.now()

    await observe(float, wake)  # logged, so that a rerun wakes branches in order
    return UNSPECIFIED


def _instructions(branch: Branch, project: Project) -> str | None:
    """The nearest AGENTS.md, from the folder where the session started up to the root."""
    start = Path(project.start).relative_to(project.root)
    names = (str(folder / "AGENTS.md") for folder in (start, *start.parents))
    text = next((file.text for name in names for file in in_project(project, name)), None)
    return branch.clean(text) if text else None
