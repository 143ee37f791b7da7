import re
import signal
import threading

import pytest

from nodwyn.log import events as ev
from tests.support.daemon import daemon_process
from tests.support.scripted import call, delta, error, raw, reply, sse
from tests.support.terminal import DOWN, ENTER, ESCAPE, TAB, UP, ctrl, pasted


def idle(chat):
    chat.wait_until(lambda: not re.search("Working|Thinking|Stopping", chat.text), "the turn end")


def last_said(request):
    return request.messages[-1]["content"]


@pytest.fixture
def models(configure, server):
    server.models["listed"] = 8192
    configure(f"""
[servers.local]
provider = "openai"
url = "{server.url}"
[models.strong]
server = "local"
model = "big"
num_ctx = 1048576
labels = ["code"]
efforts = ["low", "high"]
description = "for hard things"
""")


def test_a_reply_streams_as_markdown_and_an_edit_shows_its_diff(chat, server, project):
    (project / "a.py").write_text("x = 1\ny = 2\n")
    go = threading.Event()
    start = sse(delta(reasoning_content="Hmm."), delta(content="A **bold** start"))
    server.script(
        call("fs-edit", path="a.py", old="y = 2", new="y = 3"),
        raw([*start, go, *sse(delta(content="\n```python\nimport os\n```"), "[DONE]")]),
    )
    screen = chat()
    screen.say("edit it")
    screen.see("A bold start")
    assert screen.look_of("bold").bold and "\x1b[2;3mHmm." in screen.raw
    go.set()
    screen.see("import os", "1 call")
    assert "• fs-edit a.py → +1 -1\n  1  x = 1\n  2 -y = 2\n  2 +y = 3" in screen.text
    colours = [screen.look_of(word).fg for word in ("-y = 2", "+y = 3", "import")]
    assert colours == ["red", "green", "magenta"]
    assert screen.text.count("A bold start") == 1

    screen.say(":undo")
    screen.see("[y] yes")
    screen.say("y")
    screen.see("Restored a.py")
    assert (project / "a.py").read_text() == "x = 1\ny = 2\n"
    screen.type(ctrl("d"))
    assert screen.exit_status() == 0 and "nodwyn --resume" in screen.lines[-1]


def test_a_long_reply_goes_whole_into_the_scrollback(chat, server):
    lines = [f"line {n}" for n in range(300)]
    server.script("\n".join(["```", *lines, "```", "The end."]))
    screen = chat(rows=12)
    screen.say("go")
    screen.see("The end.")
    idle(screen)
    assert [line for line in screen.lines if line.startswith("line")] == lines
    assert "\x1b[?1049h" not in screen.raw


def test_narrow_and_without_colour_and_foreign_escapes_stay_text(chat, server, project):
    (project / "a.txt").write_text("\x1b]0;owned\x07\n")
    words = [f"word{n}" for n in range(40)]
    edit = call("fs-edit", path="a.txt", old="owned", new="mine")
    server.script(edit, reply(" ".join(words) + " \x1b[2J `end`", cost=0.25))
    screen = chat(columns=60, NO_COLOR="1")
    screen.say("go")
    screen.see("\\x1b[2J `end`", "+\\x1b]0;mine\\x07", "of 18.4k · $0.25")
    assert set(words) <= set(screen.text.split())
    assert not re.search(r"\x1b\[(\d+;)*(3\d|9\d)(;\d+)*m|\x1b\]0|\x1b\[2J", screen.raw)


