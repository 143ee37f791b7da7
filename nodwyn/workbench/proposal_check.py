"""Check and rerun source that nobody has trusted yet. This is the sandboxed child's program."""

import io
import sys
import tempfile
from pathlib import Path

import msgspec
import trio

from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError
from nodwyn.interpreter.sources import Source
from nodwyn.log.codec import decode_log
from nodwyn.log.events import SessionStrategy
from nodwyn.scripting.proposal import Findings, Trial
from nodwyn.scripting.sources import from_logged, strategy_list
from nodwyn.workbench.check.source import check_source
from nodwyn.workbench.rerun.runner import recorded_files, rerun


async def try_out(trial: Trial, paths: Paths) -> Findings:
    before = [from_logged(file) for file in trial.before]
    proposal = from_logged(trial.proposal)
    problems = await check_source(proposal, before=before, model_names=set(trial.model_names))
    if problems:
        return Findings(problems, "")

    def files(strategy: SessionStrategy | None) -> list[Source]:
        named = len(strategy_list(strategy.strategy)) if strategy else 0
        return [*before, proposal, *(recorded_files(strategy)[-named:] if named else [])]

    lines = []
    for session_id, log in trial.logs.items():
        try:
            events, _ = decode_log(io.BytesIO(log), Path(session_id))
            lines.append(f"{session_id}: {await rerun(paths, events, paths.data_dir, files)}")
        except NodwynError as error:
            lines.append(f"{session_id}: could not be rerun: {error}")
    return Findings([], "\n".join(lines) or "There is no earlier session to rerun.")


def main() -> None:
    trial = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Trial)
    with tempfile.TemporaryDirectory() as home:
        findings = trio.run(try_out, trial, Paths.under(Path(home)))
    sys.stdout.buffer.write(b"\n" + msgspec.json.encode(findings))


if __name__ == "__main__":
    main()
