"""Where file tools may go: a subfolder's repository, granted folders, /tmp and workspaces."""

import json
import shutil
import subprocess

import pytest
import trio

from nodwyn.checkpoints.workspace import Workspace
from nodwyn.tools.call import ToolError
from nodwyn.tools.project import project_root
from nodwyn.tools.specs import parse_arguments
from tests.support.needs import need


def make_repository(folder):
    subprocess.run([need("git"), "init", "-q"], cwd=folder, check=True)


async def test_from_a_subfolder_the_project_is_the_repository(open_tools, project):
    make_repository(project)
    (project / "app").mkdir()
    tools = open_tools(root=project / "app")
    for name in ("x.py", "../lib/y.py", "../AGENTS.md", "gen/z.py"):
        tools.put(name, "needle\n")
    (project / ".gitignore").write_text("/app/gen\n")
    assert (await tools("fs-search", pattern="needle")).text == "x.py:1:needle"
    found = await tools("fs-search", path="..", glob="*.py")
    assert found.text == "x.py\n../lib/y.py"
    assert 'path=".."' in (await tools("fs-search", pattern="absent")).text
    edited = await tools("fs-edit", path=str(project / "lib/y.py"), old="needle", new="pin")
    assert edited.text == "Edited ../lib/y.py at line 1."
    assert await tools.box.files.list_files("../*.md", None) == ["../AGENTS.md"]
    assert "outside the project" in (await tools("fs-read", path="../..")).text
    tools.answer = "no"
    assert (await tools("fs-write", path="../.git/hooks/x", content="")).status == "declined"


def test_a_repository_of_dotfiles_is_no_project(project, monkeypatch):
    make_repository(project)
    monkeypatch.setenv("HOME", str(project))
    assert project_root(f"{project}/notes") == f"{project}/notes"


async def test_granted_folders_work_as_they_do_for_commands(tools, tmp_path):
    docs, sibling = tmp_path / "docs", tmp_path / "sibling"
    for folder in (docs, sibling):
        folder.mkdir()
        (folder / "a").write_text("needle\n")
        (folder / ".env").write_text("needle=1\n")
    (tools.root / "link").symlink_to(docs)
    tools.paths.config_file.write_text(f'[sandbox]\nread = ["{docs}"]\nwrite = ["{sibling}"]\n')
    assert (await tools("fs-read", path="link/a")).text == "needle\n"
    assert (await tools("fs-search", pattern="ne", path="link")).text == f"{docs}/a:1:needle"
    assert "only granted for reading" in (await tools("fs-write", path="link/b", content="")).text
    await tools("fs-edit", path="../sibling/a", old="needle", new="pin")
    assert (sibling / "a").read_text() == "pin\n"
    tools.unattended(yes=True)
    assert (await tools("fs-read", path="link/.env")).status == "declined"
    assert (await tools("fs-write", path="../sibling/.git/config", content="")).status == "declined"


async def test_file_tools_and_commands_share_the_sessions_tmp(tools, bubblewrap):
    written = await tools("fs-write", path="/tmp/try/a.txt", content="from a tool\n")
    assert "the session's own" in written.text
    await tools.sh("cat /tmp/try/a.txt > /tmp/try/b.txt; ln -s /etc/passwd /tmp/try/link")
    assert (await tools("fs-read", path="/tmp/try/b.txt")).text == "from a tool\n"
    found = await tools("fs-search", pattern="tool", path="/tmp/try", glob="b.*")
    assert found.text == "/tmp/try/b.txt:1:from a tool"
    assert "outside the project" in (await tools("fs-read", path="/tmp/try/link")).text
    tools.approvals.no_sandbox = True
    assert "outside the project" in (await tools("fs-read", path="/tmp/try/b.txt")).text


