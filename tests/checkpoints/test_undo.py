"""Undo and redo, through the real tools and the real sandbox."""

import os

import pytest
import trio

from nodwyn.checkpoints import omissions
from nodwyn.errors import Refused
from nodwyn.log import events as ev
from tests.checkpoints.rig import open_rig, put, shell, state
from tests.support.harness import of, until

LINES = "".join(f"line {number}\n" for number in range(10))
GIT_STATE = "GIT status --short --ignored; GIT stash list; GIT log --all --format=%s%d; GIT fsck"


@pytest.fixture
def repository(project):
    put(project, {"a.py": LINES, "lib/b.py": "b\n", ".gitignore": "*.db\n"})
    shell(
        project,
        """GIT init -q; GIT add .; GIT commit -qm first
        GIT checkout -qb side; echo side > side.py; GIT add .; GIT commit -qm side
        GIT checkout -q main; echo stashed >> a.py; GIT stash -q
        echo staged >> lib/b.py; GIT add lib; echo unstaged >> a.py; echo new > new.py
        echo rows > local.db""",
    )


def outside_git(project):
    return {name: what for name, what in state(project).items() if not name.startswith(".git/")}


@pytest.mark.parametrize(
    "command",
    [
        "GIT checkout .",
        "GIT reset --hard",
        "GIT clean -fdx",
        "GIT stash drop",
        "GIT branch -D side; GIT reflog expire --expire=now --all; GIT gc -q --prune=now",
        "GIT commit -qam mine",
        "rm -rf * .git",
    ],
)
async def test_a_destructive_command_is_undone_and_redone(rig, project, repository, command):
    files, git = outside_git(project), shell(project, GIT_STATE + " --no-dangling")
    await rig.turn_of(command)
    destroyed = outside_git(project)
    await rig.undo()
    assert (outside_git(project), shell(project, GIT_STATE + " --no-dangling")) == (files, git)
    await rig.redo()
    assert outside_git(project) == destroyed
    await rig.undo()
    assert (outside_git(project), shell(project, GIT_STATE + " --no-dangling")) == (files, git)


async def test_what_the_user_stages_later_stays_staged(rig, project, repository):
    await rig.turn_of("GIT reset -q")
    shell(project, "GIT add new.py")
    await rig.undo()
    assert shell(project, "GIT diff --cached --name-only").split() == ["lib/b.py", "new.py"]


async def test_a_branch_comes_back_whole_after_the_user_has_pruned(rig, project, repository):
    await rig.turn_of("GIT update-ref -d refs/heads/side")
    shell(project, "GIT reflog expire --expire=now HEAD; GIT prune")
    await rig.undo()
    assert shell(project, "GIT show side:side.py") == "side\n"


async def test_a_commit_with_the_users_on_top_is_refused_in_gits_words(rig, project, repository):
    await rig.turn_of("echo more > more; GIT add more; GIT commit -qm agent")
    shell(project, "GIT commit -qam user")
    with pytest.raises(Refused, match=r"^the branch main has moved on .* undo one --keep \.git$"):
        await rig.undo()
    assert (await rig.undo(keep=[".git"])).paths == ["more"]


async def test_a_linked_worktrees_repository_has_checkpoints(paths, project, repository):
    shell(project, "GIT worktree add -q ../linked")
    before = shell(project, GIT_STATE)
    async with open_rig(paths, project.with_name("linked")) as rig:
        await rig.turn_of("GIT branch -D side; GIT stash drop")
        assert shell(project, GIT_STATE) != before
        assert f"{project}/.git/refs/heads/side" in (await rig.undo()).restored
    assert shell(project, GIT_STATE) == before


async def test_a_new_repository_goes_only_if_nobody_has_used_it(rig, project):
    put(project, {"a": "a\n"})
    before = state(project)
    await rig.turn_of("GIT init -q; GIT add .; GIT commit -qm first")
    await rig.undo()
    assert state(project) == before
    await rig.redo()
    shell(project, "GIT branch mine")
    with pytest.raises(Refused, match=r"\.git has been changed"):
        await rig.undo()


async def test_a_turn_that_only_looked_is_not_the_one_undone(rig, project, repository):
    await rig.turn_of("echo x > made")
    os.utime(project / ".gitignore", (1, 1))  # so that git refreshes its index
    outcome = await rig.turn_of("GIT status; mkdir __pycache__; touch __pycache__/a.pyc")
    assert outcome.diff is None
    assert (await rig.undo()).paths == ["made"]
    assert (await rig.undo()).text == "Nothing to undo."


