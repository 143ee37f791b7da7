import io

import pytest

from nodwyn.cli.render.calls import call_subject, result_summary
from nodwyn.cli.render.diffs import diff_lines, file_lines
from nodwyn.cli.render.plain import PlainScreen
from nodwyn.cli.render.summaries import short_number
from nodwyn.cli.render.transcript import Transcript
from nodwyn.cli.terminal.scheme_forms import FormReader
from nodwyn.log import events as ev

SHAPE = ev.Shape("openai", "http://127.0.0.1/v1", "some-model", 1, {})


def request(seq, name="control", **fields):
    sizes = {"bytes": 1, "tokens": 1, "result_cap": 1}
    return ev.LlmReq(name=name, sha256="", shape=SHAPE, seq=seq, **sizes, **fields)


def shown(*items):
    stream = io.StringIO()
    transcript = Transcript(PlainScreen(stream))
    for item in items:
        transcript.show(item)
    return stream.getvalue()


def test_a_reply_is_shown_once_whether_it_streamed_wholly_partly_or_not_at_all():
    for pieces in (["Hello\r", "\nthere"], ["Hello\r"], []):
        live = [ev.Live(1, text=piece) for piece in pieces]
        assert shown(request(1), *live, ev.LlmResp(1, "stop", "Hello\r\nthere")) == "Hello\nthere\n"


def test_parallel_helpers_do_not_interleave_their_words():
    assert shown(
        ev.ContextNarrow(agent="left", branch="1.0", seq=1),
        ev.HarnessMsg("look west", ctx=1),
        request(2, "small", ctx=1, branch="1.0"),
        ev.ContextNarrow(agent="right", branch="1.1", seq=3),
        ev.HarnessMsg("look east", ctx=3),
        request(4, ctx=3, branch="1.1"),
        ev.Live(2, 1, "A "),
        ev.Live(4, 3, "Two "),
        ev.LlmResp(4, "stop", "Two\nhills", ctx=3),
        ev.LlmResp(2, "stop", "A sea", "Hmm.", calls=[ev.Call("c", "fs-search", "{}")], ctx=1),
        ev.ToolStart("c", ctx=1),
        ev.Note("Nearly there.", ctx=3),
        ev.ToolResult("c", "a\nb", ctx=1),
    ).splitlines() == [
        "↳ [1] left on small: look west",
        "↳ [2] right on some-model: look east",
        "  [2] Two",
        "  [2] hills",
        "  [1] A sea",
        "  [2] Nearly there.",
        "  [1] • fs-search → 2 lines",
    ]


def test_a_number_is_the_place_among_the_branches_whichever_began_first():
    assert shown(
        ev.ContextNarrow(agent="outer", branch="1.2", seq=1),
        ev.ContextNarrow(agent="inner", branch="1.2/1.0/1.1", seq=2, ctx=1),
        ev.Note("Deep.", ctx=2),
    ) == ("  [3]   [1.2] Deep.\n")


def test_a_lone_helper_has_no_number_and_streams():
    assert shown(
        request(1),
        ev.LlmResp(1, "stop", calls=[ev.Call("c", "delegate", "{}")]),
        ev.ContextNarrow(agent="delegate", branch="1.0", seq=3),
        request(4, "small", ctx=3, branch="1.0"),
        ev.Live(4, 3, "So far"),
    ) == ("↳ delegate on small\n  So far")


def test_a_compacted_conversation_is_not_indented():
    narrow = ev.ContextNarrow(agent="compaction", lasting=True, seq=1)
    assert shown(narrow, request(2, ctx=1), ev.LlmResp(2, "stop", "On.", ctx=1)) == "On.\n"


@pytest.mark.parametrize(
    ("name", "args", "subject"),
    [
        ("fs-edit", '{"old":"a","path":"x.py"}', "x.py"),
        ("shell-exec", '{"command":"a\\n  b \\u001b[2J"}', "a b \\x1b[2J"),
        ("lookup", '{"q":"x","n":2}', "q=x n=2"),
        ("lookup", '{"q":"just this"}', "just this"),
        ("fs-read", '{"path":', '{"path":'),
        ("fs-read", "[" * 100_000, "[" * 199 + "…"),
    ],
    ids=["known", "controls", "unknown", "lone", "cut off", "nested"],
)
def test_a_call_is_one_line(name, args, subject):
    assert call_subject(ev.Call("1", name, args)) == subject


