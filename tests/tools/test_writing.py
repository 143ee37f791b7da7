import os
import subprocess

import pytest
import trio
from hypothesis import assume, given
from hypothesis import strategies as st

from nodwyn.egress.redact import Redactor
from nodwyn.errors import Halt
from nodwyn.log.events import ConfirmAnswer
from nodwyn.tools.call import ToolError
from nodwyn.tools.files.editing.document import Document
from nodwyn.tools.specs import Replacement
from tests.support.needs import need
from tests.tools.conftest import names_in


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\n", "a\nb", "x\ny", b"x\r\ny\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny\r\nz", b"x\r\ny\r\nz\r\n"),
        (b"a\nb\r\nc\n", "a\nb", "x\ny", b"x\ny\r\nc\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"\xef\xbb\xbfa=1\n", "a=1", "a=2", b"\xef\xbb\xbfa=2\n"),
        (b"# \xa9\nx=1\n", "x=1", "x=2", b"# \xa9\nx=2\n"),
        (b"x=1 # \xa9\xe9\n", "x=1", "x=2", b"x=2 # \xa9\xe9\n"),
        (b"a\nb\nc\n", "a\n", "a", b"ab\nc\n"),
        (b"a\nb\n", "a\nb\n", "", b""),
        ("é\u2028\x0cb\n".encode(), "b", r"\1$&", "é\u2028\x0c\\1$&\n".encode()),
    ],
)
async def test_an_edit_keeps_every_other_byte(tools, before, old, new, after):
    path = tools.put("a", before)
    assert (await tools("fs-edit", path="a", old=old, new=new)).status == "ok"
    assert path.read_bytes() == after
    assert tools.syncs == [1]
    assert not tools.asked


TEXT = st.text("ab\né", max_size=12)


@given(TEXT, TEXT, TEXT, TEXT, st.sampled_from(["\n", "\r\n"]))
def test_an_edit_is_a_plain_replacement_in_the_files_own_endings(start, old, end, new, ending):
    text = start + old + end
    assume(old and old != new and "\n" in text)
    document = Document(text.replace("\n", ending).encode(), Redactor())
    hunks, *_ = document.replace([Replacement(old, new, True)])
    assert document.apply(hunks) == text.replace(old, new).replace("\n", ending).encode()


@given(st.binary(max_size=40) | st.text("a\r\n\ufeff", max_size=12).map(str.encode))
def test_writing_back_what_was_read_changes_nothing(data):
    document = Document(data, Redactor())
    assert document.apply(document.rewrite(document.view.text.decode())) == data


def test_bytes_that_are_not_utf8_are_never_guessed_at():
    document = Document("éé ".encode() + b"\xa9 and \xe9\n", Redactor())
    with pytest.raises(ToolError, match="not UTF-8"):
        document.apply(document.rewrite("only \ufffd\n"))


async def test_an_edit_that_is_not_clear_says_what_to_do(tools):
    path = tools.put("a", "def f():\n\treturn 1\nx = 0\nx = 0\naaa\n")
    before = path.read_bytes()
    for old, words in {
        "x = 0": "2 times (lines 3, 4)",
        "aa": "2 times",
        "def f():\n    return 1": "at line 1:\ndef f():\n\treturn 1",
        "nothing like it": "Read the file again",
        "": "old is empty",
        "y": "are the same",
    }.items():
        assert words in (await tools("fs-edit", path="a", old=old, new="y")).text
    assert path.read_bytes() == before
    assert "2 places" in (await tools("fs-edit", path="a", old="x =", new="y =", all=True)).text


async def test_the_diff_is_one_that_git_can_apply(tools):
    lines = "".join(f"line {n}\n" for n in range(40)) + "end"
    path = tools.put("a", lines)
    content = lines.replace("line 2\n", "").replace("line 30", "x\ny") + "\n"
    await tools("fs-read", path="a")
    outcome = await tools("fs-write", path="a", content=content)
    path.write_text(lines)
    subprocess.run([need("git"), "apply"], input=outcome.diff.encode(), cwd=tools.root, check=True)
    assert path.read_text() == content