async def test_a_commands_change_is_its_results_diff(rig, project):
    put(project, {"a": "old\n", "b": "old\n", "c.bin": b"\0"})
    outcome = await rig.turn_of("sed -i s/old/new/ a; rm b; echo x >> c.bin")
    assert "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n" in outcome.diff
    (event,) = of(rig.journal, ev.FilesChanged)
    assert [(f.path, f.change, f.added, f.removed, f.binary) for f in event.files] == [
        ("a", "modified", 1, 1, False),
        ("b", "removed", 0, 1, False),
        ("c.bin", "modified", 0, 0, True),
    ]


async def test_the_users_edits_stay_even_on_the_next_line_or_within_the_turn(rig, project):
    put(project, {"a.py": LINES})
    with rig.turn():
        await rig.sh("sed -i 's/line 3/agent/' a.py; mkdir made; echo x > made/x")
        shell(project, "sed -i 's/line 4/meanwhile/' a.py; echo mine > mine")
        await rig.call("fs-edit", path="a.py", old="line 7", new="agent again")
    shell(project, "sed -i 's/line 8/later/' a.py; echo mine > made/mine")
    report = await rig.undo()
    assert (report.restored, report.removed) == (["a.py"], ["made/x"])
    expected = LINES.replace("line 4", "meanwhile").replace("line 8", "later")
    assert (project / "a.py").read_text() == expected
    assert {*state(project)} == {"a.py", "mine", "made", "made/mine"}


async def test_a_conflict_changes_nothing_until_its_file_is_kept(rig, project):
    put(project, {"a.py": LINES, "b.py": LINES})
    await rig.turn_of("sed -i 's/line 3/agent/' a.py b.py")
    shell(project, "sed -i 's/agent/user/' a.py")
    before = state(project)
    assert (await rig.undo(dry_run=True)).conflicts == ["a.py"]
    with pytest.raises(Refused, match=r"a\.py has been changed since"):
        await rig.undo()
    assert state(project) == before
    await rig.undo(keep=["a.py"])
    assert ("user" in (project / "a.py").read_text(), (project / "b.py").read_text()) == (
        True,
        LINES,
    )


async def test_a_preview_changes_nothing_and_its_token_must_still_hold(rig, project):
    await rig.turn_of("echo 1 > one")
    preview = await rig.undo(dry_run=True)
    assert (preview.text, preview.message) == ("Will remove one", "echo 1 > one")
    await rig.turn_of("echo 2 > two")
    with pytest.raises(Refused, match="since you were asked"):
        await rig.undo(expect=preview.token)
    assert {*state(project)} == {"one", "two"}


async def test_a_rewind_takes_back_several_turns_and_one_redo_reverses_it(rig, project):
    for name in "abc":
        await rig.turn_of(f"echo {name} >> notes; touch {name}")
    latest = state(project)
    await rig.undo("rewind", seq=of(rig.journal, ev.UserMsg)[1].seq)
    assert ({*state(project)}, (project / "notes").read_text()) == ({"a", "notes"}, "a\n")
    await rig.redo()
    assert state(project) == latest
    assert (await rig.undo()).removed == ["c"]


async def test_a_background_jobs_change_is_unclear_and_redo_has_what_undo_replaced(rig, project):
    with rig.turn():
        await rig.sh("until test -e go; do sleep .01; done; echo job > job", background=True)
        await rig.call("fs-write", path="tool", content="tool\n")
    put(project, {"go": "the user's\n"})
    await until(lambda: any(event.unclear for event in of(rig.journal, ev.FilesChanged)[1:]))
    put(project, {"later": "the job has ended, so this is the user's\n"})
    before = state(project)
    report = await rig.undo()
    assert {"go", "job"} <= {*report.unclear} and {*state(project)} == {"later"}
    await rig.redo()
    assert state(project) == before


async def test_commands_side_by_side_and_a_stopped_one_are_all_undone(rig, project):
    with rig.turn():
        async with trio.open_nursery() as nursery:
            for name in "abc":
                nursery.start_soon(rig.sh, f"echo {name} >> all; touch {name}; sleep 60")
            await until(lambda: len(state(project)) == 4)
            await rig.call("fs-write", path="d", content="1\n")
            await rig.call("fs-edit", path="d", old="1", new="2")
            nursery.cancel_scope.cancel()
    await rig.undo()
    assert state(project) == {}


