"""The size of each coding agent's first request, for a three-word task in an empty folder."""

import sys
from pathlib import Path

import measure
from harnesses import known
from scratch import NODWYN, row, scratch

measure.leave_the_network()
print("| | bytes | tools |\n|---|--:|--:|")
for harness in known(Path(sys.argv[1]).absolute(), Path(NODWYN)):
    # The tests' scripted model does not speak the Responses protocol, which is all that Codex does.
    if harness.executable.exists() and not harness.is_library and harness.name != "codex":
        with scratch() as at:
            at.server.always("hello")
            arguments, env = harness.configure(at.home, at.server.url)
            env = measure.clean_env(at.home) | {"PWD": str(at.project)} | env
            argv = [str(harness.executable), *arguments, "say hello please"]
            measure.run(argv, env, at.project, 120)
            first = next(request for request in at.server.requests if request.tool_names)
            row(harness.name, f"{len(first.body):,}", len(first.tool_names))