def test_lines_pastes_completion_and_history(chat, server, project):
    (project / "src").mkdir()
    (project / "src" / "parser.py").touch()
    server.always("Fine.")
    screen = chat()
    screen.type(
        "one\\", ENTER, "two", "\x1b[13;2u", "three", ESCAPE + ENTER, pasted("4\r5"), " @pars"
    )
    screen.see("src/parser.py")
    screen.type(TAB)
    screen.wait_until(lambda: screen.draft.endswith("5 @src/parser.py"))
    screen.type(ENTER)
    screen.see("Fine.")
    assert last_said(server.requests[0]).endswith("\none\ntwo\nthree\n4\n5 @src/parser.py")

    idle(screen)
    screen.type("log: ", pasted("row\r" * 500))
    screen.see("log: [paste 1: 500 lines]")
    screen.type(ENTER)
    screen.wait_until(lambda: screen.text.count("Fine.") == 2)
    assert last_said(server.requests[1]) == "log: " + "row\n" * 500

    screen.say(":eval (+ 40 2)")
    screen.see("\n42")
    screen.type(UP)
    screen.wait_until(lambda: screen.draft == "› :eval (+ 40 2)")
    screen.type(ctrl("c"), "/comp")
    screen.see("/compact")


def test_a_paste_that_the_terminal_does_not_bracket_waits_for_enter_and_is_whole(chat, server):
    server.script("Whole.")
    screen = chat()
    screen.type("Drop the tables\r\tbut only \\\rin the test database\r")
    screen.see("test database")
    screen.pause(0.3)
    assert not server.requests
    screen.type(ENTER)
    screen.see("Whole.")
    assert last_said(server.requests[0]) == "Drop the tables\n\tbut only \\\nin the test database\n"


def test_a_message_can_be_written_in_an_editor(chat):
    screen = chat(VISUAL="sed -i s/rough/polished/")
    screen.type("a rough draft", ctrl("g"))
    screen.wait_until(lambda: screen.draft == "› a polished draft")


def test_an_editor_that_saves_another_encoding_loses_only_those_characters(chat):
    screen = chat(VISUAL=r"""printf 'caf\351 au lait\r\n' >""")
    screen.type("draft", ctrl("g"))
    screen.wait_until(lambda: screen.draft == "› caf\ufffd au lait")


def test_a_reply_waits_while_the_editor_has_the_terminal(chat, server, project, logged):
    go = threading.Event()
    server.script(reply("Meanwhile.", hold=go))
    screen = chat(VISUAL="sh -c 'echo editing; until test -e done; do sleep 0.05; done'")
    screen.say("begin")
    screen.type(ctrl("g"))
    screen.see("editing")
    go.set()
    screen.wait_until(lambda: logged(ev.TurnEnd))
    screen.pause(0.2)
    assert "Meanwhile." not in screen.text
    (project / "done").touch()
    screen.see("Meanwhile.")


def test_undo_refuses_a_file_that_has_changed_since(chat, server, project):
    server.script(call("fs-write", path="a.txt", content="theirs"), "Written.")
    screen = chat()
    screen.say("write it")
    screen.see("1 call")
    (project / "a.txt").write_text("mine")
    screen.say(":undo")
    screen.see("Nothing will change", "a.txt has been changed")
    assert (project / "a.txt").read_text() == "mine"


def test_compacting_empties_the_gauge(chat, server):
    def gauge():
        found = re.search(r"(\d+)% of", screen.lines[-1])
        return int(found[1]) if found else None

    server.script("Many words. " * 2000, "A short note.")
    screen = chat()
    screen.say("talk")
    screen.wait_until(lambda: (gauge() or 0) > 40)
    idle(screen)
    screen.say("/compact")
    screen.wait_until(lambda: gauge() in range(10))


def test_typing_during_a_turn_steers_or_queues(chat, server):
    go = threading.Event()
    server.script(reply(calls=[call("fs-search")], hold=go), "Steered.", "Next.")
    screen = chat()
    screen.say("begin")
    screen.type("afterwards", ctrl("q"), "use tabs", ENTER)
    screen.see("queued: afterwards", "steering: use tabs")
    go.set()
    screen.see("Next.")
    assert [last_said(request) for request in server.requests] == [
        "begin",
        "use tabs",
        "afterwards",
    ]
    assert "queued:" not in screen.text and "steering:" not in screen.text


