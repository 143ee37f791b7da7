"""An open or resumed conversation, when config.toml changes under it. Every model is scripted."""

import pytest

from nodwyn.errors import Refused
from nodwyn.log import events as ev
from tests.support.scripted import call, error

pytestmark = pytest.mark.usefixtures("models")


def edit(home, old, new):
    text = home.config_file.read_text()
    assert old in text
    home.config_file.write_text(text.replace(old, new))


async def answer_next(task, answer):
    await task.call("session.send", text="more")
    question = await task.next(ev.Confirm)
    await task.call("session.answer", confirm=question.seq, answer=answer)
    return question, await task.next(ev.TurnEnd)


async def test_a_removed_server_is_sent_nothing_more(open_task, configure, server, other):
    task = await open_task(name="strong")
    await task.say("one")
    configure()
    with pytest.raises(Refused, match=r"left on strong, which config\.toml no longer offers"):
        await task.call("session.send", text="two")
    assert (len(server.requests), len(other.requests)) == (0, 1)
    assert (await task.model())["unavailable"]


async def test_a_server_that_is_removed_in_mid_turn_is_sent_nothing_more(
    open_task, configure, other
):
    def remove_it(request):
        configure()
        return call("fs-read", path="a")

    task = await open_task(name="strong")
    other.script(remove_it)
    await task.call("session.send", text="go")
    assert "no longer offers" in (await task.next(ev.TurnEnd)).error
    assert len(other.requests) == 1


@pytest.mark.parametrize("is_resumed", [False, True])
async def test_a_moved_server_gets_the_conversation_only_after_a_yes(
    open_task, home, server, other, is_resumed
):
    task = await open_task(name="strong", yes=True)
    await task.say("one")
    edit(home, other.url, server.url)
    for _ in range(2 * is_resumed):  # a resume must not pass for consent
        await task.reopen(yes=True)
    question, end = await answer_next(task, "no")
    assert str(other.port) in question.text and str(server.port) in question.text
    assert "was not sent" in end.error and not server.requests
    with pytest.raises(Refused, match="choose it by name"):
        await task.call("session.model.set", effort="low")

    assert (await answer_next(task, "yes"))[1].outcome == "done"
    await task.say("and no further question")
    assert (len(server.requests), len(other.requests)) == (2, 1)
    assert task.logged(ev.SessionModel)[-1].model.url == server.url


async def test_a_correction_reaches_the_task_that_failed(open_task, home, server, other):
    task = await open_task(name="strong")
    other.always(error(404, "no such model"))
    for old, new in (('"big"', '"bigger"'), (other.url, server.url)):
        await task.call("session.send", text="go")
        assert (await task.next(ev.TurnEnd)).error
        edit(home, old, new)
    await task.say("go")
    assert [request.json["model"] for request in other.requests] == ["big", "bigger"]
    assert len(server.requests) == 1 and not task.logged(ev.Confirm)


async def test_an_old_task_keeps_its_model_when_the_default_moves(open_task, client, server, other):
    await client.call("settings.control.write", server="far", model="first", num_ctx=32768)
    task = await open_task()
    await task.say("one")
    await client.call("settings.control.write", provider="openai", url=server.url, model="new")
    await task.say("two")
    assert (await task.reopen())["model"]["model"] == "first"
    await task.say("three")
    assert [request.json["model"] for request in other.requests] == ["first"] * 3
    assert not server.requests
    await task.call("session.model.set", name="control")
    await task.say("four")
    assert len(server.requests) == 1


def test_a_headless_resume_names_the_flag_that_lets_it_move(cli, home, server, other):
    assert cli("run", "one").returncode == 0
    home.config_file.write_text(f'[control]\nprovider = "openai"\nurl = "{other.url}"\nmodel = "x"')
    done = cli("run", "--yes", "--resume", "last", "two")
    assert done.returncode == 2 and "--model NAME" in done.stderr and not other.requests
    assert cli("run", "--resume", "last", "--model", "control", "two").returncode == 0


async def test_a_text_attachment_goes_to_no_other_host(open_task, server, other):
    task = await open_task()
    await task.call("session.attach", name="notes.txt", data=b"private words", confirmed=True)
    await task.say("read it")
    await task.call("session.model.set", name="strong")
    await task.say("and you")
    assert "notes.txt is withheld" in task.notes()
    await task.call("session.model.set", name="control")
    await task.say("/compact")
    await task.call("session.model.set", name="strong")
    await task.say("after a compaction")
    assert b"private words" in server.requests[0].body and len(other.requests) == 2
    assert not any(b"private words" in request.body for request in other.requests)
