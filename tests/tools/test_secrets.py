import base64
import random
import re

import pytest

from nodwyn.egress.redact import MARKER
from tests.tools.test_search import engine  # noqa: F401

KEY = "sk-" + "a1B2" * 10
OTHER = "ghp_" + "Zy9x" * 9
BODY = base64.encodebytes(random.Random(1).randbytes(1140)).decode()
PEM = "-----BEGIN " + f"PRIVATE KEY-----\n{BODY}-----END PRIVATE KEY-----"


def leaks(text):
    return any(text[at : at + 8] in KEY + BODY.replace("\n", "") for at in range(len(text) - 7))


async def test_no_page_shows_part_of_a_secret(tools):
    tools.put("a.py", f"é = '''{PEM}'''\nkey = '{KEY}'\n")
    for offset in [*range(1, 24), -3, -10]:
        page = await tools("fs-read", path="a.py", offset=offset, limit=2)
        assert MARKER in page.text
        assert not leaks(page.text)
    for column in range(1, 60):
        assert not leaks((await tools("fs-read", path="a.py", offset=23, column=column)).text)
    for size in range(130, 400, 7):
        assert not leaks((await tools("fs-read", max_bytes=size, path="a.py")).text)


async def test_search_hits_are_redacted_in_their_context(tools):
    tools.put("a.py", f"{PEM}\n" + "".join(f"{' ' * n}{KEY} end\n" for n in range(200, 240, 9)))
    for pattern in [".", ".+", "end", " end$"]:
        found = await tools("fs-search", pattern=pattern)
        assert MARKER in found.text
        assert not leaks(found.text)


@pytest.mark.parametrize(
    "guess",
    ["sk-a1B2", "'sk", "'[^s]", "'(?!s)", "('sk)+", "= '$|a1B2", "x|a1B2", re.escape(BODY[80:90])],
)
async def test_a_search_cannot_confirm_a_guess_at_a_secret(tools, guess):
    tools.put("a.txt", "x\n" * 60)  # more hits than fit, so that the rest are only counted
    results = set()
    for secret in (KEY, OTHER, PEM):
        tools.put("b.py", f"key = '{secret}'\n")
        results.add((await tools("fs-search", max_bytes=300, pattern=guess)).text)
    assert len(results) == 1


@pytest.mark.parametrize("pattern", ["key", "^key = '", "key.*# é", "'.+'", r"# \w$"])
async def test_the_text_around_a_secret_is_found(tools, engine, pattern):  # noqa: F811
    tools.put("a.py", f"\ufeffkey = '{KEY}'  # é\r\n")
    found = await tools("fs-search", pattern=pattern)
    assert found.text == f"a.py:1:key = '{MARKER}'  # é"


@pytest.mark.parametrize("gap", [0, 1, 9])
async def test_the_diff_of_a_change_near_a_private_key_shows_none_of_it(agent, project, gap):
    """In its context lines, or in the line that git puts in a hunk's heading."""
    (project / "a.py").write_text(f"  key = '''{PEM}'''\n" + "\n" * gap + "retries = 1\n")
    edit = """(call-tool "shell-exec" '((command . "sed -i '$s/1/2/' a.py")))"""
    session, end = await agent.turn(f"{edit} (changes)", yes=True, no_sandbox=True)
    assert "-retries = 1\n+retries = 2\n" in end.answer and MARKER in end.answer
    assert not leaks(repr(session.events))


@pytest.mark.usefixtures("either_view")
async def test_a_commands_output_is_redacted_before_it_is_cut_or_kept(tools):
    tools.unattended(yes=True, no_sandbox=True)
    tools.put("a", f"{PEM}\n{KEY}\n" * 300)
    outcome = await tools.sh(f"cat a; printf 'sk-\\033[31m%s' {KEY[3:]}", max_bytes=1000)
    assert not leaks(outcome.text)
    with open(re.search(r"fs-read (\S+)", outcome.text)[1]) as kept:  # noqa: PTH123
        assert kept.read().split("\n") == [MARKER] * 601


