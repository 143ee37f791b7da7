"""A model's proposal for the project's strategy: tried in a sandbox, shown, and left untrusted."""

import difflib
import sys
from typing import Any

import msgspec

from nodwyn.config.files import write_atomically
from nodwyn.config.trust import PROJECT_STRATEGY
from nodwyn.errors import NodwynError, Refused
from nodwyn.interpreter.sources import read_source
from nodwyn.log.events import Confirm, SourceFile
from nodwyn.log.store import log_path
from nodwyn.models.choice import CONTROL
from nodwyn.session.resources import Parts
from nodwyn.text import clip
from nodwyn.tools.sandbox.bubblewrap import run_isolated

RERUN_SESSIONS = 5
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


async def propose(parts: Parts, source: str, ctx: int) -> dict[str, Any]:
    file = parts.repo / PROJECT_STRATEGY
    if file.resolve() != file:
        raise Refused(f"{PROJECT_STRATEGY} is reached through a link; make it a plain file first")
    old = file.read_bytes() if file.exists() else None
    before = parts.world.clean((old or b"").decode("utf-8-sig", "replace"))
    lines = (before.splitlines(), source.splitlines())
    diff = "\n".join(difflib.unified_diff(*lines, str(PROJECT_STRATEGY), "proposed", lineterm=""))
    findings = await _try_out(parts, source)

    written = False
    if diff and not findings.problems and parts.approvals.ask:  # --yes never answers this
        text = f"Write {PROJECT_STRATEGY}? It runs only after nodwyn trust.\n{findings.rerun}"
        if await parts.approvals.ask(Confirm("write", text, diff, ctx=ctx)) != "no":
            if old != (file.read_bytes() if file.exists() else None) or file.resolve() != file:
                raise Refused(f"{PROJECT_STRATEGY} changed meanwhile, so it was left as it is")
            parts.journal.sync()
            file.parent.mkdir(exist_ok=True)
            if old is not None:
                write_atomically(file.with_suffix(".scm.old"), old, 0o644)
            write_atomically(file, source.encode(), 0o644)
            written = True
    return {**msgspec.structs.asdict(findings), "diff": diff, "written": written}


async def _try_out(parts: Parts, source: str) -> Findings:
    paths = parts.services.paths
    own = [read_source(paths.init_file)] if paths.init_file.exists() else []
    trial = Trial(
        SourceFile(str(PROJECT_STRATEGY), source),
        [SourceFile(file.name, parts.world.clean(file.text)) for file in own],
        [CONTROL, *parts.services.config().models],
        {
            found.id: log_path(paths.sessions_dir, found.id).read_bytes()
            for found in parts.other_sessions(RERUN_SESSIONS)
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
