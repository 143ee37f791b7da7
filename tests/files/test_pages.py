"""fs-read on what is not a small text file: numbered pages, huge lines, notebooks and images."""

import base64
import io
import json
import random
import re
from itertools import accumulate

import pytest
from PIL import Image

from nodwyn.egress.redact import MARKER
from nodwyn.log import events as ev
from tests.support.harness import of
from tests.support.scripted import call
from tests.tools.test_secrets import KEY, PEM


async def test_lines_are_numbered_as_an_editor_numbers_them(tools):
    tools.put("a", f"one\r\n\r\nk = '''{PEM}'''\nlast")
    after = PEM.count("\n") + 4
    page = await tools("fs-read", path="a", numbered=True)
    assert page.text == f"1:one\n2:\n3:k = '''{MARKER}'''\n{after}:last"
    assert (await tools("fs-read", path="a", offset=-1)).text == f"{after}:last"


@pytest.mark.parametrize("repeats", [3000, 500_000], ids=["in memory", "from the disk"])
async def test_a_huge_line_is_skipped_until_it_is_asked_for(tools, repeats):
    tools.put("a", f"first\n{'日本語' * repeats}!\nlast\n")
    first, cut, last = (await tools("fs-read", path="a")).text.splitlines()
    assert (first, last) == ("1:first", "3:last")
    start, column = re.fullmatch(r"2:(\w+)… \[.* offset=2, column=(\d+)\]", cut).groups()
    more = await tools("fs-read", path="a", offset=2, column=int(column), numbered=False)
    assert (start + more.text).startswith("日本語" * 1000)
    assert "the line goes on" in more.text


async def test_following_the_columns_gives_a_whole_line(tools):
    tools.put("a", line := "日本語é" * 2000)
    got, place = "", {"limit": 1}
    while True:
        text = (await tools("fs-read", max_bytes=3000, path="a", numbered=False, **place)).text
        text, _, column = text.partition("\n[the line goes on; continue with offset=1, column=")
        got += text
        if not column:
            break
        place = {"column": int(column[:-1])}
    assert got == line


@pytest.mark.parametrize("indent", [1, None])
async def test_a_notebooks_code_comes_in_one_read_and_can_be_edited(tools, indent):
    plot = {"data": {"image/png": "iVBOR" * 40_000}}
    log = {"text": [f"epoch {n}\n" for n in range(5000)]}
    outputs = [[plot], [log], [plot], [{"text": ["small"]}]]
    cells = [{"outputs": o, "source": [f"CODE_{n} = 1"]} for n, o in enumerate(outputs)]
    path = tools.put("a.ipynb", text := json.dumps({"cells": cells}, indent=indent))
    page = (await tools("fs-read", path="a.ipynb")).text
    assert re.findall(r"CODE_\d|small", page) == ["CODE_0", "CODE_1", "CODE_2", "small", "CODE_3"]
    number = re.search(r"(\d+):.*CODE_3", page)[1]
    assert int(number) == text[: text.index("CODE_3")].count("\n") + 1
    offset, column = map(int, re.findall(r"offset=(\d+), column=(\d+)", page)[1])
    assert (
        "epoch 200" in (await tools("fs-read", path="a.ipynb", offset=offset, column=column)).text
    )
    assert (await tools("fs-write", path="a.ipynb", content="{}")).status == "error"
    await tools("fs-edit", path="a.ipynb", old="CODE_3 = 1", new="CODE_3 = 2")
    assert path.read_text() == text.replace("CODE_3 = 1", "CODE_3 = 2")


def picture(size, kind="PNG"):
    noise = random.Random(1).randbytes(size[0] * size[1])
    Image.frombytes("L", size, noise).save(out := io.BytesIO(), kind)
    return out.getvalue()


def images_sent(request):
    return [base64.b64decode(data) for data in re.findall(rb"base64,([^\"]+)", request.body)]


async def test_a_model_with_vision_sees_an_image_scaled_to_fit(agent, configure, server, project):
    configure(vision=True)
    small = picture((8, 8), "JPEG")
    files = {"small": small, "tall": picture((30, 9000)), "cut": picture((90, 90))[:999]}
    for name, data in files.items():
        (project / name).write_bytes(data)
    server.script(*(call("fs-read", path=name) for name in files), "ok")
    session = await agent.open(yes=True)
    await session.run_turn("look")
    texts = [result.text for result in of(session, ev.ToolResult)]
    assert texts[:2] == ["[image small, 8x8]", "[image tall, 30x9000, shown at 7x2000]"]
    assert "damaged" in texts[2]
    first, second = images_sent(server.requests[-1])
    assert (first, Image.open(io.BytesIO(second)).size) == (small, (7, 2000))


@pytest.mark.parametrize(("vision", "words"), [(False, "not take images"), (True, "--yes")])
async def test_an_image_needs_vision_and_consent(agent, configure, server, project, vision, words):
    configure(vision=vision)
    (project / "a.png").write_bytes(picture((8, 8)))
    server.script(call("fs-read", path="a.png"), "ok")
    await (await agent.open(attended=False)).run_turn("look")
    assert words in server.requests[-1].messages[-1]["content"]
    assert not images_sent(server.requests[-1])


@pytest.mark.parametrize("seed", range(4))
async def test_pages_of_any_size_number_every_line_rightly(tools, seed):
    choose = random.Random(seed)
    kinds = ["", "é x", "y" * 70, f"k = '{KEY}'", PEM, "日" * 700, "z" * 9000, "\r"]
    lines = choose.choices(kinds, [9, 9, 9, 1, 1, 1, 1, 1], k=150)
    tools.put("a", "\n".join([*lines, "end"]))
    numbers = accumulate((line.count("\n") + 1 for line in lines), initial=1)
    secretless = {PEM: MARKER, kinds[3]: f"k = '{MARKER}'", "\r": ""}
    expected = {n: secretless.get(t, t) for n, t in zip(numbers, [*lines, "end"], strict=True)}
    got, offset = {}, ["1"]
    while offset:
        args = {"offset": int(offset[0]), "limit": choose.choice([None, 2, 30])}
        text = (await tools("fs-read", choose.choice([2600, 6000]), path="a", **args)).text
        got |= {int(n): line for n, line in re.findall(r"(?m)^(\d+):(.*)", text)}
        offset = re.findall(r"continue with offset=(\d+)\]", text)
    assert {n: "z" * 9000 if "z… [" in line else line for n, line in got.items()} == expected
