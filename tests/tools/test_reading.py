import json
import os
import re
import socket

import pytest

from nodwyn.log.events import ConfirmAnswer
from nodwyn.tools.specs import SPECS


def test_the_specs_fit_their_share_of_the_first_request():
    tools = [
        {
            "type": "function",
            "function": {"name": s.name, "description": s.description, "parameters": s.parameters},
        }
        for s in SPECS
    ]
    assert len(json.dumps(tools, separators=(",", ":"))) <= 2050


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"a\nb\n", "a\nb\n"),
        (b"\xef\xbb\xbfa\r\nb", "a\nb"),
        ("д\u2028日本\n".encode(), "д\u2028日本\n"),
        (b"", "[the file is empty]"),
    ],
)
async def test_a_small_file_comes_back_as_its_text(tools, data, text):
    path = tools.put("a.txt", data)
    assert (await tools("fs-read", path="a.txt")).text == text
    assert (await tools("fs-read", path=str(path), offset=1, numbered=False)).text == text


@pytest.mark.parametrize(
    "content",
    [
        "".join(f"line {n} é\r\n" for n in range(900)),
        "".join(f"{n} {'x' * 900}\n" for n in range(400)),
    ],
    ids=["many lines", "read in a thread"],
)
async def test_following_the_pages_gives_the_whole_file(tools, content):
    tools.put("a", content)
    got, place = "", {}
    while True:
        text = (await tools("fs-read", max_bytes=3000, path="a", numbered=False, **place)).text
        footer = re.search(r"\n\[.*continue with (.*)\]$", text)
        if not footer:
            break
        place = {key: int(n) for key, n in re.findall(r"(\w+)=(\d+)", footer[1])}
        got += text[: footer.start()] + ("" if "column" in place else "\n")
    assert got + text == content.replace("\r\n", "\n")


async def test_offset_and_limit_choose_lines(tools):
    tools.put("a", "".join(f"{n}\n" for n in range(1, 11)))
    page = await tools("fs-read", path="a", offset="3", limit=2)
    assert page.text == "3:3\n4:4\n[lines 3 to 4 of 10 lines; continue with offset=5]"
    assert (await tools("fs-read", path="a", offset=-2)).text == "9:9\n10:10\n"
    assert (await tools("fs-read", path="a", offset=-99, limit=1)).text.startswith("1:1\n[")
    assert "has 10 lines" in (await tools("fs-read", path="a", offset=11)).text


async def test_both_ends_of_a_gigabyte_file_can_be_read(tools):
    with tools.put("big", "first\n" * 20_000).open("r+b") as stream:
        stream.seek(1 << 30)
        stream.write(b"\nlast\n")
    assert (await tools("fs-read", path="big", limit=1)).text.startswith("1:first\n[lines 1 to 1")
    assert (await tools("fs-read", path="big", offset=-1)).text == "-1:last\n"
    assert "Use a command" in (await tools("fs-edit", path="big", old="last", new="x")).text


async def test_what_is_not_a_text_file_is_named(tools, monkeypatch):
    os.mkfifo(tools.root / "pipe")
    monkeypatch.chdir(tools.root)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    tools.put("image", b"\x89PNG\0\0")
    tools.put("wide", "text".encode("utf-16"))
    tools.put("main.py", "")
    (tools.root / "loop").symlink_to("loop")
    for path, words in {
        "pipe": "a named pipe",
        "socket": "a socket",
        "image": "binary file of 6 bytes",
        "wide": "UTF-16",
        "mian.py": "did you mean main.py",
        "main.py/x": "Not a directory",
        "loop": "symbolic links",
        "x" * 5000: "too long",
        "a\0": "must name a file",
    }.items():
        for outcome in [
            await tools("fs-read", path=path),
            await tools("fs-edit", path=path, old="a", new="b"),
        ]:
            assert outcome.status == "error"
            assert words in outcome.text


async def test_a_device_is_not_opened(open_tools):
    assert "a device" in (await open_tools(root="/dev")("fs-read", path="zero")).text


async def test_a_folder_is_listed_in_pages(tools):
    tools.put("src/a", "")
    tools.put(os.fsdecode(b"\xff"), "")
    assert (await tools("fs-read", path=".")).text == "src/\n\ufffd"
    assert "continue with offset=2" in (await tools("fs-read", path=".", limit=1)).text


async def test_file_tools_stay_inside_the_project(tools, tmp_path):
    outside = tmp_path / "project-other"
    outside.mkdir()
    (outside / "a").write_text("private")
    (tools.root / "link").symlink_to(outside)
    (tools.root / "dangling").symlink_to(outside / "new")
    for path in ["../project-other/a", str(outside / "a"), "link/a", "link/new", "dangling", "~/a"]:
        assert "outside the project" in (await tools("fs-read", path=path)).text
        assert "outside the project" in (await tools("fs-write", path=path, content="x")).text
    assert [path.read_text() for path in outside.iterdir()] == ["private"]


async def test_a_link_made_after_the_check_is_not_followed(tools, tmp_path):
    (tmp_path / "outside").mkdir()

    async def swap_then_agree(confirm):
        (tools.root / ".nodwyn").symlink_to(tmp_path / "outside")
        return ConfirmAnswer(confirm.seq, "yes")

    tools.approvals.ask = swap_then_agree
    assert (await tools("fs-write", path=".nodwyn/a", content="x")).status == "error"
    assert not list((tmp_path / "outside").iterdir())


async def test_nodwyns_own_folders_are_closed_even_inside_the_project(open_tools, home, project):
    tools = open_tools(paths=home.under(project / "state"))
    tools.put("state/config.toml", "# mine")
    assert "own folders" in (await tools("fs-read", path="state/config.toml")).text
    assert "own folders" in (await tools("fs-write", path="state/init.scm", content="")).text


@pytest.mark.parametrize(
    "args",
    ['{"path":', "[]", "{}", '{"path":1}', '{"file":"a"}', '{"path":"\\ud83d"}', "[" * 99_999],
    ids=lambda args: args[:20],
)
async def test_bad_arguments_say_what_the_tool_takes(tools, args):
    outcome = await tools.box.run("fs-read", args, tools.use())
    assert outcome.status == "error"
    assert "{path, offset?, limit?, column?, numbered?}" in outcome.text


async def test_an_unknown_tool_suggests_the_nearest(tools):
    assert "did you mean fs-read" in (await tools("fs_read", path="a")).text
