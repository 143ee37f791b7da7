"""What the store holds and leaves out, its bound, and what a kill leaves behind."""

import os
import random
import subprocess

import pytest
import trio

from nodwyn.checkpoints import disk, omissions, place, scan
from nodwyn.checkpoints.disk import Disk
from nodwyn.checkpoints.store import folder
from nodwyn.errors import Refused
from nodwyn.log import events as ev
from nodwyn.session.deletion import delete_session
from tests.checkpoints.rig import open_rig, put, shell, state

SECRET = "hunter2-is-a-long-password"


def stored(store):
    command = ["git", "--git-dir", store.folder / "git", "cat-file", "--batch-all-objects"]
    return subprocess.run([*command, "--batch"], capture_output=True, check=True).stdout


async def test_secrets_and_what_tools_make_again_are_in_no_checkpoint(rig, project):
    put(project, {"test.key": "a tracked key\n", "vendor/node_modules/x.js": "tracked code\n"})
    shell(project, "GIT init -q; GIT add .; GIT init -q inner")
    for repository in (".", "inner"):
        shell(project, f"GIT -C {repository} remote add origin https://u:{SECRET}@example.com/r")
    left_out = [".env", "deep/prod.tfvars", "node_modules/a", "env/pyvenv.cfg", "out/CACHEDIR.TAG"]
    put(project, dict.fromkeys(left_out, f"PASSWORD={SECRET}\n"))
    put(project, {"app/pyvenv.cfg": "", "app/main.py": "work beside an environment\n"})
    await rig.turn_of("cp .env copy; cat .git/config inner/.git/config >> copy; rm -f .env")
    held = stored(rig.store)
    assert SECRET.encode() not in held and (project / ".env").exists()
    assert all(text in held for text in (b"a tracked key", b"tracked code", b"work beside"))
    assert rig.store.folder.stat().st_mode & 0o777 == 0o700


async def test_a_large_file_is_read_only_to_commands(rig, project, monkeypatch):
    monkeypatch.setattr(omissions, "MAX_HELD_FILE_BYTES", 10)
    put(project, {"data/large": "x" * 11})
    outcome = await rig.turn_of("rm -rf data")
    assert outcome.exit and (project / "data/large").exists()


async def test_the_users_repository_is_untouched_and_runs_nothing(rig, project, tmp_path):
    put(project, {"a.txt": "a\r\n", ".env": "A=1\n", ".gitattributes": "* text filter=spy\n"})
    shell(project, "GIT init -q; GIT add a.txt")
    for key in ("core.fsmonitor", "filter.spy.clean", "filter.spy.smudge", "diff.external"):
        shell(project, f"GIT config {key} 'touch {tmp_path}/ran'")
    before = state(project)
    await rig.turn_of("echo b > a.txt")
    await rig.undo()
    assert state(project) == before and not (tmp_path / "ran").exists()


async def test_a_read_takes_no_checkpoint_and_an_edit_copies_only_its_file(rig, project, paths):
    put(project, {"a": "edited\n", "b": "not touched\n"})
    with rig.turn():
        await rig.call("fs-read", path="a")
        assert not (paths.data_dir / "checkpoints").exists()
        await rig.call("fs-edit", path="a", old="edited", new="again")
    assert b"edited" in stored(rig.store) and b"not touched" not in stored(rig.store)


async def test_a_change_that_keeps_size_and_time_is_seen(rig, project):
    put(project, {"a": "old\n"})
    await rig.turn_of("sleep .05")
    outcome = await rig.turn_of("cp -p a /tmp/a; echo new > a; touch -r /tmp/a a")
    assert "+new" in outcome.diff


async def test_the_next_session_reads_only_what_has_changed(paths, project, monkeypatch):
    put(project, {f"f{number}": f"{number}\n" for number in range(300)})
    async with open_rig(paths, project) as rig:
        await rig.turn_of("sleep .05")
    put(project, {"f7": "the user's\n"})
    read, copy = [], scan.copy
    monkeypatch.setattr(scan, "copy", lambda *args: read.append(args[2]) or copy(*args))
    before = state(project)
    async with open_rig(paths, project, "two") as rig:
        await rig.turn_of("rm f*")
        await rig.undo()
    assert (set(read), state(project)) == ({b"f7"}, before)


