import json
import re
import signal
import subprocess
import sys
import threading

import pytest

from nodwyn.log import events as ev
from tests.support.scripted import call, error, reply
from tests.support.terminal import ctrl

NODWYN = [sys.executable, "-m", "nodwyn"]


@pytest.fixture(autouse=True)
def _configured(configure):
    configure('[approvals]\nmode = "ask"')


def test_the_answer_goes_to_stdout_and_progress_to_stderr(cli, server, project):
    (project / "a.txt").write_text("one\ntwo\n")
    server.script(
        error(429, "slow down", {"Retry-After": "0"}),
        reply("Looking.", [call("fs-read", path="a.txt")]),
        "Two lines \x1b[2J",
    )
    done = cli("run", "count")
    assert (done.returncode, done.stdout) == (0, "Two lines \\x1b[2J\n")
    assert re.search(r"slow down.*trying again", done.stderr)
    assert "Looking.\n• fs-read a.txt → 2 lines\n" in done.stderr
    assert "\x1b" not in done.stderr


def test_a_task_from_stdin_an_attachment_and_events_as_json(cli, server, project, logged):
    (project / "notes.md").write_text("remember the milk")
    server.script("Noted.")
    done = cli("run", "-", "--json", "--attach", "notes.md", stdin="\ufeffread\r\nthis 界")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [event["seq"] for event in events] == [event.seq for event in logged(ev.Event)]
    assert (events[-1]["kind"], done.stderr) == ("turn.end", "")
    assert logged(ev.UserMsg)[0].text == "read\nthis 界"
    assert b"remember the milk" in server.requests[0].body


def test_input_piped_beside_a_task_is_sent_with_it(cli, server):
    server.always("Fine.")
    assert cli("run", "review", stdin="\ufeff+new\n").stdout == "Fine.\n"
    assert cli("review this", stdin="-old\n+new").stdout == "Fine.\n"
    sent = [request.messages[-1]["content"] for request in server.requests]
    assert sent == ["review\n\n+new\n", "review this\n\n-old\n+new"]
    assert "not text" in cli("run", "review", stdin="\0").stderr


def test_a_pipe_that_never_closes_does_not_hang_it(server, project):
    server.script("Fine.")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*NODWYN, "run", "x"], cwd=project, **pipes) as process:
        assert process.stdout.read() == b"Fine.\n" and b"still open" in process.stderr.read()


def test_resuming_with_a_model_is_a_switch(cli, server, configure):
    configure(f'[servers.local]\nprovider = "openai"\nurl = "{server.url}"')
    server.script("One.", "Two.")
    cli("run", "first")
    done = cli("run", "second", "--resume", "last", "--model", "local/org/big", "--effort", "high")
    assert done.stdout == "Two.\n" and "One." not in done.stderr
    sent = server.requests[1].json
    assert (sent["model"], sent["reasoning_effort"]) == ("org/big", "high")
    assert b"first" in server.requests[1].body


def test_it_goes_on_until_the_command_passes(cli, server):
    server.script("Done, I think.", call("fs-write", path="flag", content="x"), "Done now.")
    done = cli("run", "raise the flag", "--until", "test -f flag")
    assert (done.returncode, done.stdout) == (0, "Done now.\n")


@pytest.mark.parametrize(("strategy", "requests"), [("default", 4), ("route", 8)])
def test_it_gives_up_on_a_command_that_nothing_changes(cli, server, home, strategy, requests):
    home.init_file.write_text("(define until-patience 0)")
    server.always("Done, I think.")
    done = cli("run", "hi", "--until", "false", "--strategy", strategy, "--yes")
    assert (done.returncode, len(server.requests)) == (1, requests)
    assert "`false` failed the same way" in done.stderr
    assert f" · {requests} requests · " in done.stderr


def test_a_repeated_command_that_changes_files_is_no_stall(cli, server, home):
    home.init_file.write_text("(define until-patience 0)")
    server.script(*[call("shell-exec", command="echo x >> lines"), "Done?"] * 6)
    done = cli("run", "go", "--until", 'test "$(wc -l < lines)" = 6', "--yes")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ([" "], "the task is empty"),
        (["x", "--attach", "gone.png"], "cannot read gone.png"),
        (["x", "--model", "nope"], "nope"),
        (["x", "--model", ""], "--model: it is empty"),
        (["x", "--until", " "], "--until: it is empty"),
        (["x", "--resume", "last"], "no session yet"),
    ],
)
def test_bad_usage_is_status_2_and_leaves_no_session(cli, home, args, said):
    done = cli("run", *args)
    assert done.returncode == 2 and said in done.stderr and "Traceback" not in done.stderr
    assert not list(home.sessions_dir.glob("*.jsonl"))