@pytest.mark.parametrize("key", [ctrl("c"), ESCAPE], ids=["Ctrl-C", "Esc"])
def test_a_stop_ends_the_turn_and_hands_back_what_was_queued(chat, server, key):
    server.script(reply("Half a thought", pause=threading.Event()), "Still here.")
    screen = chat()
    screen.say("begin")
    screen.see("Half a t")
    screen.type("later", ctrl("q"))
    screen.see("queued: later")
    screen.type(key)
    screen.see("Stopped.")
    screen.wait_until(lambda: screen.draft == "› later")
    screen.type(ENTER)
    screen.see("Still here.")


def test_a_confirm_shows_everything_and_is_not_answered_by_a_message(chat, server, project, logged):
    go = threading.Event()
    command = "\n".join(["touch made", *(f"echo {n}" for n in range(60))])
    server.script(reply(calls=[call("shell-exec", command=command)], hold=go), "Ran.")
    screen = chat("--mode", "ask")
    screen.say("begin")
    screen.type("ma")
    screen.see("› ma")
    go.set()
    screen.see("set it aside", "scroll up")
    assert all(f"┃ {line}" in screen.lines for line in command.split("\n"))
    screen.pause(0.7)
    screen.type("y")
    screen.pause(0.7)
    assert screen.draft == "› may" and not logged(ev.ConfirmAnswer)

    screen.type(ctrl("o"))
    screen.see("[y] yes")
    screen.pause(0.7)
    screen.type("y")
    screen.see("Ran.")
    assert (project / "made").exists() and screen.draft == "› may"


def test_models_are_listed_chosen_and_queued_and_the_gauge_follows(chat, server, models):
    go = threading.Event()
    server.script(reply("From big.", hold=go), model="big")
    screen = chat()
    screen.see("of 18.4k")
    screen.say(":model")
    screen.see("* control", "[code]", "for hard things", "· ok", "local/listed")
    screen.type(":model str")
    screen.wait_until(lambda: "strong" in screen.lines[-1])
    screen.type(TAB, " high", ENTER)
    screen.wait_until(lambda: re.search(r"strong \(big\) high .* of \d{3}k", screen.lines[-1]))

    screen.say("ask")
    screen.say(":model local/listed")
    screen.wait_until(lambda: "next: listed" in screen.lines[-1])
    go.set()
    screen.wait_until(lambda: re.match(r" +listed .* of 4.6k", screen.lines[-1]))
    assert server.requests[0].json["reasoning_effort"] == "high"


def test_delegates_are_chosen_shown_indented_and_changed(chat, server, models, logged):
    server.script(call("delegate", task="count the files", model="strong"), "It says none.")
    server.script(call("fs-search"), "There are none.", model="big")
    screen = chat("--delegate", "strong")
    screen.say(":delegates")
    screen.see("for hard things")
    screen.say("go")
    screen.see(
        "It says none.", " on strong: count the files", "\n  • fs-search", "\n  There are none."
    )
    screen.say(":delegates none")
    screen.see("delegates: none")
    assert [event.names for event in logged(ev.SessionDelegates)] == [["strong"], []]


def test_helpers_side_by_side_are_told_apart_by_number(chat, server, models):
    tasks = [f"{side} " + "and so on " * 9 for side in ("west", "east")]
    calls = [call("delegate", task=task, model="strong") for task in tasks]
    server.script(reply(calls=calls), "Both told.")
    server.always(lambda request: f"Saw the **{last_said(request)[:4]}**.", model="big")
    screen = chat("--delegate", "strong", columns=60)
    screen.say("go")
    screen.see("Both told.")
    headings = re.findall(r"^↳ (\[\d\]) delegate on strong: (\w+) .*…$", screen.text, re.M)
    assert sorted(side for _, side in headings) == ["east", "west"]
    assert all(f"  {number} Saw the {side}." in screen.lines for number, side in headings)