async def test_a_wait_for_a_checkpoint_shows_progress_to_its_end(rig, project, monkeypatch):
    monkeypatch.setattr(place, "_QUIET_SECONDS", 0)
    put(project, dict.fromkeys("abc", "x"))
    heard = []
    rig.journal.listen(heard.append)
    assert await rig.approvals.why_no_checkpoint() is None
    steps = [(item.done, item.total) for item in heard if isinstance(item, ev.Progress)]
    assert (1, 3) in steps and steps[-1] == (3, 3) and (3, 3) not in steps[:-1]


async def test_a_scan_that_is_stopped_misses_nothing_the_next_time(rig, project):
    put(project, {"a": "a\n"})
    await trio.sleep(0.05)  # so that the folder's stamp is trusted
    reports = []

    def stop_at_the_project(*_):
        reports.append(1)
        if reports[1:]:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        rig.box.checkpoints.recorder.place.scan._survey(
            [b"."], stop_at_the_project, after=False, secrets_only=False
        )
    await rig.turn_of("rm a")
    assert (await rig.undo()).restored == ["a"]


async def test_a_project_that_is_too_large_asks_and_says_why(rig, project, monkeypatch):
    monkeypatch.setattr(scan, "MAX_FILES", 3)
    put(project, {f"data/{name}": "x" for name in "abcd"})
    await rig.turn_of("touch a")
    put(project, {"data/CACHEDIR.TAG": ""})
    await rig.turn_of("touch a")
    assert len(rig.asked) == 1
    assert "no checkpoint: the project has over 3 files" in rig.asked[0].text


async def test_without_git_edits_go_on_and_undo_says_why_it_cannot(rig, project, monkeypatch):
    monkeypatch.setattr(os, "defpath", "/none")
    monkeypatch.setenv("PATH", "/none")
    with rig.turn():
        assert (await rig.call("fs-write", path="a", content="a")).status == "ok"
    with pytest.raises(Refused, match="cannot undo: git is not installed"):
        await rig.undo()


async def test_a_command_does_not_run_if_its_promised_checkpoint_fails(rig, project):
    put(project, {"a": "a\n"})
    assert await rig.approvals.why_no_checkpoint() is None
    (rig.store.open_file.with_suffix(".new")).symlink_to("/dev/full")
    outcome = await rig.turn_of("rm a")
    assert "the disk is full" in outcome.text and (project / "a").exists()


async def test_no_second_edit_is_made_while_the_first_cannot_be_recorded(rig, project, monkeypatch):
    hold = folder.Store.hold

    def fail_once_written(self, *arguments):
        if (project / "a").exists() and failures:
            raise failures.pop()
        hold(self, *arguments)

    failures = [OSError(28, "No space left on device")] * 2
    with monkeypatch.context() as patched, rig.turn():
        patched.setattr(folder.Store, "hold", fail_once_written)
        await rig.call("fs-write", path="a", content="a")
        assert "the disk is full" in (await rig.call("fs-write", path="b", content="b")).text
    await rig.undo()
    assert state(project) == {}


async def test_past_the_bound_the_oldest_checkpoints_go(paths, project, monkeypatch):
    monkeypatch.setattr(folder, "MAX_STORE_BYTES", 800_000)
    async with open_rig(paths, project, sandboxed=False) as rig:
        for number in range(8):
            (project.parent / "next").write_bytes(random.Random(number).randbytes(150_000))
            await rig.turn_of("cp ../next data")
    assert sum(file.stat().st_size for file in rig.store.folder.rglob("*.pack")) < 800_000
    async with open_rig(paths, project) as rig:
        await rig.undo()
        assert (project / "data").read_bytes() == random.Random(6).randbytes(150_000)
        with pytest.raises(Refused, match="no longer kept"):
            while (await rig.undo()).token:
                pass


