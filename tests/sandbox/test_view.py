import os
import subprocess
import sys
import tempfile

import pytest
import trio

from nodwyn.log import events as ev
from nodwyn.tools.sandbox.scratch import Scratch
from tests.sandbox.conftest import on_host
from tests.support.harness import of
from tests.tools.conftest import names_in, until


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def bubblewrap_has_overlays():
    return "--overlay" in subprocess.check_output(["bwrap", "--help"], text=True)


@pytest.fixture
def overlays():
    if not bubblewrap_has_overlays():
        pytest.skip("this bubblewrap has no overlays")


async def test_plan_mode_keeps_the_project_and_added_folders_read_only(tools, tmp_path):
    on_host(tools.root, "git init -q; touch a; mkdir ../added")
    tools.paths.config_file.write_text(f'[sandbox]\nwrite = ["{tmp_path}/added"]')
    await tools.sh("sleep 600", background=True)
    tools.approvals.set_mode("plan")
    outcome = await tools.sh("rm a; touch ../added/b; git config user.name x; git status -s")
    assert "?? a" in outcome.text
    assert "plan mode" in outcome.refused[0]
    assert not names_in(tmp_path / "added")
    assert "name" not in (tools.root / ".git/config").read_text()
    await until(lambda: not tools.box.has_background)


@pytest.mark.parametrize("place", ["code/group/app", "app", "../elsewhere/app"])
async def test_a_move_out_of_the_project_fails_or_says_where_it_went(open_tools, user_home, place):
    (user_home / place).mkdir(parents=True)
    tools = open_tools(root=user_home / place)
    for name in "abc":
        tools.put(name, "only copy")
    for command in ("mv a ../", "mv b ~/"):
        outcome = await tools.sh(command)
        assert (outcome.status, "--add-dir" in outcome.refused[0]) == ("error", True)
    assert (tools.root / "a").exists() == (place != "app")
    assert "goes with the session" in (await tools.sh("mv c /tmp/c.bak")).refused[0]
    assert (await tools.sh("mkdir -p ~/.cache/x; touch /tmp/y")).text == "[exit 0]"


async def test_a_file_too_large_for_a_checkpoint_is_read_only_unless_a_command_made_it(
    tools, monkeypatch
):
    monkeypatch.setattr("nodwyn.checkpoints.omissions.MAX_HELD_FILE_BYTES", 1000)
    tools.put("data.bin", "x" * 2000)
    await tools.sh("cp data.bin built.bin")
    assert "no checkpoint holds data.bin," in (await tools.sh("rm *.bin")).refused[0]
    assert names_in(tools.root) == ["data.bin"]


@pytest.mark.usefixtures("either_view")
async def test_a_hidden_folder_is_not_just_reported_missing(tools, tmp_path):
    (tmp_path / "sibling").mkdir()
    assert "hides ../sibling" in (await tools.sh("ls ../sibling | cat")).text
    assert not (await tools.sh("ls ../absent nothing")).refused


async def test_a_linked_program_runs_without_showing_the_secrets_beside_it(
    tools, user_home, monkeypatch
):
    program(user_home / "tools/v1/tool", 'cd "$(dirname "$(readlink -f "$0")")"; cat data .env')
    (user_home / "tools/v1/data").write_text("its data\n")
    (user_home / "tools/v1/.env").write_text("TOKEN=private\n")
    (user_home / "tools/current").symlink_to("v1")
    (user_home / "bin").mkdir()
    (user_home / "bin/tool").symlink_to("../tools/current/tool")
    monkeypatch.setenv("PATH", f"{user_home}/bin:{os.environ['PATH']}")
    assert (await tools.sh("tool")).text == "its data\nTOKEN=withheld-by-nodwyn\n[exit 0]"


async def test_a_secrets_file_that_appears_beside_a_program_is_masked(
    tools, user_home, monkeypatch
):
    program(user_home / "tools/tool", 'cat "$(dirname "$0")/.env"')
    (user_home / "tools/key.pem").symlink_to("x" * 300)  # it cannot even be looked at
    monkeypatch.setenv("PATH", f"{user_home}/tools:{os.environ['PATH']}")
    await trio.sleep(0.05)  # so that the folder's listing is remembered
    assert (await tools.sh("tool")).exit == 1
    (user_home / "tools/.env").write_text("TOKEN=private\n")
    assert (await tools.sh("tool")).text == "TOKEN=withheld-by-nodwyn\n[exit 0]"


