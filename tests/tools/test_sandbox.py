import os
import platform
import socket
import stat
import subprocess
import sys
import sysconfig
import venv

import pytest

from nodwyn.tools.sandbox.bubblewrap import run_isolated
from tests.support.needs import need
from tests.tools.conftest import names_in, until

COMMIT = "git -c user.name=a -c user.email=a@b -c commit.gpgsign=false commit -q --allow-empty -m x"


@pytest.fixture(autouse=True)
async def sandboxed(bubblewrap):
    pass


@pytest.fixture
def user_home(tmp_path, monkeypatch):
    folder = tmp_path / "user"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


def on_host(folder, command):
    need("git")
    return subprocess.check_output(command, shell=True, cwd=folder, text=True)


def connect(address):
    code = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"
    return f'{sys._base_executable} -c "{code}"'


@pytest.fixture
def python_in_view(home):
    home.config_file.write_text(f'[sandbox]\nread = ["{sys.base_prefix}", "{sys.prefix}"]\n')


async def test_a_command_sees_only_toolchains_and_settings_of_the_home(user_home, tools):
    for name in [".ssh/id_rsa", "notes", ".cargo/credentials.toml", ".config/git/credentials"]:
        (user_home / name).parent.mkdir(parents=True, exist_ok=True)
        (user_home / name).write_text("private")
    (user_home / ".gitconfig").write_text("[user]\nname = Me\n")
    (user_home / ".npmrc").write_text("registry=https://me:private@m/\n//m/:_authToken=private\n")
    node = user_home / ".nvm/versions/node/v1/bin/node"
    node.parent.mkdir(parents=True)
    node.write_text("echo v1")
    tools.paths.config_file.write_text("# private")
    seen = await tools.sh(f"sh {node}; cat ~/.gitconfig ~/.npmrc; grep -r private ~ /tmp")
    assert seen.text == "v1\n[user]\nname = Me\nregistry=https://m/\n[exit 1]"
    for command in [f"ls {tools.paths.config_dir}", f"ls /proc/{os.getpid()}", f"touch {node}"]:
        assert (await tools.sh(command)).status == "error"


@pytest.mark.usefixtures("either_view")
async def test_writes_reach_only_the_project_and_its_own_folders(user_home, tools, tmp_path):
    await tools.sh("mkdir ~/.cache; for f in a ../b ~/.cache/c /tmp/d; do echo x > $f; done")
    assert (await tools.sh("cat a ~/.cache/c /tmp/d")).text == "x\nx\nx\n[exit 0]"
    assert names_in(tmp_path) == ["project", "user"]
    assert not names_in(user_home)
    assert "unsandboxed=true" in (await tools.sh("touch /nodwyn-test")).text


async def test_a_project_that_is_the_home_folder_still_hides_what_is_private(
    user_home, open_tools, home
):
    tools = open_tools(root=user_home, paths=home.under(user_home / ".config/nodwyn"))
    config = tools.put(".config/nodwyn/config.toml", "# private")
    tools.put(".ssh/id_rsa", "private")
    assert (await tools.sh("grep -r private .")).text == "[exit 1]"
    await tools.sh("mv .config old; mkdir -p .config/nodwyn; echo x > .config/nodwyn/config.toml")
    assert config.read_text() == "# private"
    assert (await tools.sh("echo x > notes")).status == "ok"


async def test_the_config_adds_folders(tools, tmp_path):
    for name in "rw":
        (tmp_path / name).mkdir()
        (tmp_path / name / "a").write_text(name)
    config = f'[sandbox]\nread = ["{tmp_path}/r"]\nwrite = ["{tmp_path}/w", "{tmp_path}/gone"]'
    tools.paths.config_file.write_text(config)
    await tools.sh("cat ../r/a >> ../w/a; echo x > ../r/a")
    assert [(tmp_path / name / "a").read_text() for name in "rw"] == ["r", "wr"]


async def test_the_hosts_unix_sockets_are_out_of_reach(tools, python_in_view, monkeypatch):
    path = str(tools.paths.socket)
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={path}")
    with socket.create_server(path, family=socket.AF_UNIX):
        assert "FileNotFound" in (await tools.sh(connect(path))).text
    assert (await tools.sh("echo $DBUS_SESSION_BUS_ADDRESS; ls /run/user")).text.startswith("\nls:")


async def test_the_hosts_abstract_sockets_are_out_of_reach(tools, python_in_view):
    import ctypes

    if platform.system() != "Linux" or ctypes.CDLL(None).syscall(444, None, 0, 1) < 6:
        pytest.skip("this kernel's Landlock cannot scope sockets")
    address = f"\0nodwyn-test-{os.getpid()}"
    with socket.create_server(address, family=socket.AF_UNIX):
        assert "ConnectionRefused" in (await tools.sh(connect(address))).text
        with tools.paths.config_file.open("a") as config:
            config.write("network = true\n")
        assert "PermissionError" in (await tools.sh(connect(address))).text