async def test_deleting_a_session_removes_what_only_it_stored(paths, project):
    for name in ("one", "two"):
        put(project, {"a": f"only {name} saw this\n"})
        async with open_rig(paths, project, name) as rig:
            await rig.turn_of("rm a")
            with pytest.raises(Refused, match="is open"):
                delete_session(paths, name)
    delete_session(paths, "one")
    assert b"only one" not in stored(rig.store)
    async with open_rig(paths, project, "two") as rig:
        assert (await rig.undo()).restored == ["a"]
    delete_session(paths, "two")
    assert [*paths.sessions_dir.iterdir(), *rig.store.folder.parent.iterdir()] == []


async def test_a_command_that_a_crash_cut_short_is_undone_and_nothing_is_stranded(paths, project):
    put(project, {"a": "a\n"})
    async with open_rig(paths, project) as rig:
        rig.journal.append(ev.UserMsg("go"))
        await rig.box.checkpoints.begin(None, None, 0, None)
        left_open = rig.store.open_file.read_bytes()
    rig.store.open_file.write_bytes(left_open)  # as if it had been killed there
    (project / "a").unlink()
    put(paths.data_dir, {"cache/workspaces/dead/files/a": "a\n"})
    put(rig.store.folder, {"git/objects/pack/tmp_pack_x": "half"})
    async with open_rig(paths, project) as rig:
        report = await rig.undo()
    assert report.restored == report.unclear == ["a"]
    assert [*paths.data_dir.rglob("tmp_*"), *paths.cache_dir.glob("workspaces/*")] == []


async def test_a_first_checkpoint_that_was_killed_is_cleared_even_with_nothing_to_undo(
    paths, project
):
    async with open_rig(paths, project) as rig:
        put(rig.store.folder, {"git/objects/tmp_objdir-x/half": "half"})
        assert (await rig.undo()).text == "Nothing to undo."
    assert [*paths.data_dir.rglob("tmp_*")] == []


async def test_an_undo_that_fails_midway_is_finished_by_the_next(rig, project, monkeypatch):
    await rig.turn_of("echo earlier > earlier")
    put(project, {"a": "a\n", "b": "b\n"})
    before, write = state(project), Disk._make
    await rig.turn_of("rm a b; mkdir b")

    def fail_at_b(self, objects, path, *entries):
        if path == b"./b":
            raise OSError(28, "No space left on device")
        write(self, objects, path, *entries)

    with monkeypatch.context() as patched:
        patched.setattr(Disk, "_make", fail_at_b)
        with pytest.raises(Refused, match="did not finish: the disk is full"):
            await rig.undo()
    await rig.undo()
    assert state(project) == before


@pytest.mark.parametrize(("found", "is_torn"), [(b"oldEW\n text\n", True), (b"mine\n", False)])
async def test_a_file_that_a_crash_left_half_restored_is_finished(
    rig, project, monkeypatch, found, is_torn
):
    put(project, {"a": "oldie\n text\n"})
    await rig.turn_of("echo 'A NEW' > a")

    def crash(*_):
        put(project, {"a": found})
        raise OSError(5, "Input/output error")

    with monkeypatch.context() as patched, pytest.raises(Refused, match="did not finish"):
        patched.setattr(disk, "rewrite", crash)
        await rig.undo()
    assert (await rig.undo(dry_run=True)).conflicts == ([] if is_torn else ["a"])
    await rig.undo(keep=[] if is_torn else ["a"])
    assert (project / "a").read_bytes() == (b"oldie\n text\n" if is_torn else found)


@pytest.mark.parametrize(
    "change",
    ["rm -r inner; echo new > inner", "rm -r inner; ln -s a inner", "mv inner other", "touch b"],
)
async def test_a_change_beside_unchanged_files_is_seen(rig, project, change):
    put(project, {"a": "a\n", "inner/x": "x\n"})
    await trio.sleep(0.05)  # so that the file's stamp is trusted
    before = state(project)
    await rig.turn_of(change)
    after = state(project)
    await rig.undo()
    assert state(project) == before
    await rig.redo()
    assert state(project) == after
