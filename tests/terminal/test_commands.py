"""One list of commands, in the chat and in `run`. Every model here is scripted."""

import pytest

from nodwyn.cli.chat.actions.dispatch import ACTIONS
from nodwyn.daemon.methods.every import METHODS
from nodwyn.errors import UsageError
from nodwyn.log import events as ev
from nodwyn.session.commands import COMMANDS, Typed, listing, of_client, resolve

OWN = of_client(console=False)
THEIRS = {"compact": "shorten it", "help": "half a list", "diff": "my own diff"}


def test_each_command_has_its_action_and_its_method():
    assert list(ACTIONS) == [command.name for command in OWN]
    assert {command.method for command in COMMANDS} <= set(METHODS)


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("/model strong high", Typed("model", "strong high")),
        (":model", Typed("model", "")),
        ("/clear", Typed("new", "")),
        ("/exit \n", Typed("quit", "")),
        (":q", Typed("quit", "")),
        ("/help", Typed("help", "")),
        (":compact the\nports", Typed("compact", "the\nports", "/compact the\nports")),
        ("/diff", Typed("diff", "", "/diff")),
        (":diff", Typed("diff", "")),
    ],
)
def test_a_slash_and_a_colon_reach_both_lists(line, meant):
    assert resolve(line, OWN, THEIRS) == meant


@pytest.mark.parametrize(
    "line",
    [
        "/etc/hosts is wrong",
        "/tmp is full",
        "/a.txt",
        "// why?",
        "/",
        ":-)",
        ":8080 is busy",
        " /x",
    ],
)
def test_what_only_looks_like_a_command_is_a_message(line):
    assert resolve(line, OWN, THEIRS) is None


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("/modle strong", r"did you mean /model\?"),
        (":compcat", r"did you mean :compact\?"),
        ("/Undo", r"did you mean /undo\?"),
        ("/nosuchthing gives 500", "begin with a space"),
        ("/tmp", "no command /tmp"),
        ("/undo it", "usage: /undo"),
        ("/effort", "usage: /effort EFFORT"),
    ],
)
def test_a_mistyped_command_is_an_error(line, said):
    with pytest.raises(UsageError, match=said):
        resolve(line, OWN, THEIRS)


def test_the_list_has_each_name_once():
    docs = {command.name: command.doc for command in listing(OWN, THEIRS)}
    assert len(docs) == len(listing(OWN, THEIRS)) == len(OWN) + 1
    assert (docs["diff"], docs["help"]) == ("my own diff", "list the commands")


def test_in_the_chat_no_command_reaches_a_model_or_the_log(cli, configure, server, logged):
    configure()
    server.script("It is not.")
    lines = ["/modle x", "/queue /hlep", "/etc/hosts is wrong", "/help", "/clear", "/exit", "never"]
    done = cli(stdin="\n".join(lines))
    assert done.returncode == 1 and "did you mean /model?" in done.stderr
    assert [event.text for event in logged(ev.UserMsg)] == ["/etc/hosts is wrong"]
    assert len(server.requests) == 1 and "New session." in done.stderr
    assert "/undo" in done.stdout and "/compact" in done.stdout and done.stdout.count("/help") == 1


def test_a_command_that_was_just_saved_is_no_typo(chat, home):
    screen = chat()
    home.init_file.write_text('(define-command "hi" "greet" (lambda (name) (concat "Hi, " name)))')
    screen.say(":hi you")
    screen.see("Hi, you")


def test_run_refuses_the_chats_commands_and_typos_and_leaves_no_session(cli, configure, home):
    configure()
    for task, said in [(":undo", "use nodwyn undo"), ("/compcat now", "did you mean /compact?")]:
        done = cli("run", task)
        assert done.returncode == 2 and said in done.stderr
    assert "/rewind" in cli("run", "/help").stdout
    assert not list(home.sessions_dir.glob("*.jsonl"))


def test_strategies_load_in_order_and_c_goes_on(cli, configure, server, project, logged):
    configure()
    (project / "a.scm").write_text('(define word "a") (define-command "w" (lambda (_) word))')
    (project / "b.scm").write_text('(set! word "b")')
    assert cli("run", "--strategy", "a.scm", "--strategy", "b.scm", ":w").stdout == "b\n"
    assert cli("-c", stdin="/w").stdout == "b\n"
    assert len(logged(ev.UserMsg)) == 2
