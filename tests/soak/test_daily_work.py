"""Three everyday tasks on published projects, with real installs from the machine's own registries.

The model is scripted. Run it as root and as an ordinary user: their sandboxes are made differently.
"""

import subprocess
import sys

import pytest
import trio

from nodwyn.log import events as ev
from tests.support.harness import of, until
from tests.support.needs import need
from tests.support.scripted import call

CLICK = f"""{sys.executable} -m pip download -q --no-deps --no-binary click click==8.1.7 -d ..
tar xzf ../click-8.1.7.tar.gz --strip-components=1; echo .venv > .gitignore"""
SERVE = """npm pack -s serve-handler@6.1.6 --pack-destination ..
tar xzf ../serve-handler-6.1.6.tgz --strip-components=1; echo node_modules > .gitignore
npm pkg delete devDependencies packageManager"""
SERVER = """node -e 'require("http").createServer(require(".")).listen(38417, "127.0.0.1")'"""
FETCH = "curl -fsS --retry 20 --retry-all-errors --retry-delay 1 localhost:38417/package.json"
PYTEST = ".venv/bin/python -m pytest -q tests/test_parser.py tests/test_basic.py"

TASKS = {
    "fix, in a new virtual environment": (
        CLICK,
        "pwd && git log --oneline && git status -s",
        "rm -rf .venv && python3 -m venv .venv && .venv/bin/pip install -q -e . pytest==7.4.0",
        f"echo '# fixed' >> src/click/parser.py && {PYTEST}",
        "git switch -qC fix && git commit -qam Fix && git remote | xargs -r -n1 git remote remove",
        "git init -q --bare /tmp/o && git remote add origin /tmp/o && git fetch -q origin",
    ),
    "rename, with uv": (
        CLICK,
        "rm -rf .venv && uv venv -q && uv pip install -q -e . pytest==7.4.0 hypothesis",
        r"grep -rl split_opt src tests | xargs sed -i 's/\bsplit_opt\b/split_option/g'",
        f"{PYTEST} && git diff --stat | tail -1",
    ),
    "serve, with npm": (SERVE, "npm install", SERVER, FETCH),
    "serve, with pnpm": (f"{SERVE}; pnpm install -s", "pnpm add ms && pnpm ls", SERVER, FETCH),
}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", TASKS)
async def test_a_task_asks_once_for_each_new_host_and_then_nothing(agent, server, project, name):
    setup, *steps = TASKS[name]
    for program in ("bwrap", "git", *name.split(", with ")[1:]):
        need(program)
    author = "git config user.name Me; git config user.email me@example.test"
    script = f"{setup}; git init -q; {author}; git add -A; git commit -qm Start"
    subprocess.run(["bash", "-ec", script], cwd=project, check=True)

    async def run():
        server.script(
            *(call("shell-exec", command=c, background=c == SERVER, timeout=500) for c in steps),
            "Done.",
        )
        session = await agent.open()
        session.send("Do it.")
        await until(lambda: session.busy)
        while session.busy:
            for confirm in session.details().waiting:
                session.answer(confirm.seq, "always")
            await trio.sleep(0.05)
        await session.close()
        results = of(session, ev.ToolResult)
        assert [(r.text, r.status, r.refused) for r in results] == [
            (r.text, "ok", []) for r in results
        ]
        assert len(results) == len(steps)
        return [(confirm.topic, confirm.always) for confirm in of(session, ev.Confirm)]

    asked = await run()
    print(asked)
    assert {topic for topic, _ in asked} <= {"host"}
    assert len(set(asked)) == len(asked)
    assert await run() == []