async def test_undo_keeps_hard_links_and_extended_attributes(rig, project, tmp_path):
    put(project, {"a": "old\n"})
    os.link(project / "a", tmp_path / "twin")
    os.setxattr(project / "a", "user.note", b"kept")
    await rig.turn_of("echo new > a")
    await rig.undo()
    assert (tmp_path / "twin").read_text() == "old\n"
    assert os.getxattr(project / "a", "user.note") == b"kept"


async def test_what_a_command_has_locked_its_owner_out_of_comes_back(paths, project):
    """Only an ordinary user can be locked out, so as root this tests less."""
    put(project, {"folder/a": "a\n", "fixed/b": "b\n", "c": "c\n"})
    (project / "fixed").chmod(0o555)
    before = state(project)
    async with open_rig(paths, project, sandboxed=False) as rig:
        await rig.turn_of(
            "echo new | tee c folder/a fixed/b; touch folder/made; chmod 0 c folder/* folder"
        )
        await rig.undo()
        assert state(project) == before
        await rig.redo()
        assert (project / "folder").stat().st_mode & 0o777 == 0
        await rig.undo()
    assert state(project) == before


async def test_undo_never_writes_through_a_link(rig, project, tmp_path):
    put(project, {"folder/a": "a\n"})
    await rig.turn_of("rm folder/a")
    (tmp_path / "elsewhere").mkdir()
    shell(project, "rmdir folder; ln -s ../elsewhere folder")
    with pytest.raises(Refused, match="folder has been changed"):
        await rig.undo()
    assert state(tmp_path / "elsewhere") == {}


async def test_a_file_that_a_command_makes_too_large_is_still_restored(rig, project, monkeypatch):
    monkeypatch.setattr(omissions, "MAX_HELD_FILE_BYTES", 100)
    put(project, {"notes": "mine\n"})
    await rig.turn_of("seq 1000 > notes; seq 1000 > large")
    assert (await rig.undo()).left == ["large"]
    assert (project / "notes").read_text() == "mine\n"


async def test_a_command_cannot_disown_a_folder_by_tagging_it(rig, project):
    put(project, {"src/a": "a\n"})
    before = state(project)
    with rig.turn():
        await rig.sh("touch src/CACHEDIR.TAG")
        await rig.sh("rm -r src")
    await rig.undo()
    assert state(project) == before


async def test_an_added_folder_has_checkpoints_too(paths, project, tmp_path):
    config = f'[sandbox]\nwrite = ["{tmp_path}/other"]\n'
    put(tmp_path, {"other/a": "a\n", "nodwyn/config.toml": config})
    async with open_rig(paths, project) as rig:
        with rig.turn():
            await rig.sh("rm ../other/a")
            await rig.call("fs-write", path="../other/b", content="b\n")
        report = await rig.undo()
    assert (report.restored, report.removed) == ([f"{tmp_path}/other/a"], [f"{tmp_path}/other/b"])
    assert {*state(tmp_path / "other")} == {"a"}


async def test_undo_works_after_the_project_has_moved(paths, project):
    put(project, {"a": "a\n"})
    async with open_rig(paths, project) as rig:
        await rig.turn_of("rm a")
    moved = project.rename(project.with_name("moved"))
    async with open_rig(paths, moved) as rig:
        await rig.undo()
    assert (moved / "a").read_text() == "a\n"


async def test_a_repository_that_was_deleted_from_a_subfolder_comes_back(
    paths, project, repository
):
    before = outside_git(project)
    async with open_rig(paths, project / "lib", sandboxed=False) as rig:
        await rig.turn_of("rm -rf ../.git ../a.py")
    async with open_rig(paths, project / "lib") as rig:
        assert "../a.py" not in (await rig.undo(dry_run=True, keep=["../a.py"])).paths
        assert "../a.py" in (await rig.undo()).restored
    assert outside_git(project) == before and "first" in shell(project, "GIT log")


async def test_in_a_home_folder_commands_ask_and_edits_can_still_be_undone(
    rig, project, monkeypatch
):
    monkeypatch.setenv("HOME", str(project))
    with rig.turn():
        await rig.call("fs-write", path="made", content="x\n")
        await rig.sh("touch by-command")
    assert "is your home folder" in rig.asked[0].text
    report = await rig.undo()
    assert report.removed == ["made"] and "commands cannot be undone" in report.text
