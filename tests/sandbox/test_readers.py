import os

import pytest
import trio

from nodwyn.config.files import FINE_TICK_NS
from nodwyn.log.events import ConfirmAnswer
from nodwyn.tools.secrets import search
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


async def test_passwords_in_any_repositorys_settings_are_masked(tools):
    on_host(tools.root, "git init -q; git init -q inner; git init -q --bare inner/.git/modules/a/b")
    configs = [".git/config", "inner/.git/config", "inner/.git/modules/a/b/config"]
    for config in configs:
        on_host(tools.root, f"git config -f {config} remote.o.url https://me:pw@git.test/x")
    shown = (await tools.sh(f"cat {' '.join(configs)}")).text
    assert shown.count(f":{STAND_IN}@") == len(configs)
    assert not has_checkpoints(tools)


async def test_where_the_search_could_miss_a_secret_a_checkpoint_finds_it(tools, monkeypatch):
    monkeypatch.setattr(search, "MAX_SEARCHED", 2)
    tools.put("a/b/c/.env", f"KEY={SECRET}\n")
    assert (await tools.sh("cat a/b/c/.env")).text.startswith(f"KEY={STAND_IN}")
    assert has_checkpoints(tools)


async def test_in_the_home_folder_it_asks_all_the_same(open_tools, user_home):
    tools = open_tools(user_home)
    await tools.sh("ls")
    assert "is your home folder" in tools.asked[0].text
