"""Files that a message names with `@`. The model is scripted."""

import math
import threading

from nodwyn.log import events as ev
from nodwyn.session import mentions
from tests.support.daemon import device
from tests.support.scripted import reply


async def test_a_device_attaches_only_what_the_model_could_read(hub, configure, open_task, project):
    configure()
    for name in ("a.txt", ".env", "../outside.txt"):
        (project / name).write_text("words")
    (project / "link").symlink_to("../outside.txt")
    task = await open_task()
    async with device(hub, "invite") as phone:
        text = "@a.txt @.env @../outside.txt @link @absent @~\0"
        assert await phone.call("session.mentions.attach", id=task.id, text=text) == []
    attached = [(event.name, event.by) for event in task.logged(ev.Attach)]
    assert attached == [("a.txt", "invite")] and not task.logged(ev.Confirm)


async def test_during_a_turn_a_mention_is_only_a_name(configure, open_task, project, server):
    configure()
    (project / "a.txt").write_text("words")
    server.script(reply(hold=threading.Event()))
    task = await open_task()
    await task.call("session.send", text="work")
    (why,) = await task.call("session.mentions.attach", text="and @a.txt")
    assert why.startswith("a.txt is not attached: work is under way")


async def test_the_project_is_walked_once_for_a_mention_and_again_for_the_next(
    configure, open_task, project, monkeypatch
):
    configure()
    (project / "old.txt").touch()
    task = await open_task()

    async def offered(text):
        return await task.call("session.mentions.complete", text=text)

    monkeypatch.setattr(mentions, "TYPING_PAUSE_SECONDS", math.inf)
    assert await offered("t") == ["@old.txt"]
    (project / "newer.txt").touch()
    assert await offered("tx") == ["@old.txt"]
    assert await offered("") == ["@old.txt", "@newer.txt"]
    (project / "old.txt").unlink()
    monkeypatch.setattr(mentions, "TYPING_PAUSE_SECONDS", 0)
    assert await offered("t") == ["@newer.txt"]