async def test_writing_back_a_redacted_file_keeps_its_secrets(tools):
    path = tools.put("a.py", f"a = '{KEY}'\nb = '{OTHER}'\npem = '''{PEM}'''\nn = 1\n")
    a, b, pem, _ = (await tools("fs-read", path="a.py")).text.splitlines()
    outcome = await tools("fs-write", path="a.py", content=f"n = 2\n  {b}\n{pem}\n{a}\n")
    assert path.read_text() == f"n = 2\n  b = '{OTHER}'\npem = '''{PEM}'''\na = '{KEY}'\n"
    assert not leaks(outcome.diff)


async def test_a_line_with_a_secret_can_be_edited(tools):
    path = tools.put("a.py", f"{PEM}\na = '{KEY}'\nb = '{OTHER}'\n")
    outcome = await tools("fs-edit", path="a.py", old=f"a = '{MARKER}'", new=f'c = "{MARKER}"')
    assert outcome.text == "Edited a.py at line 23."
    await tools("fs-edit", path="a.py", old=f"'{MARKER}'", new="getenv('B')")
    assert path.read_text() == f"{PEM}\nc = \"{KEY}\"\nb = getenv('B')\n"


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("fs-write", {"path": "copy.py", "content": f"a = '{MARKER}'\n"}),
        ("fs-write", {"content": f"d = '{MARKER}'\nc = '{MARKER}'\n"}),
        ("fs-edit", {"old": "n = 1", "new": f"n = '{MARKER}'"}),
        ("fs-edit", {"old": "a = '", "new": "a = 'x"}),  # would no longer look like a key
        ("fs-edit", {"old": KEY[:10], "new": ""}),
        ("fs-edit", {"old": f"a = '{MARKER[:9]}", "new": "a = '["}),
    ],
)
async def test_a_change_that_would_damage_or_uncover_a_secret_is_refused(tools, tool, args):
    text = f"a = '{KEY}'\nb = '{OTHER}'\nn = 1\n"
    tools.put("a.py", text)
    await tools("fs-read", path="a.py")
    outcome = await tools(tool, **{"path": "a.py", **args})
    assert outcome.status == "error"
    assert not leaks(outcome.text)
    assert [path.read_text() for path in tools.root.iterdir()] == [text]


async def test_a_file_that_holds_the_marker_as_text_stays_editable(tools):
    path = tools.put("a.py", f"M = '{MARKER}'\n")
    await tools("fs-edit", path="a.py", old="M = ", new=f"N = '{MARKER}'\nO = ")
    assert path.read_text() == f"N = '{MARKER}'\nO = '{MARKER}'\n"
    path = tools.put("b.py", f"assert hide('{KEY}') == '{MARKER}'\nM = '{MARKER}'\n")
    await tools("fs-edit", path="b.py", old="hide", new="redact")
    await tools("fs-edit", path="b.py", old="M =", new="N =")
    assert path.read_text() == f"assert redact('{KEY}') == '{MARKER}'\nN = '{MARKER}'\n"


@pytest.mark.parametrize("name", [".env", "app/.env.local", "id_ed25519", "tls.KEY", "alias"])
async def test_only_a_person_allows_reading_a_secrets_file(tools, name):
    tools.put(".env" if name == "alias" else name, "PASSWORD=hunter2\nPORT=3000\n")
    (tools.root / "alias").symlink_to(".env")
    assert "PORT=3000" in (await tools("fs-read", path=name)).text
    assert [confirm.topic for confirm in tools.asked] == ["read"]
    tools.unattended(yes=True, no_sandbox=True)
    assert (await tools("fs-read", path=name)).status == "declined"
    assert (await tools("fs-edit", path=name, old="PASSWORD=x", new="")).status == "declined"
    assert "hunter2" not in (await tools("fs-search", pattern="PASS", glob=name)).text


@pytest.mark.parametrize("name", [".env.example", "id_rsa.pub", "env.py", ".env/pyvenv.cfg"])
async def test_files_that_only_look_like_secrets_files_are_read_unasked(tools, name):
    tools.put(name, "A=1\n")
    assert (await tools("fs-read", path=name)).text == "A=1\n"
    assert not tools.asked


async def test_replacing_everywhere_passes_over_secrets(tools):
    path = tools.put("a.py", f"nodwyn = '{KEY}'\nnodwyn = '{OTHER}'\n")
    await tools("fs-edit", path="a.py", old="nodwyn", new="agent", all=True)
    assert path.read_text() == f"agent = '{KEY}'\nagent = '{OTHER}'\n"
