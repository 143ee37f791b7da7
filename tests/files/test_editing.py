import os
import struct
import subprocess
import sys
import tracemalloc

import pytest
import trio
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from nodwyn.egress.redact import MARKER, Redactor
from nodwyn.tools.files.editing import view
from nodwyn.tools.files.editing.document import Document
from nodwyn.tools.specs import Replacement
from tests.support.needs import lacking, need
from tests.support.scripted import call

KEY = "sk-" + "a1B2" * 10


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.text("ab\né😀", min_size=1, max_size=40), st.sampled_from(["\n", "\r\n"]), st.data())
def test_edits_in_turn_are_plain_replacements(text, ending, data):
    """With tiny blocks, so that changes meet their edges and the breaks in long lines."""
    assume("\n" in text)
    edits, expected = [], text
    for _ in range(data.draw(st.integers(1, 4))):
        assume(expected)
        start = data.draw(st.integers(0, len(expected) - 1))
        old = expected[start : start + data.draw(st.integers(1, 6))]
        new = data.draw(st.text("abc\né", max_size=5).filter(old.__ne__))
        edits.append(Replacement(old, new, True))
        expected = expected.replace(old, new)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(view, "BLOCK_BYTES", data.draw(st.sampled_from([6, 8192])))
        document = Document(text.replace("\n", ending).encode(), Redactor())
        hunks, *_ = document.replace(edits)
        assert document.apply(hunks) == expected.replace("\n", ending).encode()


async def test_several_edits_give_one_diff_that_git_applies(tools):
    lines = "".join(f"line {n}\n" for n in range(9000))
    path = tools.put("a", lines)
    edits = [("line 8000\n", ""), ("line 1\n", "one\n1\n"), ("one", "uno"), ("line 6\n", "six\n")]
    outcome = await tools("fs-edit", path="a", edits=[{"old": o, "new": n} for o, n in edits])
    edited = path.read_text()
    assert outcome.text == "Edited a in 4 places."
    assert edited.startswith("line 0\nuno\n1\nline 2\n")
    assert outcome.diff.count("@@ -") == 2
    path.write_text(lines)
    subprocess.run([need("git"), "apply"], input=outcome.diff.encode(), cwd=tools.root, check=True)
    assert path.read_text() == edited


async def test_one_edit_that_fails_stops_all(tools):
    path = tools.put("a", "a\nb\nb\n")
    outcome = await tools(
        "fs-edit", path="a", edits='[{"old":"a","new":"\\n"},{"old":"b","new":""}]'
    )
    assert "edit 2 of 2 failed: old occurs 2 times (lines 2, 3)" in outcome.text
    assert "line numbers" in (await tools("fs-edit", path="a", old="1:a\n2:b", new="")).text
    assert "takes old and new" in (await tools("fs-edit", path="a", old="a")).text
    assert (path.read_text(), tools.syncs) == ("a\nb\nb\n", [])


async def test_a_json_files_value_is_taken_for_its_text(tools):
    await tools("fs-write", path="a.json", content={"é": [1]})
    assert (tools.root / "a.json").read_text() == '{\n  "é": [\n    1\n  ]\n}\n'
    assert "must be a string" in (await tools("fs-write", path="a.py", content=["x"])).text


@pytest.mark.parametrize(
    ("codec", "name", "comment", "added"),
    [
        ("gbk", "GBK", "订单超时后自动取消，库存不足时通知用户。", "当前数量"),
        ("shift_jis", "Shift-JIS", "表示する能力のテスト", "ソートする"),
        ("latin-1", "Latin-1", "Größe der Datei ändern", "überall"),
        ("cp1251", "Windows-1251", "Привет, это проверка", "ещё"),
    ],
)
async def test_a_legacy_file_is_read_and_edited_in_its_encoding(tools, codec, name, comment, added):
    text = f"// {comment}\r\nsep = '\\'\r\nkey = '{KEY}'\r\n"
    path = tools.put("a.c", text.encode(codec))
    for args in ({}, {"offset": 1}):
        page = (await tools("fs-read", path="a.c", **args)).text
        assert f"// {comment}\n" in page
        assert MARKER in page
        assert f"[not UTF-8; read as {name}" in page
    # In Shift-JIS, the second byte of 表 and of 能 is that of a backslash.
    edits = [{"old": "\\", "new": "/"}, {"old": "key", "new": f"/* {added} */ key"}]
    assert (await tools("fs-edit", path="a.c", edits=edits)).status == "ok"
    expected = text.replace("\\", "/").replace("key", f"/* {added} */ key").encode(codec)
    assert path.read_bytes() == expected
    refusal = await tools("fs-edit", path="a.c", old="sep", new="😀")
    assert name in refusal.text
    assert path.read_bytes() == expected


