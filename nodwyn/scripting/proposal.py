"""A model's proposal for the project's strategy: tried in a sandbox, shown, and left untrusted."""

import difflib
import sys
from pathlib import Path
from typing import Any

import msgspec

from nodwyn.config.files import write_atomically
from nodwyn.config.paths import expand_user
from nodwyn.config.schema import CONTROL
from nodwyn.config.trust import PROJECT_STRATEGY
from nodwyn.errors import NodwynError, Refused, UsageError
from nodwyn.interpreter.sources import Source, decode_source
from nodwyn.log.events import Confirm, SourceFile
from nodwyn.log.store import log_path
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.history import History
from nodwyn.scripting.includes import read_strategy, with_includes
from nodwyn.scripting.proposal_scores import score
from nodwyn.scripting.sources import own_includes, strategy_folder, to_logged
from nodwyn.services import Services
from nodwyn.text import clip
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.project import Project
from nodwyn.tools.sandbox.bubblewrap import run_isolated

RERUN_SESSIONS = 5
# Limit on checking a proposed strategy: error.
TRIAL_SECONDS = 120


class Trial(msgspec.Struct):
    """All that the child is given."""

    proposal: SourceFile
    before: list[SourceFile]
    model_names: list[str]
    logs: dict[str, bytes]


class Findings(msgspec.Struct):
    problems: list[str]
    rerun: str


async def propose(
    branch: Branch,
    project: Project,
    approvals: Approvals,
    services: Services,
    history: History,
    source: str,
    tasks: str | None,
) -> dict[str, Any]:
    folder = strategy_folder(Path(project.start))
    file = folder / PROJECT_STRATEGY
    task_file = Path(project.start, expand_user(tasks or ""))
    if tasks and not task_file.is_file():
        raise UsageError(f"there is no task file {task_file}")
    if file.resolve() != file:
        raise Refused(f"{PROJECT_STRATEGY} is reached through a link; make it a plain file first")
    old = file.read_bytes() if file.exists() else None
    before = branch.clean((old or b"").decode("utf-8-sig", "replace"))
    lines = (before.splitlines(), source.splitlines())
    diff = "\n".join(difflib.unified_diff(*lines, str(PROJECT_STRATEGY), "proposed", lineterm=""))
    proposal = decode_source(file, source.encode())  # as it would be read, line endings too
    try:
        proposal = with_includes(proposal, folder)
    except NodwynError as error:
        findings = Findings([str(error)], "")
    else:
        findings = await _try_out(branch, services, history, proposal)

    written, scores = False, ""
    if diff and not findings.problems:
        if tasks and await approvals.person_agrees(_scoring_question(branch, proposal, tasks)):
            branch.display(f"Scoring the proposal on {tasks}...\n")
            choice = branch.journal.state.choice
            scores = branch.clean(await score(proposal, task_file, folder, services.paths, choice))
        evidence = "\n".join(filter(None, [findings.rerun, scores]))
        text = f"Write {PROJECT_STRATEGY}? It runs only after nodwyn trust.\n{evidence}"
        if await approvals.person_agrees(Confirm("write", text, diff, ctx=branch.context.id)):
            if old != (file.read_bytes() if file.exists() else None) or file.resolve() != file:
                raise Refused(f"{PROJECT_STRATEGY} changed meanwhile, so it was left as it is")
            branch.journal.sync()
            file.parent.mkdir(exist_ok=True)
            if old is not None:
                write_atomically(file.with_suffix(".scm.old"), old, 0o644)
            write_atomically(file, source.encode(), 0o644)
            written = True
    return {**msgspec.structs.asdict(findings), "diff": diff, "scores": scores, "written": written}


def _scoring_question(branch: Branch, proposal: Source, tasks: str) -> Confirm:
    """It shows all that would run, not just what changes: the old file may be untrusted too."""
    text = (
        f"Score this proposal on {tasks} first? It runs as trusted code, and each task is tried "
        "with and without it, on this session's model."
    )
    files = (proposal, *own_includes(proposal))
    detail = "\n".join(f";; {file.name}\n{file.text}" for file in files)
    return Confirm("strategy", text, branch.clean(detail), ctx=branch.context.id)


async def _try_out(
    branch: Branch, services: Services, history: History, proposal: Source
) -> Findings:
    paths = services.paths
    own = [read_strategy(paths.init_file)] if paths.init_file.exists() else []
    trial = Trial(
        to_logged(proposal, branch.clean),
        [to_logged(file, branch.clean) for file in own],
        [CONTROL, *services.config().models],
        {
            found.id: log_path(paths.sessions_dir, found.id).read_bytes()
            for found in history.others(RERUN_SESSIONS)
        },
    )
    child = [sys.executable, "-m", "nodwyn.workbench.proposal_check"]
    status, output = await run_isolated(child, msgspec.msgpack.encode(trial), TRIAL_SECONDS)
    try:
        return msgspec.json.decode(output.rpartition("\n")[2], type=Findings)
    except msgspec.DecodeError:
        raise NodwynError(
            f"the proposal could not be checked (status {status}): {clip(output, 500)}"
        ) from None
