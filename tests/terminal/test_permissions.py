"""Modes, confirms and the daemon, in the chat. Every model here is scripted."""

import signal

from nodwyn.cli.terminal.confirm_prompt import answer_hint
from nodwyn.log import events as ev
from tests.support.daemon import daemon_process
from tests.support.scripted import call
from tests.support.terminal import ENTER

SHIFT_TAB = "\x1b[Z"


def test_one_key_goes_through_the_modes_and_plan_refuses_an_edit(chat, server, project):
    server.script(call("fs-write", path="a.txt", content="x"), "I may not.")
    screen = chat()
    screen.wait_until(lambda: "· auto" in screen.lines[-1])
    screen.type(SHIFT_TAB, SHIFT_TAB)
    screen.wait_until(lambda: "mode: plan" in screen.text and "· plan" in screen.lines[-1])
    screen.say("write it")
    screen.see("I may not.", "1 call")
    assert not (project / "a.txt").exists()
    screen.say("/new")
    screen.see("New session.")
    assert "· plan" in screen.lines[-1]


def test_a_new_session_is_in_the_mode_of_a_resumed_one(cli, configure, server):
    configure()
    server.script("Hello.")
    cli("run", "hi", "--mode", "ask")
    assert "* ask" in cli("-c", stdin="/clear\n/mode").stdout


def test_a_decline_says_why_and_always_is_listed_and_revoked(chat, server):
    install, status = call("shell-exec", command="npm install"), call("shell-exec", command="ls -a")
    server.script(install, status, "Done.", status, "Again.")
    screen = chat("--mode", "ask")
    screen.say("go")
    screen.see("┃ npm install", "[r] no, and say why")
    screen.say("r")
    screen.see("Say why not")
    screen.say("y not pnpm?")
    screen.see("┃ → no: y not pnpm?", "┃ ls -a", "[a] always")
    assert "y not pnpm?" in server.requests[1].messages[-1]["content"]
    screen.say("a")
    screen.see("Done.", "2 calls")
    assert screen.text.count("ls -a") == 1

    screen.say("/permissions")
    screen.see("Revoke which?", "1 of 1")
    screen.type(ENTER)
    screen.see("Revoked: command ls")
    screen.say("once more")
    screen.see("[y] yes")


def test_a_host_is_allowed_for_the_session_the_project_or_always():
    host = ev.Confirm("host", "Reach it?", always="a:1", everywhere=True)
    assert answer_hint(host) == (
        "[y] yes, this session  [n] no  [r] no, and say why  [a] this project  [e] always"
    )


def test_an_added_folder_can_be_written(cli, configure, server, tmp_path):
    configure()
    (tmp_path / "beside").mkdir()
    server.script(call("fs-write", path=str(tmp_path / "beside/a.txt"), content="x"), "Done.")
    assert cli("run", "x", "--add-dir", "../beside").returncode == 0
    assert (tmp_path / "beside/a.txt").read_text() == "x"
    assert "nowhere is not a folder" in cli("run", "x", "--add-dir", "nowhere").stderr


def test_on_a_daemon_commands_get_the_chats_environment(chat, configure, server):
    configure()
    server.script(call("shell-exec", command="echo flag=$DEMO_FLAG"), "Seen.")
    with daemon_process():
        screen = chat("--yes", DEMO_FLAG="mine")
        screen.say("go")
        screen.see("on the daemon", "→ flag=mine")


def test_a_suspended_daemon_is_named_and_passed_over(cli, configure, server):
    configure()
    server.script("Here.")
    with daemon_process() as daemon:
        daemon.send_signal(signal.SIGSTOP)
        try:
            done = cli(stdin="hello")
        finally:
            daemon.send_signal(signal.SIGCONT)
    assert (done.returncode, done.stdout) == (0, "Here.\n") and "Ctrl-Z" in done.stderr
