"""The tutorial and the recipes, followed in order against a scripted model server."""

import json
import re
import shlex
from pathlib import Path

from tests.support.scripted import call

DOCS = Path(__file__).parents[2] / "docs"

CALLS = {
    "notes.txt": call("fs-read", path="notes.txt"),
    "deps.lock": call("fs-write", path="deps.lock", content=""),
    "Scout": call("scout", question="What is in notes.txt?"),
    "Count the": "```bash\nwc -w notes.txt\n```\nIt gave 99.",
    "greet.sh": call("fs-write", path="greet.sh", content="if true; then"),
    "people.txt": call("fs-read", path="people.txt"),
    "Shopping": call("fs-edit", path="todo.md", old="milk", new="# Shopping\nmilk"),
    "trio": call("latest-version", package="trio"),
}


def one_call_then_quote_its_result(request):
    last = request.messages[-1]
    if last["role"] == "tool":
        return f"Result: {last['content']}"
    said = last["content"]
    return "Two words." if "Output:" in said else next(CALLS[w] for w in CALLS if w in said)


def blocks(language, text):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", text)


def follow(text, cli, configure, server, project):
    """Gives a function from a part of a command to what running that gave."""
    for address in ("http://localhost:11434", "https://packages.example.com"):
        text = text.replace(address, server.ollama_url)
    settings = blocks("toml", text)
    configure("\n".join(block for block in settings if "[[task]]" not in block))
    (project / "tasks.toml").write_text("".join(block for block in settings if "[[task]]" in block))
    (project / "sample").mkdir()
    (project / "sample" / "todo.md").write_text("milk\n")
    server.models |= {"qwen3:8b": 32768, "qwen3:32b": 32768}
    server.routes["/trio/json"] = {"info": {"version": "9.8.7"}}
    server.always(one_call_then_quote_its_result)
    (project / "notes.txt").write_text("buy milk")
    (project / "deps.lock").write_text("pinned")
    (project / "people.txt").write_text("ann@example.com")
    for source in blocks("scheme", text):
        (project / re.match(r";; (\S+)", source)[1]).write_text(source)

    ran = {}
    for command, shown in re.findall(
        r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks("console", text))
    ):
        done = ran[command] = cli(*shlex.split(command)[1:])
        finds_fault = "typo.scm" in command or "rerun" in command
        assert done.returncode == int(finds_fault), f"{command}: {done.stderr}{done.stdout}"
        pattern = ".*".join(re.escape(part) for part in shown.split("..."))
        assert re.match(pattern, done.stdout, re.DOTALL), f"{command}: {done.stdout}"

    def run_of(part):
        return next(done for command, done in ran.items() if part in command)

    assert "buy milk" in run_of("--strategy tiny.scm").stdout
    assert "buy milk" in run_of("--strategy explain.scm").stdout
    assert "lock files are generated" in run_of("--strategy careful.scm").stdout
    assert "A call was refused." in run_of("--strategy careful.scm").stderr
    assert (project / "deps.lock").read_text() == "pinned"
    assert run_of("--strategy versions.scm").stdout == "Result: 9.8.7\n"
    assert run_of("--strategy scout.scm").stdout.startswith("Result: Result: buy milk")
    routed = [request for request in server.requests if request.json["model"] == "qwen3:8b"]
    assert any("Add a title" in json.dumps(request.messages) for request in routed)
    return run_of


def test_the_tutorial_and_the_recipes_work_as_written(cli, configure, server, project):
    text = (DOCS / "tutorial.md").read_text() + (DOCS / "recipes.md").read_text()
    run_of = follow(text, cli, configure, server, project)
    assert re.search(r"router.scm +2/2", run_of(" compare ").stdout)
    counted = next(r.body for r in server.requests if b"Output:" in r.body)
    assert b"2 notes.txt" in counted and b"It gave 99" not in counted
    assert "syntax error" in run_of("--strategy lint.scm").stdout
    assert "[an address]" in run_of("--strategy discreet.scm").stdout
