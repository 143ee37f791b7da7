"""The conversation's model, chosen over the socket. Every model here is scripted."""

import json
import threading

import pytest

from nodwyn.daemon.client import connect
from nodwyn.errors import NodwynError, Refused, UsageError
from nodwyn.log import events as ev
from tests.support.daemon import Task, eventually
from tests.support.scripted import Call, call, error, reply

pytestmark = pytest.mark.usefixtures("models")


async def held_turn(task, server):
    """Begin a turn whose reply waits for the event that this returns."""
    release, before = threading.Event(), len(server.requests)
    server.script(reply("at last", hold=release))
    await task.call("session.send", text="take your time")
    await eventually(lambda: len(server.requests) > before)
    return release


async def test_a_switch_answers_from_the_next_turn_on(open_task, server, other):
    task = await open_task()
    await task.say("one")
    now = await task.call("session.model.set", name="strong")
    assert (now["name"], now["server"], now["model"]) == ("strong", "far", "big")
    await task.say("two")
    now = await task.call("session.model.set", server="far", model="vendor/unlisted")
    assert (now["name"], now["server"], now["model"]) == (None, "far", "vendor/unlisted")
    await task.say("three")
    await task.call("session.model.set", name="control")
    await task.say("four")

    assert [r.json["model"] for r in other.requests] == ["big", "vendor/unlisted"]
    assert [r.messages[-1]["content"] for r in server.requests] == ["one", "four"]
    await task.replays()


async def test_a_run_asks_the_model_that_was_switched_to(open_task, server, other):
    task = await open_task()
    await task.call("session.model.set", name="strong")
    await task.call("run.start", text="go")
    assert (await task.next(ev.TurnEnd)).outcome == "done"
    assert (len(server.requests), len(other.requests)) == (0, 1)


async def test_the_log_records_each_choice_and_the_model_in_force(open_task, other):
    task = await open_task(name="strong", effort="high")
    assert task.opened["model"]["effort"] == "high"
    await task.call("session.model.set", name="small")
    await task.reopen()

    first, second = task.logged(ev.SessionModel)
    marks = ev.Marks(258048, 129024, 16384, 1032192)
    assert first.model == ev.ModelInForce(
        "strong", "far", "big", "high", "openai", other.url, marks
    )
    assert (first.by, second.model.name) == ("local", "small")
    assert task.logged(ev.SessionStart)[0].model.model == "big"
    assert task.logged(ev.SessionResume)[0].model.model == "little"


async def test_a_bare_open_is_on_the_default_and_records_no_choice(open_task):
    task = await open_task()
    assert task.opened["model"]["name"] == "control"
    assert task.logged(ev.SessionModel) == []
    assert task.logged(ev.SessionStart)[0].model.model == "scripted"


async def test_resuming_restores_the_choice_as_the_config_now_has_it(open_task, home, other):
    task = await open_task(name="strong", effort="low")
    await task.say("one")
    home.config_file.write_text(home.config_file.read_text().replace('"big"', '"bigger"'))
    assert (await task.reopen())["model"]["model"] == "bigger"
    await task.say("two")
    assert other.requests[-1].json["model"] == "bigger"
    assert other.requests[-1].json["reasoning_effort"] == "low"


@pytest.mark.parametrize("choice", [{"name": "strong"}, {"server": "far", "model": "any"}])
async def test_a_model_that_is_gone_never_falls_back(open_task, configure, server, choice):
    task = await open_task(**choice)
    await task.say("one")
    configure()
    left_on = choice.get("name", "any on far")
    assert left_on in (await task.reopen())["model"]["unavailable"]
    for method in ("session.send", "run.start"):
        with pytest.raises(Refused, match=left_on):
            await task.call(method, text="two")
    with pytest.raises(NodwynError, match=left_on):
        await task.eval('(add-message "x") (model-turn)')
    await task.next(ev.TurnEnd)
    assert left_on in (await task.reopen())["model"]["unavailable"]
    assert server.all_requests == []

    assert (await task.call("session.model.set", name="control"))["unavailable"] is None
    await task.say("three")
    assert len(server.requests) == 1


async def test_logs_stay_out_of_the_project_and_have_one_writer(open_task, home, project, cli):
    task = await open_task()
    await task.say("one")
    assert task.file.parent == home.sessions_dir and list(project.iterdir()) == []

    before = task.file.read_bytes()
    second = cli("run", "--resume", task.id, "--model", "strong", "two")
    assert second.returncode == 1 and "is open in process" in second.stderr
    assert task.file.read_bytes() == before


