"""fs-search gives the same answer with ripgrep as without, and no glob or pattern stalls it."""

import random
import subprocess

import pytest

from nodwyn.tools.files.globs import compile_glob
from nodwyn.tools.files.search import tool as search
from nodwyn.tools.files.search.matcher import Matcher
from nodwyn.tools.files.search.patterns import read_pattern
from nodwyn.tools.files.walk import Area
from tests.support.needs import need
from tests.tools.test_search import engine, find  # noqa: F401

ATOMS = r"""
    a b A é 1 _ ß - = " / < } # . \. \w \W \d \D \s \S \t \( \/ \< \- \{ { [ab] [^a] [a-z] [^\w]
    [\s1] [-a] [é-] \p{Lu} [[:^alpha:]] [a&&b] [\w-a] \B \z \A (?=a) \1
"""
GLOBS = r"* ** ** ? *a* a*b [ab] [!a]* [a-b]? *.c \[a] \#a \!a *[[:space:]]*"
REPEATS = ["", "", "", "", "*", "+", "?", "*?", "{2}", "{1,2}", "{,2}", "++"]
PIECES = [*(c.encode() for c in 'aabbAéÉ1٣_  ß-="/<.({}\t\u00a0日'), b"\xff", b"\xe9 "]


def random_pattern(choose, depth=0):
    parts = []
    for _ in range(choose.randint(1, 3)):
        if depth < 2 and choose.random() < 0.2:
            inner = "|".join(random_pattern(choose, depth + 1) for _ in range(choose.randint(1, 2)))
            parts.append(choose.choice(["(", "(?:"]) + inner + ")" + choose.choice(REPEATS))
        else:
            parts.append(choose.choice([" ", *ATOMS.split()]) + choose.choice(REPEATS))
        parts.append(r"\b" * (choose.random() < 0.1))
    start = choose.choice(["", "", "^", "(?i)" * (not depth)])
    return start + "".join(parts) + choose.choice(["", "", "$"])


async def ripgreps_hits(tools, pattern):
    """The places that the engine reports, before any text is read."""
    places = search.Places(tools.box.files._project, None)
    selection = search.Selection(places, "", "")
    argv = search.Searcher(places, selection, tools.door.redactor)._ripgrep(pattern)
    done = subprocess.run(argv, cwd=tools.root, capture_output=True)
    output = search.EngineOutput(False, lambda name: True)
    output.take(done.stdout)
    return None if done.returncode == 2 else sorted(hit[1:] for hit in output.hits)


@pytest.mark.parametrize("seed", [6])
async def test_every_pattern_that_ripgrep_is_given_means_the_same_to_both(tools, seed):
    need("rg")
    choose = random.Random(seed)
    lines = (b"".join(choose.choices(PIECES, k=choose.randint(0, 6))) for _ in range(300))
    path = tools.put("a", b"".join(line + choose.choice([b"\n", b"\r\n"]) for line in lines) + b"a")
    compared = 0
    for pattern in (random_pattern(choose) for _ in range(400)):
        if (
            read_pattern(pattern).is_plain
            and (hits := await ripgreps_hits(tools, pattern)) is not None
        ):
            own = [tuple(map(int, hit.split(b":")[:3])) for hit in Matcher(pattern).hits(str(path))]
            assert [hit[::2] for hit in own] == [hit[::2] for hit in hits], pattern
            assert own[:-1] == hits[:-1], pattern  # the last line's column may be missing
            compared += 1
    assert compared > 80


async def test_the_syntax_does_not_depend_on_the_engine(tools, engine):  # noqa: F811
    tools.put("a", '1 up\nfoo\nÉcole\nf"{e}" {\n')
    for pattern, lines in {
        "^[[:^alpha:]]": [1],
        r"\p{Lu}": [3],
        r"foo\z": [2],
        "=?foo": [2],
        '"{e}" {': [4],
        r"(?<n>o)\g<n>": [2],
    }.items():
        assert [int(hit.split(":")[1]) for hit in await find(tools, pattern=pattern)] == lines


@pytest.mark.parametrize("seed", range(2))
def test_ignore_rules_are_read_as_git_reads_them(project, seed):
    choose, git = random.Random(seed), need("git")
    subprocess.run([git, "init", "-q"], cwd=project, check=True)
    names = ["a", "b", "ab", "ba.c", "a b", "[a]", "#a", "!a", "aab"]
    for _ in range(60):
        path = project.joinpath(*choose.choices(names[:3], k=choose.randint(0, 3)))
        path.mkdir(parents=True, exist_ok=True)
        (path / choose.choice(names[3:])).touch()
    parts = [*names, *GLOBS.split()]
    for _ in range(25):
        rules = [
            choose.choice(["", "", "!", "/"])
            + "/".join(choose.choices(parts, k=choose.randint(1, 3)))
            + choose.choice(["", "", "/", " "])
            for _ in range(3)
        ]
        (project / ".gitignore").write_text("\n".join(rules))
        command = [git, "-c", "core.excludesFile=", "ls-files", "-oz", "--exclude-standard"]
        expected = subprocess.check_output(command, cwd=project, text=True).split("\0")[:-1]
        assert sorted(Area(f"{project}/").names()) == sorted(expected), rules


def test_no_glob_backtracks():
    """Each of these would outlast the test's time limit by years."""
    assert not compile_glob("*a" * 30 + "*b")("a" * 250)
    assert not compile_glob("**/a/" * 30 + "b")("a/" * 200 + "c")
    assert compile_glob("**/*a*a/" * 30 + "b")("aaa/" * 200 + "b")


async def test_a_pattern_that_eats_memory_is_stopped(tools):
    tools.put("a", "a")
    assert "smaller counts" in (await tools("fs-search", pattern="((a{999}){999}){999}")).text


async def test_a_path_narrows_a_search_and_reaches_what_is_ignored(tools, engine):  # noqa: F811
    tools.put(".gitignore", "node_modules/\ndist\n*.log\n")
    tools.put(".venv/.gitignore", "*\n")
    names = ["a.log", "b", "src/c", "src/d.log", "node_modules/x/dist/e", ".venv/lib/core.py"]
    for name in names:
        tools.put(name, "needle\n")
    for args, found in [
        ({}, ["b", "src/c"]),
        ({"path": "src"}, ["src/c"]),
        ({"glob": str(tools.root)}, ["b", "src/c"]),
        ({"glob": "node_modules/x"}, ["node_modules/x/dist/e"]),
        ({"path": "a.log"}, ["a.log"]),
        ({"path": "node_modules/x"}, ["node_modules/x/dist/e"]),
        ({"path": ".venv", "glob": "*.py"}, [".venv/lib/core.py"]),
        ({"glob": ".venv/**/core.py"}, [".venv/lib/core.py"]),
    ]:
        assert await find(tools, pattern="needle", **args) == [f"{n}:1:needle" for n in found]
    for glob in ("dist/absent/*", "b/*"):
        assert "No matches" in (await tools("fs-search", pattern="needle", glob=glob)).text
    assert "did you mean src" in (await tools("fs-search", pattern="x", path="scr")).text


async def test_context_lines_are_those_of_grep(tools, engine):  # noqa: F811
    tools.put("a", "hit\n2\n3\n4\n5\n6\nhit\nhit\n9\n10\n11\nhit")
    tools.put("b", "\n\nhit\n\n")
    for context in (1, 2, 9):
        command = ["grep", "-n", f"-C{context}", "hit", "a", "b"]
        expected = subprocess.check_output(command, cwd=tools.root, text=True).splitlines()
        assert await find(tools, pattern="hit", context=context) == expected
