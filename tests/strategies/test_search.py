"""Strategies that try several changes, on real files, commands and checkpoints."""

import pytest

from tests.support.harness import texts
from tests.support.needs import need
from tests.support.scripted import call


@pytest.fixture(autouse=True)
def _counter(project):
    need("bwrap")
    (project / "n").write_text("0\n")


def run(command):
    return call("shell-exec", command=command)


async def test_each_attempt_tests_its_own_edit_and_only_the_winner_is_kept(
    agent, server, models, project
):
    models(**{name: {"labels": ["candidate"]} for name in "abc"})
    for name, number in zip("abc", "123", strict=True):
        server.script(run(f"echo {number} > n; touch {name}"), f"Wrote {number}.", model=name)
    server.script("2", model="scripted")
    session = await agent.open(strategy="best-of-n", attended=False)
    end = await session.run_turn("make it large", until="test $(cat n) -gt 1")
    assert session.answer_of(end) == "Wrote 3."
    assert (project / "n").read_text() == "3\n"
    assert [name for name in "abc" if (project / name).exists()] == ["c"]
    choice = texts(server.requests[-1])[-1][1]
    assert "+2" in choice and "+3" in choice and "Wrote 1." not in choice


async def test_a_tree_search_backs_out_of_a_whole_branch(agent, server, project):
    steps = ["echo 1 > n; touch litter", "true", "true", "echo 2 > n", "echo 3 >> n"]
    server.script(*(part for step in steps for part in (run(step), step)))
    session = await agent.open(strategy="tree-search", attended=False)
    end = await session.run_turn("count", until="cat n; test $(cat n | tr -d '\\n') = 23")
    assert session.answer_of(end) == "echo 2 > n\n\necho 3 >> n"
    assert not (project / "litter").exists()


async def test_the_reviewer_sees_what_a_command_changed(agent, server):
    server.script(run("sed -i s/0/7/ n"), "Done.", "APPROVED")
    await (await agent.open(strategy="review", attended=False)).run_turn("go")
    assert "-0\n+7" in texts(server.requests[-1])[-1][1]
