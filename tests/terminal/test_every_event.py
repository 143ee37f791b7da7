"""No screen drops an event without a word."""

import io

import msgspec

from nodwyn.cli.chat.drawing.canvas import Canvas
from nodwyn.cli.chat.drawing.styled import StyledScreen
from nodwyn.cli.render.log_tree import Tree
from nodwyn.cli.render.notices import notice_of
from nodwyn.cli.render.plain import PlainScreen
from nodwyn.cli.render.transcript import Transcript
from nodwyn.log.codec import EVENT_TYPES
from tests.support.every_event import story, unsaid, unworded

# A person's own words and answers, the turn's ending and the prompt belong to the program that
# holds the screen. What a strategy tells its model is only in `nodwyn log`.
AROUND_IT = ("user.msg", "user.dropped", "eval", "confirm", "confirm.answer", "turn.end")
AROUND_IT += ("harness.msg",)


def test_the_story_has_every_kind():
    assert {type(event) for event in story()[0]} == set(EVENT_TYPES)


def test_run_and_the_chat_tell_of_every_kind():
    events, said = story()
    stream, styled = io.StringIO(), StyledScreen(Canvas(lambda: 200, colour=False))
    for transcript in (Transcript(PlainScreen(stream)), Transcript(styled)):
        for event in events:
            transcript.show(event)
    for text in (stream.getvalue(), "\n".join(styled.take_finished())):
        assert not unsaid(said, text, but=AROUND_IT) and not unworded(events, text)
        assert text.count("+after sed") == 1 and "strategy: shell-exec" in text


def test_the_log_tells_of_every_kind():
    events, said = story()
    for full in (False, True):
        tree = Tree(lambda _, text: text, 200, full=full)
        for event in events:
            tree.add(event)
        text = "\n".join(tree.lines())
        assert not unsaid(said, text) and not unworded(events, text)
        assert ("<tool_call>" in text, "+after sed" in text) == (full, full)
        assert "nudge: keep going" in text and "strategy: shell-exec make lint" in text


def test_a_kind_that_nobody_has_worded_is_shown_as_its_fields():
    # Not a subclass of Event, which would add it to the log's format.
    later = msgspec.defstruct("Later", [("seq", int), ("why", str)], tag="a.b", tag_field="kind")
    assert notice_of(later(3, "so")).text == "a.b: why=so"
