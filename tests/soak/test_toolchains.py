"""Real toolchains in the sandbox. Its network is off, so they cannot reach any registry."""

import pytest

from tests.support.needs import need
from tests.support.scripted import call

NPM = """
export npm_config_offline=true npm_config_update_notifier=false npm_config_audit=false
mkdir dep && echo '{"name":"dep","version":"1.0.0"}' > dep/package.json
echo 'console.log("Hello, world!")' > dep/index.js
echo '{"scripts":{"test":"node node_modules/dep"}}' > package.json
npm pack ./dep && npm install ./dep-1.0.0.tgz && npm test
"""
CARGO = "cargo init --offline --name hello && cargo test --offline && cargo run --offline"


@pytest.mark.parametrize(
    ("program", "command"), [("npm", NPM), ("cargo", CARGO)], ids=["npm", "cargo"]
)
def test_a_project_builds_and_runs_in_the_sandbox(cli, configure, server, program, command):
    need("bwrap")
    need(program)
    configure("[sandbox]\nnetwork = false")
    server.script(call("shell-exec", command=command), "done")
    assert cli("run", "--yes", "Build it.").returncode == 0
    assert server.requests[1].messages[-1]["content"].endswith("Hello, world!\n[exit 0]")
