import os

import pytest
import trio

from nodwyn.checkpoints import scan
from nodwyn.config.files import FINE_TICK_NS
from nodwyn.log.events import ConfirmAnswer
from nodwyn.tools.secrets.values import STAND_IN
from nodwyn.tools.shell.readers import only_reads
from tests.sandbox.conftest import on_host
from tests.tools.conftest import names_in

SECRET = "Pl4ntedValue"


def has_checkpoints(tools):
    return (tools.paths.data_dir / "checkpoints").exists()


async def settled():
    """Until a folder's listing is old enough to be used again."""
    await trio.sleep(2 * FINE_TICK_NS / 10**9)


@pytest.mark.parametrize(
    "command",
    [
        "cat a.txt",
        "cd src && ls -la *.py 2>/dev/null | head -n 5",
        "grep -rn 'a > b' . | sort -u | uniq -c; wc -l a",
        "find . -name '*.py' -not -path './x/*'",
        "sed -n '10,20p' a.txt",
        "rg -n x 2>&1 || true",
    ],
)
def test_these_only_read(command):
    assert only_reads(command)


@pytest.mark.parametrize(
    "command",
    [
        "",
        "cat a > b",
        "cat <<END >> b\nx\nEND",
        "cat a | tee b",
        "cat $(touch b)",
        "cat `touch b`",
        "cat <(touch b)",
        'cat "$name"',
        "ls\nrm a",
        "ls & rm a",
        "ls; X=1 cat a",
        "ls; (rm a)",
        "ls; ./cat a",
        "ls; cat() { rm a; }",
        "find . -delete",
        "find . -writable",
        "find . '-exec' rm {} +",
        "sed -i s/a/b/ a",
        "sed -n 1p -i a",
        "sed -n 'w b' a",
        "sort -uo b a",
        "sort --out=b a",
        "uniq - b",
        "tree -o b",
        "rg --pre ./build x",
        "git status",
    ],
)
def test_these_may_write(command):
    assert not only_reads(command)


async def test_a_command_that_only_reads_takes_no_checkpoint_and_leaves_no_trace(tools):
    tools.put("a", "text\n")
    assert (await tools.sh("ls -A; cat a")).text == "a\ntext\n[exit 0]"
    assert not has_checkpoints(tools)
    await tools.sh("touch b")
    assert has_checkpoints(tools)
    assert not tools.asked


async def test_a_program_that_goes_by_a_readers_name_cannot_write(open_tools, project, monkeypatch):
    monkeypatch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
    tools = open_tools()
    tools.put("bin/ls", "#!/bin/sh\ntouch made\n").chmod(0o755)
    refused = await tools.sh("ls")
    assert names_in(project) == ["bin"]
    assert "run it with `env`" in refused.text
    await tools.sh("env ls")
    assert names_in(project) == ["bin", "made"]


async def test_secrets_files_that_come_and_change_between_commands_are_masked(tools):
    tools.put("a/b/.npmrc", "registry=https://mirror.test/\n")
    await settled()
    assert STAND_IN not in (await tools.sh("cat a/b/.npmrc")).text
    tools.put("a/b/.npmrc", f"//mirror.test/:_authToken={SECRET}\n")  # the folder's stamp stays
    assert STAND_IN in (await tools.sh("cat a/b/.npmrc")).text
    tools.put("a/b/c/.env", f"KEY={SECRET}\n")
    assert (await tools.sh("cat a/b/c/.env")).text.startswith(f"KEY={STAND_IN}")


async def test_a_secrets_file_made_while_a_question_waits_is_masked(tools):
    async def make_one_and_agree(confirm):
        tools.put("deep/.env", f"KEY={SECRET}\n")
        return ConfirmAnswer(confirm.seq, "yes")

    tools.approvals.ask = make_one_and_agree
    tools.approvals.set_mode("ask")
    assert (await tools.sh("cat deep/.env")).text.startswith(f"KEY={STAND_IN}")


@pytest.mark.usefixtures("either_view")
async def test_passwords_in_any_git_folder_are_masked(tools):
    on_host(tools.root, "git init -q; git init -q inner; git init -q --bare inner/.git/modules/a/b")
    on_host(tools.root, "git init -q --bare mirror.git")
    configs = [".git/config", "inner/.git/config", "inner/.git/modules/a/b/config"]
    configs.append("mirror.git/config")
    await settled()
    await tools.sh("ls")
    for config in configs:  # in place, so the folders' stamps stay
        with (tools.root / config).open("a") as file:
            file.write('[remote "o"]\nurl = https://me:pw@git.test/x\n')
    tools.put(".git/credentials", "https://me:pw@git.test\n")
    for name in (*configs, ".git/credentials"):
        shown = (await tools.sh(f"cat {name}")).text
        assert STAND_IN in shown and ":pw@" not in shown


async def test_gits_settings_are_still_in_view_after_a_command_that_may_write(tools):
    on_host(tools.root, "git init -q; git remote add o https://me:pw@git.test/x")
    await tools.sh("touch a")
    assert (await tools.sh("grep -o git.test .git/config")).text.startswith("git.test\n")
    tools.approvals.set_mode("plan")
    assert (await tools.sh("git remote")).text.startswith("o\n")


async def test_a_folder_that_a_command_tagged_as_a_cache_still_has_its_secrets_masked(tools):
    tools.put("app/main.py", "")
    await tools.sh("touch app/CACHEDIR.TAG")
    await settled()
    tools.put("app/deep/er/.env", f"KEY={SECRET}\n")
    assert (await tools.sh("cat app/deep/er/.env")).text.startswith(f"KEY={STAND_IN}")


async def test_an_edit_that_a_reading_command_did_not_look_at_is_in_the_next_checkpoint(tools):
    file = tools.put("a/notes", "first\n")
    await settled()
    await tools.sh("touch b")
    file.write_text("mine\n")
    await tools.sh("ls")
    assert "-mine" in (await tools.sh("rm a/notes")).diff


async def test_an_old_error_in_a_file_is_not_taken_for_a_refusal(tools):
    tools.put("log", "touch: cannot touch 'a': Read-only file system\n")
    assert not (await tools.sh("cat log")).refused


async def test_without_a_checkpoint_secrets_are_still_searched_for(tools, monkeypatch, tmp_path):
    monkeypatch.setattr(scan, "MAX_FILES", 1)
    on_host(tools.root, "git init -q; mkdir -p x/.git; mkfifo x/.git/config")
    (granted := tmp_path / "prod.env").write_text(f"KEY={SECRET}1\n")
    tools.paths.config_file.write_text(f'[sandbox]\nwrite = ["{granted}"]\n')
    tools.put("a/b/c/.env", f"KEY={SECRET}2\n")
    tools.put(".git/credentials", "https://me:pw@git.test\n")
    for name in ("a/b/c/.env", ".git/credentials", granted):
        assert STAND_IN in (await tools.sh(f"cat {name}")).text
    assert len(tools.asked) == 3


async def test_in_the_home_folder_it_asks_all_the_same(open_tools, user_home):
    tools = open_tools(user_home)
    await tools.sh("ls")
    assert "is your home folder" in tools.asked[0].text