@pytest.mark.parametrize(
    ("result", "summary"),
    [
        (ev.ToolResult("1", "a\nb\n[exit 0]", exit=0, trailer=1), "2 lines"),
        (ev.ToolResult("1", "[exit 0]", exit=0, trailer=1), "no output"),
        (ev.ToolResult("1", "[exit 9]\n[exit 0]", exit=0, trailer=1), "[exit 9]"),
        (ev.ToolResult("1", "The loop stops one short of the end.", "answered"), "8 words"),
        (ev.ToolResult("1", "boom\n[A hint.]\n[exit 2]", "error", exit=2, trailer=2), "exit 2"),
        (ev.ToolResult("1", "x\n[timed out]", "error", trailer=1), "timed out"),
        (ev.ToolResult("1", "as the first release\nlogged it\n[exit 0]"), "3 lines"),
        (ev.ToolResult("1", "", diff="@@ -0,0 +1,3000 @@\n+a\n[left out]\n"), "+3000 -0"),
        (ev.ToolResult("1", "", diff="@@ -1,9 +1,30 @@\n-a\n[left out]\n"), "at least +22 -1"),
        (ev.ToolResult("1", "ok", diff="--- a\n+++ a\n@@ -1 +1,2 @@\n--- x\n+++ y\n+z\n"), "+2 -1"),
    ],
)
def test_a_result_is_a_few_words(result, summary):
    assert result_summary(result) == summary


def test_a_revised_reply_stays_as_written_and_its_answer_is_not_shown_again():
    stream = io.StringIO()
    transcript = Transcript(PlainScreen(stream))
    written = ev.LlmResp(1, "stop", "<think>Hmm.</think>It is four.", seq=2)
    for item in (request(1), written, ev.LlmRevised(2, "It is four.", "Hmm.")):
        transcript.show(item)
    assert transcript.has_shown("It is four.")
    assert stream.getvalue().splitlines() == [
        "<think>Hmm.</think>It is four.",
        "the strategy revised that reply: took part of it as thinking",
    ]


def test_a_first_checkpoint_is_told_of_a_few_times():
    told = shown(*(ev.Progress("saving", done, 1000) for done in range(0, 1001, 10)))
    assert told.splitlines() == [f"saving: {done} of 1,000" for done in (0, 250, 500, 750)]


def test_a_diff_is_numbered_by_its_hunks_and_keeps_its_tabs():
    diff = "--- a\n+++ b\n@@ -9,2 +9 @@\n--- x\n \tif\r\n@@ -20,0 +20 @@\n+\x1b[2J\n"
    assert [gutter + text for gutter, text, _ in diff_lines(diff)] == [
        " 9 --- x",
        " 9      if",
        " ⋮ ",
        "20 +\\x1b[2J",
    ]


def test_a_patch_of_several_files_names_each():
    patch = "diff --git a/{0} b/{0}\nindex 1..2\n--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-x\n+y\n"
    lines = diff_lines(patch.format("a.py") + patch.format("b c.py"))
    assert [line.text for line in lines] == ["a.py", "-x", "+y", "b c.py", "-x", "+y"]


def test_many_files_share_the_room_of_one_call():
    diff = "@@ -1,30 +1,30 @@\n" + "-a\n+b\n" * 30
    files = [ev.FileChange(f"f{n}", "modified", 30, 30, diff=diff) for n in range(20)]
    lines = [line.text for line in file_lines(files, 5, whole=False)]
    assert lines[0] == "f0 → +30 -30" and lines[9:11] == ["… 52 more lines", "f1 → +30 -30"]
    assert lines[-1] == "… 13 more files" and len(file_lines(files, 0, whole=True)) == 20 * 61


def test_large_numbers_are_short():
    numbers = [999, 1000, 18_432, 774_144, 999_999, 1_048_576]
    assert list(map(short_number, numbers)) == ["999", "1k", "18.4k", "774k", "1M", "1M"]


@pytest.mark.parametrize(
    "source",
    ['(f "(")', "(f #\\()", "(f ; (\n)", "(f #| ( #| ) |#\n( |# )", '"a\\"\n("', "'|(\n|", "1"],
)
def test_brackets_in_strings_characters_and_comments_do_not_count(source):
    reader, lines = FormReader(), source.split("\n")
    assert [reader.feed(line).whole for line in lines] == [False] * (len(lines) - 1) + [True]
