import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from nodwyn.cli.chat.drawing.canvas import Canvas
from nodwyn.cli.chat.drawing.markdown import MAX_LINE_CHARS, MAX_TABLE_ROWS, MarkdownStream
from nodwyn.text import printable

STYLE = re.compile(r"\x1b\[[\d;]*m")


def rendered(*pieces, columns=40, colour=True):
    stream = MarkdownStream(Canvas(lambda: columns, colour=colour))
    lines = []
    for piece in pieces:
        lines += stream.feed(piece)
        stream.tail()
    return lines + stream.finish()


def plain(*pieces, **options):
    return [STYLE.sub("", line) for line in rendered(*pieces, **options)]


def test_markup_becomes_style():
    assert rendered("## Title\n\n\n\nA **b** *c* `d`.") == [
        "\x1b[1mTitle\x1b[0m",
        "",
        "A \x1b[1mb\x1b[0m \x1b[3mc\x1b[0m \x1b[36md\x1b[0m.",
    ]


def test_list_items_and_quotes_wrap_under_their_own_text():
    assert plain("10. one two three four five\n    * six\n> seven eight nine ten", columns=20) == [
        "10. one two three",
        "    four five",
        "    - six",
        "│ seven eight nine",
        "│ ten",
    ]


@pytest.mark.parametrize(
    "text",
    [
        *("see __init__.py", "a_b_c and *.py", "Vec<T> <b>x</b>", "&amp; &#x202e;", "[red]x[/red]"),
        *("a**2 + b**2", "w*h*d", "f(x)*g(y)*2", "src/**/*.py and lib/*.c"),
    ],
)
def test_what_programmers_write_is_not_taken_for_markup(text):
    assert plain(text) == [text]


def test_emphasis_still_works_beside_a_formula_and_in_text_without_spaces():
    assert plain("**a*b** `x*y` 这是**重点**内容") == ["a*b x*y 这是重点内容"]


def test_a_link_shows_where_it_leads():
    assert plain("[docs](https://example.com/a)") == ["docs (https://example.com/a)"]


def test_code_is_coloured_and_otherwise_untouched():
    code = ["```python", "def f():", "", "\treturn '**x**' + " + "y" * 60, "```"]
    assert plain("\n".join(code)) == ["─── python", *code[1:-1], "───"]
    assert "\x1b[35mdef\x1b[0m" in rendered("\n".join(code))[1]


def test_a_string_keeps_its_colour_over_many_lines():
    lines = rendered('```py\nx = """\n' + "if a\n" * 50 + '"""\nif a\n```')
    assert set(lines[2:52]) == {"\x1b[32mif a\x1b[0m"}
    assert lines[53].startswith("\x1b[35mif")


def test_a_longer_fence_holds_a_shorter_one():
    assert plain("````\n```\n# x\n```\n````\n# y")[2::3] == ["# x", "y"]


def test_without_colour_inline_code_keeps_its_ticks():
    lines = rendered("Run `make`.\n```python\ndef f(): pass\n```", colour=False)
    assert lines[0] == "Run `make`."
    assert not re.search(r"\x1b\[[\d;]*3\dm", "".join(lines))


def test_a_table_is_aligned():
    assert plain("| name | n |\n|---|--:|\n| a\\|b | 1 |\n| c | 200 |\nend") == [
        "name     n",
        "──────────",
        "a|b      1",
        "c      200",
        "end",
    ]


def test_a_table_that_cannot_fit_is_shown_as_written():
    rows = ["|" + "a|" * 12, "|" + "-|" * 12, "|" + "b|" * 12]
    assert plain("\n".join(rows)) == rows


def test_a_long_table_loses_no_row_and_has_one_heading():
    numbers = [str(n) for n in range(MAX_TABLE_ROWS * 3)]
    lines = plain("| n |\n|---|\n" + "".join(f"| {n} |\n" for n in numbers))
    assert [line.strip() for line in lines if "─" not in line] == ["n", *numbers]


def test_an_endless_line_is_committed_as_it_goes():
    stream = MarkdownStream(Canvas(lambda: 80, colour=True))
    words = " ".join(line for _ in range(5000) for line in stream.feed("word ")).split()
    assert len(words) >= 5000 - MAX_LINE_CHARS // 5
    assert len(words) + len(" ".join(stream.finish()).split()) == 5000


PARTS = [
    "```",
    "```py",
    "\n",
    "\n",
    "|",
    "|-|",
    "# ",
    "- ",
    "> ",
    "**",
    "`",
    " ",
    "a",
    "界",
    "[",
    "](",
    ")",
]
TEXTS = st.lists(st.sampled_from([*PARTS, "\x1b[2J", "_", "~~", "    ", "\t", "\\"])).map("".join)


@given(TEXTS.map(printable))
def test_it_looks_the_same_however_it_arrives_and_holds_no_foreign_escape(text):
    assert rendered(*text) == rendered(text)
    assert "\x1b" not in "".join(plain(text))


@given(st.lists(st.sampled_from(["word ", "界", "**b** ", "x" * 70, "\n- "]), min_size=1))
def test_prose_fits_the_width(parts):
    assert all(cell_len(line) < 60 for line in plain("".join(parts), columns=60))


@pytest.mark.parametrize(
    ("opening", "unit"),
    [
        ("", "Some *words* here.\n"),
        ("", "no newline " * 30),
        ("```python\n", "x = f(1)\n"),
        ('```python\n"""\n', "open\n"),
        ("|a|b|\n|-|-|\n", "|1|2|\n"),
    ],
    ids=["prose", "one line", "code", "open string", "table"],
)
def test_the_work_grows_in_step_with_the_reply(opening, unit):
    def calls_made(units):
        stream, calls = MarkdownStream(Canvas(lambda: 80, colour=True)), 0
        stream.feed(opening + unit)

        def count(*_):
            nonlocal calls
            calls += 1

        sys.setprofile(count)
        try:
            for index in range(units):
                stream.feed(unit)
                if index % 25 == 0:
                    stream.tail()
        finally:
            sys.setprofile(None)
        return calls

    calls_made(2)
    assert calls_made(300) < 3.6 * calls_made(100)
