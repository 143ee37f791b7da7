import base64

import pytest
import trio

from nodwyn.errors import Refused, UsageError
from nodwyn.log import events as ev
from nodwyn.log.store import blobs_dir, log_path
from tests.support.harness import of, texts, until

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(200))
ENCODED = base64.b64encode(PNG)


@pytest.mark.parametrize(
    ("data", "media_type"),
    [
        (PNG, "image/png"),
        (b"\xff\xd8\xff\xe0\0", "image/jpeg"),
        (b"GIF89a\0", "image/gif"),
        (b"RIFF\n\0\0\0WEBPVP8", "image/webp"),
        (b"\xef\xbb\xbfjust text", "text/plain"),
    ],
)
async def test_the_content_decides_the_type_not_the_name(agent, configure, data, media_type):
    configure(vision=True)
    event = await (await agent.open()).attach("photo.png", data, confirmed=True)
    assert event.media_type == media_type


async def test_an_image_is_confirmed_for_its_host_stored_once_and_counted(
    agent, server, configure, home
):
    configure(vision=True)
    server.always("seen")
    session = await agent.open()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(session.attach, "a.png", PNG)
        await until(lambda: session.details().waiting)
        (question,) = session.details().waiting
        session.answer(question.seq, "yes")
    assert "a.png" in question.text
    assert f"127.0.0.1:{server.port}" in question.text
    await session.attach("b.png", PNG, confirmed=True)
    assert session.details().context_tokens > 3000
    await session.run_turn("look")
    assert server.requests[0].body.count(ENCODED) == 2
    assert len(list(blobs_dir(home.sessions_dir, session.id).iterdir())) == 1
    assert ENCODED not in log_path(home.sessions_dir, session.id).read_bytes()


async def test_an_image_is_withheld_from_a_text_only_model_and_from_a_narrowing(
    agent, server, configure
):
    configure(f'[models.blind]\nprovider="openai"\nurl="{server.url}"\nmodel="b"', vision=True)
    server.always("ok")
    session = await agent.open("""(define (agent-turn request) (model-turn "blind")
        (narrow-context "n") (add-message "task") (model-turn) (widen) (model-turn))""")
    image = await session.attach("a.png", PNG, confirmed=True)
    await session.run_turn("look")
    assert [ENCODED in request.body for request in server.requests] == [False, False, True]
    assert of(session, ev.LlmReq)[0].withheld == {image.seq: "it does not take images"}


async def test_a_text_file_joins_the_next_message_redacted(agent, server):
    server.script("ok")
    session, token = await agent.open(), "ghp_" + "a1B2c3D4e5F6" * 3
    await session.attach("notes.txt", f"héllo {token}".encode(), confirmed=True)
    await session.run_turn("read it")
    sent = texts(server.requests[0])[-1][1]
    assert sent.startswith("[Attached file: notes.txt]\nhéllo ")
    assert token not in sent


@pytest.mark.parametrize(
    ("data", "failure", "message"),
    [
        (PNG, Refused, "vision = true"),
        (b"\0binary", UsageError, "neither UTF-8 text nor"),
        ("café".encode("cp1252"), UsageError, "neither UTF-8 text nor"),
        (b"x" * 100_000, Refused, "read it in pages"),
        (PNG + bytes(10 * 2**20), UsageError, "over 10 MB"),
    ],
    ids=["no vision", "binary", "not UTF-8", "long", "huge"],
)
async def test_what_cannot_be_attached_is_refused_with_the_reason(agent, data, failure, message):
    session = await agent.open()
    with pytest.raises(failure, match=message):
        await session.attach("file", data, confirmed=True)
    assert not of(session, ev.Attach)