async def test_a_write_keeps_the_mode_the_link_the_bom_and_the_endings(tools):
    path = tools.put("real", b"\xef\xbb\xbfa\r\n")
    path.chmod(0o751)
    (tools.root / "link").symlink_to("real")
    await tools("fs-read", path="real")
    await tools("fs-write", path="link", content="b\nc\n")
    assert path.read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"
    assert path.stat().st_mode & 0o777 == 0o751
    assert names_in(tools.root) == ["link", "real"]
    assert (tools.root / "link").is_symlink()


async def test_a_failed_write_leaves_the_old_file(tools, monkeypatch):
    path = tools.put("a", "old")

    def full(draft, name, replace=os.replace, **folders):
        if name == "a":  # the checkpoints are on another disk
            raise OSError(28, "No space left on device", draft)
        replace(draft, name, **folders)

    await tools("fs-read", path="a")
    with monkeypatch.context() as patched:
        patched.setattr(os, "replace", full)
        outcome = await tools("fs-write", path="a", content="new")
    assert outcome.text == "No space left on device: a"
    assert (names_in(tools.root), path.read_text()) == (["a"], "old")


async def test_a_write_that_changes_nothing_says_why(tools):
    tools.put("a", b"a\r\n")
    assert "only a command can change" in (await tools("fs-write", path="a", content="a\n")).text
    half = await tools("fs-write", path="b", content="😀 \ud83d")
    assert "\\ud83d is only half of a character" in half.text
    assert names_in(tools.root) == ["a"]


async def test_a_failed_log_write_stops_the_change_and_the_turn(tools):
    async def fail(path=None):
        raise Halt("disk full", kind="log")

    use = tools.use()
    use.before_effect = fail
    with pytest.raises(Halt):
        await tools.box.run("fs-write", '{"path":"a","content":"b"}', use)
    assert not names_in(tools.root)


async def test_edits_from_parallel_branches_all_land(tools):
    path = tools.put("a", "".join(f"<{n}>\n" for n in range(8)))

    async def edit(n):
        await tools("fs-edit", path="a", old=f"<{n}>", new=f"[{n}]")

    async with trio.open_nursery() as nursery:
        for n in range(8):
            nursery.start_soon(edit, n)
    assert path.read_text() == "".join(f"[{n}]\n" for n in range(8))


@pytest.mark.parametrize(
    "path",
    [
        ".git/config",
        "vendor/.GIT/hooks/x",
        ".nodwyn/init.scm",
        "loop.scm",
        "to-loop",
        "hooks/pre-commit",
        ".env",
    ],
)
async def test_only_a_person_allows_a_write_to_a_guarded_file(tools, path):
    tools.box.project.protected = {tools.root / "loop.scm"}
    (tools.root / "to-loop").symlink_to("loop.scm")
    (tools.root / ".git").mkdir()
    (tools.root / ".git/hooks").symlink_to("../hooks")
    ask = tools.approvals.ask
    tools.unattended(yes=True, no_sandbox=True)
    assert (await tools("fs-write", path=path, content="x\n")).status == "declined"
    assert not (tools.root / path).exists()
    tools.approvals.ask, tools.answer = ask, "always"
    await tools("fs-write", path=path, content="x\n")
    await tools("fs-edit", path=path, old="x", new="y")
    assert (tools.root / path).read_text() == "y\n"
    assert [confirm.detail[-3:] for confirm in tools.asked] == ["+x\n", "+y\n"]


async def test_a_file_that_changes_while_the_user_is_asked_is_left_alone(tools):
    path = tools.put(".nodwyn/init.scm", "old")

    async def edit_then_agree(confirm):
        path.write_text("the user's")
        return ConfirmAnswer(confirm.seq, "yes")

    await tools("fs-read", path=str(path))
    tools.approvals.ask = edit_then_agree
    assert (await tools("fs-write", path=str(path), content="new")).status == "error"
    assert path.read_text() == "the user's"