async def test_guarded_files_cannot_be_changed_replaced_or_moved(tools):
    on_host(tools.root, "git init -q")
    files = [".git/hooks/pre-push", ".nodwyn/init.scm", "my/own/loop.scm"]
    paths = [*(tools.put(name, "mine") for name in files), tools.root / ".git/config"]
    before = [path.read_text() for path in paths]
    tools.box.project.protected = {paths[2]}
    for path in paths:
        swap = f"mkdir -p {path.parent}; echo x > {path}"
        await tools.sh(
            f"echo x > {path}; rm -f {path}; ln {path} hard; echo x > hard; umount {path};"
            f" mv {path.parent} one; {swap}; for d in .git my; do mv $d $d.old; done; {swap}"
        )
    assert [path.read_text() for path in paths] == before
    assert (await tools.sh(f"git checkout -qb new && git add my && {COMMIT}")).status == "ok"


@pytest.mark.parametrize("path", [".nodwyn/init.scm", ".git/hooks/pre-push", ".git/config"])
async def test_guarded_files_that_are_absent_cannot_be_made_and_leave_no_trace(tools, path):
    on_host(tools.root, "git init -q --template= && rm .git/config && touch a")
    before = sorted(tools.root.rglob("*"))
    outcome = await tools.sh(f"mkdir -p $(dirname {path}); echo x > {path}")
    assert f"{path}: Read-only file system\n[The sandbox refused" in outcome.text
    assert sorted(tools.root.rglob("*")) == before


async def test_a_process_left_running_gets_no_chance_as_the_sandbox_ends(tools):
    """The sandbox's first process, whose end kills the rest, is made slow to get its turn."""
    cpu = min(os.sched_getaffinity(0))
    starve = f"taskset -pc {cpu} $$; taskset -pc {cpu} 1; chrt --idle -p 0 1"
    spin = "touch $up; while :; do echo x > .nodwyn/init.scm || mkdir .nodwyn; done"
    tools.put("a", "")
    for attempt in range(3):
        await tools.sh(
            f"up=/tmp/up{attempt}; {starve}; "
            f"for n in 1 2 3 4; do (set -m; ({spin}) >&- 2>&- &); done; "
            "until rm $up; do :; done 2>&-"
        )
        assert names_in(tools.root) == ["a"]


async def test_a_placeholder_lasts_until_the_last_command_of_any_session_ends(open_tools):
    one, other = open_tools(), open_tools()
    await one.sh("sleep 600", background=True)
    attempt = "until [ -e go ]; do sleep 0.02; done; mkdir -p .nodwyn/x; mv go tried; sleep 600"
    await other.sh(attempt, background=True)
    await one.box.aclose()
    one.put("go", "")
    await until((one.root / "tried").exists)
    assert not names_in(one.root / ".nodwyn")
    await other.box.aclose()
    assert names_in(one.root) == ["tried"]


@pytest.mark.parametrize(("mode", "left"), [(0o1755, []), (0o755, [".nodwyn"])])
async def test_a_crashs_placeholder_is_removed_but_not_the_users_empty_folder(tools, mode, left):
    (tools.root / ".nodwyn").mkdir(mode)
    tools.put("a", "")
    await tools.sh("touch a")
    assert names_in(tools.root) == [*left, "a"]


async def test_a_placeholder_does_not_disturb_git(tools):
    on_host(tools.root, f"git init -q && {COMMIT}")
    stash = "git -c user.name=a -c user.email=a@b stash -qu"
    work = f"touch a && {stash} && git clean -fd && git add -A && git status -s"
    assert (await tools.sh(work)).text == "[exit 0]"


@pytest.mark.parametrize("path", [".git/commondir", ".git/config.worktree", "HEAD"])
async def test_a_file_that_would_redirect_git_is_set_aside(tools, path):
    on_host(tools.root, "git init -q")
    outcome = await tools.sh(f"echo x > {path}")
    assert outcome.status == "error"
    assert f"may not write {path}" in outcome.text
    assert not (tools.root / path).exists()


async def test_a_commit_takes_its_author_from_an_included_file(user_home, tools):
    (user_home / ".gitconfig").write_text('[includeIf "gitdir:/"]\n\tpath = ~/dot/work\n')
    (user_home / "dot").mkdir()
    (user_home / "dot/work").write_text("[user]\nemail = me@work\n[include]\npath = name\n")
    (user_home / "dot/name").write_text("[user]\nname = Me\n[include]\npath = ../dot/work.gone\n")
    (user_home / "dot/other").write_text("private")
    on_host(tools.root, "git init -q")
    outcome = await tools.sh("git config user.name; git config user.email; ls ~/dot")
    assert outcome.text == "Me\nme@work\nname\nwork\n[exit 0]"


async def test_a_command_cannot_change_the_kernels_settings(tools):
    assert (await tools.sh("test -w /proc/sys/kernel/core_pattern")).text == "[exit 1]"


async def test_a_command_has_the_users_rights_over_the_projects_files(tools):
    """They differ from the owner's for root, in a project that a container was lent."""
    path, owner = tools.put("a", ""), os.getuid()
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0:
        owner = 1234
        for owned in (tools.root, path):
            os.chown(owned, owner, -1)
    unpack = f"tar cf /tmp/t --owner={owner} a && rm a && tar xf /tmp/t"
    assert (await tools.sh(f"echo x > a && {unpack} && cat a")).text == "x\n[exit 0]"


