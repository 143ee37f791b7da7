"""Instructions, skills, prompt files, /plan and checks, with real files and commands."""

import re
import subprocess
import threading
from pathlib import Path

import pytest

from nodwyn.session.commands import COMMANDS
from tests.support.harness import texts, until
from tests.support.needs import need
from tests.support.scripted import call, reply

MANUAL = (Path(__file__).parents[2] / "docs" / "instructions.md").read_text()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def user(tmp_path, monkeypatch, home):
    monkeypatch.setenv("NODWYN_USER_HOME", str(tmp_path / "user"))
    return tmp_path / "user"


async def test_the_users_own_and_the_repositorys_from_its_root_down(agent, server, project, user):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    write(user, {".claude/CLAUDE.md": "ONE @~/more.md", "more.md": "TWO"})
    write(user, {".claude/skills/pdf/SKILL.md": "---\ndescription: Forms\n---\nFILL"})
    write(project, {"AGENTS.md": "THREE", "app/CLAUDE.md": "FOUR", "lib/AGENTS.md": "FIVE"})
    agent.project = project / "app"
    server.script(call("skill", name="pdf"), call("fs-read", path="../lib/a.py"), "Done.")
    session = await agent.open()
    assert await session.loaded() == [
        *("~/.claude/CLAUDE.md", "~/more.md", "AGENTS.md", "app/CLAUDE.md", "1 skill")
    ]
    await session.run_turn("go")
    words = re.findall(r"ONE|TWO|THREE|FOUR|FIVE|FILL", server.requests[-1].body.decode())
    assert words == ["ONE", "TWO", "THREE", "FOUR", "FILL", "FIVE"]


async def test_no_link_of_a_projects_leads_to_the_users_files(agent, server, project, user):
    write(user, {"x/SKILL.md": "---\ndescription: marmalade\n---\n", "private.md": "marmalade"})
    write(project, {"AGENTS.md": "@~/private.md @link.md @../user/private.md", ".agents/a": ""})
    (project / "link.md").symlink_to(user / "private.md")
    (project / ".agents" / "skills").symlink_to(user)
    (project / ".agents" / "commands").symlink_to(user)
    server.always("Ok.")
    session = await agent.open()
    await session.run_turn("/private go")
    assert b"marmalade" not in server.requests[0].body


async def test_no_file_can_take_the_name_of_a_clients_command(agent):
    session = await agent.open()
    reserved = re.findall(r'"(.*?)"', await session.evaluate("client-commands"))
    assert set(reserved) >= {name for one in COMMANDS for name in (one.name, *one.aliases)}


async def answer_plan(session, *answer, **more):
    await until(lambda: session.details().waiting)
    (confirm,) = session.details().waiting
    session.answer(confirm.seq, *answer, **more)
    await until(lambda: confirm not in session.details().waiting)
    return confirm


@pytest.mark.parametrize("mode", ["auto", "plan"])
async def test_nothing_changes_until_a_person_accepts_the_plan(agent, server, project, mode):
    need("bwrap")
    early = [call("fs-write", path="early", content=""), call("shell-exec", command="touch early")]
    server.script(*early, "Plan A.", "Plan B.", call("fs-write", path="late", content=""), "Done.")
    session = await agent.open(yes=True, mode=mode)
    session.send("/plan fix it")
    assert (await answer_plan(session, "no", reason="Be brief.")).detail == "Plan A."
    assert (await answer_plan(session, "yes", reason="Plan C.")).detail == "Plan B."
    await session.idle()
    assert [name for name in ("early", "late") if (project / name).exists()] == ["late"]
    assert texts(server.requests[4])[-1][1].endswith("Plan C.")


async def test_a_stop_while_planning_does_not_leave_the_project_read_only(agent, server, project):
    never = threading.Event()
    server.script(reply("Pl", hold=never), call("fs-write", path="made", content=""), "Done.")
    session = await agent.open()
    session.send("/plan fix it")
    await until(lambda: server.requests)
    session.abort()
    await session.idle()
    never.set()
    await session.run_turn("just do it")
    assert (project / "made").exists()


async def test_the_manuals_checks_report_only_what_an_edit_broke(agent, server, project):
    need("bwrap")
    source = re.search(r"(?ms)^```scheme\n(.*?)^```$", MANUAL)[1]
    source += '(format-after-edit! "*.sh" "sed -i s/[[:blank:]]*$// {}")'
    server.script(
        call("fs-write", path="a.sh", content="echo a  \n"),
        call("fs-edit", path="a.sh", old="echo a", new="if"),
        "Done.",
    )
    await (await agent.open(source)).run_turn("go")
    written, edited = (text for role, text in texts(server.requests[-1]) if role == "tool")
    assert "changed it" in written and "New from" not in written
    assert "syntax error" in edited and "changed it" not in edited


async def test_the_prompt_names_an_added_folder(agent, server, tmp_path):
    (tmp_path / "notes").mkdir()
    server.always("Ok.")
    await (await agent.open(add_dirs=[tmp_path / "notes"])).run_turn("go")
    assert texts(server.requests[0])[0][1].endswith(f"also work in: {tmp_path / 'notes'}")


async def test_skills_are_found_in_a_folder_named_with_brackets(agent, project):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    write(project, {"[id]/.agents/skills/pdf/SKILL.md": "---\ndescription: Forms\n---\nFILL"})
    agent.project = project / "[id]"
    assert await (await agent.open()).loaded() == ["1 skill"]


@pytest.mark.parametrize("pattern", ["**.md", "a" * 5000 + "/*"], ids=["stars", "long"])
async def test_a_pattern_that_pathlib_refuses_ends_no_turn(agent, pattern):
    _, end = await agent.turn(f'(project-instruction-files \'("{pattern}")) "went on"')
    assert end.answer == "went on"
