"""`nodwyn log` and `nodwyn sessions`, on logs written here."""

import json
import os
import sys

import pytest

from nodwyn.cli.main import main
from nodwyn.journal.budget import spent
from nodwyn.log import events as ev
from nodwyn.log.codec import encode
from tests.support.terminal import Terminal

pytestmark = pytest.mark.irreproducible

NEAR, FAR = "http://127.0.0.1:1/api/chat", "https://far.example/v1/chat/completions"


class Log:
    def __init__(self, home, repo, name="abc123"):
        home.sessions_dir.mkdir(exist_ok=True)
        self.file = home.sessions_dir / f"{name}.jsonl"
        self._out, self._seq = self.file.open("wb"), 0
        self.add(ev.SessionStart(ev.FORMAT, name, str(repo)))

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._out.close()

    def add(self, event):
        self._seq = event.seq = self._seq + 1
        self._out.write(encode(event) + b"\n")
        return event.seq

    def ask(self, content, ctx=0, model="near", url=NEAR, calls=(), cost=None, **fields):
        shape = ev.Shape("openai", url, model, 1, {})
        request = self.add(
            ev.LlmReq("control", "", 1000, 300, shape=shape, result_cap=9, ctx=ctx, **fields)
        )
        usage = ev.Usage(300, 20, 100, cost)
        self.add(ev.LlmResp(request, "stop", content, calls=list(calls), usage=usage, ctx=ctx))


@pytest.fixture
def run(home, project, monkeypatch, capsys):
    monkeypatch.chdir(project)

    def run(*args, status=0):
        monkeypatch.setattr(sys, "argv", ["nodwyn", *args])
        assert main() == status
        return "".join(capsys.readouterr())

    return run


def test_parallel_helpers_are_drawn_apart_with_their_costs_and_hosts(home, project, run):
    with Log(home, project) as log:
        shot = log.add(ev.Attach("shot.png", "image/png", 9, "127.0.0.1:1", digest="d"))
        log.add(ev.UserMsg("compare them\nplease", by="invite"))
        log.ask("", calls=[ev.Call("c", "delegate", '{"task": "look"}')])
        left = log.add(ev.ContextNarrow(agent="left", folds=True, branch="1"))
        right = log.add(ev.ContextNarrow(agent="right", folds=True, branch="2"))
        log.add(ev.EgressCheck("far.example:443", "POST", True, "router"))
        log.ask("from the right", right, "big", FAR, cost=0.25)
        inner = log.add(ev.ContextNarrow(agent="inner", ctx=left))
        log.ask("from within", inner)
        log.add(ev.ContextFold(ctx=right))
        log.add(ev.ContextFold(ctx=left))
        log.add(ev.ToolResult("c", "both agree", "answered"))
        log.add(ev.EgressCheck("else.example:443", "GET", False, reason="not in your config"))
        log.ask("They agree.", model="big", url=FAR, cost=0.5, withheld={shot: "another host"})
        log.add(ev.TurnEnd("done"))

    assert run("log", "abc").splitlines()[2:] == [
        " 2  · attached shot.png (9 bytes)",
        "",
        " 3  you, from an invited device: compare them",
        "        please",
        " 5  near: (1 call)",
        " 6  ┌ left, in parallel",
        "11  │ ┌ inner",
        "13  │ │ near: from within",
        "15  │ └ folded",
        "15  └ folded",
        " 7  ┌ right, in parallel",
        "10  │ big: from the right",
        "14  └ folded",
        "16    delegate look → both agree",
        "17  ✗ not sent to else.example:443: not in your config",
        "19  big: They agree.",
        "",
        "Model  requests  failed  tokens in  cached  tokens out     cost",
        "near          2       0        600     200          40  unknown",
        "big           2       0        600     200          40    $0.75",
        "all           4       0      1,200     400          80   $0.75+",
        "",
        "Sent to 127.0.0.1:1",
        "  2 model requests, 2.0 kB",
        "  from the conversation (1), inner (1)",
        "  attached shot.png",
        "Sent to far.example:443",
        "  2 model requests, 2.0 kB",
        "  from right (1), the conversation (1)",
        "  with the key router",
        "Sent to else.example:443",
        "  1 request refused, and not sent",
    ]


def test_later_turns_go_on_from_a_compaction_without_drifting_right(home, project, run):
    with Log(home, project) as log:
        context = 0
        for _ in range(3):
            log.add(ev.UserMsg("go on", ctx=context))
            context = log.add(ev.ContextNarrow(agent="compaction", lasting=True, ctx=context))
            log.ask("inside", context)
            log.add(ev.TurnEnd("done", ctx=context))
        log.ask("afterwards", context)
    shown = run("log")
    assert shown.count("  ┌ compaction") == shown.count("  │ near: inside") == 3
    assert "│ │" not in shown and "  near: afterwards" in shown
    assert "from compaction (3), the conversation (1)" in shown


def test_an_attachment_counts_only_for_hosts_that_saw_its_context(home, project, run):
    with Log(home, project) as log:
        log.add(ev.Attach("notes.txt", "text/plain", 5, "127.0.0.1:1", text="words"))
        log.add(ev.UserMsg("go"))
        helper = log.add(ev.ContextNarrow(agent="helper"))
        log.ask("no notes here", helper, "big", FAR)
        log.add(ev.ContextWiden())
        log.ask("notes here")
    near, far = run("log", "--totals").split("Sent to ")[:0:-1]
    assert "notes.txt" in near and "notes.txt" not in far


