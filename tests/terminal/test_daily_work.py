"""Files, images, commands and plans in the chat. Every model here is scripted."""

import base64
import os
import subprocess
import threading

from nodwyn.cli.chat.actions.mentions import as_pasted
from nodwyn.log import events as ev
from tests.support.scripted import call, reply
from tests.support.terminal import ENTER, ctrl

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def test_a_first_message_is_sent_and_the_folder_and_branch_are_in_view(chat, server, project):
    subprocess.run(["git", "init", "-q", "-b", "fix/total"], cwd=project, check=True)
    (project / "AGENTS.md").write_text("Be brief.")
    server.script("Heard.")
    screen = chat("fix the bug")
    screen.see("Heard.", "with AGENTS.md", "project (fix/total)")
    assert server.requests[0].messages[-1]["content"] == "fix the bug"


def test_a_mention_attaches_what_the_model_could_read_and_nothing_else(
    cli, configure, server, project
):
    configure()
    for name, text in {
        "a.txt": "PLUM",
        "b c.txt": "PEAR",
        ".env": "K=FIG",
        "../out": "LIME",
    }.items():
        (project / name).write_text(text)
    (project / "link").symlink_to("../out")
    (project / "long.txt").write_text("KIWI " * 20_000)
    server.script("Seen.")
    done = cli(stdin='see @a.txt, @"b c.txt" @.env @link @long.txt @property me@a.txt')
    sent = [
        word
        for word in (b"PLUM", b"PEAR", b"FIG", b"LIME", b"KIWI")
        if word in server.requests[0].body
    ]
    assert sent == [b"PLUM", b"PEAR"] and done.stderr.count("is not attached") == 3


def test_in_the_home_folder_no_mention_goes_unasked(cli, configure, server, project, monkeypatch):
    configure()
    monkeypatch.setenv("HOME", str(project))
    (project / ".bash_history").write_text("FIG")
    server.script("Seen.")
    assert "is not attached" in cli(stdin="see @.bash_history").stderr
    assert b"FIG" not in server.requests[0].body


def test_a_dropped_image_becomes_a_mention(tmp_path):
    (tmp_path / "my shot.png").touch()
    assert as_pasted(f"'{tmp_path}/my shot.png' ") == f'@"{tmp_path}/my shot.png" '
    assert as_pasted(f"{tmp_path}/none.png") == f"{tmp_path}/none.png"


def test_ctrl_v_attaches_the_clipboards_image(chat, configure, server, tmp_path):
    configure(vision=True)
    stand_in = tmp_path / "wl-paste"  # there is no desktop here
    stand_in.write_text(f"#!/bin/sh\necho {PIXEL} | base64 -d")
    stand_in.chmod(0o755)
    server.script("A dot.")
    screen = chat(PATH=f"{tmp_path}:{os.environ['PATH']}")
    screen.type(ctrl("v"))
    screen.see("Send clipboard.png", "[y] yes")
    screen.say("y")
    screen.see(f"attached clipboard.png ({len(base64.b64decode(PIXEL))} bytes)")
    screen.say("what is it?")
    screen.see("A dot.")
    assert PIXEL.encode() in server.requests[0].body


def test_output_shows_as_it_comes_and_whole_on_a_key_and_jobs_are_counted(chat, server, project):
    waits = "seq 101 110; until test -e go; do sleep 0.05; done"
    serves = call("shell-exec", command="sleep 600", background=True)
    server.script(call("shell-exec", command=waits), serves, "Serving.")
    screen = chat()
    screen.say("go")
    screen.see("│ 110")
    assert "│ 106" not in screen.text
    (project / "go").touch()
    screen.see("… 6 more lines; Ctrl-O shows all", "Serving.", "1 job")
    screen.say("/jobs")
    screen.see("▸ sleep 600")
    screen.type(ENTER)
    screen.wait_until(lambda: "Ended job" in screen.text and "1 job" not in screen.lines[-1])

    server.script(call("shell-exec", command="seq 201 210"), "Counted.")
    screen.say("count")
    screen.see("Counted.")
    screen.type(ctrl("o"))
    screen.see("\n201\n202\n")


def test_a_command_after_a_bang_is_shown_whole_and_reaches_the_model_later(chat, server):
    server.script("I saw it.")
    screen = chat()
    screen.say("!seq 301 310")
    screen.see("› !seq 301 310", "\n301\n302\n", "1 call")
    assert not server.requests
    screen.say("and?")
    screen.see("I saw it.")
    assert b"309" in server.requests[0].body


def test_a_plan_is_revised_by_a_sentence_and_accepted_as_edited(chat, server, logged):
    server.script("1. Rough.", "1. Rough, async.", "Built.")
    screen = chat(VISUAL="sed -i s/Rough/Polished/")
    screen.say("/plan add it")
    screen.see("type what to change")
    screen.say("make it async")
    screen.see("1. Rough, async.", "type what to change")
    screen.type(ctrl("g"))
    screen.see("Built.")
    answers = [(each.answer, each.reason) for each in logged(ev.ConfirmAnswer)]
    assert answers == [("no", "make it async"), ("yes", "1. Polished, async.")]


def test_a_question_names_the_helper_and_a_long_command_keeps_its_gutter(chat, server, home):
    home.init_file.write_text(
        '(define (agent-turn task) (sub-agent "Help." task \'("shell-exec") "tester"))'
    )
    server.script(call("shell-exec", command="echo " + "word " * 30))
    screen = chat("--mode", "ask", columns=60)
    screen.say("go")
    screen.see("┃ tester asks: Run this command?", "\n┃↪word word")


def test_a_to_do_list_says_how_far_the_turn_has_got(chat, server):
    steps = {"read": "done", "test": "pending", "fix": "doing"}
    items = [{"text": text, "status": status} for text, status in steps.items()]
    server.script(call("todo", items=items), reply(hold=threading.Event()))
    screen = chat("fix it", "--strategy", "todo")
    screen.see("[>] fix", "1 of 3 done; now: fix")


def test_a_mention_attaches_in_a_message_but_not_in_a_command(cli, configure, server, project):
    configure()
    (project / "a.txt").write_text("PLUM")
    (project / "b.txt").write_text("PEAR")
    server.script("Seen.")
    cli(stdin="/shell echo @a.txt\n/queue see @b.txt")
    assert b"PLUM" not in server.requests[0].body and b"PEAR" in server.requests[0].body


def test_a_message_stopped_at_its_files_question_returns_to_the_prompt(chat, project):
    (project / ".env").write_text("K=FIG")
    screen = chat()
    screen.say("why does @.env fail?")
    screen.see("Send .env", "[y] yes")
    screen.type(ctrl("c"))
    screen.wait_until(lambda: screen.draft == "› why does @.env fail?")
