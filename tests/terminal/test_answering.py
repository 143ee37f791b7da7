import pytest

from nodwyn.cli.chat.confirm_keys import Answering
from nodwyn.log.events import Confirm

COMMAND = Confirm("command", "Run this command?", "ls", always="ls")


def answers(*keys, asked_at=10.0, confirm=COMMAND):
    """What (time, key) presses answer, looking ten times a second as the chat does."""
    answering, draft, found = Answering(), "", []
    for tick in range(200):
        now = tick / 10
        if now == asked_at:
            answering.ask(confirm, now)
        for key in (key for at, key in keys if at == now):
            draft = draft[:-1] if key == "\b" else draft + key
            answering.drafted(draft, now)
            if key != "\b":
                answering.typed()
        found.append(answering.settled(now))
    return set(found) - {None}, answering.entered()


@pytest.mark.parametrize(
    ("key", "answer"),
    [("y", "yes"), ("N", "no"), ("a", "always"), ("r", "reason"), ("\uff59", "yes")],
)
def test_one_key_answers(key, answer):
    assert answers((12, key)) == ({answer}, answer)


@pytest.mark.parametrize(
    "keys",
    [
        [(9.9, "y")],
        [(9, "h"), (12, "y")],
        [(12, "a"), (12.2, "d"), (12.4, "d")],
        [(9, "y"), (9.1, "o"), (12, "\b")],
        [(9, "y"), (12, "e"), (12.1, "s")],
    ],
    ids=["typed before", "inside a draft", "starts a word", "left by deleting", "begun before"],
)
def test_a_key_of_a_message_is_no_answer(keys):
    assert answers(*keys) == (set(), None)


@pytest.mark.parametrize("keys", [[(10.1, "y")], [(9, "x"), (12, "\b"), (12.2, "y")]])
def test_a_key_in_haste_answers_only_with_enter(keys):
    assert answers(*keys) == (set(), "yes")


def test_always_is_no_answer_where_it_is_not_offered():
    assert answers((12, "a"), confirm=Confirm("write", "Write .git/config?")) == (set(), None)


def test_a_recalled_or_pasted_yes_is_no_answer():
    answering = Answering()
    answering.ask(COMMAND, 0)
    answering.drafted("y", 5)
    assert (answering.settled(9), answering.entered()) == (None, None)
