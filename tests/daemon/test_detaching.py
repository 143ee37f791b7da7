"""Taking an attachment back, and seeing it. Every model here is scripted."""

import base64

import pytest

from nodwyn.errors import Refused, UsageError

PNG = b"\x89PNG\r\n\x1a\n" + b"the rest of a picture"


async def test_an_attachment_can_be_seen_and_taken_back_until_it_is_sent(open_task, models, server):
    models(vision=True)
    task = await open_task()
    image = await task.call("session.attach", name="shot.png", data=PNG, confirmed=True)
    text = await task.call("session.attach", name="a.txt", data=b"kept", confirmed=True)
    shown = await task.call("session.image", digest=image["digest"])
    assert (shown["media_type"], base64.b64decode(shown["data"])) == ("image/png", PNG)
    with pytest.raises(UsageError, match="no image"):
        await task.call("session.image", digest="../config.toml")

    await task.call("session.detach", seq=image["seq"])
    await task.say("what is this?")
    assert server.requests[0].messages[-1]["content"] == (
        "[Attached file: a.txt]\nkept\n\nwhat is this?"
    )
    for gone in (image, text):
        with pytest.raises(Refused, match="not waiting"):
            await task.call("session.detach", seq=gone["seq"])