async def test_a_choice_during_a_turn_applies_before_the_next(open_task, server, other):
    task = await open_task()
    release = await held_turn(task, server)
    await task.call("session.model.set", name="small")
    now = await task.call("session.model.set", name="strong")
    assert (now["name"], now["queued"]) == ("control", {"name": "strong"})
    assert await task.call("session.send", text="next") == {"queued": True}
    release.set()
    await task.next(ev.TurnEnd)
    await task.next(ev.TurnEnd)

    order = [type(e) for e in task.logged(ev.ModelQueued | ev.SessionModel | ev.TurnEnd)]
    assert order == [ev.ModelQueued, ev.ModelQueued, ev.TurnEnd, ev.SessionModel, ev.TurnEnd]
    assert [r.json["model"] for r in other.requests] == ["big"]
    assert (await task.model())["queued"] is None


async def test_a_queued_choice_is_kept_if_the_session_closes_first(open_task, server):
    task = await open_task()
    await held_turn(task, server)
    await task.call("session.model.set", name="strong")
    assert (await task.reopen())["model"]["name"] == "strong"


async def test_a_queued_choice_that_cannot_apply_says_why(open_task, server, configure):
    task = await open_task()
    release = await held_turn(task, server)
    await task.call("session.model.set", name="strong")
    await task.next(ev.ModelQueued)
    configure()
    release.set()
    assert (await task.next(ev.ModelQueued)).choice is None
    assert "no [models.strong]" in task.notes()
    now = await task.model()
    assert (now["name"], now["queued"]) == ("control", None)


async def test_an_effort_queued_after_a_resume_applies(open_task, other):
    task = await open_task(name="strong")
    await task.reopen()
    release = await held_turn(task, other)
    await task.call("session.model.set", effort="high")
    await task.call("session.send", text="next")
    release.set()
    await task.next(ev.TurnEnd)
    await task.next(ev.TurnEnd)
    assert other.requests[-1].json.get("reasoning_effort") == "high", task.notes()


async def test_an_effort_queued_behind_a_switch_is_for_the_new_model(open_task, server):
    task = await open_task()
    release = await held_turn(task, server)
    await task.call("session.model.set", name="strong")
    await task.call("session.model.set", effort="high")
    release.set()
    switched = (await task.next(ev.SessionModel)).model
    assert (switched.name, switched.effort) == ("strong", "high")


async def test_a_run_refuses_a_switch(open_task, server):
    task = await open_task()
    server.script(reply("late", hold=threading.Event()))
    await task.call("run.start", text="go")
    with pytest.raises(Refused, match="a run is under way"):
        await task.call("session.model.set", name="strong")
    assert task.logged(ev.ModelQueued | ev.SessionModel) == []


async def test_an_attachment_in_progress_refuses_a_switch(open_task, nursery):
    task = await open_task()
    nursery.start_soon(lambda: task.call("session.attach", name="a.txt", data=b"words"))
    question = await task.next(ev.Confirm)
    with pytest.raises(Refused, match="an attachment is under way"):
        await task.call("session.model.set", name="strong")
    await task.call("session.answer", confirm=question.seq, answer="yes")
    await task.next(ev.Attach)
    assert (await task.call("session.model.set", name="strong"))["name"] == "strong"


async def test_a_switch_sizes_the_window_and_keeps_the_prompt(open_task, server, other):
    other.models["listed"] = 65536
    task = await open_task()
    await task.say("one")
    assert (await task.call("session.info"))["high_water"] == 18432

    await task.call("session.model.set", server="far", model="listed")
    assert (await task.call("session.info"))["high_water"] == 36864
    assert "65536 tokens, by its server's model list" in task.notes()
    opened_on_it = await open_task(server="far", model="listed")
    assert opened_on_it.logged(ev.SessionModel)[0].model == task.logged(ev.SessionModel)[0].model

    await task.say("two")
    before, after = server.requests[0], other.requests[0]
    assert (after.json["tools"], after.messages[0]) == (before.json["tools"], before.messages[0])
    assert await task.replays() == [before.body, after.body]


async def test_a_switch_that_cannot_hold_the_conversation_says_to_compact(open_task, other):
    task = await open_task()
    await task.say("word " * 7000)
    with pytest.raises(Refused, match="Compact first"):
        await task.call("session.model.set", name="small")
    assert (await task.model())["name"] == "control"
    assert task.logged(ev.SessionModel) == []

    await task.call("session.model.set", server="far", model="of-unknown-context")
    await task.say("and now?")
    assert other.requests[-1].messages[1]["content"] == "word " * 7000


async def test_results_that_can_be_trimmed_do_not_stop_a_switch(open_task, server, project):
    (project / "long.txt").write_text("a line of some length\n" * 200)
    server.script(*[call("fs-read", path="long.txt", offset=n + 1) for n in range(6)])
    task = await open_task()
    await task.say("read it")
    assert (await task.call("session.info"))["context_tokens"] > 6144
    assert (await task.call("session.model.set", name="small"))["name"] == "small"


