"""Where an attached image may go. Every model here is scripted."""

import base64
import os

import pytest

from nodwyn.errors import Refused, UsageError
from nodwyn.log import events as ev
from tests.support.daemon import device

PNG = b"\x89PNG\r\n\x1a\n" + b"the rest of a picture"
ENCODED = base64.b64encode(PNG)


async def attach(task):
    return await task.call("session.attach", name="shot.png", data=PNG, confirmed=True)


async def test_a_chat_completions_model_takes_images_only_if_its_table_says_so(
    open_task, models, server
):
    task = await open_task()
    with pytest.raises(Refused, match="vision = true"):
        await attach(task)
    models(vision=True)
    await attach(task)
    await task.say("what is this?")
    assert ENCODED in server.requests[0].body and ENCODED not in task.file.read_bytes()
    await task.replays()


async def test_this_computer_alone_attaches_a_file_by_its_path(
    open_task, hub, models, server, project
):
    models(vision=True)
    (project / "shot.png").write_bytes(PNG)
    os.mkfifo(project / "pipe")
    task = await open_task()
    for path in ("shot.png", project / "shot.png"):
        assert (await task.call("session.attach", path=path, confirmed=True))["name"] == "shot.png"
    await task.say("what is this?")
    assert ENCODED in server.requests[0].body
    for path in ("absent.png", ".", "pipe", "\0"):
        with pytest.raises(UsageError, match="is not a file"):
            await task.call("session.attach", path=path)
    for wrong in ({}, {"data": PNG}, {"name": "a"}, {"path": "shot.png", "data": PNG}):
        with pytest.raises(UsageError, match="`path`, or else"):
            await task.call("session.attach", **wrong)
    async with device(hub, "passkey") as phone:
        with pytest.raises(Refused, match="may not give `path`"):
            await phone.call("session.attach", id=task.id, path="shot.png")


async def test_an_ollama_model_takes_images_if_its_server_says_so(open_task, models, server):
    server.models["seeing"] = 32768
    server.vision.add("seeing")
    models(provider="ollama", url=server.ollama_url)
    with pytest.raises(Refused, match="does not take images"):
        await attach(await open_task())

    models(provider="ollama", url=server.ollama_url, model="seeing")
    task = await open_task()
    await attach(task)
    await task.say("what is this?")
    assert server.requests[0].messages[1]["images"] == [ENCODED.decode()]


async def test_the_confirm_names_the_host_and_a_no_attaches_nothing(
    open_task, models, server, nursery
):
    models(vision=True)
    task = await open_task()

    async def decline():
        question = await task.next(ev.Confirm)
        assert f"127.0.0.1:{server.port}" in question.text
        await task.call("session.answer", confirm=question.seq, answer="no")

    nursery.start_soon(decline)
    with pytest.raises(Refused, match="not attached"):
        await task.call("session.attach", name="shot.png", data=PNG)
    await task.say("anything?")
    assert ENCODED not in server.requests[0].body


async def test_an_image_goes_only_to_the_host_and_port_of_its_confirm(
    open_task, models, server, other
):
    models('[models.eyes]\nserver = "far"\nmodel = "eyes"\nvision = true\n', vision=True)
    task = await open_task()
    await attach(task)
    await task.eval('(add-message "look") (model-turn "eyes")')
    await task.call("session.model.set", name="eyes")
    await task.say("look again")
    await task.call("session.model.set", name="control")
    await task.say("and you?")

    assert len(other.requests) == 2
    for request in other.requests:
        assert ENCODED not in request.body and "shot.png" in request.messages[1]["content"]
    assert [bool(r.withheld) for r in task.logged(ev.LlmReq)] == [True, True, False]
    assert ENCODED in server.requests[0].body
    await task.replays()


async def test_a_context_narrowed_after_the_attachment_carries_no_image(open_task, models, server):
    models(vision=True)
    task = await open_task()
    await attach(task)
    await task.eval('(narrow-context "Be brief.") (add-message "help") (model-turn) (fold-context)')
    await task.say("look")
    assert [ENCODED in request.body for request in server.requests] == [False, True]


async def test_on_one_host_an_image_is_withheld_from_a_text_only_model(open_task, models, server):
    server.models |= {"seeing": 32768, "blind": 32768}
    server.vision.add("seeing")
    models(f'[servers.lab]\nprovider = "ollama"\nurl = "{server.ollama_url}"\n')
    task = await open_task(server="lab", model="seeing")
    attached = await attach(task)
    for model in ("seeing", "blind", "seeing"):
        await task.call("session.model.set", server="lab", model=model)
        await task.say("what is this?")

    assert [ENCODED in request.body for request in server.requests] == [True, False, True]
    assert "image" in task.logged(ev.LlmReq)[1].withheld[attached["seq"]]
    await task.replays()
