import os
import random
import re
import subprocess

import pytest

from nodwyn.tools.files.search import tool as search
from tests.support.needs import need


@pytest.fixture(params=["ripgrep", "python"])
def engine(request, monkeypatch):
    if request.param == "ripgrep":
        need("rg")
    else:
        monkeypatch.setattr(search, "find_program", lambda *_: None)


async def find(tools, **args):
    return (await tools("fs-search", **args)).text.split("\n")


async def test_ignore_files_nest_and_nothing_private_is_searched(open_tools, home, project, engine):
    tools = open_tools(paths=home.under(project / "state"))
    (project.parent / ".gitignore").write_text("*")  # of no repository
    tools.put(".gitignore", "*.log\r\n/build\r\ncache/\r\n")
    tools.put("src/.gitignore", "!keep.log\ngen.py\n")
    shown = [".github/ci.yml", "gen.py", "src/build/a", "src/keep.log", "src-x/cache"]
    hidden = ["a.log", "build/a", "src/gen.py", "src/cache/a", ".env", "state/x", "src/x.pem"]
    for name in shown + hidden:
        tools.put(name, "needle\n")
    tools.put("binary", b"needle\n\0")
    os.mkfifo(project / "pipe")
    (project / "link").symlink_to("gen.py")
    assert await find(tools, pattern="needle") == [f"{name}:1:needle" for name in shown]
    assert await find(tools, glob="*.log") == ["src/keep.log"]
    assert "state/x" not in await find(tools)


async def test_globs_select_files(tools, engine):
    for name in ["a.py", "b.ts", "src/c.py", "src/deep/d.tsx", "x/src/e.py"]:
        tools.put(name, "")
    for glob, names in {
        "*.py": ["a.py", "src/c.py", "x/src/e.py"],
        "**/*.{ts,tsx}": ["b.ts", "src/deep/d.tsx"],
        "./src": ["src/c.py", "src/deep/d.tsx"],
        f"{tools.root}/src/*.py": ["src/c.py"],
        "src/deep/*": ["src/deep/d.tsx"],
        "src/": ["src/c.py", "src/deep/d.tsx", "x/src/e.py"],
        "!*.py": ["b.ts", "src/deep/d.tsx"],
    }.items():
        assert await find(tools, glob=glob) == names


async def test_files_as_people_save_them_are_searched_alike(tools, engine):
    tools.put("bom", b"\xef\xbb\xbfone\r\ntwo\r\nno\r\n")
    tools.put("latin", b"caf\xe9 two")
    tools.put("long", "é" * 5000 + " two " + "é" * 5000)
    tools.put(os.fsdecode(b"z\xff:-"), "-two\n")
    found = await find(tools, pattern=r"^one$|two\b")
    assert found[:3] == ["bom:1:one", "bom:2:two", "latin:1:café two"]
    assert re.fullmatch("long:1:…é{20,40} two é{70,100}…", found[3])
    assert found[4:] == ["z\ufffd:-:1:-two"]
    assert await find(tools, pattern="-t[[:alpha:]]o") == found[4:]
    assert await find(tools, pattern="(?i)(?<=O)NE") == ["bom:1:one"]


async def test_many_hits_give_the_first_and_a_count(tools, engine):
    for n in range(60):
        tools.put(f"{n:02}", "hit\n" * 50)
    found = await find(tools, pattern="hit", max_bytes=500)
    assert found[:-1] == [f"00:{n}:hit" for n in range(1, len(found))]
    assert f"{len(found) - 1} of over 2000 matches" in found[-1]


@pytest.mark.parametrize("seed", range(3))
async def test_the_files_are_those_that_git_does_not_ignore(open_tools, project, engine, seed):
    choose = random.Random(seed)
    subprocess.run([need("git"), "init", "-q"], cwd=project, check=True)
    tools = open_tools(root=project / "app")
    rules = [
        "a",
        "/b",
        "c/",
        "*.o",
        "!x.o",
        "!a",
        "**/b/c",
        "a/**",
        "!*/",
        "b/*",
        "!b/c",
        "x.?",
        "[ab]/y",
        "!c/",
        "!y",
    ]
    for folder in ["", "a/", "b/", "c/", "a/b/", "b/c/", "c/a/", "a/b/c/"]:
        for name in ["x.o", "y", "z.o"]:
            tools.put(folder + name, "")
        tools.put(folder + ".gitignore", "\n".join(choose.sample(rules, 2)))
    (project / ".gitignore").write_text("z.o\n")
    (project / ".git/info").mkdir(exist_ok=True)
    (project / ".git/info/exclude").write_text("y\n")
    command = ["git", "-c", "core.excludesFile=", "ls-files", "--others", "--exclude-standard"]
    expected = subprocess.check_output(command, cwd=tools.root, text=True).split()
    assert sorted(await find(tools)) == sorted(expected)


async def test_a_runaway_pattern_is_stopped(tools, monkeypatch):
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0.5)
    tools.put("a", "a" * 80 + "!")
    assert "stopped after" in (await tools("fs-search", pattern="(?=a)(a|aa)+$")).text


async def test_bad_patterns_and_empty_results_are_explained(tools):
    assert "not a regular expression" in (await tools("fs-search", pattern="f(")).text
    assert "outside the project" in (await tools("fs-search", glob="/etc/*")).text
    assert "alternatives" in (await tools("fs-search", glob="{a,b}" * 30)).text
    assert "No matches" in (await tools("fs-search", pattern="x")).text


@pytest.mark.parametrize(("pattern", "advice"), [(r"a\nb", "span lines"), (r"a\|b", "write a|b")])
async def test_a_pattern_that_misleads_gets_advice(tools, pattern, advice):
    tools.put("a", "a\nb\n")
    assert advice in (await tools("fs-search", pattern=pattern)).text