async def test_setting_the_model_in_force_changes_only_the_effort(open_task, other):
    other.models["listed"] = 65536
    task = await open_task(server="far", model="listed")
    other.models["listed"] = 1024
    asked = len(other.all_requests)
    now = await task.call("session.model.set", server="far", model="listed", effort="high")
    assert now["effort"] == "high" and len(other.all_requests) == asked
    first, second = task.logged(ev.SessionModel)
    assert first.model.marks == second.model.marks

    await task.say("one")
    await task.call("session.model.set", effort="low")
    await task.say("two")
    assert [r.json["reasoning_effort"] for r in other.requests] == ["high", "low"]


@pytest.mark.parametrize(
    ("choice", "advice"),
    [
        ({"name": "strnog"}, "did you mean strong"),
        ({"server": "fra", "model": "big"}, "did you mean far"),
        ({"server": "far"}, "both server and model"),
        ({"name": "strong", "server": "far", "model": "big"}, "not both"),
        ({"name": "strong", "effort": "extreme"}, "low, high"),
        ({"name": "strong", "url": "http://127.0.0.1:1"}, "unknown field `url`"),
        ({"name": "strong", "credential": "other"}, "unknown field `credential`"),
    ],
)
async def test_a_wrong_choice_changes_nothing(open_task, home, choice, advice):
    with pytest.raises(UsageError, match=advice):
        await open_task(**choice)
    assert not list(home.sessions_dir.glob("*"))
    task = await open_task()
    with pytest.raises(UsageError, match=advice):
        await task.call("session.model.set", **choice)
    assert task.logged(ev.SessionModel) == []


KEYED = '[servers.keyed]\nprovider = "openai"\nurl = "{}"\ncredential = "far-key"\n'
BINDING = """[[bind]]
class = "far-key"
dest = "127.0.0.1:{}"
methods = ["POST", "GET"]
positions = ["header:Authorization:Bearer"]
"""


async def test_a_switch_to_a_model_without_its_key_says_what_to_do(open_task, models, other):
    models(KEYED.format(other.url))
    task = await open_task()
    with pytest.raises(Refused, match="NODWYN_KEY_FAR_KEY"):
        await task.call("session.model.set", server="keyed", model="big")
    assert (await task.model())["name"] == "control"


async def test_a_switch_brings_neither_a_key_nor_a_binding(
    home, project, models, server, other, monkeypatch
):
    monkeypatch.setenv("NODWYN_KEY_FAR_KEY", secret := "a-secret-for-this-test")
    models(KEYED.format(other.url))
    async with connect(home) as client:
        task = await Task.open(client, home, project, server="keyed", model="big")
        await task.call("session.send", text="unbound")
        assert "not bound" in (await task.next(ev.TurnEnd)).error
        assert other.all_requests == [] and not home.bindings_file.exists()

        home.bindings_file.write_text(BINDING.format(other.port))
        await task.say("bound")
        details = json.dumps(await task.call("session.info"))
        await task.call("session.model.set", name="control")
        await task.say("back")
    assert other.requests[0].headers["Authorization"] == f"Bearer {secret}"
    assert server.requests[0].headers["Authorization"] is None
    assert secret not in details + task.file.read_text() and "far-key" not in details


async def test_a_session_moves_from_ollama_to_openai_and_back_and_replays_whole(
    open_task, models, server, other, project, cli, home
):
    models(provider="ollama", url=server.ollama_url)
    (project / "a.txt").write_text("alpha\n")
    read = '{"path": "a.txt"}'
    server.script(reply(thinking="near thought", calls=[Call("fs-read", read, "ollama:" * 9)]))
    other.script(reply(thinking="far thought", calls=[Call("fs-read", read, "call_far")]))

    task = await open_task()
    await task.say("one")
    await task.call("session.model.set", name="strong")
    await task.say("two")
    await task.reopen()
    await task.call("session.model.set", name="control")
    await task.say("three")

    there, back = other.requests[-1], server.requests[-1]
    assert (there.path, back.path) == ("/v1/chat/completions", "/api/chat")
    foreign_id = there.messages[2]["tool_calls"][0]["id"]
    assert foreign_id.isalnum() and len(foreign_id) == 9
    assert b"near thought" not in there.body and b"far thought" not in back.body
    made = [m["tool_calls"][0]["function"] for m in back.messages if m.get("tool_calls")]
    assert [function["arguments"] for function in made] == [{"path": "a.txt"}] * 2
    sent = [*server.requests[:2], *other.requests, back]
    assert await task.replays() == [request.body for request in sent]

    home.config_file.unlink()
    replayed = cli("replay", "--window", task.id)
    assert replayed.returncode == 0 and "5 of 5" in replayed.stdout


async def test_a_switch_to_an_ollama_that_cannot_be_sized_changes_nothing(open_task, models, other):
    models(f'[servers.lab]\nprovider = "ollama"\nurl = "{other.ollama_url}"\n')
    other.routes["/api/show"] = error(404, {"error": "model 'absent' not found"})
    task = await open_task()
    with pytest.raises(NodwynError, match="absent"):
        await task.call("session.model.set", server="lab", model="absent")
    await task.say("still here")