def test_a_failed_turn_is_status_1_and_a_missing_command_or_model_is_2(cli, server, home):
    server.script(error(400, "no such thing"))
    failed = cli("run", "x")
    assert (failed.returncode, failed.stdout) == (1, "") and "no such thing" in failed.stderr
    assert "· session" in failed.stderr and "--resume" in failed.stderr
    mistyped = cli("run", "/nope")
    assert mistyped.returncode == 2 and "--resume" not in mistyped.stderr
    home.config_file.unlink()
    unset = cli("run", "x")
    assert unset.returncode == 2 and "[control]" in unset.stderr


def test_with_nobody_to_ask_a_command_is_declined(cli, server, project):
    server.script(call("shell-exec", command="touch made"), "Could not.")
    said = cli("run", "x").stderr
    assert "declined" in said and "--yes" in said and "1 request declined" in said
    server.script(call("shell-exec", command="touch made"), "Could not.")
    assert "--yes" in cli("run", "x", "--json").stderr
    assert not (project / "made").exists()


def test_sigterm_ends_the_turn_cleanly_and_says_how_to_resume(server, project, cli, logged):
    server.script(reply(hold=threading.Event()), "Back.")
    with subprocess.Popen([*NODWYN, "run", "x"], cwd=project, stderr=subprocess.PIPE) as process:
        server.wait_for_requests(1)
        process.send_signal(signal.SIGTERM)
        said = process.communicate()[1].decode()
    assert (process.returncode, logged(ev.TurnEnd)[0].outcome) == (130, "stopped")
    assert cli("run", "--resume", re.search(r"--resume (\S+)", said)[1], "on").stdout == "Back.\n"


def test_a_reader_that_leaves_stops_the_run(server, project, logged):
    go = threading.Event()
    server.script(reply(calls=[call("fs-search")], hold=go), reply(hold=threading.Event()))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*NODWYN, "run", "--json", "x"], cwd=project, **pipes) as process:
        server.wait_for_requests(1)
        process.stdout.close()
        go.set()
        assert (process.stderr.read(), process.wait()) == (b"", 1)
    assert logged(ev.TurnEnd)[0].outcome == "stopped"


def test_run_and_eval_import_no_screen_library(cli, server, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    server.script("Hi.")
    for done in (cli("run", "x"), cli("eval", "1")):
        assert done.returncode == 0 and "| trio\n" in re.sub(r" +", " ", done.stderr)
        assert not re.search(r"\| +(rich|prompt_toolkit|pygments|markdown_it)\b", done.stderr)


def test_on_a_terminal_a_confirm_takes_one_key_and_the_answer_shows_once(terminal, server, project):
    go = threading.Event()
    command = "touch made\necho " + "x" * 300
    server.script(reply(calls=[call("shell-exec", command=command)], hold=go), "All made.")
    run = terminal("run", "make it")
    server.wait_for_requests(1)
    run.type("n")  # typed ahead, so no answer
    go.set()
    run.see("[y] yes")
    assert "│ touch made" in run.text and "x" * 300 in run.text.replace("\n", "")
    run.type("y")
    assert run.exit_status() == 0
    assert run.text.count("All made.") == 1 and (project / "made").exists()


def test_on_a_terminal_a_decline_can_say_why(terminal, server):
    server.script(call("shell-exec", command="npm install"), "I will.")
    run = terminal("run", "install")
    run.see("[r] no, and say why")
    run.type("r")
    run.see("Why?")
    run.say("use pnpm")
    assert run.exit_status() == 0 and "use pnpm" in server.requests[1].messages[-1]["content"]
    assert run.text.count("npm install") == 1


def test_ctrl_c_at_a_confirm_stops_and_gives_the_terminal_back(terminal, server, logged):
    server.script(call("shell-exec", command="touch made"))
    run = terminal("run", "make it")
    run.see("[y] yes")
    run.type(ctrl("c"))
    run.see("nodwyn run --resume")
    assert run.child.getecho() and run.exit_status() == 130
    assert len(logged(ev.ToolResult)) == 1
