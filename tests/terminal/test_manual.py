import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from nodwyn.cli import main
from nodwyn.cli.chat.actions.dispatch import KEYS
from nodwyn.session.commands import of_client

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {name: (DOCS / f"{name}.md").read_text() for name in ("commands", "chat")}
SECTIONS = dict(re.findall(r"^#+ (.*)\n((?:(?!#).*\n)*)", PAGES["commands"], re.M))


def words_of(parser):
    """Its flags, and its actions with theirs."""
    words = set()
    for action in parser._actions:
        words |= set(action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            words |= set(action.choices).union(*map(words_of, action.choices.values()))
    return words - {"-h", "--help"}


def test_every_command_has_its_section_in_the_group_and_order_of_the_help(cli):
    listed = re.findall(r"(?m)^(?:  )?([\w-]+)(?::$|  )", cli("--help").stdout)
    titles = [title.removeprefix("nodwyn ") for title in SECTIONS]
    assert listed == titles[titles.index("Work") :]
    assert set(listed) == {*main.GROUPS, *main.COMMANDS}


@pytest.mark.parametrize("name", main.COMMANDS)
def test_a_section_names_exactly_its_flags_and_actions(name):
    text = SECTIONS[f"nodwyn {name}"]
    if name in ("chat", "run", "eval"):
        text += SECTIONS["Session flags"]
    flags = re.findall(r"(?<=[ `])--?[a-z][a-z-]*", text)
    actions = re.findall(r"^\| `([a-z]+)", text, re.M)
    assert {*flags, *actions} == words_of(main.parser_for(name))


def test_the_chat_page_has_every_command_and_key_of_its_help():
    usages = re.findall(r"^\| `(/.*?)` \|", PAGES["chat"].replace("\\|", "|"), re.M)
    assert usages == [command.usage for command in of_client(console=False)]
    assert all(f"\n| {keys} |" in PAGES["chat"] for keys, _ in KEYS)


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_print_what_the_page_says(page, home, project):
    examples = re.findall(r"^\$ (.*)\n((?:(?![$`]).*\n)*)", PAGES[page], re.M)
    assert examples
    nodwyn = f'nodwyn() {{ {shlex.quote(sys.executable)} -m nodwyn "$@"; }}; '
    for command, output in examples:
        done = subprocess.run(nodwyn + command, shell=True, cwd=project, capture_output=True)
        assert (done.returncode, os.fsdecode(done.stdout)) == (0, output)
