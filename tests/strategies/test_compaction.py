"""What compaction promises, seen in the requests that a scripted server receives."""

import itertools
import threading

import pytest

from nodwyn.log import events as ev
from tests.support.harness import of, texts, until
from tests.support.scripted import call, error, reply

TOO_LONG = {"error": {"code": "context_length_exceeded", "message": "maximum context length"}}


def compactions(session):
    return [narrow for narrow in of(session, ev.ContextNarrow) if narrow.lasting]


@pytest.fixture
def reader(project):
    """A model that reads `count` files of 1,500 bytes, and writes a note when asked."""

    def model(count):
        files, notes = iter(range(count)), itertools.count(1)

        def step(request):
            if any(word in texts(request)[-1][1] for word in ("handover note", "summary again")):
                return f"Note {next(notes)}."
            if (number := next(files, None)) is None:
                return "Done."
            (project / str(number)).write_text(f"FILE {number}\n" + "some words\n" * 135)
            return call("fs-read", path=str(number))

        return step

    return model


async def test_it_fires_before_any_trim_and_keeps_the_request_verbatim(
    agent, server, models, reader
):
    models(control={"num_ctx": 8192})
    server.always(reader(30))
    request = "Read them all.\r\n\t«Exactly» so — 日本語 😀"
    session = await agent.open()
    assert session.answer_of(await session.run_turn(request)) == "Done."

    assert [narrow.agent for narrow in compactions(session)][:3] == ["compaction"] * 3
    assert not any(any(sent.elided) for sent in of(session, ev.LlmReq))
    assert all(texts(sent)[1][1].startswith(request) for sent in server.requests)
    assert texts(server.requests[-1])[1][1].endswith(f"Note {len(compactions(session))}.")
    assert any("FILE 0" in result.text for result in of(session, ev.ToolResult))


async def test_a_note_past_the_high_water_is_asked_untrimmed_if_the_size_is_unknown(
    agent, server, configure, project
):
    server.models["scripted"] = None
    configure(num_ctx=None, high_water=4000)
    (project / "a").write_text("some words\n" * 135)
    read = call("fs-read", path="a")
    server.script(read, reply(" ".join(map(str, range(5000))), calls=[read]))
    server.always("Done.")
    session = await agent.open()
    await session.run_turn("go")
    requests = of(session, ev.LlmReq)
    assert compactions(session) and requests[2].tokens > 4000 and not any(requests[2].elided)
    assert requests[2].num_ctx is None


async def test_the_request_for_the_note_extends_the_one_before_it(agent, server, models, reader):
    models(control={"num_ctx": 8192})
    server.always(reader(30))
    await (await agent.open()).run_turn("go")
    pairs = list(itertools.pairwise(server.requests))
    asking = [pair for pair in pairs if "handover note" in texts(pair[1])[-1][1]]
    assert len(asking) >= 3
    assert all(note.body.startswith(before.body[:-2]) for before, note in asking)


async def test_the_plan_and_corrections_survive_a_resume_and_two_compactions(agent, server):
    server.script("1. THE PLAN", "Did it.", "Note 1.")
    session = await agent.open(yes=True, attended=False)
    await session.run_turn("/plan THE TASK")
    await session.run_turn("/compact")
    session = await agent.resume(session)
    server.script("Fixed.", "Note 2.", "Yes.")
    await session.run_turn("THE CORRECTION")
    await session.run_turn("/compact")
    await session.run_turn("done?")
    (_, system), (_, said) = texts(server.requests[-1])
    places = [
        said.index(part) for part in ("THE TASK", "THE PLAN", "THE CORRECTION", "Note 2.", "done?")
    ]
    assert places == sorted(places) and "Note 1." not in said
    assert system == texts(server.requests[1])[0][1]


async def test_slash_compact_asks_once_and_hands_over_the_latest_request(agent, server):
    server.script("A LONG ANSWER", "The note.", "Yes.")
    session = await agent.open()
    await session.run_turn("THE REQUEST")
    assert (await session.run_turn("/compact the ports")).outcome == "done"
    assert len(server.requests) == 2
    assert "the ports" in texts(server.requests[1])[-1][1]
    await session.run_turn("next")
    body = server.requests[2].body.decode()
    assert "THE REQUEST" in body and "The note." in body and "A LONG ANSWER" not in body


async def test_compact_next_round_asked_between_turns_waits_for_the_round(agent, server):
    server.script("A LONG ANSWER", "The note.", "Yes.")
    session = await agent.open()
    await session.run_turn("first")
    await session.evaluate("(compact-next-round)")
    assert len(server.requests) == 1
    assert session.answer_of(await session.run_turn("second")) == "Yes."
    assert b"second" in server.requests[2].body and b"A LONG" not in server.requests[2].body


async def test_a_server_whose_context_is_smaller_than_configured_is_survived(agent, server, reader):
    model = reader(25)
    server.always(lambda sent: error(400, TOO_LONG) if len(sent.body) > 16_000 else model(sent))
    session = await agent.open()
    assert session.answer_of(await session.run_turn("THE TASK")) == "Done."
    assert len(of(session, ev.LlmError)) == len(compactions(session)) > 1
    assert b"THE TASK" in server.requests[-1].body


async def test_one_huge_paste_is_no_dead_end(agent, server, models, reader):
    models(control={"num_ctx": 8192})
    server.always(reader(0))
    paste = "\n".join(f"line {number} of the log" for number in range(3000))
    session = await agent.open()
    assert session.answer_of(await session.run_turn(f"WHY?\n{paste}\nTHE END")) == "Done."
    *pieces, last = [request.body.decode() for request in server.requests]
    assert any("line 1500 " in piece for piece in pieces)
    assert "WHY?" in last and "THE END" in last and len(last) < 8000


async def test_a_stop_while_the_note_is_written_loses_nothing(agent, server):
    never = threading.Event()
    server.script("REMEMBER 42", reply("Half a no", hold=never), "42.")
    session = await agent.open()
    await session.run_turn("a number?")
    session.send("/compact")
    await until(lambda: len(server.requests) == 2)
    session.abort()
    await session.idle()
    never.set()
    await session.run_turn("which?")
    assert b"REMEMBER 42" in server.requests[-1].body


async def test_a_helper_compacts_without_the_users_words(agent, server, models, reader, sent):
    models(small={"num_ctx": 8192})
    server.script(call("delegate", task="THE ERRAND"), "Ok.", "Yes.", model="scripted")
    server.always(reader(12), model="small")
    session = await agent.open(delegates=["small"])
    await session.run_turn("PRIVATE")
    await session.run_turn("there?")
    assert "your note:" in sent("small")[-1]
    assert all("THE ERRAND" in body and "PRIVATE" not in body for body in sent("small"))
    assert "PRIVATE" in sent("scripted")[-1] and "your note:" not in sent("scripted")[-1]
