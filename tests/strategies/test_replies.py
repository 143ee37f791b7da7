"""Replies as local models write them, through the real command, tools and a scripted server."""

import json
import re
import subprocess

import pytest

from tests.support.harness import texts
from tests.support.scripted import call, error, reply

WRITE = json.dumps({"name": "fs-write", "arguments": {"path": "a.txt", "content": "hello"}})
XML = (
    "<function=fs-write>\n<parameter=path>\na.txt\n</parameter>\n"
    "<parameter=content>\nhello\n</parameter>\n</function>\n</tool_call>"
)


@pytest.fixture(autouse=True)
def _configured(configure):
    configure()


@pytest.mark.parametrize("written", [WRITE, XML, f"<tool_call>{WRITE}</tool_call>"])
def test_a_call_written_as_text_runs_and_what_follows_is_dropped(cli, server, project, written):
    server.script(f"{written}\nAll the tests PASS.", "Done.")
    assert cli("run", "go").stdout == "Done.\n"
    assert (project / "a.txt").read_text() == "hello"
    assert [role for role, _ in texts(server.requests[1])][-2:] == ["assistant", "tool"]
    assert b"PASS" not in server.requests[1].body


def test_thinking_in_the_text_is_no_part_of_the_answer(cli, server):
    server.script("<think>\nOpen the file.\n</think>\n", "<think>\nBe brief.\n</think>\n\nDone.")
    assert cli("run", "go").stdout == "Done.\n"


def test_a_model_that_loops_fails_the_run_and_is_never_sent_its_loop(cli, server):
    server.always(reply("Let me look again. " * 300, done="length"))
    done = cli("run", "go")
    assert done.returncode == 1 and "repeated itself" in done.stderr
    assert not any(b"look again" in request.body for request in server.requests)


def test_a_server_that_refuses_tools_gets_a_loop_without_them(cli, server, project):
    script = iter([f"<tool_call>{WRITE}</tool_call>", "Done.", "The note."])
    refusal = error(400, {"error": {"message": "smol does not support tools"}})
    server.always(lambda request: refusal if request.tool_names else next(script))
    assert cli("run", "go").stdout == "Done.\n"
    assert (project / "a.txt").read_text() == "hello"
    assert "Compacted" in cli("run", "--resume", "last", "/compact").stdout
    assert not any("tool_calls" in message for r in server.requests for message in r.messages)


@pytest.mark.parametrize(("count", "size", "num_ctx"), [(14, 8000, 32768), (120, 1800, 65536)])
async def test_a_model_that_asks_again_sees_every_one_of_many_files(
    agent, server, models, project, count, size, num_ctx
):
    models(control={"num_ctx": num_ctx})
    for number in range(count):
        (project / str(number)).write_text(f"MARK{number}\n" + "x = f(1)\n" * (size // 9))
    unseen = set(range(count))

    def model(request):
        if "handover note" in texts(request)[-1][1]:
            return "The note."
        unseen.difference_update(map(int, re.findall(rb"MARK(\d+)", request.body)))
        reads = [call("fs-read", path=str(number)) for number in sorted(unseen)]
        reads = reads[:50] if len(server.requests) > 1 else reads
        return reply(calls=reads) if reads else "Done."

    server.always(model)
    session = await agent.open()
    end = await session.run_turn("review these")
    assert session.answer_of(end) == "Done.", end
    assert server.requests[1].body.count(b"MARK") >= count // 4
    assert len(server.requests) <= 12


async def test_the_model_is_told_the_root_and_date_and_a_resume_keeps_the_prompt(
    agent, server, project
):
    server.always("Ok.")
    session = await agent.open()
    await session.run_turn("one")
    subprocess.run(["git", "init", "-qb", "fix"], cwd=project, check=True)
    await (await agent.resume(session)).run_turn("two")
    first, second = map(texts, server.requests)
    assert re.search(rf"Root: {project}\. At the start: \d{{4}}-\d\d-\d\d, no git", first[0][1])
    assert second[0] == first[0] and second[-1][1].endswith("git branch fix")


@pytest.mark.parametrize(
    "source",
    ['(wrap-tool! "fs-read" #f)', '(wrap-tool! "fs-write" #f)', "(define (calls-in-text? m) #t)"],
)
async def test_a_call_that_scheme_relays_is_capped_and_counts_as_the_models_reading(
    agent, server, models, project, source
):
    models(control={"num_ctx": 8192})
    (project / "a.txt").write_text("old")
    (project / "long").write_text("some words\n" * 3000)
    reads = (json.dumps({"name": "fs-read", "arguments": {"path": p}}) for p in ("long", "a.txt"))
    server.script(*reads, WRITE, "Done.")
    await (await agent.open(source)).run_turn("go")
    assert 500 < len(texts(server.requests[1])[-1][1]) < 2000
    assert (project / "a.txt").read_text() == "hello"