async def test_a_home_folders_private_files_are_not_searched(tools, monkeypatch, open_tools):
    monkeypatch.setenv("HOME", str(tools.root))
    tools = open_tools()
    private = [".bash_history", ".docker/config.json", ".kube/config", ".ssh/config"]
    for name in [*private, "notes/.hidden", "todo"]:
        tools.put(name, "needle\n")
    for pattern in ("needle", "(?=n)needle"):
        found = await tools("fs-search", pattern=pattern)
        assert found.text == "notes/.hidden:1:needle\ntodo:1:needle"
    assert await tools.box.files.list_files("", None) == ["notes/.hidden", "todo"]
    tools.unattended(yes=True)
    for name in private:
        assert (await tools("fs-read", path=name)).status == "declined"
        assert "needle" not in (await tools("fs-search", pattern=".", path=name)).text
        assert "needle" not in (await tools("fs-search", pattern=".", glob=f"/{name}")).text
    assert (await tools("fs-write", path=".bashrc", content="x")).status == "declined"
    assert (await open_tools(root=tools.root / ".kube")("fs-read", path="config")).status == "ok"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".npmrc", "//r.example/:_authToken={}"),
        ("config/secrets.yaml", "password: {}"),
        (".dev.vars", "TOKEN={}"),
        ("infra/prod.tfvars", 'db_password = "{}"'),
        ("web/.htpasswd", "sam:{}"),
        (".git/config", '[remote "origin"]\nurl = https://me:{}@git.example/x.git'),
    ],
)
async def test_no_file_tool_shows_a_secret_unasked(tools, name, text):
    secret = "Pl4nted-s3cret-v4lue"
    tools.put(name, text.format(secret) + "\n")
    tools.unattended(yes=True)
    outcomes = [
        await tools("fs-read", path=name),
        await tools("fs-read", path=name, offset=-1, column=9),
        await tools("fs-search", pattern="."),
        await tools("fs-search", pattern="^", path=name, context=3),
        await tools("fs-edit", path=name, old=text[:12] + "!", new=""),
        await tools("fs-edit", path=name, old=text[:3], new=""),
    ]
    try:
        whole = await tools.box.files.read_whole(name, None)
    except ToolError as error:
        whole = str(error)
    assert secret[5:] not in repr([outcomes, whole])


async def test_plan_mode_keeps_the_project_read_only(tools):
    path = tools.put("a", "old")
    tools.approvals.set_mode("plan")
    for outcome in [
        await tools("fs-edit", path="a", old="old", new="new"),
        await tools("fs-write", path="b/c", content=""),
    ]:
        assert (outcome.status, "plan mode" in outcome.text) == ("declined", True)
    assert (await tools("fs-read", path="a")).text == "old"
    assert list(tools.root.iterdir()) == [path]


async def test_in_a_workspace_the_projects_paths_lead_to_the_copy(tools, home):
    root, copy = tools.root, home.cache_dir / "copy"
    tools.put("a", "old\n")
    (root / "absolute").symlink_to(root / "a")
    shutil.copytree(root, copy, symlinks=True)
    (copy / "node_modules").mkdir()
    (copy / "big").touch()
    tools.put("node_modules/x/i.js", "old\n")
    tools.put("big", "borrowed\n")
    workspace = Workspace(1, str(copy), "", ("node_modules",), {"big": str(root / "big")})

    async def inside(name, **args):
        scope = tools.use()
        scope.workspace, scope.before_effect = workspace, lambda path: trio.sleep(0)
        return (await tools.box.files.run(parse_arguments(name, json.dumps(args)), scope)).text

    assert await inside("fs-edit", path="absolute", old="old", new="new") == "Edited a at line 1."
    await inside("fs-write", path=str(root / "dir/b"), content="new\n")
    assert ((root / "a").read_text(), (root / "dir").exists()) == ("old\n", False)
    for pattern in ("new", "(?=n)new"):
        assert await inside("fs-search", pattern=pattern) == "a:1:new\ndir/b:1:new"
    assert (
        await inside("fs-search", pattern="old", path="node_modules") == "node_modules/x/i.js:1:old"
    )
    assert await inside("fs-read", path="big") == "borrowed\n"
    assert await tools.box.files.read_whole("a", workspace) == "new\n"
    assert await tools.box.files.list_files("dir/*", workspace) == ["dir/b"]
    for path, words in {
        "big": "read-only",
        "node_modules/y": "read-only",
        str(copy): "own",
    }.items():
        with pytest.raises(ToolError, match=words):
            await inside("fs-write", path=path, content="")