def test_full_shows_what_is_otherwise_summed_up(home, project, run):
    with Log(home, project) as log:
        log.add(ev.UserMsg("edit"))
        log.ask("", calls=[ev.Call("c", "fs-edit", '{"path": "a.py"}')])
        log.add(ev.ToolResult("c", "edited", diff="--- a\n+++ b\n@@ -1 +1 @@\n-old\n+new\n"))
        log.add(ev.TurnEnd("limit", error=str(spent("tool_calls", 500))))
    brief, full = run("log"), run("log", "--full")
    assert "fs-edit a.py → +1 -1" in brief and brief.count("the turn reached") == 1
    assert "tool_calls = 500" in brief
    assert "+new" not in brief and "    1 +new" in full


def test_nothing_is_said_twice(home, project, run):
    with Log(home, project) as log:
        log.add(ev.UserMsg("go"))
        for name in "ab":
            log.ask("", calls=[ev.Call(name, "shell-exec", '{"command": "make"}')])
            confirm = log.add(ev.Confirm("command", "Run this command?", "make"))
            log.add(ev.ConfirmAnswer(confirm, "no", "local"))
            log.add(ev.ToolResult(name, "", "declined"))
        log.add(ev.LlmError(8, "server", "it is down"))
        log.add(ev.TurnEnd("error", error="it is down"))
    assert run("log").splitlines()[4:11] == [
        " 4  near: (1 call)",
        " 5  ? Run this command? → no",
        " 7    shell-exec make → declined",
        "10  ? Run this command? → no",
        "12    shell-exec make → declined",
        "13  ✗ near: it is down",
        "14  ✗ the turn failed",
    ]
    assert " 8  · request to near, 1,000 bytes" in run("log", "--full")


def test_on_a_narrow_terminal_text_wraps_inside_its_context(home, project):
    words = [f"word{n}" for n in range(12)]
    with Log(home, project) as log:
        helper = log.add(ev.ContextNarrow(agent="helper"))
        made = ev.Call("c", "shell-exec", json.dumps({"command": "x" * 80}))
        log.ask(" ".join(words), helper, "vendor/a-long-name", calls=[made])
        log.add(ev.ToolResult("c", "[exit 1]", "error", ctx=helper))
    screen = Terminal("log", "abc", cwd=project, columns=60)
    assert screen.exit_status() == 0
    assert screen.lines[screen.lines.index("2  ┌ helper") + 1 :][:7] == [
        "4  │ vendor/a-long-name: word0 word1 word2 word3 word4",
        "   │     word5 word6 word7 word8 word9 word10 word11",
        "5  │   shell-exec xxxxxxxxxxxxxxxxxxxxxxx… → failed: exit 1",
        "",
        "  requests  failed  tokens in  cached  tokens out     cost",
        "vendor/a-long-name",
        "         1       0        300     100          20  unknown",
    ]


def test_foreign_text_cannot_drive_the_terminal(home, project, run):
    bad = "\x1b[2J\r\x9b\u202e"
    with Log(home, project) as log:
        log.add(ev.UserMsg(bad))
        context = log.add(ev.ContextNarrow(bad, bad, branch=bad))
        log.ask(bad, context, model=bad, calls=[ev.Call("c", bad, bad)])
        log.add(ev.Confirm("command", bad, bad))
        log.add(ev.ToolResult("c", bad, "error", diff=bad, ctx=context))
        log.add(ev.EgressCheck(bad, "GET", True, bad))
        log.add(ev.Note(bad))
        log.add(ev.TurnEnd("error", error=bad))
    shown = run("log") + run("log", "--full") + run("sessions")
    assert "\\x1b[2J" in shown and not set(shown) & set("\x1b\r\x9b\u202e")


def test_the_size_of_the_transcript_follows_the_logs_however_deep_it_nests(home, project, run):
    with Log(home, project) as log:
        context = 0
        for _ in range(5000):
            context = log.add(ev.ContextNarrow(ctx=context))
        log.add(ev.ContextWiden())
    shown = run("log", "abc123").splitlines()
    assert sum("└ widened" in line for line in shown) == 5000 and max(map(len, shown[2:])) < 100


def test_json_gives_the_whole_events_and_passes_over_a_torn_line(home, project, run):
    with Log(home, project) as log:
        log.add(ev.UserMsg("a\u2028b"))
    whole = log.file.read_text()
    log.file.write_text(whole + '{"kind":"no')
    assert run("log", "last", "--json") == whole


def test_a_log_that_contradicts_itself_is_reported_by_line(home, project, run):
    with Log(home, project) as log:
        log.add(ev.ToolResult("never made", ""))
    assert "line 2 of the log" in run("log", "abc", status=1)


def test_sessions_lists_this_projects_newest_first(home, project, run):
    assert "No sessions in this project" in run("sessions")
    assert json.loads(run("sessions", "--json")) == []
    for age, (name, repo) in enumerate([("a1", project), ("a2", project), ("b1", "/elsewhere")]):
        with Log(home, repo, name) as log:
            log.add(ev.UserMsg(f"task\n{name}"))
        os.utime(log.file, (1000 - age, 1000 - age))

    assert [row["id"] for row in json.loads(run("sessions", "--json"))] == ["a1", "a2"]
    assert run("sessions").splitlines()[1].endswith("  task a1")
    assert "/elsewhere" in run("sessions", "--all")
    assert "task\n" in run("log", "last") and "Session a1" in run("log", "last")
    assert "2 sessions begin with a" in run("log", "a", status=2)