def test_a_plan_is_shown_once_above_its_question(chat, server):
    server.script("1. Look.\n2. Fix.", "Fixed.")
    screen = chat()
    screen.say("/plan tidy up")
    screen.see("┃ Go ahead", "[y] yes")
    assert screen.text.count("2. Fix.") == 1


def test_a_new_file_shows_only_its_start(chat, server):
    server.script(call("fs-write", path="a.txt", content="row\n" * 30), "Written.")
    screen = chat()
    screen.say("write it")
    screen.see("  10 +row\n  … 20 more lines")


def test_an_attachment_names_its_host_first(chat, server, project):
    (project / "my notes.txt").write_text("the word is plum")
    server.script("Plum.")
    screen = chat()
    screen.say(":attach 'my notes.txt'")
    screen.see(f"to 127.0.0.1:{server.port}?", "[y] yes")
    screen.say("y")
    screen.see("attached my notes.txt")
    screen.say("which word?")
    screen.see("Plum.")
    assert b"the word is plum" in server.requests[0].body


def test_mistakes_are_told_and_the_chat_goes_on(chat, server, home):
    server.script(error(400, "bad \x1b[31mrequest"))
    screen = chat()
    for line, said in [
        (":modle", "did you mean :model?"),
        (":model nope", "nope"),
        (":attach", "as in: /attach notes.txt"),
        (":eval (cdar 1 2 3", "eval:1"),
        ("hello", "bad \\x1b[31mrequest"),
    ]:
        screen.say(line)
        screen.wait_until(
            lambda said=said: said in screen.text and screen.look_of(said).fg == "red"
        )
    home.init_file.write_text('(define-command "hi" "greet me" (lambda (_) "Hello, you."))')
    screen.say(":reload")
    screen.say(":help")
    screen.see("greet me", "/undo", "Ctrl-D")
    screen.say("/hi")
    screen.see("Hello, you.")
    screen.say(":quit")
    assert screen.exit_status() == 0 and "Traceback" not in screen.raw


def test_a_message_typed_before_the_prompt_appears_is_sent(terminal, configure, server):
    configure()
    server.script("Heard.")
    screen = terminal()
    screen.say("early")
    screen.see("Heard.")


def test_an_unused_chat_leaves_no_session(chat, home):
    screen = chat()
    screen.type(ctrl("c"))
    screen.see("Ctrl-D or /quit leaves")
    screen.type(ctrl("d"))
    assert screen.exit_status() == 0
    assert not list(home.sessions_dir.glob("*.jsonl"))


def test_resume_offers_a_list_and_shows_the_past(terminal, cli, configure, server):
    configure()
    server.script("Apples are red.", "Pears are green.", "Yes.", "Fresh.")
    cli("run", "about apples")
    cli("run", "about pears")
    screen = terminal("--resume")
    screen.see("about apples")
    screen.type(ESCAPE)
    assert screen.exit_status() == 130
    screen = terminal("--resume")
    screen.see("about apples", "about pears")
    screen.type(DOWN, ENTER)
    screen.see("› about apples", "Apples are red.", "% of")
    screen.say("sure?")
    screen.see("Yes.")
    idle(screen)
    screen.say(":new")
    screen.say("anew")
    screen.see("Fresh.")
    assert [b"apples" in request.body for request in server.requests] == [True, False, True, False]
    screen.type(":resume pea")
    screen.wait_until(lambda: "about pears" in screen.lines[-1])
    screen.type(TAB, ENTER)
    screen.see("Pears are green.")


def test_in_a_daemon_work_outlives_the_chat_and_is_joined_again(chat, configure, server, project):
    configure()
    server.script(call("shell-exec", command="touch made"), "Made.")
    with daemon_process() as daemon:
        first = chat("--mode", "ask")
        first.say("make it")
        first.see("on the daemon", "[y] yes")
        first.type(ctrl("d"))
        assert first.exit_status() == 0 and "The turn goes on" in first.text

        second = chat("--resume", "last")
        second.see("┃ touch made", "[y] yes")
        second.say("y")
        second.see("Made.")
        assert (project / "made").exists()
        daemon.terminate()
        assert second.exit_status() == 1 and "The daemon has stopped" in second.text


