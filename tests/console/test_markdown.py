"""The Markdown and diff modules, in a real browser."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodwyn.daemon.web.app import FRONT_END

pytestmark = pytest.mark.every_browser

RENDER = """async (pieces) => {
  const { Markdown } = await import("/js/markdown.js");
  const view = new Markdown();
  for (const piece of pieces.slice(0, -1)) view.feed(piece);
  return view.finish(pieces.at(-1)).innerHTML;
}"""


@pytest.fixture(scope="module")
def blank(browser):
    """A page whose every request is answered from the console's folder, with no server."""

    def answer(route):
        file = FRONT_END / route.request.url.removeprefix("https://console.test/")
        route.fulfill(path=file) if file.is_file() else route.fulfill(content_type="text/html")

    page = browser.new_page()
    page.route("**", answer)
    page.goto("https://console.test/")
    return page


def plain(html):
    """Without the wrappers and attributes that only serve layout."""
    html = re.sub(r"<figcaption>.*?</figcaption>|</?(figure|div|thead|tbody)[^>]*>", "", html)
    html = html.replace('</span><span class="line">', "<br>")
    return re.sub(r'</?span[^>]*>| (tabindex|title|target|rel)="[^"]*"', "", html)


@pytest.mark.parametrize(
    ("source", "html"),
    [
        ("a\r\nb\r\n\r\nc", "<p>a<br>b</p><p>c</p>"),
        (
            "**a *b* `**c**`** ~~d~~",
            "<p><strong>a <em>b</em> <code>**c**</code></strong> <del>d</del></p>",
        ),
        (
            "***a*** 这是**重点**内容",
            "<p><strong><em>a</em></strong> 这是<strong>重点</strong>内容</p>",
        ),
        (
            "snake_case_name, 2 * 3 * 4, 2**8 and \\*this\\*",
            "<p>snake_case_name, 2 * 3 * 4, 2**8 and *this*</p>",
        ),
        ("``a ` b``", "<p><code>a ` b</code></p>"),
        (
            "# A\n---\n> b\n> - c",
            "<h2>A</h2><hr><blockquote><p>b</p><ul><li><p>c</p></li></ul></blockquote>",
        ),
        (
            "3. a\n   - b\n\n4. c",
            '<ol start="3"><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>',
        ),
        ("- a\n\t- b", "<ul><li><p>a</p><ul><li><p>b</p></li></ul></li></ul>"),
        (
            "- a\n  ```\n  x\n\n    y\n  ```",
            "<ul><li><p>a</p><pre><code>x\n\n  y\n</code></pre></li></ul>",
        ),
        ("````md\n```\n# x\n\ty\n````\nz", "<pre><code>```\n# x\n\ty\n</code></pre><p>z</p>"),
        ("```\nnever closed", "<pre><code>never closed\n</code></pre>"),
        (
            "x\n| a | b |\n|---|--:|\n| 1 \\| 2 | `3` |",
            '<p>x</p><table><tr><th>a</th><th class="right">b</th></tr>'
            '<tr><td>1 | 2</td><td class="right"><code>3</code></td></tr></table>',
        ),
        ("[a](https://x.test/a_(b)).", '<p><a href="https://x.test/a_(b)">a</a>.</p>'),
        (
            "See https://x.test/a_b_c.",
            '<p>See <a href="https://x.test/a_b_c">https://x.test/a_b_c</a>.</p>',
        ),
        (
            "(https://x.test/a_(b))",
            '<p>(<a href="https://x.test/a_(b)">https://x.test/a_(b)</a>)</p>',
        ),
        ("a\n\n    if x:\n      y\nb", "<p>a</p><pre><code>if x:\n  y\n</code></pre><p>b</p>"),
        ("[a](JavaScript:x) [b](data:text/html,x) [c](//x.test) [d](/ws)", "<p>a b c d</p>"),
        ("<b onclick=x>a</b> &amp;", "<p>&lt;b onclick=x&gt;a&lt;/b&gt; &amp;amp;</p>"),
    ],
)
def test_markdown_renders_as_its_author_meant(blank, source, html):
    assert plain(blank.evaluate(RENDER, [source])) == html


PIECES = [
    "\n",
    "\n",
    "\r\n",
    " ",
    "  ",
    "- ",
    "1. ",
    "> ",
    "```",
    "`",
    "**",
    "_",
    "| a ",
    "|--",
    "|",
    "# ",
    "word",
    "😀",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=40))
def test_a_reply_looks_the_same_however_it_was_cut_into_pieces(blank, pieces):
    whole = "".join(pieces)
    expected = blank.evaluate(RENDER, [whole])
    assert blank.evaluate(RENDER, pieces) == expected
    assert blank.evaluate(RENDER, [*whole, ""]) == expected


@pytest.mark.parametrize("mark", [">", "- ", "*a ", "[", "`a``", "**_~~"])
def test_endless_marks_neither_nest_without_limit_nor_lose_the_text(blank, mark):
    html = blank.evaluate(RENDER, [mark * 1500 + "end"])
    assert "end" in html and html.count("<blockquote>") + html.count("<ul>") <= 12


def test_a_diff_numbers_its_lines_across_hunks_and_files(blank):
    diff = "--- a\n+++ a\n@@ -2,2 +2 @@\n--- x\n y\n@@ -9 +8,2 @@\n z\n+++ w\r\n--- b\n+++ b\n"
    parse = "async (text) => (await import('/js/diff.js')).parseDiff(text)"
    lines = [(line["kind"], line.get("number")) for line in blank.evaluate(parse, diff)]
    gap = ("gap", None)
    assert lines == [("removed", 2), ("same", 2), gap, ("same", 8), ("added", 9), gap, gap]
