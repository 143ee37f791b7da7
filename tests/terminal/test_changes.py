"""Diffs, undo, rewind and deleting, in the chat. Every model here is scripted."""

import pytest

from tests.support.scripted import call
from tests.support.terminal import DOWN, ENTER, ESCAPE

COMMAND = r"sed -i s/old/new/ a.txt b.txt; rm gone.txt; printf '\0\1' > made.bin"
BEFORE = {"a.txt": "old a\n", "b.txt": "old b\n", "gone.txt": "bye\n"}
AFTER = {"a.txt": "new a\n", "b.txt": "new b\n", "made.bin": "\0\1"}


@pytest.fixture
def files(project, server):
    for name, text in BEFORE.items():
        (project / name).write_text(text)
    server.script(call("shell-exec", command=COMMAND), "Renamed.")
    return lambda: {file.name: file.read_text() for file in project.iterdir() if file.is_file()}


def test_a_commands_changes_are_shown_and_undone_after_a_question_and_redone(chat, files):
    screen = chat()
    screen.say("rename it")
    screen.see("1 call")
    assert "  a.txt → +1 -1\n  1 -old a\n  1 +new a\n  b.txt → +1 -1" in screen.text
    assert "gone.txt → removed" in screen.text and "made.bin → new, binary" in screen.text
    screen.say("/diff session")
    screen.see("\nb.txt → +1 -1\n1 -old b\n1 +new b")

    screen.say("/undo")
    screen.see('┃ Undo the changes of "rename it"?', "[y] yes")
    assert all(name in screen.text.partition("Undo the")[2] for name in (*BEFORE, "made.bin"))
    screen.type(ESCAPE)
    screen.see("┃ → no")
    assert files() == AFTER
    screen.say("/undo")
    screen.see("[y] yes")
    screen.say("y")
    screen.see("Restored a.txt, b.txt, gone.txt\nRemoved made.bin")
    assert files() == BEFORE
    screen.say("/redo")
    screen.see("┃ Redo ", "[y] yes")
    screen.say("y")
    screen.see("Removed gone.txt")
    assert files() == AFTER


def test_a_file_in_conflict_is_named_and_the_rest_is_offered(chat, files, project):
    screen = chat()
    screen.say("rename it")
    screen.see("1 call")
    (project / "a.txt").write_text("mine\n")
    screen.say("/undo")
    screen.see("left as is: a.txt", "[y] yes")
    screen.say("y")
    screen.see("Removed made.bin")
    assert files() == BEFORE | {"a.txt": "mine\n"}


def test_in_a_pipe_nothing_asks(cli, configure, files, home):
    configure()
    done = cli(stdin="rename it\n/diff\n:undo\n:undo\n/rewind\n")
    assert done.returncode == 0 and files() == BEFORE
    assert "1 +new a" in done.stdout and "Removed made.bin" in done.stderr
    assert done.stdout.splitlines()[-1].endswith("rename it")
    assert cli("-c", stdin="/delete").returncode == 0 and not list(
        home.sessions_dir.glob("*.jsonl")
    )


def test_esc_twice_takes_back_the_conversation_and_the_files(chat, files, server):
    server.script("You are welcome.", "Not yet.")
    screen = chat()
    screen.say("rename it")
    screen.see("1 call")
    screen.say("thanks")
    screen.wait_until(lambda: "welcome" in screen.text and "Working" not in screen.text)
    screen.type(ESCAPE, ESCAPE)
    screen.see("▸ thanks", "1 of 2")
    screen.type(DOWN, ENTER)
    screen.see("▸ The conversation and the files")
    screen.type(ENTER)
    screen.see("┃ Put the files back?", "[y] yes")
    screen.say("y")
    screen.see("went back 2 messages")
    screen.wait_until(lambda: screen.draft == "› rename it")
    assert files() == BEFORE
    screen.say(" later")
    screen.see("Not yet.")
    assert b"thanks" not in server.requests[-1].body and b"Renamed" not in server.requests[-1].body


def test_a_list_of_sessions_is_narrowed_by_typing(chat, cli, configure, server):
    configure()
    server.script("Red.", "Green.")
    cli("run", "apples"), cli("run", "pears")
    screen = chat()
    screen.say("/resume")
    screen.see("1 of 2")
    screen.type("app")
    screen.see("1 of 1")
    screen.type(ENTER)
    screen.see("Red.")
    assert screen.draft == "›"
    screen.say("/rename Fruit")
    screen.see("is now: Fruit")
    screen.say("/resume green")
    screen.see("pears · Green.", "1 of 1")