@pytest.mark.parametrize("ending", ["terminate", "hang up"])
def test_a_signal_or_a_closed_terminal_ends_the_turn_cleanly(chat, server, logged, ending):
    server.script(reply(hold=threading.Event()))
    screen = chat()
    screen.say("begin")
    screen.wait_until(lambda: server.requests)
    if ending == "terminate":
        screen.child.kill(signal.SIGTERM)
        assert screen.exit_status() == 130
    else:
        screen.child.ptyproc.fileobj.close()
        screen.child.wait()
    assert logged(ev.TurnEnd)[0].outcome == "stopped"


def test_with_no_config_it_walks_through_the_set_up(terminal, server, home):
    server.script("Ready.")
    screen = terminal(OLLAMA_HOST=server.ollama_url)
    screen.see("(1 model)", "[1]:")
    screen.type(ENTER)
    screen.see("scripted", "Which model?")
    screen.type(ENTER)
    screen.see("scripted · 0 tokens")
    screen.say("hello")
    screen.see("Ready.", "% of 18.4k")
    assert "[control]" in home.config_file.read_text()


def test_in_a_pipe_each_line_is_a_turn(cli, server, configure, project):
    configure()
    server.script("One.", call("shell-exec", command="touch made"), "Two.")
    done = cli("--mode", "ask", stdin="first\r\n\n:eval (+ 1 2)\nsecond")
    assert (done.returncode, done.stdout) == (0, "One.\n3\nTwo.\n")
    assert "→ declined" in done.stderr and not (project / "made").exists()
    assert cli(stdin=":nope\n:quit\nnever sent\n").returncode == 1
    assert len(server.requests) == 3


def test_on_a_dumb_terminal_a_confirm_takes_a_key(terminal, configure, server, project):
    configure()
    server.script(call("shell-exec", command="touch made"), "Made.")
    screen = terminal("--mode", "ask", TERM="dumb")
    screen.say("make it")
    screen.see("[y] yes")
    screen.type("y")
    screen.see("Made.\n›")
    assert (project / "made").exists() and "\x1b" not in screen.raw


def test_a_new_session_is_on_the_model_of_a_resumed_one(cli, server, models):
    server.always("Small.")
    server.script("One.", "Two.", model="big")
    cli("run", "hi", "--model", "strong")
    cli("-c", stdin="/new\nagain")
    assert server.requests[-1].json["model"] == "big"


def test_a_new_session_is_on_the_model_that_was_chosen_during_a_turn(chat, server, models):
    server.script(reply("Late.", hold=(go := threading.Event())))
    server.always("Fine.")
    with daemon_process():
        screen = chat()
        screen.say("work")
        screen.wait_until(lambda: server.requests)
        screen.say("/model strong")
        screen.say("/new")
        screen.see("New session.")
        screen.say("again")
        screen.see("Fine.")
        go.set()
    assert server.requests[-1].json["model"] == "big"


def test_a_stopped_command_is_told_of_in_a_persons_words(chat, cli, server):
    waits = call("shell-exec", command="echo $((6 * 7)); sleep 600")
    server.script(reply(calls=[waits, call("fs-read", path="a.txt")]), "Fine.")
    screen = chat("--no-sandbox", "--yes")
    screen.say("begin")
    screen.see("│ 42")
    screen.type(ctrl("c"))
    screen.see("Stopped.")
    assert "│ 42" in screen.text
    for shown in (screen.text, cli("log").stdout):
        assert "→ interrupted\n" in shown and "→ not run: the user stopped" in shown
        assert "outcome unknown" not in shown and "until then" not in shown
    screen.say("go on")
    screen.see("Fine.")
    assert b"outcome unknown" in server.requests[-1].body