@pytest.mark.usefixtures("either_view")
async def test_a_link_that_a_command_makes_brings_nothing_into_view(tools, user_home, monkeypatch):
    program(user_home / "private/notes", "private")
    (user_home / "bin").mkdir()
    (user_home / "bin/tool").symlink_to(tools.root / "tool")
    monkeypatch.setenv("PATH", f"{tools.root}/bin:{user_home}/bin:{os.environ['PATH']}")
    await tools.sh("ln -s ~/private bin; ln -s ~/private/notes tool")
    for mode in ("auto", "plan"):
        tools.approvals.set_mode(mode)
        assert (await tools.sh("cat ~/private/notes")).exit == 1


@pytest.mark.usefixtures("either_view")
async def test_a_linked_home_and_a_linked_project_keep_their_paths(
    open_tools, user_home, tmp_path, monkeypatch
):
    (tmp_path / "home").symlink_to("user")
    (user_home / "app").symlink_to(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PWD", str(tmp_path / "home/app"))
    tools = open_tools(root=tmp_path / "home/app")
    tools.put("a", "found")
    for _ in range(2):
        assert (await tools.sh("cat ~/app/a; git config user.name")).text == "foundMe\n[exit 0]"


@pytest.mark.usefixtures("either_view")
async def test_a_granted_device_can_be_opened(tools):
    tools.paths.config_file.write_text('[sandbox]\nwrite = ["/dev/zero"]')
    assert (await tools.sh("head -c 5 /dev/zero | wc -c")).text == "5\n[exit 0]"


async def test_the_environment_is_the_sessions_and_not_the_processs(tools, user_home):
    program(user_home / "venv/bin/python", "echo $DEMO_FLAG")
    path = f"{user_home}/venv/bin:{os.defpath}"
    tools.box._setting.environment = {"HOME": str(user_home), "PATH": path, "DEMO_FLAG": "1"}
    assert (await tools.sh("python")).text == "1\n[exit 0]"


@pytest.mark.parametrize("variable", [None, "PIP_CACHE_DIR", "XDG_CACHE_HOME"])
async def test_a_cache_is_warm_and_cannot_be_poisoned(
    overlays, open_tools, user_home, monkeypatch, variable
):
    cache = user_home / ("moved/pip" if variable else ".cache/pip")
    program(cache / "wheel", "echo real")
    if variable:
        monkeypatch.setenv(variable, str(cache if variable == "PIP_CACHE_DIR" else cache.parent))
    first, beside = open_tools(), open_tools()
    use = 'cd ${PIP_CACHE_DIR:-${XDG_CACHE_HOME:-~/.cache}/pip}; ./wheel; echo "echo own" > wheel'
    for tools, seen in [(first, "real"), (first, "own"), (beside, "real")]:
        assert (await tools.sh(use)).text == f"{seen}\n[exit 0]"
    assert "real" in (cache / "wheel").read_text()


@pytest.mark.parametrize("has_overlays", [True, False])
async def test_a_workspace_is_at_the_projects_path_with_dependencies_of_its_own(
    agent, project, monkeypatch, request, has_overlays
):
    if has_overlays:
        request.getfixturevalue("overlays")
    elif bubblewrap_has_overlays():
        monkeypatch.setattr("nodwyn.tools.sandbox.namespaces.find_program", lambda *_: None)
    on_host(project, "git init -q; mkdir node_modules; echo shared | tee node_modules/x > a")
    (project / ".env").write_text("TOKEN=private\n")
    session, _ = await agent.turn("""
        (define (sh text) (call-tool "shell-exec" `((command . ,text))))
        (define (attempt name)
          (enter-workspace (new-workspace))
          (sh (string-append "echo " name " | tee -a node_modules/x > a"))
          (sh "git add -A; git commit -qm x; pwd; git ls-files; cat a node_modules/x .e*")
          (enter-workspace #f))
        (attempt "one")
        (attempt "two")""")
    first, one, _, two = (result.text for result in of(session, ev.ToolResult))
    assert ("Read-only" in first) != has_overlays
    for name, seen in [("one", one), ("two", two)]:
        dependency = ["shared", name] if has_overlays else ["shared"]
        files = [str(project), "a", "node_modules/x", name, *dependency, "TOKEN=withheld-by-nodwyn"]
        assert seen.split("\n")[: len(files)] == files
    assert on_host(project, "cat a node_modules/x; git ls-files") == "shared\nshared"


def test_the_next_session_removes_a_killed_ones_scratch_folder_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    alive = Scratch().tmp
    code = """
import os
from nodwyn.tools.sandbox.scratch import Scratch
folder = Scratch().tmp / "read-only"
(folder / "inner").mkdir(parents=True)
folder.chmod(0o500)
print(folder, flush=True)
os.kill(os.getpid(), 9)"""
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    left = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True).stdout.strip()
    assert os.path.lexists(left)
    assert Scratch().tmp.exists()
    assert (os.path.lexists(left), alive.exists()) == (False, True)