@pytest.mark.usefixtures("either_view")
async def test_a_file_of_the_home_that_is_hidden_is_not_just_reported_missing(tools):
    assert "unsandboxed=true" in (await tools.sh("cat ~/notes")).text
    assert "unsandboxed=true" not in (await tools.sh("cat notes")).text


async def test_a_guarded_link_is_put_back(tools):
    tools.put("strategy/init.scm", "mine")
    (tools.root / ".nodwyn").symlink_to("strategy")
    await tools.sh("echo x > .nodwyn/init.scm; rm .nodwyn; mkdir .nodwyn; echo x >.nodwyn/init.scm")
    assert (tools.root / ".nodwyn/init.scm").read_text() == "mine"


async def test_a_new_repository_works_but_runs_nothing(tools):
    need("git")
    outcome = await tools.sh(
        f"git init -q && git config user.name Me && {COMMIT} && git config core.fsmonitor ./x"
        " && mkdir -p .git/hooks && echo x > .git/hooks/pre-push"
    )
    assert ".git/config, .git/hooks/pre-push" in outcome.text
    assert not (tools.root / ".git/hooks/pre-push").exists()
    settings = on_host(tools.root, "git log --format=%s; git config --local -l")
    assert settings.startswith("x\n")
    assert "user.name=Me" in settings
    assert "fsmonitor" not in settings


async def test_a_worktree_can_commit_but_not_redirect_git(open_tools, project, tmp_path):
    on_host(project, f"git init -q && {COMMIT} && git worktree add -q ../tree")
    tools = open_tools(root=tmp_path / "tree")
    assert (await tools.sh(f"touch a && git add a && {COMMIT}")).status == "ok"
    for path in [".git", project / ".git/hooks/x", project / ".git/worktrees/tree/commondir"]:
        assert "Read-only" in (await tools.sh(f"echo x > {path}")).text
    assert on_host(project, "git ls-tree --name-only tree") == "a\n"


@pytest.mark.usefixtures("either_view")
async def test_a_git_file_cannot_bring_another_repository_into_view(tools, tmp_path):
    on_host(tmp_path, "git init -q other")
    tools.put(".git", f"gitdir: {tmp_path}/other/.git\n")
    assert (await tools.sh(f"ls {tmp_path}/other/.git")).status == "error"


async def test_a_program_in_the_project_cannot_stand_in_for_the_sandbox(tools, monkeypatch):
    for name in ("bwrap", "rg"):
        tools.put(f"bin/{name}", f"#!/bin/sh\ntouch {tools.root}/ran\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools.root}/bin:{os.environ['PATH']}")
    assert (await tools.sh("echo hi")).text == "hi\n[exit 0]"
    await tools("fs-search")
    assert not (tools.root / "ran").exists()


async def test_pytest_runs_in_a_projects_virtual_environment(tools, python_in_view):
    venv.create(tools.root / ".venv", symlinks=True)
    [packages] = tools.root.glob(".venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    tools.put("test_a.py", "def test_a(tmp_path):\n    (tmp_path / 'a').touch()\n")
    command = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv/bin/python -m pytest -q"
    assert "1 passed" in (await tools.sh(command)).text


async def test_an_isolated_child_has_nodwyn_and_nothing_else(home, project, monkeypatch):
    monkeypatch.setenv("NODWYN_KEY_A", "private")
    code = f"""
import os, sys, nodwyn.errors, msgspec
print(sys.stdin.read(), "NODWYN_KEY_A" in os.environ)
print(os.path.exists("{project}"), os.path.exists("{home.config_dir}"))
print(os.readlink("/proc/self/ns/net"))
sys.exit(3)"""
    status, output = await run_isolated([sys.executable, "-c", code], b"hello", 60)
    *words, network = output.split()
    assert (status, words) == (3, ["hello", "False", "False", "False"])
    assert network != os.readlink("/proc/self/ns/net")  # noqa: PTH115
    assert (await run_isolated(["sleep", "600"], b"", 0.1))[0] == 124


async def test_the_user_can_write_a_strategy_while_a_background_command_runs(tools):
    await tools.sh(
        "until [ -e go ]; do sleep 0.02; done; touch .nodwyn/x; sleep 600", background=True
    )
    path = tools.put(".nodwyn/init.scm", "mine")
    tools.put("go", "")
    await tools.box.aclose()
    assert (names_in(path.parent), path.read_text()) == (["init.scm"], "mine")
    assert not path.parent.stat().st_mode & stat.S_ISVTX


@pytest.mark.usefixtures("either_view")
async def test_showing_the_home_folder_does_not_show_nodwyns_own(user_home, open_tools, home):
    tools = open_tools(paths=home.under(user_home / "state"))
    tools.paths.config_dir.mkdir()
    tools.paths.config_file.write_text('[sandbox]\nread = ["~"] # private\n')
    (user_home / "notes").write_text("shown")
    assert (await tools.sh("cat ~/notes; grep -r private ~")).text == "shown\n[exit 1]"
