import re
import shlex
from pathlib import Path

from nodwyn.cli.main import parser_for
from nodwyn.config.load import parse_config
from nodwyn.log import events as ev
from nodwyn.tools.permissions.coverage import coverage
from tests.support.harness import of
from tests.support.scripted import call

PAGE = (Path(__file__).parents[2] / "docs/permissions.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_pages_config_and_commands_parse():
    assert parse_config(block("toml"), "permissions.md").approvals.mode == "ask"
    for line in block("sh").splitlines():
        _, command, *words = shlex.split(line)
        assert parser_for(command).parse_args(words)


def test_the_table_of_what_always_covers_is_true():
    rows = re.findall(r"(?m)^\| `([^`]+)` \| `([^`]+)` \| `([^`]+)` \|$", PAGE)
    assert len(rows) == 6
    for allowed, covered, other in rows:
        assert set(coverage(covered)) <= set(coverage(allowed))
        assert not set(coverage(other)) <= set(coverage(allowed))


async def test_the_pages_hooks_ask(agent, server):
    commands = ("make deploy", "alembic upgrade head")
    server.script(*(call("shell-exec", command=command) for command in commands), "Not done.")
    session = await agent.open(block("scheme"), attended=False)
    await session.run_turn("go")
    first, second = (note.text for note in of(session, ev.Note) if note.data.get("refused"))
    assert "make deploy" in first and "migrates" in second
