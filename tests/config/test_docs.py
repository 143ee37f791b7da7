import re
import shlex
from pathlib import Path

from nodwyn.cli.main import parser_for
from nodwyn.config import load
from nodwyn.config.bindings import parse_bindings

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/config.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_pages_examples_load():
    models, others, bindings = blocks("toml")
    config = load.parse_config(models + others, "config.md")
    assert config.model("strong").credential == parse_bindings(bindings, "config.md")[0].credential


def test_the_pages_commands_parse():
    for line in "".join(blocks("sh")).splitlines():
        program, command, *words = shlex.split(line.partition("<")[0])
        assert program == "nodwyn" and parser_for(command).parse_args(words)


def test_the_page_names_every_key():
    tables = ("MODEL", "LIMIT", "APPROVAL", "SANDBOX", "MCP")
    keys = [key for table in tables for key in getattr(load, f"{table}_RULES")]
    assert [key for key in keys if f"`{key}`" not in PAGE and f"\n{key} = " not in PAGE] == []


def test_each_security_promise_names_tests_that_exist():
    page = (ROOT / "docs/security.md").read_text()
    source = "".join(file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    assert set(re.findall(r"`(test_\w+)`", page)) - set(re.findall(r"def (\w+)", source)) == set()
    promises = [line for line in page.splitlines() if re.match(r"\| (?!promise)", line)]
    assert promises and all("`test_" in line for line in promises)
