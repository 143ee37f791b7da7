"""Watch nodwyn fix a failing test, with no model to set up: python examples/demo/demo.py

Only the models' replies are scripted. The command, the Scheme loop, the tools, the requests and
the log are the real ones. Everything happens in a scratch folder, which is removed afterwards.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import trio

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1]))

from nodwyn.tools.sandbox.bubblewrap import probe  # noqa: E402
from tests.support.scripted import ScriptedServer, call, reply  # noqa: E402

TASK = "test_bill.py fails. Fix the code."
TESTS = "python3 -B -m unittest -q"
CONFIG = """
[servers.scripted]
provider = "openai"
url = "{url}"

[control]
server = "scripted"
model = "scripted-planner"
num_ctx = 32768

[models.cheap]
server = "scripted"
model = "scripted-cheap"
num_ctx = 32768
labels = ["worker"]

[models.strong]
server = "scripted"
model = "scripted-strong"
num_ctx = 32768
labels = ["strong"]
"""


def write_script(server):
    """The cheap model edits code that it has not read, until the strategy takes the task away."""
    plan = "1. Run the tests.\n2. Fix the function that fails.\n3. Run the tests again."
    server.script(plan, model="scripted-planner")
    server.script(
        call("shell-exec", command=TESTS),
        call("fs-edit", path="bill.py", old="cents / people", new="round(cents / people)"),
        call("fs-edit", path="bill.py", old="int(cents / people)", new="round(cents / people)"),
        model="scripted-cheap",
    )
    old = "    share = cents // people\n    return [share] * people"
    new = "    share, odd = divmod(cents, people)\n"
    new += "    return [share + 1] * odd + [share] * (people - odd)"
    server.script(
        call("fs-read", path="bill.py"),
        reply("The remainder is dropped.", [call("fs-edit", path="bill.py", old=old, new=new)]),
        call("shell-exec", command=TESTS),
        report,
        model="scripted-strong",
    )


def report(request):
    if "\nOK" not in (output := request.messages[-1]["content"]):
        return f"The tests still fail:\n{output}"
    return "`split` dropped the odd cents. It now hands them out, and both tests pass."


def say(text):
    print(f"\n== {text}", flush=True)


def require(holds, failure):
    if not holds:
        sys.exit(f"\nThe demo failed: {failure}.")


def demonstrate(scratch, server):
    project, home = scratch / "sample", scratch / "home"
    shutil.copytree(HERE / "sample", project)
    home.mkdir()
    (home / "config.toml").write_text(CONFIG.format(url=server.url))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    env = os.environ | {"NODWYN_HOME": str(home), "NODWYN_USER_HOME": str(home), "PATH": path}

    def succeeds(command, shown=None):
        print(f"$ {shlex.join(shown or command)}", flush=True)
        done = subprocess.run(
            command, cwd=project, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT
        )
        return done.returncode == 0

    def nodwyn(*args):
        return succeeds([sys.executable, "-m", "nodwyn", *args], ["nodwyn", *args])

    say("A sample project has a failing test.")
    require(not succeeds(TESTS.split()), "the sample's tests should have failed")

    say("The `route` strategy plans, hands the work to a cheap model, and escalates if it fails.")
    flags = ["--strategy", "route", "--yes"]
    if why := trio.run(probe):
        print(f"Commands run without a sandbox here: {why}.")
        flags.append("--no-sandbox")
    require(nodwyn("run", TASK, *flags), "nodwyn run did not finish the task")
    asked = list(dict.fromkeys(request.json["model"] for request in server.requests))
    require(len(asked) == 3, f"three models should have been asked, not {asked}")
    require("\nOK" in server.requests[-1].messages[-1]["content"], "the model saw no tests pass")

    say("The tests again, outside nodwyn.")
    require(succeeds(TESTS.split()), "the tests still fail")

    say(
        f"The server got {len(server.requests)} requests. The log alone rebuilds each, to the byte."
    )
    require(nodwyn("replay", "--window", "last"), "the session does not replay")


def main():
    print("The models in this demo are SCRIPTED: a local server plays fixed replies.")
    print("The rest is real: the Scheme loop, the tools, the requests and the log.")
    with tempfile.TemporaryDirectory(prefix="nodwyn-demo-") as scratch, ScriptedServer() as server:
        write_script(server)
        demonstrate(Path(scratch), server)
    say("To connect a real model, run `nodwyn init`.")


if __name__ == "__main__":
    main()
