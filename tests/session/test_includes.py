"""(include "neighbour.scm"): loading, the log, reloading, protection and trust."""

from hashlib import sha256

import pytest

from nodwyn.errors import NodwynError
from nodwyn.scripting import includes
from nodwyn.scripting.includes import read_strategy
from nodwyn.scripting.sources import project_strategy, user_files
from tests.support.scripted import call


def write(folder, **texts):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / f"{name}.scm").write_text(text)
    return folder / f"{next(iter(texts))}.scm"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('(include "a.scm" "b.scm")', ["a", "b"]),
        ('\ufeff( include ; why\r\n "a.scm")\r\n(include "./a.scm")', ["a"]),
        ('(list #\\( #\\" #\\; "(\\"" \'|(|) (include "a.scm" #;"x.scm")', ["a"]),
        ('#| #| |# (include "x.scm") |# #;(include "x.scm") (include "b.scm")', ["b"]),
        ('; (include "x.scm")\n\'(include "x.scm") (list (include "x.scm")) "(include \\"x', []),
    ],
)
def test_only_real_includes_are_read(tmp_path, text, names):
    found = read_strategy(write(tmp_path, main=text, a="", b="")).includes
    assert [file.name for file in found] == [str(tmp_path / f"{name}.scm") for name in names]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"a": '\n(include "main.scm")'}, r"a\.scm:2: .*main\.scm -> a\.scm -> main\.scm"),
        ({"a": '(include "absent.scm")'}, r"a\.scm:1: include: cannot read .*absent\.scm"),
        ({"a": '(include ".env")'}, "must end in .scm"),
        ({"a": '(include "b.scm")', "b": '(include "c.scm")', "c": ""}, "nest at most 2 deep"),
        ({"a": '(include "b.scm" "c.scm" "d.scm")', "b": "", "c": "", "d": ""}, "at most 3 files"),
    ],
)
def test_a_bad_include_is_refused_with_its_line(tmp_path, monkeypatch, texts, message):
    monkeypatch.setattr(includes, "MAX_INCLUDE_DEPTH", 2)
    monkeypatch.setattr(includes, "MAX_INCLUDES", 3)
    with pytest.raises(NodwynError, match=message):
        read_strategy(write(tmp_path, main='(include "a.scm")', **texts))


async def test_an_included_file_is_reloaded_protected_and_named_in_errors(agent, server, project):
    file = write(project / "lib", words='(include "../word.scm")')
    write(project, word='(define (word) "one")')
    main = write(
        project,
        main='(include "lib/words.scm")\n'
        '(define (agent-turn request) (concat (run-rounds "control") (word)))',
    )
    server.script(call("fs-edit", path="word.scm", old="one", new="own"), "A ", "B ", "C ")
    session = await agent.open(strategy=str(main), attended=False)
    assert session.answer_of(await session.run_turn("go")) == "A one"
    assert "one" in (project / "word.scm").read_text()
    write(project, word='(define (word) "two")')
    assert session.answer_of(await session.run_turn("go")) == "B two"
    write(project, word="(define (word)\n  (car 1))")
    assert (await session.run_turn("go")).error.startswith(f"{project}/word.scm:2: car")
    for each in (main, file, project / "word.scm"):  # the log alone must rerun
        each.unlink()


def test_trust_shows_and_covers_every_included_file(cli, project):
    write(project / ".nodwyn", init='(include "../tools/more.scm")')
    more = write(project / "tools", more="; note\r(define word 1)\n")
    assert cli("trust", "--yes").stdout.splitlines() == [
        "==> .nodwyn/init.scm <==",
        '   1 | (include "../tools/more.scm")',
        "==> tools/more.scm <==",
        "   1 | ; note",
        "   2 | (define word 1)",
    ]
    assert cli("eval", "word").stdout == "1\n"
    more.write_text("(define word 2)")
    assert "not trusted" in cli("eval", "word").stderr


@pytest.mark.parametrize("path", ["../../outside.scm", "link.scm"])
def test_a_projects_include_stays_in_the_project(cli, home, project, path):
    outside = write(project.parent, outside="(define word 1)")
    write(project / ".nodwyn", init=f'(include "{path}")')
    (project / ".nodwyn/link.scm").symlink_to(outside)
    done = cli("trust", "--yes")
    assert done.returncode != 0 and "outside the project" in done.stderr
    found = user_files(home, project, [])
    assert not found.sources and "outside the project" in found.notices[0]


def test_a_file_without_includes_is_trusted_by_the_hash_of_its_bytes(home, project):
    """As the first release recorded it."""
    content = b"\xef\xbb\xbf(define word 1)\r\n"
    file = write(project / ".nodwyn", init="")
    file.write_bytes(content)
    home.trust_dir.mkdir(parents=True)
    record = home.trust_dir / sha256(bytes(file.resolve())).hexdigest()
    record.write_text(sha256(content).hexdigest())
    assert len(user_files(home, project, []).sources) == 1


async def test_a_bare_name_includes_a_shipped_strategy(agent, server, project):
    server.script("The plan.", "Done.")
    session = await agent.open('(include "plan")')
    assert session.answer_of(await session.run_turn("go")) == "Done."
    file = write(project / ".nodwyn", init='(include "plan")')
    assert project_strategy(project)[1] == file.read_bytes()
    with pytest.raises(NodwynError, match=r"with its \.scm, or one of: .*plan"):
        read_strategy(write(project, main='(include "util")'))


async def test_a_shipped_strategy_is_included_with_the_files_that_it_includes(agent, server):
    server.script("Hello.")
    session = await agent.open('(include "small") (set! batch-size (length usual-test-commands))')
    assert session.answer_of(await session.run_turn("say hello")) == "Hello."


async def test_a_file_loads_once_however_often_it_is_named(agent, home, project):
    counter = write(project, counter="(set! loads (+ loads 1))")
    home.init_file.write_text(
        f'(define loads 0) (include "{counter}" "{counter}" "plan") (define (agent-turn r) "mine")'
    )
    other = write(project, other='(include "counter.scm")')
    session = await agent.open(strategy=[str(counter), str(other), "plan"])
    assert await session.evaluate("(list loads (agent-turn 0))") == '(1 "mine")'