async def test_an_encoding_that_is_only_guessed_takes_no_new_character(tools):
    path = tools.put("a", b"Caf\xe9\nold\n")
    assert "which is a guess" in (await tools("fs-read", path="a")).text
    assert "only a guess" in (await tools("fs-edit", path="a", old="old", new="ñ")).text
    await tools("fs-edit", path="a", old="old", new="né")
    assert path.read_bytes() == b"Caf\xe9\nn\xe9\n"


async def test_a_stray_byte_leaves_a_file_utf8(tools):
    path = tools.put("a", "日本語です x ".encode() + b"\xff\n")
    assert (await tools("fs-read", path="a")).text.startswith("日本語です x \ufffd\n[")
    await tools("fs-edit", path="a", old="x", new="é")
    assert path.read_bytes() == "日本語です é ".encode() + b"\xff\n"


@pytest.mark.parametrize("new", ["", "a much longer text"])
async def test_an_edit_keeps_hard_links(tools, new):
    path = tools.put("a", "old\n")
    os.link(path, other := tools.root / "b")
    await tools("fs-edit", path="a", old="old", new=new)
    assert other.read_text() == f"{new}\n"
    assert path.samefile(other)


async def test_an_edit_of_a_package_leaves_the_shared_store_alone(tools, tmp_path):
    os.link(tools.put("node_modules/x/a.js", "old"), store := tmp_path / "store")
    outcome = await tools("fs-edit", path="node_modules/x/a.js", old="old", new="new")
    assert "hard link" in outcome.text
    assert (store.read_text(), (tools.root / "node_modules/x/a.js").read_text()) == ("old", "new")


def acl(*rules):
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *rule) for rule in rules)


async def test_an_edit_neither_drops_nor_adds_an_acl_or_an_attribute(tools):
    rules = acl((1, 6, -1), (2, 6, 1234), (4, 0, -1), (16, 6, -1), (32, 0, -1))
    paths = [tools.put(name, "old") for name in ("acl", "tagged", "shared/plain")]
    try:
        os.setxattr(paths[0], "system.posix_acl_access", rules)
        os.setxattr(paths[1], "user.tag", b"v")
        os.setxattr(paths[2].parent, "system.posix_acl_default", rules)
    except OSError:
        lacking("a file system with ACLs and extended attributes")
    for path in paths:
        before = {name: os.getxattr(path, name) for name in os.listxattr(path)}
        await tools("fs-edit", path=str(path), old="old", new="new")
        assert {name: os.getxattr(path, name) for name in os.listxattr(path)} == before
        assert path.read_text() == "new"


async def test_a_full_disk_leaves_a_linked_file_whole(tools, monkeypatch):
    os.link(path := tools.put("a", "old"), tools.root / "b")
    pwrite = os.pwrite

    def one_more_byte(file, data, offset):
        if offset > 3:
            raise OSError(28, "No space left on device")
        return pwrite(file, data[:1], offset)

    monkeypatch.setattr(os, "pwrite", one_more_byte)
    outcome = await tools("fs-edit", path="a", old="old", new="longer")
    assert (outcome.text, path.read_text()) == ("No space left on device: a", "old")


async def test_a_read_only_file_is_left_alone_even_by_root(tools):
    tools.put("a", "old").chmod(0o444)
    assert "read-only" in (await tools("fs-edit", path="a", old="old", new="new")).text


async def test_sessions_in_one_process_or_two_lose_no_edit(open_tools, configure, server, project):
    configure()
    count = 10
    (path := project / "f").write_text(
        "".join(f"{t}{n}=old;\n" for t in "abc" for n in range(count))
    )
    edits = {t: [(f"{t}{n}=old", f"{t}{n}=new") for n in range(count)] for t in "abc"}
    server.script(*(call("fs-edit", path="f", old=o, new=n) for o, n in edits["c"]), "done")

    async def edit(tools, pairs):
        while "c0=new" not in path.read_text():
            await trio.sleep(0.005)
        for old, new in pairs:
            assert (await tools("fs-edit", path="f", old=old, new=new)).status == "ok"

    async with trio.open_nursery() as nursery:
        for name in "ab":
            nursery.start_soon(edit, open_tools(), edits[name])
        command = [sys.executable, "-m", "nodwyn", "run", "go"]
        await trio.run_process(command, cwd=project, capture_stdout=True, capture_stderr=True)
    assert path.read_text().count("=new") == 3 * count


@pytest.mark.parametrize("ending", ["\r\n", ""], ids=["short lines", "one line"])
async def test_an_edit_takes_a_few_times_the_files_size(tools, ending):
    size = len(data := f"😀 '{KEY}' old;{ending}".encode() + f"a = 1;{ending}".encode() * 400_000)
    path = tools.put("a", data)
    await tools("fs-write", path="warm", content="up")
    tracemalloc.start()
    await tools("fs-edit", path="a", old="old", new="new")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert path.read_bytes() == data.replace(b"old", b"new")
    assert peak < 4 * size