async def test_a_strategy_reads_whole_files_and_is_never_asked(tools):
    files = tools.box.files
    long = "x" * 100_000 + "\n"
    for name, data in {
        "bom": b"\xef\xbb\xbfa\r\n",
        "d/e": "",
        "d-long": long,
        ".env": "A=1",
    }.items():
        tools.put(name, data)
    found = [await files.read_whole(name, None) for name in ("bom", "d/e", "d-long", "d", "bom/x")]
    assert found == ["a\n", "", long, None, None]
    assert await files.list_files("d*", None) == ["d-long", "d/e"]
    assert await files.list_files("absent/*.md", None) == []
    tools.put("huge", "x" * 5 * 2**20)
    (tools.root / "loop").symlink_to("loop")
    for name, words in {
        "loop": "symbolic",
        ".env": "secrets",
        "../x": "outside",
        "huge": "is over",
    }.items():
        with pytest.raises(ToolError, match=words):
            await files.read_whole(name, None)
    assert not tools.asked


@pytest.mark.parametrize("on_disk", ["9.15\u202fAM e\u0301’s", "9.15\u00a0AM é's"])
async def test_a_name_is_found_as_a_model_types_it(tools, on_disk):
    tools.put(f"{on_disk}/{on_disk}.txt", "body")
    assert (await tools("fs-read", path="9.15 AM é's/9.15 AM é's.txt")).text == "body"


async def test_a_guarded_file_can_be_written_beside_a_background_command(tools, bubblewrap):
    await tools.sh("sleep 60", background=True)
    assert (await tools("fs-write", path=".nodwyn/init.scm", content="1")).status == "ok"


async def test_a_strategys_edits_and_commands_meet_in_its_workspace(agent, project, bubblewrap):
    (project / "a").write_text("old\n")
    _, end = await agent.turn(
        """(with-workspace (new-workspace)
             (lambda ()
               (project-read "a")
               (call-tool "fs-write" '((path . "a") (content . "new\\n")))
               (call-tool "shell-exec" '((command . "cp a b")))
               (assoc-ref (call-tool "fs-search" '((pattern . "."))) 'text)))"""
    )
    assert end.answer == "a:1:new\nb:1:new"
    assert [path.read_text() for path in project.iterdir()] == ["old\n"]


async def test_the_users_skills_can_be_read_and_not_changed(
    open_tools, monkeypatch, tmp_path, bubblewrap
):
    user = tmp_path / "user"
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("NODWYN_USER_HOME", str(user))
    for name in (".claude/skills/a/notes", "dev/b/SKILL.md", ".claude/settings.json"):
        (user / name).parent.mkdir(parents=True, exist_ok=True)
        (user / name).write_text("text\n")
    (user / ".claude/skills/b").symlink_to(user / "dev/b")
    tools = open_tools()
    for name in ("~/.claude/skills/a/notes", "~/.claude/skills/b/SKILL.md"):
        assert (await tools("fs-read", path=name)).text == "text\n"
        assert (await tools.sh(f"cat {name}")).text.startswith("text\n")
        assert (await tools.sh(f"echo >> {name}")).exit
        assert (await tools("fs-edit", path=name, old="text", new="")).status == "error"
    assert (await tools("fs-read", path="~/.claude/settings.json")).status == "error"
    assert (await open_tools(root=user / "dev/b").sh("echo >> SKILL.md")).exit == 0
