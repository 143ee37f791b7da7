"""diff, undo, redo, `sessions delete` and `fork --restore-files`, after a scripted model."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nodwyn.errors import Refused
from nodwyn.log import events as ev
from nodwyn.session.changes import take_back
from nodwyn.session.session import Options, Session
from tests.checkpoints.rig import put, shell, state
from tests.support.harness import of, texts
from tests.support.scripted import call

# Written by release 0.1.0: two turns of edits in /tmp/released/project.
RELEASED = Path(__file__).with_name("released")


def sh(command):
    return call("shell-exec", command=command)


async def test_diff_is_a_patch_that_git_applies_and_undo_and_redo_do_not_ask(
    agent, server, cli, project, tmp_path
):
    put(
        project, {"dos": b"a\r\nb", "latin": b"caf\xe9\n", "gone": "x\n", "run": "x\n", "kind": "x"}
    )
    before, copy = state(project), shutil.copytree(project, tmp_path / "copy")
    server.script(
        sh(r"printf '\r\nc' >> dos; echo x >> latin; rm gone kind; ln -s run kind; chmod +x run"),
        call("fs-write", path='new/sp ace "é".txt', content="made\n"),
        sh(r"printf '\0\1' > bin; : > empty"),
        "done",
    )
    session = await agent.open()
    await session.run_turn("go")
    after = state(project)
    patch = subprocess.check_output([sys.executable, "-m", "nodwyn", "diff"], cwd=project)
    subprocess.run(["git", "apply"], cwd=copy, input=patch, check=True, capture_output=True)
    assert state(copy) == after
    await session.close()
    assert "Removed bin, empty" in cli("undo").stdout and state(project) == before
    assert cli("redo", session.id).returncode == 0 and state(project) == after


async def test_the_model_is_told_what_was_undone(agent, server, project):
    put(project, {"a": "a\n"})
    server.script(sh("mv a b"), "done", "noted")
    session = await agent.open()
    await session.run_turn("go")
    await take_back(session, "undo", dry_run=True)
    await take_back(session, "undo")
    await session.run_turn("next")
    told = "".join(text for _, text in texts(server.requests[-1]))
    assert told.count("undid a turn's changes to files. Restored: a. Removed: b.") == 1


async def test_a_fork_restores_files_and_outlives_its_original(agent, server, cli, project, home):
    server.script(sh("echo 1 > a"), "done", sh("echo 2 > a; touch b"), "done")
    session = await agent.open()
    first = await session.run_turn("one")
    await session.run_turn("two")
    latest = state(project)
    await session.close()
    fork = cli("fork", session.id, "--at", first.seq, "--restore-files").stdout.strip()
    assert ({*state(project)}, (project / "a").read_text()) == ({"a"}, "1\n")
    assert cli("sessions", "delete", session.id).returncode == 0
    assert [path.name for path in home.data_dir.rglob(f"{session.id}*")] == []
    cli("undo", fork)
    assert state(project) == latest


@pytest.mark.irreproducible  # it was recorded with that release's library
async def test_the_first_releases_edits_can_still_be_undone(agent, project, home, cli):
    shutil.copytree(RELEASED, home.data_dir, dirs_exist_ok=True)
    edited = {"a.txt": "1\n2\n3\n", "dos.txt": "first\r\n2nd\r\n", "new/deep/b.txt": "made\n"}
    put(project, edited)
    latest = state(project)
    shell(project, "echo changed > new/deep/b.txt")
    (log,) = home.sessions_dir.iterdir()
    session = await Session.resume(agent.services, log.stem, Options(repo=project, moved_here=True))
    await session.close()
    shown = cli("diff", session.id)
    assert "-one\n+1\n" in shown.stdout and "cannot be shown" in shown.stderr
    session = await agent.resume(session)

    assert (await take_back(session, "undo")).restored == ["a.txt", "dos.txt"]
    assert (project / "a.txt").read_text() == "one\n2\nthree\n"
    assert (project / "dos.txt").read_bytes() == b"first\r\nsecond\r\n"
    with pytest.raises(Refused, match=r"new/deep/b\.txt has been changed"):
        await take_back(session, "undo")
    put(project, {"new/deep/b.txt": "made\n"})
    await take_back(session, "undo")
    assert ({*state(project)}, (project / "a.txt").read_text()) == (
        {"a.txt", "dos.txt"},
        "one\ntwo\nthree\n",
    )
    assert not (home.data_dir / "undo" / log.stem).exists()
    await take_back(session, "redo")
    await take_back(session, "redo")
    assert state(project) == latest and len(of(session, ev.FilesChanged)) == 2
